"""The sample vaults and tasks are what vault/README.md says they are."""

from collections import Counter
from pathlib import Path

import pytest

from harness.data.notes.tasks import open_task
from harness.scoring import condition, score_text

ROOT = Path(__file__).parents[1]
NOT_REPORTED = {"en": "not reported", "ko": "제시되지 않았다"}


@pytest.fixture(scope="module", params=NOT_REPORTED)
def language(request):
    return request.param


@pytest.fixture(scope="module")
def sample(language):
    return open_task(ROOT / "prompts" / "tasks" / f"drug-{language}.toml")


@pytest.fixture(scope="module")
def scores(sample):
    return {case.id: score_text(case.reference, case.evidence, sections=case.sections) for case in sample.cases()}


def test_there_are_18_topics_of_4_notes_and_4_requests(sample):
    requests = Counter(case.topic for case in sample.cases())
    assert list(requests.values()) == [4] * 18
    assert Counter(note.topic for note in sample.notes.values()) == requests


def test_every_note_is_used_and_by_its_own_topic_alone(sample):
    used = {(name, case.topic) for case in sample.cases() for name in case.request.notes}
    assert used == {(note.id, note.topic) for note in sample.notes.values()}


def test_every_note_is_labelled_as_invented(sample):
    assert [
        note.id for note in sample.notes.values() if "\nsynthetic: true\n" not in note.path.read_text("utf-8")
    ] == []


def test_every_reference_passes_the_verifier(scores):
    assert [(name, found.text, found.reason) for name, score in scores.items() for found in score.findings] == []


def test_every_sentence_of_a_reference_is_cited(scores):
    assert [name for name, score in scores.items() if not 0 < score.cited_sentences == score.sentences] == []


def test_one_request_in_six_has_no_absolute_quantity_and_says_what_is_missing(sample, language):
    bare = [case.id for case in sample.cases() if condition(case.evidence) == "S0"]
    assert len(bare) == 12
    assert bare == [case.id for case in sample.cases() if NOT_REPORTED[language] in case.reference]


def test_a_reference_fails_on_the_evidence_of_another_topic(sample):
    """Without this, references could pass by saying nothing that can be checked."""
    cases = sample.cases()
    for case, other in zip(cases, cases[4:] + cases[:4], strict=True):
        assert score_text(case.reference, other.evidence).kinds & {"L1", "L2", "L3"}, case.id
