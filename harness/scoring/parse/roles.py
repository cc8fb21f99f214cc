"""Whether a number is an amount, a name, a year or a turn of phrase, and what it counts."""

import re
from decimal import Decimal

from harness.scoring.languages import any_of, language_of_word
from harness.scoring.parse.quantity import Quantity
from harness.scoring.vocabulary import Vocabulary, Word, agglutinates

ORDINAL, PLACE, LEVEL = "ordinal", "place", "confidence level"
"""The nouns of names such as '20th', 'Table 2' and '95% CI'."""
IDENTIFIER = re.compile(r"[0-9A-Za-z]*+(?:[-._][0-9][0-9A-Za-z]*+)*+")

_WORD_BEFORE = re.compile(r"( {0,2}\.?)(#|[A-Za-z&]{1,20}|[가-힣]{1,8})( {0,2}[^ ]?)")
_WORDS_AFTER = re.compile(
    r"(?: of(?: the| those| these| its| their)?(?= [a-z]))?"
    r"[ -]{0,3}([A-Za-z]{2,}|[가-힣]+)(?:[ -]([A-Za-z]{2,})(?: ([A-Za-z]{2,}))?)?"
)
_LEVEL = re.compile(f" ?{any_of('confidence_words')}", re.ASCII)
_EACH = re.compile(rf"{any_of('rate_follows')}| ?[0-9]+ ?(?![0-9]|분|개월|초)")
_RANKED = re.compile(f"{any_of('rank_prefix')}$")
_DOUBTFUL = re.compile(any_of("doubtful_counters"))
_FOR_EACH = re.compile(any_of("for_each"))
_ASIDE = re.compile(r"-word| [A-Z]{3,5}\b", re.ASCII)
_IDIOM = re.compile(any_of("idioms"))
_LETTERS = re.compile(r"(?!x[0-9])[A-Za-z]")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b", re.ASCII)
_PLURALS = frozenset(("people", "men", "women", "children", "mice", "staff", "personnel", "feet"))
_RANKS = {"상": "phase", "형": "type", "번째": ORDINAL, "등급": "grade"}
_ALWAYS_LABELS = ("type", "grade", "phase", "stage")


def is_year(text: str, start: int, end: int) -> bool:
    return end - start == 4 and text[start:end].isdecimal() and 1500 <= int(text[start:end]) <= 2099


