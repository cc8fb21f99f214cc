"""From files of answers to a comparison. Nothing here needs a model."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from harness.audit.labels import Label, list_labels
from harness.audit.overrule import overrule
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import trained_part
from harness.data.rows.tables import InMemory
from harness.data.score import rare_collections, score_case, score_cases, task_of, vocabulary_for
from harness.data.splits.holdout import side_of, topic_sizes
from harness.data.splits.leaks import Leak, check_holdout, find_leaks, near_copies
from harness.errors import HarnessError
from harness.experiment.side_by_side import side_by_side
from harness.experiment.studies import study_sections, with_variant
from harness.files import write_json
from harness.report.guards import confidence_section, guards_section
from harness.report.judge import judge_section
from harness.report.page import write_page
from harness.report.served import served_section
from harness.report.teaching import teaching_section
from harness.runs import MANIFEST, Arm, Run, open_run
from harness.scoring import Vocabulary, find_templates, load_vocabulary, readings
from harness.settings import validate
from harness.stats.comparison import Comparison, check_primary
from harness.stats.pairing import align, find_units
from harness.stats.settings import CompareSettings, GateSettings
from harness.stats.tally import Answer, JudgedArm, Recurring, is_graded, judged_arm

SUMMARY = "summary.json"
PAGE = "report.html"
AUDIT = "audit.json"
LABELS = "labels.jsonl"
TEMPLATE_SHARE = 0.10


Overrides = Mapping[str, Any]


def publish(folder: Path) -> Comparison:
    """Judge a run, and write its summary and its page."""
    comparison = judge_run(folder)
    write_results(comparison, folder)
    return comparison


def write_results(comparison: Comparison, folder: Path) -> None:
    write_page(comparison, folder / PAGE)
    write_json(folder / SUMMARY, comparison.to_json())


def compare_paths(
    paths: Sequence[Path | InMemory],
    *,
    trained_on: Sequence[Path | InMemory] = (),
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    labels: Sequence[Path] = (),
    **shared: Any,
) -> Comparison:
    """Judge a run, several runs, or files of answers. `shared` are the arguments that all three take."""
    folders = [path for path in paths if isinstance(path, Path) and path.is_dir()]
    if not folders:
        return compare_files(paths, columns=columns, markers=markers, trained_on=trained_on, labels=labels, **shared)
    if len(folders) < len(paths):
        raise HarnessError(
            f"{folders[0]}: a folder. Give one run alone, two runs, or arms' files, as in {folders[0] / 'tuned.jsonl'}."
        )
    if trained_on or columns or markers:
        raise HarnessError("--trained-on, --column and --marker are for files. A run records these itself.")
    if len(folders) > 1 and labels:
        raise HarnessError(f"--labels does not say which run it is for. Add the labels to that run's {LABELS}.")
    return compare_runs(folders, **shared) if len(folders) > 1 else judge_run(folders[0], labels=labels, **shared)


def judge_run(
    folder: Path,
    *,
    vocabulary: Sequence[Path] = (),
    labels: Sequence[Path] = (),
    compare: Overrides | None = None,
    gates: Overrides | None = None,
) -> Comparison:
    """Score and compare a run from its files alone. The arguments add to, or override, what its recipe says."""
    run = open_run(folder)
    if not run.arms:
        raise HarnessError(f"{folder / MANIFEST}: the run has no arms. Name some in the recipe, and run it again.")
    settings = validate(CompareSettings, {**(run.recipe.get("compare") or {}), **(compare or {})})
    limits = validate(GateSettings, {**(run.recipe.get("gates") or {}), **(gates or {})})
    arms = _judge(run.arms, folder, read_cases, vocabulary_for(folder, vocabulary), settings, limits)
    comparison = Comparison(arms, settings, limits, run, _stored_audit(run), _flags("--vocabulary", vocabulary))
    own = list_labels(folder / LABELS) if (folder / LABELS).is_file() else []
    return _with_sections(_with_labels(comparison, own, labels, vocabulary_for(folder, vocabulary)))


def compare_runs(
    folders: Sequence[Path],
    *,
    vocabulary: Sequence[Path] = (),
    compare: Overrides | None = None,
    gates: Overrides | None = None,
) -> Comparison:
    """Set runs side by side, the earlier first. Each is corrected by its own labels."""
    names = _arm_names([Path(f"{folder.resolve()}.run") for folder in folders])
    runs = {
        name: judge_run(folder, vocabulary=vocabulary, gates=gates) for name, folder in zip(names, folders, strict=True)
    }
    return side_by_side(runs, validate(CompareSettings, compare or {}))


def compare_files(
    paths: Sequence[Path | InMemory],
    *,
    names: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    vocabulary: Sequence[Path] = (),
    trained_on: Sequence[Path | InMemory] = (),
    labels: Sequence[Path] = (),
    compare: Overrides | None = None,
    gates: Overrides | None = None,
) -> Comparison:
    """Score and compare files of answers, one an arm and named after it unless `names` are given, the base first.

    `trained_on` is the training data of all the adapters, against which `unseen` is then checked. `compare` and
    `gates` hold the keys of a recipe's tables of those names.
    """
    if not paths:
        raise HarnessError("No files to compare. Give one file of answers for each arm, the base first.")
    settings, limits = validate(CompareSettings, compare or {}), validate(GateSettings, gates or {})
    names = names or _arm_names([Path(path.name if isinstance(path, InMemory) else path) for path in paths])
    records = {
        name: Arm([str(path)], model="", holdout_verified=bool(trained_on))
        for name, path in zip(names, paths, strict=True)
    }
    in_memory = {Path(str(rows)): rows for rows in (*paths, *trained_on) if isinstance(rows, InMemory)}

    def reader(path: Path) -> Iterable[Case]:
        return read_cases(in_memory.get(path, path), columns, markers)

    words = load_vocabulary(vocabulary)
    arms = _judge(records, Path(), reader, words, settings, limits, [Path(str(path)) for path in trained_on])
    flags = _flags("--vocabulary", vocabulary) + _flags("--marker", markers)
    flags += _flags("--column", map("=".join, (columns or {}).items()))
    return _with_sections(_with_labels(Comparison(arms, settings, limits, flags=flags), [], labels, words))


@rare_collections()
def _judge(
    records: Mapping[str, Arm],
    folder: Path,
    reader: Callable[[Path], Iterable[Case]],
    vocabulary: Vocabulary,
    settings: CompareSettings,
    limits: GateSettings,
    trained_on: Sequence[Path] = (),
) -> dict[str, JudgedArm]:
    check_primary(settings.primary or (), list(records))
    read = cache(lambda path: list(map(with_variant, reader(folder / path))))
    rows = align([(str(folder / file), read(file)) for arm in records.values() for file in arm.files])
    named = [row for path in trained_on for row in trained_part(read(path))]
    if trained_on and not named:
        raise HarnessError(f"{trained_on[0]}: has no training row. Name the file that the adapter was trained on.")
    if topics := topic_sizes(named):
        rows = [[replace(case, split=side_of(case, topics)) for case in row] for row in rows]
    data = {
        name: [(named, None)] if named else [(read(path), fold) for path, fold in _known_rows(record, folder)]
        for name, record in records.items()
    }
    voided = _check_training([each for own in data.values() for each in own], rows)
    rows = _void(rows, voided)
    voided = [leak for leak in voided if leak.row.split]
    units = find_units([row for row in rows if is_graded(row[0])])
    # Case by case, so that the scorer reads a case's evidence once for all the arms.
    scored = [Answer(*each) for each in score_cases((case for row in rows for case in row), vocabulary)]
    size = len(rows[0])
    files = zip(*(_held_alike(scored[at : at + size], vocabulary) for at in range(0, len(scored), size)), strict=True)
    arms = {}
    for name, record in records.items():
        if not all(training.rows and (folder / training.rows).exists() for training in record.trainings):
            record = replace(record, holdout_verified=False)
        trained = {(row.id, row.target): row for own, _ in reversed(data[name]) for row in reversed(own)}
        arm = judged_arm(name, [next(files) for _ in record.files], record)
        arm = replace(arm, trained_rows=[*reversed(trained.values())] or None, units=units, voided=voided)
        arms[name] = _with_templates(arm, vocabulary, min(limits.template, TEMPLATE_SHARE))
    return arms


def _held_alike(answers: Sequence[Answer], vocabulary: Vocabulary) -> Iterator[Answer]:
    """Hold the answers to a case to its first prompt as well as to their own, so that none wins by being asked less."""
    cases = [answer.case for answer in answers]
    tasks = list(map(task_of, cases)) if any(case.messages != cases[0].messages for case in cases) else []
    first = next((at for at, task in enumerate(tasks) if any(map(str.strip, task))), None)
    for at, answer in enumerate(answers):
        case, score = answer.case, answer.score
        if first is not None and tasks[at] != tasks[first]:
            held = score_case(replace(cases[first], output=case.output, finish_reason=case.finish_reason), vocabulary)
            lapses = dict.fromkeys(held.lapses + score.lapses * any(map(str.strip, tasks[at])))
            score = replace(score, lapses=tuple(lapses), asked_coverage=held.asked_coverage, told=held.told)
        yield answer if score is answer.score else Answer(case, score)


def _known_rows(record: Arm, folder: Path) -> list[tuple[str, int | None]]:
    """The files of an arm's training rows that still exist, each with its fold."""
    trainings = record.trainings
    return list(dict.fromkeys((t.rows, t.fold) for t in trainings if t.rows and (folder / t.rows).exists()))


