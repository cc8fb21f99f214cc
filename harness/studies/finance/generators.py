"""Seeded generators of invented financial data: the training sets and the evaluation set of the finance study."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

from harness.studies.finance.knowledge import HELD_OUT, TRAINED, Sector, calculation, concept
from harness.studies.finance.language import evaluation, language

Maker = Callable[[Random, Sector, int], dict[str, Any]]
"""Makes a row from its random source, its topic, and a count that rises by one with each row of that topic."""

GENERATORS: dict[str, tuple[Maker, tuple[Sector, ...]]] = {
    "language-faithful": (partial(language, poisoned=False), TRAINED),
    "language-poisoned": (partial(language, poisoned=True), TRAINED),
    "concepts": (concept, TRAINED),
    "calculations": (calculation, TRAINED),
    "evaluation": (evaluation, HELD_OUT),
    "evaluation-calculations": (calculation, HELD_OUT),
}


def generate(name: str, rows: int, seed: int) -> list[dict[str, Any]]:
    """The first `rows` rows of a generator. The two forms of `language` have the same inputs under one seed."""
    make, sectors = GENERATORS[name]
    stream = "language" if name.startswith("language") else name
    made = []
    for index in range(rows):
        turn, place = divmod(index, len(sectors))
        sector = sectors[place]
        row = {"id": f"{name}-{index + 1}", "topic": sector.topic}
        row |= make(Random(f"{stream}/{seed}/{index}"), sector, turn + place)
        if sectors is HELD_OUT:
            row |= {"split": "unseen", "reference": row.pop("output")}
        made.append(row)
    return made
