"""How often each verdict appears in simulated experiments whose truth is known. Prints a Markdown table.

    python benchmarks/verdict_simulation.py --trials 4000

An answer is faulty with a probability whose logit is the sum of: the case's and the topic's difficulty, which the arms
share; each arm's own affinity for the topic, which makes a topic's cases change together; the luck of the adapter that
answers, which a fold's topics share; and the true effect. Without a true effect the two arms are equally good on
average over topics and trainings.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from harness.data.case import Case
from harness.intervals import ALPHA
from harness.runs import Arm
from harness.scoring.findings import Check, Score
from harness.stats.pairs import pair_arms
from harness.stats.tally import Answer, JudgedArm, judged_arm
from harness.stats.verdict import decide

CLEAN = Score((), "S1", 1.0, 1, 1)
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


WORLDS = [
    *(World(topics) for topics in (4, 6, 8, 16, 32)),
    World(8, cases=20),
    World(16, cases=10, affinity=0),
    World(16, cases=10, affinity=3),
    World(16, seeds=3),
    World(16, cases=1, affinity=0, seeds=5, difficulty=2.5),
    *(World(16, affinity=0.5, folds=folds, luck=1.5) for folds in (2, 4, 8)),
    World(32, affinity=0.5, folds=4, luck=1.5),
    *(World(topics, affinity=0.5, effect=-2.5) for topics in (4, 6, 8, 16)),
    *(World(16, affinity=0.5, folds=folds, luck=0.3, effect=-2.5) for folds in (2, 3, 4, 8)),
]


def experiment(world: World, rng: np.random.Generator) -> tuple[JudgedArm, JudgedArm]:
    shape = world.topics, world.cases
    folds = np.arange(world.topics) % world.folds
    cases = [
        Case(f"{topic}-{index}", (), "", topic=str(topic), split="unseen", fold=folds[topic])
        for topic, index in np.ndindex(shape)
    ]
    difficulty = rng.normal(world.difficulty, 1, (world.topics, 1)) + rng.normal(0, 0.5, shape)

    def arm(name: str, effect: float, luck: float, seeds: int) -> JudgedArm:
        logits = difficulty + rng.normal(0, world.affinity, (world.topics, 1)) + effect
        draws = (rng.random(shape) < expit(logits + rng.normal(0, luck, (world.folds, 1))[folds]) for _ in range(seeds))
        answers = [
            [Answer(case, FAULTY if faulty else CLEAN) for case, faulty in zip(cases, draw.flat, strict=True)]
            for draw in draws
        ]
        return judged_arm(name, answers, Arm([name] * seeds, ""))

    return arm("base", 0, 0, 1), arm("tuned", world.effect, world.luck, world.seeds)


def simulate(world: World, trials: int, seed: int = 0) -> dict[str, float]:
    """The share of each verdict, and of the wins that two simpler rules would have claimed."""
    rng = np.random.default_rng(seed)
    counts: dict[str, float] = defaultdict(float)
    for _ in range(trials):
        [pair] = pair_arms([experiment(world, rng)], "holm")
        assert pair.topics
        counts[decide(pair).name] += 1
        counts["cases alone"] += pair.splits["unseen"].fell
        counts["topics alone"] += pair.topics.topic_p < ALPHA and pair.topics.change.value < 0
        counts["base"] += pair.splits["all"].base.value
        counts["tuned"] += pair.splits["all"].tuned.value
    return {name: count / trials for name, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = ["generalises", "promising", "worse", "cases alone", "topics alone"]
    header = ["true rates", "topics × cases", "affinity", "folds", "luck", "seeds", *columns]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for world in WORLDS:
        shares = simulate(world, arguments.trials, arguments.seed)
        truth = f"{shares['base']:.0%} → {shares['tuned']:.0%}" if world.effect else f"both {shares['base']:.0%}"
        design = [truth, f"{world.topics} × {world.cases}", world.affinity, world.folds, world.luck, world.seeds]
        cells = [*map(str, design), *(f"{shares.get(name, 0):.1%}" for name in columns)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
