"""Rows in memory give what a file of them gives, and results are fit to look at."""

import json
import subprocess
import sys
from pathlib import Path

import lxml.html
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from datasets import Dataset, DatasetDict

import harness
from harness import HarnessError
from harness.files import write_rows

HOLDERS = [list, iter, pd.DataFrame, Dataset.from_list, pa.Table.from_pylist]
HOLDERS += [lambda rows: pd.DataFrame(rows).convert_dtypes().set_index("id")]
HOLDERS += [lambda rows: Dataset.from_list(rows).with_format("pandas")]


def inventing(rows, every=2):
    return [
        row | {"completion": row["completion"] + " It cost $7 million." * (at % every == 0)}
        for at, row in enumerate(rows)
    ]


def saved(name, rows):
    write_rows(Path(name), rows)
    return name


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_importing_harness_loads_nothing_else():
    code = "import harness, sys; print(*[name for name in sys.modules if name.startswith(('harness', 'numpy'))])"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(loaded.split()) == {"harness", "harness.errors"}


@pytest.mark.parametrize("hold", HOLDERS)
def test_score_agrees_with_the_command(hold, cli, depot_rows):
    rows = inventing(depot_rows)
    scores = harness.score(hold(rows))
    printed = lines(cli("score", saved("rows.jsonl", rows), "--json"))
    assert [{"id": name, **score.to_json()} for name, score in zip(scores.ids, scores, strict=True)] == printed
    assert scores.outcomes == {"usable": 0.5, "faulty": 0.5, "off-task": 0}
    assert scores.to_records() == harness.score("rows.jsonl").to_records()
    assert scores[1:2].outcomes["usable"] == 1 and scores[0] == harness.score(rows[0])


@pytest.mark.parametrize("hold", HOLDERS[:4])
def test_compare_agrees_with_the_files(hold, depot_rows):
    trained, tuned = depot_rows[:3], depot_rows[3:]
    base = inventing(tuned, 1)
    files = harness.compare(
        saved("base.jsonl", base), saved("tuned.jsonl", tuned), trained_on=saved("t.jsonl", trained)
    )
    held = harness.compare(hold(base), hold(tuned), trained_on=hold(trained))
    assert held.to_records() == files.to_records()
    assert (held.verdict, held.to_json()["holdout"]) == (files.verdict, "verified")
    assert held.to_json()["why"] == files.to_json()["why"]


def test_arms_are_named_by_a_dict_or_their_place(depot_rows):
    path = saved("mine.jsonl", depot_rows)
    assert list(harness.compare({"a.1": path, "a.2": depot_rows, "x/y": depot_rows}).arms) == ["a.1", "a.2", "x/y"]
    assert list(harness.compare(depot_rows, path).arms) == ["base", "mine"]
    assert list(harness.compare(depot_rows, depot_rows, depot_rows).arms) == ["base", "tuned-1", "tuned-2"]


def test_training_rows_in_memory_are_checked_for_leaks(depot_rows):
    unseen = [row | {"split": "unseen", "topic": None} for row in depot_rows]
    with pytest.raises(HarnessError, match="<trained_on-2>:1"):
        other = [{"prompt": "Oslo has 5 piers.", "completion": "It has 5."}]
        harness.compare(unseen, unseen, trained_on=[other, pd.DataFrame(unseen[:1]).drop(columns="split")])


@pytest.mark.parametrize("hold", HOLDERS[:4])
def test_lint_agrees_with_the_command(hold, cli, depot_rows):
    rows = inventing(depot_rows)
    lint = harness.lint(hold(rows), evaluation=hold(depot_rows[-1:]))
    arguments = ["lint", saved("rows.jsonl", rows), "--eval", saved("eval.jsonl", depot_rows[-1:])]
    printed = cli(*arguments, "--json", "--fix", "fixed.jsonl").stdout
    printed = printed.replace("rows.jsonl", "<rows>").replace("eval.jsonl", "<evaluation>")
    assert lint.to_records() == [json.loads(line) for line in printed.splitlines()]
    assert (
        lint.fixed() == [json.loads(line) for line in Path("fixed.jsonl").read_text().splitlines()] == depot_rows[:-1]
    )
    assert (len(lint.faulty), lint.passed) == (12, False)
    assert f"{harness.lint('rows.jsonl', evaluation='eval.jsonl')}\n" == cli(*arguments).stdout


