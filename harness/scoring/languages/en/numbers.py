"""English numbers in words, and scale words."""

import re
from decimal import Decimal

from harness.scoring.languages.base import Numeral, powers
from harness.scoring.parse.words import word_set, word_starts

SCALES = powers({
    2: "hundred", 3: "thousand k", 5: "lakh lac l", 6: "million mn mln mil mio mm m", 7: "crore cr",
    9: "billion bn bln bil mrd b", 12: "trillion tn trn t",
})  # fmt: skip
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in enumerate(_SMALL.split())} | {w: 20 + 10 * n for n, w in enumerate(_TENS.split())}
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth "
    "sixteenth seventeenth eighteenth nineteenth twentieth"
)
ORDINALS = {word: n for n, word in enumerate(_ORDINALS.split(), 1)}
ORDINALS |= {f"{tens}-{w}": _NUMBERS[tens] + n for tens in ("twenty", "thirty") for w, n in ORDINALS.items() if n < 10}
ORDINALS |= {f"{tens[:-1]}ieth": _NUMBERS[tens] for tens in _TENS.split()}
NUMBER_LIKE = {
    "half": (50, "%"), "halved": (50, "%"), "a quarter": (25, "%"), "a third": (33, "%"), "a fifth": (20, "%"),
    "twice": (2, ""), "double": (2, ""), "doubled": (2, ""), "tripled": (3, ""), "both": (2, ""), "couple": (2, ""),
    "pair": (2, ""), "once": (1, ""), "single": (1, ""), "no": (0, ""), "none": (0, ""), "noon": (12, ""),
    "midnight": (12, ""), "a percentage point": (1, "pp"), "a quarter of a percentage point": (25, "bp"),
    "a quarter point": (25, "bp"), "half a point": (50, "bp"), "a decade": (10, "year"), "a century": (100, "year"),
    "centenary": (100, "year"), "centennial": (100, "year"), "a fortnight": (2, "week"),
    "a year and a half": (18, "month"), "an hour and a half": (90, "minute"), "an hour": (1, "hour"),
    "an inch": (1, "inch"), "duo": (2, ""), "twins": (2, ""), "brace": (2, ""), "trio": (3, ""), "triplets": (3, ""),
    "trilogy": (3, ""), "hat-trick": (3, ""), "quartet": (4, ""), "goalless": (0, ""), "scoreless": (0, ""),
    "a quarter of a million": (250_000, ""),
}  # fmt: skip
_SINGLES = "minute day week month year cup teaspoon tablespoon pound mile foot dollar"
NUMBER_LIKE |= {f"a {unit}": (1, unit) for unit in _SINGLES.split()} | {w: (n, "") for w, n in ORDINALS.items()}

_LARGE = ("thousand", "lakh", "million", "crore", "billion", "trillion")
_WORDS = word_set([*_NUMBERS, "half", "hundred", "dozen", *_LARGE])
_START = re.compile(rf"(?ai)\b(?:{'|'.join(_NUMBERS)}|half[ -]an?|a(?= (?:hundred|dozen|{'|'.join(_LARGE)})))\b")
_WORD = re.compile(r"(?ai)(?:[ -](?:and )?|(?<=[dn]), (?=[a-z]+ (?:hundred|thousand)))?([a-z]++)")
_SCALE = re.compile(
    rf"[ -]{{0,3}}(?ai:(hundred|{'|'.join(_LARGE)})(?:(?<=[he])s)?(?: (crore|million)s?\b)?"
    r"|(mn|mln|mil|mio|bn|bln|bil|mrd|tn|trn|lac|cr)s?(?![a-z]))|( ?)(MM|mm|[kKmMbBTL])(?![A-Za-z0-9²/])"
)
_FRACTION = re.compile(r"[ -](half|third|quarter|fourth|fifth|tenth)s?\b( of\b)?(?![ -](?:quarter|part))", re.ASCII)
_OF_LARGE = re.compile(r"(?: of)? an? (?=[mbt]r?illion)")
_ONES = "|".join(_SMALL.split()[1:10])
_YEAR = re.compile(
    rf"(?ai)(nineteen|twenty)[ -](oh[ -](?:{_ONES})|(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_ONES}))?"
    rf"|{'|'.join(_SMALL.split()[10:])})\b(?!-| (?:dollar|pound|euro|year|minute))"
)


