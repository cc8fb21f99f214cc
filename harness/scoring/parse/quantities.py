"""Find the numbers in a text, and read each with its sign, unit and bound."""

import re
from collections.abc import Iterable
from decimal import Decimal

from harness.scoring.languages.ko import grammar as korean
from harness.scoring.parse.numerals import (
    ENGLISH,
    KOREAN_START,
    ONE,
    ORDINALS,
    SCALES,
    Numeral,
    read_digits,
    read_english,
    read_korean,
    read_scale,
)
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.ranges import share_units
from harness.scoring.parse.roles import IDENTIFIER, PLACE, classify, classify_spelled, is_year
from harness.scoring.parse.units import read_unit, surroundings
from harness.scoring.parse.words import matches_at, word_set, word_starts
from harness.scoring.vocabulary import Vocabulary

_DIGIT = re.compile(r"[0-9½¼¾⅓⅔⅛.](?:(?<!\.)|(?<![A-Za-z0-9가-힣.)\]%\x00]\.)(?=[0-9]))")
_KOREAN = re.compile(rf"[{KOREAN_START}나닷엿](?<![가-힣0-9].)")
_SCALES = ("hundred", "thousand", "million", "billion", "dozen")
_WORDS = word_set([*ENGLISH, "half", *_SCALES])
_WORD = re.compile(rf"(?ai)\b(?:{'|'.join(ENGLISH)}|half an?|a(?= (?:{'|'.join(_SCALES)})))\b")
_CODE = re.compile(
    r"[0-9]++(?:(?:\.[0-9]++){2,}|(?:-[0-9]++){2,}|-[A-Z]{1,2}\b|\([a-z]\)(?:\(\w\))*+)|24/7\b", re.ASCII
)
_PHONE = re.compile(r"(?:1-)?[0-9]{2,3}(?:\) ?|-)[0-9]{3,4}-([0-9]{4})(?![0-9-])")
_AND_A_HALF = re.compile(r" and a half| ?반(?![가-힣])| ?반(?=[이을은의만])")
_PART = re.compile(r"[ -](half|third|quarter|fourth|fifth|tenth)s?\b( of\b)?(?![ -](?:quarter|part))", re.ASCII)
_RATE = re.compile(
    r"(?: ?/ ?| per | an? )(hour|hr|day|week|month|mo|year|yr)\b(?! (?:ago|earl|later|after|before|prior))"
)
_GOES_ON = re.compile(r"[0-9/-]| [0-9]")
_DAYS = {"이틀": 2, "사흘": 3, "나흘": 4, "닷새": 5, "엿새": 6, "열흘": 10}
_PER_BODY = re.compile(r"(kg|㎏|m²|㎡) ?당 ?$")
_BEFORE_SIGN = frozenset(" \n\t([|:=~<>≤≥,/")


def scan(text: str, vocabulary: Vocabulary) -> list[Quantity]:
    """Every number of a folded text whose dates, citations and list marks are blanked out."""
    found: list[Quantity] = []
    backwards, at, last = text[::-1], 0, -1
    read_before = surroundings(vocabulary).before.match
    for match in _starts(text):
        if match.start() < at or not (before := read_before(backwards, len(text) - match.start())):
            continue
        if match.re is _DIGIT:
            quantity, at = _from_digits(text, match.start(), last, before, vocabulary)
        else:
            quantity = _from_words(text, match.start(), last, before, vocabulary)
            at = quantity.end if quantity else match.end()
        if quantity:
            found.append(
                _with_larger(found.pop(), quantity) if found and _continues(text, found[-1], quantity) else quantity
            )
            last = quantity.end
    share_units(text, found)
    return found


def _starts(text: str) -> Iterable[re.Match[str]]:
    """Each place where a number may begin, in order."""
    words = word_starts(text, _WORDS)
    articles = [at - 2 for at in words if text[at - 2 : at] in ("a ", "A ")]
    found = [*_DIGIT.finditer(text), *matches_at(_WORD, text, words + articles)]
    if not text.isascii():
        found += _KOREAN.finditer(text)
    return sorted(found, key=re.Match.start)


