"""Time one run on one rank and on several, with one core a rank: python benchmarks/distributed.py --json

`folds` is the training of four folds, and `generate` the answers of the base model and the four adapters, both on rank
0's clock, with the model loaded and cold caches. `whole` is the life of the launcher. A ratio is one rank's time over
the group's. Each rank has its own folder and cache, and all links are on loopback. The default size is meant for
four minutes. The projection for Macs is arithmetic, and reads no clock.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

SIZES = {"full": {"topics": 16, "steps": 96, "tokens": 32}, "tiny": {"topics": 4, "steps": 2, "tokens": 4}}
RECIPE = """
model = {model}
backend = "mlx"
precision = "full"
folds = 4
data.cases = "rows.jsonl"
train.steps = {steps}
generate.max_tokens = {tokens}
"""
QWEN_WIDTH, QWEN_KEYS, QWEN_INNER = 3584, 512, 18944
ROW_SECONDS = 2.3
"""A row of a later epoch on a 16 GB M2, from benchmarks/speed_projection.py. A first epoch would scale better."""
LINKS = {"Thunderbolt": 2e9, "10 Gb Ethernet": 1.1e9, "1 Gb Ethernet": 0.11e9}
"""Assumed bytes a second in each direction."""
HOP_SECONDS, SUMS_A_STEP = 3e-4, 6


def projection() -> dict:
    """Data-parallel training of Qwen2.5-7B by the default recipe, with one row a Mac in each step."""
    from harness.training.settings import TrainSettings

    settings = TrainSettings()
    ends = 2 * (2 * QWEN_WIDTH) + 2 * (QWEN_WIDTH + QWEN_KEYS) + 3 * (QWEN_WIDTH + QWEN_INNER)
    gradient, rows = 4 * settings.rank * settings.layers * ends, {}
    for macs in (2, 4, 8):
        sent, waiting = 2 * (macs - 1) / macs * gradient, SUMS_A_STEP * 2 * (macs - 1) * HOP_SECONDS
        speed = {name: macs * ROW_SECONDS / (ROW_SECONDS + waiting + sent / rate) for name, rate in LINKS.items()}
        rows[macs] = {"bytes_sent": round(sent)} | {name: round(ratio, 2) for name, ratio in speed.items()}
    return {"gradient_bytes": gradient, "macs": rows}


def be_a_rank(scratch: Path) -> None:
    """Run the recipe as `harness run` does, and write down how long its phases took."""
    rank = int(os.environ.get("MLX_RANK") or os.environ.get("RANK") or 0)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
    os.chdir(scratch / str(rank))
    os.environ["HARNESS_CACHE"] = str(Path("cache").resolve())

    from harness.cli.main import main
    from harness.distributed import ranks
    from harness.experiment import runner

    if "MLX_RANK" in os.environ and sys.platform == "linux":  # mlx.launch polls without a pause, on the ranks' cores.
        for thread in psutil.Process().parent().threads():
            os.setpriority(os.PRIO_PROCESS, thread.id, 19)
    seconds = {"folds": 0.0, "generate": 0.0}

    def timed(phase, function):
        def run(plans, *args, **options):
            _ = (plans if phase == "folds" else plans[0]).base.model
            ranks().gather(None)
            started, result = time.perf_counter(), function(plans, *args, **options)
            seconds[phase] += time.perf_counter() - started
            Path("seconds.json").write_text(json.dumps(seconds))
            return result

        return run

    runner.train_arm, runner.answer_arms = timed("folds", runner.train_arm), timed("generate", runner.answer_arms)
    main(["run", "recipe.toml", "--out", "run"])


def launch(launcher: str, count: int, scratch: Path, model: str, size: dict) -> dict:
    from harness.files import write_rows, write_text
    from harness.runs import open_run

    rows = [
        {
            "topic": f"Depot {depot}",
            "prompt": f"[evidence]\n[D{depot}{n}] Depot {depot} has {120 + 7 * index + n} {thing}.",
            "completion": f"Depot {depot} has {120 + 7 * index + n} {thing} [D{depot}{n}].",
        }
        for index, depot in enumerate("ABCDEFGHIJKLMNOP"[: size["topics"]])
        for n, thing in enumerate(["vans", "cranes", "bays", "drivers"])
    ]
    for rank in range(count):
        write_rows(scratch / str(rank) / "rows.jsonl", rows)
        write_text(scratch / str(rank) / "recipe.toml", RECIPE.format(model=json.dumps(model), **size))
    flags = {
        "mlx.launch": ["--hosts", "127.0.0.1", "-n", str(count), "--"],
        "torchrun": ["--nproc-per-node", str(count), "--master-addr", "127.0.0.1", "--no-python"],
    }[launcher]
    command = [Path(sys.executable).with_name(launcher), *flags] if count > 1 else []
    command += [sys.executable, Path(__file__).resolve(), "--rank-in", scratch]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment = os.environ | loopback | {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")}
    started, (idle, _) = time.perf_counter(), os.pipe()  # mlx.launch reads a closed input without end.
    done = subprocess.run(command, env=environment, stdin=idle, capture_output=True, text=True, check=False)
    whole, run = time.perf_counter() - started, scratch / "0" / "run"
    if not (run / "summary.json").exists():
        raise click.ClickException(f"The run on {count} ranks failed:\n{done.stderr}")
    return {
        "seconds": json.loads((scratch / "0" / "seconds.json").read_text()) | {"whole": whole},
        "losses": [loss for training in open_run(run).arms["tuned"].trainings for _, loss in training.losses],
        "answers": [(run / name).read_bytes() for name in ("base.jsonl", "tuned.jsonl")],
    }


@click.command(help=__doc__)
@click.option("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="A model, or `tiny` for a random one.")
@click.option("--size", type=click.Choice(list(SIZES)), default="full")
@click.option("--launcher", type=click.Choice(["mlx.launch", "torchrun"]), default="mlx.launch")
@click.option("--ranks", "count", type=click.IntRange(2, psutil.cpu_count()), default=2)
@click.option("--only-projection", is_flag=True)
@click.option("--json", "as_json", is_flag=True)
@click.option("--rank-in", type=Path, hidden=True)
def main(model, size, launcher, count, only_projection, as_json, rank_in):
    if rank_in:
        be_a_rank(rank_in)
    found = {}
    if not only_projection:
        from harness.backends.tiny import make_tiny_model

        with tempfile.TemporaryDirectory() as scratch:
            model = str(make_tiny_model(Path(scratch, "tiny"))) if model == "tiny" else model
            one, many = (launch(launcher, n, Path(scratch, f"ranks-{n}"), model, SIZES[size]) for n in (1, count))
        found = {name: round(seconds / many["seconds"][name], 2) for name, seconds in one["seconds"].items()}
        found["seconds"] = {name: [round(each["seconds"][name], 1) for each in (one, many)] for name in found}
        found["loss_difference"] = max(abs(a - b) for a, b in zip(one["losses"], many["losses"], strict=True))
        found["same_answers"] = one["answers"] == many["answers"]
    found["projection"] = projection()
    click.echo(json.dumps(found) if as_json else "\n".join(f"{name:16} {value}" for name, value in found.items()))


if __name__ == "__main__":
    main()
