"""A task from a folder of notes alone: requests from its titles and headings, with references quoted from it."""

import json
import os
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import tomli_w

from harness.data.case import Case
from harness.data.notes.filing import file_under_topics
from harness.data.notes.passages import LONGEST, Passage, read_passages, size, stem_of
from harness.data.notes.tasks import Builder, Request, Task, load_task, make_case
from harness.data.notes.vault import Note
from harness.data.problems import name_places
from harness.data.score import score_case
from harness.data.topics import is_inferred
from harness.errors import HarnessError
from harness.files import digest, write_text
from harness.scoring import Vocabulary, language_of
from harness.sequences import round_robin
from harness.synthesis.extractive import extractive_answer
from harness.synthesis.prompts import phrases
from harness.wording import counted

MOST_REQUESTS = 400
ROOM = 2000
"""The `size` of one request's passages together, which keeps a prompt under about 500 tokens."""
NEIGHBOURS_TRIED = 30


_HEADER = """\
# harness made this task from the notes, and makes it again on each run until you edit it. Then it is yours.
# The references quote the notes. Once you have written your own, set generated = false to train on them as they are.
"""
_SEAL = re.compile(r"# unedited: ([0-9a-f]{24})\n")


def write_task(folder: Path, path: Path, vocabulary: Vocabulary | None = None) -> list[str]:
    """Save the folder's task at `path`, unless an edited one is there. Returns what to tell the user."""
    if path.exists() and not is_unedited(path):
        if (vault := load_task(path).vault) != folder.resolve():
            raise HarnessError(f"{path}: is a task over {vault}, not over {folder}. Move it, or write somewhere else.")
        return [f"Using {path} as you edited it. Delete it to have it made again from the notes."]
    builder, notices = make_task(folder, vocabulary)
    task = builder.task
    table = task.model_dump(exclude_defaults=True, exclude={"vault", "requests"})
    parts = [_HEADER + tomli_w.dumps({"vault": os.path.relpath(task.vault, path.resolve().parent)} | table)]
    for request in task.requests:
        fields = request.model_dump(exclude_defaults=True)
        notes = json.dumps(fields.pop("notes"), ensure_ascii=False)
        source = "".join(filter(str.isprintable, builder.origins[request.id].removeprefix(f"{folder}/")))
        reference = tomli_w.dumps({"reference": fields.pop("reference")}, multiline_strings=True)
        parts.append(f"[[requests]] # {source}\n{tomli_w.dumps(fields)}notes = {notes}\n{reference}")
    text = "\n".join(parts)
    write_text(path, f"# unedited: {digest(text)}\n{text}")
    return [*notices, f"Saved the task as {path}, which you can edit."]


def is_unedited(path: Path) -> bool:
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    found = _SEAL.match(text)
    return found is not None and found[1] == digest(text[found.end() :])


def make_task(folder: Path, vocabulary: Vocabulary | None = None) -> tuple[Builder, list[str]]:
    """The task for a folder of notes, and what to tell the user. The same notes always give the same task."""
    passages, skipped = read_passages(folder)
    distinct = _distinct(passages)
    pages = {passage.page.file.stem: passage.page for passage in distinct}
    if copies := {each.page.file.name: None for each in passages if each.page.file.stem not in pages}:
        skipped["copies of other notes"] = list(copies)
    notices = [
        f"Left out, as {reason}: {counted(len(names), 'file')} ({name_places(names, 3)})."
        for reason, names in skipped.items()
    ]
    topics = file_under_topics(list(pages.values()))
    by_topic: dict[str, list[Passage]] = defaultdict(list)
    for passage in distinct:
        by_topic[topics[passage.page.file.stem]].append(passage)
    sample = sorted(distinct, key=lambda passage: digest(passage.id))[:200]
    wording = phrases(statistics.mode([language_of(passage.text) for passage in sample] or ["en"]))
    task = Task(
        vault=folder,
        passages=True,
        generated=True,
        system=wording.system,
        instructions=list(wording.instructions),
        markers=list(wording.markers),
    )
    most = max(12, 5 * int(statistics.median([*map(len, by_topic.values())] or [0])))
    made = (islice(_requests(task, topic, by_topic[topic], vocabulary), most) for topic in sorted(by_topic, key=digest))
    chosen = {request.id: request for request in islice(round_robin(made), MOST_REQUESTS)}
    if not chosen:
        raise HarnessError("\n".join([*notices, f"{folder}: no note has sentences to ask about. Add notes in prose."]))
    requests = {each.id: chosen[each.id] for each in distinct if each.id in chosen}
    notes = {each.id: Note(each.id, topics[each.page.file.stem], each.body, each.page.file.path) for each in distinct}
    asked = {request.topic for request in requests.values()}
    inferred = sum(map(is_inferred, asked))
    summary = (
        f"Cut {counted(len(pages), 'note')} into {counted(len(distinct), 'passage')}, and made "
        f"{counted(len(requests), 'request')} on {counted(len(asked), 'topic')}: {len(asked) - inferred:,} from "
        f"folders, tags and front matter, and {inferred:,} inferred. The references quote the notes."
    )
    origins = {name: f"{folder}/{pages[stem_of(name)].file.name}" for name in requests}
    return Builder(task.model_copy(update={"requests": [*requests.values()]}), notes, requests, origins), [
        summary,
        *notices,
    ]


