"""The decision on each number and name of an answer."""

from harness.scoring.findings import Check, Kind
from harness.scoring.match.alignment import find_miscount, find_mix_up
from harness.scoring.match.arithmetic import derive, derive_from, time_between
from harness.scoring.match.equality import comparable, converted, equals, same_sign
from harness.scoring.match.evidence import Evidence
from harness.scoring.match.hints import list_lengths
from harness.scoring.parse.facts import Fact
from harness.scoring.parse.passage import Passage
from harness.scoring.parse.quantity import RELATIVE, Quantity, digits

OTHER_SIGN = "the evidence has this number with the other sign"


def check_number(
    passage: Passage, stated: Fact, supporters: list[Fact], companions: list[Fact], evidence: Evidence
) -> Check | None:
    """Judge one quantity. None where it is too slight to judge, as in 'two ways'."""
    quantity = stated.quantity

    def decide(kind: "Kind | None", reason: str, source: "Fact | None") -> Check:
        span = passage.plain.span(quantity.start, quantity.end)
        where = evidence.span(source.quantity) if source else None
        return Check("number", kind, span.start, span.end, span.text, quantity.reading, reason, where)

    if supporters:
        if quantity.role == "amount" and (mix_up := find_mix_up(stated, supporters, evidence)):
            others = [fact for fact in companions if all(fact is not source for source in supporters)]
            if len(others) > 1 and (derivation := derive_from(stated, others, others)):
                return decide("derived", derivation.reason, derivation.source)
            return decide("misbound", mix_up.reason, mix_up.source)
        source = max(supporters, key=lambda fact: len(fact.terms & stated.terms))
        return decide(None, _why_supported(source.quantity, quantity), source)
    if quantity.role == "hint" or (
        not passage.plain.text.startswith(("간", "동안", " 동안"), quantity.end) and _is_day(quantity, evidence)
    ):
        return None
    if derivation := derive(stated, companions, evidence):
        return decide("derived", derivation.reason, derivation.source)
    if between := time_between(stated, evidence):
        span = passage.plain.span(quantity.start, quantity.end)
        first, last = (evidence.span(date) for date in between)
        reason = f"not in the evidence, but the time from {first.text} to {last.text}"
        return Check("number", "derived", span.start, span.end, span.text, quantity.reading, reason, first)
    if quantity.noun and any(n == quantity.number and quantity.noun in key for key, n in evidence.keys.items()):
        return decide("derived", "not in the evidence, but the number of such records in it", None)
    if quantity.role == "soft" and not (_displaces(stated, evidence) or _uncounted(passage, stated, evidence)):
        return None
    if mix_up := find_miscount(stated, evidence):
        return decide("misbound", mix_up.reason, mix_up.source)
    nearest = evidence.nearest(quantity, stated.terms)
    kind: Kind = "L1" if quantity.money else "L3" if quantity.unit in RELATIVE else "L2"
    return decide(kind, _why_not(nearest.quantity, quantity) if nearest else "the evidence has no number", nearest)


def _uncounted(passage: Passage, stated: Fact, evidence: Evidence) -> bool:
    """Whether 'six horses' or 'in Leeds 450 marched' is a count that is neither in the evidence nor a list's length."""
    quantity, terms = stated.quantity, evidence.vocabulary.terms
    if quantity.number < 4 or not quantity.noun or quantity.noun in terms["discourse"] | terms["self"]:
        return False
    if quantity.text[0].isdigit():
        standard = passage.plain.text[max(0, quantity.start - 3) : quantity.start].isupper()
        return quantity.number > 10 and not standard and digits(quantity.number) not in evidence.digit_runs
    rest = passage.plain.text[quantity.end : stated.sentence.end]
    return not (":" in rest or quantity.number in evidence.list_lengths or quantity.number in list_lengths(rest))


def _displaces(stated: Fact, evidence: Evidence) -> bool:
    """Whether the evidence counts the same thing, and gets another number. Short evidence leaves less doubt."""
    quantity = stated.quantity
    others = evidence.names.get(quantity.noun, {})
    if quantity.noun in evidence.vocabulary.terms["discourse"] or quantity.number in others:
        return False
    short = len(evidence.passage.sentences) <= 4
    if others and (quantity.number > 20 or (short and quantity.number != 1)):
        return True
    if short and quantity.unit == "s" and not quantity.written.isascii():
        return any(fact.quantity.unit == "s" for fact in evidence.related(stated.terms))
    for fact in evidence.related(stated.terms) if quantity.noun or quantity.unit else ():
        other = fact.quantity
        if comparable(other, quantity) and other.size == quantity.size and other.number <= 20:
            shared = len(fact.terms & stated.terms - {quantity.noun})
            same = other.noun == quantity.noun
            if (shared and (same or quantity.number > 2)) if short else (same and shared > 1):
                return True
    return False


def _is_day(quantity: Quantity, evidence: Evidence) -> bool:
    """Korean 17일 is a day of the month as well as a length of time."""
    return quantity.written == "일" and any(date.day == quantity.number for date in evidence.dates[:500])


def _why_supported(source: Quantity, stated: Quantity) -> str:
    if source.number == stated.number and source.size == stated.size:
        return "equal to the evidence" + (", in the unit of the table's heading" if source.implied else "")
    if stated.bound and not equals(source, stated):
        return "the evidence makes this bound true"
    if converted(source, stated) == stated.number:
        return "equal to the evidence after conversion"
    return "equal to the evidence within half a unit of the last digit shown"


def _why_not(source: Quantity, stated: Quantity) -> str:
    if source.number / source.scale == stated.number / stated.scale and source.scale != stated.scale:
        return f"the evidence has these digits at another scale: {source.reading}"
    if source.number == stated.number:
        if not comparable(source, stated) or source.size != stated.size:
            return f"the evidence has this number in another {'currency' if source.money else 'unit'}: {source.text}"
        if not same_sign(source, stated):
            return f"{OTHER_SIGN}: {source.text}"
    if stated.bound not in ("", "about") and comparable(source, stated):
        return f"the evidence does not bear out this bound; it has {source.text}"
    return f"not in the evidence; the nearest is {source.text}"
