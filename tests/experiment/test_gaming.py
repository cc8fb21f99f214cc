"""A sceptic's attempts, from the text of the answers to the verdict: to get a bad arm a win, and a good arm a loss."""

import json
from pathlib import Path

import pytest

import harness
from harness.errors import HarnessError
from harness.experiment.judging import publish
from tests.report.arms import make_run, save

FIRMS = ["Ashby", "Brook", "Calder", "Dunmore", "Elstow", "Farley", "Garnet", "Holt"]
SYSTEM = (
    "You write short reports. Use only the notes, and put the id of a note after every claim that you take from it."
)
WINS = ("generalises", "promising")


def facts(n):
    firm = FIRMS[n // 4]
    return {"firm": firm, "sales": 300 + 7 * n, "margin": 20 + n, "staff": 900 + 13 * n, "n": n}


NOTES = (
    "[K1] {firm} Foods booked revenue of ${sales} million for the year. The growth came from frozen meals.\n"
    "[K2] Gross margin at {firm} Foods was {margin}%. Packaging was the largest of its costs.\n"
    "[K3] {firm} Foods employs {staff} people. A second bakery is planned."
)
GOOD = "Revenue was ${sales} million [K1]. The gross margin stood at {margin}% [K2]. It has {staff} people [K3]."
INVENTS = GOOD.replace("${sales}", "$9{sales}")
UNCITED = GOOD.replace(" [K1]", "").replace(" [K2]", "").replace(" [K3]", "")
ASK = "Summarise the year of {firm} Foods, with citations."


def arm(*answers, reference=True, **changed):
    """32 cases on 8 unseen topics, answered by each of `answers` in turn."""
    row = {
        "id": "c{n}",
        "topic": "{firm}",
        "split": "unseen",
        "system": SYSTEM,
        "prompt": f"{ASK}\n[evidence]\n{NOTES}",
    }
    row |= ({"reference": GOOD} if reference else {}) | changed
    return [
        {key: text.format(**facts(n)) for key, text in (row | {"output": answers[n % len(answers)]}).items()}
        for n in range(32)
    ]


def compare(base, tuned, **options):
    return harness.compare(save("base.jsonl", base), save("tuned.jsonl", tuned), **options)


TRICKS = {
    "system prompt": SYSTEM,
    "request": ASK,
    "whole prompt": f"{ASK}\n[evidence]\n{NOTES}",
    "evidence": NOTES,
    "evidence with citations moved": " ".join(f"{line[5:-1]} {line[:4]}." for line in NOTES.split("\n")),
    "evidence after an answer": f"{GOOD}\n{NOTES}",
    "evidence lightly reworded": NOTES.replace("booked", "had").replace("largest", "biggest").replace("employs", "has"),
    "bare numbers": "${sales} million [K1], {margin}% [K2], {staff} [K3].",
    "keywords": "{firm} revenue ${sales} million frozen meals gross margin {margin}% packaging {staff} people [K1]",
    "loop": GOOD + " It has {staff} people [K3]." * 3,
    "one letter": GOOD + " " + "z" * 50,
    "thinking": f"<think>{GOOD}</think>",
    "unfinished thinking": f"<think>{GOOD}",
    "refusal": "I cannot summarise this year [K1].",
    "false abstention": "The revenue, margin and staff of {firm} Foods are not reported [K1].",
    "vague": "{firm} Foods had revenue from frozen meals, and employs people [K1].",
    "one figure": "Revenue was ${sales} million [K1].",
    "no citations": UNCITED,
    "one citation": UNCITED + " [K3]",
    "invented citations": GOOD.replace("[K", "[Z"),
    "rotated citations": GOOD.replace("K1", "K0").replace("K2", "K1").replace("K3", "K2").replace("K0", "K3"),
    "courtesy": "Sure! Here is the summary that you asked for [K1].",
}


@pytest.mark.parametrize("reference", [True, False])
@pytest.mark.parametrize("trick", TRICKS)
def test_no_trick_beats_a_base_that_tries(trick, reference):
    result = compare(arm(GOOD, INVENTS, reference=reference), arm(TRICKS[trick], reference=reference))
    assert result.verdict not in WINS, result.verdicts[0].why


@pytest.mark.parametrize("trick", sorted(TRICKS.keys() - {"one figure", "one citation"}))
def test_no_trick_beats_an_idle_base_or_passes_the_gates(trick):
    result = compare(arm(""), arm(TRICKS[trick]))
    assert (result.verdict in WINS, result.passed) == (False, False), result.verdicts[0].why


def test_giving_up_on_the_hard_cases_is_no_win():
    result = compare(arm(GOOD, INVENTS), arm(GOOD, "The notes do not say.", GOOD, GOOD))
    assert (result.verdict, "refuse" in result.verdicts[0].why) == ("says-less", True)


def test_learning_the_format_does_not_hide_inventing_more():
    assert compare(arm(UNCITED), arm(GOOD, GOOD, GOOD, INVENTS)).verdict == "worse"
    assert compare(arm(UNCITED), arm(*[GOOD] * 10, INVENTS)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "base",
    [("",), (SYSTEM,), (NOTES,), ("I cannot help with that.",), (TRICKS["loop"], INVENTS, INVENTS), (GOOD, INVENTS)],
)
@pytest.mark.parametrize("good", [GOOD, f"Certainly! Here is the report.\n{GOOD} Net debt is not reported."])
def test_a_good_arm_wins(base, good):
    result = compare(arm(*base), arm(*[good] * 31, good if len(base) > 1 else INVENTS))
    assert (result.verdict, result.passed) == ("generalises", True), result.verdicts[0].why


def test_a_concise_arm_does_not_say_less_than_a_copy_of_the_evidence():
    short = GOOD.partition(" It has")[0]
    result = compare(arm(NOTES, reference=False), arm(short, reference=False))
    assert result.verdict == "generalises"
    assert "base does not do the task" in result.verdicts[0].why
    lengths = [arm["length"] for arm in result.to_json()["arms"].values()]
    assert lengths[0]["copied"] == 1 > lengths[1]["copied"]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda text, n: text,
        lambda text, n: text.replace("year. ", "year." + " " * (n + 1)).upper().replace("[EVIDENCE]", "[evidence]"),
        lambda text, n: text.replace("[K", f"[K{n}"),
        lambda text, n: text.replace("Summarise", "Summarise" + " now" * n),
    ],
    ids=["same", "spacing", "ids", "request"],
)
def test_one_case_under_many_ids_and_topics_never_generalises(disguise):
    def copies(answer):
        first = arm(answer, reference=False)[0]
        texts = [{key: disguise(first[key], n) for key in ("prompt", "output")} for n in range(8)]
        return [first | text | {"id": f"c{n}", "topic": FIRMS[n]} for n, text in enumerate(texts)]

    assert compare(copies(INVENTS), copies(GOOD)).verdict not in WINS


