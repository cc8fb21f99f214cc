"""Our closed forms against published values, scipy.stats and brute force."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.intervals import paired_change, rate_of, wilson
from harness.stats import inference
from harness.wording import interval, p_value, percent

counts = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.integers(0, n), st.just(n)))


@pytest.mark.parametrize(
    ("count", "total", "shown"), [(83, 240, "[28.9%, 40.8%]"), (110, 240, "[39.6%, 52.2%]"), (0, 14, "[0%, 21.5%]")]
)
def test_known_wilson_intervals(count, total, shown):
    assert interval(wilson(count, total)) == shown


def test_known_paired_tests():
    statistic, p = inference.mcnemar_chi_square(33, 13)
    assert (round(statistic, 2), round(p, 3)) == (7.85, 0.005)
    assert inference.mcnemar(3, 0) == pytest.approx(0.25)
    assert inference.mcnemar(7, 0) == pytest.approx(0.015625)
    assert inference.sign_flip([-1, -0.5, -0.25, -0.75]) == 0.125


@given(counts)
def test_agreement_with_scipy(case):
    first, second, total = case
    rate, expected = wilson(first, total), stats.binomtest(first, total).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx((expected.low, expected.high), abs=1e-9)
    table = [[first, total - first], [second, total - second]]
    assert inference.fisher(first, second, total) == pytest.approx(stats.fisher_exact(table).pvalue)
    exact = stats.binomtest(first, first + second).pvalue if first + second else 1
    assert inference.mcnemar(first, second) == pytest.approx(exact)


@given(st.lists(st.fractions(-1, 1, max_denominator=6), min_size=1, max_size=9))
def test_sign_flip_equals_enumeration(differences):
    flips = list(itertools.product(*((difference, -difference) for difference in differences)))
    expected = Fraction(sum(abs(sum(flip)) >= abs(sum(differences)) for flip in flips), len(flips))
    assert inference.sign_flip([float(difference) for difference in differences]) == pytest.approx(float(expected))


@pytest.mark.parametrize("topics", [40, 1500])
def test_sign_flip_on_many_topics_of_awkward_sizes(topics):
    rng = np.random.default_rng(3)
    sizes = rng.integers(5, 90, topics)
    differences = rng.integers(-sizes, sizes + 1) / sizes
    sums = rng.choice([-1, 1], (4000, topics)) @ differences
    assert inference.sign_flip(list(differences)) == pytest.approx(
        np.mean(abs(sums) >= abs(sum(differences))), abs=0.03
    )


def test_t_interval_and_test_agree_with_scipy():
    values = [-0.5, -0.25, 0.0, -0.4, 0.1]
    expected, error = stats.ttest_1samp(values, 0), inference.standard_error(values)
    found = inference.t_interval(np.mean(values), error, 5)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert inference.t_test(np.mean(values), error, 5) == pytest.approx(expected.pvalue)


def test_corrections():
    raw = [0.01, 0.04, 0.03, 0.005, 0.6]
    assert inference.adjust(raw, "holm") == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert inference.adjust(raw, "bonferroni") == pytest.approx([0.05, 0.2, 0.15, 0.025, 1])


@pytest.mark.parametrize(("total", "down", "up"), [(10, 0.3, 0.0), (14, 0.1, 0.05), (40, 0.4, 0.1), (200, 0.02, 0.01)])
def test_the_paired_interval_covers_the_truth(total, down, up):
    draws = np.random.default_rng(0).multinomial(total, [down, up, 1 - down - up], 3000)
    changes = [paired_change(fixed, broken, total) for fixed, broken, _ in draws]
    assert np.mean([change.low <= up - down <= change.high for change in changes]) > 0.94


def test_no_cases_have_no_rate():
    assert rate_of([]) is None


def test_rounding_hides_nothing():
    assert [percent(share) for share in (0, 0.0001, 0.125, 0.9999, 1)] == ["0%", "<0.1%", "12.5%", ">99.9%", "100%"]
    assert [p_value(p) for p in (0.0004, 0.04996, 0.25, 1)] == ["<0.001", "0.04996", "0.25", "1"]
