import errno
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

import harness
from harness.backends.handle import ModelHandle
from harness.backends.tiny import make_tiny_model
from harness.data.rows.reader import read_cases
from harness.files import write_rows
from harness.generation.local import LocalGenerator
from harness.runs import open_run
from harness.training.loop import Trainer

RECIPE = """
model = "{model}"
backend = "mlx"
{top}
[data]
cases = "rows.jsonl"
[train]
steps = 4
layers = 2
[generate]
max_tokens = 8
{tables}
"""


@pytest.fixture
def recipe(tiny_model, depot_rows):
    def write(top="", tables="[split]\nunseen = 2"):
        path = Path("내 연구/study.toml")
        write_rows(path.with_name("rows.jsonl"), depot_rows)
        path.write_text(RECIPE.format(model=tiny_model, top=top, tables=tables), "utf-8")
        return path

    return write


def summary(folder="run"):
    return json.loads(Path(folder, "summary.json").read_bytes())


def results(folder):
    adapter = Path(folder, summary(folder)["arms"]["tuned"]["adapter"], "adapters.safetensors")
    return [path.read_bytes() for path in (adapter, Path(folder, "base.jsonl"), Path(folder, "tuned.jsonl"))]


def test_a_run_meets_the_contract(cli, recipe):
    done = cli("run", recipe(), "--out", "run", "--check-determinism")
    assert "Only 2 topics held out" in done.stderr
    assert f"Verdict: {summary()['verdict']}" in done.stdout
    assert set(summary()["arms"]["tuned"]) >= {"cases", "rates", "coverage", "adapter"}
    assert len(cli("score", "run/tuned.jsonl", "--json").stdout.splitlines()) == summary()["arms"]["tuned"]["cases"]
    assert Path("run/report.html").stat().st_size
    run = open_run(Path("run"))
    assert run.determinism == {"cases": 2 * summary()["arms"]["base"]["cases"], "repeat": [], "batch_size_1": []}
    assert set(run.provenance) >= {"chip", "mlx", "models", "data"}
    assert run.arms["tuned"].batches == [[case.id for case in read_cases("run/tuned.jsonl")]]


def test_a_finished_run_loads_no_model_even_without_its_caches(cli, recipe, monkeypatch):
    cli("run", recipe(), "--out", "run")
    expected = results("run")
    cli("cache", "--clear", "all")
    monkeypatch.setattr(ModelHandle, "model", None)
    assert harness.run(recipe(), "run").verdict == harness.compare("run").verdict
    assert results("run") == expected
    assert not Path("run/previous").exists()


def test_a_changed_setting_redoes_only_what_depends_on_it_and_loses_nothing(cli, recipe, calls):
    cli("run", recipe(), "--out", "run")
    first = results("run")
    fits, decodes = calls(Trainer, "fit"), calls(LocalGenerator, "decode")
    label = {"id": next(read_cases("run/base.jsonl")).id, "arm": "base", "labels": {"any": False}}
    write_rows(Path("run/labels.jsonl"), [label])
    cli("run", recipe(), "--out", "run", "--steps", 9)
    assert Path("run/previous/1/labels.jsonl").read_bytes() == Path("run/labels.jsonl").read_bytes()
    assert (len(fits), [call[0].title for call in decodes]) == (1, ["tuned"])
    assert summary()["arms"]["tuned"]["adapter"].endswith("study-tuned-2")
    assert results("run/previous/1") == first != results("run")
    assert harness.compare("run/previous/1").verdict
    cli("run", recipe(), "--out", "run")
    assert (len(fits), results("run")) == (1, first)


def test_an_edited_unseen_note_is_answered_again_without_training(cli, recipe, calls):
    path = recipe(tables='[split]\nunseen = ["Alder"]')
    cli("run", path, "--out", "run")
    rows = path.with_name("rows.jsonl")
    rows.write_text(rows.read_text().replace("21 vans", "99 vans"))
    fits = calls(Trainer, "fit")
    cli("run", path, "--out", "run")
    assert not fits
    assert all("99 vans" in Path(f"run/{arm}.jsonl").read_text() for arm in ("base", "tuned"))


def test_a_damaged_arm_is_written_again(cli, recipe):
    cli("run", recipe(), "--out", "run")
    expected = results("run")
    Path("run/base.jsonl").write_bytes(expected[1][:200])
    cli("run", recipe(), "--out", "run")
    assert results("run") == expected


