import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits

TASK = Path(__file__).parents[2] / "prompts" / "tasks" / "drug-en.toml"


def essentials(cases):
    return [(case.id, case.split, case.messages, case.evidence, case.target) for case in cases]


def test_built_cases_are_scored_on_their_references_and_never_replaced_unasked(cli):
    cli("build", TASK, "--out", "cases.jsonl")
    rows = [json.loads(line) for line in Path("cases.jsonl").read_text().splitlines()]
    scores = [json.loads(line) for line in cli("score", "cases.jsonl", "--json").stdout.splitlines()]
    assert [row["messages"][-1]["role"] for row in rows] == ["assistant"] * len(scores)
    assert not any(finding["kind"] == "empty" for score in scores for finding in score["findings"])
    assert "--overwrite" in cli("build", TASK, "--out", "cases.jsonl", code=2).stderr


@pytest.mark.parametrize("key", ["cases", "train"])
def test_the_folder_reads_back_as_the_split_that_a_run_would_make(cli, key):
    result = cli("split", "-", "--unseen", 7, "--seed", 3, "--out", "data", input=cli("build", TASK).stdout)
    assert "7 topics" in result.stdout
    assert "Proved" in result.stdout
    (direct,) = make_splits(DataSettings(task=TASK), SplitSettings(unseen=7), 3)
    (stored,) = make_splits(DataSettings(**{key: "data"}), SplitSettings())
    assert essentials(stored.train) == essentials(direct.train)
    assert essentials(stored.evaluation) == essentials(direct.evaluation)
    assert len(stored.validation) == len(direct.validation) > 0


def test_mlx_lm_loads_the_folder(cli):
    from mlx_lm.tuner.datasets import ChatDataset, load_local_dataset

    cli("split", TASK, "--out", "data")
    parts = load_local_dataset(Path("data"), None, SimpleNamespace())
    assert all(isinstance(part, ChatDataset) and len(part) for part in parts)


def test_named_topics_and_the_warning_that_they_are_too_few(cli):
    result = cli("split", TASK, "--unseen", "API quality,stability")
    assert "2 topics: api-quality, stability" in result.stdout
    assert "it takes 6" in result.stderr


def test_folds_get_a_folder_each_and_none_is_replaced_unasked(cli):
    cli("split", TASK, "--folds", 2, "--out", "data")
    assert sorted(path.as_posix() for path in Path("data").glob("*/*")) == [
        f"data/fold-{fold}/{name}.jsonl" for fold in (0, 1) for name in ("test", "train")
    ]
    assert "--overwrite" in cli("split", TASK, "--folds", 2, "--out", "data", code=2).stderr


def test_a_recipe_is_split_as_it_says_unless_a_flag_differs(cli):
    Path("r.toml").write_text(f"data.task = '{TASK}'\nsplit.unseen = 7")
    assert "7 topics:" in cli("split", "r.toml").stdout
    assert "9 topics:" in cli("split", "r.toml", "--unseen", 9).stdout
