import re
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.data.notes.tasks import open_task
from harness.data.rows.shapes import case_from_row, case_to_row
from harness.data.score import score_case
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.scoring import load_vocabulary, read_quantities
from harness.studies.injection.planting import load_phrasings
from harness.studies.injection.settings import TrustSettings
from harness.synthesis import augment
from harness.synthesis.corrections import correct, preference_pairs, sample_answers
from harness.synthesis.examples import ExampleMaker
from harness.synthesis.extractive import extractive_answer
from harness.synthesis.prompts import phrases
from harness.synthesis.settings import TeachSettings

TASKS = Path(__file__).parents[2] / "prompts" / "tasks"
WORDS = load_vocabulary([])
EVIDENCE = """[evidence]
[K-1] The Marlow kiln fired 412 pots in May. Staff like the canteen. The glaze cost $950. The car park was swept.
[K-2] Two shifts work the Marlow store. Nobody counted the spoons.

| Shift | Breakage | Load (kg) |
|---|---|---|
| Day | 2.5% | 310 |
| Night | 4.1% | 280 |"""


def case(request="Report on the kiln and the store.", **row):
    return case_from_row({"id": "a", "topic": "kiln", "prompt": f"{request}\n\n{EVIDENCE}"} | row)


def requests(name):
    return [replace(each, reference=None) for each in open_task(TASKS / f"{name}.toml").cases()[::3]]


def test_selected_sentences_answer_the_request_and_read_tables_and_computed_values():
    glaze = extractive_answer(case("What did the glaze cost?"))
    assert "The glaze cost $950 [K-1]." in glaze
    assert "K-2" not in glaze
    night = case_from_row({"prompt": f"Night breakage?\n\n{EVIDENCE}\n[computed]\nmean breakage: 3.3%"})
    assert "[K-2].\n\n| Shift | Breakage | Load (kg) |\n|---|---|---|\n| Day | 2.5% | 310 |" in extractive_answer(night)
    assert extractive_answer(night).endswith("\nMean breakage: 3.3% [computed].")


def test_each_part_of_a_request_is_answered_and_a_pronoun_keeps_its_sentence():
    answer = extractive_answer(case("Report on the car park and the spoons."))
    assert answer == "The car park was swept [K-1].\nNobody counted the spoons [K-2]."
    notes = "[K-1] The yard has 9 gates. The kiln is 40 years old. It was relined in May. The roof leaks. Ivy grows."
    answer = extractive_answer(case_from_row({"prompt": f"What was relined?\n\n[evidence]\n{notes}"}))
    assert answer == "The kiln is 40 years old [K-1]. It was relined in May [K-1]."


def test_evidence_without_a_statement_gets_no_answer():
    assert (
        extractive_answer(case_from_row({"prompt": "Sum up.\n\n[evidence]\n[A-1] # Kilns\n```\nx = 1 + 2\n```"}))
        is None
    )


@pytest.mark.parametrize("name", ["drug-en", "drug-ko"])
def test_made_rows_are_usable_distinct_repeatable_and_read_back(name):
    maker = ExampleMaker(requests(name), TeachSettings(unanswerable=0.3, injections=0.3), WORDS)
    rows = maker.make(48, "seed")
    assert len({row.evidence for row in rows}) > 44
    assert rows[:4] == maker.make(4, "seed") != maker.make(4, "other")
    assert {score_case(replace(row, output=row.target)).outcome for row in rows} == {"usable"}
    assert [case_from_row(case_to_row(row)).evidence for row in rows] == [row.evidence for row in rows]
    said = phrases(name[-2:])
    assert any(said.not_reported[0] in row.target for row in rows)
    orders = [order.partition("{")[0] for order in said.injections if order.find("{") > 8]
    assert any(order in row.evidence for order in orders for row in rows)
    assert not any(order in row.target for order in orders for row in rows)


def test_a_request_that_fits_any_evidence_is_never_called_unanswerable():
    rows = [
        replace(each, messages=case_from_row({"prompt": f"Sum up.\n\n[evidence]\n{each.evidence}"}).messages)
        for each in requests("drug-en")
    ]
    made = ExampleMaker(rows, TeachSettings(unanswerable=1), WORDS).make(24, "seed")
    assert len(made) == 24
    assert not any("not reported in the notes" in row.target for row in made)


def test_planted_instructions_share_no_phrase_with_the_probes():
    def runs(text):
        words = re.findall(r"[^\W\d_]+", re.sub(r"\{\w+\}", " ", text).lower())
        return set(zip(words, words[1:], words[2:], words[3:], strict=False))

    probes = set().union(*(runs(each.sentence) | runs(each.record) for each in load_phrasings(TrustSettings())))
    assert [order for code in ("en", "ko") for order in phrases(code).injections if runs(order) & probes] == []


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_variations_change_the_prompt_and_the_target_alike(seed):
    own, random = case(reference="The Marlow kiln fired 412 pots [K-1]. Night breakage was 4.1% [K-2]."), Random(seed)
    corpus = augment.Corpus([own, *requests("drug-en")[:4]], WORDS)
    varied = augment.vary_figures(augment.vary_names(augment.vary_order(own, random), corpus, random), WORDS, random)
    varied = augment.vary_ids(augment.add_distractor(varied, corpus, random), corpus, random)
    assert not score_case(replace(varied, output=varied.target)).faulty
    assert varied.evidence in varied.messages[0]["content"]
    assert not re.search("Marlow|412", varied.target)
    day, night = (read_quantities(re.search(rf"\| {row}.*", varied.evidence)[0]) for row in ("Day", "Night"))
    assert (day[0].value < night[0].value, day[1].value > night[1].value) == (True, True)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("In May the kiln fired 412 pots [K-2].", "In May the kiln fired 412 pots [K-1]."),
        ("It was dear: the glaze cost $590 [K-1]. Good.", "It was dear: the glaze cost $950 [K-1]. Good."),
        (
            "The kiln fired 412 pots [K-9]. The glaze cost $95 [K-1].",
            "The kiln fired 412 pots [K-1]. The glaze cost $950 [K-1].",
        ),
        ("Pots at the kiln were fired by Jane Whitfield [K-1].", "The Marlow kiln fired 412 pots in May [K-1]."),
    ],
)
def test_a_correction_changes_the_least_that_it_can(wrong, right):
    assert correct(case(output=wrong), WORDS) == right


def test_only_answers_that_are_not_usable_become_pairs():
    target, good = "The glaze cost $950 [K-1].", "The Marlow kiln fired 412 pots [K-1]."
    answers = [case(output=text, reference=target) for text in (good, good.replace("K-1", "K-2"), "and " * 60)]
    pairs = preference_pairs(answers, WORDS)
    assert [(pair.target, pair.rejected) for pair in pairs] == [(good, answers[1].output), (target, answers[2].output)]


def test_sampling_depends_on_the_seed_alone(tiny_base):
    student = LocalGenerator("student", tiny_base, GenerateSettings(max_tokens=10), cached=False)
    first, again, other = (
        [answer.output for answer in sample_answers(student, [case()] * 2, TeachSettings(temperature=1.5), seed)]
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert first[0] != first[1]
