import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.report.arms import first_of_each, make_run, rows, save


@pytest.fixture
def files():
    return save("base.jsonl", rows(first_of_each)), save("tuned.jsonl", rows())


def test_the_verdict_comes_last_with_its_reason(cli, files):
    closing = cli("compare", *files).stdout.split("\n\n")[-1]
    assert closing.startswith("Verdict: generalises (tuned against base)\nFaulty answers fell from 8 to 0")
    assert "declared and not verified" in closing


def test_json_is_one_object_and_equals_the_summary(cli):
    folder = make_run(rows(first_of_each), rows())
    assert cli("report", folder).stdout == "run/report.html\n"
    assert json.loads(cli("compare", folder, "--json").stdout) == json.loads((folder / "summary.json").read_text())


def test_only_the_gate_sets_the_exit_code(cli, files):
    base, tuned = files
    cli("compare", tuned, base)
    assert "too small to show" in cli("compare", base, tuned, "--gate").stdout
    assert (
        "Failed gates: any fault, L1, commonest template, no worse"
        in cli("compare", tuned, base, "--gate", code=1).stderr
    )
    cli("compare", base, "--limit", "L1=60%", code=1)
    cli("compare", base, "--limit", "L1=60%", "--limit", "template=0.5", "--limit", "any=0.5", "--limit", "off-task=0")


def test_silence_fails_the_gate(cli, files):
    silent = save("silent.jsonl", [row | {"output": ""} for row in rows()])
    assert json.loads(cli("compare", files[0], silent, "--gate", "--json", code=1).stdout)["verdict"] == "says-less"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["base.jsonl"], "one file is one arm"),
        (["base.jsonl", "absent.jsonl"], "no such file"),
        (["."], "not a finished run"),
        ([".", "base.jsonl"], "one run alone"),
        (["base.jsonl", "tuned.jsonl", "--primary", "base", "best"], "Choose from: base, tuned"),
        (["base.jsonl", "--limit", "L1=5"], "less than or equal to 1"),
        (["base.jsonl", "--limit", "templates=0.1"], "did you mean 'template'"),
        (["base.jsonl", "--limit", "L1"], "GATE=SHARE"),
        (["base.jsonl", "tuned.jsonl", "--csv", "tuned.jsonl"], "this is an input"),
    ],
)
def test_bad_input_is_named(cli, files, arguments, message):
    assert message in cli("compare", *arguments, code=2).stderr


def test_users_text_stays_text(cli):
    name = "[red]a|b<img>\x1b[2J"
    hostile = [row | {"id": f"=1+{row['id']}", "topic": "@임상", "output": "-2+3\n=cmd"} for row in rows()]
    paths = save("base.jsonl", hostile), save(f"{name}.jsonl", hostile)
    shown = cli("compare", *paths, "--csv", "out.csv", "--markdown", "out.md").stdout
    assert "[red]a|b<img>\\x1b[2J" in shown
    assert r"a\|b\<img>" in Path("out.md").read_text()
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert len(table) == 32
    assert [table[0][key] for key in ("id", "topic", "output")] == ["'=1+t0-0", "'@임상", "'-2+3\n=cmd"]


def test_the_page_shows_a_real_audit(cli):
    folder = make_run(rows(first_of_each), rows())
    cli("audit", folder)
    cli("report", folder)
    assert "planted faults" in (folder / "report.html").read_text()


def test_markdown_starts_with_the_verdict(cli, files):
    cli("compare", *files, "--markdown", "out.md")
    text = Path("out.md").read_text()
    assert text.startswith("## tuned against base: generalises\n")
    assert "with `harness audit tuned.jsonl --review 30 --random`" in text


def test_a_page_for_files(cli, files):
    assert cli("report", *files, "--out", "pages/one.html").stdout == "pages/one.html\n"
    assert "Generalises" in Path("pages/one.html").read_text()
    cli("report", files[0])
    assert "No comparison" in Path("report.html").read_text()


def test_judging_loads_no_model_library_and_not_scipy_stats(files):
    heavy = "{'scipy.stats', 'mlx', 'torch', 'transformers'}"
    code = f"import sys, harness.experiment.judging; print({heavy} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_result_replaces_only_an_earlier_result_of_its_kind(cli, files):
    data = save("rows.jsonl", rows(start=20, split=None))
    folder = make_run(rows(first_of_each), rows(), recipe={"data": {"rows": [str(data.absolute())]}, "x": "y" * 999})
    assert "this is an input" in cli("compare", folder, "--csv", data, code=2).stderr
    for _ in range(2):
        cli("compare", folder, "--csv", "out.csv", "--markdown", "out.md")
        cli("report", *files)
    Path("notes.md").write_text(Path("out.md").read_text() + "\n## My own notes\n")
    Path("mine.html").write_text("<!doctype html><title>Mine</title>")
    for arguments in (["--csv", "out.md"], ["--markdown", "notes.md"], ["--csv", "rows.jsonl"]):
        assert "that harness wrote" in cli("compare", *files, *arguments, code=2).stderr
    assert "that harness wrote" in cli("report", *files, "--out", "mine.html", code=2).stderr
    assert "two results" in cli("compare", *files, "--csv", "one", "--markdown", "one", code=2).stderr
    assert len(data.read_text().splitlines()) == 16


def test_two_runs_stand_side_by_side_with_the_settings_that_differ(cli):
    def night(name, tuned, steps):
        recipe = {"model": "tiny", "train": {"steps": steps}}
        return make_run([row | {"output": ""} for row in tuned], tuned, recipe=recipe, folder=Path(name))

    monday, tuesday = night("monday", rows(first_of_each), 60), night("tuesday", rows()[::-1], 120)
    summary = json.loads(cli("compare", monday, tuesday, "--json").stdout)
    assert (summary["verdict"], summary["base"], summary["tuned"]) == ("generalises", "monday", "tuesday")
    assert summary["runs"]["settings"] == {"train.steps": {"monday": 60, "tuesday": 120}}
    assert "Settings that differ" in Path(cli("report", monday, tuesday).stdout.strip()).read_text()
    shown = cli("compare", monday, night("wednesday", rows(start=3), 90)).stdout
    assert all(words in shown for words in ("train.steps", "answered different cases"))
    assert "Verdict:" not in shown
