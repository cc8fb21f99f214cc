"""Find the numbers in a text and read each as a quantity, a name or a year."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from harness.scoring import korean
from harness.scoring.numerals import (
    ENGLISH,
    KOREAN_START,
    ONE,
    ORDINALS,
    ROMAN,
    Numeral,
    read_digits,
    read_english,
    read_korean,
)
from harness.scoring.quantity import Quantity
from harness.scoring.units import read_unit, surroundings
from harness.scoring.vocabulary import Vocabulary

ORDINAL = "ordinal"
_WORDS = "|".join(sorted(ENGLISH, key=len, reverse=True))
_START = re.compile(
    rf"(?P<digits>[0-9½¼¾⅓⅔⅛]|\.(?<![\w.)\]%\x00]\.)[0-9])|(?<![A-Za-z])(?=[ZzOoTtFfSsEeNnHhAa])"
    rf"(?P<english>(?i:{_WORDS}|half a|a(?= (?:hundred|thousand|million|billion|dozen))))\b"
    rf"|(?P<korean>[{KOREAN_START}](?<![가-힣0-9].))"
)
_IDENTIFIER = re.compile(r"[0-9A-Za-z]*+(?:[-._][0-9][0-9A-Za-z]*+)*+")
_CODE = re.compile(r"[0-9]++(?:(?:\.[0-9]++){2,}|(?:-[0-9]++){2,}|-[A-Z]{1,2}\b|\([a-z]\))|24/7\b")
_WORD_BEFORE = re.compile(r"( {0,2}\.?)(#|[A-Za-z&]{1,20}|[가-힣]{1,8})( {0,2}[^ ]?)")
_WORDS_AFTER = re.compile(r"[ -]{0,3}([A-Za-z]{2,}|[가-힣]+)(?:[ -]([A-Za-z]{2,})(?: ([A-Za-z]{2,}))?)?")
_LEVEL = re.compile(r" ?(?:CI\b|confidence|credible|신뢰 ?구간)")
_EACH = re.compile(r"당|에 ?(?:[0-9]|한|두|세)| ?[0-9]| (?:한|두|세|최대|총|평균|용량|투여)")
_ACRONYM = re.compile(r" [A-Z]{3,5}\b")
_SPACED = re.compile(r"[0-9](?<![\w.,/-].)(?<!Day .)(?<!Week .)[0-9]{0,2}(?: [0-9]{3}){1,4}(?![0-9,-]| [A-Z]{3})")
_AGE = re.compile(r"(?<=[a-z], )[0-9]{1,2}[,.](?![0-9]| [0-9]| (?:and|or) [0-9])")
_AMONG = re.compile(r" of(?: the| those| these| its| their)?(?= [a-z])")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_FRACTION = re.compile(r"분의 ?([0-9]{1,3})(?![0-9])")
_PART = re.compile(r"[ -](half|third|quarter|fourth|fifth|tenth)s?\b(?![ -](?:quarter|part))")
_JOIN = re.compile(r" ?(-|~|±|\+/-|to|through|에서|부터|내지|and|or|vs\.?|versus|및|또는|,|, and|, or|/|x|×) ?")
_PLURALS = frozenset(("people", "men", "women", "children", "mice", "staff", "personnel"))
_HINTS = {
    "half": (50, "%"), "halved": (50, "%"), "절반": (50, "%"), "a quarter": (25, "%"), "a third": (33, "%"),
    "a fifth": (20, "%"), "twice": (2, ""), "double": (2, ""), "doubled": (2, ""), "tripled": (3, ""), "both": (2, ""),
    "couple": (2, ""), "pair": (2, ""), "once": (1, ""), "single": (1, ""), "no": (0, ""), "none": (0, ""),
    "없": (0, ""), "둘": (2, ""), "셋": (3, ""), "넷": (4, ""), "하루": (1, "day"), "이틀": (2, "day"), "사흘": (3, "day"),
    "나흘": (4, "day"), "닷새": (5, "day"), "열흘": (10, "day"), "보름": (15, "day"), "일주일": (1, "week"),
    "반년": (6, "month"), "a minute": (1, "minute"), "an hour": (1, "hour"), "half an hour": (30, "minute"),
    "a day": (1, "day"), "a week": (1, "week"), "a month": (1, "month"), "a year": (1, "year"),
    "a decade": (10, "year"), "a century": (100, "year"), "noon": (12, ""), "midnight": (12, ""),
} | {word: (number, "") for word, number in ORDINALS.items()}  # fmt: skip
_HINT = re.compile(
    rf"\b(?:{'|'.join(sorted(_HINTS, key=len, reverse=True))})(?![a-z])|½|\b[a-z]+ (?:I{{1,3}}|IV|V)(?=[ab]?\b)", re.I
)


def scan(text: str, vocabulary: Vocabulary) -> list[Quantity]:
    """Every number of a folded text whose dates, citations and list marks are blanked out."""
    found: list[Quantity] = []
    backwards, at, last = text[::-1], 0, -1
    while match := _START.search(text, at):
        start = match.start()
        if match.lastgroup == "digits":
            quantity, at = _from_digits(text, backwards, start, last, vocabulary)
        else:
            quantity = _from_words(text, backwards, start, last, vocabulary)
            at = quantity.end if quantity else match.end()
        if quantity:
            found.append(quantity)
            last = quantity.end
    _share_units(text, found)
    return found


def hints(text: str, vocabulary: Vocabulary) -> list[Quantity]:
    """Words of the evidence that an answer may restate as a number."""
    found = []
    for match in _SPACED.finditer(text):
        window = group_digits(text[match.start() : match.end() + 24])
        for quantity in scan(window, vocabulary)[:1]:
            found.append(replace(quantity, start=match.start(), end=match.start() + quantity.end, role="hint"))
    for match in _HINT.finditer(text):
        word, _, numeral = match[0].rpartition(" ")
        if numeral in ROMAN:
            found.append(Quantity(*match.span(), Decimal(ROMAN[numeral]), ONE, noun=word.lower(), role="name"))
        elif hint := _HINTS.get(match[0].lower()):
            found.append(Quantity(*match.span(), Decimal(hint[0]), ONE, role="hint"))
            found[-1].noun = ORDINAL if match[0].lower() in ORDINALS else ""
            if unit := vocabulary.unit(hint[1]):
                found[-1].unit, found[-1].size = unit.base, unit.size
    return found


def group_digits(text: str) -> str:
    """Read '41 500' in an answer as one number. In evidence it may be two cells, so there it is both."""
    return _SPACED.sub(lambda match: match[0].replace(" ", ","), text)


def compounds(text: str, quantities: list[Quantity]) -> list[Quantity]:
    """The sums of amounts written in two units, such as '1 hour 30 minutes' and '12 euros and 50 cents'."""
    return [
        replace(left, end=right.end, number=left.number + right.number * right.size / left.size, role="hint")
        for left, right in pairwise(quantities)
        if right.size < left.size and (left.unit == right.unit or (left.money and right.money))
        if text[left.end : min(right.start, left.end + 8)].strip(" ,") in ("", "and")
    ]


def _from_digits(
    text: str, backwards: str, start: int, last: int, vocabulary: Vocabulary
) -> tuple[Quantity | None, int]:
    before = surroundings(vocabulary).before.match(backwards, len(text) - start)
    previous = text[start - 1] if start else " "
    money = bool(before and before["currency"])
    joined = previous in "-_" and start > 1 and text[start - 2].isascii() and text[start - 2].isalpha()
    glued = previous.isascii() and previous.isalpha() and not (previous == "x" and last >= start - 1)
    numeral = read_digits(text, start, money=money)
    if numeral and joined and text[start - 2].islower() and read_unit(text, numeral.end, vocabulary):
        joined = False
    if numeral and before and (money or not (glued or (joined and last != start - 1) or _CODE.match(text, start))):
        quantity = _surround(text, start, last, numeral, before, vocabulary)
        if not (quantity.unit or quantity.scale > 1) or previous == "제":
            _classify(text, backwards, quantity, vocabulary)
        elif quantity.unit == "%" and _LEVEL.match(text, quantity.end):
            quantity.role, quantity.noun = "name", "confidence level"
        elif quantity.number == 1 and quantity.unit == "s" and _EACH.match(text, quantity.end):
            quantity.role = "soft"
        return quantity, quantity.end
    rest = _IDENTIFIER.match(text, start)
    end = max(*(match.end() for match in (rest, _CODE.match(text, start)) if match), start + 1)
    if numeral and joined and _is_year(text, start, end) and text[start - 2].islower():
        return Quantity(start, end, numeral.number, ONE, role="year"), end
    return None, end


def _from_words(text: str, backwards: str, start: int, last: int, vocabulary: Vocabulary) -> Quantity | None:
    hangul = korean.is_hangul(text[start])
    numeral = read_korean(text, start) if hangul else read_english(text, start)
    before = surroundings(vocabulary).before.match(backwards, len(text) - start)
    if numeral is None or before is None:
        return None
    if part := _PART.match(text, numeral.end):
        parts = {"half": 2, "quarter": 4}.get(part[1]) or ORDINALS[part[1]]
        if numeral.number < parts and (
            part[1] != "quarter" or text[part.start()] == "-" or text.startswith(" of", part.end())
        ):
            return Quantity(
                start,
                part.end(),
                100 * numeral.number / parts,
                Decimal(5),
                unit="%",
                role="amount" if text.startswith(" of", part.end()) else "hint",
            )
    quantity = _surround(text, start, last, numeral, before, vocabulary)
    if hangul:
        spaced = text[numeral.end : numeral.end + 1] == " "
        if not quantity.written or (not spaced and numeral.end - start < 2) or text[start] + quantity.written == "만일":
            return None
        if quantity.number == 1 or quantity.written in (
            "가지",
            "도",
            "예",
            "정",
            "부",
            "대",
            "일",
            "분",
            "장",
            "점",
            "표",
        ):
            quantity.role = "soft"
    elif not quantity.unit:
        _count(text, quantity, vocabulary)
        if quantity.number <= 10 and (quantity.number < 2 or quantity.noun not in vocabulary.terms["counted"]):
            quantity.role = "soft"
    elif quantity.number == 1 and quantity.unit == "s":
        quantity.role = "soft"
    return quantity


def _surround(
    text: str, start: int, last: int, numeral: Numeral, before: re.Match[str], vocabulary: Vocabulary
) -> Quantity:
    """Add the sign, currency, unit and bound that stand around a numeral."""
    quantity = Quantity(start, numeral.end, numeral.number, numeral.step, numeral.scale)
    if before["currency"] and len(text) - before.end("currency") >= last:
        code = vocabulary.signs.get((before["code"] or "")[::-1])
        quantity.unit, quantity.money = (code or vocabulary.signs[before["currency"][::-1]]).base, True
        quantity.start = len(text) - before.end("code" if code else "currency")
    if side := "inner" if before["inner"] else "outer" if before["outer"] else "":
        _sign(text, quantity, before[side], len(text) - before.end(side), last, numeral)
    if before["bound"]:
        quantity.bound = vocabulary.bounds.get(before["bound"][::-1].lower(), "")
    if text[quantity.end : quantity.end + 1] in ("여", "+") and not text[quantity.end + 1 : quantity.end + 2].isdigit():
        quantity.bound = "odd" if text[quantity.end] == "여" else "at_least"
        quantity.end += 1
    elif "여" in text[start : numeral.end]:
        quantity.bound = "odd"
    if measure := read_unit(text, quantity.end, vocabulary):
        unit, money = measure.unit, bool(measure.unit and measure.unit.base in vocabulary.currencies)
        if measure.name == "주" and quantity.number >= 1000:
            quantity.end, quantity.noun, quantity.counter = measure.end, "share", "thing"
        elif unit and (not quantity.money or (money and unit.size == 1)):
            specific = quantity.unit if quantity.money and unit.base == "$" else unit.base
            quantity.unit, quantity.size, quantity.money, quantity.per = specific, unit.size, money, measure.per
            quantity.end, quantity.written = measure.end, measure.name
        elif measure.counter and not quantity.money:
            quantity.end, quantity.written = measure.end, measure.name
            quantity.noun, quantity.counter = measure.name, measure.counter
    if after := surroundings(vocabulary).after.match(text, quantity.end):
        quantity.bound = vocabulary.bounds_after[after[1]]
    if quantity.scale > 1 and not (quantity.unit or quantity.noun):
        _count(text, quantity, vocabulary)
    return quantity


def _sign(text: str, quantity: Quantity, mark: str, at: int, last: int, numeral: Numeral) -> None:
    if mark == "(":
        if text[numeral.end : numeral.end + 1] == ")" and not numeral.spelled:
            quantity.sign = "("
            closed = read_digits(
                text[at + 1 : numeral.end].lstrip("$€£₩¥") + text[numeral.end + 1 :][:16], 0, money=False
            )
            scaled = closed if closed and closed.scale > numeral.scale else None
            if scaled:
                quantity.number, quantity.step, quantity.scale = scaled.number, scaled.step, scaled.scale
            if scaled or text.startswith(("%", " %"), numeral.end + 1) or at >= quantity.start:
                quantity.start, quantity.end, quantity.sign = min(at, quantity.start), numeral.end + 1, "-"
                quantity.end = numeral.end + 1 + (len(text[numeral.end + 1 :][:16].split()[0]) + 1 if scaled else 0)
        return
    previous = text[at - 1] if at else "\n"
    ranged = last >= 0 and at - last < 2 and (at == last or text[at + 1] == " ")
    if len(mark) > 1 or (
        not ranged and (at >= quantity.start or previous in " \n\t([|:=~<>≤≥,/" or korean.is_hangul(previous))
    ):
        if text[max(at - 2, 0) : at] != "+/":
            quantity.sign = "+" if mark == "+" else "(" if previous == "\n" and mark == "-" and at else "-"
        quantity.start = min(at, quantity.start)


def _is_year(text: str, start: int, end: int) -> bool:
    return end - start == 4 and text[start:end].isdigit() and 1500 <= int(text[start:end]) <= 2099


def _count(text: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """Note what a number counts: the first plural among the next words, or the Korean word written against it."""
    among = _AMONG.match(text, quantity.end)
    match = _WORDS_AFTER.match(text, among.end() if among else quantity.end)
    for written in filter(None, match.groups() if match else ()):
        word = vocabulary.word(written)
        if korean.is_hangul(written):
            if text[quantity.end] != " " and not korean.ENDING.fullmatch(written):
                quantity.noun = word.key
            return
        if not word.terms and word.key not in vocabulary.terms["discourse"]:
            return
        if word.text in _PLURALS or (word.key != word.text and "'" not in word.text):
            quantity.noun = word.terms[-1] if word.terms else word.key
            quantity.counter = vocabulary.counters.get(quantity.noun, "")
            return


def _classify(text: str, backwards: str, quantity: Quantity, vocabulary: Vocabulary) -> None:
    """Tell a count from a name, a rank, a fraction or a year."""
    start, end = quantity.start, quantity.end
    if fraction := _FRACTION.match(text, end):
        if quantity.number:
            quantity.number, quantity.step = 100 * int(fraction[1]) / quantity.number, Decimal(2)
            quantity.end, quantity.unit = fraction.end(), "%"
        return
    following = _WORDS_AFTER.match(text, end)
    attached = following[1] if following and following.start(1) == end else ""
    rank = next((attached[:n] for n in (2, 1) if korean.is_hangul(attached) and "rank" in vocabulary.word(attached[:n]).cues and korean.ENDING.fullmatch(attached, n)), "")  # fmt: skip
    if rank or text[start - 1 : start] == "제":
        quantity.role, quantity.noun = (
            "name",
            {"상": "phase", "형": "type", "번째": ORDINAL, "등급": "grade"}.get(
                rank, rank or quantity.written or attached[:1]
            ),
        )
        quantity.end, quantity.unit = end + len(rank), ""
        return
    if text[end : end + 1].isascii() and text[end : end + 1].isalpha() and (rest := _IDENTIFIER.match(text, end)):
        quantity.role, quantity.end = "name", rest.end()
        quantity.noun = ORDINAL if _ORDINAL.match(text, end) else rest[0].lower()
        return
    if not quantity.counter:
        _count(text, quantity, vocabulary)
    before = _WORD_BEFORE.match(backwards, len(text) - start)
    written = before[2][::-1] if before and (before[1].strip() != "." or before[2][::-1] in ("No", "Fig")) else ""
    word, counted = vocabulary.word(written or "the"), quantity.noun in vocabulary.terms["counted"]
    whole = quantity.step == 1 and "," not in text[start:end]
    if _AGE.match(text, start) and text[max(0, start - 24) : start - 2].rpartition(" ")[2].istitle():
        quantity.unit, quantity.size, quantity.implied = "s", vocabulary.units["years"].size, True
    elif _is_year(text, start, end) and not (
        counted or quantity.written or text[max(start - 2, 0) : start].strip().endswith("=")
    ):
        quantity.role = "year" if "label" not in word.cues else "name"
        quantity.noun = quantity.noun if quantity.role == "year" else word.key
    elif "place" in word.cues and not quantity.written and (written[0].isupper() or not counted):
        quantity.role, quantity.noun = "name", "place"
    elif (
        "label" in word.cues
        and not quantity.written
        and (written[0].isupper() or not (counted or quantity.noun) or word.key in ("type", "grade", "phase", "stage"))
        and (whole or word.key == "version")
    ):
        quantity.role, quantity.noun = "name", word.key
    elif (
        whole
        and before
        and written[:1].isupper()
        and word.terms
        and not word.metric
        and not counted
        and (written.isupper() or before[3].strip().isalnum())
        and len(written) > 1
    ):
        quantity.role, quantity.noun = "soft", word.key
    elif (
        quantity.noun in vocabulary.terms["discourse"]
        or (quantity.number == 1 and text.startswith("당", end))
        or text[end : end + 5] == "-word"
        or text[max(start - 4, 0) : start] == "per "
        or (not quantity.noun and _ACRONYM.match(text, end))
    ):
        quantity.role = "soft"


def _share_units(text: str, quantities: list[Quantity]) -> None:
    """In '2 to 4 hours', '$1.7-1.8 billion' and '10, 30 and 100 mg', what is written once holds for each."""
    listed = False
    for right, left in pairwise(reversed(quantities)):
        join = _JOIN.fullmatch(text, left.end, right.start) if right.start - left.end < 12 else None
        word = join[1] if join else ""
        ranged = word in ("-", "~", "to", "through", "내지", "±", "+/-")
        listed = bool(word) and (word != "," or listed or text[right.end : right.end + 1] == ",") and not ranged
        if not (ranged or listed):
            continue
        if left.role == "name" and not right.unit and right.role != "year" and right.scale == 1:
            if right.step == 1 and (
                left.noun == "place" or (word != "," and (not right.noun or right.number == left.number + 1))
            ):
                right.role, right.noun = "name", left.noun
        elif right.role == "name" and not left.unit and word in ("/", "~", "-") and left.role != "year":
            left.role, left.noun = "name", right.noun
        elif left.role == "year":
            if word in ("-", "/", "~") and right.end - right.start == 2 and not right.unit:
                right.number, right.role = left.number // 100 * 100 + right.number, "year"
            elif ranged and right.unit and right.scale == 1 and left.number < right.number < 3 * left.number:
                left.role = "amount"
                _share(left, right, word)
        elif right.role in ("amount", "soft") and left.role != "name":
            _share(left, right, word)


def _share(left: Quantity, right: Quantity, word: str) -> None:
    if left.money and not right.unit and word in ("-", "~", "to", "±", "+/-") and not right.noun:
        right.unit, right.money = left.unit, True
    if left.noun or (left.unit and left.unit != right.unit) or (right.money and not left.money and not right.written):
        return
    bare = right.number / right.scale
    if (
        left.scale == 1 < right.scale
        and not left.written
        and bare / 50 <= left.number <= bare * (1 if word in "-~" else 8)
    ):
        left.number, left.step, left.scale = left.number * right.scale, left.step * right.scale, right.scale
    if not left.unit and (left.scale == right.scale or left.scale > 1):
        left.unit, left.size, left.money, left.noun = right.unit, right.size, right.money, right.noun
        left.counter, left.role = right.counter, right.role if left.role == "amount" or right.unit else left.role
