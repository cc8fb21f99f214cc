"""Scoring many cases."""

import subprocess
import sys
from pathlib import Path

from harness.data.rows.shapes import case_from_row
from harness.data.score import score_case, score_cases
from tests.report.arms import first_of_each, rows, save

SCRIPT = """
import multiprocessing
from pathlib import Path

import harness
from harness.data import score

multiprocessing.set_start_method("spawn")
print("started")
score.SERIAL_SIZE, score.BATCH_SIZE = 500, 1000
result = harness.compare("base.jsonl", "tuned.jsonl", vocabulary=["words.toml"])
print(result.verdict, [arm.tally.share("any") for arm in result.arms.values()])
"""


def test_workers_give_the_same_scores_in_the_same_order(monkeypatch):
    monkeypatch.setattr("harness.data.score.SERIAL_SIZE", 500)
    monkeypatch.setattr("harness.data.score.BATCH_SIZE", 600)
    cases = [case_from_row(row) for row in rows(first_of_each)]
    assert list(score_cases(cases)) == [(case, score_case(case)) for case in cases]


def test_a_script_needs_no_main_guard():
    save("base.jsonl", rows(first_of_each))
    save("tuned.jsonl", rows())
    Path("words.toml").write_text('[metrics]\nberths = ["moorings"]\n')
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "started\ngeneralises [0.5, 0.0]\n", done.stderr
