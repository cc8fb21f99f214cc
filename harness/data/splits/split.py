"""From a recipe's [data] and [split] to the rows that are trained on and the cases that are answered."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Literal

from harness.data.case import Case
from harness.data.clustering import infer_topics
from harness.data.notes.tasks import Builder, open_task
from harness.data.problems import about
from harness.data.rows.shapes import part_of, tested_part
from harness.data.rows.sources import Generators, read_sources, respell
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.holdout import (
    ENOUGH_TOPICS,
    MOST_HELD_BACK,
    at_most,
    choose_topics,
    fold_topics,
    hold_back,
    side_of,
    topic_sizes,
)
from harness.data.splits.leaks import check_holdout, find_leaks, refuse
from harness.data.splits.similar import plain, plain_prompt
from harness.data.topics import Spellings, is_inferred, topic_key
from harness.errors import HarnessError
from harness.wording import counted

Trainable = Callable[[Case], object]
MANY_CASES = 500
NO_TOPICS = (
    "Without topics nothing is called unseen, and memorisation cannot be ruled out. Give each row a `topic` (its "
    'company, study or document), or map a column: --column topic=NAME, or columns = {topic = "NAME"} under [data].'
)


@dataclass(frozen=True)
class Split:
    train: list[Case]
    validation: list[Case]
    evaluation: list[Case]
    """With no `output`, and their answer as `reference`. `split` is None where topics cannot tell."""
    notices: list[str] = field(default_factory=list)
    drawn: bool = False
    """Whether the seed chose the unseen topics, and neither the data nor the recipe named them."""


def make_splits(
    data: DataSettings,
    split: SplitSettings,
    seed: int = 0,
    folds: int = 0,
    trained_rows: Sequence[Case] = (),
    generators: Generators = None,
    builder: Builder | None = None,
    *,
    taught: bool = False,
) -> list[Split]:
    """One split, or one for each fold. Every one has passed `check_holdout`.

    `trained_rows` are the rows behind existing adapters. They tell seen from unseen where there is only `eval`.
    `builder` is the task, where it is open already or has no file. With `taught`, rows need no target.
    """
    builder = open_task(data.task) if data.task and not builder else builder
    if split.seen == "phrasings" and not (builder and data.phrasings < len(builder.task.instructions)):
        raise HarnessError('seen = "phrasings" needs a task with a phrasing that training leaves unused. Give a share.')
    cases = builder.cases() if builder else read_sources(data.cases, data.columns, seed, data.markers, generators)
    trainable: Trainable = (lambda case: True) if taught else attrgetter("has_target")
    given = _given(cases, split, seed, trainable) if cases else _from_files(data, seed, trained_rows, generators)
    if given and (folds or split.unseen is not None):
        raise HarnessError(
            f"The data is split already, so {'folds' if folds else 'unseen'} cannot apply. Remove that setting, or "
            "give the rows as `cases`, with no `split` field."
        )
    if given:
        splits = [given]
    else:
        cases = cases if builder or split.unseen == 0 else infer_topics(cases)
        holdouts = fold_topics(cases, folds, seed) if folds else [choose_topics(cases, split.unseen, seed)]
        split = split.model_copy(update={"seen": 0.0}) if folds else split
        splits = [
            _divide(builder.cases(held) if builder else cases, held, split, seed, trainable, bool(folds))
            for held in holdouts
        ]
    drawn = not given and (bool(folds) or not isinstance(split.unseen, list))
    splits = [replace(_finish(made, builder, data, split, seed), drawn=drawn) for made in splits]
    if not given and split.unseen is None and not splits[0].evaluation:
        splits[0].notices.append("Nothing is left to answer: a split takes two topics or more. Add notes or rows.")
    splits[0].notices[:0] = _inferred(cases, bool(builder))
    splits[0].notices.extend(_limits([case for made in splits for case in made.evaluation], bool(splits[0].train)))
    return splits


def _given(cases: Sequence[Case], split: SplitSettings, seed: int, trainable: Trainable) -> Split | None:
    """The split that the data comes with, if it has one."""
    evaluation = [case for case in cases if part_of(case, "test" if case.split else "train") == "test"]
    if not any(trainable(case) for case in cases):
        return Split([], [], [_to_answer(case, case.split) for case in cases])
    if not evaluation:
        return None
    if len(evaluation) == len(cases):
        seen = [case for case in cases if case.split == "seen"]
        held = _held_back(seen, split, seed, trainable)
        trained = {case.id for case in seen if trainable(case) and case.id not in held}
        evaluation = [case for case in cases if case.id not in trained]
    answered = {case.id for case in evaluation}
    rest = [case for case in cases if case.id not in answered]
    validation = [case for case in rest if case.part == "valid"]
    return _label([case for case in rest if case.part != "valid"], validation, evaluation)


def _from_files(data: DataSettings, seed: int, trained_rows: Sequence[Case], generators: Generators) -> Split:
    """Read `train`, `validation` and `eval`. Rows that say which part they are, as a folder's do, keep to it."""
    if not (data.train or data.eval):
        raise HarnessError("No data is named. Under [data], give task, cases, or train and eval.")
    spelling = Spellings()
    offered, validation, evaluation = (
        respell(read_sources(sources, data.columns, seed + offset, data.markers, generators), spelling)
        for offset, sources in enumerate((data.train, data.validation, data.eval))
    )

    def only(name: str, named: list[Case]) -> list[Case]:
        own = [case for case in named if part_of(case, name) == name] or named
        return own or [case for case in offered if part_of(case, "train") == name]

    train = [case for case in offered if part_of(case, "train") == "train"]
    made = replace(
        _label(train or [*trained_rows], only("valid", validation), only("test", tested_part(evaluation))), train=train
    )
    if evaluation and (aside := [case for case in offered if part_of(case, "train") == "test"]):
        made.notices.append(about("Not trained on, being marked for evaluation", aside))
    return made


