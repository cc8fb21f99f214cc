"""In '2 to 4 hours', '$1.7-1.8 billion' and '10, 30 and 100 mg', what is written once holds for each number."""

import re
from itertools import pairwise

from harness.scoring.languages import any_of
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.roles import PLACE

_RANGE = re.compile(rf"->?|~|±|→|\+/-|{any_of('range_words')}")
_JOIN = re.compile(rf" ?({_RANGE.pattern}|{any_of('list_words')}|[,/x×]) ?")


def share_units(text: str, quantities: list[Quantity]) -> None:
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
    if word in ("-", "/", "~") and right.end - right.start == 2 and not right.unit:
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
