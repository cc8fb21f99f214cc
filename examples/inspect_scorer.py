"""An Inspect task whose scorer is the verifier. It reports the shares of usable and of faulty answers.

inspect eval examples/inspect_scorer.py --model ollama/qwen2.5
"""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import Score, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState, generate

import harness


@scorer(metrics={"usable": [mean(), stderr()], "faulty": [mean(), stderr()]})
def grounded():
    async def score(state: TaskState, target: Target) -> Score:
        turns = [{"role": message.role, "content": message.text} for message in state.messages]
        row = {
            "messages": turns[:-1] if turns[-1]["role"] == "assistant" else turns,
            "output": state.output.completion,
            "reference": target.text,
            "finish_reason": "length" if state.output.stop_reason in ("max_tokens", "model_length") else "stop",
        }
        result = harness.score(row)
        reasons = [f"{finding.text}: {finding.reason}" for finding in result.findings]
        return Score(
            value={"usable": result.outcome == "usable", "faulty": result.faulty},
            explanation="\n".join(reasons) or result.off_task,
            metadata=result.to_json(),
        )

    return score


@task
def depots():
    rows = json_dataset(str(Path(__file__).with_name("rows.jsonl")), FieldSpec(input="prompt", target="answer"))
    return Task(dataset=rows, solver=generate(), scorer=grounded())
