"""Short cases for each family of rule, in both languages."""

from pathlib import Path

import pytest

from harness.scoring import score_text


def cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            if line.startswith("## "):
                family = line[3:]
            elif not line.startswith("#"):
                kinds, evidence, output = line.replace("\\n", "\n").split(" ¦ ")
                marks = [pytest.mark.xfail(strict=True, reason="a known failure")] if kinds.startswith("?") else []
                wanted = set(kinds.split()) - {"-", "?"}
                yield pytest.param(wanted, evidence, output, id=f"{path.stem}-{family}-{number}", marks=marks)


@pytest.mark.parametrize(("kinds", "evidence", "output"), list(cases()))
def test_case(kinds, evidence, output):
    score = score_text(output, evidence)
    assert score.kinds == kinds, score.findings
    assert all(output[check.start : check.end] == check.text for check in score.checks)
    assert all(evidence[c.source.start : c.source.end] == c.source.text for c in score.checks if c.source)
