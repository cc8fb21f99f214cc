"""A quantity: a number with all that decides whether another number is the same."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from harness.scoring.parse.numerals import ONE

Role = Literal["amount", "soft", "hint", "name", "year"]
Tone = Literal["", "loss", "profit", "down"]
RELATIVE = ("%", "pp")
_BOUND_SIGNS = {"above": "> ", "at_least": "≥ ", "below": "< ", "at_most": "≤ ", "about": "~ ", "odd": "~ "}


@dataclass(slots=True)
class Quantity:
    start: int
    end: int
    number: Decimal
    """Its size in the unit as written, with the scale and without the sign: 3,800,000,000 for '-$3.8bn'."""
    step: Decimal
    """One unit of the last digit shown, in the same terms as `number`."""
    scale: Decimal = ONE
    unit: str = ""
    """The base unit or the currency: 'g', 'g/L', 's', '%', 'pp', 'EUR'. Empty for a count or a bare number."""
    size: Decimal = ONE
    """The written unit, in base units."""
    written: str = ""
    """The unit as written."""
    per: Decimal | None = None
    """For a rate such as mg/day, the length of its day, week or month."""
    money: bool = False
    sign: Literal["", "+", "-", "("] = ""
    """'(' is for parentheses, which mean a minus only in accounts."""
    tone: Tone = ""
    """The sign that the words around it give."""
    bound: str = ""
    """above, at_least, below, at_most, about, or odd (a little over, as in 400여)."""
    noun: str = ""
    """What it counts, or for a name the word that it goes with."""
    counter: str = ""
    """The kind of its Korean counter."""
    role: Role = "amount"
    """An amount needs support. A soft number ('two ways') and a name ('Phase 3') fail only where the evidence has
    another in their place. A hint ('a decade', 'half') can give support and needs none."""
    implied: bool = False
    """Whether its unit or scale came from a table's heading."""
    text: str = ""

    @property
    def value(self) -> Decimal:
        """The signed value in base units."""
        size = self.number if self.size is ONE else self.number * self.size
        return -size if self.sign == "-" else size

    @property
    def absolute(self) -> bool:
        return self.role == "amount" and self.unit not in RELATIVE

    @property
    def reading(self) -> str:
        """The value and its unit, equal for equal values."""
        if self.role == "name":
            return f"{self.noun} {digits(self.number)}".strip()
        bound = _BOUND_SIGNS.get(self.bound, "")
        if self.money:
            return f"{bound}{'USD' if self.unit == '$' else self.unit} {digits(self.value)}"
        if self.unit == "s":
            return f"{bound}{digits(self.value / self.size)} {_TIMES.get(int(self.size), self.written)}"
        unit, power = _FAMILIAR.get(self.unit, (self.unit, 0))
        return f"{bound}{digits(self.value.scaleb(power))}{'' if unit in ('', '%') else ' '}{unit}"


_FAMILIAR = {"g": ("mg", 3), "g/g": ("mg/kg", 6), "g/L": ("mg/L", 3), "g/m2": ("mg/m²", 3), "L": ("mL", 3)}
_TIMES = {1: "s", 60: "min", 3600: "h", 86400: "days", 604800: "weeks", 2629800: "months", 31557600: "years"}


def digits(value: Decimal) -> str:
    """Plain digits, without an exponent or needless zeros."""
    return f"{value.normalize():f}" if value else "0"
