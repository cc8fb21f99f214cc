"""What stands around a number: its unit or currency, its counter, its bound."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from harness.scoring.languages import any_of, language_of_word, patterns
from harness.scoring.languages.base import Numeral
from harness.scoring.parse.numerals import ONE, SCALES, with_scale
from harness.scoring.vocabulary import Unit, Vocabulary, agglutinates, plain_unit

_TOKEN = (
    r"(?:%pt?(?![a-z])|[%×¢€£₩¥$℃℉元円\u3380-\u33df]|°(?: ?[CF](?![A-Za-z]))?"
    r"|[A-Za-zµ]{1,14}+[²³23]?(?![A-Za-z0-9])|[가-힣]{1,12}|[美韩]元)"
)
_UNIT = re.compile(rf"(?: {{0,3}}|-)({_TOKEN})(?:([ -]?)({_TOKEN})(?:([ -])({_TOKEN}))?)?")
_PER = re.compile(rf"( ?/ ?| per |[·*•.])(?:1\.73 ?)?({_TOKEN})")
_WORDS = frozenset(("l", "x", "mo", "in"))
_INITIALS = frozenset(("U", "EU"))
"""Units only where no word follows: '5 EU/mg', but '5 EU countries'."""
_INITIAL = re.compile(r"\.[A-Z]|-[0-9]|'s")
_HEADING_WORD = re.compile(r"'?000s?|[A-Za-z]{0,2}[$€£₩¥]|[^\s,;:()$€£₩¥]+")
_HEADING_FILLER = re.compile(any_of("heading_filler"))


class Measure(NamedTuple):
    """A unit or counter that was read, and where it ends."""

    end: int
    unit: Unit | None
    counter: str = ""
    name: str = ""
    per: Decimal | None = None


class Heading(NamedTuple):
    """The scale and unit that a table's heading gives its cells."""

    scale: Decimal
    unit: Unit | None


def read_unit(text: str, at: int, vocabulary: Vocabulary) -> Measure | None:
    """The unit that follows a number ending at `at`, with anything it is divided by."""
    match = _UNIT.match(text, at)
    if match is None:
        return None
    found = _lookup(match[0], vocabulary)
    if found is None or (len(found.name) == 1 and found.name.isupper() and _INITIAL.match(text, at + found.end)):
        return None
    end, unit, name = at + found.end, found.unit, found.name
    if unit is None or unit.base in vocabulary.currencies:
        return Measure(end, unit, found.counter, name)
    period = None
    for _ in range(3):
        if not (per := _PER.match(text, end)) or not (part := _single(per[2], vocabulary)) or not part.unit:
            break
        if per[1] in "·*•.":
            unit = Unit(f"{unit.base}·{part.unit.base}", unit.size * part.unit.size)
        elif part.unit.base != "s" or (part.unit.size < 86400 and "/" in per[1]):
            unit = Unit(f"{unit.base}/{part.unit.base}", unit.size / part.unit.size)
        else:
            period = part.unit.size
            if "/" not in per[1]:
                break
        end = per.start(2) + part.end
    return Measure(end, unit, "", text[match.start(1) : end], period)


@lru_cache(maxsize=20_000)
def _lookup(words: str, vocabulary: Vocabulary) -> Measure | None:
    """The longest unit that these one to three words begin with."""
    match = _UNIT.match(words)
    if match is None:
        return None
    start = match.start(1)
    for group in (5, 3, 1):
        if match[group] and (found := _single(words[start : match.end(group)].replace("-", " "), vocabulary)):
            if start and group == 1 and (found.name in _WORDS or (found.name in _INITIALS and match[3])):
                return None
            return found._replace(end=start + found.end)
    return None


