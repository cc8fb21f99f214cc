"""Score labelled rows with each group of rules switched off: python benchmarks/scoring_ablation.py LABELLED...

For each group, the table gives the labelled rows that it gets right and those that it gets wrong, against the scorer
without it, and the cases in tests/scoring/cases that need it. A group stays if it pays, or reads a form that
docs/scorer.md promises. With --features, each feature of the alignment is given no weight in turn.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
from scoring_fit import short_cases

from harness.data.rows.reader import read_cases
from harness.data.score import rare_collections
from harness.scoring import FAULTS, score_text
from harness.scoring.match import alignment, evidence
from harness.scoring.scorer import read_answer

GROUPS: dict[str, tuple[str, Any]] = {
    "trends and states": ("checks.numbers.check_claims", ()),
    "directions from numbers": ("match.trends._movements", ()),
    "unread directions": ("match.trends._says_unknown", False),
    "coordinated subjects": ("parse.claims._coordinated", ()),
    "JSON records": ("parse.passage.json_rows", []),
    "key-value lines": ("parse.passage.line_row", None),
    "abbreviated headings": ("match.cells._abbreviates", False),
    "'a' as one": ("parse.facts._one_more", []),
    "respectively": ("parse.facts._pair_respectively", None),
    "excused counts": ("checks.numbers.is_excused", False),
    "arithmetic": ("checks.numbers.derive", None),
    "defined differences": ("match.arithmetic._by_definition", None),
    "date spans": ("checks.numbers.time_between", None),
    "record counts": ("match.evidence.Evidence.records", 0),
    "number-like words": ("match.evidence.read_hints", []),
    "numbered names": ("scorer.check_identifiers", ()),
    "codes": ("checks.identifiers._check_codes", ()),
    "ordinals": ("checks.identifiers._check_ordinals", ()),
    "ranks in tables": ("checks.numbers.check_ranks", ()),
    "pairs in tables": ("match.alignment._paired", {}),
    "shares in words": ("checks.numbers.share_of_pair", None),
    "denied statements": ("checks.numbers._is_affirmed", False),
    "timetables": ("checks.dates.misplaced_times", {}),
    "years as bounds": ("checks.dates._within", None),
    "baseline years": ("checks.dates._baselines_as_periods", ()),
    "bare hours": ("checks.dates.bare_numbers", []),
    "loosely written dates": ("match.evidence.possible_dates", ()),
}
"""Each group's function under harness.scoring, and what it returns when it finds nothing."""


def switches(features: bool) -> Iterator[tuple[str, AbstractContextManager[Any]]]:
    """Each name, with the patch that switches it off."""
    if features:
        for kind, weights in alignment.WEIGHTS.items():
            yield from ((f"{kind}: {name}", patch.dict(weights, {name: 0})) for name in list(weights))
    for name, (target, nothing) in GROUPS.items() if not features else ():
        yield name, patch(f"harness.scoring.{target}", lambda *_, nothing=nothing, **__: nothing)


@rare_collections()
def right(rows: list[tuple[str, str, bool]]) -> list[bool]:
    evidence._cached.cache_clear()
    evidence._cached_large.cache_clear()
    read_answer.cache_clear()
    faults = set(FAULTS) - {"name"}
    return [bool(score_text(output, source).kinds & faults) == faulty for output, source, faulty in rows]


@click.command(help=__doc__)
@click.argument("labelled", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--features", is_flag=True)
def main(labelled: list[Path], features: bool) -> None:
    cases = [case for path in labelled for case in read_cases(path) if "any" in case.extra["labels"]]
    rows, short = [(case.output or "", case.evidence, case.extra["labels"]["any"]) for case in cases], short_cases()
    whole = right(rows + short)
    click.echo(f"{'':28}{'gains':>7}{'loses':>7}{'cases':>7}")
    for name, switch in switches(features):
        with switch:
            changes = [with_it - without for with_it, without in zip(whole, right(rows + short), strict=True)]
        own = changes[: len(rows)]
        click.echo(f"{name:28}{own.count(1):7}{own.count(-1):7}{sum(changes[len(rows) :]):7}")


if __name__ == "__main__":
    main()
