"""Korean."""

import re
from collections.abc import Iterable

from harness.scoring.languages.base import DAY, HOUR, MONTH, YEAR, KnownName, Language, Numeral
from harness.scoring.languages.ko import grammar, names, numbers
from harness.scoring.parse.words import starts_of

_OF_YEAR = r"(?:(?P<y>[12][0-9]{3}|[0-9]{2})(?:년도?에? ?| ?회계연도 ?|(?<=[0-9'][0-9]{2})\. ?))?"
_WEEKDAY = r"(?= ?\([월화수목금토일](?:요일)?\))"
_DATE_START = re.compile("[상하]반기")


class Korean(Language):
    code, name, letters, weight, agglutinates = "ko", "Korean", "가-힣", 3, True
    scales, number_like = numbers.SCALES, numbers.NUMBER_LIKE
    digit_dates = (
        rf"{_OF_YEAR}(?P<m>{MONTH}) ?월(?: ?(?P<d>{DAY}) ?일)?",
        rf"{_OF_YEAR}(?P<q>[1-4])(?:/4)? ?분기",
        rf"{_OF_YEAR}(?P<s>[상하])반기",
        r"(?P<y>[12][0-9]{3}|(?<=')[0-9]{2}|[0-9]0(?=년대)) ?(?:년도?|年|회계연도)(?!간| ?동안)(?P<decade>대)?",
        rf"(?P<y>[0-9]{{2}})\. ?(?P<m>{MONTH})\. ?(?P<d>{DAY})(?:\.(?= ?[가-힣(~])|(?=에|부터|까지)|{_WEEKDAY})",
        rf"(?P<y>[23][0-9])\. ?(?P<m>{MONTH})\. ?(?P<d>{DAY})(?![0-9]|\.[0-9])",
        rf"(?:(?<=\.~)|(?<=\. ~ )|(?<=\)~)|(?<=\) ~ ))(?P<m>{MONTH})\. ?(?P<d>{DAY})\.",
        rf"(?P<y>{YEAR}|(?<=')[0-9]{{2}})\. ?(?P<m>{MONTH})(?:\.(?! ?[0-9])|(?<='.....)(?![0-9.]))",
        rf"(?P<m>{MONTH})(?:\. ?|/)(?P<d>{DAY})\.?{_WEEKDAY}",
        rf"(?P<h>{HOUR})시(?![간험리즌])(?: ?(?P<n>[0-5]?[0-9])분|(?P<thirty> ?반))?",
        r"(?P<c>1[6-9]|20)(?P<decade> ?세기)",
    )
    word_dates = ("(?P<s>[상하])반기",)

    def stem(self, word: str) -> str:
        return grammar.stem(word)

    def term(self, word: str, stem: str) -> str:
        return "" if grammar.PARTICLES.fullmatch(word) or grammar.is_predicate(word) or len(stem) < 2 else stem

    def cues(self, word: str, stem: str) -> set[str]:
        found = grammar.roles(word) | ({"proportion"} if stem.endswith(("율", "률")) else set())
        found |= {"extent"} if stem.endswith(("율", "률", "폭", "량")) else set()
        found |= {"modifier"} if word.endswith(("은", "한", "된", "진")) else set()
        found |= {"possessive"} if word.endswith("의") and word != stem else set()
        found |= {"source"} if word.endswith("에서") else set()
        return found | {"metric"} if len(stem) > 2 and stem.endswith(("율", "률", "량", "액", "비")) else found

    def verb_root(self, word: str) -> str | None:
        return grammar.verb_root(word)

    def is_ending(self, word: str, at: int = 0) -> bool:
        return bool(grammar.ENDING.fullmatch(word, at))

    def number_starts(self, text: str) -> Iterable[int]:
        return starts_of(numbers.START, text)

    def read_number(self, text: str, start: int) -> Numeral | None:
        return numbers.read_words(text, start)

    def read_scale(self, text: str, numeral: Numeral, *, money: bool) -> Numeral | None:
        return None if text[numeral.end : numeral.end + 2].isascii() else numbers.read_scale(text, numeral)

    def find_names(self, text: str, start: int, end: int, *, capitals: bool) -> Iterable[tuple[int, int]]:
        return names.find(text, start, end)

    def known_names(self, text: str) -> KnownName:
        squeezed = "".join(text.split())
        return lambda around, word: names.has(squeezed, word)

    def date_starts(self, text: str) -> Iterable[int]:
        return starts_of(_DATE_START, text)


LANGUAGE = Korean()
