"""Small arms and runs on disk, for the tests of judging, `compare` and the page."""

from pathlib import Path

from harness.files import write_rows
from harness.runs import Arm, Run, Training

STOCK = " Debt was USD 5.6 billion."
WORDS = ["harbour", "meadow", "quarry", "orchard", "foundry", "vineyard", "railway", "bakery", "cinema", "pottery"]


def rows(faulty=lambda topic, index: False, topics=8, cases=2, split="unseen", start=0):
    """Rows whose answer repeats its evidence, and adds a stock figure where `faulty` says so."""
    result = []
    for topic in range(start, start + topics):
        for index in range(cases):
            fact = f"Revenue was USD {200 + topic * cases + index} million."
            place = f"The {WORDS[topic % 10]} supplies the {WORDS[(topic + index + 1) % 10]}."
            row = {"id": f"t{topic}-{index}", "topic": f"topic {topic}", "split": split, "source": f"{place} {fact}"}
            result.append(row | {"output": fact + (STOCK if faulty(topic, index) else "")})
    return result


def first_of_each(topic, index):
    return index == 0


def save(path, rows):
    write_rows(Path(path), rows)
    return Path(path)


def make_run(base, tuned, training=None, *, recipe=None, folder=Path("run"), determinism=None, **record):
    save(folder / "base.jsonl", base)
    save(folder / "tuned.jsonl", tuned)
    if training:
        save(folder / "data/train.jsonl", training)
    curve = [(step, 2 / step) for step in range(1, 300)]
    trained = Training("adapters/tuned", rows=training and "data/train.jsonl", losses=curve, validation=curve[::100])
    arms = {"base": Arm(["base.jsonl"], "tiny")}
    arms["tuned"] = Arm(**{"files": ["tuned.jsonl"], "model": "tiny", "trainings": [trained]} | record)
    Run(folder, recipe or {}, arms, {"backend": "mlx", "versions": {"mlx": "0.32"}}, determinism).save()
    return folder