def test_kill_9_in_training_and_in_generation_changes_no_byte(cli, recipe, monkeypatch, capfd):
    flags = ["--steps", "60", "--max-tokens", "30", "--set", "generate.batch_size=1", "--set", "train.dropout=0.1"]
    cli("run", recipe(), "--out", "whole", "--set", "adapters=other", *flags)
    monkeypatch.setenv("HARNESS_CACHE", "fresh")
    for moment in ("내 연구/adapters/.*.checkpoint", "fresh/answers/*.json"):
        with subprocess.Popen([sys.executable, "-m", "harness", "run", recipe(), "--out", "run", *flags]) as process:
            while process.poll() is None and not any(Path().glob(moment)):
                time.sleep(0.005)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    cli("run", recipe(), "--out", "run", *flags)
    assert "Going on from step" in capfd.readouterr().err
    assert results("run") == results("whole")


def test_two_processes_cannot_share_a_run(cli, recipe):
    with FileLock("run/.lock"):
        assert "in use by another" in cli("run", recipe(), "--out", "run", code=2).stderr
    with FileLock("내 연구/adapters/.study-tuned.lock"):
        assert "`name`" in cli("run", recipe(), "--out", "other", code=2).stderr
        cli("run", recipe(), "--out", "other", "--set", "name=other")


@pytest.mark.parametrize("name", ["base.jsonl", "summary.json", "report.html"])
@pytest.mark.parametrize(
    "stages", [None, "{}", '{"build": "done"}', '{"NAME": {"key": "k", "hash": "h", "remark": 1}}']
)
def test_a_folder_of_other_files_is_not_written_over(cli, recipe, name, stages):
    write_rows(Path("run", name), [{"mine": 1}])
    if stages:
        Path("run/stages.json").write_text(stages.replace("NAME", name))
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    assert "not a run's" in cli("run", recipe(), "--out", "run", code=2).stderr
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_a_new_arm_does_not_replace_a_file_that_the_user_put_in_a_run(cli, recipe):
    cli("run", recipe(), "--out", "run")
    write_rows(Path("run/notes.jsonl"), [{"mine": 1}])
    assert "not a run's" in cli("run", recipe(), "--out", "run", "--set", "arms.notes={}", code=2).stderr


def test_a_refused_run_leaves_no_folder(cli, recipe):
    cli("run", recipe(tables='[split]\nunseen = ["Nowhere"]'), "--out", "runs/first", code=2)
    assert not Path("runs").exists()


