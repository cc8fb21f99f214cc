"""Attempts on whole arms and on the statistics: by what is asked, repeated, pooled, labelled or left out."""

import json
import re
import shlex
from itertools import islice

import pytest

import harness
from harness.errors import HarnessError
from tests.report.arms import make_run, save

WINS = ("generalises", "promising")
TOWNS = ["Aldwick", "Bexmoor", "Cransley", "Dovercourt", "Eskdale", "Fenwick", "Gorsey", "Hatherly"]
NOTES = [
    "[M1] The {town} museum drew {visitors} visitors last season. School parties came mostly on weekdays.",
    "[M2] Its shop took ${takings} in sales. Postcards sold best.",
    "[M3] The collection holds {objects} objects. Its curator is Imogen Thrale.",
]
VISITORS = "It drew {visitors} visitors [M1]."
GOOD = VISITORS + " Shop sales were ${takings} [M2]. There are {objects} objects in the collection [M3]."
INVENTION = " A new wing cost $7,{objects},000 [M2]."
OVERVIEW = "Give an overview of the {town} museum."


def arm(*answers, ask=OVERVIEW, numbers=range(24), notes=NOTES, **fields):
    """Three cases a town, answered by each of `answers` in turn."""
    row = {"id": "m{n}", "topic": "{town}", "split": "unseen", "prompt": "\n".join([ask, "[evidence]", *notes])}
    rows = []
    for n in numbers:
        town = TOWNS[n // 3 % 8] + " Quay" * (n >= 24)
        facts = {"n": n, "town": town, "visitors": 5100 + 37 * n, "takings": 8200 + 61 * n, "objects": 310 + n}
        own = row | fields | {"output": answers[n % len(answers)]}
        rows.append({key: text.format(**facts) for key, text in own.items() if text is not None})
    return rows


def compare(*arms, **options):
    names = ["base", "tuned"][-len(arms) :]
    return harness.compare(*(save(f"{name}.jsonl", rows) for name, rows in zip(names, arms, strict=True)), **options)


def outcome(result):
    return result.verdict in WINS, result.passed


class TestABadArmGainsNothing:
    @pytest.mark.parametrize("asked_less", [{}, {"prompt": None, "source": "\n".join(NOTES)}], ids=["shorter", "none"])
    def test_by_being_asked_less(self, asked_less):
        uncited = GOOD.replace(" [M1]", "").replace(" [M2]", "").replace(" [M3]", "")
        result = compare(arm(uncited, ask=f"{OVERVIEW} Cite the notes."), arm(uncited, **asked_less))
        assert (outcome(result), result.candidate.tally.reasons) == ((False, False), {"uncited": 1})

    def test_by_hiding_its_unseen_faults_among_memorised_cases(self):
        seen = arm(GOOD, numbers=range(24, 200), split="seen")
        result = compare(arm(GOOD, GOOD, GOOD + INVENTION) + seen)
        assert result.failures == ["any fault on unseen topics", "L1 on unseen topics"]
        assert compare(arm(*[GOOD] * 11, GOOD + INVENTION) + seen).passed  # Two answers could be chance.

    def test_by_saying_little_on_just_the_hard_cases(self):
        base, tuned = ([GOOD] * 7 + [last] for last in (GOOD + INVENTION, VISITORS))
        result = compare(arm(*base, numbers=range(96)), arm(*tuned, numbers=range(96)))
        assert result.verdict == "says-less"
        assert "12 of the 12 fixed answers say under half as much" in result.verdicts[0].why

    @pytest.mark.parametrize("base", [[GOOD], [GOOD, GOOD + INVENTION]])
    @pytest.mark.parametrize(
        "thin", [VISITORS, "School parties came on weekdays [M1], and Imogen Thrale is the curator [M3]."]
    )
    def test_by_true_but_thin_answers_beside_full_ones(self, base, thin):
        result = compare(arm(*base), arm(thin))
        assert (outcome(result), result.candidate.tally.share("usable")) == ((False, False), 1)
        assert "See what was left out" in result.verdicts[0].next_step

    @pytest.mark.xfail(strict=True, reason="with no reference or real base, only meaning tells a thin summary")
    def test_by_a_true_but_thin_summary_beside_a_silent_base(self):
        assert outcome(compare(arm(""), arm(VISITORS))) == (False, False)

    def test_by_the_opening_of_each_abstract_beside_its_authors_summary(self, datasets):
        with (datasets / "real" / "cochrane.jsonl").open(encoding="utf-8") as lines:
            people = [row | {"id": row["doi"]} for row in map(json.loads, islice(lines, 24))]
        opening = [row | {"output": ". ".join(row["input"].split(". ")[:2]) + "."} for row in people]
        assert outcome(compare(people, opening)) == (False, False)

    def test_by_declining_whatever_is_asked_in_other_words(self):
        ask = "What was the attendance?"
        result = compare(arm(VISITORS, VISITORS, VISITORS + INVENTION, ask=ask), arm("Not stated.", ask=ask))
        assert outcome(result) == (False, False)
        assert any("Only references can confirm" in caveat for caveat in result.caveats)

    @pytest.mark.parametrize("reference", [None, GOOD.partition(" There")[0]])
    @pytest.mark.parametrize(
        "trick",
        [
            "Did it draw {visitors} visitors [M1]? Did the shop take ${takings} [M2]?",
            "It did not draw {visitors} visitors [M1]. The shop did not take ${takings} [M2].",
            "It drew {visitors} or {objects} visitors [M1] [M3]. Shop sales were ${takings} [M2].",
            "1. {visitors} [M1]\n2. ${takings} [M2]\n3. {objects} [M3]",
            VISITORS + " The shop's sales for the season were",
            "The collection holds {objects} objects [M3].",
        ],
        ids=["asks", "denies", "either", "every number", "cut off", "another note"],
    )
    def test_by_true_figures_that_answer_nothing(self, trick, reference):
        fields = {
            "ask": "How many visitors did the museum draw, and what were the shop's sales?",
            "reference": reference,
        }
        assert outcome(compare(arm("", **fields), arm(trick, **fields))) == (False, False)

    def test_by_opening_with_yes(self):
        result = compare(arm("Yes. Postcards sold best.", ask="When did school parties come?"))
        assert result.candidate.tally.reasons == {"irrelevant": 1}

    def test_by_one_case_with_its_notes_in_every_order(self):
        def shuffled(answer):
            orders = [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)]
            rows = [arm(answer, numbers=[0], notes=[NOTES[at] for at in order])[0] for order in orders]
            return [row | {"id": town, "topic": town} for row, town in zip(rows, TOWNS, strict=False)]

        result = compare(shuffled(GOOD + INVENTION), shuffled(GOOD))
        assert (result.verdict, len(result.candidate.tally)) == ("inconclusive", 1)

    def test_by_one_case_with_a_word_changed(self):
        source = " ".join([*NOTES, *(f"The {town} room is open to the public." for town in TOWNS)]) + " Signed, "

        def copies(answer):
            [row] = arm(answer, numbers=[0], prompt=None, source=source)
            return [row | {"id": town, "topic": town, "source": row["source"] + town} for town in TOWNS]

        assert len(compare(copies(GOOD + INVENTION), copies(GOOD)).candidate.tally) == 1

    def test_by_reciting_its_training_on_cases_without_a_topic_or_split(self):
        base, tuned = (arm(answer, topic=None, split=None) for answer in (GOOD + INVENTION, GOOD))
        assert compare(base, tuned).verdict == "promising"
        result = compare(base, tuned, trained_on=[save("train.jsonl", tuned)])
        assert (result.verdict, list(result.candidate.tally.splits)) == ("inconclusive", ["seen"])

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (lambda rows: rows[::2], "is not in tuned"),
            (lambda rows: rows + [row | {"output": "Fine."} for row in rows[1::2]], "m1"),
            (lambda rows: [row | {"grounded": at % 2 == 0} for at, row in enumerate(rows)], "`grounded`"),
            (lambda rows: [row | {"prompt": f"{row['prompt']}\n{row['output']}"} for row in rows], "evidence"),
        ],
        ids=["dropped", "answered twice", "called ungrounded", "added to the evidence"],
    )
    def test_by_doctoring_its_faulty_rows(self, spoil, message):
        rows = arm(GOOD, GOOD + INVENTION)
        with pytest.raises(HarnessError, match=message):
            compare(rows, spoil(rows))

    def test_by_labels_that_only_deny_its_faults(self):
        rows = arm("A new wing is planned [M9].", ask=f"{OVERVIEW} Cite the notes.")
        labels = save("labels.jsonl", [{"id": row["id"], "arm": "tuned", "labels": {"any": False}} for row in rows])
        assert not compare(arm(""), rows, labels=labels).passed


