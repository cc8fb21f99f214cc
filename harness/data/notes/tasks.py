"""A task: the prompts and requests that turn a vault's notes into cases."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from harness.data.case import Case, Message, TaskRequest
from harness.data.notes.vault import Note, read_vault
from harness.data.problems import Problems
from harness.data.rows.blocks import ENGLISH, defuse, join_blocks
from harness.data.rows.evidence import blank_withheld
from harness.data.topics import Spellings, topic_key
from harness.errors import HarnessError
from harness.settings import Location, Settings, load, read_toml


def _as_text(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip()
    return str(value) if type(value) in (int, float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Request(Settings):
    id: Text = Field(min_length=1)
    subject: Text = ""
    notes: Texts = Field(default_factory=list)
    """The ids of its notes. Where there are none, retrieval supplies them."""
    topic: Text | None = None
    instruction: Text | None = None
    """Its own wording, in place of the task's."""
    computed: dict[Text, Text] = Field(default_factory=dict)
    reference: Text | None = None
    prohibited: Texts = Field(default_factory=list)
    """Strings of the notes that an answer must not state."""


class Task(Settings):
    vault: Location
    passages: bool = False
    """Whether the vault is read as it is and cut into passages, whose ids the requests then name."""
    generated: bool = False
    """Whether harness made the references, and no person wrote them."""
    system: Text = ""
    instructions: Texts = Field(min_length=1)
    markers: Texts = Field(default=list(ENGLISH), min_length=2, max_length=2)
    sections: Texts = Field(default_factory=list)
    retrieve: int = Field(default=3, ge=1)
    """How many notes a request that names none gets."""
    requests: list[Request] = Field(default_factory=list)

    @field_validator("instructions")
    @classmethod
    def _placeholders(cls, instructions: list[str]) -> list[str]:
        for name in re.findall(r"\{( *\w+ *)\}", "\n".join(instructions)):
            if name != "subject":
                raise ValueError(f"nothing fills {{{name}}}; the one placeholder is {{subject}}")
        return instructions

    @field_validator("markers")
    @classmethod
    def _two_markers(cls, markers: list[str]) -> list[str]:
        if not all(markers) or markers[0].lower() == markers[1].lower():
            raise ValueError("give two different markers, the evidence's first")
        return markers


def load_task(path: Path | str) -> Task:
    path = Path(path)
    if not path.is_file():
        raise HarnessError(f"{path}: no such task file. Tasks are prompts/tasks/NAME.toml; `harness init` writes two.")
    return load(Task, path)


def is_task(path: Path) -> bool:
    """Whether a TOML file is a task, and not a recipe."""
    return not read_toml(path).keys().isdisjoint(("vault", "instructions", "requests"))


def read_notes(task: Task, *, whole: bool = True) -> dict[str, Note]:
    """The task's notes by id. Of passages, only the files that its requests name are read, unless `whole`.

    A passage has the topic of the first request that names any of its file, so no file is on both sides of a split.
    """
    if not task.passages:
        return read_vault(task.vault)
    from harness.data.notes.passages import read_passages, stem_of

    named = [(name, request.topic) for request in task.requests for name in request.notes]
    topics = {stem_of(name): topic for name, topic in reversed(named) if topic}
    passages, _ = read_passages(task.vault, None if whole else [name for name, _ in named])
    return {
        each.id: Note(each.id, topics.get(stem_of(each.id), each.page.file.name), each.body, each.page.file.path)
        for each in passages
    }


def make_case(task: Task, request: Request, notes: Sequence[Note], phrasing: int = 0) -> Case:
    """The case for a request over these notes. Phrasings are counted from 0, and wrap round."""
    phrasing %= len(task.instructions)
    documents = "\n".join(f"[{note.id}] {defuse(note.body, task.markers)}" for note in notes)
    computed = defuse("\n".join(f"{label}: {value}" for label, value in request.computed.items()), task.markers)
    blocks = [(marker, text) for marker, text in zip(task.markers, (documents, computed), strict=True) if text]
    instruction = (request.instruction or task.instructions[phrasing]).replace("{subject}", request.subject)
    prompt = f"{instruction}\n\n" + "\n".join(f"{marker}\n{text}" for marker, text in blocks)
    messages: list[Message] = [{"role": "system", "content": task.system}] if task.system else []
    topic = request.topic or next((note.topic for note in notes if note.topic), None)
    others = {note.topic for note in notes if note.topic and topic_key(note.topic) != topic_key(topic or "")}
    prohibited = tuple(text for text in request.prohibited if text)
    return Case(
        id=request.id,
        messages=(*messages, {"role": "user", "content": prompt}),
        evidence=blank_withheld(join_blocks(documents, [(task.markers[1], computed)]), prohibited),
        topic=topic,
        reference=request.reference or None,
        sections=tuple(task.sections),
        markers=tuple(task.markers),
        request=TaskRequest(request.id, phrasing, tuple(note.id for note in notes), request.subject),
        other_topics=tuple(sorted(others)),
        prohibited=prohibited,
    )


