import pytest

from harness.backends.names import identity, original, public_name
from harness.experiment.recipe import load_recipe

QWEN = "Qwen/Qwen2.5-7B-Instruct"


@pytest.mark.parametrize(
    "name",
    [
        "mlx-community/Qwen2.5-7B-Instruct-4bit",
        "lmstudio-community/Qwen2.5-7B-Instruct-MLX-8bit",
        "unsloth/qwen2.5-7b-instruct-unsloth-bnb-4bit",
        f"{QWEN}@abc123",
        "/data/hub/models--Qwen--Qwen2.5-7B-Instruct/snapshots/abc123",
        "../models/Qwen2.5-7B-Instruct-4bit/",
    ],
)
def test_one_model_under_many_names(name):
    assert identity(name) == identity(QWEN)


@pytest.mark.parametrize("name", ["Qwen/Qwen2.5-7B", "Qwen/Qwen2.5-Coder-7B-Instruct", f"{QWEN}-1M", "/data/model"])
def test_models_of_the_same_shape_stay_apart(name):
    assert identity(name) != identity(QWEN)


def test_mlx_copies_resolve_to_the_makers_repository():
    assert original(load_recipe(None).model) == QWEN
    assert original("mlx-community/Mistral-7B-Instruct-v0.2-4bit") == "mistralai/Mistral-7B-Instruct-v0.2"
    for name in (QWEN, "mlx-community/Other-4bit", "mlx-community/Qwen3-4B-4bit@abc123"):
        assert original(name) == name


def test_a_public_name_holds_no_path():
    assert public_name("/Users/kim/models/mine") == "mine"
