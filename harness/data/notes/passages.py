"""Cut a folder's notes into passages that are short enough for a prompt, each with an id to cite it by."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.data.notes.folder import Page, Skipped, note_files, read_page, template_paths, unread_files
from harness.data.splits.similar import plain, word_runs
from harness.scoring import split_sentences

if TYPE_CHECKING:
    from harness.data.notes.markdown import Block

SHORTEST, LONGEST = 350, 950
"""The `size` of a passage: about 60 and 160 English words. A short note or section gives a shorter one."""
FRAGMENT = 24
"""A note of this size or less states nothing."""
LONGEST_SUBJECT = 100
VERSION = 0.7
"""The share of its three-word runs that a version of a note has from the original."""


@dataclass(frozen=True, slots=True, eq=False)
class Passage:
    id: str
    page: Page
    headings: tuple[str, ...]
    """Those that all of its text stands under."""
    text: str

    @property
    def subject(self) -> str:
        """The note's title, and the nearest heading."""
        names = dict.fromkeys(name.rstrip(" .:") for name in (self.page.title, *self.headings[-1:]))
        return ": ".join(
            name if len(name) <= LONGEST_SUBJECT else textwrap.wrap(name, LONGEST_SUBJECT)[0] for name in names
        )

    @property
    def body(self) -> str:
        """As a prompt shows it."""
        return f"# {self.subject}\n{self.text}"


class _Piece(NamedTuple):
    headings: tuple[str, ...]
    text: str


def size(text: str) -> int:
    """Length in English letters. A Hangul syllable counts as four, being as dear in tokens."""
    return (3 * len(text.encode()) - len(text)) // 2


def stem_of(passage_id: str) -> str:
    """The part of an id that names the file."""
    return passage_id.rpartition("-")[0]


def read_passages(folder: Path, ids: Collection[str] | None = None) -> tuple[list[Passage], dict[str, list[str]]]:
    """The passages of all notes, or of those that hold `ids`; and the files that gave none, by the reason."""
    stems = None if ids is None else set(map(stem_of, ids))
    files, templates = note_files(folder), template_paths(folder)
    skipped = defaultdict(list, unread_files(folder))
    notes: dict[str, list[Passage]] = {}
    for file in files:
        if stems is None or file.stem in stems:
            try:
                notes[file.stem] = cut(read_page(file, templates))
            except Skipped as reason:
                skipped[str(reason)].append(file.name)
    by_name = {own[0].page.file.name.rpartition(".")[0]: own for own in notes.values()}
    passages: list[Passage] = []
    for own in notes.values():
        if any(_is_version(own, by_name[name]) for name in _shorter_names(own[0].page.file.name) if name in by_name):
            skipped["versions of other notes"].append(own[0].page.file.name)
        else:
            passages += own
    return passages, dict(skipped)


def _shorter_names(name: str) -> list[str]:
    """'a/Plan (conflicted copy).md' gives 'a/Plan', among others: a sync tool only adds to a note's name."""
    bare = name.rpartition(".")[0]
    return [bare[: gap.start()] for gap in re.finditer(r"[\W_]", bare) if gap.start() > bare.rfind("/") + 1]


def _is_version(note: Sequence[Passage], original: Sequence[Passage]) -> bool:
    """Whether a note mostly repeats another. Kept, it could stand across the split from it, or contradict it."""
    own, other = (word_runs(plain(" ".join(each.text for each in passages))) for passages in (note, original))
    return len(own & other) > VERSION * len(own)