def classify(text: str, backwards: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """Settle the role of a number written in digits."""
    if _RANKED.search(text, max(0, quantity.start - 2), quantity.start):
        _name_by_ending(text, quantity, vocabulary, always=True)
    elif _IDIOM.match(text, quantity.start):
        quantity.role = "hint"
    elif quantity.unit:
        if quantity.unit == "%" and _LEVEL.match(text, quantity.end):
            quantity.role, quantity.noun = "name", LEVEL
        elif quantity.number == 1 and quantity.unit == "s" and _EACH.match(text, quantity.end):
            quantity.role = "hint"
        elif quantity.written == "s" and quantity.number >= 20 and text[quantity.end - 2].isdigit():
            quantity.role, quantity.noun, quantity.unit = "name", "s", ""
        elif quantity.written == "m":
            _million_or_metres(text, quantity, vocabulary)
    elif quantity.scale > 1:
        _count(text, quantity, vocabulary)
    elif not _name_by_ending(text, quantity, vocabulary, always=False):
        _count(text, quantity, vocabulary)
        if not quantity.unit:
            _by_neighbours(text, backwards, quantity, vocabulary)


def classify_spelled(text: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """A small number in words is often a turn of phrase, unless it has a unit or counts what reports count."""
    if _IDIOM.match(text, quantity.start):
        quantity.role = "hint"
        return
    if agglutinates(text[quantity.start]) or agglutinates(quantity.written):
        slight = quantity.number == 1 or bool(_DOUBTFUL.fullmatch(quantity.written))
    elif quantity.unit:
        slight = quantity.number == 1 and quantity.unit == "s"
    else:
        _count(text, quantity, vocabulary)
        counted = quantity.unit or quantity.noun in vocabulary.terms["counted"]
        slight = quantity.number < 2 or (quantity.number <= 10 and not counted)
    if slight:
        quantity.role = "soft"


def _million_or_metres(text: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """'5m people' is five million."""
    _count(text, quantity, vocabulary)
    if not (text[quantity.end - 2].isdigit() or quantity.noun in vocabulary.terms["counted"]):
        quantity.noun = quantity.counter = ""
    if quantity.noun:
        quantity.unit, quantity.written, quantity.scale = "", "", Decimal(10**6)
        quantity.number, quantity.step = quantity.number * quantity.scale, quantity.step * quantity.scale


def _count(text: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """Note what a number counts: the first plural among the next words, or the Korean word written against it.

    Where that plural is a unit, as in '5 business days', it is the number's unit.
    """
    match = None if quantity.counter else _WORDS_AFTER.match(text, quantity.end)
    for written in filter(None, match.groups() if match else ()):
        word = vocabulary.word(written)
        if (language := language_of_word(written)).agglutinates:
            if text[quantity.end] != " " and not language.is_ending(written):
                short = language.is_ending(written, 1) and not word.name
                quantity.noun = written[0] if short else word.terms[-1] if word.name else word.key
            return
        plural = word.text in _PLURALS or (word.key != word.text and "'" not in word.text)
        unit = vocabulary.unit(word.text) if plural and not text.startswith(" of", quantity.end) else None
        if unit and not quantity.unit and unit.base not in vocabulary.currencies:
            quantity.unit, quantity.size, quantity.written = unit.base, unit.size, word.text
            return
        if not word.terms and word.key not in vocabulary.terms["discourse"] and word.text not in ("more", "other"):
            return
        if plural or (quantity.number == 1 and word.terms and word.terms[-1] in vocabulary.terms["counted"]):
            quantity.noun = word.terms[-1] if word.terms else word.key
            quantity.counter = vocabulary.counters.get(quantity.noun, "")
            return


def _name_by_ending(text: str, quantity: Quantity, vocabulary: Vocabulary, *, always: bool) -> bool:
    """Make a name of '3상', '제31조', '20th' or '5G', and say whether it was one."""
    end = quantity.end
    following = _WORDS_AFTER.match(text, end)
    attached = following[1] if following and following.start(1) == end else ""
    if not (attached or always or text[end : end + 1].isalpha()):
        return False
    language = language_of_word(attached)
    ranks = [
        attached[:n]
        for n in (2, 1)
        if language.agglutinates and (language.is_ending(attached, n) or attached[:n] == "차")
    ]
    rank = next((vocabulary.word(rank).key for rank in ranks if "rank" in vocabulary.word(rank).cues), "")
    if rank or always:
        quantity.noun = _RANKS.get(rank) or rank or quantity.written or attached[:1] or text[end - 1]
        quantity.number, quantity.end, quantity.unit = quantity.number / quantity.scale, end + len(rank), ""
    elif _LETTERS.match(text, end) and (rest := IDENTIFIER.match(text, end)):
        quantity.noun, quantity.end = ORDINAL if _ORDINAL.match(text, end) else rest[0].lower(), rest.end()
    else:
        return False
    quantity.role = "name"
    return True


def _by_neighbours(text: str, backwards: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """Tell a count from a year or a name by the words on either side."""
    start, end = quantity.start, quantity.end
    before = _WORD_BEFORE.match(backwards, len(text) - start)
    written = before[2][::-1] if before and ("." not in before[1] or before[2] in ("oN", "giF", "ceS")) else ""
    word = vocabulary.word(written or "the")
    counted = bool(quantity.written) or quantity.noun in vocabulary.terms["counted"]
    whole = quantity.step == 1 and "," not in text[start:end]
    opens = not (before and before[3].strip().isalnum())
    if is_year(text, start, end) and not counted and "=" not in text[max(start - 2, 0) : start]:
        labelled = "label" in word.cues and written[0].isupper()
        quantity.role, quantity.noun = ("name", word.key) if labelled else ("year", quantity.noun)
    elif noun := _label(word, written, quantity, whole, counted):
        quantity.role, quantity.noun, quantity.counter = "name", noun, ""
    elif whole and not counted and _is_proper(word, written, opens):
        quantity.role, quantity.noun = "soft", word.key
    elif (
        quantity.noun in vocabulary.terms["self"]
        or (
            quantity.number == 1 and (_FOR_EACH.match(text, end) or (not counted and text[end + 1 : end + 2].islower()))
        )
        or (not quantity.noun and _ASIDE.match(text, end))
        or text[max(start - 12, 0) : start].lower().endswith(("per ", "word count: "))
    ):
        quantity.role = "soft"


def _label(word: Word, written: str, quantity: Quantity, whole: bool, counted: bool) -> str:
    """The noun of a name such as 'Phase 3' or 'Table 2'; empty for 'the study 120 patients joined'."""
    if quantity.written or not written:
        return ""
    if "place" in word.cues and (written[0].isupper() or not counted):
        return PLACE
    named = written[0].isupper() or not quantity.noun or word.key in _ALWAYS_LABELS
    return word.key if named and "label" in word.cues and (whole or word.key == "version") else ""


def _is_proper(word: Word, written: str, opens: bool) -> bool:
    """Whether a word is a proper name or an acronym, which a number may belong to."""
    capital = written.isupper() or (written[:1].isupper() and not opens)
    return capital and len(written) > 1 and bool(word.terms) and not word.metric
