import json
from pathlib import Path

import pytest

from harness.backends.handle import ModelHandle
from harness.backends.tiny import make_tiny_model
from harness.data.rows.reader import read_cases
from harness.experiment.budget import AnswerCost
from harness.files import write_rows
from harness.runs import open_run
from harness.training.loop import Timing, Trainer
from tests.servers import Scripted

QUICK = ["--max-tokens", 4, "--out", "run"]


def test_every_blocker_is_listed_at_once_before_any_weights_load(cli, depot_rows, monkeypatch):
    monkeypatch.setattr(ModelHandle, "model", None)
    write_rows(Path("rows.jsonl"), [row | {"completion": "It has 999 barges."} for row in depot_rows])
    flags = ["--model", "nobody/nothing", "--unsupported", "stop", "--set", 'arms.old={adapter="missing"}']
    said = cli("run", "rows.jsonl", *flags, *QUICK, code=2).stderr
    assert "3 things stop this run" in said
    assert all(word in said for word in ("nobody/nothing", "not an adapter", "Stopped before training"))
    assert not Path("run").exists()


def test_rows_too_long_or_unsupported_are_set_aside_by_name(cli, depot_rows):
    model = make_tiny_model(Path("model"), max_position_embeddings=300)
    for at in (0, 3):
        depot_rows[at]["prompt"] += f" The yard of {depot_rows[at]['topic']} is wide." * 12
    depot_rows[6]["completion"] += " It has 999 barges."
    write_rows(Path("rows.jsonl"), depot_rows)
    split = ["--set", 'split={unseen=["Alder"], seen=0.0}']
    said = cli("run", "rows.jsonl", "--model", model, "--steps", 1, *split, *QUICK).stderr
    listed = [json.loads(line) for line in Path("run/data/set-aside.jsonl").read_text().splitlines()]
    assert {row["id"]: row["action"] for row in listed} == {
        "Alder-vans": "too-long",
        "Birch-vans": "too-long",
        "Cedar-vans": "trimmed",
    }
    assert "rows.jsonl:1." in said
    assert [case.id for case in read_cases("run/tuned.jsonl")] == ["Alder-bays", "Alder-cranes"]
    trained = {case.id: case.target for case in read_cases("adapters/rows-tuned.trained-on.jsonl")}
    assert ("Birch-vans" in trained, "999" in trained["Cedar-vans"]) == (False, False)


@pytest.fixture
def machine(monkeypatch):
    """`machine(seconds)` makes the timing report that a step, and a case's answer, each take that long."""

    def slow(seconds, prefill=0):
        cost = AnswerCost(prefill, 0, seconds / 4, 0, 32)
        monkeypatch.setattr(Trainer, "time_steps", lambda trainer, _: Timing(seconds, seconds, trainer.epoch))
        monkeypatch.setattr("harness.experiment.budget.time_answers", lambda *_: cost)

    return slow


def test_a_budget_plans_cases_and_steps_and_a_resume_keeps_to_the_plan(cli, depot_rows, tiny_model, machine):
    write_rows(Path("rows.jsonl"), depot_rows)
    command = ["run", "rows.jsonl", "--model", tiny_model, "--budget", "1h", "--set", "split.unseen=4", *QUICK]
    machine(100)
    cli(*command)
    cases, weights = list(read_cases("run/tuned.jsonl")), Path("adapters/rows-tuned/adapters.safetensors")
    assert (len(cases), len({case.topic for case in cases if case.split == "unseen"})) == (6, 4)
    assert len(open_run(Path("run")).arms["tuned"].trainings[0].losses) == 28  # The base arm took no time.
    before = weights.read_bytes(), Path("run/tuned.jsonl").read_bytes()
    for path in (*weights.parent.iterdir(), Path("run/tuned.jsonl")):
        path.unlink()
    weights.parent.rmdir()
    machine(1)
    cli(*command)
    assert (weights.read_bytes(), Path("run/tuned.jsonl").read_bytes()) == before