def cut(page: Page) -> list[Passage]:
    """Cut at headings and between paragraphs. Short sections go together, as does a list with its lead-in."""
    runs: list[list[_Piece]] = []
    length = 0
    for piece in _pieces(page.blocks):
        is_new = bool(runs) and piece.headings != runs[-1][-1].headings
        added = size(piece.text) + 1 + is_new * size("".join(piece.headings[-1:]))
        if not runs or length + added > LONGEST or (is_new and length >= SHORTEST):
            leads_in = bool(runs) and not is_new and runs[-1][-1].text.endswith(":") and len(runs[-1]) > 1
            runs.append([runs[-1].pop()] if leads_in and size(runs[-1][-1].text) + added <= LONGEST else [])
            length = sum(size(each.text) + 1 for each in runs[-1])
        runs[-1].append(piece)
        length += added
    if len(runs) > 1 and length < SHORTEST / 2 and size(_joined(runs[-2] + runs[-1])[1]) <= 1.1 * LONGEST:
        runs[-2:] = [runs[-2] + runs[-1]]
    passages = [Passage(f"{page.file.stem}-{number}", page, *_joined(run)) for number, run in enumerate(runs, 1)]
    if not (passages := [each for each in passages if size(each.text) > FRAGMENT]):
        raise Skipped("empty, or with no prose")
    return passages


def _joined(run: Sequence[_Piece]) -> tuple[tuple[str, ...], str]:
    """The headings that the pieces share, and their text with any other heading in its place."""
    levels = zip(*(piece.headings for piece in run), strict=False)
    current = shared = tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    lines: list[str] = []
    for piece in run:
        if piece.headings != current and piece.headings:
            lines.append(f"## {piece.headings[-1]}")
        elif piece.text[0] == "|" and lines and lines[-1][-1] == "|":
            lines.append("")
        lines.append(piece.text)
        current = piece.headings
    return shared, "\n".join(lines)


def _pieces(blocks: Sequence["Block"]) -> Iterator[_Piece]:
    """The blocks under their headings, none longer than a passage."""
    above: list[Block] = []
    for block in blocks:
        if block.kind == "heading":
            above = [*(heading for heading in above if heading.level < block.level), block]
            continue
        headings = tuple(heading.lines[0] for heading in above)
        text = "\n".join(block.lines)
        if size(text) <= LONGEST:
            yield _Piece(headings, text)
        elif block.kind == "table":
            yield from (_Piece(headings, part) for part in _table_parts(block.lines))
        else:
            yield from (_Piece(headings, part) for part in _text_parts(block.lines))


def _table_parts(lines: Sequence[str]) -> Iterator[str]:
    """Runs of rows, each under the header. Where a row is too wide for that, its cells become lines of text."""
    header, rows = "\n".join(lines[:2]), lines[2:]
    room = LONGEST - size(header) - 1
    if all(size(row) <= room for row in rows):
        yield from (f"{header}\n{part}" for part in _packed(rows, "\n", room))
        return
    names = lines[0][2:-2].split(" | ")
    for row in rows:
        cells = zip(names, row[2:-2].split(" | "), strict=False)
        yield from _text_parts([f"- {name}: {cell}" if name else f"- {cell}" for name, cell in cells if cell])


def _text_parts(lines: Sequence[str]) -> Iterator[str]:
    parts = (
        part for line in lines for part in ([line] if size(line) <= LONGEST else _packed([*_sentences(line)], " "))
    )
    return _packed([*parts], "\n")


def _sentences(line: str) -> Iterator[str]:
    """A line's sentences, with one that is longer than a passage cut between words."""
    for chunk in textwrap.wrap(line, 1_000_000, break_on_hyphens=False) if len(line) > 1_000_000 else [line]:
        starts = [0, *(sentence.start for sentence in split_sentences(chunk)[1:])]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            text = chunk[start:end].strip()
            fits = size(text) <= LONGEST
            yield from (
                [text] if fits else textwrap.wrap(text, LONGEST * len(text) // size(text) // 2, break_on_hyphens=False)
            )


def _packed(texts: Sequence[str], gap: str, room: int = LONGEST) -> Iterator[str]:
    """The texts, joined into runs of like size that fit the room."""
    total = sum(size(text) + 1 for text in texts)
    even = total / (total // room + 1)
    run: list[str] = []
    length = 0
    for text in texts:
        if run and (length + size(text) > room or length >= even):
            yield gap.join(run)
            run, length = [], 0
        run.append(text)
        length += size(text) + 1
    if run:
        yield gap.join(run)
