"""Decode any number of jobs in fixed batches, each of which is kept, so that a resume repeats none."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from harness.backends.examples import encode_prompts
from harness.backends.frozen import FrozenLayers
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora
from harness.data.case import Case
from harness.files import digest
from harness.generation.decoding import Completion, DecodeJob, decode
from harness.generation.protocol import answered
from harness.generation.settings import GenerateSettings
from harness.generation.speculation import corpus_of
from harness.progress import progress


@dataclass(frozen=True)
class LocalGenerator:
    """A base model, maybe under an adapter, ready to decode."""

    title: str
    base: ModelHandle
    settings: GenerateSettings
    lora: Lora | None = None
    depth: int = 0
    """Without an adapter: how many layers lie below the other arms' adapters, whose work on the prompts it shares."""
    targets: Sequence[str] = ()
    """The answers that the adapter was trained on, to draft from. Never the references of the evaluation."""
    cached: bool = True
    """False neither reads nor writes any cache."""
    batches: list[list[str]] = field(default_factory=list)
    """The names of the jobs that were decoded together."""

    def with_adapter(self, lora: Lora | None, targets: Sequence[str] = ()) -> "LocalGenerator":
        """The same model under another adapter, or under none."""
        return replace(self, lora=lora, targets=targets, batches=[])

    @cached_property
    def key(self) -> str:
        return digest(self.base.key, self.lora and self.lora.digest(), self.settings.model_dump(), list(self.targets))

    def generate(self, cases: Sequence[Case]) -> list[Case]:
        prompts = encode_prompts(self.base, cases)
        answers = self.decode([DecodeJob([prompt], name=case.id) for case, prompt in zip(cases, prompts, strict=True)])
        return [
            answered(case, self.base.encoder.decode(answer.tokens), answer.finish_reason)
            for case, answer in zip(cases, answers, strict=True)
        ]

    def decode(self, jobs: Sequence[DecodeJob], steering: object = None) -> list[Completion]:
        """`steering` is a JSON value that names everything, beyond the prompts, that the jobs' samplers depend on."""
        base, settings = self.base, self.settings
        planned = self._plan(jobs)
        self.batches.extend([jobs[index].name for index in batch] for batch in planned)
        prompts = [prompt for job in jobs for prompt in job.prompts]
        everything = digest(self.key, steering, prompts, [job.probabilities for job in jobs])
        answers: dict[int, Completion] = {}
        waiting = []
        for batch in planned:
            if self.cached and (stored := base.answers.get(digest(everything, batch))):
                answers |= {index: Completion(**fields) for index, fields in zip(batch, stored, strict=True)}
            else:
                waiting.append(batch)
        if waiting:
            base.model.use(self.lora)
            depth = self.lora.first_layer if self.lora else self.depth
            frozen = FrozenLayers(base, depth, prompts, cache="keep" if self.cached else "off")
            corpus = corpus_of(map(base.encoder.answer, self.targets)) if settings.drafts else None
            with progress(f"Generating {self.title}", len(jobs), len(answers)) as update:
                for batch in waiting:
                    done = decode(
                        base.model,
                        frozen.prefill,
                        [jobs[index] for index in batch],
                        base.encoder.stops,
                        settings.max_tokens,
                        corpus,
                        lambda more: update(len(answers) + more, f"{len(jobs)} cases"),  # noqa: B023
                    )
                    if self.cached:
                        base.answers.put(digest(everything, batch), [asdict(answer) for answer in done])
                    answers |= dict(zip(batch, done, strict=True))
        return [answers[index] for index in range(len(jobs))]

    def _plan(self, jobs: Sequence[DecodeJob]) -> list[list[int]]:
        """Batches of even size, in the order of the jobs. Nothing is padded, so lengths need not match."""
        if not jobs:
            return []
        longest, twins = (
            max(len(prompt) for job in jobs for prompt in job.prompts),
            max(len(job.prompts) for job in jobs),
        )
        sequences = self.base.planner.batch_size(self.settings.batch_size * twins, longest, self.settings.max_tokens)
        count = -(-len(jobs) // max(sequences // twins, 1))
        return [list(range(len(jobs) * n // count, len(jobs) * (n + 1) // count)) for n in range(count)]
