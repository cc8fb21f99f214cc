"""Numbers as they are written: digits, scale words, and English and Korean number words."""

import re
from decimal import Decimal
from typing import NamedTuple

from harness.scoring.parse.text import SUPERSCRIPTS

ONE = Decimal(1)
SCALES = {
    name: Decimal(10) ** power
    for power, names in {
        1: "십",
        2: "hundred 백",
        3: "thousand k 천 千",
        4: "만 万 萬",
        5: "lakh",
        6: "million mn mln mil mio mm m",
        7: "crore",
        8: "억 亿 億",
        9: "billion bn bln b",
        12: "trillion tn trn t 조 兆",
    }.items()
    for name in names.split()
}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ENGLISH = {word: n for n, word in enumerate(_SMALL.split())} | {w: 20 + 10 * n for n, w in enumerate(_TENS.split())}
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth "
    "sixteenth seventeenth eighteenth nineteenth twentieth"
)
ORDINALS = {word: n for n, word in enumerate(_ORDINALS.split(), 1)}
ORDINALS |= {f"{tens}-{w}": ENGLISH[tens] + n for tens in ("twenty", "thirty") for w, n in ORDINALS.items() if n < 10}
ORDINALS |= {f"{tens[:-1]}ieth": ENGLISH[tens] for tens in _TENS.split()}
ROMAN = {"I": 1, "II": 2, "III": 3, "IV": 4, "V": 5}
_SINO = {character: n for n, character in enumerate("일이삼사오육칠팔구", 1)}
_NATIVE_TENS = {
    "열": 10,
    "스물": 20,
    "스무": 20,
    "서른": 30,
    "마흔": 40,
    "쉰": 50,
    "예순": 60,
    "일흔": 70,
    "여든": 80,
    "아흔": 90,
}
_NATIVE_ONES = {
    "한": 1,
    "두": 2,
    "세": 3,
    "석": 3,
    "넉": 4,
    "네": 4,
    "다섯": 5,
    "여섯": 6,
    "일곱": 7,
    "여덟": 8,
    "아홉": 9,
}
_VULGAR = {"½": "0.5", "¼": "0.25", "¾": "0.75", "⅓": "0.33", "⅔": "0.67", "⅛": "0.125"}

_DIGITS = (
    r"[0-9]{1,3}(?:,[0-9]{3}){1,12}(?![0-9])(?:\.[0-9]++)?"
    r"|[0-9]{1,3}(?: [0-9]{3}){0,3} 0[0-9]{2}(?: [0-9]{3}){0,3}(?![0-9])"
    r"|[0-9]++(?:\.[0-9]++)?|\.[0-9]++"
)
_NUMBER = re.compile(
    rf"({_DIGITS})(?:[eE]([-+]?[0-9]{{1,2}})(?![A-Za-z0-9])| ?[x×] ?10(?:\^\(?([-+]?[0-9]{{1,2}})\)?"
    r"|(⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2}))"
    rf"| ?([{''.join(_VULGAR)}])|[ -]([1357])/([248])(?![0-9/]))?"
)
_PART = re.compile(
    rf"[{''.join(_VULGAR)}]|([1-7])/([2348])(?=\"|″|[ -]?(?:cup|tsp|tbsp|teaspoon|tablespoon|inch|pound|lb|oz"
    r"|ounce|mile|hour|tablet|of ))"
)
_SCALE_WORD = re.compile(
    r"[ -]{0,3}(?ai:(hundred|thousand|million|billion|trillion|lakh|crore)|(mn|mln|mil|mio|bn|bln|tn|trn)(?![a-z]))"
)
_SCALE_LETTER = re.compile(r"( ?)(MM|mm|[kKmMbBT])(?![A-Za-z0-9²/])")
_EAST_SCALE = re.compile(
    r"(?:여? ?(?=[십백천만억조]{1,3}(?![가-힣])|[십백천만억조]{1,3}(?:원|달러|명|여|개|건|주|톤|이다|으로))|여?)"
    r"(?!만큼|만점|만성|조각|조건|조항|조사|조치|조직|백신|백분|천식|억제)([십백천千])?([만억조万萬亿億兆])?"
)
_NEXT_PART = re.compile(rf" ?({_DIGITS})")
_ENGLISH_WORD = re.compile(r"(?ai)(?:^|[ -](?:and )?)?([a-z]++)")
_SINO_WORD = re.compile(
    r"(?:[일이삼사오육칠팔구]?[십백천]|[일이삼사오육칠팔구]?[만억조](?: "
    r"(?=[이삼사오육칠팔구]?[십백천]))?){1,12}[일이삼사오육칠팔구]??(?= |원|달러|명|개|건|년|퍼센트)"
)
_NATIVE_WORD = re.compile(f"({'|'.join(_NATIVE_TENS)})? ?({'|'.join(_NATIVE_ONES)})?")
KOREAN_START = "".join({word[0] for word in (*_NATIVE_TENS, *_NATIVE_ONES, *_SINO, *"십백천만")})


