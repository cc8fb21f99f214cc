"""Figures as people read them, the same in sentences, tables and the page."""

from harness.intervals import Estimate, Rate

MISSING = "–"


def percent(share: float | None) -> str:
    """One decimal, but never 0.0% for something that happened, nor 100.0% for something that did not always."""
    if share is None:
        return MISSING
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def points(change: float) -> str:
    return f"{change * 100:+.1f}".replace("-", "−") if round(change, 3) else "0.0"


def count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def counted(number: float, noun: str) -> str:
    return f"{count(number)} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return counted(round(seconds / 60), "minute") if seconds < 5400 else counted(round(seconds / 3600, 1), "hour")


def fraction(rate: Rate) -> str:
    return f"{count(rate.count)}/{rate.total:,}"


def interval(rate: Estimate) -> str:
    return f"[{percent(rate.low)}, {percent(rate.high)}]"


def with_interval(rate: Estimate | None) -> str:
    return f"{percent(rate.value)} {interval(rate)}" if rate else MISSING


def change_with_interval(change: Estimate) -> str:
    return f"{points(change.value)} [{points(change.low)}, {points(change.high)}]"


def p_value(p: float) -> str:
    """Three decimals, and more where rounding would hide which side of 0.05 it is on."""
    if p < 0.001:
        return "<0.001"
    return f"{p:.5f}" if round(p, 3) == 0.05 else f"{p:.3f}".rstrip("0").rstrip(".")


def p_equals(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"