def _check_training(data: Sequence[tuple[Sequence[Case], int | None]], rows: Sequence[Sequence[Case]]) -> list[Leak]:
    """Check each fold's training rows against the cases that it answered. Raises on a leak, and gives near-copies."""
    voided: dict[str, Leak] = {}
    for trained, fold in {(id(trained), fold): (trained, fold) for trained, fold in data}.values():
        # An answer is the arm's doing and no part of the case, so one that recites its training is no leak.
        cases = [replace(row[0], output=None) for row in rows if fold is None or _fold(row) in (None, fold)]
        check_holdout(trained, cases)
        unlabelled = [case for case in cases if not case.split]
        leaks = near_copies(trained, cases) + find_leaks(
            unlabelled, trained if unlabelled else (), near=True, by_topic=False
        )
        voided |= {leak.row.id: leak for leak in leaks}
    return list(voided.values())


def _fold(row: Sequence[Case]) -> int | str | None:
    return next((case.fold for case in row if case.fold is not None), None)


def _void(rows: list[list[Case]], leaks: Sequence[Leak]) -> list[list[Case]]:
    """Call a near-copy of a training row seen, and with it its topic, which is held out whole or not at all."""
    void = {(leak.row.topic, None if leak.row.topic else leak.row.id) for leak in leaks}
    return [
        [replace(case, split="seen") for case in row] if {(row[0].topic, None), (None, row[0].id)} & void else row
        for row in rows
    ]


