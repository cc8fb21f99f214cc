"""Answer cases as one arm does: its system prompt, then its guards in a fixed order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.backends.examples import encode_prompts
from harness.data.case import Case, Message
from harness.files import code_digest
from harness.generation.decoding import Completion, DecodeJob
from harness.generation.local import LocalGenerator
from harness.guards.confidence import number_confidence, surviving
from harness.guards.contrastive import contrast, disturb
from harness.guards.grounded.decoding import Grounded
from harness.guards.guardrail import rewriting as guardrail
from harness.guards.settings import GuardSettings
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier
from harness.guards.verify import withhold
from harness.scoring import Vocabulary, load_vocabulary

TRACES = ("original_output", "answered_by", "withdrawn", "number_confidence")
"""The fields in which a row records what guards did to it."""


def with_system(messages: Sequence[Message], system: str | None) -> tuple[Message, ...]:
    if system is None:
        return tuple(messages)
    rest = tuple(turn for turn in messages if turn["role"] != "system")
    return (Message(role="system", content=system), *rest) if system else rest


def answer_cases(
    generator: LocalGenerator,
    cases: Sequence[Case],
    system: str | None = None,
    guards: GuardSettings | None = None,
    vocabulary: Vocabulary | None = None,
) -> list[Case]:
    """The cases with their `output` and `finish_reason`. Their messages stay as given, whatever the model was shown.

    Guards leave alone the cases that are not `grounded`, since a calculation's answer is not in its input.
    """
    guards, vocabulary = guards or GuardSettings(), vocabulary or load_vocabulary([])
    shown = [replace(case, messages=with_system(case.messages, system)) for case in cases]
    if guards.guardrail:
        shown = [guardrail.wrap(case) if case.grounded else case for case in shown]
    verifiers = [Verifier(case, vocabulary) for case in shown]
    answers = spares = _generate(generator, verifiers, guards)
    if guards.consult_base and generator.lora:
        # All cases are asked, so that these are the very answers of the base arm, and come from its cache.
        spares = _generate(
            replace(generator.with_adapter(None), title=f"{generator.title} (base model)"), verifiers, guards
        )
    return [_guarded(*parts, guards) for parts in zip(cases, verifiers, answers, spares, strict=True)]


def _generate(generator: LocalGenerator, verifiers: Sequence[Verifier], guards: GuardSettings) -> list[Case]:
    """The model's own answers, under the guards that act on its tokens."""
    cases, spelling = [verifier.case for verifier in verifiers], TokenText(generator.base.encoder)
    prompts = [[prompt] for prompt in encode_prompts(generator.base, cases)]
    steering: dict[str, Any] = {}
    if guards.contrastive:
        disturbed = encode_prompts(generator.base, [disturb(case, guards.disturbance) for case in cases])
        prompts = [
            [*own, other] if case.grounded else own for case, own, other in zip(cases, prompts, disturbed, strict=True)
        ]
        steering["contrastive"] = [guards.alpha, guards.plausibility]
    if guards.grounded:
        words = {verifier.vocabulary.key for verifier in verifiers}
        steering["grounded"] = [
            *words,
            code_digest("scoring"),
            *([case.grounded, case.evidence, case.markers] for case in cases),
        ]
    jobs = [
        _job(
            DecodeJob(own, probabilities=guards.confidence, name=verifier.case.id),
            verifier,
            guards,
            spelling,
            generator,
        )
        for own, verifier in zip(prompts, verifiers, strict=True)
    ]
    answers = generator.decode(jobs, steering or None)
    return [_written(case, answer, guards, spelling) for case, answer in zip(cases, answers, strict=True)]


def _job(
    plain: DecodeJob, verifier: Verifier, guards: GuardSettings, spelling: TokenText, generator: LocalGenerator
) -> DecodeJob:
    if not verifier.case.grounded:
        return plain
    if guards.contrastive:
        plain = replace(plain, processors=[lambda _, logits: [contrast(logits, guards.alpha, guards.plausibility)]])
    if guards.grounded:
        plain = replace(plain, sampler=Grounded(verifier, spelling, generator.settings.max_tokens))
    return plain


def _written(case: Case, answer: Completion, guards: GuardSettings, spelling: TokenText) -> Case:
    text = spelling.encoder.decode(answer.tokens)
    traces: dict[str, Any] = {}
    if answer.withdrawn:
        traces["withdrawn"] = [spelling.encoder.decode(tokens).strip() for tokens in answer.withdrawn]
    if guards.confidence and case.grounded:
        traces["number_confidence"] = number_confidence(text, answer, spelling, guards.threshold)
    return replace(case, output=text, finish_reason=answer.finish_reason, extra=traces)


def _guarded(case: Case, verifier: Verifier, answer: Case, spare: Case, guards: GuardSettings) -> Case:
    """The stored row, after the guards that act on whole texts. `spare` is the base model's answer."""
    extra = {key: value for key, value in case.extra.items() if key not in TRACES}
    original = answer.output or ""
    if case.grounded and guards.route != "off":
        fails = guards.route == "fallback" and verifier.faults(original, answer.finish_reason)
        if fails or (guards.route == "condition" and verifier.evidence.condition == "S0"):
            answer = spare
        extra["answered_by"] = "base" if answer is spare else "adapter"
    text = answer.output or ""
    if case.grounded and guards.guardrail:
        text = guardrail.finish(case, text, verifier.vocabulary)
    if case.grounded and guards.verify != "off":
        others = (spare.output or "") if guards.verify == "hybrid" and answer is not spare else ""
        if others and guards.guardrail:
            others = guardrail.finish(case, others, verifier.vocabulary)
        text = withhold(verifier, text, answer.finish_reason, others)
    if text != original:
        extra["original_output"] = original
    extra |= answer.extra
    if "number_confidence" in extra:
        extra["number_confidence"] = surviving(extra["number_confidence"], answer.output or "", text)
    return replace(case, output=text, finish_reason=answer.finish_reason, extra=extra)
