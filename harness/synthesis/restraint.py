"""Restraint examples: copies of clean rows in which a figure is withheld, or the figures are changed."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal
from itertools import permutations

from harness.data.case import Case
from harness.data.lint import lint_case
from harness.data.rows.blocks import parse_blocks
from harness.data.rows.regions import Region, evidence_region, text_of, with_text
from harness.data.rows.shapes import case_from_row
from harness.data.splits.similar import plain
from harness.files import digest
from harness.scoring import Quantity, Score, Span, Vocabulary, read_quantities, split_sentences

TRIES = 4
_DIGITS = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?", re.ASCII)
_NOTE_ID = re.compile(r"\[[^\[\]\n]{1,80}\] *")
_CONFIDENCE = re.compile(r" ?(?:CI\b|confidence|신뢰)", re.IGNORECASE)
_MOST_PAIRED = 40


def restraint_examples(
    cases: Sequence[Case], kinds: Sequence[str], vocabulary: Vocabulary | None = None, seed: int = 0
) -> list[Case]:
    """At most one example of each kind ('withhold', 'change') for each clean row. Every one passes the scorer."""
    makers = {"withhold": _withheld, "change": _changed}
    examples, ids = [], {case.id for case in cases}
    for case in cases:
        if not (case.grounded and case.target) or case.excluded or case.prohibited or "restraint" in case.extra:
            continue
        score = _score(case, vocabulary)
        if score.findings or not any(check.subject == "number" for check in score.checks):
            continue
        for kind in [kind for kind in makers if kind in kinds and f"{case.id}.{kind}" not in ids]:
            for made in makers[kind](case, score, vocabulary, random.Random(digest(seed, kind, case.id))):
                if (
                    made.evidence != case.evidence
                    and made.target != case.target
                    and not _score(made, vocabulary).findings
                ):
                    examples.append(replace(made, id=f"{case.id}.{kind}", extra={**case.extra, "restraint": kind}))
                    break
    return examples


def _score(case: Case, vocabulary: Vocabulary | None) -> Score:
    return lint_case(case, vocabulary).score


def _regions(case: Case) -> list[Region]:
    """Where the evidence stands in the messages: the documents, then any computed values."""
    blocks = parse_blocks(case.messages, case.markers)
    last = case.messages[-1]["content"]
    if not blocks and case.evidence.endswith(last):
        return [Region(len(case.messages) - 1, 0, len(last), 0)]
    documents = evidence_region(case)
    return [documents, *(Region(block.message, block.start, block.end, 0) for block in blocks[1:])] if documents else []


def _rewritten(case: Case, edit: Callable[[str], str]) -> Case:
    for region in sorted(_regions(case), reverse=True):
        case = replace(case, messages=with_text(case, region, edit(text_of(case, region))))
    return case


def _edit(case: Case, edit: Callable[[str], str], target: str) -> Case | None:
    """The case with its evidence edited, wherever that stands, and a new target. None where no evidence is left."""
    texts = [text_of(case, region) for region in _regions(case)]
    if not texts or not (documents := edit(texts[0])).strip():
        return None
    edited = _rewritten(case, edit)
    row = {"messages": list(edited.messages), "markers": list(case.markers)}
    evidence = documents if texts == [case.evidence] else case_from_row(row, case.place).evidence
    return replace(edited, evidence=evidence, output=target, reference=None)


def _withheld(case: Case, score: Score, vocabulary: Vocabulary | None, rng: random.Random) -> Iterator[Case]:
    """Take out the evidence's sentences that hold a figure, and the answer's sentences that rested on them."""
    target = case.target or ""
    stated = [check for check in score.checks if check.subject == "number" and check.source]
    for check in rng.sample(stated, min(TRIES, len(stated))):
        if not (digits := _DIGITS.search(check.source.text if check.source else "")):
            continue
        figure = re.compile(rf"(?<![\d.,-]){re.escape(digits[0])}(?![.,]?\d)")

        def cut(text: str, figure: re.Pattern[str] = figure) -> str:
            return _without(text, [span for span in split_sentences(text) if figure.search(span.text)])

        if not (made := _edit(case, cut, target)) or figure.search(made.evidence):
            continue
        lost = _stems(case.evidence) - _stems(made.evidence)
        starts = [check.start, *(finding.start for finding in _score(made, vocabulary).findings)]
        resting = [
            span
            for span in split_sentences(target)
            if any(span.start <= start < span.end for start in starts) or _stems(span.text) & lost
        ]
        answer = _without(target, resting)
        if answer and not _has_empty_section(answer, case.sections):
            yield replace(made, output=answer)


def _stems(text: str) -> set[str]:
    """The beginnings of a text's longer words, which is enough to see that a sentence drew on another."""
    words = plain(text).split()
    return {word[:5] if word.isascii() else word[:2] for word in words if len(word) > (4 if word.isascii() else 1)}


