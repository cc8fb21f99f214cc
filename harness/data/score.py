"""Score a case."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.case import Case
from harness.errors import HarnessError
from harness.runs import is_run, open_run
from harness.scoring import Score, Vocabulary, load_vocabulary, score_text


def score_case(case: Case, vocabulary: Vocabulary | None = None) -> Score:
    """Judge `case.output`. An answer that is not meant to stand in its input is judged on its form alone."""
    if case.output is None:
        raise HarnessError(
            f"{case.place}: no answer to score. Put it in `output`, or name its column with --column output=NAME."
        )
    try:
        score = score_text(
            case.output,
            case.evidence,
            reference=case.reference,
            sections=case.sections,
            finish_reason=case.finish_reason,
            vocabulary=vocabulary,
            markers=case.markers,
            grounded=case.grounded,
        )
    except HarnessError as error:
        raise HarnessError(f"{case.place}: {error}") from None
    if case.grounded:
        return score
    statements = tuple(replace(statement, foreign=False) for statement in score.statements)
    return replace(score, checks=tuple(c for c in score.checks if c.subject == "form"), statements=statements)


def vocabulary_for(path: Path, added: Sequence[Path]) -> Vocabulary:
    """The vocabulary for a run, or a file in a run: its recipe's, then `added`. Other files get `added` alone."""
    folder = path if path.is_dir() else path.parent
    run = open_run(folder) if is_run(folder) and str(path) != "-" else None
    ours = run and (path.is_dir() or any(path.name in arm.files for arm in run.arms.values()))
    return load_vocabulary([*(run.vocabulary if run and ours else []), *added])


def answer_files(path: Path, arm: str | None) -> list[tuple[str | None, Path]]:
    """The files of answers that a path stands for, each with its arm: those of a run, or the path itself."""
    if not is_run(path):
        if arm is not None:
            raise HarnessError(f"{path}: not a run, so it has no arms. Leave out --arm, or name the run's folder.")
        return [(None, path)]
    arms = open_run(path).arms
    if arm is not None and arm not in arms:
        raise HarnessError(f"{path}: no arm '{arm}'. Its arms are {', '.join(arms)}.")
    return [(Path(file).stem, path / file) for name in ([arm] if arm else arms) for file in arms[name].files]
