import re
from pathlib import Path

import pytest

from harness.data.notes.tasks import open_task
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_from_row, chat_row
from harness.data.score import score_case
from harness.data.trimming import score_target
from harness.files import write_rows
from harness.synthesis.restraint import restraint_examples

TEXT = "Sales were $1,250 million after a new kiln opened. The firm kept its glaze supplier."
ANSWER = "Sales were $1,250 million. A new kiln opened. The firm kept its glaze supplier."


def examples(kind, **row):
    return restraint_examples([case_from_row(row)], [kind])


@pytest.mark.parametrize(
    "row",
    [
        {"instruction": "Sum up.", "input": TEXT},
        {"prompt": f"Sum up.\n[evidence]\n[A-1] {TEXT}\n\nKeep it under 50 words."},
        {"system": "Be exact.", "prompt": f"Sum up.\n\n{TEXT}"},
    ],
)
def test_a_withheld_figure_takes_along_all_that_rested_on_its_sentence(row):
    (made,) = examples("withhold", **row, output=ANSWER)
    assert made.target == "The firm kept its glaze supplier."
    original = case_from_row(row).messages[-1]["content"]
    assert made.messages[-1]["content"] == original.replace("Sales were $1,250 million after a new kiln opened. ", "")
    assert score_target(made).condition == "S0"


def test_changed_figures_keep_their_order_and_ratio_and_spare_years_ids_and_the_request():
    prompt = "Sum up the 28 days.\n[evidence]\n[A-12] In 2021, over 28 days, output rose from 400 kg to 600 kg."
    (made,) = examples(
        "change", prompt=f"{prompt}\n[computed]\ngrowth: 50%", output="Output rose 50% to 600 kg [A-12]."
    )
    low, high = map(int, re.findall(r"(\d+) kg", made.evidence))
    assert low > 400
    assert high == pytest.approx(1.5 * low, abs=1)
    assert made.target == f"Output rose 50% to {high} kg [A-12]."
    assert made.messages[0]["content"].startswith(prompt[: prompt.index("400")])


def test_faulty_declared_and_figureless_rows_give_none():
    rows = [
        {"source": TEXT, "output": "Sales were $9 billion."},
        {"source": TEXT, "output": ANSWER, "grounded": False},
        {"source": TEXT, "output": "The firm kept its glaze supplier."},
    ]
    assert restraint_examples([case_from_row(row) for row in rows], ["withhold", "change"]) == []


@pytest.mark.parametrize("name", ["drug-en", "drug-ko"])
def test_examples_from_the_sample_tasks_pass_as_stored_and_are_repeatable(name):
    cases = open_task(Path(__file__).parents[2] / "prompts" / "tasks" / f"{name}.toml").cases()[::4]
    made = restraint_examples(cases, ["withhold", "change"])
    assert len(made) > len(cases)
    assert [case.id for case in made if score_case(case_from_row(chat_row(case))).findings] == []
    assert restraint_examples(cases, ["change", "withhold"]) == made


def test_restraint_examples_join_the_training_rows(cli, tiny_model):
    write_rows(
        Path("rows.jsonl"),
        [{"source": f"Sales were ${n} million.", "output": f"Sales were ${n} million."} for n in (11, 12)],
    )
    cli("train", "rows.jsonl", "--model", tiny_model, "--steps", 1, "--set", 'data.restraint=["change"]', "--out", "a")
    assert [case.id for case in read_cases("a.trained-on.jsonl")] == ["row-1", "row-2", "row-1.change", "row-2.change"]