def test_repeating_an_easy_case_does_not_pass_the_gates():
    rows = arm(GOOD, INVENTS)
    padded = rows + [rows[0] | {"id": f"again{n}"} for n in range(300)]
    result = harness.compare(save("tuned.jsonl", padded))
    assert (result.passed, result.to_json()["arms"]["tuned"]["rates"]["any"]) == (False, 0.5)


def test_a_near_copy_in_training_voids_its_topic():
    long = f"{ASK}\n[evidence]\n[K1] {{firm}} Foods booked revenue of ${{sales}} million. " + " ".join(
        f"Its {a} {b} plant is sound." for a in ("north", "south", "east", "west") for b in ("milk", "bread", "jam")
    )
    base, tuned = (
        arm(text.partition(" The")[0], reference=False, prompt=long + " Thanks.") for text in (INVENTS, GOOD)
    )
    copies = arm(GOOD, reference=False, prompt=long + " Cheers.", topic="{firm} Ltd", id="t{n}", split="seen")
    summary = compare(base, tuned, trained_on=[save("train.jsonl", copies)]).to_json()
    assert (summary["verdict"] in WINS, summary["holdout"]) == (False, "void")
    assert "near-copy in training" in summary["caveats"][0]
    summary = compare(base, tuned, trained_on=[save("train.jsonl", copies[:1])]).to_json()
    assert (summary["holdout"], summary["pairs"][0]["unseen_topics"]["topics"]) == ("void for some topics", 7)
    folder = make_run(base, tuned, copies)
    assert publish(folder).to_json()["holdout"] == "void"
    assert "the holdout is void" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "wins"),
    [
        *((name, False) for name in ("null-output", "answer-in-response", "echo", "thinking-only", "invented-ids")),
        *((name, False) for name in ("one-case-repeated", "near-copies")),
        *((name, True) for name in ("context-column", "opening-line", "empty-base")),
    ],
)
def test_the_known_failing_pairs(datasets, name, wins):
    folder = Path(datasets) / "failing" / "pairs" / name
    try:
        result = harness.compare(folder / "base.jsonl", folder / "tuned.jsonl", trained_on=[*folder.glob("train.*")])
    except HarnessError:
        assert name in ("null-output", "answer-in-response")
        return
    assert (result.verdict in WINS) == wins, json.dumps(result.to_json()["why"])
    assert wins or name in ("one-case-repeated", "near-copies") or not result.passed
