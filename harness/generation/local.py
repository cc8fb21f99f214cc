"""Generate with a model in this process, for one arm or for several in the same passes.

Jobs are sorted by length and decoded in rounds of a few batches each. A round starts and ends with an empty batch
and is kept when it ends, so a resume repeats at most one, and meets the same kernels as a run that never stopped.
Several ranks take as many rounds at a time, and deal out their jobs. Rank 0 keeps the answers.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from harness.backends.encoding import Encoder
from harness.backends.examples import encode_prompts
from harness.backends.frozen import FrozenLayers
from harness.backends.handle import ModelHandle
from harness.backends.inference import Batch, State
from harness.backends.memory import OutOfMemory
from harness.backends.protocol import Lora, Segment
from harness.data.case import Case
from harness.data.rows.reasoning import split_reasoning
from harness.distributed import ranks
from harness.files import digest
from harness.generation.costs import PassCosts, costs_of
from harness.generation.decoding import Completion, DecodeJob, Endings, Scheduler, Task, greedy
from harness.generation.protocol import answered
from harness.generation.settings import GenerateSettings
from harness.generation.speculation import Ngrams, PromptLookup, corpus_of
from harness.progress import progress, say
from harness.scoring import is_looping

ROUND_BATCHES = 4
"""A round has at most this many batches' worth of jobs."""
MOST_ARMS = 5
"""Arms in the same passes. Each adds its adapter's rank to every adapted product."""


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
    """The names of the jobs that were decoded in each round."""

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
        return decode_together([Request(self, jobs, steering)])[0]


@dataclass(frozen=True)
class Request:
    """What one arm asks of its generator."""

    generator: LocalGenerator
    jobs: Sequence[DecodeJob]
    steering: object = None
    """A JSON value that names everything, beyond the prompts, that the jobs' processors and samplers depend on."""

    @cached_property
    def key(self) -> str:
        jobs = [(job.prompts, job.probabilities, job.stop_loops) for job in self.jobs]
        return digest(self.generator.key, self.steering, jobs)


Round = list[tuple[str, int, dict[str, Any]]]
"""As it is stored: each job's request's key, its index there, and its completion."""
Planned = tuple[int, list[tuple[int, int]]]
"""A round's slots, and its jobs."""


def decode_together(requests: Sequence[Request]) -> list[list[Completion]]:
    """The answers to each request. Those on one model with the same settings share passes, each under its adapter.

    Answers are cached for each request alone, so `LocalGenerator.decode` finds them afterwards, and other requests
    never change what is stored. Uncached requests are always decoded.
    """
    rounds: dict[str, list[Round]] = {}
    groups: dict[object, list[Request]] = defaultdict(list)
    for request in {request.key: request for request in requests}.values():
        generator = request.generator
        if not request.jobs:
            rounds[request.key] = []
        elif generator.cached and (stored := _stored(request)):
            rounds[request.key] = stored
        else:
            alone = (generator.settings.batch_size == 1 or not generator.base.model.sliceable) and request.key
            groups[generator.base.key, digest(generator.settings.model_dump()), generator.cached, alone].append(request)
    for group in groups.values():
        for start in range(0, len(group), MOST_ARMS):
            together = group[start : start + MOST_ARMS]
            decoded = _Group(together, cached=together[0].generator.cached).decode()
            rounds |= {request.key: decoded for request in together}
    return [_answers(request, rounds[request.key]) for request in requests]


def repeat_first_rounds(requests: Sequence[Request]) -> list[dict[str, bool]]:
    """Decode again the first round of requests that are stored, in the same company and without any cache.

    For each request: by the name of each job that was repeated, whether its answer is the stored one.
    """
    groups: dict[str, dict[str, Request]] = defaultdict(dict)
    for request in requests:
        if rounds := _stored(request):
            groups[digest(rounds[0])].setdefault(request.key, request)
    same: dict[str, dict[str, bool]] = defaultdict(dict)
    for group in groups.values():
        stored = {key: _answers(request, _stored(request)) for key, request in group.items()}
        for key, index, fields in _Group(list(group.values()), cached=False).repeat():
            same[key][group[key].jobs[index].name] = fields["tokens"] == stored[key][index].tokens
    return [same[request.key] for request in requests]


def endings_of(encoder: Encoder, settings: GenerateSettings) -> Endings:
    def looping(tokens: Sequence[int]) -> bool:
        return is_looping(split_reasoning(encoder.decode(tokens))[1])

    return Endings(encoder.stops, settings.max_tokens, looping if settings.stop_loops else None)


