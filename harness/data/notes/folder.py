"""An Obsidian vault or a docs folder, as it is: which files are notes, what each is called, and what it says."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from harness.data.rows.writing import part_files
from harness.errors import HarnessError
from harness.files import digest
from harness.runs import is_run
from harness.scoring.vocabulary import built_in

if TYPE_CHECKING:
    from harness.data.notes.markdown import Block

SUFFIXES = (".md", ".markdown", ".mdx")
OTHER_DOCUMENTS = (".txt", ".rst", ".org", ".pdf", ".docx", ".html", ".canvas")
LARGEST_NOTE = 20_000_000
LONGEST_STEM = 20

_PACKAGES = ("node_modules", "site-packages")
_TEMPLATES = re.compile(r"(?i)[\W\d_]*(?:templates?|templater|템플릿)\W*")
_TEMPLATE_SETTINGS = {
    "templates.json": "folder",
    "daily-notes.json": "template",
    "plugins/templater-obsidian/data.json": "templates_folder",
}
_FRONT_MATTER = re.compile(
    r"\s*+(?:(?:---|\+\+\+)[ \t]*+\n(?P<closed>(?:[ \t]*+\n|#.*+\n)*+(?:[^\n:=]{1,60}[:=](?s:.*?))??)"
    r"^(?:---|\.\.\.|\+\+\+)[ \t]*+$|---[ \t]*+\n(?P<open>(?:[\w-]++:.*+\n(?:[ \t]*+- .*+\n)*+)++))",
    re.MULTILINE,
)
_CONFLICT = re.compile(r"(?m)^<{7} \S")
_FENCED = re.compile(r"(?ms)^```.*?(?:^```|\Z)")
_NAME_WORD = re.compile(r"[^\W_]+")
_DATE = re.compile(r"(?:19|20)(\d\d)[-_. ]?([01]\d)[-_. ]?([0-3]\d)")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True, slots=True)
class NoteFile:
    path: Path
    name: str
    """Its path within the folder, composed and with forward slashes."""
    stem: str
    """What the ids of its passages begin with."""


@dataclass(frozen=True, slots=True)
class Page:
    """What one note says."""

    file: NoteFile
    title: str
    labels: tuple[str, ...]
    """What its author filed it under, the widest first: its `topic`, its folders, its tags."""
    blocks: list["Block"]
    topic: str | None = None
    """The one that its front matter declares."""


class Skipped(Exception):
    """Why a file is not read as a note, as in 'templates'."""


def is_notes_folder(path: Path | str) -> bool:
    """Whether this is a folder of Markdown notes, and neither an mlx-lm data folder nor a run."""
    path = Path(path)
    if not path.is_dir() or any(file.is_file() for file in part_files(path)):
        return False
    return any(map(_is_note, _walk(path)))


def note_files(folder: Path) -> list[NoteFile]:
    """The Markdown files, in one order on every machine. A stem depends on the file's name, and on its namesakes."""
    if not folder.is_dir():
        raise HarnessError(f"{folder}: no such folder. Name the folder of notes; in a task, relative to the task file.")
    names = {path: _name_in(folder, path) for path in _walk(folder) if _is_note(path)}
    stems = {path: _stem(name) for path, name in names.items()}
    for letters in range(3, 25):
        holders = defaultdict(list)
        for path, stem in stems.items():
            holders[stem].append(path)
        if len(holders) == len(stems):
            break
        for path in (path for paths in holders.values() if paths[1:] for path in paths):
            # Past a few letters the names are one name in two Unicode forms, which only their bytes tell apart.
            key = digest(names[path] if letters < 12 else path.relative_to(folder).as_posix())[:letters]
            stems[path] = f"{_stem(names[path])}-{''.join('bcdfghjkmnprstvz'[int(digit, 16)] for digit in key)}"
    return sorted((NoteFile(path, names[path], stems[path]) for path in names), key=lambda file: (file.name, file.stem))


def unread_files(folder: Path) -> dict[str, list[str]]:
    """The files that a user would take for notes, and that `note_files` does not list, by the reason."""
    unread = defaultdict(list)
    for path in sorted(_walk(folder)):
        original = path.with_name(path.name.removeprefix(".").removesuffix(".icloud") or "_")
        if path.suffix == ".icloud" and _is_note(original):
            unread["not downloaded from iCloud (choose Download Now in the Finder)"].append(_name_in(folder, original))
        elif path.suffix.lower() in OTHER_DOCUMENTS and path.name[0] != ".":
            unread["not Markdown"].append(_name_in(folder, path))
    return dict(unread)


def template_paths(folder: Path) -> tuple[str, ...]:
    """The folders and files that Obsidian's settings name as templates."""
    found = []
    for name, key in _TEMPLATE_SETTINGS.items():
        try:
            found.append(_composed(json.loads((folder / ".obsidian" / name).read_bytes())[key]).strip("/"))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue
    return tuple(filter(None, found))