def _continues(text: str, larger: Quantity, smaller: Quantity) -> bool:
    """Whether two neighbours are one length of time, as in '1 hour 30 minutes'."""
    times = larger.unit == smaller.unit == "s" and larger.role != "hint" and larger.written != "박"
    return (
        times
        and text[larger.end : smaller.start][:2] in ("", " ")
        and smaller.size < larger.size <= 100 * smaller.size
        and smaller.number * smaller.size < larger.size
    )


def _with_larger(larger: Quantity, smaller: Quantity) -> Quantity:
    smaller.start, smaller.bound = larger.start, larger.bound or smaller.bound
    smaller.number += larger.number * larger.size / smaller.size
    return smaller


def _from_digits(
    text: str, start: int, last: int, before: re.Match[str], vocabulary: Vocabulary
) -> tuple[Quantity | None, int]:
    """The quantity that begins here, unless its digits are part of an identifier; and where to read on."""
    previous = text[start - 1] if start else " "
    money = bool(before["currency"])
    if not money and (phone := _PHONE.match(text, start)):
        return Quantity(*phone.span(), Decimal(phone[1]), ONE, noun=PLACE, role="name"), phone.end()
    numeral = read_digits(text, start, money=money)
    stem = text[start - 2] if previous in "-_" and start > 1 and last != start - 1 else ""
    joined = stem.isascii() and stem.isalpha()
    if numeral and stem.islower() and read_unit(text, numeral.end, vocabulary):
        joined = False
    glued = previous.isascii() and previous.isalpha() and not (previous == "x" and last >= start - 1)
    code = None if money else _CODE.match(text, start)
    if numeral and (money or not (glued or joined or code)):
        quantity = _surround(text, start, last, numeral, before, vocabulary)
        if not quantity.money:
            classify(text, before.string, quantity, vocabulary)
        return quantity, quantity.end
    end = max(start + 1, *(match.end() for match in (IDENTIFIER.match(text, start), code) if match))
    if numeral and stem.islower() and is_year(text, start, end):
        return Quantity(start, end, numeral.number, ONE, role="year"), end
    return None, end


def _from_words(text: str, start: int, last: int, before: re.Match[str], vocabulary: Vocabulary) -> Quantity | None:
    hangul = korean.is_hangul(text[start])
    if hangul and (days := _DAYS.get(text[start : start + 2])):
        day = vocabulary.units["day"]
        return Quantity(start, start + 2, Decimal(days), ONE, unit=day.base, size=day.size)
    numeral = read_korean(text, start) if hangul else read_english(text, start)
    if numeral is None:
        return None
    if part := _PART.match(text, numeral.end):
        parts = {"half": 2, "quarter": 4}.get(part[1]) or ORDINALS[part[1]]
        if numeral.number < parts and (part[1] != "quarter" or part[0][0] == "-" or part[2]):
            end = part.start(2) if part[2] else part.end()
            share = round(100 * numeral.number / parts, 1)
            return Quantity(start, end, share, Decimal(5), unit="%", role="amount" if part[2] else "hint")
    quantity = _surround(text, start, last, numeral, before, vocabulary)
    if hangul:
        one_word = numeral.end - start < 2 and text[numeral.end : numeral.end + 1] != " "
        if not quantity.written or one_word:
            return None
    classify_spelled(text, quantity, vocabulary)
    return None if text[start] in "Hh" and quantity.number < 1 and not quantity.unit else quantity


