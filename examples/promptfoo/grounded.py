"""A promptfoo assertion that passes usable answers. It reads the variables `context`, `question` and `reference`."""

import harness


def get_assert(output, context):
    row = {name: value for name, value in context["vars"].items() if name in ("context", "question", "reference")}
    score = harness.score(row | {"output": output})
    reasons = [f"{finding.text}: {finding.reason}" for finding in score.findings]
    usable = score.outcome == "usable"
    return {"pass": usable, "score": float(usable), "reason": "; ".join(reasons) or score.off_task or "usable"}
