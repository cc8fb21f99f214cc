from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.experiment.recipe import load_recipe
from harness.experiment.workspace import SAMPLES


def recipe(text, **overrides):
    Path("my study.toml").write_bytes(text.encode())
    return load_recipe(Path("my study.toml"), {key.replace("__", "."): value for key, value in overrides.items()})


def test_the_defaults_are_the_recipe_known_to_work_on_a_16_gb_mac():
    loaded = recipe("")
    train = loaded.arms["tuned"].train
    assert (loaded.name, loaded.model, list(loaded.arms)) == (
        "my-study",
        "mlx-community/Qwen2.5-7B-Instruct-4bit",
        ["base", "tuned"],
    )
    assert (train.rank, train.layers, train.learning_rate, train.total_steps(30), train.batch_size) == (
        8,
        8,
        1e-4,
        120,
        1,
    )
    assert (train.multiplier, len(train.modules), train.bias_correction, loaded.generate.max_tokens) == (
        20,
        7,
        False,
        1024,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\n\n[train]\nlearning_rat = 1e-4", r"toml:4: .*did you mean 'learning_rate'"),
        ('[train]\nsteps = "many"', r"toml:2: train\.steps: .*integer"),
        ("[train]\nlayers = 0", r"toml:2: train\.layers"),
        ("[generate]\ntemperature = 0.7", "unknown key 'temperature'"),
        ("[train]\nsteps = 5\nepochs = 1", "not both"),
        ("model = “x”", "straight quotes"),
        ("[arms.a]\nsweep = true", "Sweep with lists"),
        ('[arms."../x"]', "file name"),
        ('[arms.a]\ntrain = true\nparent = "b"', "earlier arm"),
        ('[arms.a]\ndata = "rows.jsonl"', "does nothing without train"),
        ('[compare]\nprimary = ["base", "tunde"]', "the arms are base, tuned"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(HarnessError, match=message):
        recipe(text)


def test_an_arm_overrides_the_common_training_and_flags_override_the_file():
    text = "\ufeff[train]\r\nepochs = 2\r\nalpha = 16\r\n[arms.a]\r\ntrain = true\r\n[arms.b.train]\r\nscale = 3\r\n"
    a, b = (arm.train for arm in recipe(text, train__steps=7).arms.values())
    assert (a.total_steps(100), a.multiplier, b.total_steps(100), b.multiplier) == (7, 2, 7, 3)


@pytest.mark.parametrize("path", sorted((SAMPLES / "prompts/recipes").glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_recipes_load(path):
    assert load_recipe(path).adapters == SAMPLES / "adapters"


@pytest.mark.parametrize("flag", [{"train__steps": 0}, {"train__rnak": 4}])
def test_a_flags_mistake_is_not_laid_on_the_file(flag):
    with pytest.raises(HarnessError, match=r"^train"):
        recipe("[train]\nsteps = 5", **flag)


def test_one_vocabulary_needs_no_list():
    assert recipe('vocabulary = "words.toml"').vocabulary == [Path("words.toml").resolve()]