def test_a_budget_too_small_for_a_case_of_each_topic_takes_the_shortest_and_says_so(
    cli, depot_rows, tiny_model, machine
):
    for row in depot_rows:
        row["prompt"] += "" if row["id"].endswith("cranes") else f" The yard of {row['topic']} is wide." * 5
    write_rows(Path("rows.jsonl"), depot_rows)
    machine(100, prefill=1)
    said = cli("run", "rows.jsonl", "--model", tiny_model, "--budget", "20m", "--set", "split.unseen=4", *QUICK).stderr
    assert [case.id.split("-")[1] for case in read_cases("run/tuned.jsonl")] == ["cranes"] * 4
    assert "They are the shortest" in said


def test_judging_the_shipped_model_keeps_the_plan_and_the_adapter(cli, depot_rows, tiny_model, machine):
    write_rows(Path("rows.jsonl"), depot_rows)
    command = ["run", "rows.jsonl", "--model", tiny_model, "--budget", "10m", "--set", "split.unseen=4", *QUICK]
    machine(100)
    cli(*command)
    plan = Path("run/budget.json").read_bytes()
    machine(50)
    with Scripted() as server:
        said = cli(*command, "--set", f'arms.shipped={{server="{server.url}", model="m"}}').stderr
    assert (Path("run/budget.json").read_bytes(), "Training" in said) == (plan, False)


def test_a_budget_with_no_time_for_rounds_gives_all_of_it_to_the_first_training(cli, depot_rows, tiny_model, machine):
    write_rows(Path("rows.jsonl"), depot_rows)
    machine(100)
    said = cli(
        "run", "rows.jsonl", "--model", tiny_model, "--teach", "--budget", "1h", "--set", "split.unseen=4", *QUICK
    )
    assert json.loads(Path("run/budget.json").read_bytes())["arms"]["tuned"] == {"steps": 28, "rounds": False}
    assert "no time for rounds" in said.stderr


def test_validations_count_in_full_however_few_the_steps():
    timing = Timing(first_epoch=10, later=5, epoch=4, validation=2, frozen=3)
    assert timing.seconds(6, validations=2, rows=25) == 4 * 10 + 2 * 5 + 25 * (3 + 2 * 2)


def test_a_few_steps_cost_what_their_own_rows_do():
    timing = Timing(first_epoch=10, later=5, epoch=3, loads=[2, 0.5, 0.5])
    assert [timing.seconds(steps) for steps in (1, 3, 4)] == [20, 30, 35]


def test_an_ample_budget_times_the_real_model_and_changes_nothing(cli, depot_rows, tiny_model):
    write_rows(Path("rows.jsonl"), depot_rows)
    said = cli("run", "rows.jsonl", "--model", tiny_model, "--budget", "9h", "--steps", 3, *QUICK).stderr
    assert "gives tuned 3 steps" in said
    cli("run", "rows.jsonl", "--model", tiny_model, "--steps", 3, "--max-tokens", 4, "--out", "free")
    assert Path("run/tuned.jsonl").read_bytes() == Path("free/tuned.jsonl").read_bytes()


@pytest.mark.parametrize("text", ["10", "soon", "0m", "1..5h"])
def test_a_budget_needs_a_time_with_its_unit(cli, text):
    assert "budget" in cli("run", "rows.jsonl", "--budget", text, code=2).stderr


def test_evidence_that_the_model_is_never_shown_stops_the_run(cli, depot_rows, tiny_model):
    asked = [{"role": "user", "content": "Report on the depot."}]
    rows = [{"topic": row["topic"], "messages": asked, "completion": row["completion"]} for row in depot_rows]
    write_rows(Path("apart.jsonl"), [a | {"evidence": b["prompt"]} for a, b in zip(rows, depot_rows, strict=True)])
    assert "prompt lacks the figures" in cli("train", "apart.jsonl", "--model", tiny_model, code=2).stderr
    write_rows(Path("system.jsonl"), [a | {"system": b["prompt"]} for a, b in zip(rows, depot_rows, strict=True)])
    brief = ["--set", 'arms.brief={system="Be brief."}']
    said = cli("run", "system.jsonl", "--model", tiny_model, *brief, *QUICK, code=2).stderr
    assert "`system` of the arm 'brief'" in said
    assert "things stop" not in said


def test_an_arm_that_was_given_nothing_is_pointed_out(cli):
    said = cli("run", "missing.jsonl", "--model", "nobody/nothing", "--set", "arms.tuned={}", code=2).stderr
    assert "base and tuned are each the base model" in said
