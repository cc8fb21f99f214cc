import json
from pathlib import Path

import pytest

from harness.data.rows.reader import read_cases
from harness.files import write_rows

ROWS = [
    {
        "id": n,
        "kind": "summary" if n < 4 else "points",
        "text": f"Sales were ${n + 11} million. The firm kept its supplier.",
        "gold": "Sales were $5.6 billion." if n < 4 else f"Sales were ${n + 11} million. It kept its supplier.",
    }
    for n in range(10)
]
COLUMNS = ("--column", "source=text", "--column", "output=gold")


@pytest.fixture
def lint(cli):
    write_rows(Path("a.jsonl"), ROWS)
    return lambda *args, code=0: cli("lint", "a.jsonl", *COLUMNS, *args, code=code)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_report_gives_shares_templates_and_lines(lint):
    words = " ".join(lint("--by", "kind").stdout.split())
    for text in ("L1 4 of 10 40.0%", "summary 4 of 4 100.0%", "'$5.6 billion' in 4 rows: a.jsonl:1-4", "drop 4"):
        assert text in words


def test_json_has_a_line_a_row_and_the_gate_fails(lint):
    rows = lines(lint("--json", "--gate", code=1).stdout)
    assert [[finding["kind"] for finding in row["findings"]] for row in rows] == [["L1"]] * 4 + [[]] * 6
    assert (rows[0]["id"], rows[0]["kind"], rows[0]["origin"]) == ("0", "summary", "a.jsonl:1")
    assert not any(row["findings"] for row in lines(lint("--json", "--gate", "--ungrounded").stdout))


def test_fix_copies_the_clean_rows_as_they_were_and_says_what_went(lint):
    said = lint("--fix", "b.jsonl", "--by", "kind").stderr
    assert lines(Path("b.jsonl").read_text()) == ROWS[4:]
    assert "4 rows, at a.jsonl:1-4" in said
    assert "No row is left of the kind 'summary'" in said
    lint("--fix", "b.csv")
    assert [case.id for case in read_cases("b.csv", {"source": "text", "output": "gold"})] == list("456789")


@pytest.mark.parametrize("shape", ["output", "messages"])
def test_fix_trims_a_target_where_it_stands_in_the_row(cli, shape):
    def row(target):
        prompt = "The kiln fired 40 pots on its first day."
        turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": target}]
        return {"own": [1]} | ({"source": prompt, "output": target} if shape == "output" else {"messages": turns})

    write_rows(Path("a.jsonl"), [row("The kiln fired 40 pots on its first day. It cost $90.")])
    assert "would trim 1 row, drop 0 and go on with 1" in cli("lint", "a.jsonl", "--fix", "b.jsonl").stdout
    assert lines(Path("b.jsonl").read_text()) == [row("The kiln fired 40 pots on its first day.")]
    assert "No row would be left" in cli("lint", "a.jsonl", "--fix", "c.jsonl", "--unsupported", "drop", code=2).stderr


def test_fix_never_replaces_the_input_nor_another_file_unasked(lint):
    Path("link.jsonl").symlink_to("a.jsonl")
    Path("b.jsonl").write_text("mine")
    assert "is the input" in lint("--fix", "link.jsonl", "--overwrite", code=2).stderr
    assert "--overwrite" in lint("--fix", "b.jsonl", code=2).stderr
    assert (lines(Path("a.jsonl").read_text()), Path("b.jsonl").read_text()) == (ROWS, "mine")


def test_fix_refuses_a_format_that_it_cannot_write(lint):
    assert "not written" in lint("--fix", "b.parquet", code=2).stderr
    assert not Path("b.parquet").exists()


def test_fix_adds_restraint_examples_that_pass(lint, cli):
    lint("--fix", "b.jsonl", "--restraint", "withhold", "--restraint", "change")
    rows = lines(cli("lint", "b.jsonl", "--json").stdout)
    assert [row["findings"] for row in rows] == [[]] * 18
    assert sum(row["condition"] == "S0" for row in rows) == 6


def test_overlap_with_evaluation_data_is_found_and_removed(lint):
    write_rows(Path("e.jsonl"), [{"text": ROWS[9]["text"].upper()}])
    rows = lines(lint("--json", "--eval", "e.jsonl", "--fix", "b.jsonl").stdout)
    assert [(row["id"], remark["kind"]) for row in rows for remark in row["remarks"]] == [("9", "overlap")]
    assert lines(Path("b.jsonl").read_text()) == ROWS[4:9]


def test_a_folders_test_rows_are_never_dropped(cli):
    write_rows(Path("data/train.jsonl"), ROWS[2:])
    write_rows(Path("data/test.jsonl"), ROWS[:2])
    assert len(lines(cli("lint", "data", *COLUMNS, "--json", "--fix", "clean").stdout)) == 10
    assert [lines(Path(f"clean/{name}.jsonl").read_text()) for name in ("train", "test")] == [ROWS[4:], ROWS[:2]]


def test_escape_codes_in_the_data_do_not_reach_the_terminal(cli):
    row = json.dumps({"id": "\x1b]0;x\x07", "source": "No figure.", "output": "It cost $5."})
    assert r"\x1b]0;x\x07" in cli("lint", "-", input=row).stdout


def test_an_unknown_field_is_an_error(lint):
    assert "the rows have: kind" in lint("--by", "knd", code=2).stderr


def test_a_recipe_is_linted_with_its_own_columns_and_declarations(lint, cli):
    Path("r.toml").write_text(
        '[data]\ntrain = ["a.jsonl", {path = "a.jsonl", grounded = false}]\n'
        'columns = {source = "text", output = "gold"}'
    )
    assert "20 rows, 10 of them declared ungrounded: 4 with" in cli("lint", "r.toml").stdout


def test_rows_too_long_for_the_model_are_named(cli, tiny_model):
    write_rows(Path("a.jsonl"), [{"source": "Pots. " * count, "output": "Pots."} for count in (1, 400)])
    assert (
        "Too long for the model: 1 row, at a.jsonl:2."
        in cli("lint", "a.jsonl", "--model", tiny_model, "--max-length", 300).stdout
    )
