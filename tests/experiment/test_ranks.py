"""Two real ranks on loopback, each with a working folder and a cache of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from harness.files import write_rows
from harness.runs import open_run
from tests.experiment.test_teaching import notes  # noqa: F401

RANK = """cd "rank${MLX_RANK:-$RANK}" && sh -c 'echo $PPID' > pid && HARNESS_CACHE=$PWD/cache exec "$@" """
BIN = Path(sys.executable).parent


def free_ports(count):
    """The first of several in a row."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first:
            port = first.getsockname()[1]
            try:
                for more in range(1, count):
                    socket.create_server(("127.0.0.1", port + more)).close()
            except (OSError, OverflowError):
                continue
            return port


@pytest.fixture
def launch(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    started = []

    def start(launcher, *words):
        if launcher == "torchrun":
            pytest.importorskip("torch")
            flags = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_ports(1), "--no-python"]
        else:
            flags = ["--hosts", "127.0.0.1", "-n", 2, "--starting-port", free_ports(2), "--"]
        command = [BIN / launcher, *flags, "sh", "-c", RANK, "sh", sys.executable, "-m", "harness", *words]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(list(map(str, command)), **pipes))
        process = started[-1]
        if launcher == "mlx.launch":  # It polls without a pause, on a core that the ranks need.
            while process.poll() is None and len(list(Path().glob("rank*/pid"))) < 2:
                time.sleep(0.01)
            for thread in psutil.Process(process.pid).threads() if sys.platform == "linux" else ():
                os.setpriority(os.PRIO_PROCESS, thread.id, 19)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()


@pytest.fixture
def rows(depot_rows):
    for folder in (".", "rank0", "rank1"):
        write_rows(Path(folder, "rows.jsonl"), depot_rows)
    return "rows.jsonl"


def settings(model, *pairs):
    flags = ["--out", "run", "--model", model, "--max-tokens", 8]
    return [*flags, *(word for pair in ("backend=mlx", "train.layers=2", *pairs) for word in ("--set", pair))]


def assert_same_run(one, other):
    runs = [open_run(Path(folder)) for folder in (one, other)]
    for ours, theirs in zip(*(run.arms["tuned"].trainings for run in runs), strict=True):
        np.testing.assert_allclose(ours.losses, theirs.losses, atol=1e-4, rtol=0)
        np.testing.assert_allclose(ours.validation, theirs.validation, atol=1e-4, rtol=0)
        assert ours.selection == theirs.selection
    for name in ("base.jsonl", "tuned.jsonl"):
        assert Path(one, name).read_bytes() == Path(other, name).read_bytes()
    assert len({json.loads(Path(folder, "summary.json").read_bytes())["verdict"] for folder in (one, other)}) == 1


def written_by_rank_1():
    return {path.name for path in Path("rank1").iterdir()} - {"cache", "pid", "rows.jsonl", "notes"}


def test_mlx_launch_shares_folds_steps_and_answers_and_gives_the_run_of_one(cli, launch, rows, tiny_model):
    """Two folds are trained side by side, and the third by both ranks together."""
    flags = settings(
        tiny_model, "folds=3", "train.steps=7", "train.batch_size=3", "train.dropout=0.1", "generate.batch_size=4"
    )
    out, said = launch("mlx.launch", "run", rows, *flags, "--json", "--check-determinism").communicate(timeout=300)
    cli("run", rows, *flags)
    assert [line for line in said.splitlines() if line.startswith("Training") and line.endswith("...")] == [
        f"Training rows-tuned-fold{fold}..." for fold in (0, 2)
    ], said
    assert_same_run("run", "rank0/run")
    run = open_run(Path("rank0/run"))
    assert json.loads(out)["verdict"]
    assert len(run.provenance["ranks"]) == 2
    assert (run.determinism["repeat"], run.determinism["batch_size_1"]) == ([], [])
    assert not written_by_rank_1()
    assert not list(Path("rank1/cache").glob("ranks/*"))


def test_torchrun_teaches_and_sweeps_as_one_does(cli, launch, notes, tiny_model):  # noqa: F811
    teach = ["teach={examples=8, samples=3, validation_cases=2}", "train.learning_rate=[1e-4, 1e-3]"]
    flags = settings(tiny_model, *teach, "train.batch_size=2", "split.unseen=2")
    for folder in ("rank0", "rank1"):
        shutil.copytree(notes, Path(folder, "notes"))
    process = launch("torchrun", "run", notes, *flags, "--json")
    cli("run", notes, *flags)
    out, said = process.communicate(timeout=300)
    assert (process.returncode, said.count("2 ranks share the work")) == (0, 1), said
    assert json.loads(out)["verdict"]
    assert_same_run("run", "rank0/run")
    examples = "adapters/notes-tuned.examples.jsonl"
    assert Path(examples).read_bytes() == Path("rank0", examples).read_bytes()
    assert not written_by_rank_1()


def test_a_dead_rank_stops_the_other_and_one_rank_goes_on(cli, launch, rows, tiny_model, monkeypatch):
    flags = settings(tiny_model, "train.steps=40", "train.batch_size=2", "train.checkpoint_every=2", "budget=9h")
    process = launch("mlx.launch", "run", rows, *flags)
    while process.poll() is None and not any(Path("rank0/adapters").glob(".*.checkpoint")):
        time.sleep(0.005)
    psutil.Process(int(Path("rank1/pid").read_text())).children()[0].kill()
    said = process.communicate(timeout=60)[1]
    assert "Rank 1 was ended by SIGKILL. The same command goes on" in said
    assert "Traceback" not in said
    assert not Path("rank0/run/summary.json").exists()
    cli("run", rows, *flags)
    monkeypatch.chdir("rank0")
    resumed = cli("run", rows, *flags).stderr
    assert ("Going on from step" in resumed, "The budget gives" in resumed) == (True, False)
    assert_same_run("../run", "run")


def test_ranks_that_differ_are_refused_before_any_work(launch, rows, depot_rows, tiny_model):
    write_rows(Path("rank1", rows), [row | {"system": "Be brief."} for row in depot_rows])
    for rank in (0, 1):
        model = shutil.copytree(tiny_model, Path(f"rank{rank}/model"))
        with (model / "config.json").open("a") as config:
            config.write("\n" * rank)
        Path(f"rank{rank}/study.toml").write_text(
            f'model = "model"\n[data]\ncases = "{rows}"\n[generate]\nmax_tokens = {rank + 8}'
        )
    said = launch("mlx.launch", "run", "study.toml").communicate(timeout=300)[1]
    assert said.count("Rank 1 differs from rank 0 in the recipe's `generate`; the model's revision; the data") == 1, (
        said
    )
    assert "Rank 0 stops" not in said
    assert not [*Path().glob("rank*/adapters"), *Path().glob("rank*/runs")]
