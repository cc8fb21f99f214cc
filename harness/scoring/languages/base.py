"""What the scorer asks of a language."""

import inspect
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

YEAR = r"(?:1[5-9]|20)[0-9]{2}"
MONTH = r"(?:1[0-2]|0?[1-9])"
DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
HOUR = r"(?:[01]?[0-9]|2[0-4])"
_LETTERS = re.compile(r" ?([^\W\d_]+)")

KnownName = Callable[[str, str], bool]
"""Given the words around a word of a name, and that word, says whether some text has it."""


class Numeral(NamedTuple):
    """A number that was read, and where it ends."""

    end: int
    number: Decimal
    step: Decimal = Decimal(1)
    """One unit of the last digit shown."""
    scale: Decimal = Decimal(1)
    unit: str = ""
    """A unit that the word itself holds, as 'two thirds' holds %."""
    role: Literal["amount", "hint", "year", "unsure"] = "amount"
    """An unsure word is a number only where a unit or a counter follows."""


def powers(names: Mapping[int, str]) -> dict[str, Decimal]:
    """Scale words, from the words for each power of ten."""
    return {name: Decimal(10) ** power for power, words in names.items() for name in words.split()}


class Language:
    """A language is a folder whose `__init__.py` sets `LANGUAGE` to an instance of a subclass.

    Beside it stand `lexicon.toml` and `patterns.toml`, with the keys of the English ones. Only `code`, `name` and
    `letters` are required: the defaults suit a language that puts spaces between its words.
    """

    code: str
    name: str
    letters: str
    """The inside of a character class: 'A-Za-z'."""
    weight = 1
    """How many Latin letters one of its letters is worth, when a text mixes scripts."""
    common: frozenset[str] = frozenset()
    """Its commonest words, which tell it from another language in the same script."""
    agglutinates = False
    """Whether it writes particles, units and compounds against a word."""

    numbers: Mapping[str, int] = {}
    ordinals: Mapping[str, int] = {}
    scales: Mapping[str, Decimal] = {}
    number_like: Mapping[str, tuple[int, str]] = {}
    """Words that support a number and a unit without stating them: 'a decade'."""
    months: Mapping[str, int] = {}
    """By the first three letters of their names, in lower case."""
    digit_dates: Sequence[str] = ()
    word_dates: Sequence[str] = ()
    """Patterns of dates that begin with a digit, and with a word. `parse/dates.py` lists their groups."""

    def __init__(self) -> None:
        self.folder = Path(inspect.getfile(type(self))).parent
        path = self.folder / "patterns.toml"
        self.patterns: dict[str, list[str]] = tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
        self.run = re.compile(f"[{self.letters}]+")

    def stem(self, word: str) -> str:
        """A lower-case word without its inflection."""
        return word

    def term(self, word: str, stem: str) -> str:
        """What a word names, equal for related words. Empty for one that is only grammar."""
        return stem

    def cues(self, word: str, stem: str) -> set[str]:
        """What a word's form says about it: cues of the lexicon, or 'metric'."""
        return set()

    def verb_root(self, word: str) -> str | None:
        """The noun that a verb is made from."""
        return None

    def is_ending(self, word: str, at: int = 0) -> bool:
        """Whether the rest of a word, from `at`, is only endings."""
        return at == len(word)

    def number_starts(self, text: str) -> Iterable[int]:
        """Where a number in words may begin."""
        return (word.start() for word in self.run.finditer(text) if word[0].lower() in self.numbers)

    def read_number(self, text: str, start: int) -> Numeral | None:
        """The number in words that begins at one of `number_starts`."""
        word = self.run.match(text, start)
        plain = word and Numeral(word.end(), Decimal(self.numbers[word[0].lower()]))
        return plain and (self.read_scale(text, plain, money=False) or plain)

    def read_scale(self, text: str, numeral: Numeral, *, money: bool) -> Numeral | None:
        """The numeral with the scale word that follows it, where one does. `money` is whether a currency leads it."""
        word = _LETTERS.match(text, numeral.end)
        scale = word and self.scales.get(word[1].lower())
        return Numeral(word.end(), numeral.number * scale, numeral.step * scale, scale) if word and scale else None

    def find_names(self, text: str, start: int, end: int, *, capitals: bool) -> Iterable[tuple[int, int]]:
        """The spans of a sentence's words that are names, or parts of one. `capitals` is whether case tells."""
        return ()

    def known_names(self, text: str) -> KnownName:
        """The test of whether this text has a name."""
        squeezed = "".join(text.casefold().split())
        return lambda around, word: word.casefold() in squeezed

    def date_starts(self, text: str) -> Iterable[int]:
        """Where one of `word_dates` may begin."""
        return (word.start() for word in self.run.finditer(text) if word[0][:3].lower() in self.months)
