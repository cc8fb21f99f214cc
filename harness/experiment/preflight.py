"""Before any weights are loaded: say everything that a run will do to the data, and list every blocker at once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.adapters.compatibility import check_name
from harness.backends.examples import encode_prompt
from harness.backends.handle import ModelHandle
from harness.data.case import Case
from harness.data.lint import screen
from harness.data.notes.tasks import Builder
from harness.data.problems import about
from harness.data.rows.conversations import each_turn
from harness.data.settings import DataSettings
from harness.data.splits.leaks import check_holdout
from harness.data.splits.split import Split
from harness.data.topics import topic_key
from harness.errors import HarnessError
from harness.experiment.inputs import open_base, open_builder, open_given, own_training_rows, split_cases
from harness.experiment.recipe import ArmSettings, Recipe
from harness.experiment.teaching import TeachJob
from harness.guards.pipeline import with_system
from harness.progress import say
from harness.scoring import Vocabulary
from harness.synthesis.requests import is_unedited
from harness.synthesis.restraint import restraint_examples
from harness.training.adapter_store import TrainedAdapter, TrainJob, holds
from harness.training.loop import length_limit, row_length
from harness.wording import counted


@dataclass(frozen=True)
class Plan:
    """A local arm, checked and ready."""

    name: str
    arm: ArmSettings
    base: ModelHandle
    train_jobs: list[TrainJob] = field(default_factory=list)
    """One for each split, where the arm trains."""
    given: TrainedAdapter | None = None
    """The adapter that the arm names, where it does."""
    pending: bool = False
    """Whether an adapter of it may still have to be trained."""


class Preflight:
    """Checks go on past a blocker wherever they do not depend on what was blocked."""

    def __init__(self, recipe: Recipe, vocabulary: Vocabulary, cache: Path) -> None:
        self.recipe, self.vocabulary, self.cache = recipe, vocabulary, cache
        self.data = recipe.data or DataSettings()
        self.builder: Builder | None = None
        self.made_targets = False
        """Whether the task was made from notes, and has not been edited since."""
        self.splits: list[Split] = []
        self.plans: list[Plan] = []
        self.set_aside: list[dict[str, Any]] = []
        """A record of each row that is trimmed or left out."""
        self._said: set[str] = set()
        self._blockers: dict[str, None] = {}

    @contextmanager
    def check(self) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self._blockers[str(error)] = None

    def note(self, *notices: str) -> None:
        for notice in notices:
            if notice not in self._said:
                self._said.add(notice)
                say(notice)

    def run(self, task: Path | None, trained_rows: Sequence[Case] = (), *, evaluates: bool = True) -> None:
        """Fill in `splits` and `plans`, or raise one error. `task` is where a folder of notes gets its task file."""
        recipe = self.recipe
        local = {name: arm for name, arm in recipe.arms.items() if not arm.server}
        models = {name: arm.model or recipe.model for name, arm in local.items()}
        given: dict[str, TrainedAdapter] = {}
        bases: dict[str, ModelHandle] = {}
        with self.check():
            given = open_given(recipe)
        with self.check():
            self._split(task, [*trained_rows, *(row for adapter in given.values() for row in adapter.rows)], evaluates)
        for model in dict.fromkeys(models.values()):
            with self.check():
                base = open_base(recipe, model, self.cache)
                base.planner.require_weights()
                bases[model] = base
        cases = [case for split in self.splits[:1] for case in (*split.train, *split.evaluation)]
        for name, arm in recipe.arms.items():
            with self.check():
                _require_evidence_shown(name, cases, arm.system)
        if len(bare := [name for name, arm in recipe.arms.items() if arm == ArmSettings()]) > 1:
            self.note(f"The arms {' and '.join(bare)} are each the base model. To train one, give it train = true.")
        if evaluates and self.splits:
            with self.check():
                self._fit_cases([(bases[model], local[name]) for name, model in models.items() if model in bases])
        for name, arm in local.items():
            with self.check():
                self._plan(name, arm, bases.get(models[name]), given.get(name))
        if len(blockers := list(self._blockers)) > 1:
            numbered = (f"{number}. {text}" for number, text in enumerate(blockers, 1))
            raise HarnessError("\n".join([f"{len(blockers)} things stop this run.", *numbered]))
        if blockers:
            raise HarnessError(blockers[0])

    def _split(self, task: Path | None, trained_rows: Sequence[Case], evaluates: bool) -> None:
        self.builder, notices = open_builder(self.recipe, task, self.vocabulary)
        if self.builder and self.builder.task.generated:
            file = self.data.task or task
            self.made_targets = file is None or is_unedited(file)
        self.note(*notices)
        splits = split_cases(self.recipe, self.builder, trained_rows)
        self.note(*(notice for split in splits for notice in split.notices))
        if evaluates and not all(split.evaluation for split in splits):
            raise HarnessError("There are no cases to evaluate on. Give [data] an `eval` file, or `cases` to be split.")
        self.splits = splits

    def _fit_cases(self, arms: Sequence[tuple[ModelHandle, ArmSettings]]) -> None:
        """Set aside, for every arm, the cases that one of them has no room to answer."""
        cases = [case for split in self.splits for case in split.evaluation]
        gone: set[str] = set()
        for base, system in dict.fromkeys((base, arm.system) for base, arm in arms):
            limit = base.planner.longest_prompt(self.recipe.generate.max_tokens)
            lengths = {case.id: len(encode_prompt(base.encoder, _shown(case, system))) for case in cases}
            fitting = {case.id for case in self._within(cases, lengths, limit, "Not answered")}
            gone |= {case.variant_of or case.id for case in cases if case.id not in fitting}
        self.splits = [
            replace(split, evaluation=[case for case in split.evaluation if (case.variant_of or case.id) not in gone])
            for split in self.splits
        ]
        if not all(split.evaluation for split in self.splits):
            raise HarnessError(
                "Every case is too long to answer. Shorten the evidence, or name a model with more room."
            )

    def _within(self, cases: Sequence[Case], lengths: Mapping[str, int], limit: int, what: str) -> list[Case]:
        if long := [case for case in cases if lengths[case.id] > limit]:
            why = f"over {limit:,} tokens"
            self.note(about(f"{what}, for being {why} (no row is ever cut)", long))
            for case in long:
                self._record(
                    {"id": case.id, "origin": case.origin, "action": "too-long", "why": f"{what.lower()}: {why}"}
                )
        return [case for case in cases if lengths[case.id] <= limit]

    def _record(self, record: dict[str, Any]) -> None:
        if (key := repr(record)) not in self._said:
            self._said.add(key)
            self.set_aside.append(record)

    def _plan(self, name: str, arm: ArmSettings, base: ModelHandle | None, given: TrainedAdapter | None) -> None:
        if given and base:
            self._check_given(given, arm, base)
        jobs = []
        for split, rows in zip(self.splits, self._training_rows(name, arm), strict=False):
            rows = self._cleaned(arm, rows)
            if base:
                jobs.append(self._job(name, arm, base, rows, split.validation))
        pending = [job for job in jobs if not self._is_trained(job, arm)]
        for job in pending:
            _ = job.trainer  # Making it checks the memory.
        if base:
            self.plans.append(Plan(name, arm, base, jobs, given, bool(pending)))

    def _is_trained(self, job: TrainJob, arm: ArmSettings) -> bool:
        """An arm that goes on from a parent is taken to be trained if its parent is, whose weights its key needs."""
        if arm.parent:
            return not any(plan.pending for plan in self.plans if plan.name == arm.parent)
        key = job.key(self.recipe.seed, None)
        return any(holds(folder, key) for folder in self.recipe.adapters.glob("*"))

    def _training_rows(self, name: str, arm: ArmSettings) -> Iterator[list[Case]]:
        """For each split, where the arm trains."""
        own = own_training_rows(arm.data, self.recipe) if arm.data else None
        for split in self.splits if arm.train else ():
            rows = split.train if own is None else own
            if own and len(self.splits) > 1:
                unseen = {topic_key(case.topic) for case in split.evaluation if case.topic}
                rows = [case for case in own if not case.topic or topic_key(case.topic) not in unseen]
            if not rows:
                raise HarnessError(
                    f"The arm '{name}' has no rows to train on. Give rows that each have a prompt and its answer, or "
                    "pass --teach to have the answers made."
                )
            check_holdout(rows, split.evaluation)
            yield self._phrased(arm, rows) if own is None else rows

    def _phrased(self, arm: ArmSettings, rows: list[Case]) -> list[Case]:
        """A taught arm gets each request in every phrasing, unless the recipe says how many."""
        chosen = self.data.phrasings > 1 or self.recipe.split.seen == "phrasings"
        if chosen or not (self.builder and arm.teach and "phrasing" in arm.teach.vary):
            return rows
        return self.builder.with_phrasings(rows, len(self.builder.task.instructions))

    def _cleaned(self, arm: ArmSettings, rows: Sequence[Case]) -> list[Case]:
        """The rows after lint, with any restraint examples, under the arm's system prompt."""
        rows = each_turn(rows)
        if arm.teach and not arm.teach.references:
            rows = [replace(case, output=None, reference=None, rejected=None) for case in rows]
        bare = [case for case in rows if arm.teach and case.grounded and not case.has_target]
        rest = [case for case in rows if case.has_target or not (arm.teach and case.grounded)]
        data = self.data.model_copy(update={"unsupported": arm.unsupported or self.data.unsupported})
        kept, notices, removed = screen(rest, data, self.vocabulary)
        for removal in removed:
            self._record(removal.to_json())
        if data.restraint:
            added = restraint_examples(kept, data.restraint, self.vocabulary, self.recipe.seed)
            notices.append(f"Added {counted(len(added), 'restraint example')}.")
            kept += added
        self.note(*notices)
        return [_shown(case, arm.system) for case in (*kept, *bare)]

    def _job(
        self, name: str, arm: ArmSettings, base: ModelHandle, rows: Sequence[Case], validation: Sequence[Case]
    ) -> TrainJob:
        assert arm.train
        settings, limit = arm.train, length_limit(base, arm.train)
        validation = [] if arm.teach else [_shown(case, arm.system) for case in validation]
        rows, validation = (
            self._within(cases, {case.id: row_length(base, settings, case) for case in cases}, limit, what)
            for cases, what in ((rows, "Not trained on"), (validation, "Left out of validation"))
        )
        if not rows:
            remedy = "Raise train.max_length" if limit == settings.max_length else "Name a model with more room"
            raise HarnessError(f"Every training row of '{name}' is over {limit:,} tokens. {remedy}, or shorten them.")
        job = TrainJob(base, settings, rows, validation)
        if arm.teach or arm.sweep:
            job = TeachJob(
                base,
                settings,
                rows,
                validation,
                arm.teach,
                arm.sweep,
                self.recipe.generate,
                self.vocabulary,
                self.made_targets and not arm.data,
            )
        self.note(job.describe(name))
        return job

    def _check_given(self, given: TrainedAdapter, arm: ArmSettings, base: ModelHandle) -> None:
        check_name(given.adapter, base, arm.any_base)
        unseen = [case for split in self.splits for case in split.evaluation if case.split == "unseen"]
        if unseen and self.splits[0].drawn and not given.complete:
            raise HarnessError(
                f"{arm.adapter}: its training data is unknown, so topics drawn at random cannot be called unseen. Give "
                "the cases as `eval` under [data] and its training rows as the arm's `trained_on`, or name the topics "
                "that it never saw as `unseen` under [split]."
            )
        check_holdout(given.rows, unseen)


def _require_evidence_shown(name: str, cases: Sequence[Case], system: str | None) -> None:
    """Refuse an arm whose prompts mostly lack the figures that its targets take from the evidence.

    It would be trained to invent them, and judged against a text that it never saw.
    """
    lacking, stating = [], 0
    for case in cases:
        if case.grounded and (figures := _figures(case.target or "") & _figures(case.evidence)):
            shown = _figures(" ".join(turn["content"] for turn in with_system(case.messages, system)))
            lacking += [case] if figures.isdisjoint(shown) else []
            stating += 1
    if 2 * len(lacking) > stating:
        what = "The prompt lacks" if system is None else f"Under the `system` of the arm '{name}', the prompt lacks"
        found = about(f"{what} the figures of the evidence", lacking)
        raise HarnessError(f"{found} Put the evidence in the user's turn, or in a `context` field, which is shown.")


def _figures(text: str) -> set[str]:
    """Single digits are left out, since they number lists and documents."""
    return set(re.findall(r"\d[\d.,]*\d", text))


def _shown(case: Case, system: str | None) -> Case:
    return replace(case, messages=with_system(case.messages, system))