def test_a_full_disk_gets_one_sentence_and_the_same_command_finishes(cli, recipe, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = recipe()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "The disk is full" in cli("run", path, "--out", "run", code=2).stderr
    cli("run", path, "--out", "run")


def test_folds_hold_every_topic_out_once_and_seeds_add_no_cases(cli, recipe, calls, depot_rows):
    decodes = calls(LocalGenerator, "decode")
    assert cli("run", recipe("folds = 4\nseeds = 2", ""), "--out", "run").stderr.count("No S0 examples") == 1
    assert [call[0].lora for call in decodes].count(None) == 1
    arm, cases = open_run(Path("run")).arms["tuned"], list(read_cases("run/tuned.jsonl"))
    assert (len(arm.files), len(arm.trainings), summary()["arms"]["tuned"]["cases"]) == (2, 8, len(depot_rows))
    for training in arm.trainings:
        held = {case.topic for case in cases if case.fold == training.fold}
        assert len(held) == 2
        assert held.isdisjoint(case.topic for case in read_cases(Path("run", training.rows)))


def test_arms_share_inherit_and_name_adapters(cli, recipe, calls):
    arms = '[split]\nunseen = 2\n[arms.base]\n[arms.a]\ntrain = true\n[arms.same]\nadapter_of = "a"\n'
    fits = calls(Trainer, "fit")
    cli("run", recipe(tables=f'{arms}[arms.child]\ntrain = true\nparent = "a"'), "--out", "run")
    assert [call[4] is None for call in fits] == [True, False]
    assert Path("run/same.jsonl").read_bytes() == Path("run/a.jsonl").read_bytes()
    given = '\n[arms.base]\n[arms.old]\nadapter = "adapters/study-child"'
    cli("run", recipe(tables=f"[split]\nunseen = 2{given}"), "--out", "again")
    assert Path("again/old.jsonl").read_bytes() == Path("run/child.jsonl").read_bytes()
    assert open_run(Path("again")).arms["old"].holdout_verified
    assert "unseen" in cli("run", recipe(tables=f"[split]\nunseen = 7{given}"), "--out", "leak", code=2).stderr


def test_the_korean_task_runs_from_a_fresh_workspace_unbroken(cli):
    cli("init", "작업 공간", "--model", make_tiny_model(Path("model"), layers=2))
    small = ["data.task=prompts/tasks/drug-ko.toml", "split.max_unseen=2", "split.max_seen=1", "train.max_length=4096"]
    flags = [word for setting in small for word in ("--set", setting)]
    cli("run", "작업 공간/recipe.toml", "--out", "run", "--steps", 1, "--max-tokens", 4, "--backend", "mlx", *flags)
    stored = Path("run/tuned.jsonl").read_text("utf-8")
    assert "[근거]" in stored
    assert "\ufffd" not in stored


def test_korean_answers_survive_training_and_decoding(cli, tiny_model):
    write_rows(Path("ko.jsonl"), [{"prompt": "[근거]\n함량은 99%다.", "completion": "함량 99%"}])
    cli("train", "ko.jsonl", "--model", tiny_model, "--backend", "mlx", "--steps", 40, "--learning-rate", 5e-4)
    answer = cli("generate", "ko.jsonl", "--adapter", "adapters/ko", "--backend", "mlx", "--max-tokens", 20).stdout
    assert json.loads(answer)["output"] == "함량 99%"


def test_changed_bytes_in_the_quantized_copy_change_no_answer(cli, recipe):
    cli("run", recipe(), "--out", "run")
    cli("cache", "--clear", "frozen", "--clear", "answers")
    (copy,) = Path("cache/models").glob("*/*/*.safetensors")
    copy.write_bytes(copy.read_bytes()[:-30000] + bytes(30000))
    assert "made again" in cli("run", recipe(), "--out", "again").stderr
    assert results("again") == results("run")


def test_a_damaged_adapter_is_trained_again(cli, recipe):
    cli("run", recipe(), "--out", "run")
    expected = results("run")
    Path("내 연구/adapters/study-tuned/adapters.safetensors").write_bytes(expected[0][:-400] + bytes(400))
    cli("run", recipe(), "--out", "run")
    assert results("run") == expected


@pytest.mark.parametrize("content", ["{", "[]", '{"base.jsonl": 5}', '{"base.jsonl": {}}'])
def test_a_damaged_list_of_stages_loses_nothing(cli, recipe, content):
    cli("run", recipe(), "--out", "run")
    expected = results("run")
    Path("run/stages.json").write_text(content)
    cli("run", recipe(), "--out", "run")
    assert results("run") == expected


def test_determinism_is_checked_on_the_round_that_memory_allowed(cli, recipe, monkeypatch):
    monkeypatch.setattr("harness.backends.memory.Planner.batch_size", lambda _, wanted, *__: min(wanted, 1))
    cli("run", recipe(), "--out", "run", "--check-determinism")
    run = open_run(Path("run"))
    assert run.determinism["cases"] == 2 * len(run.arms["base"].batches[0]) <= 8


@pytest.fixture
def check(cli, recipe, tiny_model, depot_rows):
    """Judge an adapter that was trained on the first two topics."""
    write_rows(Path("train.jsonl"), depot_rows[:6])
    write_rows(Path("rows.jsonl"), depot_rows)
    cli("train", "train.jsonl", "--out", "old", "--model", tiny_model, "--backend", "mlx", "--steps", 1)

    def run(data, arm="", code=0):
        Path("check.toml").write_text(f'[data]\n{data}\n[arms.base]\n[arms.old]\nadapter = "old"\n{arm}')
        flags = ["--model", tiny_model, "--backend", "mlx", "--max-tokens", 4]
        return cli("run", "check.toml", "--out", "run", *flags, code=code)

    return run


def test_our_adapter_knows_which_topics_it_saw(check):
    check('eval = "rows.jsonl"')
    assert (summary()["holdout"], summary()["arms"]["old"]["splits"]["unseen"]["cases"]) == ("verified", 18)


def test_random_topics_are_not_called_unseen_for_an_adapter_of_unknown_training(check):
    Path("old/training.json").unlink()
    assert "drawn at random" in check('cases = "rows.jsonl"', code=2).stderr
    check('cases = "rows.jsonl"\n[split]\nunseen = ["Hythe"]')
    assert summary()["holdout"] == "declared and not verified"


def test_rows_marked_unseen_that_another_tool_trained_on_are_a_leak(check, depot_rows):
    write_rows(Path("all.jsonl"), depot_rows[:6] + [row | {"split": "unseen"} for row in depot_rows[6:]])
    assert "leaks" in check('eval = "all.jsonl"', 'trained_on = "all.jsonl"', code=2).stderr


def test_a_moved_run_carries_its_vocabulary(cli, recipe):
    Path("words.toml").write_text('[directions]\ndown = ["ebbed"]')
    cli("run", recipe(), "--out", "run", "--vocabulary", "words.toml")
    assert open_run(Path("run")).vocabulary == [Path("words.toml").resolve()]
    Path("words.toml").unlink()
    assert "ebbed" in open_run(Path("run").rename("moved")).vocabulary[0].read_text()