class Numeral(NamedTuple):
    end: int
    number: Decimal
    step: Decimal
    """One unit of the last digit shown."""
    scale: Decimal = ONE


def _decimal(digits: str) -> tuple[Decimal, Decimal]:
    if digits.isdigit():
        return Decimal(digits), ONE
    places = len(digits.partition(".")[2])
    return Decimal(digits.replace(",", "").replace(" ", "")), ONE.scaleb(-places) if places else ONE


def read_digits(text: str, start: int, *, money: bool) -> Numeral | None:
    """The number whose digits begin at `start`, with its scale. None where it is too long to be an amount."""
    if part := _PART.match(text, start):
        share = Decimal(_VULGAR[part[0]]) if part[0] in _VULGAR else round(Decimal(part[1]) / Decimal(part[2]), 3)
        return Numeral(part.end(), share, Decimal("0.01"))
    match = _NUMBER.match(text, start)
    if match is None or len(match[1]) > 40:
        return None
    number, step = _decimal(match[1])
    end = match.end()
    if power := match[2] or match[3] or match[4]:
        scale = ONE.scaleb(int(power.translate(SUPERSCRIPTS)))
        return Numeral(end, number * scale, step * scale, scale)
    if match[5] or match[6]:
        number += Decimal(_VULGAR[match[5]]) if match[5] else Decimal(match[6]) / Decimal(match[7])
        step = Decimal("0.01")
    scale, end = read_scale(text, end, money=money)
    if scale == 1 and not text[end : end + 2].isascii():
        return _read_east(text, end, number, step)
    return Numeral(end, number * scale, step * scale, scale)


def read_scale(text: str, at: int, *, money: bool) -> tuple[Decimal, int]:
    """The English scale word or letter at `at`, and its end. A letter stands apart only after a currency."""
    if word := _SCALE_WORD.match(text, at):
        return SCALES[(word[1] or word[2]).lower()], word.end()
    if (letter := _SCALE_LETTER.match(text, at)) and (money or (not letter[1] and letter[2] in "kKMB")):
        return SCALES[letter[2].lower()], letter.end()
    return ONE, at


def _read_east(text: str, end: int, number: Decimal, step: Decimal) -> Numeral:
    """Add up the parts of 3억 5,000만 or 15만 8천271, each smaller than the one before."""
    total = group = Decimal(0)
    result = Numeral(end, number, step)
    small = large = Decimal("Infinity")
    for _ in range(16):
        match = _EAST_SCALE.match(text, end)
        inner, outer = (SCALES.get(match[1], ONE), SCALES.get(match[2], ONE)) if match else (ONE, ONE)
        if match is None or inner == outer:
            fits = result.scale > 1 and number < min(small, large) and step == 1
            attached = (
                text[result.end] != " " or text[end : end + 2].strip()[:1] in ("원", "명", "달", "개", "건", "주")
                if fits
                else False
            )
            return Numeral(end, total + group + number, step, result.scale) if attached else result
        if number * inner >= small or (group + number * inner) * outer >= large:
            break
        group, small, end = group + number * inner, inner, match.end()
        if outer > 1:
            total, group, small, large = total + group * outer, Decimal(0), Decimal("Infinity"), outer
        result = Numeral(end, total + group, step * inner * outer, max(result.scale, inner * outer))
        if not (part := _NEXT_PART.match(text, end)) or len(part[1]) > 8:
            break
        (number, step), end = _decimal(part[1]), part.end()
    return result


