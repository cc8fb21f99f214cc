"""Data C, calculations with known answers."""

from decimal import ROUND_HALF_UP, Decimal
from random import Random
from typing import Any

from harness.data.finance.sectors import Sector


def _percent(part: int, whole: int) -> str:
    return f"{(Decimal(100 * part) / whole).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"


PROBLEMS = (
    ("Prior revenue", "Latest revenue", "the change in revenue, in percent", lambda a, b: _percent(b - a, a)),
    ("Revenue", "Operating income", "the operating margin, in percent", lambda a, b: _percent(b, a)),
    ("Revenue", "Cost of sales", "the gross margin, in percent", lambda a, b: _percent(a - b, a)),
    ("Operating cash flow", "Capital expenditure", "the free cash flow", lambda a, b: str(a - b)),
    ("Borrowings", "Cash", "the net debt", lambda a, b: str(a - b)),
)
"""The two lines of a table, what is asked, and the answer."""


def calculation(random: Random, sector: Sector, count: int) -> dict[str, Any]:
    problem = count % len(PROBLEMS)
    first, second, asked, solve = PROBLEMS[problem]
    a = random.randint(200, 2000)
    b = random.randint(a * 7 // 10, a * 3 // 2) if problem == 0 else random.randint(a // 10, a * 8 // 10)
    return {
        "subtask": "calculation",
        "instruction": f"Work out {asked}. Reply with the number alone.",
        "input": f"The {sector.company}, in USD million\n{first}: {a}\n{second}: {b}",
        "output": solve(a, b),
        "grounded": False,
    }
