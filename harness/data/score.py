"""Score a case, or very many."""

import gc
import multiprocessing
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.data.case import Case
from harness.data.rows.evidence import blank_withheld
from harness.errors import HarnessError
from harness.runs import is_run, open_run
from harness.scoring import Score, Vocabulary, load_vocabulary, read_evidence, score_text
from harness.scoring.checks.request import Task, reads_as_instruction
from harness.scoring.checks.task import check_task
from harness.scoring.scorer import read_answer

SERIAL_SIZE = 600_000
"""The characters scored before workers are started: a little more work than starting them."""
BATCH_SIZE = 200_000
MOST_WORKERS = 16


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage seldom. Parsed texts live just long enough to be promoted, which sets off full collections."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 100_000), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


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
            request=request_of(case),
        )
    except HarnessError as error:
        raise HarnessError(f"{case.place}: {error}") from None
    if case.grounded:
        source = read_evidence(case.evidence, vocabulary, case.markers)
        wanted = read_answer(case.reference, source)[0] if case.reference else None
        return check_task(score, read_answer(case.output, source)[0], wanted, source, task_of(case))
    statements = tuple(replace(statement, foreign=False) for statement in score.statements)
    return replace(score, checks=tuple(c for c in score.checks if c.subject == "form"), statements=statements)


def request_of(case: Case) -> str:
    """All that the model was told, whose names an answer may use. Its own turns and withheld strings are left out."""
    told = "\n".join(turn["content"] for turn in case.messages if turn["role"] != "assistant")
    return blank_withheld(told.replace(case.evidence or "\0", ""), case.excluded + case.prohibited)


def score_cases(cases: Iterable[Case], vocabulary: Vocabulary | None = None) -> Iterator[tuple[Case, Score]]:
    """Each case with its score, in order. A stream that proves long is scored on all cores from there on.

    Put cases that share their evidence next to each other, and it is read once.
    """
    cases, size = iter(cases), 0
    for case in cases:
        yield case, score_case(case, vocabulary)
        if (size := size + _size(case)) > SERIAL_SIZE:
            yield from _score_on_all_cores(cases, vocabulary)


def _size(case: Case) -> int:
    """Roughly the work of scoring a case, in characters."""
    return len(case.evidence) + len(case.output or "") + 200


def _score_on_all_cores(cases: Iterator[Case], vocabulary: Vocabulary | None) -> Iterator[tuple[Case, Score]]:
    """loky's workers never import the main module, so a script needs no guard, and a notebook works."""
    import loky

    workers = min(loky.cpu_count(), MOST_WORKERS)
    if workers == 1 or multiprocessing.current_process().daemon:
        yield from ((case, score_case(case, vocabulary)) for case in cases)
        return
    pending: deque[tuple[list[Case], Future[list[Score]]]] = deque()
    with loky.ProcessPoolExecutor(workers) as pool:
        while (batch := _take_batch(cases)) or pending:
            if batch:
                pending.append((batch, pool.submit(_score_batch, batch, vocabulary)))
            if not batch or len(pending) > 2 * workers:
                done, scores = pending.popleft()
                yield from zip(done, scores.result(), strict=True)


def _take_batch(cases: Iterator[Case]) -> list[Case]:
    batch, size = [], 0
    while size < BATCH_SIZE and (case := next(cases, None)):
        batch.append(case)
        size += _size(case)
    return batch


@rare_collections()
def _score_batch(cases: Sequence[Case], vocabulary: Vocabulary | None) -> list[Score]:
    return [score_case(case, vocabulary) for case in cases]


def task_of(case: Case) -> Task:
    """The system prompt and the last request, without the evidence.

    Where the prompt does not set its evidence apart, the request is its first or last line, if that reads as one.
    """
    system = "\n".join(turn["content"] for turn in case.messages if turn["role"] == "system")
    asked = next((turn["content"] for turn in reversed(case.messages) if turn["role"] == "user"), "")
    if asked.strip() in case.evidence:
        lines = asked.strip().split("\n")
        ends = dict.fromkeys((lines[0], lines[-1]))
        if len(lines) == 1 and (opening := re.match(r".{3,200}?[.:?] ", asked)) and not asked.rstrip().endswith("?"):
            ends = {opening[0]: None}
        return Task(_without_evidence(system, case, whole=False), "\n".join(filter(reads_as_instruction, ends)))
    return Task(_without_evidence(system, case), _without_evidence(asked, case))


def _without_evidence(text: str, case: Case, whole: bool = True) -> str:
    if not whole and len(text) < 2000 and not re.search(r"^\[", text, re.MULTILINE):
        return text
    text = blank_withheld(text, case.excluded + case.prohibited).replace(case.evidence.strip() or "\0", "")
    evidence = {line.strip() for line in case.evidence.split("\n")}
    first = case.evidence.strip().partition("\n")[0].strip()
    return "\n".join(line.rstrip().removesuffix(first) for line in text.split("\n") if line.strip() not in evidence)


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
