import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from harness.cli.supervisor import RESTARTS, keep_mac_working

PROGRAM = """
import os, sys, time
from harness.cli.supervisor import supervised
from harness.progress import command_started

def work():
    print(command_started(), flush=True)
    {}

supervised(work)
"""
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def start(body, **options):
    return subprocess.Popen([sys.executable, "-c", PROGRAM.format(body), "run"], **PIPES, **options)


def test_an_aborted_and_a_killed_worker_end_with_the_same_bytes_from_standard_input(cli, tiny_model, depot_rows):
    rows = "".join(json.dumps(row) + "\n" for row in depot_rows)
    flags = ["--model", str(tiny_model), "--steps", "40", "--set", "train.checkpoint_every=4"]
    cli("train", "-", "--out", "whole/tuned", *flags, input=rows)
    command = [sys.executable, "-m", "harness", "train", "-", "--out", "night/tuned", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **PIPES) as parent:
        parent.stdin.write(rows)
        parent.stdin.close()
        for ending in (signal.SIGABRT, signal.SIGKILL):
            assert any(line.startswith("Training") for line in parent.stderr)
            while not any(Path("night").glob(".*.checkpoint")):
                time.sleep(0.005)
            psutil.Process(parent.pid).children()[0].send_signal(ending)
            assert any(ending.name in line for line in parent.stderr)
        assert "Going on from step" in parent.stderr.read()
        assert parent.stdout.read() == f"{Path('night/tuned').resolve()}\n"
    assert parent.returncode == 0
    assert len({Path(folder, "tuned/adapters.safetensors").read_bytes() for folder in ("whole", "night")}) == 1


@pytest.mark.parametrize(
    ("body", "code", "workers"),
    [
        ("sys.exit(1)", 1, 1),
        ("sys.exit(2)", 2, 1),
        ("raise RuntimeError('another fault')", 1, 1),
        ("os.kill(os.getpid(), 15)", -signal.SIGTERM, 1),
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL, 1 + RESTARTS),
        ("raise RuntimeError('[METAL] Command buffer execution failed: Impacting Interactivity')", 75, 1 + RESTARTS),
    ],
)
def test_only_crashes_are_restarted_a_few_times_and_on_the_same_clock(body, code, workers):
    parent = start(body)
    starts = parent.communicate()[0].split()
    assert (parent.returncode, len(starts), len(set(starts))) == (code, workers, 1)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_interrupts_the_worker_once(send):
    body = "try: print(flush=True); time.sleep(60)\n    except KeyboardInterrupt: time.sleep(0.2); sys.exit(130)"
    parent = start(body, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    parent.stdout.readline(), parent.stdout.readline()
    send(parent.pid, signal.SIGINT)
    assert (parent.communicate(), parent.returncode) == (("", ""), 130)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_worker_does_not_outlive_its_parent(ending):
    parent = start("time.sleep(60); print('alive')")
    parent.stdout.readline()
    parent.send_signal(ending)
    assert (parent.communicate(), parent.returncode) == (("", ""), -ending)


@pytest.mark.parametrize("own", [None, "0"])
def test_a_mac_stays_awake_and_keeps_the_users_watchdog_setting(own, tmp_path, monkeypatch):
    os.mkfifo("called")
    Path("caffeinate").write_text('#!/bin/sh\necho "$@" > called')
    Path("caffeinate").chmod(0o755)
    environment = {"PATH": str(tmp_path)} | ({"AGX_RELAX_CDM_CTXSTORE_TIMEOUT": own} if own else {})
    monkeypatch.setattr(os, "environ", environment)
    keep_mac_working()
    assert Path("called").read_text() == f"-is -w {os.getpid()}\n"
    assert environment["AGX_RELAX_CDM_CTXSTORE_TIMEOUT"] == (own or "1")
