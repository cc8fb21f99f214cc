from dataclasses import replace

import pytest

from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_from_row
from harness.studies.finance.competence import grade, known_answer

NONE, WRONG, CLOSE, EXACT = (False, False, False), (True, False, False), (True, False, True), (True, True, True)


def calculation(reference, output=""):
    table = "Results (USD, million)\nBorrowings: 900\nCash: 324"
    return case_from_row(
        {"instruction": "Work.", "input": table, "reference": reference, "output": output, "grounded": False}
    )


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("26.6%", "26.6%\nFrom 1142 to 1446.", EXACT),
        ("26.6%", "(1446 - 1142) / 1142 = 26.62 percent, from 1142", EXACT),
        ("26.6%", "It grew 26.6% in 2024.", EXACT),
        ("26.6%", "26.8", CLOSE),
        ("26.6%", "27%", WRONG),
        ("26.6%", "-26.6%", WRONG),
        ("26.6%", "USD 26.6", WRONG),
        ("-7 million", "It fell by $7 million.", EXACT),
        ("-7 million", "$7 million", WRONG),
        ("14212 thousand", "$14,212", EXACT),
        ("14212 thousand", "14.2 million", CLOSE),
        ("14212 thousand", "14,212 million", WRONG),
        ("576", "USD 576 million", EXACT),
        ("576", "USD 576 billion", WRONG),
        ("576", "576%", WRONG),
        ("1995", "1995", EXACT),
        ("1995", "1996", CLOSE),
        ("0 percent", "0%", EXACT),
        ("3", "I cannot tell.", NONE),
    ],
)
def test_grades(reference, output, expected):
    case = calculation(reference, output)
    assert grade(case, known_answer(case)) == expected


@pytest.mark.parametrize("reference", ["Revenue less 2 costs.", "$234 thousand; $259 thousand", "27 May 2019"])
def test_other_references_are_no_calculations(reference):
    assert known_answer(calculation(reference)) is None


def test_every_tatqa_calculation_is_read_and_its_own_answer_is_exact(datasets):
    rows = [case for case in read_cases(datasets / "finance" / "tatqa.jsonl") if case.topic in ("arithmetic", "count")]
    cases = [replace(case, grounded=False, reference=case.target, output=case.target) for case in rows]
    assert {grade(case, known_answer(case)) for case in cases} == {EXACT}
