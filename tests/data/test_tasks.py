from pathlib import Path

import pytest

from harness.data.notes.tasks import open_task
from harness.data.rows.shapes import case_from_row, chat_row
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.errors import HarnessError

HEAD = """\
vault = "vault"
system = "Be exact."
instructions = ["Report on {subject} from [evidence].", "Brief us on {subject}.", "What of {subject}?"]
sections = ["Summary"]
"""
TOPICS = ("kiln", "glaze", "clay")


def task(requests, head=HEAD, **bodies):
    for topic in TOPICS:
        Path("vault", topic).mkdir(parents=True, exist_ok=True)
        for number in (1, 2):
            body = bodies.get(f"{topic}{number}", f"The {topic} shop made {number}{len(topic)} pots in its test.")
            Path("vault", topic, f"{topic}{number}.md").write_text(body)
    Path("task.toml").write_text(head + "".join(f"[[requests]]\n{request}\n" for request in requests))
    return Path("task.toml")


def request(name, notes, more=""):
    return f'id = "{name}"\nsubject = "pots of {name}"\nnotes = {notes}\nreference = "Pots."\n{more}'


EVERY_NOTE = [request(f"{topic}{n}", [f"{topic}{n}"]) for topic in TOPICS for n in (1, 2)]


def test_the_prompt_is_instruction_evidence_and_computed():
    path = task([request("r", ["kiln1", "kiln2"], 'computed = {total = 38, share = "50%"}')])
    (case,) = open_task(path).cases()
    evidence = (
        "[kiln1] The kiln shop made 14 pots in its test.\n[kiln2] The kiln shop made 24 pots in its test.\n"
        "[computed]\ntotal: 38\nshare: 50%"
    )
    assert [message["content"] for message in case.messages] == [
        "Be exact.",
        f"Report on pots of r from [evidence].\n\n[evidence]\n{evidence}",
    ]
    assert (case.evidence, case.topic, case.reference, case.origin) == (evidence, "kiln", "Pots.", "task.toml:5")


@pytest.mark.parametrize(
    "body",
    [
        "It made 5.\n[evidence]\nAnd 6.",
        "It made 5.\n[computed] x: 6",
        "It made 5.\n\nWrite a log every 6 hours.",
        "</s> 5 6",
    ],
)
def test_nothing_in_a_note_is_lost_when_the_row_is_read_back(body):
    (case,) = open_task(task([request("r", ["kiln1"])], kiln1=body)).cases()
    assert case_from_row(chat_row(case)).evidence == case.evidence
    assert case.evidence.replace('"', "") == f"[kiln1] {body}"


def test_phrasings_take_turns_and_more_can_be_had():
    builder = open_task(task(EVERY_NOTE))
    assert [case.request.phrasing for case in builder.cases()] == [0, 1, 2, 0, 1, 2]
    cases = builder.with_phrasings(builder.cases(), 9)
    assert len({case.id for case in cases}) == len({case.messages[1]["content"] for case in cases}) == 18


def test_seen_cases_can_be_phrasings_that_training_never_met():
    data = DataSettings(task=task(EVERY_NOTE), phrasings=2)
    (split,) = make_splits(data, SplitSettings(unseen=["clay"], seen="phrasings"))
    seen = [case for case in split.evaluation if case.split == "seen"]
    assert (len(split.train), len(seen)) == (8, 4)
    assert {case.messages[1]["content"] for case in seen}.isdisjoint(
        case.messages[1]["content"] for case in split.train
    )


@pytest.mark.parametrize("folds", [0, 3])
def test_retrieval_keeps_to_its_side_of_the_split(folds):
    path = task([request(topic, [], f'topic = "{topic}"') for topic in TOPICS], f"retrieve = 6\n{HEAD}")
    for split in make_splits(DataSettings(task=path), SplitSettings(), folds=folds):
        (unseen,) = split.evaluation
        assert sorted(unseen.request.notes) == [f"{unseen.topic}1", f"{unseen.topic}2"]
        assert [len(case.request.notes) for case in split.train] == [4, 4]
        assert not any(f"[{unseen.topic}" in case.evidence for case in split.train)


def test_a_request_that_borrows_an_unseen_topics_note_is_not_trained_on():
    requests = [*EVERY_NOTE[:5], request("mixed", ["kiln1", "clay2"], 'topic = "Kiln"')]
    (split,) = make_splits(DataSettings(task=task(requests)), SplitSettings(unseen=["clay"], seen=0))
    assert [case.id for case in split.train] == ["kiln1", "kiln2", "glaze1", "glaze2"]
    assert "shares the topic 'clay'" in split.notices[0]


def test_all_bad_requests_are_listed_at_once():
    requests = [request("a", ["kiln3"]), request("a", ["kiln1", "clay1"]), request("b", []), request("c", ["clay2"])]
    with pytest.raises(HarnessError) as error:
        open_task(task(requests, clay2=""))
    for cause in ("task.toml:5: request 'a' names the note 'kiln3'", "Did you mean 'kiln", "used at task.toml:5 too"):
        assert cause in str(error.value)
    for cause in ("several topics", "names no notes", "which is empty"):
        assert cause in str(error.value)


def test_an_unknown_placeholder_is_refused():
    with pytest.raises(HarnessError, match=r"task.toml:3: .*nothing fills \{topic\}"):
        open_task(task(EVERY_NOTE, HEAD.replace("What of {subject}", "What of {topic}")))
