import unicodedata

import pytest

from harness.data.notes.retrieval import retrieve
from harness.data.notes.tasks import open_task
from harness.data.notes.vault import Note
from harness.experiment.workspace import SAMPLES

NOTES = [
    Note("A", "one", "The dogs received 50 mg/kg in the toxicology studies."),
    Note("B", "two", "Batch 417 of the tablets was stable."),
    Note("C", "three", "반복투여독성시험에서 간수치가 증가했다."),
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("the dog study", "A"),
        ("417", "B"),
        ("독성 시험의 결과를", "C"),
        (unicodedata.normalize("NFD", "간수치는"), "C"),
        ("of the", ""),
        ("", ""),
    ],
)
def test_only_notes_that_share_a_word_are_found(query, found):
    assert [note.id for note in retrieve(query, NOTES, 3)] == list(found)


def test_no_notes_give_no_notes():
    assert retrieve("dog", [], 3) == retrieve("dog", [Note("A", None, "")], 3) == []


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_sample_request_s_subject_finds_one_of_its_notes(language):
    built = open_task(SAMPLES / "prompts" / "tasks" / f"drug-{language}.toml")
    hits = [
        any(note.id in request.notes for note in retrieve(request.subject, built.notes.values(), 3))
        for request in built.requests.values()
    ]
    assert sum(hits) / len(hits) > 0.9
