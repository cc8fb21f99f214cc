"""Edits to a clean answer: some plant a fault, and some change only the wording."""

import random
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import combinations
from typing import NamedTuple

from harness.scoring import Check, Quantity


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Clean(NamedTuple):
    """An answer with no fault, and the parts of it that rest on the evidence."""

    text: str
    quantities: list[Quantity]
    checks: list[Check]
    documents: list[str]


Editor = Callable[[Clean, random.Random], Iterator[list[Edit]]]
"""Yields every way to make one kind of edit to an answer."""

_DIGITS = re.compile(r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?")
_SCALES = {"thousand": "million", "million": "billion", "billion": "million", "만": "억", "억": "조", "조": "억"}
_UNITS = {
    "percentage points": "percent", "%p": "%", "%": " percentage points", "$": "€", "€": "£", "£": "$", "USD": "EUR",
    "EUR": "USD", "원": "달러", "달러": "원", "mg": "g", "µg": "mg", "ng": "µg", "mL": "L", "hours": "days",
    "days": "weeks", "weeks": "months", "months": "years", "시간": "일", "개월": "년", "주": "개월",
}  # fmt: skip
_UP_DOWN = {
    "increased": "decreased", "increase": "decrease", "rose": "fell", "grew": "shrank", "growth": "decline",
    "higher": "lower", "improved": "worsened", "raised": "reduced", "증가": "감소", "상승": "하락",
    "늘었": "줄었", "높았": "낮았", "개선": "악화", "확대": "축소",
}  # fmt: skip
_REVERSED = _UP_DOWN | {down: up for up, down in _UP_DOWN.items()} | {"declined": "rose", "stable": "higher"}
_SYNONYMS = {
    "increased": "climbed", "rose": "increased", "grew": "rose", "decreased": "dropped", "fell": "declined",
    "declined": "fell", "stable": "constant", "unchanged": "steady", "증가했": "늘었", "감소했": "줄었",
    "상승했": "올랐", "늘었": "증가했", "줄었": "감소했",
}  # fmt: skip
_SPELLINGS = {"%": " percent", " percent": "%", "$": "USD ", "USD ": "$", "€": "EUR ", "mg": "milligrams"}


def _numerals(clean: Clean) -> Iterator[tuple[Quantity, re.Match[str]]]:
    """Exact quantities written with one run of digits; a bound would stay true under many edits."""
    for quantity in clean.quantities:
        runs = list(_DIGITS.finditer(clean.text, quantity.start, quantity.end))
        if len(runs) == 1 and len(runs[0][0]) < 20 and not quantity.bound:
            yield quantity, runs[0]


def _swaps(text: str, spans: list[Quantity] | list[Check], table: dict[str, str]) -> Iterator[list[Edit]]:
    words = sorted(table, key=len, reverse=True)
    pattern = re.compile(
        "|".join(f"(?<![A-Za-z]){w}(?![A-Za-z])" if w.isascii() and w.isalpha() else re.escape(w) for w in words)
    )
    for span in spans:
        if match := pattern.search(text, span.start, span.end):
            yield [Edit(*match.span(), table[match[0]])]


def _claims(clean: Clean) -> list[Check]:
    return [check for check in clean.checks if check.subject == "claim"]


def wrong_digit(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    for _, run in _numerals(clean):
        at = rng.choice([at for at in range(*run.span()) if clean.text[at].isdigit()])
        digits = [digit for digit in "123456789" if abs(int(digit) - int(clean.text[at])) > 1]
        yield [Edit(at, at + 1, rng.choice(digits))]


def wrong_scale(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    return _swaps(clean.text, [quantity for quantity, _ in _numerals(clean)], _SCALES)


def wrong_unit(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    return _swaps(clean.text, [quantity for quantity, _ in _numerals(clean)], _UNITS)


def swapped_values(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    for (a, first), (b, second) in combinations(list(_numerals(clean))[:40], 2):
        if (a.unit, a.size, a.scale, a.sign) == (b.unit, b.size, b.scale, b.sign) and a.number != b.number:
            yield [Edit(*first.span(), second[0]), Edit(*second.span(), first[0])]


def reversed_direction(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    return _swaps(clean.text, _claims(clean), _REVERSED)


def wrong_citation(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    for check in clean.checks:
        name = check.reading[1:-1]
        if check.subject == "citation" and (at := check.text.find(name)) >= 0 and name + "7" not in clean.documents:
            yield [Edit(check.start + at, check.start + at + len(name), name + "7")]


def random_number(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    """Another number of the same shape."""
    for _, run in _numerals(clean):
        other = re.sub("[0-9]", lambda digit: str(rng.randint(digit.start() == 0, 9)), run[0])
        if other != run[0]:
            yield [Edit(*run.span(), other)]


def regrouped(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    for quantity, run in _numerals(clean):
        other = run[0].replace(",", "") if "," in run[0] else f"{Decimal(run[0]):,}"
        if other != run[0] and (quantity.unit or "," in other):
            yield [Edit(*run.span(), other)]


def rescaled(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    """The same value in another scale word, or in none."""
    steps = {" million": (-3, " billion"), " billion": (3, " million"), "억": (4, "만"), "조": (4, "억"), "만": (4, "")}
    for _, run in _numerals(clean):
        for word, (power, other) in steps.items():
            if clean.text.startswith(word, run.end()):
                value = Decimal(run[0].replace(",", "")).scaleb(power)
                if value.as_tuple().exponent in range(-12, 1):
                    yield [Edit(run.start(), run.end() + len(word), f"{value:,f}{other}")]


def rounded(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    for _, run in _numerals(clean):
        value, places = Decimal(run[0].replace(",", "")), len(run[0].partition(".")[2])
        if places > 1 and value >= 1 and run[0][-1] != "5":
            yield [Edit(*run.span(), f"{value:,.{places - 1}f}")]


def respelled(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    plain = [q for q in clean.quantities if q.unit != "pp" and not re.search(r"[A-Z]\$", q.text)]
    return _swaps(clean.text, plain, _SPELLINGS)


def restyled(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    for quantity, run in _numerals(clean):
        yield [Edit(quantity.start, quantity.end, f"**{quantity.text}**")]
        yield [Edit(*run.span(), "".join(chr(ord(character) + 0xFEE0) for character in run[0]))]


def paraphrased(clean: Clean, rng: random.Random) -> Iterator[list[Edit]]:
    return _swaps(clean.text, _claims(clean), _SYNONYMS)


FAULTS: dict[str, Editor] = {
    "digit": wrong_digit,
    "scale": wrong_scale,
    "unit": wrong_unit,
    "swap": swapped_values,
    "direction": reversed_direction,
    "citation": wrong_citation,
}
REWRITES: dict[str, Editor] = {
    "separators": regrouped,
    "scale": rescaled,
    "rounding": rounded,
    "unit name": respelled,
    "typography": restyled,
    "synonym": paraphrased,
}


def apply(text: str, edits: list[Edit]) -> str:
    for edit in sorted(edits, reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text