def read_english(text: str, start: int) -> Numeral | None:
    """Number words, from 'twelve' to 'two hundred and five' and 'half a million'."""
    total = group = Decimal(0)
    end, at, step, scale, room = start, start, ONE, ONE, 100
    for _ in range(16):
        if not (match := _ENGLISH_WORD.match(text, at)):
            break
        word, at = match[1].casefold(), match.end()
        if word in ENGLISH and ENGLISH[word] < room and (room == 100 or "and" not in match[0]):
            group, step = group + ENGLISH[word], ONE
            room = 10 if ENGLISH[word] >= 20 else 0
        elif word in ("a", "an", "half") and end == start:
            group, step = (Decimal("0.5"), Decimal("0.1")) if word == "half" else (group or ONE, step)
            if word == "half" or group == 1:
                continue
        elif group and text.startswith(" and a half", match.start()):
            group, step, at = group + Decimal("0.5"), Decimal("0.1"), match.start() + len(" and a half")
        elif word in ("point", "dot") and end > start and step == 1 and (decimals := _decimals(text, at)):
            group, step, at, room = group + Decimal(f"0.{decimals[0]}"), ONE.scaleb(-len(decimals[0])), decimals[1], 0
        elif word in ("hundred", "dozen") and group:
            group, room = group * (100 if word == "hundred" else 12), 100
        elif word in ("thousand", "million", "billion", "trillion") and group:
            scale = max(scale, SCALES[word])
            total, group, step, room = total + group * SCALES[word], Decimal(0), step * SCALES[word], 100
        else:
            break
        end = at
    return Numeral(end, total + group, step, scale) if end > start else None


def _decimals(text: str, at: int) -> tuple[str, int] | None:
    """The digits that the words after 'point' spell, and their end."""
    digits = ""
    while len(digits) < 6 and (match := _ENGLISH_WORD.match(text, at)) and "and" not in match[0]:
        if (number := ENGLISH.get(match[1].lower())) is None:
            break
        tens = len(digits) == 2 and digits.endswith("0") and number < 10
        digits, at = (digits[:-1] if tens else digits) + str(number), match.end()
    return (digits, at) if digits else None


def read_korean(text: str, start: int) -> Numeral | None:
    """Native (스물네) or Sino-Korean (이천억) words. They are numbers only where a unit or counter follows."""
    if (native := _NATIVE_WORD.match(text, start)) and (native[1] or native[2]):
        number = _NATIVE_TENS.get(native[1], 0) + _NATIVE_ONES.get(native[2], 0)
        return Numeral(native.end(2 if native[2] else 1), Decimal(number), ONE, ONE)
    match = _SINO_WORD.match(text, start)
    if match is None or match[0][1:3].rstrip() == "조":
        return None
    total, group, digit, step, scale = Decimal(0), Decimal(0), 0, ONE, ONE
    for character in match[0].replace(" ", ""):
        if character in _SINO:
            digit, step = _SINO[character], ONE
        elif SCALES[character] < 10_000:
            group, digit = group + (digit or 1) * SCALES[character], 0
        else:
            step, scale = SCALES[character], max(scale, SCALES[character])
            total, group, digit = total + (group + digit or 1) * step, Decimal(0), 0
    return Numeral(match.end(), total + group + digit, step, scale)
