"""Preference pairs: a model's faulty answer, and the same answer with the least that the verifier had to change."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.backends.examples import encode_prompts
from harness.data.case import Case
from harness.data.score import score_case
from harness.generation.decoding import DecodeJob, Sampler
from harness.generation.local import LocalGenerator
from harness.generation.protocol import answered
from harness.guards.grounded.repairs import Repairs
from harness.guards.verifier import Verifier, sentence_at, within
from harness.scoring import Check, Vocabulary
from harness.synthesis.examples import is_usable
from harness.synthesis.extractive import statements, terms_in
from harness.synthesis.settings import TeachSettings

MOST_CORRECTIONS = 12
MIN_P = 0.02
"""Tokens with less than this share of the best one's probability are never drawn: they are not the model's mistakes."""


def sample_answers(student: LocalGenerator, cases: Sequence[Case], settings: TeachSettings, seed: int) -> list[Case]:
    """The model's answers at the teaching temperature. Each token's draw depends on the seed and its place alone."""

    def sampler(row: int) -> Sampler:
        def draw(tokens: Sequence[int], logits: np.ndarray) -> int:
            likely = np.flatnonzero(logits >= logits.max() + math.log(MIN_P))
            noise = np.random.default_rng([seed, row, len(tokens)]).gumbel(size=len(likely))
            return int(likely[(logits[likely] + settings.temperature * noise).argmax()])

        return draw

    cases = [replace(case, output=None, reference=case.target) for case in cases]
    if not settings.temperature:
        return student.generate(cases)
    prompts = enumerate(zip(cases, encode_prompts(student.base, cases), strict=True))
    jobs = [DecodeJob([prompt], sampler=sampler(row), stop_loops=True, name=case.id) for row, (case, prompt) in prompts]
    completions = student.decode(jobs, {"temperature": settings.temperature, "min_p": MIN_P, "seed": seed})
    return [
        answered(case, student.base.encoder.decode(completion.tokens), completion.finish_reason)
        for case, completion in zip(cases, completions, strict=True)
    ]


def preference_pairs(answers: Sequence[Case], vocabulary: Vocabulary) -> list[Case]:
    """A row for each answer that is not usable, with it as `rejected`. Past mending, its target is chosen."""
    pairs = []
    for answer in answers:
        if answer.output and score_case(answer, vocabulary).outcome != "usable":
            corrected = correct(answer, vocabulary)
            chosen = corrected if is_usable(answer, corrected, vocabulary) else answer.reference
            if chosen and chosen != answer.output:
                pairs.append(replace(answer, output=None, finish_reason=None, reference=chosen, rejected=answer.output))
    return pairs


def correct(answer: Case, vocabulary: Vocabulary) -> str | None:
    """The answer with each faulty span, or else its sentence, replaced from the evidence. None if one cannot be.

    Nothing is only deleted, since that would teach a model to say less.
    """
    verifier, text = Verifier(answer, vocabulary), answer.output or ""
    if answer.finish_reason not in (None, "stop"):
        return None
    for _ in range(MOST_CORRECTIONS):
        if not (faults := verifier.faults(text)):
            return text
        for start, new, end in _replacements(verifier, text, faults[0]):
            mended = text[:start] + new + text[end:]
            if not within(verifier.faults(mended), start, start + len(new)):
                text = mended
                break
        else:
            return None
    return None


def _replacements(verifier: Verifier, text: str, fault: Check) -> Iterator[tuple[int, str, int]]:
    """What could stand in place of a fault, the smallest change first: its start, its text and its end."""
    start, choices = Repairs(verifier).replacements(text, fault)
    for new in choices if start == fault.start else ():
        closing = len(text[fault.end :]) - len(text[fault.end :].lstrip(".,;:)]"))
        yield start, new, fault.end + closing
    sentence = sentence_at(text, fault.start)
    said, elsewhere = terms_in(sentence.text), text[: sentence.start] + text[sentence.end :]
    unsaid = [
        each
        for each in statements(verifier.case, verifier.vocabulary)
        if not each.header and each.text not in elsewhere
    ]
    for statement in sorted(unsaid, key=lambda each: -len(each.terms & said) / len(each.terms | said or "."))[:3]:
        yield sentence.start, statement.cited(), sentence.end
