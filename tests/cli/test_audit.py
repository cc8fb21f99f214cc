import json
from pathlib import Path

import pytest

from harness.audit.labels import agreement, read_labels
from harness.files import write_rows
from harness.runs import Arm, Run
from harness.scoring import score_text

SOURCE = "[A-1] Revenue rose to $1,2{0}0 million. Net debt was $4{0}0 million. The margin was 12.4{0}%."
OUTPUT = "Revenue rose to $1,2{0}0 million, and net debt was $4{0}0 million [A-1]. The margin was 12.4{0}%."
ROWS = [{"id": f"c{n}", "source": SOURCE.format(n), "output": OUTPUT.format(n)} for n in range(1, 5)]
FAULTY = {"id": "bad", "source": SOURCE.format(9), "output": "Revenue was $7 billion."}


@pytest.fixture
def run():
    write_rows(Path("run/base.jsonl"), [*ROWS, FAULTY])
    Run(Path("run"), {}, {"base": Arm(["base.jsonl"], "model")}).save()
    return Path("run")


def test_every_kind_of_fault_is_planted_and_every_rewrite_tried(cli, run):
    printed = cli("audit", run, "--json").stdout
    planted = json.loads(printed)["planted"]
    assert {tally["made"] for tally in (planted["by_fault"] | planted["by_rewrite"]).values()} == {4}
    assert [planted[key] for key in ("texts", "planted", "caught", "false_alarms", "random_passed")] == [
        4,
        24,
        24,
        0,
        0,
    ]
    assert json.loads((run / "audit.json").read_text()) == json.loads(printed)
    assert cli("audit", run, "--json").stdout == printed


def test_a_miss_is_counted_and_shown(cli):
    text = "The two lengths were 14 cm and 27 cm."
    write_rows(Path("rows.jsonl"), [{"id": "a", "source": text, "output": text}])
    assert "swap       0 of 1 (0.0%)\n             missed in a: " in cli("audit", "rows.jsonl").stdout


def test_a_review_is_blind_keeps_each_label_and_asks_only_once(cli, run):
    first = cli("audit", run, "--review", 5, input="n\ns\nn\n").stdout
    assert "because" not in first.split("Is any number")[0]
    assert len(read_labels(run / "labels.jsonl")) == 2
    second = cli("audit", run, "--review", 5, input="n\nn\nn\n").stdout
    assert "3 of 3: " in second
    assert "false alarms 1 of 5 (20.0%, 95% interval" in second
    assert "The scorer disagrees" in first + second


def test_a_label_does_not_outlive_its_answer(cli, run):
    cli("audit", run, "--review", 5, input="n\n" * 5)
    write_rows(run / "base.jsonl", [*ROWS, FAULTY | {"output": "Revenue was $8 billion."}])
    assert json.loads(cli("audit", run, "--json").stdout)["labels"]["cases"] == 4


def test_rows_may_carry_their_own_labels(cli):
    write_rows(Path("rows.jsonl"), [ROWS[0] | {"labels": {"any": False}}, FAULTY | {"labels": {"L1": True}}])
    labels = json.loads(cli("audit", "rows.jsonl", "--json").stdout)["labels"]
    assert (labels["cases"], labels["kappa"], labels["kinds"]["L1"]["misses"]) == (2, 1, 0)


def test_kappa_is_cohens():
    flagged, passed = score_text("It cost $7.", "It opened."), score_text("It opened.", "It opened.")
    table = [(True, flagged)] * 20 + [(True, passed)] * 5 + [(False, flagged)] * 10 + [(False, passed)] * 15
    result = agreement(({"any": truth}, score) for truth, score in table)
    assert (result["kappa"], result["false_alarm_rate"], result["miss_rate"]) == pytest.approx((0.4, 0.4, 0.2))
    assert agreement([({"any": False}, passed)])["kappa"] is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "c1", "labels": {"L9": true}}', "labels.jsonl:1: 'L9' is not a kind"),
        ('{"id": "c1", "labels": {"any": "yes"}}', "as true or false"),
        ('{"id": "c1", "labels": {"any": false, "L1": true}}', "`any` is false but"),
        ('{"labels": {"any": true}}', "needs an id"),
        ('{"id": "other", "labels": {"any": true}}', "no label is of one of these answers"),
    ],
)
def test_a_bad_label_file_is_named(cli, run, line, message):
    Path("labels.jsonl").write_text(line)
    assert message in cli("audit", run, "--labels", "labels.jsonl", code=2).stderr