def test_the_splits_of_a_data_set_stay_apart(depot_rows):
    splits = DatasetDict(train=Dataset.from_list(inventing(depot_rows[:18])), test=Dataset.from_list(depot_rows[18:]))
    lint = harness.lint(splits)
    assert len(lint.rows) == 18
    assert lint.fixed() == {"train": depot_rows[:18], "test": depot_rows[18:]}


def test_the_cells_of_a_frame_are_read_as_values():
    passages = np.array([f"Depot {n} has {n + 5000} vans." for n in range(1200)], dtype=object)
    row = {"question": "How many vans has depot 600?", "contexts": passages, "answer": "Depot 600 has 5600 vans."}
    frame = pd.DataFrame([row | {"id": np.int64(7), "topic": pd.NA, "reference": np.nan, "grounded": np.True_}])
    (record,) = harness.score(frame).to_records()
    assert (record["id"], record["topic"], record["outcome"]) == ("7", None, "usable")


GOOD = {"source": "Sales were $5m.", "output": "Sales were $5m."}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([GOOD, {"output": "x"}], r'<rows>:2: no prompt .* columns=\{"source": "NAME", "output": "NAME"\}\.'),
        ([GOOD, GOOD, "text"], "<rows>:3: the row is not an object"),
        ([GOOD | {("a", "b"): 1}], "<rows>:1: the row is not plain data"),
        ([GOOD | {"output": "\ud83d"}], "<rows>:1: the row holds half of a character"),
        ([{"source": "Sales were $5m."}], "<rows>:1: no answer to score"),
        ([], "<rows>: no rows"),
        (7, "<rows>: is of type int"),
        (pd.DataFrame([["a", "b", "c"]], columns=["source", "output", "output"]), "two columns are named output"),
        ("Sales were $5m. " * 500, "give its `source` too"),
    ],
    ids=range(9),
)
def test_bad_rows_are_named(data, message):
    with pytest.raises(HarnessError, match=message):
        harness.score(data)


def test_the_remedy_of_an_error_works():
    rows = [{"article": "Sales were $5m in all of Spain.", "prompt": "Summarize.", "output": "Sales were $6m."}]
    with pytest.raises(HarnessError, match=r'columns=\{"source": "article"\},'):
        harness.score(rows)
    assert harness.score(rows, columns={"source": "article"})[0].kinds == {"L1"}


def test_results_are_short_and_show_text_as_text(depot_rows):
    hostile = "<script>alert(1)</script>\x1b[2J"
    rows = [row | {"id": f"{hostile}{at}"} for at, row in enumerate(inventing(depot_rows * 3, 1))]
    comparison = harness.compare({"base": rows, hostile: rows})
    score = harness.score(f"It cost $7 [{hostile}]. " * 40, "[a] It cost $5.")
    for result in (score, harness.score(rows), harness.lint(rows), comparison):
        assert len(repr(result)) < 160 and repr(result).isprintable()
        view = lxml.html.fromstring(result._repr_html_())
        assert {element.tag for element in view.iter()} <= {
            "div",
            "p",
            "b",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
        }
        assert "mathjax_ignore" in view.classes and len(view.findall(".//tr")) <= 21
        assert "\x1b" not in result._repr_html_() and (result is score or "<script>" in view.text_content())
        assert len(pd.DataFrame(json.loads(json.dumps(result.to_records())))) >= 40
    assert len(repr(comparison.arms)) < 300
