"""The scorer on outside data."""

from collections import Counter
from statistics import mean

import pytest

from harness.data.rows.reader import read_cases
from harness.data.score import score_case
from harness.scoring import FAULTS, condition


def test_exactly_the_poisoned_summaries_are_flagged(datasets):
    cases = read_cases(datasets / "finance/train-language.jsonl")
    found = Counter((case.extra["subtask"] == "summary", score_case(case).verdict) for case in cases)
    assert found == {(True, "review"): 398, (True, "pass"): 8, (False, "pass"): 594}


def test_conditions_agree_with_the_study_but_for_an_input_of_percentages(datasets):
    cases = read_cases(datasets / "finance/eval.jsonl")
    assert [case.id for case in cases if condition(case.evidence) != case.extra["group"][:2]] == ["SUM_S1_2038"]


def behind(name, most, why):
    return pytest.param(name, most, marks=pytest.mark.xfail(strict=True, reason=why))


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("written-cases", 0.05),
        ("mistral-summaries", 0.01),
        ("klue-nli", 0.04),
        ("summedits", 0.07),
        ("ragtruth-qa", 0.11),
        behind("ragtruth-summary", 0.105, "6 of its 11 faults use a real number of the source in a false statement"),
        ("ragtruth-records", 0.08),
        ("xent", 0.16),
        ("box-scores", 0.11),
    ],
)
def test_error_against_the_labels(datasets, name, most):
    """In these sets `any` leaves names out, as their annotators did."""
    mistakes = {False: [], True: []}
    for case in read_cases(datasets / f"labelled/{name}.jsonl"):
        if (faulty := case.extra["labels"].get("any")) is not None:
            mistakes[faulty].append(bool(score_case(case).kinds & (set(FAULTS) - {"name"})) != faulty)
    assert mean(map(mean, mistakes.values())) <= most
