"""Verify and withhold: no sentence with an unsupported number, date or citation reaches the reader."""

import re
from dataclasses import replace
from typing import Literal

from pydantic import Field

from harness.guards.phrases import PHRASES, phrases_for
from harness.guards.protocol import Draft, Guard
from harness.guards.verifier import Verifier, sentence_at, within
from harness.scoring import split_sentences
from harness.scoring.findings import Check

_REPEATED = re.compile(rf"({'|'.join(re.escape(own.withheld) for own in PHRASES.values())})(?:[\s*•-]+\1)+")


class Verify(Guard):
    verify: Literal["off", "withhold", "hybrid"] = Field(
        default="off",
        description="Replace a sentence with an unsupported number by a mark, or by the base model's sentence.",
    )

    @property
    def consults_scorer(self) -> bool:
        return True

    @property
    def consults_base(self) -> bool:
        return self.verify == "hybrid"

    def after(self, draft: Draft) -> Draft:
        spare = draft.base_answer.text if draft.base_answer and self.consults_base else ""
        return replace(draft, text=withhold(draft.verifier, draft.text, draft.finish_reason, spare))


def withhold(verifier: Verifier, text: str, finish_reason: str | None, spare: str = "") -> str:
    """Replace each faulty sentence by a verified one on the same subject from `spare`, or else by a mark."""
    mark = phrases_for(text).withheld
    spares = _verified(verifier, spare)
    while faults := [fault for fault in verifier.faults(text, finish_reason) if fault.subject != "claim"]:
        sentence = sentence_at(text, faults[0].start)
        before, after = text[: sentence.start], text[max(sentence.end, faults[0].end) :]
        chosen = mark
        for other in _on_subject(verifier, spares, text, faults[0]):
            if not within(verifier.faults(before + other + after), len(before), len(before) + len(other)):
                chosen = other
                spares.remove(other)
                break
        text = before + chosen + after
    return _REPEATED.sub(r"\1", text)


def _verified(verifier: Verifier, text: str) -> list[str]:
    """The finished sentences in which the scorer checked something, and found nothing."""
    checks = verifier.checks(text) if text else ()
    sentences = [sentence_at(text, span.end - 1) for span in split_sentences(text)]
    return [
        sentence.text
        for sentence in sentences
        if (own := within(checks, sentence.start, sentence.end))
        and not any(check.kind for check in own)
        and (sentence.end < len(text) or sentence.text.endswith((".", "]", ")")))
    ]


def _on_subject(verifier: Verifier, spares: list[str], text: str, fault: Check) -> list[str]:
    """The spare sentences that name the fault's subject and are not in the text yet, the most alike first."""
    subject = verifier.subject(text, fault.start)
    own = verifier.terms(sentence_at(text, fault.start).text)
    named = {other: verifier.terms(other) for other in spares if other not in text}
    fitting = [other for other, terms in named.items() if subject and terms.issuperset(subject.terms)]
    return sorted(fitting, key=lambda other: -len(own & named[other]) / len(own | named[other]))
