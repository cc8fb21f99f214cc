"""Time harness beside the fastest MLX peer on equal work: python benchmarks/speed.py --json

Each side runs in a process of its own, in turn, on the same 4-bit model, BLAS, rows, order and limits, with cold
caches. `whole` is the life of that process; `train` and `generate` are its phases, without loading the model.
A ratio is the peer's time over ours, as the median of the pairs. The defaults are sized for 30 minutes on two CPU
cores. `graph_nodes` and the projection for a Mac are counts, and take seconds.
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

ROWS = ("train", "one_epoch", "folds", "dpo", "generate", "whole", "graph_nodes", "projection", "beside", "memory")
FOLDS, EPOCHS = 4, 4
SIZES = {
    "full": {"examples": 10, "distinct": 120, "fold": 6, "pairs": 4, "validation": 2, "prompts": 64, "max_tokens": 24},
    "small": {"examples": 3, "distinct": 6, "fold": 3, "pairs": 2, "validation": 1, "prompts": 4, "max_tokens": 16},
}
"""Rows for `train`, for `one_epoch`, for each fold, for `dpo` and to validate on; then what each arm answers."""


def four_bit_copy(model: str, scratch: Path) -> Path:
    """Quantize once for both sides, outside every timing."""
    with ModelHandle(model, select("mlx"), scratch / "quantized") as base:
        _ = base.model
    copy = next((scratch / "quantized").rglob("mlx-4bit"), None)
    for file in base.checkpoint.folder.iterdir() if copy else ():
        if file.is_file() and not file.name.startswith("model") and not (copy / file.name).exists():
            shutil.copy(file, copy)
    return copy or base.checkpoint.folder


def write_cases(split, size: dict, rows: int, clip: float, folder: Path) -> dict:
    """Write one work's rows, and return the part of its job that names them."""

    def repeated(cases, count):
        return list(distinct((cases * count)[:count]))

    train, valid = split.train[: -size["validation"]], split.train[-size["validation"] :]
    parts = {"train": repeated(train, rows), "valid": valid, "test": repeated(split.evaluation, size["prompts"])}
    for name, cases in parts.items():
        write_rows(folder / f"{name}.jsonl", (case_to_row(clipped(case, clip)) for case in cases))
    return {"data": str(folder)}


def clipped(case, share):
    """The case with the start of each turn and of its target, so that their proportions stay."""

    def cut(text):
        return text[: round(len(text) * share)].strip()

    if share == 1:
        return case
    messages = tuple(turn | {"content": cut(turn["content"])} for turn in case.messages)
    return replace(case, messages=messages, reference=cut(case.target), output=None)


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
    write_json(folder / "job.json", job)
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
    if max(gaps) > 0.01:
        raise click.ClickException(f"The losses differ by {max(gaps):.3f}, so the two sides did not do the same work.")
    texts = list(zip(ours["texts"], peer["texts"], strict=True))
    figures = {key: {"ours": ours[key], "peer": peer[key]} for key in ("peak_mlx_mb", "peak_rss_mb", "counts")}
    figures["peer"] = peer.get("peer", "mlx-lm")
    return figures | {
        "seconds": [{side: result["seconds"] for side, result in pair.items()} for pair in pairs],
        "largest_loss_gap": max(gaps),
        "same_texts": f"{sum(a == b for a, b in texts)}/{len(texts)}",
    }


def ratio(pairs: list[dict], phase: str) -> float:
    return round(statistics.median(p["peer"]["seconds"][phase] / p["ours"]["seconds"][phase] for p in pairs), 2)


def beside(job: dict, pairs: list[dict], scratch: Path) -> dict:
    """What is kept out of the ratios. Each is the time of one more generation over that of a side's median."""
    job, ours = job | {"work": "generate", "adapter": pairs[0]["ours"]["adapter"]}, pairs[0]["ours"]
    usual = {side: statistics.median(pair[side]["seconds"]["generate"] for pair in pairs) for side in ("ours", "peer")}
    counts = ours["counts"]
    found = {"share_of_tokens_that_stopping_loops_saves": round(counts["looping_tokens"] / counts["tokens"], 3)}
    if select("mlx").describe()["device"] == "cpu":
        stock = run_side("peer", job | {"stock_kernels": True}, scratch)["seconds"]["generate"]
        found["peer_without_our_cpu_kernels_over_with"] = round(stock / usual["peer"], 2)
    if shutil.which("llama-server"):
        served = run_side("llama", job, scratch)
        same = sum(a == b for a, b in zip(ours["texts"], served["texts"], strict=True))
        found["llama_cpp_over_ours"] = round(served["seconds"]["generate"] / usual["ours"], 2)
        found["llama_cpp_same_texts"] = f"{same}/{len(ours['texts'])}"
    return found


