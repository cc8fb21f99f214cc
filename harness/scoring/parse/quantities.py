"""Find the numbers in a text, and read each with its sign, unit and bound."""

import re
from decimal import Decimal
from itertools import pairwise

from harness.scoring.languages import LETTERS, any_of, languages_in
from harness.scoring.languages.base import Language, Numeral
from harness.scoring.parse.numerals import ONE, read_digits, with_scale
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.roles import IDENTIFIER, PLACE, classify, classify_spelled, is_year
from harness.scoring.parse.units import read_unit, surroundings
from harness.scoring.vocabulary import Vocabulary, agglutinates

_DIGIT = re.compile(rf"[0-9½¼¾⅓⅔⅛.](?:(?<!\.)|(?<![{LETTERS}0-9.)\]%\x00]\.)(?=[0-9]))")
_CODE = re.compile(
    r"(?![0-9]{1,3}(?:\.[0-9]{3})++(?![.0-9]*[0-9]))[0-9]++(?:(?:\.[0-9]++){2,}|(?:-[0-9]++){2,}|-[A-Z]{1,2}\b|\([a-z]\)(?:\(\w\))*+)|24/7\b",
    re.ASCII,
)
_PHONE = re.compile(r"(?:1-)?[0-9]{2,3}(?:\) ?|-)[0-9]{3,4}-([0-9]{4})(?![0-9-])")
_AND_A_HALF = re.compile(any_of("half_more"))
_MINUS_AFTER = re.compile(any_of("minus_after"))
_RATE = re.compile(rf"(?: ?/ ?|{any_of('per_words')})([a-z]{{2,5}}+)\b(?!{any_of('not_a_rate')})")
_JUST_OVER = re.compile(any_of("just_over"))
_OR_MORE = re.compile(rf"(?:\+|{_JUST_OVER.pattern})(?![0-9/-]| [0-9])")
_PER_BODY = re.compile(rf"(kg|㎏|m²|㎡) ?{any_of('for_each')} ?$")
_RANGE = re.compile(rf"->|--?|~|±|→|\+/-|{any_of('range_words')}")
_JOIN = re.compile(rf" ?({_RANGE.pattern}|{any_of('list_words')}|[,/x×]) ?")
_BEFORE_SIGN = frozenset(" \n\t([|:=~<>≤≥,/")


def scan(text: str, vocabulary: Vocabulary) -> list[Quantity]:
    """Every number of a folded text whose dates, citations and list marks are blanked out."""
    found: list[Quantity] = []
    backwards, at, last = text[::-1], 0, -1
    read_before = surroundings(vocabulary).before.match
    starts: dict[int, Language | None] = {at: each for each in languages_in(text) for at in each.number_starts(text)}
    starts |= {match.start(): None for match in _DIGIT.finditer(text)}
    for start in sorted(starts):
        if start < at or not (before := read_before(backwards, len(text) - start)):
            continue
        if (language := starts[start]) is None:
            quantity, at = _from_digits(text, start, last, before, vocabulary)
        else:
            numeral = language.read_number(text, start)
            quantity = numeral and _from_words(text, start, last, numeral, before, vocabulary)
            at = quantity.end if quantity else start
        if quantity:
            found.append(
                _with_larger(found.pop(), quantity) if found and _continues(text, found[-1], quantity) else quantity
            )
            last = quantity.end
    _share_units(text, found)
    return found


def _continues(text: str, larger: Quantity, smaller: Quantity) -> bool:
    """Whether two neighbours are one length of time, as in '1 hour 30 minutes'."""
    times = larger.unit == smaller.unit == "s" and larger.role != "hint"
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
    if numeral and numeral.unit:
        return _with_own_unit(start, numeral, vocabulary), numeral.end
    if numeral and (money or not (glued or joined or code)):
        quantity = _surround(text, start, last, numeral, before, vocabulary)
        if not quantity.money:
            classify(text, before.string, quantity, vocabulary)
        return quantity, quantity.end
    end = max(start + 1, *(match.end() for match in (IDENTIFIER.match(text, start), code) if match))
    if numeral and stem.islower() and is_year(text, start, end):
        return Quantity(start, end, numeral.number, ONE, role="year"), end
    return None, end


def _from_words(
    text: str, start: int, last: int, numeral: Numeral, before: re.Match[str], vocabulary: Vocabulary
) -> Quantity | None:
    if numeral.role == "year":
        return Quantity(start, numeral.end, numeral.number, ONE, role="year")
    if numeral.unit:
        return _with_own_unit(start, numeral, vocabulary)
    quantity = _surround(text, start, last, numeral, before, vocabulary)
    classify_spelled(text, quantity, vocabulary)
    return quantity if numeral.role != "unsure" or quantity.written else None