def _with_labels(comparison: Comparison, own: list[Label], files: Sequence[Path], vocabulary: Vocabulary) -> Comparison:
    """Correct a comparison by its run's labels, and then by those in `files`."""
    given = [label for path in files for label in list_labels(path)]
    if not own and not files:
        return comparison
    arms, corrections = overrule(comparison.arms, [*own, *given])
    if files and not corrections.applied:
        raise HarnessError(
            f"{files[0]}: no label is of one of these answers. Check its ids, and that its arms are among "
            f"{', '.join(arms)}."
        )
    share = min(comparison.limits.template, TEMPLATE_SHARE)
    arms = {name: _with_templates(arm, vocabulary, share) for name, arm in arms.items()}
    return replace(comparison, arms=arms, labels=corrections, uncorrected=comparison)


def _with_templates(arm: JudgedArm, vocabulary: Vocabulary, share: float) -> JudgedArm:
    """Add the templates in over `share` of the answers, each traced to the training rows that say the same."""
    answers = [result.answers[0] for result in arm.tally.results]
    repeated = find_templates(((a.case.id, a.case.evidence, a.score) for a in answers), 0)
    templates = [template for template in repeated if template.share > share]
    holders: dict[str, list[Case]] = {template.reading: [] for template in templates}
    for row in arm.trained_rows if templates and arm.trained_rows else ():
        if row.target:
            score = score_case(replace(row, output=row.target, reference=None), vocabulary)
            for reading in holders.keys() & readings(score):
                holders[reading].append(row)
    traced = [
        Recurring(t.text, t.ids, t.share, None if arm.trained_rows is None else holders[t.reading]) for t in templates
    ]
    return replace(arm, templates=traced, most_repeated=len(repeated[0].ids) if repeated else 0)


def _arm_names(paths: Sequence[Path]) -> list[str]:
    """File names without suffix; with their folder, or else their place, where that is needed to tell them apart."""
    stems = [path.stem for path in paths]
    for names in (stems, [f"{path.absolute().parent.name}/{path.stem}" for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{stem}-{place}" for place, stem in enumerate(stems, 1)]


def _flags(flag: str, values: Iterable[object]) -> list[str]:
    return [word for value in values for word in (flag, str(value.absolute() if isinstance(value, Path) else value))]


def _stored_audit(run: Run) -> dict[str, Any] | None:
    path = run.folder / AUDIT
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else None
    except (ValueError, TypeError):
        raise HarnessError(f"{path}: damaged. Delete it, and run `harness audit` again.") from None


def _with_sections(comparison: Comparison) -> Comparison:
    builders = (teaching_section, guards_section, confidence_section, served_section, judge_section)
    own = filter(None, (build(comparison) for build in builders))
    return replace(comparison, sections=[*study_sections(comparison), *own])
