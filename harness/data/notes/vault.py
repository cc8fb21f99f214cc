"""A vault: a folder of Markdown notes, each with an id and a topic."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from harness.data.notes.folder import note_files
from harness.data.problems import Problems
from harness.data.rows.formats import HOLDS_NUL, NOT_UTF8
from harness.data.topics import Spellings
from harness.errors import HarnessError

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_OPENS_FRONT_MATTER = re.compile(r"\s*[-–—]+\s*\n\s*(?:id|topic)[ \t]*:", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Note:
    id: str
    topic: str | None
    body: str
    path: Path = field(default=Path(), compare=False)


class _NoteError(Exception):
    """Its arguments are the line and the problem."""


def read_vault(folder: Path | str) -> dict[str, Note]:
    """Every note under the folder, by id. One error lists all the notes that cannot be read."""
    notes: dict[str, Note] = {}
    problems, spelling = Problems(), Spellings()
    for file in note_files(Path(folder)):
        path, parts = file.path, file.name.split("/")
        try:
            keys, body = _read(path)
        except _NoteError as error:
            problems.add(f"{path}:{error.args[0]}", error.args[1])
            continue
        name = keys.get("id") or _composed(path.stem)
        topic = keys.get("topic") or (parts[0] if len(parts) > 1 else None)
        if name in notes:
            problems.add(f"{path}:1", f"the id {name!r} is also that of {notes[name].path}. Give each note its own.")
        notes.setdefault(name, Note(name, topic and spelling(topic), body, path))
    problems.raise_any()
    if not notes:
        raise HarnessError(f"{folder}: no notes. Put Markdown files in it, as TOPIC/ID.md.")
    return notes


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _read(path: Path) -> tuple[dict[str, str], str]:
    """The id and topic that the front matter gives, and the text after it."""
    try:
        text = _composed(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise _NoteError(error.object.count(b"\n", 0, error.start) + 1, NOT_UTF8) from None
    if "\x00" in text:
        raise _NoteError(text.count("\n", 0, text.index("\x00")) + 1, HOLDS_NUL)
    found = _FRONT_MATTER.match(text)
    try:
        table = yaml.load(found[1], yaml.BaseLoader) if found else ""
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        remedy = "Write key: value, without tabs, and put a value that holds a colon in quotes."
        raise _NoteError(mark.line + 2 if mark else 1, f"the front matter is not valid YAML. {remedy}") from None
    if not found or not isinstance(table, dict | None):
        if _OPENS_FRONT_MATTER.match(text):
            raise _NoteError(1, "the front matter is malformed. Put key: value lines between two lines of ---.")
        return {}, text.strip()
    keys = {key.lower(): value for key, value in (table or {}).items() if key.lower() in ("id", "topic")}
    for key, value in keys.items():
        keys[key] = value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not isinstance(value, str):
            raise _NoteError(2, f"`{key}` is not one name. Write {key}: NAME.")
    return {key: value.strip().strip("“”‘’") for key, value in keys.items()}, text[found.end() :].strip()
