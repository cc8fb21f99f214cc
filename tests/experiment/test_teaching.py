import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.data.rows.reader import read_cases
from harness.data.score import score_case
from harness.errors import HarnessError
from harness.experiment.recipe import load_recipe, recipe_for
from harness.experiment.selection import Checkpoint, Selector, set_topics_aside
from harness.generation.local import Request
from harness.runs import open_run
from harness.training.loop import Curves, Trainer
from tests.servers import Scripted, completion

TOWNS = ["Alderby", "Birchington", "Cedarholm", "Dovercourt", "Elginshire", "Fromefield", "Goolemouth", "Hythewick"]
SMALL = ["--max-tokens", 12, "--set", "teach={examples=6, samples=3, validation_cases=2}", "--set", "split.unseen=2"]


@pytest.fixture
def notes():
    for t, town in enumerate(TOWNS):
        for n, thing in enumerate(["vans", "cranes"]):
            path = Path("notes", town, f"{town} {thing}.md")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(
                f"---\ntopic: {town}\n---\n# {thing.title()} at {town}\n\n"
                f"The {town} depot has {120 + 17 * t + n} {thing} in service. "
                f"Repairs to the {thing} of {town} cost ${300 + 11 * t + n} a week. The {town} yard for {thing} "
                f"closes at night. Drivers in {town} wash the {thing} by hand."
            )
    return Path("notes")


def adapter_of(run):
    return Path(run, open_run(Path(run)).arms["tuned"].trainings[0].adapter)


def test_a_folder_of_notes_is_taught_and_judged_with_no_task(cli, notes, tiny_model):
    done = cli("run", notes, "--model", tiny_model, *SMALL)
    summary = json.loads(Path("runs/notes/summary.json").read_bytes())
    (selection,) = summary["arms"]["tuned"]["teaching"]
    assert [each["name"] for each in selection["checkpoints"]] == ["first training", "round 1"]
    assert sum(each["chosen"] for each in selection["checkpoints"]) == 1
    assert (summary["holdout"], Path("runs/notes/task.toml").is_file()) == ("verified", True)
    assert "from sentences selected" in done.stderr
    assert "both taught and judged" in done.stdout
    assert "Checkpoints on validation topics" in done.stdout
    assert "Checkpoints on validation topics" in Path("runs/notes/report.html").read_text("utf-8")
    rows = list(read_cases("adapters/notes-tuned.examples.jsonl"))
    assert len(rows) > 6
    assert any(row.rejected for row in rows)
    assert not any(score_case(row).faulty for row in rows)


def test_no_model_sees_an_unseen_topic_before_the_winner_answers_it_once(cli, notes, tiny_model, calls):
    fits, decodes = calls(Trainer, "__init__"), calls(Request, "__init__")
    sweep = ["--set", "train.learning_rate=[1e-4, 1e-3]", "--set", "teach.references=false"]
    cli("run", notes, "--model", tiny_model, *SMALL, *sweep, "--out", "run")
    unseen = {case.topic for case in read_cases("run/tuned.jsonl") if case.split == "unseen"}
    offered = list(read_cases(next(Path("run/data").glob("train*.jsonl"))))
    validation = {case.topic for case in set_topics_aside(offered, None)[1]}
    assert open_run(Path("run")).arms["tuned"].trainings[0].selection["topics"] == len(validation)
    assert not [town for town in TOWNS for file in adapter_of("run").iterdir() if town.encode() in file.read_bytes()]
    trained = [case for call in fits for case in call[3]]
    assert len(unseen) == 2
    assert validation
    assert unseen | validation < set(TOWNS)
    assert validation.isdisjoint(unseen)
    assert not [case.id for case in trained for topic in unseen | validation if topic[3:] in repr(case)]
    asked = [
        (generator.title, topic)
        for _, generator, jobs, *_ in decodes
        for job in jobs
        for topic in unseen
        if topic[3:] in generator.base.encoder.decode(job.prompts[0])
    ]
    assert {title for title, _ in asked} == {"base", "tuned"}
    assert len({generator.lora.digest() for _, generator, *_ in decodes if generator.title == "tuned"}) == 1