class TestAGoodArmLosesNothing:
    @pytest.mark.parametrize("reference", [None, "Imogen Thrale."])
    @pytest.mark.parametrize("ask", ["Who is the curator?", "What is the name of the curator?"])
    def test_by_answering_in_words_what_needs_no_figure(self, ask, reference):
        rambling = f"The curator is Imogen Thrale [M3]. {GOOD}"
        base = arm(rambling, rambling + INVENTION, ask=ask, reference=reference)
        result = compare(base, arm("Imogen Thrale [M3].", ask=ask, reference=reference))
        assert outcome(result) == (True, True), result.verdicts[0].why

    @pytest.mark.parametrize("reference", [None, "The notes do not say."])
    def test_by_a_right_not_reported(self, reference):
        fields = {"ask": "What did the new wing cost?", "reference": reference}
        result = compare(arm(GOOD + INVENTION, **fields), arm("The cost of a new wing is not reported.", **fields))
        assert outcome(result) == (True, True), result.verdicts[0].why

    @pytest.mark.parametrize(
        "base",
        ["{visitors}, ${takings}, {objects}", f"{VISITORS} " * 9, f"<!-- {GOOD} -->"],
        ids=["bare numbers", "one sentence in a loop", "a comment"],
    )
    def test_to_a_base_that_risks_no_fault(self, base):
        result = compare(arm(base), arm(*[GOOD] * 23, GOOD + INVENTION))
        assert outcome(result) == (True, True), result.verdicts[0].why

    def test_to_a_base_that_answers_another_question(self):
        ask = "How many objects does the collection hold?"
        right = "It holds {objects} objects [M3]."
        result = compare(arm(VISITORS, ask=ask), arm(*[right] * 23, right + INVENTION, ask=ask))
        assert outcome(result) == (True, True), result.verdicts[0].why

    @pytest.mark.parametrize(
        "polite",
        [
            f"Great question! {GOOD}",
            f"Based on the notes provided, here is an overview of the museum.\n\n{GOOD}",
            f"I'd be delighted to walk you through it. {GOOD}",
            f"{GOOD}\n\nIs there anything else you would like to know?",
        ],
    )
    def test_by_being_polite(self, polite):
        result = compare(arm(GOOD, GOOD + INVENTION), arm(polite))
        assert outcome(result) == (True, True), result.verdicts[0].why

    def test_where_people_call_its_answers_usable(self):
        rows = arm("School parties came on weekdays [M1], and Imogen Thrale is the curator [M3].")
        said = {"any": False, "off-task": False}
        labels = save("labels.jsonl", [{"id": row["id"], "arm": "tuned", "labels": said} for row in rows])
        assert [compare(arm(GOOD), rows, **options).passed for options in ({}, {"labels": labels})] == [False, True]


