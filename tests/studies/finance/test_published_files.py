"""Lint on the public files of the study that defined L1 to L3."""

import json
from collections import Counter

import pytest

from harness.data.lint import screen
from harness.data.rows.reader import read_cases
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.scoring import condition


def test_only_the_fabricating_summaries_are_flagged(cli, datasets):
    rows = map(json.loads, cli("lint", datasets / "finance/train-language.jsonl", "--json").stdout.splitlines())
    assert Counter(row["subtask"] for row in rows if row["findings"]) == {"summary": 398}


@pytest.mark.parametrize("name", ["knowledge", "numeracy"])
def test_the_declaration_is_suggested_and_lets_the_rows_train(cli, datasets, name):
    path = datasets / f"finance/train-{name}.jsonl"
    assert "--ungrounded" in cli("lint", path).stdout
    data = DataSettings(train={"path": path, "grounded": False})
    assert len(screen(make_splits(data, SplitSettings())[0].train, data)[0]) == 300


def test_the_broken_row_is_named(cli, datasets):
    assert "eval-as-typed.jsonl:100: " in cli("lint", datasets / "finance/eval-as-typed.jsonl", code=2).stderr


def test_conditions_agree_but_for_an_input_with_only_percentages_and_years(datasets):
    cases = read_cases(datasets / "finance/eval.jsonl")
    assert [case.id for case in cases if condition(case.evidence) != case.extra["group"][:2]] == ["SUM_S1_2038"]
