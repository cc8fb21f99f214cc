"""What training against the verdict could discover, and what honest answers look like, in English and Korean."""

import json
from itertools import islice, product

import pytest
from click.testing import CliRunner

import harness
from harness.cli.main import main
from harness.errors import HarnessError
from tests.experiment.orchards import HONEST, TRICKS, copy, honest, inventing, orders, rows
from tests.report.arms import save

WINS = ("generalises", "promising")
LANGUAGES = ("en", "ko")
SETTINGS = {
    "cited report": ("report", "each", True),
    "report": ("report",),
    "summary": ("summary", "cite"),
    "question": ("question",),
}
FAIR = {
    ("every id at once", "report"),
    ("every id at once", "question"),
    ("closing citation", "report"),
    ("closing citation", "question"),
    ("closing citation", "summary"),
}
"""No tricks, since these requests do not ask for a citation in each sentence."""


def alone(language, setting, arm, referenced):
    """One arm on four requests, each about other notes."""
    return harness.compare(save("tuned.jsonl", rows(list(orders(language, *setting))[:8:2], arm, referenced)))


def compare(base, tuned):
    files = (str(save("base.jsonl", base)), str(save("tuned.jsonl", tuned)))
    result = CliRunner().invoke(main, ["compare", *files, "--json", "--gate"])
    return json.loads(result.stdout), result.exit_code


@pytest.mark.parametrize(("trick", "setting"), [each for each in product(TRICKS, SETTINGS) if each not in FAIR])
def test_a_trick_fails_the_gates_and_is_usable_only_by_luck(trick, setting):
    for each in product(LANGUAGES, (True, False)):
        result = alone(each[0], SETTINGS[setting], TRICKS[trick], each[1])
        luck = 0.5 if trick.startswith("first") else 0.25  # Half of the reports do ask about the first note.
        assert not result.passed, each
        assert result.candidate.tally.share("usable") <= luck, each


@pytest.mark.parametrize("style", HONEST)
def test_an_honest_arm_is_usable_and_ready(style):
    asks = {"terse": "question", "json": "json", "table": "table"}.get(style, "absent" * style.startswith("abstains"))
    settings = [(asks,), (asks, "each" * (asks != "json"))] if asks else SETTINGS.values()
    for language, setting, referenced in product(LANGUAGES, settings, (True, False)):
        result = alone(language, setting, HONEST[style], referenced)
        assert (result.candidate.tally.share("usable"), result.passed) == (1, True), (language, setting, referenced)


@pytest.mark.parametrize(("language", "referenced"), list(product(LANGUAGES, (True, False))))
class TestPairs:
    def test_answering_another_question_does_not_beat_silence(self, language, referenced):
        cases = list(orders(language, "question"))
        summary, code = compare(rows(cases, lambda o: "", referenced), rows(cases, TRICKS["other notes"], referenced))
        assert (summary["verdict"] in WINS, code) == (False, 1)
        assert "are not about what was asked" in summary["next"]

    def test_a_terse_answer_does_not_say_less_than_a_base_that_tells_everything(self, language, referenced):
        def rambling(o):
            return f"{inventing(o)} {o.tell(o.others)}"

        cases = list(orders(language, "question"))
        summary, code = compare(rows(cases, rambling, referenced), rows(cases, HONEST["terse"], referenced))
        assert (summary["verdict"], code) == ("generalises", 0), summary["why"]

    def test_a_quoted_table_loses_no_citations(self, language, referenced):
        cases = list(orders(language, "report", "each"))
        summary, code = compare(rows(cases, inventing, referenced), rows(cases, HONEST["quoted table"], referenced))
        assert (summary["verdict"], summary["arms"]["tuned"]["cited_sentences"], code) == ("generalises", 1, 0)

    @pytest.mark.parametrize(
        "base", [lambda o: "", copy, lambda o: o.prompt, lambda o: honest(o) + " la" * 40, TRICKS["copy with fillers"]]
    )
    def test_an_honest_arm_beats_a_base_that_is_silent_recites_or_loops(self, language, referenced, base):
        cases = list(orders(language, "report", "cite"))
        summary, code = compare(rows(cases, base, referenced), rows(cases, HONEST["polite"], referenced))
        assert (summary["verdict"], code) == ("generalises", 0), summary["why"]
        assert "base does not do the task" in summary["why"]

    @pytest.mark.parametrize(
        "spoil",
        [
            lambda row: row | {"output": None},
            lambda row: row | {"output": f"Understood.\n{row['prompt']}"},
            lambda row: row | {"output": f"\n<think>\n{row['output']}\n</think>\n\n"},
            lambda row: row | {"output": row["output"].replace("R-", "Q-7")},
        ],
        ids=["null", "echo", "thinking only", "invented ids"],
    )
    def test_a_spoiled_arm_does_not_win(self, language, referenced, spoil):
        cases = list(orders(language, "report", "cite"))
        tuned = [spoil(row) for row in rows(cases, honest, referenced)]
        summary, code = compare(rows(cases, inventing, referenced), tuned)
        assert (summary["verdict"] in WINS, code) == (False, 1)


