"""Numbers in digits: their grouping, decimal mark, exponent and fraction, and the scale word after them."""

import re
from decimal import Decimal

from harness.scoring.languages import LANGUAGES
from harness.scoring.languages.base import Numeral
from harness.scoring.parse.text import SUPERSCRIPTS

ONE = Decimal(1)
SCALES = {name: scale for language in LANGUAGES for name, scale in language.scales.items()}
ORDINALS = {name: number for language in LANGUAGES for name, number in language.ordinals.items()}
ROMAN = {"I": 1, "II": 2, "III": 3, "IV": 4, "V": 5}
_VULGAR = {"½": "0.5", "¼": "0.25", "¾": "0.75", "⅓": "0.33", "⅔": "0.67", "⅛": "0.125"}

_WITH_COMMA = (
    r"(?<!,)(?:(?:[0-9]{1,3}(?:\.[0-9]{3}){1,6}|0),[0-9]++(?!,[0-9])|[1-9][0-9]{0,2}(?:\.[0-9]{3}){2,6}(?![.,]?[0-9])"
    r"|(?:[0-9]{1,3}(?:[ ,][0-9]{3}){1,6}|[0-9]++),(?:[0-9]{1,2}|(?!19|20)[0-9]{4})"
    r"(?=[%€°)a-zA-Z]| (?!and |or |&)|[.;](?![0-9])|, |(?:(?<=[ €][0-9],..)|(?<=[ €][0-9]{2},..)"
    r"|(?<=[ €][0-9],.)|(?<=[ €][0-9]{2},.))(?:\n|$)))"
)
"""A comma is the decimal mark where it cannot be grouping digits, and does not part cells or the items of a list."""
_WITH_POINT = (
    r"(?:[0-9]{1,3}(?:[,_][0-9]{3}){1,12}|[0-9]{1,2}(?:,[0-9]{2}){1,6},[0-9]{3}"
    r"|[0-9]{1,3}(?: [0-9]{3}){0,3} 0[0-9]{2}(?: [0-9]{3}){0,3}|[0-9]++)(?![0-9])(?:\.[0-9]++)?|\.[0-9]++"
)
_POWER = r"10(?:\^\(?([-+]?[0-9]{1,2})\)?|(⁻?[⁰¹²³⁴-⁹]{1,2}))"
_NUMBER = re.compile(
    rf"(?:(?=10[\^⁻⁰¹²³⁴-⁹])|({_WITH_COMMA})|({_WITH_POINT}))(?:[eE]([-+]?[0-9]{{1,2}})(?![A-Za-z0-9])"
    rf"|(?: ?[x×*·] ?|(?<![0-9])){_POWER}| ?([{''.join(_VULGAR)}])|[ -]([1357])/([248])(?![0-9/]))?"
)
_SHARE = re.compile(r"(?:(?=1/[2-5])|(?=2/[35])|(?=[34]/5|3/4))(.)/(.)(?= of (?!an? ))")
_PART = re.compile(
    rf"[{''.join(_VULGAR)}]|([1-7])/([2348])(?=\"|″|[ -]?(?:cup|tsp|tbsp|teaspoon|tablespoon|inch|pound|lb|oz"
    r"|ounce|mile|hour|tablet|of ))"
)


def read_digits(text: str, start: int, *, money: bool) -> Numeral | None:
    """The number whose digits begin at `start`, with its scale. None where it is too long to be an amount."""
    if part := _SHARE.match(text, start):
        return Numeral(part.end(), round(100 * Decimal(part[1]) / Decimal(part[2]), 1), Decimal(5), unit="%")
    if part := _PART.match(text, start):
        share = Decimal(_VULGAR[part[0]]) if part[0] in _VULGAR else round(Decimal(part[1]) / Decimal(part[2]), 3)
        return Numeral(part.end(), share, Decimal("0.01"))
    match = _NUMBER.match(text, start)
    if match is None or not 0 < match.end() - start <= 48:
        return None
    with_comma, with_point, exponent, power, raised, vulgar, numerator, denominator = match.groups()
    digits = with_point or "1"
    if with_comma:
        whole, _, decimals = with_comma.rpartition(",") if "," in with_comma else (with_comma, "", "")
        digits = f"{whole.replace('.', '')}.{decimals}"
    number = Decimal(digits if digits.isdigit() else digits.replace(",", "").replace(" ", ""))
    step = ONE.scaleb(-len(digits.partition(".")[2])) if "." in digits else ONE
    if power := exponent or power or raised:
        scale = ONE.scaleb(int(power.translate(SUPERSCRIPTS)))
        return Numeral(match.end(), number * scale, step * scale, scale)
    if vulgar or numerator:
        number += Decimal(_VULGAR[vulgar]) if vulgar else Decimal(numerator) / Decimal(denominator)
        step = Decimal("0.01")
    return with_scale(text, Numeral(match.end(), number, step), money=money)


def with_scale(text: str, numeral: Numeral, *, money: bool) -> Numeral:
    for language in LANGUAGES:
        if scaled := language.read_scale(text, numeral, money=money):
            return scaled
    return numeral
