"""Time harness beside stock mlx-lm on equal work: python benchmarks/speed.py --json

Each side runs in a process of its own, in turn, on the same 4-bit model, BLAS, rows, order and limits, with cold
caches. `whole` is the life of that process; `train` and `generate` are its phases, without loading the model.
A ratio is the peer's time over ours. With the defaults it takes about 40 minutes on two CPU cores.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.tiny import make_tiny_model
from harness.data.rows.shapes import case_to_row
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.experiment.workspace import SAMPLES, SMALL_MODEL
from harness.files import write_json, write_rows

WORKS = ("whole", "folds", "memory")
FOLDS, VALIDATION_ROWS = 4, 8


def four_bit_copy(model: str, scratch: Path) -> Path:
    """Quantize once for both sides, outside every timing."""
    with ModelHandle(model, select("mlx"), scratch / "quantized") as base:
        _ = base.model
    copy = next((scratch / "quantized").rglob("mlx-4bit"), None)
    for file in base.checkpoint.folder.iterdir() if copy else ():
        if file.is_file() and not file.name.startswith("model") and not (copy / file.name).exists():
            shutil.copy(file, copy)
    return copy or base.checkpoint.folder


def write_cases(task: Path, examples: int, prompts: int, seed: int, scratch: Path) -> None:
    settings = SplitSettings(unseen=6, seen=0.0)
    (split,) = make_splits(DataSettings(task=task), settings, seed)
    pool = (split.train * examples)[: examples * FOLDS // (FOLDS - 1)]
    parts = {"train": pool[:examples], "pool": pool, "valid": split.train[-VALIDATION_ROWS:]}
    for name, cases in (parts | {"test": (split.evaluation * prompts)[:prompts]}).items():
        write_rows(scratch / f"{name}.jsonl", map(case_to_row, distinct(cases)))


def distinct(cases):
    """Where more rows are asked for than the task has, number the repeats, so that no cache can match them."""
    ids = set()
    for line, case in enumerate(cases):
        if case.id in ids:
            *earlier, last = case.messages
            messages = (*earlier, last | {"content": f"Request {line}. {last['content']}"})
            case = replace(case, id=f"{case.id}-{line}", messages=messages)
        ids.add(case.id)
        yield case


def run_side(side: str, job: dict, scratch: Path) -> dict:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    write_json(folder / "job.json", job | {"data": str(scratch)})
    click.echo(f"{job['work']}: {side}", err=True)
    started = time.perf_counter()
    command = [sys.executable, Path(__file__).with_name("speed_sides.py"), side, folder]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr[-3000:])
    result = json.loads((folder / "result.json").read_text())
    result["seconds"]["whole"] = time.perf_counter() - started
    shutil.rmtree(folder / "cache", ignore_errors=True)
    return result


def run_pairs(job: dict, repeats: int, scratch: Path) -> list[dict]:
    """The sides take turns at going first. The peer's tuned arm answers with our adapter, so the texts can be equal."""
    pairs = []
    for repeat in range(repeats):
        pair = {}
        for side in ("peer", "ours") if repeat % 2 else ("ours", "peer"):
            pair[side] = run_side(side, job, scratch)
            job = {"adapter": pair[side].get("adapter")} | job
        pairs.append(pair)
    return pairs


def describe(pairs: list[dict]) -> dict:
    ours, peer = pairs[0]["ours"], pairs[0]["peer"]
    gaps = [abs(a - b) for a, b in zip(ours["losses"], peer["losses"], strict=True)]
    texts = list(zip(ours["texts"], peer["texts"], strict=True))
    figures = {key: {"ours": ours[key], "peer": peer[key]} for key in ("peak_mlx_mb", "peak_rss_mb", "counts")}
    return figures | {
        "seconds": [{side: result["seconds"] for side, result in pair.items()} for pair in pairs],
        "largest_loss_gap": max(gaps),
        "same_texts": f"{sum(a == b for a, b in texts)}/{len(texts)}",
    }


def ratio(pairs: list[dict], phase: str) -> float:
    return round(statistics.median(p["peer"]["seconds"][phase] / p["ours"]["seconds"][phase] for p in pairs), 2)


def memory_job(job: dict, scratch: Path) -> dict:
    """Two steps on one row of nearly 2,048 tokens, half of them the answer, under a 152k vocabulary."""
    model = make_tiny_model(scratch / "wide", layers=4, width=256, vocabulary=151_936, tied=True)
    write_rows(scratch / "long.jsonl", [{"prompt": "word " * 200, "completion": "text " * 204}])
    return job | {"work": "memory", "model": str(model), "steps": 2, "layers": 2}


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", default=SMALL_MODEL)
@click.option(
    "--task",
    type=click.Path(exists=True, path_type=Path),
    default=SAMPLES / "prompts/tasks/drug-en.toml",
    show_default=False,
)
@click.option(
    "--work",
    "works",
    type=click.Choice(WORKS),
    multiple=True,
    default=WORKS,
    help="whole gives train and generate too.",
)
@click.option("--repeats", default=1, help="Pairs of whole runs. The folds, four trainings a side, are one pair.")
@click.option("--examples", default=30)
@click.option("--steps", default=120)
@click.option("--layers", default=8)
@click.option("--prompts", default=24)
@click.option("--max-tokens", default=256)
@click.option("--seed", default=0, help="Chooses the held-out topics.")
@click.option("--json", "as_json", is_flag=True)
def main(model, task, works, repeats, examples, steps, layers, prompts, max_tokens, seed, as_json):
    report, details = {}, {"machine": select("mlx").describe(), "model": model}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        write_cases(task, examples, prompts, seed, scratch)
        job = {"model": str(four_bit_copy(model, scratch)), "steps": steps, "layers": layers, "max_tokens": max_tokens}
        if "whole" in works:
            pairs = run_pairs(job | {"work": "whole"}, repeats, scratch)
            report |= {phase: ratio(pairs, phase) for phase in ("train", "generate", "whole")}
            details["whole"] = describe(pairs)
        if "folds" in works:
            pairs = run_pairs(job | {"work": "folds", "folds": FOLDS}, 1, scratch)
            report["folds"], details["folds"] = ratio(pairs, "train"), describe(pairs)
        if "memory" in works:
            details["memory"] = describe(run_pairs(memory_job(job, scratch), 1, scratch))
    if as_json:
        click.echo(json.dumps(report | {"details": details}))
    else:
        click.echo(
            "\n".join([*(f"{name:9} {value}x" for name, value in report.items()), json.dumps(details, indent=2)])
        )


if __name__ == "__main__":
    main()
