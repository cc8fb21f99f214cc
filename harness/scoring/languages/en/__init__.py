"""English."""

import re
from collections.abc import Iterable

from harness.scoring.languages.base import DAY, HOUR, YEAR, KnownName, Language, Numeral
from harness.scoring.languages.en import names, numbers
from harness.scoring.parse.words import starts_of, word_set, word_starts

MONTHS = "January February March April May June July August September October November December"
_COMMON = "the of and to in is was were are for with that on at by from it has had have this as be an not or a its"
_ENDINGS = {"'s": "possessive", "ed": "participle", "ly": "adverb", "er": "comparative"}
_VERB_ENDING = re.compile(r"(?<=[a-z]{4})(?:ment|ing|ed|ean|e|(?<=ia)n)$")

_MONTH = (
    rf"(?P<m>{MONTHS.replace(' ', '|')}|{MONTHS.upper().replace(' ', '|')}"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?![A-Za-z])\.?)"
)
_WHOLE = r"(?![0-9%]|[.,:][0-9])"
_TH = "(?:st|nd|rd|th)?"
_FY = r"(?:[FC]Y ?'?|[Ff]iscal (?:[Yy]ear )?)"
_FISCAL = rf"(?P<y>{YEAR}|[0-9]{{2}})(?:[-/](?P<to>{YEAR}|[0-9]{{2}}))?E?{_WHOLE}"
_OF_YEAR = rf"(?:(?:,? (?:of )?(?:the )?|-)?(?:{_FY}|'|(?={YEAR})|(?<=[QH-])){_FISCAL})"
_ORDINAL = "[Ff]irst|[Ss]econd|[Tt]hird|[Ff]ourth|1st|2nd|3rd|4th"
_PART = r"(?:Q(?P<q>[1-4])|H(?P<s>[12]))"
_DATE_START = re.compile(r"[A-DFHJM-OQSq](?<![0-9A-Za-z].)(?:[1-4Y]|(?i:[au][nlrybg]|e[bpc]|pr|ct|ov)(?<!q..))")
_DATE_WORDS = word_set(["first", "second", "third", "fourth", "fiscal"])


class English(Language):
    code, name, letters = "en", "English", "A-Za-zÀ-ɏ"
    common = frozenset(_COMMON.split())
    ordinals, scales, number_like = numbers.ORDINALS, numbers.SCALES, numbers.NUMBER_LIKE
    months = {name[:3].lower(): number for number, name in enumerate(MONTHS.split(), 1)}  # noqa: RUF012
    digit_dates = (
        rf"(?P<d>{DAY}){_TH}(?: of |[ -]){_MONTH}(?![a-z])(?:,?[ -](?P<y>{YEAR}){_WHOLE})?",
        rf"(?P<y>{YEAR})[ -]?{_PART}(?![0-9])",
        rf"(?P<q>[1-4])Q(?:{_OF_YEAR}|(?![0-9A-Za-z]))",
        rf"(?P<s>[12])H{_OF_YEAR}",
        rf"[369]M ?{_FY}{_FISCAL}",
        rf"(?P<y>{YEAR}) (?P<q>{_ORDINAL})[ -][Qq]uarter",
        rf"(?P<q>{_ORDINAL})[ -][Qq]uarter{_OF_YEAR}?",
        rf"(?P<h>{HOUR})(?:[:.](?P<n>[0-5][0-9]))?(?::[0-5][0-9])? ?(?P<half>[AaPp])\.?[Mm](?![A-Za-z/])",
        rf"(?P<h>{HOUR}) o'clock",
        rf"(?P<y>{YEAR}|(?<=')[0-9]0)(?P<decade>'?s)(?![a-z])",
        r"(?P<c>1[6-9]|20)(?P<decade>(?:th|st)[ -][Cc]entury)",
    )
    word_dates = (
        rf"{_MONTH} (?:the )?(?P<d>{DAY}){_TH}{_WHOLE}(?![a-z])(?: ?,? (?P<y>{YEAR}){_WHOLE})?",
        rf"{_MONTH}(?![A-Za-z])(?:(?:,? (?:of )?|-| '(?=[0-9]{{2}}\b))(?P<y>{YEAR}|(?<=')[0-9]{{2}}){_WHOLE})?",
        rf"[Qq](?P<q>[1-4])(?:{_OF_YEAR}|(?![0-9A-Za-z]))",
        rf"(?P<q>{_ORDINAL})[ -](?:fiscal )?[Qq]uarter{_OF_YEAR}?",
        rf"(?:H|(?=[FfSs]))(?P<s>[12]|(?:[Ff]irst|[Ss]econd)(?=[ -]half))(?:[ -]half)?{_OF_YEAR}",
        rf"{_FY}{_FISCAL}(?:[ -]?{_PART}(?![0-9]))?(?![ -](?:days|weeks|months))",
    )

    def cues(self, word: str, stem: str) -> set[str]:
        """'participle' is a regular past form, which may also be an adjective."""
        return {_ENDINGS[word[-2:]]} if word[-2:] in _ENDINGS and word != "supply" else set()

    def stem(self, word: str) -> str:
        """A noun in the singular."""
        word = word.removesuffix("'s")
        if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
            return word
        if word.endswith("ies"):
            return word[:-3] + "y"
        return word[:-2] if word.endswith(("sses", "ches", "shes", "xes")) else word[:-1]

    def term(self, word: str, stem: str) -> str:
        """A stem without its verb ending, so that 'enrolled' meets 'enrolment'."""
        if len(stem) > 5 and stem.endswith("ied"):
            return stem[:-3] + "y"
        root = (_VERB_ENDING.sub("", stem) if stem.endswith(("t", "g", "d", "n", "e")) else stem).replace("iz", "is")
        return root[:-1] if len(root) > 4 and root[-1] == root[-2] else root

    def number_starts(self, text: str) -> Iterable[int]:
        return numbers.starts(text)

    def read_number(self, text: str, start: int) -> Numeral | None:
        return numbers.read_words(text, start)

    def read_scale(self, text: str, numeral: Numeral, *, money: bool) -> Numeral | None:
        return numbers.read_scale(text, numeral, money)

    def find_names(self, text: str, start: int, end: int, *, capitals: bool) -> Iterable[tuple[int, int]]:
        return names.find(text, start, end, capitals)

    def known_names(self, text: str) -> KnownName:
        return names.Known(text)

    def date_starts(self, text: str) -> Iterable[int]:
        parts = "uarter" in text or "half" in text or "iscal" in text
        return starts_of(_DATE_START, text) + (word_starts(text, _DATE_WORDS) if parts else [])


LANGUAGE = English()
