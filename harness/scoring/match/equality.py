"""When one quantity supports another, and when the evidence has a date."""

from decimal import Decimal

from harness.scoring.parse.dates import Date
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.roles import ORDINAL

_DOLLARS = ("USD", "CAD", "AUD", "SGD", "HKD", "NZD", "TWD")
_SAME_UNIT = {
    frozenset(pair)
    for pair in (*(("$", code) for code in _DOLLARS), ("¥", "JPY"), ("¥", "CNY"), ("°", "°C"), ("°", "°F"))
}
_ANY_KIND = ("", "thing")
_LOWER, _UPPER = ("above", "at_least"), ("below", "at_most")
_FAR, _TENTH, _CLOSE = Decimal("0.15"), Decimal("0.1"), Decimal("0.03")


def comparable(source: Quantity, stated: Quantity) -> bool:
    """Whether the two are measured in the same thing."""
    if source.unit == stated.unit:
        alike = source.counter == stated.counter or source.counter in _ANY_KIND or stated.counter in _ANY_KIND
        return alike and (source.per == stated.per or not (source.per and stated.per))
    return frozenset((source.unit, stated.unit)) in _SAME_UNIT


def converted(source: Quantity, stated: Quantity) -> Decimal | None:
    """The size of `source` in the unit that `stated` is written in; None where it has no such size."""
    if comparable(source, stated):
        return source.number if source.size == stated.size else source.number * source.size / stated.size
    if source.unit == stated.unit:
        return None
    if "point" in (source.noun, stated.noun) and {source.unit, stated.unit} == {"", "pp"}:
        return source.number * source.size / stated.size
    if not stated.unit:
        if stated.noun and not source.implied:
            return source.number if "time" in (stated.counter, stated.noun) and source.unit == "x" else None
        return source.number
    if not source.unit:
        if source.noun == ORDINAL and stated.unit == "s" and source.number >= 10:
            return source.number
        if stated.unit == "%" and source.number < 1 and not source.implied:
            return None
        return (
            source.number
            if stated.unit == "x" or not (source.noun or (source.role in ("soft", "hint") and source.number < 100))
            else None
        )
    if {source.unit, stated.unit} == {"°C", "°F"}:
        return abs(source.value * 9 / 5 + 32 if source.unit == "°C" else (source.value - 32) * 5 / 9)
    pounds = "GBP" in (source.unit, stated.unit) and "pounds" in (source.written, stated.written)
    return source.number if pounds else None


def tolerance(stated: Quantity) -> Decimal:
    """Half a unit of the last digit shown. After 'about', zeros at the end are not shown digits."""
    half = stated.step / 2
    if stated.bound in ("about", "odd") and stated.number:
        last = last_digit(stated)
        return last if stated.bound == "odd" else max(half, min(last / 2, stated.number * _TENTH))
    return half


def same_sign(source: Quantity, stated: Quantity) -> bool:
    if (
        "(" in (source.sign, stated.sign)
        or not stated.number
        or source.noun
        or {source.unit, stated.unit} == {"°C", "°F"}
    ):
        return True
    if (source.sign == "-") == (stated.sign == "-"):
        return source.sign == "-" or not stated.money or {source.tone, stated.tone} != {"loss", "profit"}
    unsigned = stated if source.sign == "-" else source
    return unsigned.sign != "+" and unsigned.tone in ("loss", "down")


def equals(source: Quantity, stated: Quantity) -> bool:
    """Whether `stated` is `source`, converted and rounded to the digits that it shows."""
    if source.number == stated.number and source.unit == stated.unit and source.size == stated.size:
        return comparable(source, stated) and same_sign(source, stated) and _keeps_bound(source, stated, source.number)
    size = converted(source, stated)
    if size is None:
        return False
    allowed = tolerance(stated)
    if source.unit == stated.unit and source.size != stated.size and stated.unit == "s" and stated.bound != "about":
        allowed = min(allowed, max(stated.number * _CLOSE, stated.step / 2 if stated.step < 1 else Decimal(0)))
    if source.role == "hint" and source.unit != "°F" and not source.implied:
        allowed = max(allowed, source.step / 2) if source.unit == stated.unit == "%" else Decimal(0)
    if stated.scale > 1:
        allowed = min(allowed, stated.number / 5)
    if source.size != stated.size and source.unit == stated.unit and stated.bound != "about" and not stated.money:
        allowed = min(allowed, stated.number * _FAR)
    if source.unit and not (stated.unit or source.implied or stated.step < 1) and stated.scale == 1:
        allowed = Decimal(0)
    if {source.unit, stated.unit} == {"°C", "°F"} and stated.number >= 100 and stated.number % 5 == 0:
        allowed = max(allowed, stated.number * _CLOSE)
    if (
        (stated.noun or not stated.unit)
        and stated.step == 1
        and not stated.bound
        and abs(size - stated.number) == allowed > 0
    ):
        return False
    if abs(size - stated.number) > allowed:
        as_shown = not stated.unit and stated.scale == 1 and source.implied
        if not (as_shown and abs(source.number / source.scale - stated.number) <= allowed):
            return False
    return same_sign(source, stated) and _keeps_bound(source, stated, size)