def _without(text: str, sentences: Sequence[Span]) -> str:
    """The text less these sentences, and less any line that they leave empty. A note keeps its id while it has text."""
    for span in reversed(sentences):
        opens_line = text[span.start - 1 : span.start] in ("", "\n")
        note = _NOTE_ID.match(text, span.start) if opens_line else None
        before, after = text[: note.end() if note else span.start], text[span.end :].lstrip(" ")
        earlier, _, head = before.rpartition("\n")
        tail, _, later = after.partition("\n")
        if tail.strip() or re.search(r"[^\W\d]", _NOTE_ID.sub("", head)):
            text = (before if tail.strip() else before.rstrip(" ")) + after
        elif _NOTE_ID.fullmatch(head) and later.strip() and not _NOTE_ID.match(later.lstrip()):
            text = before + later.lstrip()
        else:
            text = f"{earlier}\n{later}"
    return text.strip()


def _has_empty_section(text: str, sections: Sequence[str]) -> bool:
    names = {plain(section) for section in sections}
    is_heading = [plain(line) in names or line.startswith("#") for line in text.split("\n") if line.strip()]
    return any(this and following for this, following in zip(is_heading, [*is_heading[1:], True], strict=True))


def _changed(case: Case, score: Score, vocabulary: Vocabulary | None, rng: random.Random) -> Iterator[Case]:
    """Scale all absolute figures by one factor, which keeps their order and, but for rounding, their sums and ratios.

    Percentages shrink by that factor, unless one of them is such a ratio. Figures that the request names stay.
    """
    figures = read_quantities(case.evidence, vocabulary)
    request = _rewritten(case, lambda text: "")
    named = {digits for message in request.messages for digits in _DIGITS.findall(message["content"])}
    keep_shares = _holds_a_ratio(figures)
    for _ in range(TRIES):
        factor = Decimal(rng.randint(110, 150)) / 100

        def scale(text: str, factor: Decimal = factor) -> str:
            pieces, done = [], 0
            for figure in read_quantities(text, vocabulary):
                digits = _DIGITS.search(text, max(done, figure.start), figure.end)
                if figure.absolute:
                    stays = not figure.unit and figure.number < 1
                else:
                    stays = keep_shares or bool(_CONFIDENCE.match(text, figure.end))
                if digits and not stays and digits[0] not in named:
                    pieces += [
                        text[done : digits.start()],
                        _times(digits[0], factor if figure.absolute else 1 / factor),
                    ]
                    done = digits.end()
            return "".join([*pieces, text[done:]])

        made = _edit(case, scale, scale(case.target or ""))
        if made and _ranks(read_quantities(made.evidence, vocabulary)) == _ranks(figures):
            yield made


def _times(digits: str, factor: Decimal) -> str:
    """The product, written as the digits were."""
    if len(digits) > 20:
        return digits
    number = Decimal(digits.replace(",", ""))
    return format((number * factor).quantize(number, ROUND_HALF_UP), ",f" if "," in digits else "f")


def _holds_a_ratio(figures: Sequence[Quantity]) -> bool:
    """Whether a percentage is one figure's share of another, or the change between them."""
    amounts = [figure for figure in figures if figure.absolute and figure.number]
    if len(amounts) > _MOST_PAIRED:
        return True
    ratios = [100 * abs(a.value / b.value) for a, b in permutations(amounts, 2) if a.unit == b.unit]
    shares = [figure for figure in figures if not figure.absolute]
    return any(
        min(abs(ratio - share.number), abs(abs(ratio - 100) - share.number)) <= share.step / 2
        for share in shares
        for ratio in ratios
    )


def _ranks(figures: Sequence[Quantity]) -> list[int]:
    """Each figure's place among those of its unit: while these stay, so do 'rose' and 'within the limit'."""
    places = {key: place for place, key in enumerate(sorted({(figure.unit, figure.value) for figure in figures}))}
    return [places[figure.unit, figure.value] for figure in figures]