def starts(text: str) -> list[int]:
    words = word_starts(text, _WORDS)
    articles = [at - 2 for at in words if text[at - 2 : at] in ("a ", "A ")]
    return [at for at in words + articles if _START.match(text, at)]


def read_scale(text: str, numeral: Numeral, money: bool) -> Numeral | None:
    """A scale word or letter. Most letters are scales only after a currency."""
    match = _SCALE.match(text, numeral.end)
    if not match or (match[5] and not money and (match[4] or match[5] not in "kKMB")):
        return None
    scale = SCALES[(match[1] or match[3] or match[5]).lower()] * SCALES.get((match[2] or "").lower(), 1)
    return Numeral(match.end(), numeral.number * scale, numeral.step * scale, scale)


def read_words(text: str, start: int) -> Numeral | None:
    """From 'twelve' to 'two hundred and five', 'half a million', 'two thirds' and 'nineteen eighty'."""
    if year := _YEAR.match(text, start):
        rest = sum(_NUMBERS.get(word, 0) for word in re.split("[ -]", year[2].lower()))
        return Numeral(year.end(), Decimal(100 * _NUMBERS[year[1].lower()] + rest), role="year")
    numeral = _whole(text, start)
    if numeral is None or not (part := _FRACTION.match(text, numeral.end)):
        return (
            numeral._replace(role="unsure")
            if numeral and numeral.number == Decimal("0.5") and text[start] in "Hh"
            else numeral
        )
    parts = {"half": 2, "quarter": 4}.get(part[1]) or ORDINALS[part[1]]
    if numeral.number >= parts or not (part[1] != "quarter" or part[0][0] == "-" or part[2]):
        return numeral
    end, share = part.start(2) if part[2] else part.end(), numeral.number / parts
    if large := _OF_LARGE.match(text, end):
        return read_scale(text, Numeral(large.end(), share, Decimal("0.01")), money=False)
    return Numeral(end, round(100 * share, 1), Decimal(5), unit="%", role="amount" if part[2] else "hint")


def _whole(text: str, start: int) -> Numeral | None:
    total = group = Decimal(0)
    end, at, step, scale, room = start, start, Decimal(1), Decimal(1), 100
    for _ in range(24):
        if not (match := _WORD.match(text, at)):
            break
        word, at = match[1].casefold(), match.end()
        if word in _NUMBERS and _NUMBERS[word] < room and (room == 100 or " and " not in match[0]):
            group, step = group + _NUMBERS[word], Decimal(1)
            room = 10 if _NUMBERS[word] >= 20 else 0
        elif word in ("a", "an", "half") and end == start:
            group, step = (Decimal("0.5"), Decimal("0.1")) if word == "half" else (group or Decimal(1), step)
            if word == "half" or group == 1:
                continue
        elif group and text[match.start() : match.start() + 11].replace("-", " ") == " and a half":
            group, step, at = group + Decimal("0.5"), Decimal("0.1"), match.start() + len(" and a half")
        elif word in ("point", "dot") and end > start and step == 1 and (decimals := _decimals(text, at)):
            group, step, at, room = group + Decimal(f"0.{decimals[0]}"), step.scaleb(-len(decimals[0])), decimals[1], 0
        elif word in ("hundred", "dozen") and group:
            group, room = group * (100 if word == "hundred" else 12), 100
        elif word in _LARGE and group and not (total and group * SCALES[word] >= scale):
            scale = max(scale, SCALES[word])
            total, group, step, room = total + group * SCALES[word], Decimal(0), step * SCALES[word], 100
        else:
            break
        end = at
    return Numeral(end, total + group, step, scale) if end > start else None


def _decimals(text: str, at: int) -> tuple[str, int] | None:
    """The digits that the words after 'point' spell, and their end."""
    digits = ""
    while len(digits) < 6 and (match := _WORD.match(text, at)) and "and" not in match[0]:
        if (number := 0 if match[1] == "oh" else _NUMBERS.get(match[1].lower())) is None:
            break
        tens = len(digits) == 2 and digits.endswith("0") and number < 10
        digits, at = (digits[:-1] if tens else digits) + str(number), match.end()
    return (digits, at) if digits else None
