import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cli.main import COMMANDS, main
from harness.files import write_rows


@pytest.fixture
def train(cli, tiny_model, depot_rows):
    write_rows(Path("rows.jsonl"), depot_rows)
    cli("split", "rows.jsonl", "--out", "data")
    return lambda *flags, code=0: cli("train", "data", "--model", tiny_model, "--backend", "mlx", *flags, code=code)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(cli, name):
    assert f"harness {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_help_imports_no_library_but_click():
    code = "import sys; from harness.cli.main import main; main(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "click" in loaded
    assert {"numpy", "pydantic", "rich", "mlx"}.isdisjoint(loaded)


def test_the_stages_make_a_verdict_one_by_one(cli, train, tiny_model):
    assert train("--steps", 3).stdout.strip() == str(Path("adapters/data").resolve())
    flags = ["--backend", "mlx", "--max-tokens", 8]
    cli("generate", "data", "--model", tiny_model, "--out", "base.jsonl", *flags)
    cli("generate", "data", "--adapter", "adapters/data", "--out", "tuned.jsonl", *flags)
    assert cli("generate", "data", "--adapter", "adapters/data", *flags).stdout == Path("tuned.jsonl").read_text()
    assert (
        "--overwrite"
        in cli("generate", "data", "--adapter", "adapters/data", "--out", "base.jsonl", *flags, code=2).stderr
    )
    assert json.loads(cli("compare", "base.jsonl", "tuned.jsonl", "--json").stdout)["verdict"]


def test_a_finished_adapter_is_replaced_only_when_asked(train):
    train("--steps", 2)
    weights = Path("adapters/data/adapters.safetensors")
    before = weights.read_bytes()
    assert "--overwrite" in train("--steps", 3, code=2).stderr
    assert weights.read_bytes() == before
    train("--steps", 3, "--overwrite")
    assert weights.read_bytes() != before


def test_targets_that_invent_stop_training_until_it_is_chosen(cli, tiny_model, depot_rows):
    write_rows(Path("bad.jsonl"), [row | {"completion": "Revenue was USD 5.6 billion."} for row in depot_rows])
    command = ["train", "bad.jsonl", "--model", tiny_model, "--backend", "mlx", "--steps", 1]
    assert "5.6 billion" in cli(*command, code=2).stderr
    cli(*command, "--unsupported", "keep")


def test_init_keeps_what_is_there(cli):
    cli("init", "study")
    assert {path.name for path in Path("study").iterdir()} == {"recipe.toml", "vault", "prompts", "adapters"}
    Path("study/recipe.toml").write_text("# mine")
    cli("init", "study")
    assert Path("study/recipe.toml").read_text() == "# mine"


def test_training_replaces_none_of_the_users_files(cli, tiny_model, depot_rows):
    write_rows(Path("reports.train.jsonl"), depot_rows)
    before = Path("reports.train.jsonl").read_bytes()
    command = ["train", "reports.train.jsonl", "--out", "reports", "--model", tiny_model, "--backend", "mlx"]
    cli(*command, "--steps", 1)
    assert Path("reports.train.jsonl").read_bytes() == before
    Path("reports/notes.txt").write_text("mine")
    assert "no adapter's" in cli(*command, "--steps", 2, "--overwrite", code=2).stderr
    assert Path("reports/notes.txt").exists()


def test_rows_and_an_adapter_of_stock_mlx_lm_need_no_recipe(cli, train, tiny_model):
    flags = ["--backend", "mlx", "--max-tokens", 4, "--json"]
    assert json.loads(cli("run", "rows.jsonl", "--model", tiny_model, "--steps", 1, *flags).stdout)["verdict"]
    Path("adapters/rows-tuned/training.json").unlink()
    checked = cli("run", "data", "--adapter", "adapters/rows-tuned", "--trained-on", "data", *flags)
    assert json.loads(checked.stdout)["holdout"] == "verified"
    assert Path("runs/data/tuned.jsonl").read_text().count('"output"') == len(
        Path("data/test.jsonl").read_text().splitlines()
    )


def test_a_recipe_lends_its_training_but_not_its_split(train):
    Path("study.toml").write_text("folds = 2\n[split]\nunseen = 3\n[train]\nsteps = 2")
    folder = Path(train("--recipe", "study.toml").stdout.strip())
    assert json.loads((folder / "training.json").read_bytes())["recipe"]["steps"] == 2


def test_training_killed_at_its_very_end_is_finished_by_the_same_command(train):
    train("--steps", 1)
    whole = sorted(Path("adapters").rglob("*"))
    key = json.loads(Path("adapters/data/training.json").read_bytes())["key"]
    Path("adapters/data/README.md").rename(f"adapters/.{key}.checkpoint")
    Path("adapters/data.trained-on.jsonl").rename("adapters/.data.trained-on.jsonl.7.partial")
    train("--steps", 1)
    assert sorted(Path("adapters").rglob("*")) == whole


def test_run_and_train_take_the_same_training_flags():
    run, train = ({option.opts[0] for option in main.get_command(None, name).params} for name in ("run", "train"))
    assert train - run == {"--overwrite"}
    judging = {"--adapter", "--trained-on", "--seeds", "--folds", "--check-determinism", "--gate", "--json"}
    assert run - train == judging


def test_a_recipe_lends_run_its_settings_for_other_data(cli, tiny_model, depot_rows):
    write_rows(Path("rows.jsonl"), [row | {"completion": "It has 999."} for row in depot_rows])
    Path("own").mkdir()
    Path("own/small.toml").write_text('data.cases = "gone.jsonl"\ntrain.steps = 2\ngenerate.max_tokens = 2')
    flags = ["--ungrounded", "--model", tiny_model, "--learning-rate", ".01"]
    cli("run", "rows.jsonl", "--recipe", "own/small.toml", *flags)
    recipe = json.loads(Path("own/adapters/small-tuned/training.json").read_bytes())["recipe"]
    assert (recipe["steps"], recipe["learning_rate"]) == (2, 0.01)


def test_generate_never_replaces_a_file_of_its_input_folder(cli, train):
    assert "is the input" in cli("generate", "data", "--out", "data/test.jsonl", "--overwrite", code=2).stderr