def test_teaching_resumes_to_the_same_bytes(cli, notes, tiny_model, monkeypatch):
    flags = [str(word) for word in ("--model", tiny_model, *SMALL, "--set", "train.checkpoint_every=2")]
    cli("run", notes, "--out", "whole", "--set", "adapters=other", *flags)
    monkeypatch.setenv("HARNESS_CACHE", "fresh")
    with subprocess.Popen([sys.executable, "-m", "harness", "run", notes, "--out", "run", *flags]) as process:
        while process.poll() is None and not any(Path().glob("adapters/.*.step-6")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Going on from step 6" in cli("run", notes, "--out", "run", *flags).stderr
    whole, resumed = (
        [(adapter_of(run) / "adapters.safetensors").read_bytes(), Path(run, "tuned.jsonl").read_bytes()]
        for run in ("whole", "run")
    )
    assert resumed == whole
    assert not list(Path("adapters").glob(".*checkpoint*"))


def test_adding_a_round_repeats_no_step_of_the_first_training(cli, notes, tiny_model, calls, monkeypatch):
    flags, steps = ["--model", tiny_model, *SMALL], calls(Trainer, "_step")
    cli("run", notes, *flags, "--out", "first", "--set", "teach.rounds=0")
    cli("run", notes, *flags, "--out", "more")
    together = len(steps)
    monkeypatch.setenv("HARNESS_CACHE", "fresh")
    cli("run", notes, *flags, "--out", "whole", "--set", "adapters=other")
    assert len(steps) == 2 * together
    assert len({(adapter_of(run) / "adapters.safetensors").read_bytes() for run in ("more", "whole")}) == 1


def test_one_flag_teaches_on_the_users_rows_and_rows_without_targets(cli, depot_rows, tiny_model):
    more = " The yard closes at night. Drivers wash the fleet by hand."
    rows = [row | {"prompt": row["prompt"] + more} for row in depot_rows]
    Path("own.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("bare.jsonl").write_text("".join(json.dumps(row | {"completion": None}) + "\n" for row in rows))
    assert "--teach" in cli("run", "bare.jsonl", "--model", tiny_model, code=2).stderr
    for name, teacher in (("own", "the rows' own targets"), ("bare", "sentences selected")):
        assert teacher in cli("run", f"{name}.jsonl", "--model", tiny_model, "--teach", *SMALL).stderr


def test_a_served_teacher_is_asked_only_about_training_topics_and_its_inventions_are_dropped(cli, notes, tiny_model):
    def reply(body):
        found = re.search(r"\[([\w-]+)\] #.*\nThe (\w+) depot has (\d+) (\w+)", body["messages"][-1]["content"])
        text = "There are {2} {3} in service at the {1} depot [{0}].".format(*found.groups()) if found else "Hello."
        return completion(text.replace(found[3], "7777") if found and found[4] == "cranes" else text, body)

    with Scripted() as server:
        server.reply = reply
        named = ["--set", f'teach.server="{server.url}"', "--set", "teach.model=m"]
        said = cli(
            "run", notes, "--model", tiny_model, *SMALL, *named, "--set", "teach.examples=40", "--steps", 1
        ).stderr
    unseen = {case.topic for case in read_cases("runs/notes/tuned.jsonl") if case.split == "unseen"}
    assert "from m on a server" in said
    assert [topic for topic in unseen if server.asked(topic)] == []
    rows = [row for row in read_cases("adapters/notes-tuned.examples.jsonl") if "not reported" not in row.target]
    assert all(row.target.startswith("There are") and "7777" not in row.target for row in rows)
    assert server.url not in Path("adapters/notes-tuned/training.json").read_text()


def test_a_sweep_is_pruned_and_its_winner_is_the_adapter(cli, depot_rows, tiny_model):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in depot_rows))
    flags = ["--steps", 8, "--max-tokens", 8, "--learning-rate", "[1e-5, 1e-4, 1e-3]", "--out", "run"]
    cli("run", "rows.jsonl", "--model", tiny_model, *flags)
    record = json.loads((adapter_of("run") / "training.json").read_bytes())
    checkpoints = record["selection"]["checkpoints"]
    assert [each["step"] for each in checkpoints] == [2, 2, 2, 4, 4, 8]
    (chosen,) = [each for each in checkpoints if each["chosen"]]
    assert chosen["name"] == f"learning_rate = {record['recipe']['learning_rate']}"


@pytest.mark.parametrize(
    ("results", "best"),
    [
        ([(0.5, 0.1, 0.6), (0.7, 0.2, 0.6)], 1),
        ([(0.7, 0.1, 0.6), (0.7, 0.2, 0.6)], 0),
        ([(0.7, 0.1, 0.6), (0.7, 0.1, 0.6)], 1),
        ([(0.8, 0.2, 0.7), (1.0, 0.0, 0.3)], 0),  # It says less.
        ([(0.1, 0.0, 1.0), (0.8, 0.1, 0.6)], 1),  # It recites.
    ],
)
def test_the_best_checkpoint_is_the_most_usable_that_does_not_say_less(results, best):
    selector = Selector(None, [], None)
    for number, (usable, faulty, coverage) in enumerate(results):
        selector.judge(Checkpoint(str(number), {}, None, Curves(), {"usable": usable, "faulty": faulty}, coverage))
    assert selector.best.name == str(best)


def test_validation_topics_are_whole_and_leave_some_to_train_on(depot_rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in depot_rows))
    cases = list(read_cases("rows.jsonl"))
    trained, validation = set_topics_aside(cases, 2)
    assert (len(trained), len(validation), len({case.topic for case in validation})) == (18, 6, 2)
    assert set_topics_aside(cases[:6], None) == (cases[:6], [])
    with pytest.raises(HarnessError, match="Lower it"):
        set_topics_aside(cases, 8)


def test_teaching_is_the_default_only_where_there_are_only_notes(notes):
    Path("plain.toml").write_text('[data]\ncases = "rows.jsonl"\n[train]\nsteps = 9')
    plain, taught = load_recipe(Path("plain.toml")).arms["tuned"], recipe_for(notes, {}).arms["tuned"]
    assert (plain.teach, plain.train.layers, plain.train.schedule) == (None, 8, "constant")
    assert (taught.teach.rounds, taught.train.layers) == (1, "all")
    assert recipe_for(notes, {"teach": False}).arms["tuned"].teach is None
    added = load_recipe(Path("plain.toml"), {"teach": True, "arms.old": {"train": True, "teach": False}}).arms
    assert (added["tuned"].train.steps, added["tuned"].train.epochs, added["old"].train) == (9, None, plain.train)
