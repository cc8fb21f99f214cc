"""Fit the weights of the scorer's alignment: python benchmarks/scoring_fit.py LABELLED... [--clean FILE]... [--write]

A LABELLED file has rows of `source`, `output` and `labels`. The cases in tests/scoring/cases and the references of the
sample vaults are always used. Faithful answers are also used with a fault planted in them.

A --clean file has rows whose targets are taken to be faithful. Such targets do hold numbers from elsewhere, so a
match that may be a coincidence is left out.

A row is faulty if one of its alignments fails, so the loss is logistic in the row's worst margin. The table gives each
set's mistakes in five-fold cross-validation by document, and with the weights fitted on all rows.
"""

import json
import random
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy import optimize, sparse, special

from harness.audit import edits
from harness.data.notes.tasks import open_task
from harness.data.rows.reader import read_cases
from harness.scoring import FAULTS, Quantity, read_evidence, read_quantities, score_text
from harness.scoring.checks.numbers import alignments, derived, is_excused
from harness.scoring.match.alignment import WEIGHTS_FILE, Aligner, Alignment
from harness.scoring.match.equality import equals
from harness.scoring.parse.facts import Fact
from harness.scoring.scorer import read_answer

FOLDS, SOFTNESS, PENALTY = 5, (0.3, 0.05), 0.25
CASES = Path(__file__).parents[1] / "tests/scoring/cases"
TASKS = Path(__file__).parents[1] / "prompts/tasks"
TRUST = {"cases": (8, 0, 0), "labelled": (1.5, 0.003, 0.15), "clean": (4, 0.004, 0), "planted": (0.07, 0, 0.2)}
"""How much a row of each sort weighs, and the chance that no weights reach its label: if faithful, and if faulty."""
PRIOR = {
    "number": {
        "subject": 2, "other metric": -8, "other group": -9, "other period": -4, "role": 1, "other role": -10,
        "other unit": -2, "row": 4, "column": 5, "crowd": -6,
        "value": 4, "repeated": 1, "coincidence": -6, "bound": 4, "slack": -5, "apart": -7, "doubt": 5, "counts": -5,
        "chance": -3, "rival": -4, "rival cell": 0, "named cell": 2, "far": -1, "same words": 3, "spoken for": -6,
        "its words": 1, "side by side": 3, "swapped words": 4, "plain": 2, "small count": -4,
        "neighbours": 2, "same bound": 4, "unrelated": -3, "spelled": -6,
        "paired": 3, "average": -3, "other column": -8,
    },
    "claim": {
        "subject": 4, "head": 3, "stray": -2, "other metric": -4, "other group": -4, "period": 1, "other period": -3,
        "same number": 3, "doubt": 2, "agrees": 2, "paraphrase": 2,
        "opposes": -2, "other mood": -2, "aside": -1, "negated": -1,
        "unsaid": -6, "withheld": 4, "silence": 4, "measured": 2,
        "its words": 1, "swapped words": 3,
    },
}  # fmt: skip
"""The fit starts from these weights and is drawn back to them. One that is not a margin keeps its sign."""
MARGINS = ("doubt", "chance", "rival", "rival cell", "opposes", "unsaid", "silence")
NAMES = [(kind, name) for kind, weights in PRIOR.items() for name in weights]
START = np.array([PRIOR[kind][name] for kind, name in NAMES], dtype=float)


class Row(NamedTuple):
    set: str
    sort: str
    fold: int
    faulty: bool
    alignments: list[tuple[str, Alignment]]


def contested(output: str, source: str) -> tuple[list[tuple[str, Alignment]], bool]:
    """The alignments that the weights decide, and whether the answer is faulty whatever they are."""
    evidence = read_evidence(source)
    aligner, found, spans = Aligner(read_answer(output, evidence)[0], evidence), [], set()
    for stated, span, alignment in alignments(aligner):
        if not (alignment.support and alignment.against):
            continue
        spans.add(span.start)
        supported = any(candidate.source for candidate in alignment.support)
        if not isinstance(stated, Fact):
            found.append(("claim", alignment))
        elif not (is_excused(stated, aligner) or derived(stated, aligner, narrowly=supported)):
            found.append(("number", alignment))
    faults = [each for each in score_text(output, source).findings if each.kind in FAULTS and each.kind != "name"]
    return found, any(each.start not in spans for each in faults)


