import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from harness.cli.main import main

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are tiny, and the tests run side by side.
os.environ["MLX_ENABLE_TF32"] = "0"  # On an M5 it makes float32 products off by 8e-4.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own cache and working folder, and no hub."""
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    """Run a command in this process and require its exit code."""

    def invoke(*args, code=0, input=None):
        result = CliRunner().invoke(main, [str(arg) for arg in args], input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def datasets():
    """The folder of outside data sets that HARNESS_DATASETS names."""
    folder = os.environ.get("HARNESS_DATASETS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("HARNESS_DATASETS does not name a folder of data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A random three-layer Qwen2 with a byte-level tokenizer."""
    from harness.backends.tiny import make_tiny_model

    return make_tiny_model(tmp_path_factory.mktemp("models") / "tiny-qwen2")


@pytest.fixture
def tiny_base(tiny_model, tmp_path):
    from harness.backends import select
    from harness.backends.handle import ModelHandle

    with ModelHandle(str(tiny_model), select("mlx"), tmp_path / "cache") as base:
        yield base


@pytest.fixture
def depot_rows():
    """Short clean rows: eight topics with three requests each."""
    towns = ["Alder", "Birch", "Cedar", "Dover", "Elgin", "Frome", "Goole", "Hythe"]
    return [
        {
            "id": f"{town}-{thing}",
            "topic": town,
            "system": "Be exact.",
            "prompt": f"[evidence]\n[{town[0]}{n}] {town} has {20 + 7 * t + n} {thing}.",
            "completion": f"{town} has {20 + 7 * t + n} {thing} [{town[0]}{n}].",
        }
        for t, town in enumerate(towns)
        for n, thing in enumerate(["vans", "bays", "cranes"], 1)
    ]


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` is a list that gains the arguments of each later call, which still happens."""

    def watch(owner, name):
        seen, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **options: seen.append(args) or original(*args, **options))
        return seen

    return watch
