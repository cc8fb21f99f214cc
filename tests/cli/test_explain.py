import json
from pathlib import Path

from harness.files import write_rows
from harness.runs import Arm, Run

PROMPT = "Answer in 200 words.\n[evidence]\n[A-1] Titres rose. Sales were $3,827 million."
ROWS = [
    {"id": "good", "prompt": PROMPT, "output": "Sales were $3.8 billion [A-1]."},
    {"id": "bad", "prompt": PROMPT, "output": "Sales were $3.9 billion\x1b[2J. Titres ebbed."},
]


def make_run(**recipe):
    write_rows(Path("run/base.jsonl"), ROWS)
    write_rows(Path("run/tuned.jsonl"), [row | {"output": "Sales were €3.8 billion."} for row in ROWS])
    Run(Path("run"), recipe, {name: Arm([f"{name}.jsonl"], "model") for name in ("base", "tuned")}).save()


def test_score_prints_the_contract(cli):
    make_run()
    good, bad = map(json.loads, cli("score", "run/base.jsonl", "--json").stdout.splitlines())
    assert good == {
        "id": "good",
        "verdict": "pass",
        "outcome": "usable",
        "off_task": None,
        "condition": "S1",
        "coverage": 1.0,
        "findings": [],
    }
    (finding,) = bad["findings"]
    assert ROWS[1]["output"][finding["start"] : finding["end"]] == finding["text"] == "$3.9 billion"
    assert "1 of 2 cases (50.0%) have a grounding fault." in cli("score", "run/base.jsonl").stdout


def test_a_row_without_an_answer_is_named(cli):
    write_rows(Path("rows.jsonl"), [{"source": "It opened.", "reference": "It did."}])
    assert "rows.jsonl:1: no answer to score" in cli("score", "rows.jsonl", code=2).stderr


def test_an_ungrounded_row_is_judged_on_form_alone(cli):
    rows = [{"prompt": "What is 6 x 7?", "output": answer, "grounded": False} for answer in ("42", " ")]
    write_rows(Path("sums.jsonl"), rows)
    results = map(json.loads, cli("score", "sums.jsonl", "--json").stdout.splitlines())
    assert [[finding["kind"] for finding in result["findings"]] for result in results] == [[], ["empty"]]


def test_explain_shows_blocks_reading_rule_and_source(cli):
    make_run()
    shown = cli("explain", "run/base.jsonl", "bad").stdout
    assert "Rest of the prompt (supports nothing)\n  Answer in 200 words." in shown
    assert "Evidence (S1; documents A-1)" in shown
    assert "read as  USD 3900000000" in shown
    assert "because  not in the evidence; the nearest is $3,827 million" in shown
    assert "«$3,827 million»" in shown
    assert "\x1b" not in shown
    assert "\\x1b[2J" in shown


def test_a_run_shows_every_arm_or_the_one_asked_for(cli):
    make_run()
    both, one = cli("explain", "run", "good").stdout, cli("explain", "run", "good", "--arm", "tuned").stdout
    assert (both.count("Answer of"), both.count("Evidence ("), one.count("Answer of")) == (2, 1, 1)
    assert "Its arms are base, tuned" in cli("explain", "run", "good", "--arm", "x", code=2).stderr
    assert "Did you mean 'good'?" in cli("explain", "run", "goof", code=2).stderr


def test_a_run_and_its_files_use_the_recipes_vocabulary(cli):
    Path("words.toml").write_text('[directions]\ndown = ["ebbed"]')
    make_run(vocabulary=[str(Path("words.toml").resolve())])
    assert "review (L1, L3)" in cli("explain", "run", "bad", "--arm", "base").stdout
    assert "Titres ebbed" in cli("score", "run/base.jsonl").stdout


def test_texts_can_be_given_directly(cli):
    shown = cli("explain", "--source", "매출은 35억 원이다.", "--output", "매출은 35조 원이다.").stdout
    assert "at another scale" in shown
    assert "both --source and --output" in cli("explain", "--source", "x", code=2).stderr
