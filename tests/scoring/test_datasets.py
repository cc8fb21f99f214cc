"""The scorer on outside data."""

from collections import Counter

import pytest

from harness.audit.labels import agreement
from harness.data.rows.reader import read_cases
from harness.data.score import score_case
from harness.scoring import condition


def test_exactly_the_poisoned_summaries_are_flagged(datasets):
    cases = read_cases(datasets / "finance/train-language.jsonl")
    found = Counter((case.extra["subtask"] == "summary", score_case(case).verdict) for case in cases)
    assert found == {(True, "review"): 398, (True, "pass"): 8, (False, "pass"): 594}


def test_conditions_agree_with_the_study_but_for_an_input_of_percentages(datasets):
    cases = read_cases(datasets / "finance/eval.jsonl")
    assert [case.id for case in cases if condition(case.evidence) != case.extra["group"][:2]] == ["SUM_S1_2038"]


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("written-cases", 0.02),
        ("mistral-summaries", 0.01),
        ("klue-nli", 0.04),
        ("summedits", 0.06),
        ("ragtruth-qa", 0.1),
    ],
)
def test_error_against_the_labels(datasets, name, most):
    cases = read_cases(datasets / f"labelled/{name}.jsonl")
    result = agreement((case.extra["labels"], score_case(case)) for case in cases)
    assert (result["false_alarm_rate"] + result["miss_rate"]) / 2 <= most
