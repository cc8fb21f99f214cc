"""Gather the cases that a recipe names, from files and generators."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_from_row
from harness.data.settings import Source
from harness.data.topics import Spellings
from harness.errors import HarnessError

RowGenerator = Callable[[int, int], list[dict[str, Any]]]
"""Makes a number of rows from a seed."""
Generators = Mapping[str, RowGenerator] | None


def read_sources(
    sources: Sequence[Source],
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    markers: Sequence[str] = (),
    generators: Generators = None,
) -> list[Case]:
    """The cases of all the sources. An id that an earlier source has used gets its source's number in front."""
    cases: dict[str, Case] = {}
    errors = []
    for number, source in enumerate(sources, 1):
        try:
            found = _read(source, columns or {}, seed, markers, generators or {})
        except HarnessError as error:
            errors.append(str(error))
            continue
        for case in found:
            while case.id in cases:
                case = replace(case, id=f"{number}/{case.id}")
            cases[case.id] = case if source.grounded else replace(case, grounded=False)
    if errors:
        raise HarnessError("\n".join(errors))
    return respell(cases.values(), Spellings())


def respell(cases: Iterable[Case], spelling: Spellings) -> list[Case]:
    return [replace(case, topic=spelling(case.topic)) if case.topic else case for case in cases]


def _read(
    source: Source,
    columns: Mapping[str, str],
    seed: int,
    markers: Sequence[str],
    generators: Mapping[str, RowGenerator],
) -> list[Case]:
    if source.path is None:
        name = str(source.generate)
        if name not in generators:
            raise HarnessError(f"There is no generator named '{name}'. Choose from: {', '.join(generators)}.")
        rows = enumerate(generators[name](source.rows or 0, seed), 1)
        return [case_from_row(row, f"{name}:{line}", source.columns, (), f"{name}-{line}") for line, row in rows]
    path = source.path.relative_to(Path.cwd()) if source.path.is_relative_to(Path.cwd()) else source.path
    cases = list(read_cases(path, {**columns, **source.columns}, markers))
    if source.rows is None:
        return cases
    if source.rows > len(cases):
        raise HarnessError(f"{path}: has {len(cases):,} rows, and the recipe asks for {source.rows:,}. Lower it.")
    return [cases[index] for index in sorted(random.Random(seed).sample(range(len(cases)), source.rows))]