def memory_job(job: dict, scratch: Path) -> dict:
    """Two steps on one row of nearly 2,048 tokens, half of them the answer, under a 152k vocabulary."""
    model = make_tiny_model(scratch / "wide", layers=4, width=256, vocabulary=151_936, tied=True)
    write_rows(scratch / "long/train.jsonl", [{"prompt": "word " * 200, "completion": "text " * 204}])
    return job | {"work": "memory", "data": str(scratch / "long"), "model": str(model), "steps": 2, "layers": 2}


def counted(rows) -> tuple[dict, dict]:
    """The figures that need no clock."""
    import speed_projection

    projection = speed_projection.project() if "projection" in rows else None
    passes = projection["decoding_pass"] if projection else speed_projection.graph_nodes()
    worst = max(own["ours"]["nodes"] / own["peer"]["nodes"] for own in passes.values())
    return {"graph_nodes": round(worst, 2)}, {"projection": projection} if projection else {"decoding_pass": passes}


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", default=SMALL_MODEL, help="'tiny' is a random one, to try the script on.")
@click.option(
    "--task",
    type=click.Path(exists=True, path_type=Path),
    default=SAMPLES / "prompts/tasks/drug-en.toml",
    show_default=False,
)
@click.option("--only", "rows", type=click.Choice(ROWS), multiple=True, default=ROWS, help="May be repeated.")
@click.option("--size", "size_name", type=click.Choice(list(SIZES)), default="full")
@click.option("--repeats", default=3, help="Pairs of runs for each ratio.")
@click.option("--clip", default=0.33, help="The share of each turn and target that is kept, to fit the time.")
@click.option("--layers", default=8)
@click.option("--max-tokens", type=int, help="Instead of the size's.")
@click.option("--seed", default=0, help="Chooses the held-out topics.")
@click.option("--json", "as_json", is_flag=True)
def main(model, task, rows, size_name, repeats, clip, layers, max_tokens, seed, as_json):
    size = SIZES[size_name] | ({"max_tokens": max_tokens} if max_tokens else {})
    report = {}
    details = {"machine": select("mlx").describe(), "model": model, "size": size | {"clip": clip, "repeats": repeats}}
    works = {  # The rows that each trains on, and its steps.
        "whole": (size["examples"], size["examples"] * EPOCHS),
        "one_epoch": (size["distinct"], size["distinct"]),
        "folds": (size["fold"] * FOLDS // (FOLDS - 1), size["fold"] * EPOCHS),
        "dpo": (size["pairs"], size["pairs"] * EPOCHS),
    }
    wanted = {"whole" if row in ("train", "generate", "beside") else row for row in rows}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        (split,) = make_splits(DataSettings(task=task), SplitSettings(unseen=6, seen=0.0), seed)
        if model == "tiny":
            model, layers = str(make_tiny_model(scratch / "tiny")), 2
        common = {"layers": layers, "max_tokens": size["max_tokens"], "folds": FOLDS}
        if wanted & set(works):
            common["model"] = str(four_bit_copy(model, scratch))
        for work, (count, steps) in works.items():
            if work not in wanted:
                continue
            job = common | {"work": work, "steps": steps}
            job |= write_cases(split, size, count, clip, scratch / work)
            pairs = run_pairs(job, repeats, scratch)
            phases = {name: name for name in ("train", "generate", "whole")} if work == "whole" else {work: "train"}
            report |= {row: ratio(pairs, phase) for row, phase in phases.items()}
            details[work] = describe(pairs)
            click.echo(json.dumps(report), err=True)
            if work == "whole" and "beside" in rows:
                details["beside"] = beside(job, pairs, scratch)
        if "memory" in rows:
            details["memory"] = describe(run_pairs(memory_job(common, scratch), 1, scratch))
    if wanted & {"graph_nodes", "projection"}:
        figures, more = counted(rows)
        report, details = report | figures, details | more
    if as_json:
        click.echo(json.dumps(report | {"details": details}))
    else:
        click.echo(
            "\n".join([json.dumps(details, indent=2), *(f"{name:12} {value}x" for name, value in report.items())])
        )


if __name__ == "__main__":
    main()
