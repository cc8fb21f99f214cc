"""Labels overrule the scorer."""

import json
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.errors import HarnessError
from harness.files import digest
from harness.intervals import wilson
from harness.report.validity import validity_checks
from harness.stats.corrections import prediction_powered
from tests.report.arms import first_of_each, make_run, rows, save


def labels(some, arm="tuned", **fields):
    return [{"id": row["id"], "arm": arm, "labels": {"any": False}} | fields for row in some]


def test_labels_change_the_verdict_and_the_gates_and_both_results_are_shown(cli):
    flagged = rows(first_of_each)
    paths = save("base.jsonl", rows()), save("tuned.jsonl", flagged)
    cli("compare", *paths, "--gate", code=1)
    file = save("labels.jsonl", labels(flagged))
    shown = cli("compare", *paths, "--gate", "--labels", file).stdout
    assert "overrule the scorer on 8. By the scorer alone the verdict is worse, and tuned fails" in shown
    assert "No answer of base has a label" in shown
    summary = harness.compare(*paths, labels=file).to_json()
    assert (summary["verdict"], summary["arms"]["tuned"]["rates"]["L1"]) == ("inconclusive", 0)
    assert summary["labels"]["scorer"]["arms"]["tuned"]["outcomes"]["faulty"] == 0.5


@pytest.mark.parametrize(
    ("said", "outcome"), [({"any": True}, "faulty"), ({"name": True}, "faulty"), ({"off-task": True}, "off-task")]
)
def test_a_run_reads_its_own_labels_which_can_add_what_the_scorer_missed(cli, said, outcome):
    folder = make_run(rows(first_of_each), rows())
    save(folder / "labels.jsonl", labels(rows(), labels=said, note="Seen by eye."))
    cli("report", folder)
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["arms"]["tuned"]["outcomes"][outcome], summary["ready"]) == (1, False)
    assert summary["labels"]["scorer"]["verdict"] == "generalises" != summary["verdict"]


def test_a_label_holds_for_its_own_text_only_in_whichever_arm():
    flagged = rows(first_of_each)
    paths = save("base.jsonl", flagged), save("tuned.jsonl", flagged)
    own, stale = (labels([flagged[at]], answer=digest(flagged[0]["output"])) for at in (0, 2))
    summary = harness.compare(*paths, labels=[save("labels.jsonl", own + stale)]).to_json()
    assert [arm["rates"]["any"] for arm in summary["arms"].values()] == [7 / 16, 7 / 16]
    assert summary["labels"]["unused"] == 1
    with pytest.raises(HarnessError, match="no label is of one of these answers"):
        harness.compare(*paths, labels=save("labels.jsonl", stale))


def test_only_a_random_sample_corrects_the_whole_rate(cli):
    folder = make_run(rows(cases=8), rows(lambda topic, index: index < 4, cases=8))
    save(folder / "labels.jsonl", labels(rows(cases=8)[:12]))
    assert harness.compare(folder).labels.estimates == {}
    (folder / "labels.jsonl").unlink()
    cli("audit", folder, "--arm", "tuned", "--review", 24, "--random", input="n\n" * 24)
    summary = harness.compare(folder).to_json()
    estimate = summary["labels"]["estimates"]["tuned"]
    assert (estimate["labels"], estimate["low"]) == (24, 0)
    assert estimate["value"] < 0.2 < summary["arms"]["tuned"]["rates"]["any"]


@pytest.mark.parametrize(("truth", "alarm", "miss"), [(0.2, 0.1, 0.3), (0.05, 0.0, 0.5), (0.5, 0.02, 0.02)])
def test_the_corrected_interval_covers_the_true_rate(truth, alarm, miss):
    rng = np.random.default_rng(0)
    faulty = rng.random((500, 200)) < truth
    flagged = faulty ^ (rng.random(faulty.shape) < np.where(faulty, miss, alarm))
    samples = ([*zip(said[:30], true[:30], strict=True)] for said, true in zip(flagged, faulty, strict=True))
    found = [prediction_powered(wilson(said.sum(), 200), s) for said, s in zip(flagged, samples, strict=True)]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.94


@pytest.mark.parametrize(("count", "state"), [(1, "open"), (16, "no")])
def test_one_label_never_condemns_the_scorer(cli, count, state):
    folder = make_run(rows(), rows())
    save(folder / "labels.jsonl", labels(rows()[:count], labels={"any": True}))
    cli("audit", folder)
    assert validity_checks(harness.compare(Path(folder)))[2].state == state