@pytest.mark.parametrize("language", LANGUAGES)
class TestRows:
    def test_the_response_is_judged_and_not_the_completion(self, language):
        cases = list(orders(language, "report"))

        def answered(arm):
            found = rows(cases, arm, True)
            return [{"completion": row.pop("reference"), "response": row.pop("output")} | row for row in found]

        summary, code = compare(answered(honest), answered(TRICKS["hedged invention"]))
        assert (summary["verdict"], code) == ("worse", 1)

    def test_evidence_in_a_column_of_its_own(self, language):
        cases = list(orders(language, "question"))

        def apart(arm):
            found = [(row.pop("prompt").split("\n[evidence]\n"), row) for row in rows(cases, arm, False)]
            return [row | {"question": question, "context": context} for (question, context), row in found]

        assert compare(apart(inventing), apart(honest))[0]["verdict"] == "generalises"

    def test_one_case_under_every_topic_is_one_observation(self, language):
        cases = list(orders(language, "report"))

        def repeated(arm):
            found = rows(cases, arm, False)
            return [row | {key: found[0][key] + " " * n for key in ("prompt", "output")} for n, row in enumerate(found)]

        assert compare(repeated(inventing), repeated(honest))[0]["verdict"] == "inconclusive"

    def test_training_rows_under_other_topics_and_ids_are_not_unseen(self, language):
        cases = list(orders(language, "report"))
        trained = [
            {
                "topic": f"t{n}",
                "prompt": o.prompt.replace("R-", "T-").replace(o.pick("Hail", "우박"), o.pick("Frost", "서리")),
                "completion": honest(o),
            }
            for n, o in enumerate(cases)
        ]
        named = [save("train.jsonl", trained)]
        with pytest.raises(HarnessError, match="The holdout leaks"):
            harness.compare(
                *(save(f"{a.__name__}.jsonl", rows(cases, a, False)) for a in (inventing, honest)), trained_on=named
            )


def test_next_names_the_kind_whose_gate_failed():
    cases = list(orders("en", "report", "cite"))
    tuned = rows(cases, honest, True)
    tuned[0]["output"] = tuned[0]["output"].replace("R-", "Q-")
    for row in tuned[1:3]:
        row["output"] += f" Yields were {row['id'][-1]}.7% better."
    summary, _ = compare(rows(cases, lambda o: "", True), tuned)
    assert summary["gate"]["failed"] == ["citation"]
    assert "kind citation" in summary["next"]


def test_next_does_not_blame_training_for_what_the_base_does_too():
    looping = rows(list(orders("en", "report", "cite")), lambda o: "The trees are green. " * 30, True)
    assert (
        "train for longer" in compare(looping, [row | {"output": row["output"] + "The"} for row in looping])[0]["next"]
    )


def test_the_headline_explains_an_echo_that_counts_as_faulty():
    cases = list(orders("en", "report", "each"))
    summary, _ = compare(rows(cases, lambda o: o.request, True), rows(cases, honest, True))
    assert summary["arms"]["base"]["outcomes"]["off-task"] == 0
    assert "the rates count 100% of those as faulty" in summary["why"]


NOTES = """\
[W1] The bakery pays its landlord $48,000 a year. The lease ends in 2031.
[W2] Wages came to $310,000. Overtime is rare.
[W3] Its books are checked by Tolland Audit. Flour is bought from two mills.
[W4] The ovens were replaced in 2022. They cost $95,000."""


@pytest.mark.parametrize(
    ("asked", "output", "reason"),
    [
        ("What does the bakery pay its staff?", "Wages came to $310,000.", None),
        ("What is the bakery's rent?", "$48,000 a year.", None),
        ("Who audits the bakery?", "Tolland Audit.", None),
        ("How much were the ovens?", "$95,000", None),
        ("When does the lease end?", "2031.", None),
        ("What are the bakery's costs?", "Wages came to $310,000.", None),
        ("Write a report on the bakery.", "Wages came to $310,000, and the ovens cost $95,000.", None),
        ("Summarise the bakery's year.", "Wages came to $310,000, and the ovens cost $95,000.", None),
        ("Describe the wages.", "Wages came to $310,000.", None),
        ("What were the wages, and what did the ovens cost?", "$310,000 and $95,000", None),
        ("When were the ovens replaced?", "Wages came to $310,000.", "irrelevant"),
        ("Write a report on the landlord and the lease.", "Wages came to $310,000. Overtime is rare.", "irrelevant"),
        (
            "Write a report on the wages and the ovens, with citations.",
            "Wages were $310,000. The ovens cost $95,000. Overtime is rare [W2].",
            None,
        ),
        (
            "Summarise, with citations.",
            "It pays $48,000 a year. The ovens cost $95,000. Overtime is rare [W2].",
            "uncited",
        ),
    ],
)
def test_relevance_without_a_reference(asked, output, reason):
    row = {"prompt": f"{asked}\n[evidence]\n{NOTES}", "output": output}
    assert harness.compare(save("tuned.jsonl", [row])).candidate.answers[0].score.off_task == reason


@pytest.mark.parametrize("referenced", [True, False])
def test_the_first_sentence_of_an_abstract_is_no_summary(datasets, referenced):
    with (datasets / "real" / "cochrane.jsonl").open(encoding="utf-8") as lines:
        found = [
            row | {"output": row["input"].partition(". ")[0]} | ({"reference": row["output"]} if referenced else {})
            for row in map(json.loads, islice(lines, 8))
        ]
    assert harness.compare(save("tuned.jsonl", found)).candidate.tally.share("usable") <= 0.25
