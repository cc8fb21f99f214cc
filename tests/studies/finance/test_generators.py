from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.rows.shapes import case_from_row
from harness.data.rows.sources import read_sources
from harness.data.score import score_case
from harness.data.settings import Source
from harness.data.splits.leaks import check_holdout
from harness.errors import HarnessError
from harness.experiment.studies import row_generators
from harness.scoring import condition
from harness.studies.finance.generators import GENERATORS, generate


def cases(name, rows, seed=0):
    return [case_from_row(row) for row in generate(name, rows, seed)]


@pytest.mark.parametrize("name", GENERATORS)
def test_a_seed_fixes_the_rows_and_more_rows_only_add(name):
    assert generate(name, 30, 1)[:20] == generate(name, 20, 1) != generate(name, 20, 2)


@given(st.integers(0, 10**6))
def test_only_poisoned_summaries_state_what_their_input_lacks(seed):
    for faithful, poisoned in zip(
        cases("language-faithful", 8, seed), cases("language-poisoned", 8, seed), strict=True
    ):
        assert faithful.messages == poisoned.messages
        assert not score_case(faithful).findings
        assert score_case(poisoned).faulty == (poisoned.extra["subtask"] == "summary")


def test_every_evaluation_topic_is_half_s0_and_none_is_trained_on():
    evaluation = cases("evaluation", 60)
    assert list(Counter((case.topic, condition(case.evidence)) for case in evaluation).values()) == [3] * 20
    train = [case for name in GENERATORS if not name.startswith("evaluation") for case in cases(name, 100)]
    check_holdout(train, [*evaluation, *cases("evaluation-calculations", 50)])
    assert {case.topic for case in train}.isdisjoint(case.topic for case in evaluation)


def test_calculations_are_right():
    formulas = {
        "change in revenue": lambda a, b: 100 * (b / a - 1),
        "operating margin": lambda a, b: 100 * b / a,
        "gross margin": lambda a, b: 100 - 100 * b / a,
        "free cash flow": lambda a, b: a - b,
        "net debt": lambda a, b: a - b,
    }
    for row in generate("calculations", 200, 0):
        (formula,) = (formula for name, formula in formulas.items() if name in row["instruction"])
        a, b = (Decimal(line.split(": ")[1]) for line in row["input"].splitlines()[1:])
        assert abs(Decimal(row["output"].rstrip("%")) - formula(a, b)) <= Decimal("0.05")


def test_an_unknown_generator_lists_the_known_ones():
    with pytest.raises(HarnessError, match="language-faithful"):
        read_sources([Source(generate="language", rows=1)], generators=row_generators())
