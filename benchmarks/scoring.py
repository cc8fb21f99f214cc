"""Time the scorer beside groundlens on the same rows: python benchmarks/scoring.py FILE

FILE is anything that `harness score` reads. The peer comes from `pip install groundlens==6.0.5`. Each round of each
side runs in a new process, so every cache starts cold; imports and loading the lexicons are outside the timing.
Both collect garbage seldom, as `harness score` does. The figure is the median round's processor time.
"""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from multiprocessing import get_context
from pathlib import Path

import click

from harness.data.rows.reader import read_cases
from harness.data.score import rare_collections
from harness.scoring import score_text


def checker(side: str) -> Callable[[str, str], object]:
    if side == "harness":
        return score_text
    import groundlens

    return lambda output, evidence: groundlens.verify(output, [evidence])


def milliseconds(side: str, pairs: list[tuple[str, str]]) -> float:
    check = checker(side)
    check("Sales rose to $5 million.", "Sales rose to $4 million in 2020.")
    began = time.process_time()
    with rare_collections():
        for output, evidence in pairs:
            check(output, evidence)
    return (time.process_time() - began) * 1000 / len(pairs)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", type=click.IntRange(1), default=7, show_default=True)
def main(file: Path, rounds: int) -> None:
    try:
        peer = version("groundlens")
    except PackageNotFoundError:
        raise click.ClickException("The peer is missing. Run `pip install groundlens==6.0.5`.") from None
    pairs = [(case.output, case.evidence) for case in read_cases(file) if case.output]
    times: dict[str, list[float]] = {"harness": [], "groundlens": []}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for _ in range(rounds):
            for side, taken in times.items():
                taken.append(pool.submit(milliseconds, side, pairs).result())
    ours, theirs = (statistics.median(taken) for taken in times.values())
    result = {"cases": len(pairs), "harness_ms": ours, "groundlens_ms": theirs, "speedup": theirs / ours}
    click.echo(json.dumps({key: round(value, 2) for key, value in result.items()} | {"groundlens": peer}))


if __name__ == "__main__":
    main()
