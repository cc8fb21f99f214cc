"""Korean numbers: native and Sino-Korean words, and digits with 만, 억 and 조."""

import re
from decimal import Decimal

from harness.scoring.languages.base import Numeral, powers

SCALES = powers({1: "십", 2: "백", 3: "천 千", 4: "만 万 萬", 8: "억 亿 億", 12: "조 兆"})
NUMBER_LIKE = {
    "절반": (50, "%"), "없": (0, ""), "하나": (1, ""), "혼자": (1, ""), "둘": (2, ""), "셋": (3, ""), "넷": (4, ""),
    "하루": (1, "day"), "보름": (15, "day"), "일주일": (1, "week"), "반년": (6, "month"),
}  # fmt: skip
_ONE = Decimal(1)
_SINO = {character: n for n, character in enumerate("영일이삼사오육칠팔구")}
_TENS = {word: 10 * n for n, word in enumerate(["열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔"], 1)}
_ONES = {word: n for n, word in enumerate(["한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉"], 1)}
_TENS, _ONES = _TENS | {"스무": 20}, _ONES | {"석": 3, "넉": 4}
_DAYS = {"이틀": 2, "사흘": 3, "나흘": 4, "닷새": 5, "엿새": 6, "여드레": 8, "아흐레": 9, "열흘": 10}

_HANJA = str.maketrans("壹貳參肆伍陸柒捌玖拾佰百仟千阡萬億", "일이삼사오육칠팔구십백백천천천만억")
"""The numerals that contracts use, since a stroke cannot alter them."""

_FIRST = "".join(sorted({word[0] for word in (*_TENS, *_ONES, *_SINO, *_DAYS, *"십백천만壹貳參肆伍陸柒捌玖拾")}))
START = re.compile(rf"[{_FIRST}](?:(?<![가-힣0-9].)|(?<=금.)(?=[일이삼사오육칠팔구십백천만억조 ]{{1,30}}원))")
_NATIVE = re.compile(f"({'|'.join(_TENS)})? ?({'|'.join(_ONES)})?")
_DAY = re.compile("|".join(_DAYS))
_DIGIT = "[일이삼사오육칠팔구]"
_UNIT = "원|달러|명|개|건|년|퍼센트|프로|시간|주|톤|킬로|미터|그램"
_SINO_WORD = re.compile(
    rf"(?P<whole>(?:{_DIGIT}?(?:[십백천]|[만억조](?: (?={_DIGIT}?[십백천]))?)){{1,16}}{_DIGIT}??|[영일이삼사오육칠팔구]"
    r"(?= ?점 ?[영일이삼사오육칠팔구]| ?분의 ?[일이삼사오육칠팔구](?![가-힣]{3})|(?<![영일이]) (?:퍼센트|개월|년|달러)"
    r"|퍼센트))"
    rf"(?: ?점 ?(?P<decimals>[영일이삼사오육칠팔구]{{1,4}}?)(?= |{_UNIT})| ?분의 ?(?P<part>{_DIGIT})|여?(?= |{_UNIT}))"
)
_SCALE = re.compile(
    r"(?:여? ?(?=[십백천만억조]{1,3}(?![가-힣])|[십백천만억조]{1,3}(?:원|달러|명|여|개|건|주|톤|이다|으로))|여?)"
    r"(?!만큼|만점|만성|조각|조건|조항|조사|조치|조직|백신|백분|천식|억제)([십백천千])?([만억조万萬亿億兆])?"
)
_NEXT_PART = re.compile(r" ?([0-9],[0-9]{3}|[0-9]{1,4}+)(?:\.([0-9]{1,3}))?(?!,?[0-9])")
_FRACTION = re.compile(r" ?분의 ?([0-9]{1,3})(?![0-9])")


def read_words(text: str, start: int) -> Numeral | None:
    """Native (스물네) or Sino-Korean (이천억, 삼 점 오) words. Most are numbers only before a unit or a counter."""
    if days := _DAY.match(text, start):
        return Numeral(days.end(), Decimal(_DAYS[days[0]]), unit="day")
    if (native := _NATIVE.match(text, start)) and (native[1] or native[2]):
        end = native.end(2 if native[2] else 1)
        numeral = Numeral(end, Decimal(_TENS.get(native[1], 0) + _ONES.get(native[2], 0)), role="unsure")
        if len(native[2] or "") > 1:
            return numeral._replace(role="amount")
        return numeral if end - start > 1 or text[end : end + 1] == " " else None
    match = _SINO_WORD.match(text[start : start + 64].translate(_HANJA))
    if match is None or match[0][1:3].rstrip() == "조" or (len(match[0]) < 2 and text[start + 1] not in " 퍼"):
        return None
    total, group, digit, step, scale = Decimal(0), Decimal(0), 0, _ONE, _ONE
    for character in match["whole"].replace(" ", ""):
        if character in _SINO:
            digit, step = _SINO[character], _ONE
        elif SCALES[character] < 10_000:
            group, digit = group + (digit or 1) * SCALES[character], 0
        else:
            step, scale = SCALES[character], max(scale, SCALES[character])
            total, group, digit = total + (group + digit or 1) * step, Decimal(0), 0
    number = total + group + digit
    if match["part"]:
        return _share(start + match.end(), _SINO[match["part"]], number)
    if decimals := "".join(str(_SINO[character]) for character in match["decimals"] or ""):
        number, step = number + Decimal(f"0.{decimals}"), _ONE.scaleb(-len(decimals))
    return Numeral(start + match.end() - match[0].endswith("여"), number, step, scale, role="unsure")


def _share(end: int, part: int, whole: Decimal) -> Numeral | None:
    return Numeral(end, round(100 * part / whole, 1), Decimal(2), unit="%") if whole else None


def read_scale(text: str, numeral: Numeral) -> Numeral | None:
    """Add up the parts of 3억 5,000만 or 15만 8천271, each smaller than the one before."""
    end, number, step = numeral[:3]
    if fraction := _FRACTION.match(text, end):
        return _share(fraction.end(), int(fraction[1]), number)
    total = group = Decimal(0)
    result = None
    small = large = Decimal("Infinity")
    for _ in range(16):
        match = _SCALE.match(text, end)
        inner, outer = (SCALES.get(match[1], _ONE), SCALES.get(match[2], _ONE)) if match else (_ONE, _ONE)
        if match is None or inner == outer:
            if not result or number >= min(small, large) or step != 1:
                break
            attached = text[result.end] != " " or text[end : end + 2].strip().startswith(tuple("원명달개건주"))
            return Numeral(end, total + group + number, step, result.scale) if attached else result
        if number * inner >= small or (group + number * inner) * outer >= large:
            break
        group, small, end = group + number * inner, inner, match.end()
        if outer > 1:
            total, group, small, large = total + group * outer, Decimal(0), Decimal("Infinity"), outer
        result = Numeral(end, total + group, step * inner * outer, max(result.scale if result else _ONE, inner * outer))
        if not (part := _NEXT_PART.match(text, end)):
            break
        number, step, end = Decimal(part[0].replace(",", "")), _ONE.scaleb(-len(part[2] or "")), part.end()
    return result
