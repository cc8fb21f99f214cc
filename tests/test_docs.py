"""The manual's examples run, its flags exist, its links lead somewhere, and its generated parts are current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import click
import pytest

from harness.cli.main import main
from harness.experiment.recipe import load_recipe
from harness.files import write_rows

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def test_the_generated_parts_are_current():
    refresh = runpy.run_path(str(ROOT / "docs/refresh.py"))
    for page in refresh["PAGES"]:
        assert page.read_text("utf-8") == refresh["refreshed"](page), "run python docs/refresh.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text("utf-8")
    assert [link for link in re.findall(r"\]\((?!http|#)([\w./-]+)", text) if not (page.parent / link).exists()] == []
    for name, rest in re.findall(r"(?m)(?:^|`|\$ |uv run )harness ([a-z]+)([^`|&#\n]*)", text):
        command = main.get_command(click.Context(main), name)
        known = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known | {"--help"}, f"harness {name}{rest}"


def test_the_architecture_names_files_that_exist():
    names = re.findall(r"`(\w+/[a-z_/]*(?:\.py)?)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    paths = [name for name in names if name.endswith(".py") or name.count("/") > 1]
    assert paths
    assert [path for path in paths if not (ROOT / "harness" / path).exists() and not (ROOT / path).exists()] == []


def test_the_jobs_in_the_manual_run_as_written(cli, tiny_model, depot_rows):
    shutil.copytree(tiny_model, load_recipe(None).model)  # A folder of the default model's name stands in for it.
    write_rows(Path("rows.jsonl"), depot_rows)
    manual, names = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("commands.md", "python.md")), {}
    for language, body in BLOCK.findall(manual):
        if language == "python":
            exec(body, names)
        elif language == "sh":
            for line in body.splitlines():
                cli(*shlex.split(line)[1:])
    assert '"holdout": "verified"' in Path("runs/check/summary.json").read_text()


def test_the_tutorial_runs_as_written(cli, tiny_model):
    shutil.copytree(tiny_model, load_recipe(None).model)
    shutil.copytree(ROOT / "vault/en", "notes")
    blocks = BLOCK.findall((ROOT / "docs/tutorial.md").read_text("utf-8"))
    small = ["--max-tokens", 4, "--set", "teach={examples=2, rounds=0}", "--set", "split={unseen=1, max_seen=0}"]
    for line in (line for language, body in blocks if language == "sh" for line in body.splitlines()):
        cli(*shlex.split(line)[1:], *(small if line.startswith("harness run") else []))
    assert Path("runs/notes/report.html").is_file()
    assert Path("exports/notes/Modelfile").is_file()


def test_the_study_in_the_manual_loads():
    Path("study.toml").write_text(dict(BLOCK.findall((ROOT / "docs/recipes.md").read_text("utf-8")))["toml"])
    assert load_recipe(Path("study.toml")).arms["wider"].train.rank == 16