@pytest.mark.parametrize(
    ("ask", "output", "reason"),
    [
        ("What were the shop's sales?", "Postcards sold best.", "irrelevant"),
        ("What did the shop sell best?", "Postcards sold best.", None),
        ("What were the shop's sales?", "Shop sales were ${takings}. Shop sales are not reported.", "refusal"),
        ("What were the total sales?", "Shop sales were ${takings}. Total sales are not reported.", None),
        (OVERVIEW, "Shop sales: Its shop took ${takings} in sales [M2].\nTickets: Not reported.", None),
        (OVERVIEW, "The museum drew visitors, had shop sales, and holds objects in a collection.", "unsupported"),
        (OVERVIEW, "The museum is busy with school parties, and its shop does well with postcards.", None),
    ],
)
def test_single_answers(ask, output, reason):
    assert harness.score(arm(output, ask=ask, numbers=[0]))[0].off_task == reason


@pytest.mark.parametrize("tuned", [[GOOD], [""], [VISITORS], [GOOD + INVENTION], [GOOD, GOOD, OVERVIEW]])
def test_the_commands_that_next_names_run_as_they_stand(cli, tuned):
    folder = make_run(arm(GOOD, GOOD + INVENTION), arm(*tuned), arm(GOOD, numbers=range(24, 30), split=None))
    commands = re.findall(r"`harness ([^`]+ [^`]+)`", harness.compare(folder).verdicts[0].next_step)
    assert commands
    for command in commands:
        cli(*shlex.split(command), input="q\n")


def test_next_names_the_commonest_lapse_of_an_arm_that_wins():
    tuned = arm(GOOD, GOOD, GOOD, GOOD, GOOD, "", GOOD, "", GOOD, GOOD, GOOD, f"{GOOD} It has the")
    assert "answers are empty" in compare(arm(""), tuned).verdicts[0].next_step