def _with_own_unit(start: int, numeral: Numeral, vocabulary: Vocabulary) -> Quantity:
    unit = vocabulary.units[numeral.unit]
    quantity = Quantity(start, numeral.end, numeral.number, numeral.step, unit=unit.base, size=unit.size)
    quantity.role = "hint" if numeral.role == "hint" else "amount"
    return quantity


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
    if more := _OR_MORE.match(text, quantity.end):
        quantity.bound, quantity.end = "at_least" if more[0] == "+" else "odd", more.end()
    elif quantity.scale > 1 and _JUST_OVER.search(text, start, numeral.end):
        quantity.bound = "odd"
    _measure(text, quantity, vocabulary)
    if quantity.money and (rate := _RATE.match(text, quantity.end)) and (per := vocabulary.units.get(rate[1])):
        quantity.per = per.size if per.base == "s" and per.size >= 3600 else None
    if quantity.unit == "s" and (half := _AND_A_HALF.match(text, quantity.end)):
        quantity.number, quantity.step, quantity.end = quantity.number + Decimal("0.5"), Decimal("0.1"), half.end()
    if minus := _MINUS_AFTER.match(text, quantity.end):
        quantity.sign, quantity.end = "-", minus.end()
    if after := surroundings(vocabulary).after.match(text, quantity.end):
        quantity.bound = vocabulary.bounds_after[after[1]]
    return quantity


def _measure(text: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    if not (measure := read_unit(text, quantity.end, vocabulary)):
        return
    unit = measure.unit
    money = bool(unit and unit.base in vocabulary.currencies)
    leads_next = (
        text[quantity.end] in " -" and not measure.name.isalpha() and text[measure.end : measure.end + 1].isdigit()
    )
    if money and leads_next:
        return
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
    scaled = with_scale(text, Numeral(end + 1, ONE), money=quantity.money)
    scale, stop = scaled.scale, scaled.end
    quantity.sign = "("
    if scale > 1 or text.startswith(("%", " %"), end + 1) or at >= quantity.start:
        quantity.start, quantity.end, quantity.sign = min(at, quantity.start), stop, "-"
        quantity.number, quantity.step, quantity.scale = quantity.number * scale, quantity.step * scale, scale


def _sign(text: str, quantity: Quantity, at: int, last: int) -> None:
    """Take a dash for a minus, unless it joins a range or a word. At the start of a line it may be a bullet."""
    previous = text[at - 1] if at else " "
    if at == last or text[max(at - 2, 0) : at] == "+/":
        return
    if text[at].isalpha() or at >= quantity.start or previous in _BEFORE_SIGN or agglutinates(previous):
        unsure = text[at] == "-" and (
            previous == "\n" or (at == last + 1 > 0 and text[last - 1].isdigit() and previous == " ")
        )
        quantity.sign = "+" if text[at] == "+" else "(" if unsure else "-"
        quantity.start = quantity.start if unsure else min(at, quantity.start)


def _share_units(text: str, quantities: list[Quantity]) -> None:
    """In '2 to 4 hours', '$1.7-1.8 billion' and '10, 30 and 100 mg', what is written once holds for each number."""
    listed = False
    for right, left in pairwise(reversed(quantities)):
        join = _JOIN.fullmatch(text, left.end, right.start) if right.start - left.end < 12 else None
        word = join[1] if join else ""
        ranged = _RANGE.fullmatch(word)
        listed = bool(word) and not ranged and (word != "," or listed or text[right.end : right.end + 1] == ",")
        if not (ranged or listed):
            continue
        if left.role == "name":
            _share_name(left, right, word)
        elif left.role == "year":
            _after_year(left, right, word)
        elif right.role == "name" and not left.unit and word in ("/", "~", "-"):
            left.role, left.noun = "name", right.noun
        elif right.role in ("amount", "soft"):
            _share(left, right, word)


def _share_name(left: Quantity, right: Quantity, word: str) -> None:
    """'Grade 3 or 4' and 'Tables 1, 2' are names throughout."""
    if right.unit or right.role == "year" or right.step != 1 or abs(right.number - left.number) > 30:
        return
    if left.noun == PLACE or (word != "," and (not right.noun or right.number == left.number + 1)):
        right.role, right.noun, right.counter = "name", left.noun, ""


def _after_year(left: Quantity, right: Quantity, word: str) -> None:
    """'2019-21' is two years, and '1500 to 2000 mg' is none."""
    if word in ("-", "--", "/", "~") and right.end - right.start == 2 and not right.unit:
        right.number, right.role = left.number // 100 * 100 + right.number, "year"
    elif _RANGE.fullmatch(word) and right.unit and right.scale == 1 and left.number < right.number < 3 * left.number:
        left.role = "amount"
        _share(left, right, word)


def _share(left: Quantity, right: Quantity, word: str) -> None:
    if left.money and not (right.unit or right.noun) and _RANGE.fullmatch(word):
        right.unit, right.money = left.unit, True
    if left.noun or (left.unit and left.unit != right.unit) or (right.money and not (left.money or right.written)):
        return
    bare = right.number / right.scale
    alike = bare / 50 <= left.number <= bare * (1 if word in "-~" else 8)
    if left.scale == 1 < right.scale and not left.written and alike:
        left.number, left.step, left.scale = left.number * right.scale, left.step * right.scale, right.scale
    if not left.unit and (left.scale == right.scale or left.scale > 1):
        left.unit, left.size, left.money, left.per = right.unit, right.size, right.money, right.per
        left.noun, left.counter = right.noun, right.counter
        left.role = right.role if (left.role == "amount" and right.number != 1) or right.unit else left.role