@dataclass(frozen=True)
class Builder:
    """A task with its vault, checked against each other."""

    task: Task
    notes: Mapping[str, Note]
    requests: Mapping[str, Request]
    origins: Mapping[str, str]

    def cases(self, held_out: Collection[str] | None = None) -> list[Case]:
        """A case for each request, the phrasings taking turns.

        With `held_out` (topic keys), a request retrieves only notes on its own side of the split.
        """
        requests = enumerate(self.requests.values())
        return [self._case(request, self._notes(request, held_out), turn) for turn, request in requests]

    def rephrased(self, case: Case, steps: int) -> Case:
        """The same request and notes, under the phrasing that comes `steps` later."""
        assert case.request
        notes = [self.notes[name] for name in case.request.notes]
        phrasing = (case.request.phrasing + steps) % len(self.task.instructions)
        other = self._case(self.requests[case.request.id], notes, phrasing)
        return replace(other, id=f"{other.id}.p{phrasing}")

    def with_phrasings(self, cases: Sequence[Case], count: int) -> list[Case]:
        """Each case under `count` phrasings, or under as many as there are."""
        steps = range(1, min(count, len(self.task.instructions)))
        versions = []
        for case in cases:
            is_fixed = case.request and self.requests[case.request.id].instruction
            versions += [case, *(self.rephrased(case, step) for step in steps if not is_fixed)]
        return versions

    def _case(self, request: Request, notes: Sequence[Note], phrasing: int) -> Case:
        return replace(make_case(self.task, request, notes, phrasing), origin=self.origins[request.id])

    def _notes(self, request: Request, held_out: Collection[str] | None) -> list[Note]:
        if request.notes:
            return [self.notes[name] for name in request.notes]
        from harness.data.notes.retrieval import retrieve

        def is_held_out(topic: str | None) -> bool:
            return topic_key(topic or "") in (held_out or ())

        allowed = [note for note in self.notes.values() if is_held_out(note.topic) == is_held_out(request.topic)]
        if found := retrieve(request.subject, [note for note in allowed if note.body], self.task.retrieve):
            return found
        raise HarnessError(f"{self.origins[request.id]}: no note matches {request.subject!r}. Name its `notes`.")


def open_task(path: Path | str) -> Builder:
    """Read a task and its vault. One error lists every request that cannot be built."""
    task = load_task(path)
    if not task.requests:
        raise HarnessError(f"{path}: no requests. Add a [[requests]] table with an id, a subject and notes.")
    notes = read_notes(task, whole=not all(request.notes for request in task.requests))
    lines = Path(path).read_text("utf-8-sig").split("\n")
    starts = [number for number, line in enumerate(lines, 1) if re.match(r"\s*\[\[\s*requests\s*\]\]", line)]
    problems, spelling = Problems(), Spellings()
    for note in notes.values():
        spelling(note.topic or "")
    requests: dict[str, Request] = {}
    origins: dict[str, str] = {}
    for index, request in enumerate(task.requests):
        origin = f"{path}:{starts[index] if len(starts) == len(task.requests) else 1}"
        if request.id in requests:
            problems.add(origin, f"the id {request.id!r} is used at {origins[request.id]} too. Give each its own.")
        for problem in _request_problems(task, request, notes):
            problems.add(origin, f"request {request.id!r} {problem}")
        requests[request.id] = request.model_copy(update={"topic": request.topic and spelling(request.topic)})
        origins[request.id] = origin
    problems.raise_any()
    return Builder(task, notes, requests, origins)


def _request_problems(task: Task, request: Request, notes: Mapping[str, Note]) -> list[str]:
    problems = []
    for name in request.notes:
        if name not in notes:
            close = difflib.get_close_matches(name, notes, 1) if len(notes) < 5000 else []
            remedy = f"Did you mean {close[0]!r}?" if close else "Add the note, or remove its id."
            problems.append(f"names the note {name!r}, which is not in {task.vault}. {remedy}")
        elif not notes[name].body:
            problems.append(f"names {notes[name].path}, which is empty. Write the note, or remove its id.")
    topics = sorted({topic for name in request.notes if name in notes and (topic := notes[name].topic)})
    if not request.topic and len(topics) > 1:
        problems.append(f"has notes on several topics ({', '.join(topics)}). Say which is its own, with `topic`.")
    if not request.topic and not request.notes:
        problems.append("names no notes, so its topic is unknown. Give it `notes`, or a `topic`.")
    if not request.subject and (not request.notes or any("{subject}" in text for text in task.instructions)):
        problems.append("has no subject. Give it one.")
    return problems
