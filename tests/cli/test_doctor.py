import pytest

from harness import backends
from harness.backends.tiny import make_tiny_model
from harness.experiment import doctor
from harness.training.optimizer import Adam
from tests.backends.stock import BACKENDS


def lines(result):
    return dict(line.split(maxsplit=1) for line in result.stdout.splitlines())


@pytest.fixture
def no_self_test(monkeypatch):
    monkeypatch.setattr(doctor, "self_test", lambda *_: "")
    monkeypatch.setattr(doctor, "compare_feeds", lambda *_: "")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sound_machine_passes(cli, tmp_path, monkeypatch, backend):
    monkeypatch.setenv("HOME", str(tmp_path))
    make_tiny_model(tmp_path / "tiny")
    report = lines(cli("doctor", "--backend", backend, "--model", "tiny"))
    assert report["backend"].startswith(f"{backend} on ")
    assert report["model"] == "~/tiny: cached"
    assert report["fits"].startswith("yes")
    assert report["passes"].startswith("relative time by rows, kept in ~/cache/costs: 1: 1, 2: ")
    assert report["attention"].startswith("passed")
    assert report["self-test"].startswith("passed")


def test_training_that_learns_nothing_fails(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Adam, "update", lambda *_: None)
    monkeypatch.setattr(doctor, "compare_feeds", lambda *_: "")
    report = lines(cli("doctor", "--backend", "mlx", "--model", make_tiny_model(tmp_path / "tiny"), code=1))
    assert report["self-test"].startswith("FAILED: the loss went from")


def test_each_model_of_a_recipe_is_checked(cli, tmp_path, no_self_test):
    folder = make_tiny_model(tmp_path / "huge")
    (folder / "model.safetensors").unlink()
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"hidden_size": 64', '"hidden_size": 6400000000'))
    (tmp_path / "recipe.toml").write_text('model = "huge"\n[arms.base]\n[arms.other]\nmodel = "no such model"\n')
    said = cli("doctor", "recipe.toml").stdout
    assert "its weights are not cached\nfits       no. Loading" in said
    assert "whether it fits is unknown" in said


def test_a_backend_that_is_not_installed_gives_the_command(cli, monkeypatch):
    monkeypatch.setattr(backends, "find_spec", lambda module: module != "torch")
    result = cli("doctor", "--backend", "cuda", code=2)
    assert lines(result)["torch"].startswith("not installed")
    assert "pip install '.[cuda]'" in result.stderr