def read_page(file: NoteFile, templates: tuple[str, ...] = ()) -> Page:
    """Read a note, or raise `Skipped`. Front matter that is not valid is left out, as Obsidian leaves it."""
    from harness.data.notes.markdown import read_prose

    *folders, name = file.name.split("/")
    named = any(file.name in (path, f"{path}.md") or file.name.startswith(f"{path}/") for path in templates)
    if named or any(_TEMPLATES.fullmatch(folder) for folder in folders):
        raise Skipped("templates")
    text = _text(file.path)
    if _CONFLICT.search(_FENCED.sub("", text)):
        raise Skipped("holding a merge conflict (resolve it)")
    found = _FRONT_MATTER.match(text)
    front, body = (found["closed"] or found["open"] or "", text[found.end() :]) if found else ("", text)
    if ".excalidraw." in name.lower() or "excalidraw-plugin:" in front:
        raise Skipped("drawings")
    prose = read_prose(body)
    if prose.placeholders + front.count("<%") + front.count("{{") > 1:
        raise Skipped("templates")
    keys = _keys(front)
    tags = [tag.lstrip("#") for value in _values(keys, "tags", "tag") for tag in re.split(r"[,\s]+", value)]
    topic = [value.strip("[]“”‘’ ").partition("|")[0] for value in _values(keys, "topic")[:1]]
    labels = (*topic, *folders, *(f"#{tag}" for tag in dict.fromkeys((*tags, *prose.tags)) if tag))
    stated = [line for value in _values(keys, "title")[:1] for each in read_prose(value).blocks for line in each.lines]
    title, blocks = _titled(_file_title(file.name), stated[0] if stated else None, prose.blocks)
    return Page(file, title, tuple(filter(None, labels)), blocks, next(filter(None, topic), None))


def _walk(folder: Path) -> Iterator[Path]:
    """Every file, but for hidden folders, installed packages, runs, model cards and a README at the top."""
    met = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        is_alias = Path(parent).is_symlink() and Path(parent) != folder and _are_nested(real, folder.resolve())
        if real in met or is_alias or is_run(real):
            folders.clear()
            continue
        met.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _PACKAGES)
        holds_model = any(name.endswith((".safetensors", ".gguf")) for name in files)
        for name in files:
            if not (name.lower() == "readme.md" and (holds_model or Path(parent) == folder)):
                yield Path(parent, name)


def _is_note(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.name[0] != "."


def _name_in(folder: Path, path: Path) -> str:
    return _composed(path.relative_to(folder).as_posix())


def _are_nested(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.encode(errors="replace").decode().split()))


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            raise Skipped("not readable")
        if path.stat().st_size > LARGEST_NOTE:
            raise Skipped(f"over {LARGEST_NOTE // 10**6} MB (cut them up)")
        text = path.read_text("utf-8-sig")
    except OSError:
        raise Skipped("not readable") from None
    except UnicodeDecodeError:
        text = "\x00"
    if "\x00" in text:
        raise Skipped("not UTF-8 (save them as UTF-8)")
    return unicodedata.normalize("NFC", text)


def _keys(front: str) -> dict[str, Any]:
    if not re.search(r"(?im)^(?:tags?|topic|title) *:", front) or len(front) > 20_000 or "[[[[" in front:
        return {}
    try:
        table = yaml.load(front, _LOADER)
    except (yaml.YAMLError, RecursionError):
        return {}
    return {key.lower(): value for key, value in table.items()} if isinstance(table, dict) else {}


def _values(keys: dict[str, Any], *names: str) -> list[str]:
    """The texts under these keys. An unquoted [[wikilink]] is a list in a list to YAML."""
    values = [keys[name] for name in names if name in keys]
    for _ in range(3):
        values = [item for value in values for item in (value[:20] if isinstance(value, list) else [value])]
    return [text for value in values if isinstance(value, str) and (text := _composed(value))]


def _file_title(name: str) -> str:
    """A file's name as a title: without a sorting number or an export's hash, and its folder's if it is an index."""
    *folders, title = name.rpartition(".")[0].split("/")
    if folders and title.lower() in ("index", "_index", "readme"):
        title = folders[-1]
    title = re.sub(r"^(?:\d{1,2} ?[-_.)] ?|0\d |\d{12,14}[-_ ]+)(?=[^\W\d_])| [0-9a-f]{32}$", "", title)
    title = title if " " in title else re.sub(r"(?<=[^\W\dA-Z])-(?=[^\W\d])|_", " ", title)
    return title.replace("[", "(").replace("]", ")").strip() or "note"


def _stem(name: str) -> str:
    """The first two telling words of a file's name, or its date."""
    title = _file_title(name)
    if date := _DATE.match(title):
        return f"day-{''.join(date.groups())}"
    words = [word.lower() for word in _NAME_WORD.findall(title)]
    first, *rest = [word for word in words if _is_telling(word)] or words or ["note"]
    stem = first[: LONGEST_STEM // 2 if "가" <= first[0] <= "힣" else LONGEST_STEM]
    if rest and len(f"{stem}-{rest[0]}".encode()) <= LONGEST_STEM:
        stem += f"-{rest[0]}"
    return stem if stem[0].isalpha() else f"note-{stem}"


def _is_telling(word: str) -> bool:
    return built_in().word(word).cues.isdisjoint(("and", "preposition", "article", "auxiliary"))


def _titled(named: str, stated: str | None, blocks: list["Block"]) -> tuple[str, list["Block"]]:
    """The title, and the blocks under it. A lone opening heading is the title if it is the file's name in full."""
    tops = [block for block in blocks if block.level == 1]
    opening = blocks[0].lines[0] if len(tops) == 1 and blocks[0] is tops[0] else None
    title = stated or named
    words = {word.lower() for word in _NAME_WORD.findall(title)}
    if opening and (
        words & {word.lower() for word in _NAME_WORD.findall(opening)} or title.startswith(("Untitled", "무제"))
    ):
        return opening, blocks[1:]
    return title, blocks