def _surround(
    text: str, start: int, last: int, numeral: Numeral, before: re.Match[str], vocabulary: Vocabulary
) -> Quantity:
    """Add what stands around a numeral. `before` is a match on the reversed text."""
    quantity = Quantity(start, numeral.end, numeral.number, numeral.step, numeral.scale)
    if before["currency"] and len(text) - before.end("currency") >= last:
        code = vocabulary.signs.get((before["code"] or "")[::-1])
        quantity.unit, quantity.money = (code or vocabulary.signs[before["currency"][::-1]]).base, True
        quantity.start = len(text) - before.end("code" if code else "currency")
    if side := "inner" if before["inner"] else "outer" if before["outer"] else "":
        sign = _close_parentheses if before[side] == "(" else _sign
        sign(text, quantity, len(text) - before.end(side), last)
    if before["bound"]:
        quantity.bound = vocabulary.bounds.get(before["bound"][::-1].lower(), "")
    mark = text[quantity.end : quantity.end + 1]
    if mark in ("여", "+") and not _GOES_ON.match(text, quantity.end + 1):
        quantity.bound, quantity.end = "odd" if mark == "여" else "at_least", quantity.end + 1
    elif quantity.scale > 1 and "여" in text[start : numeral.end]:
        quantity.bound = "odd"
    _measure(text, quantity, vocabulary)
    if quantity.money and (rate := _RATE.match(text, quantity.end)):
        quantity.per = vocabulary.units[rate[1]].size
    if quantity.unit == "s" and (half := _AND_A_HALF.match(text, quantity.end)):
        quantity.number, quantity.step, quantity.end = quantity.number + Decimal("0.5"), Decimal("0.1"), half.end()
    if text.startswith(" below zero", quantity.end):
        quantity.sign, quantity.end = "-", quantity.end + len(" below zero")
    if after := surroundings(vocabulary).after.match(text, quantity.end):
        quantity.bound = vocabulary.bounds_after[after[1]]
    return quantity


def _measure(text: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    if not (measure := read_unit(text, quantity.end, vocabulary)):
        return
    unit = measure.unit
    money = bool(unit and unit.base in vocabulary.currencies)
    if measure.name == "주" and quantity.number >= 1000:
        quantity.end, quantity.noun, quantity.counter = measure.end, "share", "thing"
    elif unit and (not quantity.money or (money and unit.size == 1)):
        quantity.unit = quantity.unit if quantity.money and unit.base == "$" else unit.base
        quantity.size, quantity.money, quantity.per = unit.size, money, measure.per
        quantity.end, quantity.written = measure.end, measure.name
        body = _PER_BODY.search(text, max(0, quantity.start - 6), quantity.start) if unit.base == "g" else None
        if body and (per := vocabulary.unit(body[1])):
            quantity.unit, quantity.size = f"g/{per.base}", unit.size / per.size
    elif measure.counter and not quantity.money:
        quantity.end, quantity.written = measure.end, measure.name
        quantity.noun, quantity.counter = measure.name, measure.counter


def _close_parentheses(text: str, quantity: Quantity, at: int, last: int) -> None:
    """'$(12.5) million' and '(2.6)%' are negative. '(12.5)' may be a mere aside, until a table shows otherwise."""
    end = quantity.end
    if text[end : end + 1] != ")" or not text[end - 1].isdigit():
        return
    scale, stop = read_scale(text, end + 1, money=quantity.money)
    if text[stop : stop + 1] in ("만", "억", "조"):
        scale, stop = SCALES[text[stop]], stop + 1
    quantity.sign = "("
    if scale > 1 or text.startswith(("%", " %"), end + 1) or at >= quantity.start:
        quantity.start, quantity.end, quantity.sign = min(at, quantity.start), stop, "-"
        quantity.number, quantity.step, quantity.scale = quantity.number * scale, quantity.step * scale, scale


def _sign(text: str, quantity: Quantity, at: int, last: int) -> None:
    """Take a dash for a minus, unless it joins a range or a word. At the start of a line it may be a bullet."""
    previous = text[at - 1] if at else " "
    if at == last or text[max(at - 2, 0) : at] == "+/":
        return
    if text[at].isalpha() or at >= quantity.start or previous in _BEFORE_SIGN or korean.is_hangul(previous):
        unsure = text[at] == "-" and (
            previous == "\n" or (at == last + 1 > 0 and text[last - 1].isdigit() and previous == " ")
        )
        quantity.sign = "+" if text[at] == "+" else "(" if unsure else "-"
        quantity.start = quantity.start if unsure else min(at, quantity.start)
