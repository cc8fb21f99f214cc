"""From files of answers to a comparison. Nothing here needs a model."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import trained_part
from harness.data.score import score_case, vocabulary_for
from harness.data.splits.holdout import side_of, topic_sizes
from harness.data.splits.leaks import check_holdout
from harness.errors import HarnessError
from harness.experiment.studies import study_sections, with_variant
from harness.files import write_json
from harness.report.guards import confidence_section, guards_section
from harness.report.page import write_page
from harness.runs import MANIFEST, Arm, Run, open_run
from harness.scoring import Vocabulary, find_templates, load_vocabulary, readings
from harness.settings import validate
from harness.stats.comparison import Comparison, check_primary
from harness.stats.pairing import align
from harness.stats.settings import CompareSettings, GateSettings
from harness.stats.tally import Answer, JudgedArm, Recurring, judged_arm

SUMMARY = "summary.json"
PAGE = "report.html"
AUDIT = "audit.json"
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


def judge_run(
    folder: Path, *, vocabulary: Sequence[Path] = (), compare: Overrides | None = None, gates: Overrides | None = None
) -> Comparison:
    """Score and compare a run from its files alone. The arguments add to, or override, what its recipe says."""
    run = open_run(folder)
    if not run.arms:
        raise HarnessError(f"{folder / MANIFEST}: the run has no arms. Name some in the recipe, and run it again.")
    settings = validate(CompareSettings, {**(run.recipe.get("compare") or {}), **(compare or {})})
    limits = validate(GateSettings, {**(run.recipe.get("gates") or {}), **(gates or {})})
    arms = _judge(run.arms, folder, read_cases, vocabulary_for(folder, vocabulary), settings, limits)
    return _with_sections(
        Comparison(arms, settings, limits, run, _stored_audit(run), _flags("--vocabulary", vocabulary))
    )


def compare_files(
    paths: Sequence[Path],
    *,
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    vocabulary: Sequence[Path] = (),
    trained_on: Sequence[Path] = (),
    compare: Overrides | None = None,
    gates: Overrides | None = None,
) -> Comparison:
    """Score and compare files of answers, one an arm and named after it, the base first.

    `trained_on` is the training data of all the adapters, against which `unseen` is then checked. `compare` and
    `gates` hold the keys of a recipe's tables of those names.
    """
    if not paths:
        raise HarnessError("No files to compare. Give one file of answers for each arm, the base first.")
    settings, limits = validate(CompareSettings, compare or {}), validate(GateSettings, gates or {})
    records = {
        name: Arm([str(path)], model="", holdout_verified=bool(trained_on))
        for name, path in zip(_arm_names([Path(path) for path in paths]), paths, strict=True)
    }
    reader = partial(read_cases, columns=columns, markers=markers)
    arms = _judge(records, Path(), reader, load_vocabulary(vocabulary), settings, limits, trained_on)
    flags = _flags("--vocabulary", vocabulary) + _flags("--marker", markers)
    flags += _flags("--column", map("=".join, (columns or {}).items()))
    return _with_sections(Comparison(arms, settings, limits, flags=flags))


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
    # Case by case, so that the scorer reads a case's evidence once for all the arms.
    files = zip(*([Answer(case, score_case(case, vocabulary)) for case in row] for row in rows), strict=True)
    arms = {}
    for name, record in records.items():
        known = [training for training in record.trainings if training.rows and (folder / training.rows).exists()]
        if len(known) < len(record.trainings):
            record = replace(record, holdout_verified=False)
        arm = judged_arm(name, [next(files) for _ in record.files], record)
        sources = dict.fromkeys((training.rows, training.fold) for training in known)
        if data := [(named, None)] if named else [(read(path), fold) for path, fold in sources]:
            arm = replace(arm, trained_rows=_check_training(data, [result.case for result in arm.results]))
        arms[name] = _with_templates(arm, vocabulary, min(limits.template, TEMPLATE_SHARE))
    return arms


def _check_training(data: Sequence[tuple[Sequence[Case], int | None]], cases: Sequence[Case]) -> list[Case]:
    """Check each fold's training rows against the cases that the fold answered, and give all the rows once."""
    trained_rows: dict[tuple[str, str | None], Case] = {}
    for trained, fold in data:
        check_holdout(trained, [case for case in cases if fold is None or case.fold in (None, fold)])
        for row in trained:
            trained_rows.setdefault((row.id, row.target), row)
    return list(trained_rows.values())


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
    guards = filter(None, (guards_section(comparison), confidence_section(comparison)))
    return replace(comparison, sections=[*study_sections(comparison), *guards])
