"""Answer cases as one arm does: under its system prompt, and through its guards."""

from collections.abc import Sequence
from dataclasses import replace

from harness.backends.examples import encode_prompts
from harness.data.case import Case, Message
from harness.errors import HarnessError
from harness.generation.decoding import DecodeJob
from harness.generation.local import LocalGenerator, Request
from harness.generation.protocol import Generator, answered
from harness.guards.protocol import Draft, Guard, TokenGuard
from harness.guards.settings import GuardSettings
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier
from harness.scoring import Vocabulary, load_vocabulary


def with_system(messages: Sequence[Message], system: str | None) -> tuple[Message, ...]:
    if system is None:
        return tuple(messages)
    rest = tuple(turn for turn in messages if turn["role"] != "system")
    return (Message(role="system", content=system), *rest) if system else rest


def answer_cases(
    generator: Generator,
    cases: Sequence[Case],
    system: str | None = None,
    guards: GuardSettings | None = None,
    vocabulary: Vocabulary | None = None,
) -> list[Case]:
    """The cases with their `output`, `finish_reason` and `trace`. Their messages stay as given.

    Guards leave alone the cases that are not `grounded`, since a calculation's answer is not in its input.
    """
    guards, vocabulary = guards or GuardSettings(), vocabulary or load_vocabulary([])
    if not isinstance(generator, LocalGenerator) and guards.refusal_when_served:
        raise HarnessError(f"{generator.title}: {guards.refusal_when_served}.")
    active = guards.active
    verifiers = [Verifier(_shown(case, system, active), vocabulary) for case in cases]
    drafts = _generate(generator, cases, verifiers, active)
    if guards.consult_base and isinstance(generator, LocalGenerator) and generator.lora:
        # All cases are asked, so that these are the very answers of the base arm, and come from its cache.
        base = replace(generator.with_adapter(None), title=f"{generator.title} (base model)")
        answers = _generate(base, cases, verifiers, active)
        drafts = [replace(draft, base_answer=answer) for draft, answer in zip(drafts, answers, strict=True)]
    return [_delivered(draft, active) for draft in drafts]


def decoding_request(
    generator: LocalGenerator, cases: Sequence[Case], system: str | None, guards: GuardSettings, vocabulary: Vocabulary
) -> Request:
    """What `answer_cases` would ask of the generator, so that several arms can be decoded together beforehand."""
    active = guards.active
    verifiers = [Verifier(_shown(case, system, active), vocabulary) for case in cases]
    return _request(generator, verifiers, [guard for guard in active if isinstance(guard, TokenGuard)])


def _shown(case: Case, system: str | None, guards: Sequence[Guard]) -> Case:
    case = replace(case, messages=with_system(case.messages, system))
    for guard in guards if case.grounded else ():
        case = guard.before(case)
    return case


def _generate(
    generator: Generator, cases: Sequence[Case], verifiers: Sequence[Verifier], guards: Sequence[Guard]
) -> list[Draft]:
    if steering := [guard for guard in guards if isinstance(guard, TokenGuard)]:
        assert isinstance(generator, LocalGenerator)
        return _decode(generator, cases, verifiers, steering)
    answers = generator.generate([verifier.case for verifier in verifiers])
    return [_draft(*parts) for parts in zip(cases, verifiers, answers, strict=True)]


def _decode(
    generator: LocalGenerator, cases: Sequence[Case], verifiers: Sequence[Verifier], guards: Sequence[TokenGuard]
) -> list[Draft]:
    spelling, request, drafts = TokenText(generator.base.encoder), _request(generator, verifiers, guards), []
    for case, verifier, completion in zip(
        cases, verifiers, generator.decode(request.jobs, request.steering), strict=True
    ):
        written = spelling.encoder.decode(completion.tokens)
        draft = replace(_draft(case, verifier, answered(case, written, completion.finish_reason)), written=written)
        for guard in guards if case.grounded else ():
            draft = replace(draft, trace=guard.record(draft, completion, spelling))
        drafts.append(draft)
    return drafts


def _request(generator: LocalGenerator, verifiers: Sequence[Verifier], guards: Sequence[TokenGuard]) -> Request:
    spelling, jobs = TokenText(generator.base.encoder), []
    prompts = encode_prompts(generator.base, [verifier.case for verifier in verifiers])
    for verifier, prompt in zip(verifiers, prompts, strict=True):
        job = DecodeJob([prompt], name=verifier.case.id)
        for guard in guards if verifier.case.grounded else ():
            job = guard.steer(job, verifier, generator, spelling)
        jobs.append(job)
    keys = {guard.name: key for guard in guards if (key := guard.cache_key(verifiers)) is not None}
    return Request(generator, jobs, keys or None)


def _draft(case: Case, verifier: Verifier, answer: Case) -> Draft:
    text = answer.output or ""
    return Draft(case, verifier, text, text, answer.finish_reason, answer.reasoning)


def _delivered(draft: Draft, guards: Sequence[Guard]) -> Case:
    original = draft.text
    for guard in guards if draft.case.grounded else ():
        draft = guard.after(draft)
    trace = replace(draft.trace, original_output=None if draft.text == original else original)
    return replace(
        draft.case, output=draft.text, finish_reason=draft.finish_reason, reasoning=draft.reasoning, trace=trace
    )