def _single(word: str, vocabulary: Vocabulary) -> Measure | None:
    if not (language := language_of_word(word[-1])).agglutinates:
        unit = vocabulary.unit(word)
        return Measure(len(word), unit, "", plain_unit(word)) if unit else None
    for length in range(len(word), 0, -1):
        name = word[:length]
        if (name in vocabulary.units or name in vocabulary.counters) and language.is_ending(word, length):
            return Measure(length, vocabulary.units.get(name), vocabulary.counters.get(name, ""), name)
    return None


@lru_cache(maxsize=4096)
def read_heading(words: str, vocabulary: Vocabulary) -> Heading | None:
    """Read 'USD, million', 'in thousands of euros', '단위: 백만 원' or 'ng/mL'. Other words may only follow a comma."""
    scale, unit = ONE, None
    for part in re.split(r"(?i),|\b(?=except\b|unless\b)", words):
        if (scale > 1 and "%" in part) or not (found := _heading_part(part, unit, vocabulary)):
            break
        scale, unit = scale * found.scale, found.unit
    return Heading(scale, unit) if unit or scale > 1 else None


def _heading_part(part: str, unit: Unit | None, vocabulary: Vocabulary) -> Heading | None:
    scale = ONE
    for word in _HEADING_WORD.findall(part):
        lower = word.lower()
        english = SCALES.get(lower.removesuffix("s")) if len(lower) > 2 or lower in ("bn", "mn") or unit else None
        if _HEADING_FILLER.fullmatch(lower):
            continue
        if lower.strip("'s") == "000":
            scale = Decimal(1000)
        elif english and lower.isascii():
            scale = english
        elif sign := vocabulary.signs.get(word):
            unit = unit or sign
        elif (found := read_unit(word, 0, vocabulary)) and found.end == len(word):
            unit = unit or found.unit
        elif agglutinates(word) and (scaled := with_scale(word, Numeral(0, ONE), money=False)).end:
            rest = _single(word[scaled.end :], vocabulary) if word[scaled.end :] else None
            if word[scaled.end :] and not rest:
                return None
            scale *= scaled.scale
            unit = unit or (rest.unit if rest and rest.name != "주" else None)
        elif not (scale > 1 and lower.endswith("s")):
            return None
    return Heading(scale, unit)


class Surroundings(NamedTuple):
    """Patterns for what comes before a number (matched on reversed text, so that each is one step) and after it."""

    before: re.Pattern[str]
    after: re.Pattern[str]


@lru_cache(maxsize=8)
def surroundings(vocabulary: Vocabulary) -> Surroundings:
    def backwards(phrases: list[str]) -> str:
        """Longest first, and each from the start of a word."""
        groups: dict[str, list[str]] = {"(?![A-Za-z])": [], "(?![가-힣])": [], "(?![-=](?<=>.))": []}
        latin, hangul, marks = groups.values()
        for phrase in sorted(phrases, key=len, reverse=True):
            group = hangul if agglutinates(phrase) else latin if phrase[0].isalpha() else marks
            group.append(re.escape(phrase[::-1]))
        return "|".join(f"(?:{'|'.join(group)}){boundary}" for boundary, group in groups.items() if group)

    signs = backwards([s for s in vocabulary.signs if not s.isalpha() or s.isupper() or s == "Rs"])
    before = (
        rf"(?P<inner>[-+(])?(?: {{0,3}}(?P<currency>{signs})(?: ?(?P<code>[A-Z]{{3}})(?![A-Za-z]))?)?(?P<outer>[-+"
        rf"(△▽▼]|{backwards(patterns('minus_words'))})?"
        rf"(?: {{0,3}}(?P<bound>(?i:{backwards(list(vocabulary.bounds))})))?"
    )
    after = sorted(vocabulary.bounds_after, key=len, reverse=True)
    phrases = "|".join(
        re.escape(phrase) + ("(?![a-z])" if phrase.isascii() and phrase != "+" else "") for phrase in after
    )
    return Surroundings(re.compile(before), re.compile(rf" ?({phrases})(?!{any_of('not_a_bound')}| ?[0-9])"))
