"""What a released version stored opens whole.

format-1 was written by commit 2e5c3ae: `harness run recipe.toml --out run --check-determinism`, then `harness audit
run --review 3` and `harness report run`. Its paths read /WORKSPACE. Never write it again with later code.
"""

import json
import shutil
from pathlib import Path

import pytest

import harness
from harness.adapters.store import read_adapter
from harness.audit.labels import read_labels
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.runs import open_run

ARMS = ["base", "tuned", "guarded"]


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def keys(value, path=()):
    """The path of every key in a JSON value, with lists of objects taken by their first."""
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in {(*path, key), *keys(inner, (*path, key))}}
    return keys(value[0], path) if isinstance(value, list) and value else set()


@pytest.fixture
def stored(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "stored")
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text("utf-8").replace("/WORKSPACE", str(folder)), "utf-8")
    return folder


def test_the_run_opens_and_nothing_in_it_changes(stored):
    before, manifest = contents(stored), json.loads((stored / "run/run.json").read_bytes())
    run = open_run(stored / "run")
    assert (list(run.arms), run.recipe, run.determinism) == (ARMS, manifest["recipe"], manifest["determinism"])
    assert len(run.arms["tuned"].trainings[0].losses) == 150
    assert harness.compare(stored / "run").to_json()["holdout"] == "verified"
    assert contents(stored) == before


@pytest.mark.parametrize("arm", ARMS)
def test_every_field_of_its_answers_is_read_back(stored, arm):
    path = stored / "run" / f"{arm}.jsonl"
    assert [case_to_row(case) for case in read_cases(path)] == rows(path)


def test_its_report_is_written_again_with_every_released_key(stored, cli):
    released = json.loads((stored / "run/summary.json").read_bytes())
    cli("report", stored / "run")
    assert keys(released) - keys(json.loads((stored / "run/summary.json").read_bytes())) == set()


def test_its_labels_still_describe_their_answers(stored):
    labels = read_labels(stored / "run/labels.jsonl")
    assert [label.labels["any"] for label in labels.values()] == [True, False, True]
    for (arm, name), label in labels.items():
        (row,) = [row for row in rows(stored / "run" / f"{arm}.jsonl") if row["id"] == name]
        assert label.describes(row["output"])


def test_the_adapter_gives_the_answers_that_it_gave(stored, cli):
    adapter, answers = stored / "adapters/recipe-tuned", stored / "run/tuned.jsonl"
    assert read_adapter(adapter).record["recipe"]["steps"] == 150
    cli("generate", answers, "--adapter", adapter, "--max-tokens", 28, "--out", "again.jsonl")
    assert [row["output"] for row in rows(Path("again.jsonl"))] == [row["output"] for row in rows(answers)]


def test_running_its_recipe_again_keeps_the_adapter(stored, cli):
    weights = stored / "adapters/recipe-tuned/adapters.safetensors"
    before = weights.read_bytes()
    cli("run", stored / "recipe.toml", "--out", stored / "run")
    assert weights.read_bytes() == before
    assert [path.name for path in (stored / "adapters").iterdir() if path.is_dir()] == ["recipe-tuned"]
