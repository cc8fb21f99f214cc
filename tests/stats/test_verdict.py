"""The verdict's rules and the gates, on scores that are given and not computed.

An arm is written as its topics, separated by spaces, with a letter for each answer.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.verdict_simulation import World, simulate
from harness.data.case import Case
from harness.errors import HarnessError
from harness.runs import Arm
from harness.scoring import KINDS
from harness.scoring.findings import Check, Score
from harness.stats.comparison import Comparison
from harness.stats.settings import CompareSettings, GateSettings
from harness.stats.tally import Answer, judged_arm


def score(*kinds, coverage=1.0, cited=1, lapses=()):
    checks = tuple(Check("number", kind, 0, 1, "7", "7", "", None) for kind in kinds)
    return Score(checks, "S0" if coverage is None else "S1", coverage, 1, cited, lapses=lapses)


SCORES = {
    ".": score(None),
    "x": score(None, "L1"),
    "d": score(None, "derived"),
    "t": score(None, "truncated"),
    "e": score("empty", coverage=0.0, cited=0),
    "q": score(coverage=0.0),  # quiet: no fault, and none of the numbers
    "n": score(None, coverage=0.9),
    "u": score(None, cited=0),
    "X": score(None, None, "L1", coverage=None),  # the capitals have no numbers to cover
    "C": score(None, None, coverage=None),
    "Q": score(coverage=None, lapses=("unsupported",)),
    "p": score(coverage=0.0, cited=0, lapses=("echo",)),
    "P": score("L2", coverage=0.0, cited=0, lapses=("echo",)),  # an echo that happens to hold a number
    "c": score(None, None, lapses=("copied",)),
    "f": score(None, cited=0, lapses=("uncited",)),  # right, in the wrong format
    "h": score(None, coverage=0.6),
}


def answers(unseen="", seen="", unlabelled="", folds=1):
    return [
        Answer(Case(f"{split}{t}-{i}", (), "", f"{split}{t}", split, fold=t % folds), SCORES[letter])
        for split, topics in (("unseen", unseen), ("seen", seen), (None, unlabelled))
        for t, topic in enumerate(topics.split())
        for i, letter in enumerate(topic)
    ]


def compare(*arms, **settings):
    """Each arm is a string of unseen topics, a list of answers, or a tuple of those with one for each seed."""
    judged = {}
    for name, arm in zip(("base", "tuned", "third", "fourth"), arms, strict=False):
        seeds = [answers(seed) if isinstance(seed, str) else seed for seed in (arm if type(arm) is tuple else [arm])]
        judged[name] = judged_arm(name, seeds, Arm([name] * len(seeds), ""))
    return Comparison(judged, CompareSettings(**settings))


@pytest.mark.parametrize(
    ("base", "tuned", "verdict", "words"),
    [
        ("xxx. .... ...", ".... .... ...", "inconclusive", "p = 0.25"),
        ("xx.. xx.. xx. xx.", "x... .... ... ...", "promising", "4 topics can never give p below 0.125"),
        ("xx " * 5, ".. " * 5, "promising", "5 topics can never"),
        ("xx " * 5 + "x. " * 9, ".. " * 5 + ".x " * 9, "inconclusive", "could be chance"),
        ("xx " * 5 + ".. " * 9, ".. " * 14, "promising", "5 of 14 improved and none got worse"),
        ("x. " * 6, ".. " * 6, "generalises", "p = 0.031"),
        ("x. " * 6, "d. " * 6, "generalises", "fell from 6 to 0"),
        ("x. " * 8, "nn " * 8, "generalises", "8 of 8 improved"),
        ("x " * 9 + "." * 12, ". " * 9 + "x" * 10 + "..", "inconclusive", "rose from 9 to 10"),
        (".. " * 6, "x. " * 6, "worse", "rose from 0 to 6"),
        ("qq " * 6, "xe " * 6, "worse", "6 got worse"),
        ("x. " * 8, "q. " * 8, "says-less", "coverage fell from 100% to 50%"),
        ("x. " * 8, "u. " * 8, "says-less", "cited sentences fell"),
        ("x. " * 8, "t. " * 8, "says-less", "rose from 0 to 8"),
        (".. " * 8, "ee " * 8, "says-less", "stayed at 0"),
        (("x" + "." * 9 + " ") * 6, ("t" + "." * 9 + " ") * 4 + ("." * 10 + " ") * 2, "says-less", "from 0 to 4"),
        ("x. " * 8, ".. " * 7 + "t.", "generalises", "fell from 8 to 0"),
        ("XC " * 8, "QQ " * 8, "says-less", "supported claims"),
        ("pppp " * 8, "...x " * 3 + "...t " * 5, "generalises", "base does not do the task: 100% of its answers"),
        ("pppp " * 7 + "p.p.", "...x " * 2 + ".... " * 5 + ".x..", "generalises", "Usable answers rose from 2 to 29"),
        ("pppp " * 8, "xxx. " * 8, "inconclusive", "that is no win: attempts with a fault rose by 24"),
        ("PPPP " * 8, "xxx. " * 8, "inconclusive", "no win: attempts with a fault rose by 24"),
        ("PPPP " * 8, "...t " * 7 + "...x", "generalises", "base does not do the task: 100% of its answers"),
        ("pppp " * 8, "xxxx " * 8, "inconclusive", "tuned is not ready: any fault 100%"),
        ("cccc " * 8, "hhhh " * 8, "generalises", "copy the evidence wholesale"),
        ("xx.. " * 8, "cc.. " * 8, "says-less", "chiefly ones that copy the evidence wholesale"),
        ("xxx. " * 8, "...t " * 5 + "...x " * 3, "generalises", "not ready: L1 9.4% (limit 5%), off-task answers"),
        ("ffff " * 8, ".... " * 8, "generalises", "tuned is ready by the gates"),
        ("ffff " * 8, "...x " * 8, "worse", "rose from 0 to 8"),
        ("ffff " * 8, "...x " * 3 + ".... " * 5, "inconclusive", "that is no win: faulty answers rose from 0 to 3"),
        ("ffff " * 8, "hhhh " * 8, "says-less", "coverage fell from 100% to 60%"),
        (".... " * 8, "eeee " * 8, "says-less", "See why answers are empty with `harness explain tuned"),
        ("xxxx xxxx ... ...", "x... .... ... ...", "promising", "p = 0.016"),
        ("x" * 20 + " ...." * 5, "." * 20 + " ...." * 5, "inconclusive", "too few or too unlike"),
        ("XC " * 8, "CC " * 8, "generalises", "fell from 8 to 0"),
        (".. " * 8, ".. " * 8, "inconclusive", "base makes no fault"),
    ],
)
def test_verdicts_on_unseen_topics(base, tuned, verdict, words):
    [found] = compare(base, tuned).verdicts
    assert found.name == verdict
    assert words in found.why + found.next_step


@pytest.mark.parametrize(
    ("unseen", "verdict"), [("xx.. " * 6, "seen-only"), ("x x", "inconclusive"), ("", "inconclusive")]
)
def test_a_gain_on_seen_topics_alone(unseen, verdict):
    assert compare(answers(unseen, seen="xxxx " * 4), answers(unseen, seen=".... " * 4)).verdict == verdict


def test_harm_on_seen_topics_is_worse_overall():
    assert compare(answers("x " * 6, seen="." * 30), answers(". " * 6, seen="x" * 30)).verdict == "worse"


def test_unlabelled_topics_are_never_more_than_promising():
    [verdict] = compare(answers(unlabelled="xx " * 20), answers(unlabelled=".. " * 20)).verdicts
    assert verdict.name == "promising"
    assert "memorisation cannot be ruled out" in verdict.why


def test_the_number_of_topics_asked_for_would_settle_it():
    base, tuned = "xx.. xx.. xx. xx. ", "x... .... ... ... "
    assert "about 6 topics (2 more)" in compare(base, tuned).verdicts[0].next_step
    assert compare(base + "xx. xx.", tuned + "x.. ...").verdict == "generalises"


def test_a_gain_from_two_lucky_folds_does_not_generalise():
    base, tuned = "xx " * 16, ".. .. xx xx " * 4
    assert compare(base, tuned).verdict == "generalises"
    [verdict] = compare(base, answers(tuned, folds=4)).verdicts
    assert (verdict.name, "4 folds" in verdict.why) == ("inconclusive", True)
    assert compare(base, answers(".. .. .. .. .x .x .x .x " * 2, folds=4)).verdict == "generalises"


@pytest.mark.parametrize("tuned", ["x.. " * 7, "... " * 7])
def test_topics_that_all_change_alike_leave_doubt(tuned):
    change = compare("x.. " * 7, tuned).pairs[0].topics.change
    assert change.low < change.value - 0.1 < change.value + 0.1 < change.high


@pytest.mark.parametrize(
    ("base", "tuned", "words"),
    [
        (".. " * 6, "q. " * 6, "tuned also says less"),
        ("qq " * 6, "x. " * 6, "base has less to get wrong: coverage is 0%, against 100%"),
        ("x. " * 6, "x. " * 6, "base and tuned gave identical answers"),
        (".. " * 9, "d. " * 9, "kind derived rose significantly"),
    ],
)
def test_what_the_verdict_leaves_out_is_noted(base, tuned, words):
    assert any(words in caveat for caveat in compare(base, tuned).caveats)


def test_seeds_add_no_cases():
    once, thrice = compare("xxx ...", "... ..."), compare("xxx ...", ("... ...",) * 3)
    assert thrice.pairs[0].splits == once.pairs[0].splits
    assert thrice.pairs[0].topics == once.pairs[0].topics


def test_seeds_are_averaged_and_their_spread_is_shown():
    result = compare("xx " * 8, (".. " * 8, "x. " * 8))
    arm = result.to_json()["arms"]["tuned"]
    assert (result.verdict, arm["cases"], arm["rates"]["any"], arm["seeds"]) == ("generalises", 16, 0.25, [0, 0.5])
    assert any("from 0% to 50%" in caveat for caveat in result.caveats)


def test_only_the_primary_pair_goes_uncorrected():
    base, better = "x " * 6, ". " * 6
    result = compare(base, better, better)
    assert [verdict.name for verdict in result.verdicts] == ["generalises", "inconclusive"]
    assert "corrected for 2 pairs" in result.verdicts[1].why
    arms = compare(base, better, better, primary=["base", "third"]).to_json()["arms"]
    assert [arm["verdict"] for arm in arms.values()] == [None, "inconclusive", "generalises"]


def test_holm_is_less_strict_than_bonferroni():
    arms = "x " * 12, ". " * 12, ". " * 6 + "x " * 6
    assert compare(*arms).verdicts[1].name == "generalises"
    assert compare(*arms, correction="bonferroni").verdicts[1].name == "inconclusive"


def test_kinds_are_corrected():
    test = compare("x " * 6, ". " * 6).pairs[0].kinds["L1"]
    assert (test.p, test.p_adjusted) == pytest.approx((1 / 32, len(KINDS) / 32))


def test_an_unknown_primary_arm_is_refused():
    with pytest.raises(HarnessError, match="Choose from: base, tuned"):
        compare("x", ".", primary=["base", "tunde"]).to_json()


def test_one_arm_has_rates_and_no_verdict():
    summary = compare("x...").to_json()
    assert (summary["verdict"], summary["pairs"], summary["arms"]["base"]["rates"]["any"]) == (None, [], 0.25)


@given(st.lists(st.lists(st.tuples(*[st.sampled_from("..xxdteqnu")] * 2), min_size=1, max_size=4), min_size=1))
def test_a_win_needs_six_differing_topics_and_is_never_mutual(topics):
    base, tuned = (" ".join("".join(case[arm] for case in topic) for topic in topics) for arm in (0, 1))
    forward, backward = compare(base, tuned), compare(tuned, base)
    assert forward.pairs[0].topics.p == pytest.approx(backward.pairs[0].topics.p)
    assert compare(base, base).verdict == "inconclusive"
    if forward.verdict in ("generalises", "promising"):
        assert backward.verdict not in ("generalises", "promising")
    if forward.verdict == "generalises":
        assert forward.pairs[0].topics.improved >= 6


@pytest.mark.parametrize(
    "world",
    [World(8, cases=10), World(16, affinity=0.5, folds=4, luck=1.5), World(16, 1, 0, seeds=5, difficulty=2.5)],
    ids=["topics", "folds", "seeds"],
)
def test_false_verdicts_stay_rare_where_simpler_rules_give_many(world):
    shares = simulate(world, 300)
    assert max(shares.get(name, 0) for name in ("generalises", "promising", "worse")) <= 0.06
    assert max(shares["cases alone"], shares["topics alone"]) > 0.05


@given(st.lists(st.lists(st.tuples(*[st.sampled_from("..xxxep")] * 2), min_size=1, max_size=6), min_size=1))
def test_a_p_value_and_its_interval_agree(topics):
    base, tuned = (" ".join("".join(case[arm] for case in topic) for topic in topics) for arm in (0, 1))
    for pair in compare(base, tuned, tuned).pairs:
        groups = pair.splits, pair.unusable, pair.answered, pair.kinds
        for test in (pair.topics, pair.unusable_topics, *(test for group in groups for test in group.values())):
            assert test.change.low <= test.change.value <= test.change.high
            assert (test.change.low > 0 or test.change.high < 0) == (test.p_adjusted < 0.05)


def test_a_true_gain_is_found():
    assert simulate(World(16, affinity=0.5, effect=-2.5), 50)["generalises"] > 0.8


def gates(*arms, **limits):
    result = Comparison(compare(*arms).arms, limits=GateSettings(**limits))
    return {gate.name: gate for gate in result.gates[result.candidate.name]}


def test_levels_must_stay_under_their_limit_and_s0_may_reach_it():
    assert not gates("x" + "." * 19)["L1"].passed
    assert gates("x" + "." * 20)["L1"].passed
    assert gates("XCCCC")["S0"].passed
    assert not gates("XCCC")["S0"].passed
    assert gates("....", L1=0.0)["L1"].passed


def test_a_small_sample_cannot_show_that_a_limit_is_met():
    gate = gates("." * 14)["L1"]
    assert (gate.passed, gate.shown, gate.cases_needed) == (True, False, 73)
    assert [gates("." * cases)["L1"].shown for cases in (72, 73)] == [False, True]


@pytest.mark.parametrize("arms", [["eeee"], ["qqqq"], ["QQQQ"]])
def test_an_arm_that_says_nothing_fails(arms):
    assert not compare(*arms).passed


def test_a_worse_arm_fails_even_within_every_limit():
    result = compare(("." * 10 + " ") * 20, ("x" + "." * 9 + " ") * 8 + ("." * 10 + " ") * 12)
    assert all(gate.passed for gate in result.gates["tuned"])
    assert (result.verdict, result.passed, "not ready" in result.verdicts[0].why) == ("worse", False, True)