def _stored(request: Request) -> list[Round]:
    """The rounds that the request was decoded in, if all of them were finished."""
    records = request.generator.base.answers
    rounds = ranks().lead(lambda: [records.get(key) for key in (records.get(request.key) or {}).get("rounds", [])])
    return rounds if all(rounds) else []


def _answers(request: Request, rounds: list[Round]) -> list[Completion]:
    answers: dict[int, Completion] = {}
    for finished in rounds:
        own = {index: Completion(**fields) for key, index, fields in finished if key == request.key}
        if own and (names := [request.jobs[index].name for index in sorted(own)]) not in request.generator.batches:
            request.generator.batches.append(names)
        answers |= own
    return [answers[index] for index in range(len(request.jobs))]


class _Group:
    """Requests that share passes. A job is named by the index of its request, and its own."""

    def __init__(self, requests: Sequence[Request], *, cached: bool) -> None:
        self.requests, self.cached = requests, cached
        self.base, self.settings = requests[0].generator.base, requests[0].generator.settings
        self.jobs = {(arm, n): job for arm, request in enumerate(requests) for n, job in enumerate(request.jobs)}

    def decode(self) -> list[Round]:
        group = ranks()
        planned, keys, costs, rounds = group.lead(self._begin)
        waiting = [number for number, finished in enumerate(rounds) if not finished]
        title = ", ".join(request.generator.title for request in self.requests)
        with progress(f"Generating {title}", len(self.jobs), sum(map(len, rounds))) as update:

            def on_progress(more: float) -> None:
                update(sum(map(len, rounds)) + more, f"{len(self.jobs)} answers")

            for start in range(0, len(waiting), group.size):
                wave = waiting[start : start + group.size]
                decoded = self._wave([planned[number] for number in wave], PassCosts(**costs), on_progress)
                for number, finished in zip(wave, decoded, strict=True):
                    rounds[number] = finished
                    if self.cached and group.leads:
                        self.base.answers.put(keys[number], finished)
        return list(rounds)

    def repeat(self) -> Round:
        """The first round of requests that are stored, on the costs that they were decoded with."""
        group, records = ranks(), self.base.answers
        wave, costs = group.lead(lambda: (self._plan()[: group.size], records.get(self.requests[0].key)["costs"]))
        count = sum(len(members) for _, members in wave)
        with progress("Generating again", count) as update:
            return self._wave(wave, PassCosts(**costs), lambda done: update(done, f"{count} answers"))[0]

    def _begin(self) -> tuple[list[Planned], list[str], dict[str, Any], list[Round]]:
        """The planned rounds, their keys, the costs of passes, and each round's answers if it was finished before."""
        records, planned, costs = self.base.answers, self._plan(), asdict(costs_of(self.base))
        keys = [digest([request.key for request in self.requests], members) for _, members in planned]
        if self.cached:
            begun = records.get(self.requests[0].key)
            if begun and begun["rounds"] == keys:  # Costs that were measured since would change the schedule.
                costs = begun["costs"]
            for request in self.requests:
                records.put(request.key, {"rounds": keys, "costs": costs})
        return planned, keys, costs, [(self.cached and records.get(key)) or [] for key in keys]

    def _wave(self, wave: Sequence[Planned], costs: PassCosts, on_progress: Callable[[float], None]) -> list[Round]:
        """Rounds that are decoded at once. Jobs with the same prompt go to the same rank, to share their prefill."""
        group, most = ranks(), self.settings.max_tokens
        names = [(arm, n) for _, members in wave for arm, n in members]
        alike = [(prompt, list(own)) for prompt, own in groupby(names, lambda name: list(self.jobs[name].prompts[0]))]
        share = group.share([len(prompt) + most * len(own) for prompt, own in alike])
        answers: Round = []
        if own := [name for index in share for name in alike[index][1]]:
            prompts = [self.jobs[name].prompts for name in own]
            longest = max(len(prompt) for each in prompts for prompt in each)
            fitting = self.base.planner.batch_size(wave[0][0], longest, most)  # This rank may have less memory.
            slots = min(max(fitting, *map(len, prompts)), sum(map(len, prompts)))
            answers = self._round_that_fits(slots, own, costs, lambda done: on_progress(done * len(names) / len(own)))
        keys = [request.key for request in self.requests]
        found = {(key, n): fields for part in group.gather(answers, keys) for key, n, fields in part}
        return [[(keys[arm], n, found[keys[arm], n]) for arm, n in members] for _, members in wave]

    def _plan(self) -> list[Planned]:
        """Each round's slots and jobs. The longest come first: padding stays small, and a lack of memory shows early.

        Jobs with the same prompt lie side by side, and so share their prefill.
        """
        prompts = {name: [list(prompt) for prompt in job.prompts] for name, job in self.jobs.items()}
        waiting = sorted(prompts, key=lambda name: (-len(prompts[name][0]), prompts[name], name))
        twins, planned = max(map(len, prompts.values())), []
        while waiting:
            longest = max(len(prompt) for name in waiting for prompt in prompts[name])
            fitting = self.base.planner.batch_size(self.settings.batch_size * twins, longest, self.settings.max_tokens)
            slots = max(fitting, twins)
            count = -(-len(waiting) // (slots // twins * ROUND_BATCHES))
            size = -(-len(waiting) // count)
            members, waiting = waiting[:size], waiting[size:]
            planned.append((min(slots, sum(len(prompts[name]) for name in members)), members))
        return planned

    def _round_that_fits(
        self, slots: int, members: list[tuple[int, int]], costs: PassCosts, on_progress: Callable[[float], None]
    ) -> Round:
        """Where the device has less memory than was planned for, the round starts again with half the slots."""
        jobs = [self.jobs[name] for name in members]
        while True:
            try:
                return self._round(slots, members, costs, on_progress)
            except OutOfMemory:
                slots //= 2
                steered = any(job.processors or job.sampler is not greedy for job in jobs)  # Those may keep state.
                if steered or slots < max(len(job.prompts) for job in jobs):
                    raise
            say(f"The GPU ran out of memory, so these answers are generated {slots} at a time.")

    def _round(
        self, slots: int, members: list[tuple[int, int]], costs: PassCosts, on_progress: Callable[[float], None]
    ) -> Round:
        model, settings = self.base.model, self.settings
        batch = model.batch(slots, [request.generator.lora for request in self.requests])
        prefill = _Prefiller(batch, self._frozen).prefill
        tasks = [Task(self.jobs[arm, n], partial(prefill, arm), arm, self._corpora[arm]) for arm, n in members]
        endings = endings_of(self.base.encoder, settings)
        drafter = PromptLookup(costs) if settings.drafts else None
        answers = Scheduler(batch, slots, tasks, endings, drafter, serial=not model.sliceable).run(on_progress)
        return [(self.requests[arm].key, n, asdict(answer)) for (arm, n), answer in zip(members, answers, strict=True)]

    @cached_property
    def _corpora(self) -> list[Ngrams]:
        targets = [request.generator.targets if self.settings.drafts else () for request in self.requests]
        return [corpus_of(map(self.base.encoder.answer, own)) for own in targets]

    @cached_property
    def _frozen(self) -> list[FrozenLayers]:
        """For each request. Those that would do the same work get the same object."""
        distinct: dict[object, FrozenLayers] = {}
        found = []
        for request in self.requests:
            generator, prompts = request.generator, [prompt for job in request.jobs for prompt in job.prompts]
            depth = generator.lora.first_layer if generator.lora else generator.depth
            frozen = FrozenLayers(self.base, depth, prompts, cache="keep" if self.cached else "off")
            found.append(distinct.setdefault((frozen.depth, *frozen.prefix), frozen))
        return found


class _Prefiller:
    """Runs each arm's prefix once, and repeats no work of the prompt before: not its frozen layers, nor the rest."""

    def __init__(self, batch: Batch, frozen: Sequence[FrozenLayers]) -> None:
        self.batch, self.frozen = batch, frozen
        self.openings: dict[int, State] = {}
        self.segments: dict[object, Segment] = {}
        self.states: dict[object, State] = {}

    def prefill(self, arm: int, tokens: Sequence[int]) -> State:
        frozen, text = self.frozen[arm], tuple(tokens)
        if frozen.prefix and arm not in self.openings:
            self.openings[arm] = self.batch.prefill(frozen.opening, None, arm)
        if (frozen, text) not in self.segments:
            self.segments = {(frozen, text): frozen.for_prefill(tokens)}
        if (arm, text) not in self.states or not frozen.base.model.sliceable:  # A serial batch writes to the state.
            self.states.clear()
            self.states[arm, text] = self.batch.prefill(self.segments[frozen, text], self.openings.get(arm), arm)
        return self.states[arm, text]
