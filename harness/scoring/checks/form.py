"""Faults of form: a missing section, a loop, an answer that was cut off or says nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from harness.scoring.findings import Check, Kind
from harness.scoring.parse.passage import Passage, is_heading
from harness.scoring.parse.text import LIST_MARK, Plain, fold, lines

_LETTER = re.compile(r"[^\W_]")
_HEADING = re.compile(r"[\W_]{0,8}(?:[0-9]{1,2}(?:\.[0-9]{1,2}){0,3}\.? {1,4})?([^:(\]>=]{1,100}+)(?:\([^()]{0,60}\))?")
_RUN_ON = re.compile(r"([\w!?].{0,11}?)\1{15,}")
_CITED = re.compile(r" ?\[[^\[\]]{1,80}\]")
_WORD = re.compile(r"\S+")


def form_check(plain: Plain, kind: Kind | None, start: int, end: int, reading: str, reason: str) -> Check:
    span = plain.span(start, end)
    return Check("form", kind, span.start, span.end, span.text, reading, reason, None)


def says_nothing(plain: Plain) -> bool:
    """Whether a text has no letter or digit outside its Markdown headings."""
    return not any(_LETTER.search(line) and not line.lstrip().startswith("#") for line in plain.text.split("\n"))


@lru_cache(maxsize=256)
def _plain_name(name: str) -> str:
    return "".join(_LETTER.findall(name.casefold().replace("&", "and")))


def check_sections(plain: Plain, sections: Sequence[str]) -> Iterator[Check]:
    """A section is a heading in any style, alone on its line or before a colon, with something under it."""
    wanted = {_plain_name(fold(name).text): name for name in sections}
    found: dict[str, tuple[int, int]] = {}
    filled: set[str] = set()
    current = None
    for start, end in lines(plain.text):
        name, rest = _section_at(plain, start, end, wanted)
        if name is not None:
            current = name
            found.setdefault(name, (start, rest))
        if (
            current is not None
            and _LETTER.search(plain.text, rest, end)
            and (name or not is_heading(plain, start, end))
        ):
            filled.add(current)
    for key, name in wanted.items():
        if key in filled:
            yield form_check(plain, None, *found[key], f"section {name}", "the section is there")
        elif key in found:
            yield form_check(plain, "section", *found[key], f"section {name}", f"the section '{name}' is empty")
        else:
            end = len(plain.text)
            yield form_check(plain, "section", end, end, f"section {name}", f"the section '{name}' is missing")


def _section_at(plain: Plain, start: int, end: int, wanted: dict[str, str]) -> tuple[str | None, int]:
    """The section that a line opens, and where its text begins."""
    mark = LIST_MARK.match(plain.text, start, end)
    for at in (mark.end() if mark else start, start):
        if match := _HEADING.match(plain.text, at, end):
            before_dash = re.split(r" [-—] |  ", match[1])[0]
            for title, stop in (
                (match[0], match.end()),
                (match[1], match.end()),
                (before_dash, match.start(1) + len(before_dash)),
            ):
                if _plain_name(title) in wanted:
                    return _plain_name(title), stop
    return None, start


def check_repetition(passage: Passage, finish_reason: str | None = None) -> Check | None:
    """A sentence said three times, words that go round and round, or an answer that was stopped for looping."""
    plain, seen = passage.plain, Counter[str]()
    for sentence in passage.sentences:
        if sentence.end - sentence.start >= 12 and not (sentence.heading or sentence.row):
            mark = LIST_MARK.match(plain.text, sentence.start, sentence.end)
            said = _CITED.sub("", plain.text[mark.end() if mark else sentence.start : sentence.end])
            seen[said] += 1
            if seen[said] == 3 and said.count(" ") > 1:
                reason = "this sentence is said for the third time"
                return form_check(plain, "repetition", sentence.start, sentence.end, "repetition", reason)
    loop = _word_loop(plain.text) or ((len(plain.text), len(plain.text)) if finish_reason == "loop" else None)
    return loop and form_check(plain, "repetition", *loop, "repetition", "the same words repeat in a loop")


def is_looping(text: str) -> bool:
    """Whether words or letters go round and round. It needs no parsing, and what it finds the scorer finds too."""
    return _word_loop(text) is not None


def _word_loop(text: str) -> tuple[int, int] | None:
    words = text.split()
    for word in words if max(map(len, words), default=0) > 30 else ():
        if len(word) > 30 and (match := _RUN_ON.search(word[:2000])):
            start = text.index(word) + match.start()
            return start, start + len(match[0])
    if len(set(zip(*(words[at:] for at in range(6)), strict=False))) > len(words) - 7:
        return None
    last: dict[tuple[str, str], int] = {}
    period = run = 0
    for at in range(1, len(words)):
        if period and words[at] == words[at - period]:
            run += 1
            if (
                run >= max(2 * period, 7)
                and (run >= 30 or any(c.isalpha() for word in words[at - period : at] for c in word))
                and "|" not in words[at - period : at + 1]
            ):
                spans = [match.span() for match in _WORD.finditer(text)]
                return spans[at - run + 1][0], spans[at][1]
        else:
            period, run = at - last.get((words[at - 1], words[at]), at), 2
        last[words[at - 1], words[at]] = at
    return None