def _label(train: list[Case], validation: list[Case], evaluation: Sequence[Case]) -> Split:
    """Call each unlabelled case seen or unseen by its topic, and say where the two sides overlap."""
    trained = topic_sizes(train)
    evaluation = [_to_answer(case, side_of(case, trained)) for case in evaluation]
    unseen = [case for case in evaluation if case.split == "unseen"]
    leaks = find_leaks(train, unseen, near=True)
    refuse([leak for leak in leaks if leak.is_exact])
    notices = (
        [about("In training, and nearly the same as an unseen case", [leak.row for leak in leaks])] if leaks else []
    )
    prompts = {plain_prompt(case) for case in train} if len(unseen) < len(evaluation) else set()
    if repeated := [case for case in evaluation if prompts and plain_prompt(case) in prompts]:
        notices.append(about("Evaluated, but also in training and so open to memorisation", repeated))
    touching = {leak.row.id for leak in find_leaks(validation, unseen)}
    if touching:
        rows = [case for case in validation if case.id in touching]
        notices.append(about("Left out of validation, for sharing a topic or text with an unseen case", rows))
    return Split(train, [case for case in validation if case.id not in touching], evaluation, notices)


def _divide(
    cases: Sequence[Case],
    held_out: Collection[str],
    split: SplitSettings,
    seed: int,
    trainable: Trainable,
    is_fold: bool,
) -> Split:
    """Hold out whole topics, leave out whatever would give them away, and hold back some rows of the others."""
    unseen = [case for case in cases if topic_key(case.topic or "") in held_out]
    rest = [case for case in cases if topic_key(case.topic or "") not in held_out]
    leaks = find_leaks(rest, unseen, near=True)
    if len(leaks) > len(rest) / 2:
        leaks = [leak for leak in leaks if leak.is_exact]
        refuse(leaks if len(leaks) > len(rest) / 2 else [])
    notices = []
    if leaks:
        reason = f"Left out of training, for giving away an unseen case (the first {leaks[0]})"
        notices.append(about(reason, [leak.row for leak in leaks]))
        leaking = {leak.row.id for leak in leaks}
        rest = [case for case in rest if case.id not in leaking]
    held = _held_back(rest, split, seed, trainable)
    train = [case for case in rest if trainable(case) and case.id not in held]
    trained = topic_sizes(train)
    evaluation = [_to_answer(case, "unseen") for case in unseen]
    for case in () if is_fold else rest:
        if case.id in held or not trainable(case):
            evaluation.append(_to_answer(case, "seen" if topic_key(case.topic or "") in trained else None))
    if not is_fold and (blank := [case for case in rest if not trainable(case)]):
        notices.append(about("Answered and not trained on, for having no target", blank))
    firsts = {plain_prompt(case): case.id for case in reversed(evaluation)}
    kept = set(firsts.values())
    if repeats := [case for case in evaluation if case.id not in kept]:
        notices.append(about("Not answered, since a repeated prompt would count twice", repeats))
    return Split(train, [], [case for case in evaluation if case.id in kept], notices)


