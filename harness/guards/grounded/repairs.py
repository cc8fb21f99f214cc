"""What may be written in place of an unsupported number or citation.

The scorer passes any value of the evidence unless it has proof of a mix-up. That is too little for a value that the
guard puts there itself, so a replacement also needs proof that it is the value of the subject at hand.
"""

import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from itertools import takewhile

from harness.guards.verifier import Verifier, sentence_at, within
from harness.scoring import Check, Quantity, strip_citations, supporting_document
from harness.scoring.match.equality import comparable, converted
from harness.scoring.parse.quantity import digits
from harness.scoring.scorer import read_answer

MOST_FACTS = 4
SCALE_WORDS = {10**3: "thousand", 10**6: "million", 10**9: "billion", 10**12: "trillion"}
_PROSE = re.compile(r"(?:\[[^\[\]]+\] )?(?:[-*•] )?(\w.{0,300})\.")
_NUMERAL = re.compile(r"\d+(?:[.,]\d+)*")
_SCALED = re.compile(rf"{_NUMERAL.pattern}(?: (?:{'|'.join(SCALE_WORDS.values())}))?")


class Repairs:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier

    def hopeless_sign(self, text: str) -> str:
        """The currency sign that a text ends in, if no amount after it could be supported."""
        found = self._signs and self._signs.search(text)
        return found[0] if found else ""

    @cached_property
    def _signs(self) -> re.Pattern[str] | None:
        evidence = self.verifier.evidence
        signs = [
            re.escape(sign)
            for sign in sorted(evidence.vocabulary.signs)
            if (sign.isupper() or not sign.isalpha()) and len(sign) < 4 and sign not in evidence.text
        ]
        return re.compile(rf"(?<!\w)(?:{'|'.join(signs)})$") if evidence.condition == "S0" else None

    def replacements(self, text: str, fault: Check) -> tuple[int, list[str]]:
        """Where to rewrite the text, and each thing that the scorer accepts there."""
        if fault.kind == "citation":
            return self._citations(text, fault)
        if fault.subject != "number":
            return fault.start, []
        before, after = text[: fault.start], text[fault.end :]
        return fault.start, [
            new + _closing(text, fault.end)
            for new in dict.fromkeys(self._values(text, fault))
            if not within(self.verifier.faults(before + new + after), len(before), len(before) + len(new))
        ]

    def quotation(self, text: str, start: int) -> list[str]:
        """For the sentence that begins at `start`: the evidence's own on the same matter, if any is still unsaid."""
        evidence, before = self.verifier.evidence, text[:start]
        wanted = self.verifier.terms(text[start:]) & evidence.terms
        said = {check.source for check in self.verifier.checks(before) if check.subject == "number"}
        alike = [s for s in evidence.passage.sentences if 2 * len(s.terms & wanted) >= len(wanted) > 0 and not s.row]
        for sentence in sorted(alike, key=lambda sentence: -len(sentence.terms & wanted))[:MOST_FACTS]:
            found = _PROSE.fullmatch(" ".join(evidence.span(sentence).text.split()))
            if found and found[1] not in before:
                new = f"{found[1]} [{sentence.document}]." if sentence.document else f"{found[1]}."
                checks = within(self.verifier.checks(before + new), start, start + len(new))
                fresh = any(check.subject in ("number", "claim") and check.source not in said for check in checks)
                if fresh and not any(check.kind for check in checks):
                    return [new]
        return []

    def _citations(self, text: str, fault: Check) -> tuple[int, list[str]]:
        """The id of the document that bears the sentence out, for a wrong id or a number that the cited one lacks."""
        sentence = sentence_at(text, fault.start)
        checks = within(self.verifier.checks(text), sentence.start, sentence.end)
        cited = [check for check in checks if check.subject == "citation"]
        wrong = next((check for check in cited if check.start >= fault.start), None)
        if wrong is None:
            return fault.start, []
        bare = strip_citations(text[sentence.start : sentence.end], self.verifier.evidence.text)
        document = supporting_document(bare, self.verifier.evidence, self.verifier.request)
        new = wrong.text.replace(wrong.reading[1:-1], document or "")
        return wrong.start, [new + _closing(text, wrong.end)] if document and new != wrong.text else []

    def _values(self, text: str, fault: Check) -> Iterator[str]:
        evidence, subject = self.verifier.evidence, self.verifier.subject(text, fault.start)
        answer = read_answer(text, evidence)[0]
        spans = ((fact, answer.plain.span(fact.quantity.start, fact.quantity.end)) for fact in answer.facts)
        stated = next((fact for fact, span in spans if span.start == fault.start), None)
        if stated is None:
            return
        named = self.verifier.phrase(text, subject) if subject and not stated.quantity.noun else stated.terms
        change = stated.is_change
        fitting = [
            fact
            for fact in evidence.related(named)
            if fact.quantity.role == "amount"
            and comparable(fact.quantity, stated.quantity)
            and fact.terms >= named
            and fact.is_change == change
        ]
        overlaps = [len(fact.terms & stated.terms) for fact in fitting]
        best = [fact for fact, overlap in zip(fitting, overlaps, strict=True) if overlap == max(overlaps)]
        for fact in best[:MOST_FACTS]:
            yield from _spellings(fact.quantity, evidence.span(fact.quantity).text, stated.quantity, fault.text)


def _closing(text: str, end: int) -> str:
    """The punctuation after a span. Tokenizers join it to a bracket or a percent sign, so it is written with them."""
    return "".join(takewhile(".,;:)]".__contains__, text[end:]))


def _spellings(source: Quantity, given: str, stated: Quantity, written: str) -> Iterator[str]:
    """The source as the evidence gives it, and in the form that the model chose: its unit, scale and rounding."""
    if not source.implied:
        yield given
    size = converted(source, stated)
    if size is None or len(_NUMERAL.findall(written)) != 1:
        return
    sign = "-" if source.sign in ("-", "(") and not stated.sign else ""
    if source.scale in SCALE_WORDS and source.size == stated.size and written.isascii():
        yield sign + _SCALED.sub(f"{digits(source.number / source.scale)} {SCALE_WORDS[int(source.scale)]}", written)
    shown = size / stated.scale
    step = min(stated.step / stated.scale, Decimal(1).scaleb(shown.adjusted() - 1))
    yield sign + _NUMERAL.sub(digits((shown / step).to_integral_value(ROUND_HALF_UP) * step), written)