def rows_of(name: str, sort: str, items: list[tuple[str, str, bool]]) -> Iterator[Row]:
    for output, source, faulty in items:
        fold = zlib.crc32(source.encode()) % FOLDS
        found, settled = contested(output, source)
        if sort == "clean":
            found = [pair for pair in found if not pair[1].support[0].features.get("coincidence")]
        if found and not (faulty and settled):
            yield Row(name, sort, fold, faulty, found)
        for copy in planted(output, source) if not (faulty or settled) else ():
            found, settled = contested(copy, source)
            if found and not settled:
                yield Row("planted", "planted", fold, True, found)


def planted(output: str, source: str) -> Iterator[str]:
    """The answer with two numbers swapped, a direction reversed, and a number from elsewhere in its source."""
    checks = [check for check in score_text(output, source).checks if not check.kind]
    clean, rng = edits.Clean(output, read_quantities(output), checks, []), random.Random(output)
    for editor in (edits.swapped_values, edits.reversed_direction):
        if options := list(editor(clean, rng)):
            yield edits.apply(output, rng.choice(options))
    given = read_evidence(source).quantities
    pairs = [(q, other) for q in clean.quantities for other in given if _may_replace(other, q)]
    for stated, other in rng.sample(pairs, min(1, len(pairs))):
        yield output[: stated.start] + other.text + output[stated.end :]


def _may_replace(other: Quantity, stated: Quantity) -> bool:
    alike = other.role == "amount" and other.unit == stated.unit and not (other.implied or stated.bound)
    return alike and stated.number / 5 < other.number < stated.number * 5 and not equals(other, stated)


def short_cases() -> list[tuple[str, str, bool]]:
    """The answer and the evidence of each passing case in the tests, and whether it has a fault other than a name."""
    lines = [line for path in sorted(CASES.glob("*.txt")) for line in path.read_text("utf-8").splitlines()]
    cases = [line.replace("\\n", "\n").split(" ¦ ") for line in lines if line[0] not in "#?"]
    return [(output, source, bool({*kinds.split()} & {*FAULTS} - {"name"})) for kinds, source, output in cases]


def read_rows(labelled: list[Path], clean: list[Path]) -> list[Row]:
    rows = list(rows_of("cases", "cases", short_cases()))
    for path in sorted(TASKS.glob("drug-*.toml")):
        rows += rows_of("samples", "clean", [(c.reference or "", c.evidence, False) for c in open_task(path).cases()])
    for path in labelled:
        known = [case for case in read_cases(path) if "any" in case.extra["labels"]]
        rows += rows_of(path.stem, "labelled", [(c.output or "", c.evidence, c.extra["labels"]["any"]) for c in known])
    for path in clean:
        cases = [(case.reference or case.output or "", case.evidence, False) for case in read_cases(path)]
        rows += rows_of(path.stem, "clean", cases)
    return rows


