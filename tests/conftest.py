import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from harness.cli.main import main

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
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