def _held_back(cases: Sequence[Case], split: SplitSettings, seed: int, trainable: Trainable) -> set[str]:
    if isinstance(split.seen, str) or not split.seen:
        return set()
    answered = [case for case in cases if trainable(case)]
    by_topic = [case for case in answered if case.topic]

    def unit(case: Case) -> str:
        """Phrasings of one request stay together. Without topics, so do all the rows on one document."""
        if not by_topic:
            return plain(case.evidence)
        return case.request.id if case.request else plain_prompt(case)

    pool = by_topic or answered
    count = min(max(1, round(split.seen * len(pool))), MOST_HELD_BACK if split.max_seen is None else split.max_seen)
    return hold_back(pool, count, unit, seed)


def _finish(made: Split, builder: Builder | None, data: DataSettings, split: SplitSettings, seed: int) -> Split:
    """Keep to the limits, add a task's phrasings, choose the validation rows, and prove the holdout."""
    train = at_most(made.train, split.max_train, seed)
    unseen = [case for case in made.evaluation if case.split == "unseen"]
    others = [case for case in made.evaluation if case.split != "unseen"]
    if builder:
        if split.seen == "phrasings":
            others += [_to_answer(builder.rephrased(case, data.phrasings), "seen") for case in train]
        train = builder.with_phrasings(train, data.phrasings)
    untrained = topic_sizes(made.train).keys() - topic_sizes(train).keys()
    others = at_most([case for case in others if topic_key(case.topic or "") not in untrained], split.max_seen, seed)
    answerable = [case for case in others if case.reference and train]
    touching = {leak.row.id for leak in find_leaks(answerable, unseen)}
    validation = made.validation or [case for case in answerable if case.id not in touching]
    check_holdout(train, unseen)
    notices = list(made.notices)
    if unseen and (bare := [case for case in train if not case.topic]):
        notices.append(about("In training with no topic, so checked against the unseen cases by text only", bare))
    return Split(train, validation, others + at_most(unseen, split.max_unseen, seed), notices)


def _inferred(cases: Sequence[Case], from_task: bool) -> list[str]:
    if not (topics := {case.topic for case in cases if is_inferred(case.topic)}):
        return []
    remedy = "edit `topic` in the task" if from_task else "name the field that holds them: --column topic=FIELD"
    return [
        f"{counted(len(topics), 'topic')} inferred from the wording of the evidence, so an unseen one may be close to "
        f"a trained one. To use topics of your own, {remedy}."
    ]


def _limits(evaluation: Sequence[Case], trains: bool) -> list[str]:
    """What these cases will not be able to show."""
    if not evaluation or not (trains or any(case.split for case in evaluation)):
        return [NO_TOPICS] if evaluation and not any(case.topic for case in evaluation) else []
    unseen = len(topic_sizes(case for case in evaluation if case.split == "unseen"))
    notices = []
    if not any(case.topic and case.split for case in evaluation):
        notices.append(NO_TOPICS)
    elif unseen < ENOUGH_TOPICS:
        notices.append(
            f"Only {counted(unseen, 'topic')} held out: it takes {ENOUGH_TOPICS} or more to confirm that a gain "
            "generalises. Hold out more, add topics, or set `folds`, which holds out every topic in turn."
        )
    if len(evaluation) < ENOUGH_TOPICS:
        notices.append(f"Only {counted(len(evaluation), 'case')} to answer: no difference can be significant.")
    if len(evaluation) > MANY_CASES:
        notices.append(
            f"Each arm has {len(evaluation):,} cases to answer. For a shorter run, set max_unseen in [split]."
        )
    return notices


def _to_answer(case: Case, split: Literal["seen", "unseen"] | None) -> Case:
    return replace(case, split=split, output=None, reference=case.target or None, finish_reason=None)