def _keeps_bound(source: Quantity, stated: Quantity, size: Decimal) -> bool:
    """Whether a bound, if there is one, is neither turned round nor made false by the very value that it rounds."""
    if stated.bound == "odd":
        return stated.number * (1 - _CLOSE) <= size < stated.number + last_digit(stated)
    if stated.bound not in (*_LOWER, *_UPPER):
        return True
    lower = stated.bound in _LOWER
    strict = stated.unit != "s" or stated.bound in ("above", "below") or source.bound in ("above", "below")
    if strict and source.bound in (_UPPER if lower else _LOWER):
        return False
    if size == stated.number:
        exact = stated.bound == "below" or (stated.bound == "above" and not stated.text.isascii())
        return bool(source.bound) or not exact
    return (size > stated.number) == (lower != (stated.sign == "-"))


def same_side(one: Quantity, other: Quantity) -> bool:
    """Whether both are lower bounds, or both upper bounds."""
    return any(one.bound in side and other.bound in side for side in (_LOWER, _UPPER))


def within_bound(source: Quantity, stated: Quantity) -> bool:
    """Whether `source` makes the bound `stated` true."""
    if not comparable(source, stated) or source.role == "hint":
        return False
    if source.bound in (*_LOWER, *_UPPER) and not _loosens(source, stated):
        return False
    if stated.bound in _LOWER:
        return source.value > stated.value and source.bound not in _UPPER
    return stated.bound in _UPPER and source.value < stated.value and source.bound not in _LOWER


def _loosens(source: Quantity, stated: Quantity) -> bool:
    """A limit restated with another number is another limit, unless it is a rounding or a p-value's threshold."""
    last = last_digit(stated)
    rounds = last > last_digit(source) and abs(source.value - stated.value) < min(
        last * stated.size, abs(source.value) / 3
    )
    return rounds or (not stated.unit and stated.number < 1)


def last_digit(quantity: Quantity) -> Decimal:
    """One unit of the last digit that is not a zero."""
    return Decimal(1).scaleb(int(quantity.number.normalize().as_tuple().exponent))


def as_percentage(share: Quantity, percentage: Quantity) -> Quantity | None:
    """A bare proportion such as 0.125 as a percentage, where the other number is one."""
    if share.unit or share.noun or share.number >= 1 or percentage.unit != "%":
        return None
    return Quantity(share.start, share.end, share.number * 100, share.step * 100, unit="%", sign=share.sign)


def date_supports(source: Date, stated: Date, years: frozenset[int]) -> bool:
    """Whether `source` has every part that `stated` gives. A year may come from elsewhere in the evidence."""
    if stated.minute is not None or source.minute is not None:
        if stated.minute is None or source.minute is None:
            return False
        return (source.minute - stated.minute) % (720 if source.loose or stated.loose else 1440) == 0
    if stated.loose and stated.year and not stated.month:
        width = 100 if stated.year % 100 == 0 else 10
        return bool(source.year) and (source.year or 0) // width == stated.year // width
    if stated.year and stated.year != source.year and (source.year or stated.year not in years):
        return False
    if stated.quarter:
        return stated.quarter == source.in_quarter
    if stated.half:
        return stated.half == source.in_half
    if stated.day and (source.loose or stated.loose) and (source.day, source.month) == (stated.month, stated.day):
        return True
    return stated.month in (None, source.month) and stated.day in (None, source.day)
