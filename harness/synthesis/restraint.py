"""Restraint examples: copies of clean rows in which a figure is withheld, or the figures are changed."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.data.case import Case
from harness.data.splits.similar import plain
from harness.data.trimming import score_target
from harness.files import digest
from harness.scoring import Score, Span, Vocabulary, header_end, split_sentences
from harness.synthesis.augment import DIGITS, TRIES, vary_figures
from harness.synthesis.prompts import documents_of, edit_evidence


def restraint_examples(
    cases: Sequence[Case], kinds: Sequence[str], vocabulary: Vocabulary | None = None, seed: int = 0
) -> list[Case]:
    """At most one example of each kind ('withhold', 'change') for each clean row. Every one passes the scorer."""
    makers = {"withhold": _withheld, "change": _changed}
    examples, ids = [], {case.id for case in cases}
    for case in cases:
        if not (case.grounded and case.target) or case.excluded or case.prohibited or "restraint" in case.extra:
            continue
        score = score_target(case, vocabulary)
        if score.findings or not any(check.subject == "number" for check in score.checks):
            continue
        for kind in [kind for kind in makers if kind in kinds and f"{case.id}.{kind}" not in ids]:
            for made in makers[kind](case, score, vocabulary, random.Random(digest(seed, kind, case.id))):
                if (
                    made.evidence != case.evidence
                    and made.target != case.target
                    and not score_target(made, vocabulary).findings
                ):
                    examples.append(replace(made, id=f"{case.id}.{kind}", extra={**case.extra, "restraint": kind}))
                    break
    return examples


def _withheld(case: Case, score: Score, vocabulary: Vocabulary | None, rng: random.Random) -> Iterator[Case]:
    """Take out the evidence's sentences that hold a figure, and the answer's sentences that rested on them."""
    target = case.target or ""
    documents = "\n".join(documents_of(case).values()) or case.evidence
    stated = [check for check in score.checks if check.subject == "number" and check.source]
    for check in rng.sample(stated, min(TRIES, len(stated))):
        if not (digits := DIGITS.search(check.source.text if check.source else "")):
            continue
        figure = re.compile(rf"(?<![\d.,-]){re.escape(digits[0])}(?![.,]?\d)")

        def cut(text: str, figure: re.Pattern[str] = figure) -> str:
            return _without(text, [span for span in split_sentences(text) if figure.search(span.text)])

        made = edit_evidence(case, cut)
        if not cut(documents).strip() or figure.search(made.evidence):
            continue
        lost = _stems(case.evidence) - _stems(made.evidence)
        starts = [check.start, *(finding.start for finding in score_target(made, vocabulary).findings)]
        resting = [
            span
            for span in split_sentences(target)
            if any(span.start <= start < span.end for start in starts) or _stems(span.text) & lost
        ]
        answer = _without(target, resting)
        if answer and not _has_empty_section(answer, case.sections):
            yield replace(made, output=None, reference=answer)


def _stems(text: str) -> set[str]:
    """The beginnings of a text's longer words, which is enough to see that a sentence drew on another."""
    words = plain(text).split()
    return {word[:5] if word.isascii() else word[:2] for word in words if len(word) > (4 if word.isascii() else 1)}


def _without(text: str, sentences: Sequence[Span]) -> str:
    """The text less these sentences, and less any line that they leave empty. A note keeps its id while it has text."""
    for span in reversed(sentences):
        opens_line = text[span.start - 1 : span.start] in ("", "\n")
        header = header_end(span.text) if opens_line else 0
        before, after = text[: span.start + header] + " " * bool(header), text[span.end :].lstrip(" ")
        earlier, _, head = before.rpartition("\n")
        tail, _, later = after.partition("\n")
        if tail.strip() or re.search(r"[^\W\d]", head[header_end(head) :]):
            text = (before if tail.strip() else before.rstrip(" ")) + after
        elif header_end(head) and later.strip() and not header_end(later.lstrip()):
            text = before + later.lstrip()
        else:
            text = f"{earlier}\n{later}"
    return text.strip()


def _has_empty_section(text: str, sections: Sequence[str]) -> bool:
    names = {plain(section) for section in sections}
    is_heading = [plain(line) in names or line.startswith("#") for line in text.split("\n") if line.strip()]
    return any(this and following for this, following in zip(is_heading, [*is_heading[1:], True], strict=True))


def _changed(case: Case, score: Score, vocabulary: Vocabulary | None, rng: random.Random) -> Iterator[Case]:
    return (vary_figures(case, vocabulary, rng) for _ in range(TRIES))