def _distinct(passages: Sequence[Passage]) -> list[Passage]:
    """Each text once, from the file with the shortest name, as 'Plan' is beside 'Plan copy'."""
    firsts: dict[str, str] = {}
    for passage in sorted(passages, key=lambda passage: len(passage.page.file.path.stem)):
        firsts.setdefault(" ".join(passage.text.casefold().split()), passage.id)
    kept = set(firsts.values())
    return [passage for passage in passages if passage.id in kept]


def _requests(task: Task, topic: str, passages: Sequence[Passage], vocabulary: Vocabulary | None) -> Iterator[Request]:
    """The requests on one topic, with its notes taking turns. One whose reference the scorer faults is left out."""
    by_note = defaultdict(list)
    for index, passage in enumerate(passages):
        by_note[passage.page.file.stem].append(index)
    asked = set()
    for index in round_robin(by_note[stem] for stem in sorted(by_note, key=digest)):
        answering, neighbour = _evidence(passages, index)
        if (key := tuple(answering)) in asked:
            continue
        asked.add(key)
        first = passages[index]
        shown = sorted([*answering, *neighbour], key=lambda each: digest(first.id, each in answering))
        own = phrases(language_of(first.text))
        instruction = own.instructions[index % len(own.instructions)]
        request = Request(
            id=first.id,
            subject=first.subject,
            notes=[each.id for each in shown],
            topic=topic,
            instruction=None if instruction in task.instructions else instruction,
        )
        bare = make_case(task, request, [Note(each.id, topic, "\n" + each.text) for each in answering])
        whole = make_case(task, request, [Note(each.id, topic, each.body) for each in shown])
        if reference := _usable_part(extractive_answer(bare, vocabulary) or "", whole, vocabulary):
            yield request.model_copy(update={"reference": reference})


def _usable_part(answer: str, case: Case, vocabulary: Vocabulary | None) -> str | None:
    """The longest beginning of a cited answer that the scorer accepts. All of it may be a copy of a short note."""
    for end in sorted({len(answer), *(citation.end() for citation in re.finditer(r"\]\.", answer))}, reverse=True):
        if score_case(replace(case, output=answer[:end], finish_reason="stop"), vocabulary).outcome == "usable":
            return answer[:end]
    return None


def _evidence(passages: Sequence[Passage], index: int) -> tuple[list[Passage], list[Passage]]:
    """The passages that answer a request about this one, and at most one of its topic that does not.

    That neighbour comes from another note if one fits, or else from another section.
    """
    first = passages[index]
    around = [passages[at] for at in (index + 1, index - 1) if 0 <= at < len(passages)]
    siblings = [each for each in around if each.page is first.page and each.headings == first.headings]
    answering = [first, *[each for each in siblings if size(first.body + each.body) <= 1.2 * LONGEST][:1]]
    room = ROOM - sum(size(each.body) for each in answering)
    steps = range(1, min(len(passages), NEIGHBOURS_TRIED))
    others = [passages[(index + step * sign) % len(passages)] for step in steps for sign in (1, -1)]
    others = [each for each in others if size(each.body) <= room and not each.subject.startswith(first.subject)]
    if others:
        neighbour = [min(others, key=lambda each: each.page is first.page)]
    else:
        neighbour, answering = [], [first, *[each for each in siblings if size(first.body + each.body) <= ROOM][:1]]
    return sorted(answering, key=lambda each: int(each.id.rpartition("-")[2])), neighbour