class Problem:
    """All candidates as one matrix, with where each side of an alignment, and each row, begins."""

    def __init__(self, rows: list[Row]) -> None:
        sides = [(kind, side) for row in rows for kind, alignment in row.alignments for side in alignment]
        values = [[each.features.get(n, 0) * (k == kind) for k, n in NAMES] for kind, side in sides for each in side]
        self.matrix = sparse.csr_array(np.array(values, dtype=float))
        self.sides = np.array([len(side) for _, side in sides])
        self.rows = np.array([len(row.alignments) for row in rows])
        self.sign = np.array([1 if row.faulty else -1 for row in rows])
        self.weight, self.noise = np.array([(TRUST[row.sort][0], TRUST[row.sort][1 + row.faulty]) for row in rows]).T

    def margins(self, weights: np.ndarray, softness: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's worst margin, and the share in it of each alignment and each candidate."""
        best, candidates = soft_maximum(self.matrix @ weights, self.sides, softness)
        worst, alignments = soft_maximum(best[1::2] - best[::2], self.rows, softness)
        return worst, alignments, candidates

    def fit(self, used: np.ndarray) -> np.ndarray:
        def loss(weights: np.ndarray, softness: float) -> tuple[float, np.ndarray]:
            worst, alignments, candidates = self.margins(weights, softness)
            right = special.expit(self.sign * worst)
            chance = self.noise + (1 - self.noise) * right + 1e-12
            by_row = -self.weight * used * self.sign * (1 - self.noise) * right * (1 - right) / chance
            by_side = np.outer(np.repeat(by_row, self.rows) * alignments, [-1, 1]).ravel()
            gradient = self.matrix.T @ (np.repeat(by_side, self.sides) * candidates) + 2 * PENALTY * (weights - START)
            return -(used * self.weight * np.log(chance)).sum() + PENALTY * ((weights - START) ** 2).sum(), gradient

        signs = [0 if name in MARGINS else PRIOR[kind][name] for kind, name in NAMES]
        bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
        weights = START
        for softness in SOFTNESS:
            weights = optimize.minimize(loss, weights, (softness,), "L-BFGS-B", jac=True, bounds=bounds).x
        return weights


def soft_maximum(values: np.ndarray, sizes: np.ndarray, softness: float) -> tuple[np.ndarray, np.ndarray]:
    """A smooth maximum of each run of values, and each value's share in it."""
    starts = np.cumsum(sizes) - sizes
    top = np.maximum.reduceat(values, starts)
    shares = np.exp((values - np.repeat(top, sizes)) / softness)
    totals = np.add.reduceat(shares, starts)
    return top + softness * np.log(totals), shares / np.repeat(totals, sizes)


def cross_validate(rows: list[Row]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights from all rows; and which rows are wrong with them, and with weights fitted on other documents."""
    problem, folds = Problem(rows), np.array([row.fold for row in rows])
    unseen = np.zeros(len(rows), bool)
    for fold in range(FOLDS + 1):
        weights = problem.fit(folds != fold).round(2)
        wrong = (problem.margins(weights, 1e-9)[0] > 1e-6) != (problem.sign > 0)
        unseen |= wrong & (folds == fold)
    return weights, wrong, unseen


def store(weights: np.ndarray) -> None:
    fitted = dict(zip(NAMES, weights.tolist(), strict=True))
    tables = {kind: {name: fitted[kind, name] for name in names} for kind, names in PRIOR.items()}
    WEIGHTS_FILE.write_text(json.dumps(tables, indent=2) + "\n")


def report(rows: list[Row], wrong: np.ndarray, unseen: np.ndarray) -> None:
    click.echo(f"{'':20}{'false alarms':>22}{'misses':>22}\n{'':20}" + f"{'unseen':>8}{'fitted':>8}{'of':>6}" * 2)
    for name in dict.fromkeys(row.set for row in rows):
        parts = (np.array([row.set == name and row.faulty == faulty for row in rows]) for faulty in (False, True))
        click.echo(f"{name:20}" + "".join(f"{unseen[p].sum():8}{wrong[p].sum():8}{p.sum():6}" for p in parts))


@click.command(help=__doc__)
@click.argument("labelled", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--clean", multiple=True, type=click.Path(exists=True, path_type=Path))
@click.option("--write", is_flag=True, help="Store the weights in the package.")
def main(labelled: list[Path], clean: list[Path], write: bool) -> None:
    rows = read_rows(labelled, clean)
    weights, wrong, unseen = cross_validate(rows)
    report(rows, wrong, unseen)
    if write:
        store(weights)


if __name__ == "__main__":
    main()
