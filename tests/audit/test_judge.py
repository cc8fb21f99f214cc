import json
import re
from pathlib import Path

import pytest

from harness.audit.judge import read_ruling
from harness.files import write_rows
from harness.runs import Arm, Run
from tests.servers import Scripted, completion

CAUSE = "A strike was the cause."


def literal(body):
    """Passes a sentence whose words and ids all stand in the evidence."""
    prompt = body["messages"][0]["content"]
    evidence, sentence = prompt.partition("</evidence>")[0], prompt.partition("to check: ")[2].partition("\n")[0]
    known = set(re.findall(r"\w+", sentence)) <= set(re.findall(r"\w+", evidence))
    return completion("SUPPORTED" if known else "**Unsupported**.", body)


@pytest.fixture
def run(depot_rows):
    """`base` invents a number in each answer, and `tuned` a cause, which the scorer cannot see."""
    for arm, edit in {
        "base": lambda text: text.replace("has ", "has 9"),
        "tuned": lambda text: f"{text} {CAUSE}",
    }.items():
        rows = [row | {"output": edit(row["completion"])} for row in depot_rows]
        write_rows(Path(f"run/{arm}.jsonl"), rows)
    Run(Path("run"), {}, {arm: Arm([f"{arm}.jsonl"], "m") for arm in ("base", "tuned")}).save()
    return Path("run")


def judged(cli, reply):
    with Scripted() as server:
        server.reply = reply
        said = cli("audit", "run", "--server", server.url, "--model", "m", "--judge-cases", 10).stdout
    cli("report", "run")
    return said, json.loads(Path("run/summary.json").read_bytes())


def test_the_judge_sees_what_rules_cannot_and_stays_out_of_the_verdict(cli, run):
    before = json.loads(cli("compare", run, "--json").stdout)
    _, summary = judged(cli, literal)
    base, tuned = (summary["arms"][arm].pop("judge") for arm in ("base", "tuned"))
    assert (base["unsupported"]["count"], base["agreement"]["value"]) == (10, 1)
    assert (tuned["unsupported"]["count"], tuned["judge_alone"], tuned["scorer_alone"]) == (10, 10, 0)
    assert (tuned["caught"]["value"], tuned["passed"]["value"], tuned["weak"]) == (1, 1, False)
    assert all(summary[key] == before[key] for key in ("verdict", "why", "pairs", "arms", "gate"))
    assert f"finds no support for: {CAUSE}" in (run / "report.html").read_text()
    readings = json.loads((run / "judge.json").read_bytes())["arms"]
    assert [own["id"] for own in readings["base"]] == [own["id"] for own in readings["tuned"]]


@pytest.mark.parametrize("reply", ["SUPPORTED", "UNSUPPORTED", "I am a helpful assistant."])
def test_a_weak_judge_is_shown_to_be_weak(cli, run, reply):
    said, summary = judged(cli, lambda body: completion(reply, body))
    assert "This judge is weak" in " ".join(said.split())
    assert summary["arms"]["base"]["judge"]["weak"]
    assert (summary["arms"]["base"]["judge"]["unsupported"] is None) == ("helpful" in reply)


def test_readings_do_not_outlive_the_answers(cli, run, depot_rows):
    judged(cli, literal)
    write_rows(run / "tuned.jsonl", depot_rows)
    arms = json.loads(cli("compare", run, "--json").stdout)["arms"]
    assert ("judge" in arms["base"], "judge" in arms["tuned"]) == (True, False)


@pytest.mark.parametrize(
    ("reply", "unsupported"),
    [
        ("Supported.", False),
        ("The sentence is not fully supported.", True),
        ("The figure is supported, the cause is not supported.\n\n**UNSUPPORTED**", True),
        ("Reply with one word: SUPPORTED or UNSUPPORTED.", None),
        ("", None),
    ],
)
def test_a_reply_is_a_ruling_only_if_it_takes_one_side(reply, unsupported):
    assert read_ruling(reply) is unsupported
