"""How often each verdict appears in simulated experiments whose truth is known. Prints a Markdown table.

    python benchmarks/verdict_simulation.py --trials 1000

An answer is faulty with a probability whose logit is the sum of: the case's and the topic's difficulty, which the arms
share; each arm's own affinity for the topic, which makes a topic's cases change together; the luck of the adapter that
answers, which a fold's topics share; and the true effect. Without a true effect the two arms are equally good on
average over topics and trainings.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from harness.data.case import Case
from harness.intervals import ALPHA
from harness.runs import Arm
from harness.scoring.findings import Check, Score
from harness.stats.pairs import pair_arms
from harness.stats.tally import Answer, CaseResult, JudgedArm, case_result
from harness.stats.verdict import decide

CLEAN = Score((), "S1", 1.0, 1, 1)
ECHO = Score((), "S1", 0.0, 1, 0, lapses=("echo",))
FAULTY = Score((Check("number", "L2", 0, 1, "7", "7", "not in the evidence", None),), "S1", 1.0, 1, 1)


@dataclass(frozen=True)
class World:
    topics: int
    cases: int = 4
    affinity: float = 1.5
    folds: int = 1
    luck: float = 0.0
    seeds: int = 1
    effect: float = 0.0
    difficulty: float = 0.0
    seen: int = 0
    """How many of the topics were trained on."""
    idle: float = 0.0
    """The share of the base's answers that echo the prompt, in place of the faulty or clean ones."""


WORLDS = [
    *(World(topics) for topics in (4, 6, 8, 16, 32)),
    World(4, cases=3),
    *(World(topics, cases=20) for topics in (2, 4, 8)),
    World(16, cases=10, seen=8),
    World(16, cases=10, affinity=0),
    World(16, cases=10, affinity=3),
    World(16, seeds=3),
    World(16, cases=1, affinity=0, seeds=5, difficulty=2.5),
    *(World(16, affinity=0.5, folds=folds, luck=1.5) for folds in (2, 4, 8)),
    World(32, affinity=0.5, folds=4, luck=1.5),
    *(World(topics, affinity=0.5, effect=-2.5) for topics in (4, 6, 8, 16)),
    *(World(16, affinity=0.5, folds=folds, luck=0.3, effect=-2.5) for folds in (2, 3, 4, 8)),
    World(8, affinity=0.5, effect=-2.5, idle=0.9),
    *(World(topics, affinity=0.5, effect=2.5) for topics in (4, 8)),
]


def experiments(world: World, trials: int, rng: np.random.Generator) -> Iterator[tuple[JudgedArm, JudgedArm]]:
    """All the draws are made at once, and each arm is then put together from its cases' few possible results."""
    topics, shape = (trials, world.topics, 1), (trials, world.topics, world.cases)
    folds = np.arange(world.topics) % world.folds
    cases = [
        Case(f"{topic}-{index}", (), "", str(topic), "seen" if topic < world.seen else "unseen", fold=folds[topic])
        for topic, index in np.ndindex(shape[1:])
    ]
    difficulty = rng.normal(world.difficulty, 1, topics) + rng.normal(0, 0.5, shape)

    def faulty_seeds(effect: float, luck: float, seeds: int) -> np.ndarray:
        logits = difficulty + rng.normal(0, world.affinity, topics) + effect
        lucks = rng.normal(0, luck, (seeds, trials, world.folds, 1))[:, :, folds]
        return (rng.random((seeds, *shape)) < expit(logits + lucks)).sum(axis=0).reshape(trials, -1)

    @cache
    def result(at: int, faulty: int, seeds: int) -> CaseResult:
        scores = [ECHO] if faulty < 0 else [FAULTY] * faulty + [CLEAN] * (seeds - faulty)
        return case_result([Answer(cases[at], score) for score in scores])

    def arm(name: str, counts: list[int], seeds: int) -> JudgedArm:
        return JudgedArm(name, [result(at, count, seeds) for at, count in enumerate(counts)], Arm([name] * seeds, ""))

    base, tuned = faulty_seeds(0, 0, 1), faulty_seeds(world.effect, world.luck, world.seeds)
    base[rng.random(base.shape) < world.idle] = -1
    for before, after in zip(base.tolist(), tuned.tolist(), strict=True):
        yield arm("base", before, 1), arm("tuned", after, world.seeds)


def simulate(world: World, trials: int, seed: int = 0) -> dict[str, float]:
    """The share of each verdict, and of the wins that two simpler rules would have claimed."""
    rng = np.random.default_rng(seed)
    counts: dict[str, float] = defaultdict(float)
    for arms in experiments(world, trials, rng):
        [pair] = pair_arms([arms], "holm")
        assert pair.topics
        counts[decide(pair).name] += 1
        counts["cases alone"] += pair.splits["unseen"].mcnemar_p < ALPHA and pair.splits["unseen"].change.value < 0
        counts["topics alone"] += pair.topics.topic_p < ALPHA and pair.topics.change.value < 0
        counts["base"] += pair.splits["all"].base.value
        counts["tuned"] += pair.splits["all"].tuned.value
    return {name: count / trials for name, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = ["generalises", "promising", "worse", "cases alone", "topics alone"]
    header = ["true rates", "topics × cases", "affinity", "folds", "luck", "seeds", *columns]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for world in WORLDS:
        shares = simulate(world, arguments.trials, arguments.seed)
        truth = f"{shares['base']:.0%} → {shares['tuned']:.0%}" if world.effect else f"both {shares['base']:.0%}"
        truth += f", base {world.idle:.0%} off-task" * bool(world.idle)
        size = f"{world.topics} × {world.cases}" + f", {world.seen} seen" * bool(world.seen)
        design = [truth, size, world.affinity, world.folds, world.luck, world.seeds]
        cells = [*map(str, design), *(f"{shares.get(name, 0):.1%}" for name in columns)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
