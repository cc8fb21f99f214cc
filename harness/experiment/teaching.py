"""Teach: make the rows, train, train again on corrected mistakes, and keep what does best on validation topics.

A job is given the training side of a split and nothing else, so no teacher or choice here can touch an unseen topic.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from harness.backends.protocol import Lora
from harness.cache import ArrayStore, read_arrays, write_arrays
from harness.data.case import Case
from harness.data.rows.shapes import chat_row
from harness.data.splits.holdout import at_most, topic_sizes
from harness.distributed import alone, ranks
from harness.errors import HarnessError
from harness.experiment.selection import Checkpoint, Selector, set_topics_aside
from harness.files import code_digest, digest, write_rows
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.progress import say
from harness.scoring import Vocabulary, load_vocabulary
from harness.synthesis.corrections import preference_pairs, sample_answers
from harness.synthesis.examples import ExampleMaker
from harness.synthesis.settings import TeachSettings
from harness.synthesis.teachers import base_can_teach, with_targets
from harness.training.adapter_store import TrainedAdapter, TrainJob, checkpoint_of, content_hash, examples_file
from harness.training.loop import Curves, Timing, Trainer, kept_at, length_limit, row_length
from harness.training.settings import TrainSettings
from harness.wording import counted

EXAMPLES = 300
FEWEST_ANSWERS = 8
RUNGS = (0.25, 0.5, 1)
ROUND = {"epochs": 1.0, "steps": None, "schedule": "linear", "warmup": 0, "bias_correction": True}
ROUND_RATE = 0.5
"""A round's learning rate, as a share of the first training's."""
STORED_BYTES = 2 << 30
UNTAUGHT = TeachSettings(rounds=0)
"""How an arm that only sweeps is validated."""


@dataclass(frozen=True)
class TeachJob(TrainJob):
    """`train` holds the requests. Without `teach` they are trained on as they are, in each setting of the sweep."""

    teach: TeachSettings | None = None
    sweep: Sequence[dict[str, Any]] = ()
    """The candidates, each as what it changes in `settings`."""
    generate: GenerateSettings = field(default_factory=GenerateSettings)
    vocabulary: Vocabulary = field(default_factory=lambda: load_vocabulary([]))
    made_targets: bool = False
    """Whether the requests' targets are sentences that harness selected, which a better teacher replaces."""

    @cached_property
    def sides(self) -> tuple[list[Case], list[Case]]:
        """The requests to train on, and those of the validation topics."""
        trained, validation = set_topics_aside(self.train, (self.teach or UNTAUGHT).validation_topics)
        if self.sweep and not validation:
            raise HarnessError(
                "A sweep is decided on validation topics, which takes 3 training topics. Give one value."
            )
        return trained, validation

    @cached_property
    def examples(self) -> int:
        """How many rows the first training has."""
        if not self.teach:
            return len(self.sides[0])
        steps = self.settings.steps and self.settings.steps * self.settings.rows_per_step
        distinct = len({case.request.id if case.request else case.id for case in self.sides[0]})
        return self.teach.examples or steps or max(EXAMPLES, distinct)

    @property
    def steps(self) -> int:
        """Of the first training."""
        return self.settings.total_steps(self.examples)

    @property
    def may_grow(self) -> bool:
        """Whether a budget may make more rows than by default, since the recipe does not say how many."""
        return bool(self.teach and not (self.teach.examples or self.settings.steps))

    @property
    def asks_server(self) -> bool:
        return bool(self.teach and self.teach.server)

    def with_steps(self, steps: int) -> Self:
        """The rows, the answers of each round and the validation cases change in proportion."""
        if not self.teach:
            return super().with_steps(steps)
        teach, share = self.teach, steps / self.steps
        changes = {
            "examples": max(round(self.examples * share), 1),
            "samples": max(round(teach.samples * share), min(FEWEST_ANSWERS, teach.samples)),
            "validation_cases": min(max(round(teach.validation_cases * share), FEWEST_ANSWERS), teach.validation_cases),
        }
        settings = self.settings.model_copy(update={"steps": steps, "epochs": None})
        return self._resized(settings, teach.model_copy(update=changes))

    def without_rounds(self) -> Self:
        if not self.teach or not self.teach.rounds:
            return self
        return self._resized(self.settings, self.teach.model_copy(update={"rounds": 0}))

    def _resized(self, settings: TrainSettings, teach: TeachSettings) -> Self:
        job = replace(self, settings=settings, teach=teach)
        vars(job).update(sides=self.sides, base_teaches=self.base_teaches)  # Neither depends on the size.
        return job

    def seconds(self, timing: Timing, answering: Callable[[int], float]) -> float:
        """A round's pairs and the rows beside them are taken to cost a step for each of its answers."""
        teach, step = self.teach or UNTAUGHT, timing.first_epoch
        first = self.steps * step if self.teach else timing.seconds(self.steps)
        live, done, seconds, judged = max(len(self.sweep), 1), 0.0, 0.0, teach.rounds
        for share in RUNGS:
            if share == 1 or live > 1:
                seconds, judged = seconds + live * (share - done) * first, judged + live
                live, done = -(-live // 2), share
        seconds += teach.rounds * (answering(teach.samples) + teach.samples * step / self.settings.rows_per_step)
        seconds += answering(self.examples) if self.base_teaches else 0
        return seconds + (judged * answering(self._validation_size) if judged > 1 else 0)

    def describe(self, name: str) -> str:
        trained, validation = (counted(len(topic_sizes(side)), "topic") for side in self.sides)
        if self.teach:
            text = f"{name} is taught on {trained}, with {counted(self.teach.rounds, 'round')} of corrections"
        else:
            text = f"{name} trains on {counted(len(self.sides[0]), 'row')}"
        text += f", in {len(self.sweep)} settings" if self.sweep else ""
        return f"{text}, and chosen on {validation} more." if self.sides[1] and self._chooses else f"{text}."

    @property
    def _chooses(self) -> bool:
        return bool(self.sweep or (self.teach or UNTAUGHT).rounds)

    @cached_property
    def base_teaches(self) -> bool:
        generator = LocalGenerator("trial", self.base, self.generate)
        with alone():  # Not every rank asks this at the same point.
            return bool(
                self.teach and base_can_teach(self._requests(written=False), self.teach, generator, self.vocabulary)
            )

    @property
    def _validation_size(self) -> int:
        return min((self.teach or UNTAUGHT).validation_cases, (4 if self.teach else 1) * len(self.sides[1]))

    @cached_property
    def trainer(self) -> Trainer:
        """On a sample of the rows that need no model to make, for checking the memory and for timing."""
        rows = self._rows(self.sides[0], min(self.examples, 16), "sample")
        if not rows and self.teach and not self.teach.server:
            raise HarnessError(
                "No usable target could be made from the evidence. Give requests whose notes state something in "
                "sentences or tables, or name a teacher as `server` under [teach]."
            )
        return Trainer(self.base, self.settings, rows or [replace(self.train[0], reference=".")], [])

    def key(self, seed: int, parent: TrainedAdapter | None) -> str:
        teach = (self.teach or UNTAUGHT).model_dump(exclude={"concurrency", "timeout", "retries"})
        made_by = [code_digest("scoring", "synthesis"), self.vocabulary.key, self.generate.max_tokens]
        topics = [case.topic for case in self.train]
        return digest(
            super().key(seed, parent), bool(self.teach), teach, list(self.sweep), topics, made_by, self.made_targets
        )

    def fit(
        self, folder: Path, seed: int, parent: TrainedAdapter | None, *, shared: bool = False
    ) -> tuple[Lora, dict[str, Any]]:
        (requests, validation), teach = self.sides, self.teach or UNTAUGHT
        generator = LocalGenerator(folder.name, self.base, self.generate)
        teacher = "the rows' own targets"
        if self.teach:
            by_base = ranks().lead(lambda: self.base_teaches)
            requests, teacher = with_targets(
                self._requests(written=True),
                self._requests(written=False),
                teach,
                self.examples,
                generator,
                by_base,
                self.vocabulary,
            )
        rows = self._rows(requests, self.examples, f"{seed}")
        if not rows:
            raise HarnessError("The teacher gave no usable target. Name another, or give the rows targets.")
        say(f"Teaching {folder.name} with {counted(len(rows), 'row')}, from {teacher}.")
        stages = _Stages(self, folder, seed, checkpoint_of(folder, self.key(seed, parent)))
        generator = generator.with_adapter(None, [row.target or "" for row in rows])
        judged = self._validation_cases(validation, seed) if self._chooses else []
        selector = Selector(generator, judged, self.vocabulary)
        best = stages.sweep(rows, parent.adapter.lora if parent else None, selector)
        for number in range(1, teach.rounds + 1):
            asked = self._rows(requests, teach.samples, f"{seed} round {number}")
            student = replace(generator.with_adapter(best.lora, generator.targets), title=f"round {number}")
            pairs = self._fitting(preference_pairs(sample_answers(student, asked, teach, seed), self.vocabulary))
            say(f"Round {number}: {len(pairs)} of {len(asked)} answers needed correcting.")
            if not pairs:
                break
            corrected = {pair.id for pair in pairs}
            own = [*pairs, *[row for row in asked if row.id not in corrected][: len(pairs)]]
            selector.judge(stages.round(number, own, best))
            rows, best = [*rows, *own], selector.best
        if self.teach:
            write_rows(examples_file(folder), map(_example_row, enumerate(rows, 1)))
        return best.lora, self._record(best, selector, teacher, seed) | {"data_hash": content_hash(rows)}

    def _requests(self, *, written: bool) -> list[Case]:
        """Those to train on whose target somebody wrote, or the others."""
        return [case for case in self.sides[0] if (case.has_target and not self.made_targets) == written]

    def _rows(self, requests: Sequence[Case], count: int, seed: str, **changes: Any) -> list[Case]:
        if not self.teach:
            return list(requests[:count])
        maker = ExampleMaker(requests, self.teach.model_copy(update=changes), self.vocabulary)
        return self._fitting(maker.make(count, seed))

    def _fitting(self, rows: Sequence[Case]) -> list[Case]:
        limit = length_limit(self.base, self.settings)
        return [row for row in rows if row_length(self.base, self.settings, row) <= limit]

    def _validation_cases(self, requests: Sequence[Case], seed: int) -> list[Case]:
        """The validation requests, in other orders and with other figures where there are few."""
        teach = self.teach or UNTAUGHT
        vary = [name for name in teach.vary if name in ("phrasing", "order", "figures")]
        changes = {"vary": vary, "distractors": 0, "unanswerable": 0, "injections": 0}
        requests = requests if self.teach else at_most(requests, self._validation_size, seed)
        rows = self._rows(requests, self._validation_size, f"{seed} validation", **changes)
        return [replace(row, output=None, reference=row.target) for row in rows]

    def _record(self, best: Checkpoint, selector: Selector, teacher: str, seed: int) -> dict[str, Any]:
        recipe = self.settings.model_dump(exclude_none=True) | best.changes
        topics = len(topic_sizes(self.sides[1]))  # Not their names, since the record travels with the adapter.
        selection = {"teacher": teacher if self.teach else None, "topics": topics, "checkpoints": selector.to_json()}
        teach = self.teach.model_dump(include=TeachSettings.own_keys(), exclude_none=True) if self.teach else None
        recipe |= {"steps": len(best.curves.losses), "seed": seed} | ({"teach": teach} if teach else {})
        return {"recipe": recipe, "selection": selection} | asdict(best.curves)


def _example_row(numbered: tuple[int, Case]) -> dict[str, Any]:
    return chat_row(replace(numbered[1], id=f"{numbered[1].id}#{numbered[0]}"))


@dataclass(frozen=True)
class _Stages:
    """The trainings of one job. Each keeps its checkpoints under the job's, so that a resume repeats no step.

    A finished one is also cached, so that a recipe that differs only in its rounds does not repeat the first.
    """

    job: TeachJob
    folder: Path
    seed: int
    checkpoint: Path

    def sweep(self, rows: Sequence[Case], start: Lora | None, selector: Selector) -> Checkpoint:
        """Successive halving: after a quarter of the steps, and after half, only the better half trains on."""
        live = list(self.job.sweep or [{}])
        for share in RUNGS:
            if share == 1 or len(live) > 1:
                for changes, trained in ranks().map(partial(self._candidate, rows, start, share), live):
                    kept = self.checkpoint.with_name(Path(trained["file"]).name)
                    if trained["state"] and not kept.exists():  # Any rank may train it on, and rank 0 resumes.
                        write_arrays(kept, trained["state"], durable=True)
                    lora, curves = Lora(**trained["lora"]), Curves(**trained["curves"])
                    selector.judge(Checkpoint(_name_of(changes), changes, lora, curves))
                live = [each.changes for each in selector.ranked(last=len(live))[: -(-len(live) // 2)]]
        return selector.best

    def round(self, number: int, rows: Sequence[Case], start: Checkpoint) -> Checkpoint:
        assert self.job.teach
        rate = ROUND_RATE * start.changes.get("learning_rate", self.job.settings.learning_rate)
        changes = start.changes | ROUND | {"learning_rate": rate, "objective": self.job.teach.objective}
        lora, curves, _ = self._train(f"round {number}", rows, changes, start.lora)
        done = len(start.curves.losses)
        losses = [*start.curves.losses, *((done + step, loss) for step, loss in curves.losses)]
        return Checkpoint(f"round {number}", start.changes, lora, Curves(losses))

    def _candidate(self, rows: Sequence[Case], start: Lora | None, share: float, changes: dict[str, Any]) -> Any:
        """The weights, and the checkpoint that they were kept in, in a form that can be sent."""
        lora, curves, kept = self._train(_name_of(changes), rows, changes, start, share)
        state = ranks().lead(lambda: read_arrays(kept))
        return {"lora": vars(lora), "curves": vars(curves), "file": kept.name, "state": state}

    def _train(
        self, name: str, rows: Sequence[Case], changes: dict[str, Any], start: Lora | None, share: float = 1
    ) -> tuple[Lora, Curves, Path]:
        settings: TrainSettings = self.job.settings.model_copy(update=changes)
        trainer = Trainer(self.job.base, settings, rows, [])
        key = digest(settings.deciding(rows), content_hash(rows), start and start.digest())
        checkpoint = self.checkpoint.with_name(f"{self.checkpoint.name}.{key}")
        until, base = max(round(share * trainer.steps), 1), self.job.base
        kept, store = kept_at(checkpoint, until), ArrayStore(base.cache / "trainings", STORED_BYTES)
        entry = digest(base.key, code_digest("training"), ranks().size, key, self.seed, until)
        stored = store.get(entry) if ranks().leads else None
        if stored:
            write_arrays(kept, stored, durable=True)
        title, shared = f"{self.folder.name} ({name})", bool(self.job.sweep)
        lora, curves = trainer.fit(title, self.seed, checkpoint, start, shared=shared, until=until)
        if ranks().leads and not stored and (state := read_arrays(kept)):
            store.put(entry, state)
        return lora, curves, kept


def _name_of(changes: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in changes.items()) or "first training"
