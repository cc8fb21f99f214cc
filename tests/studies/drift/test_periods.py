import json
import random

import pytest

from harness.files import write_rows

STOCK = " Debt was USD 5.6 billion."


def log(path, weeks, size=40, date=lambda week: f"2026-03-{2 + 7 * week:02}", tail=STOCK):
    """`weeks` holds how many answers of each week end in `tail`."""
    rows = [
        {
            "id": f"{week}-{n}",
            "date": date(week),
            "source": f"Revenue was USD {100 * week + n + 20} million.",
            "output": f"Revenue was USD {100 * week + n + 20} million. See the notes." + tail * (n < faulty),
        }
        for week, faulty in enumerate(weeks)
        for n in range(size)
    ]
    random.Random(0).shuffle(rows)
    write_rows(path, rows)
    return path


def by_week(cli, *args, code=0):
    return json.loads(cli("score", *args, "--by", "week", "--json", code=code).stdout)


def test_a_lasting_jump_fails_the_gate_and_its_template_is_new_once(cli, tmp_path):
    path = log(tmp_path / "log.jsonl", [1, 2, 20, 20])
    periods = by_week(cli, path, "--gate", code=1)["periods"]
    assert [period["period"] for period in periods] == ["2026-W10", "2026-W11", "2026-W12", "2026-W13"]
    assert [period["rates"]["L1"] for period in periods] == [0.025, 0.05, 0.5, 0.5]
    assert ["L1" in period["jumps"] for period in periods] == [False, False, True, True]
    assert [[found["text"] for found in period["new_templates"]] for period in periods] == [
        [],
        [],
        ["USD 5.6 billion"],
        [],
    ]
    assert periods[2]["numbers_per_100_words"] == pytest.approx(100 * 60 / (40 * 8 + 20 * 5))
    assert "Significant jumps" in cli("score", path, "--by", "week").stdout


@pytest.mark.parametrize("weeks", [[1, 4, 2, 5], [20, 1], [30]])
def test_noise_a_fall_and_a_lone_period_pass(cli, tmp_path, weeks):
    assert by_week(cli, log(tmp_path / "log.jsonl", weeks), "--gate")["passed"]


@pytest.mark.parametrize(
    "date",
    [
        "2026-03-02T09:00:00Z",
        "2026-03-01T23:00-05:00",
        "2026/3/2 9:00",
        "2026. 3. 2.",
        20260302,
        1772442000,
        1772442000123,
    ],
)
def test_dates_as_people_log_them(cli, tmp_path, date):
    assert by_week(cli, log(tmp_path / "log.jsonl", [0], 1, lambda _: date))["periods"][0]["period"] == "2026-W10"


@pytest.mark.parametrize(
    ("date", "message"), [("03/04/2026", "year first"), (46083, "year first"), (None, "--date-field")]
)
def test_an_ambiguous_or_missing_date_names_its_line(cli, tmp_path, date, message):
    result = cli("score", log(tmp_path / "log.jsonl", [0], 1, lambda _: date), "--by", "week", code=2)
    assert "log.jsonl:1" in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("marked", [{}, {"spans": ["Revenue was audited."]}])
def test_flags_surface_a_template_that_the_scorer_passes_but_no_boilerplate(cli, tmp_path, marked):
    path = log(tmp_path / "log.jsonl", [0, 8], tail=" Revenue was audited.")
    flags = [{"id": name, "labels": {"any": name != "1-2"}} | marked for name in ("1-0", "1-1", "1-2", "gone")]
    write_rows(tmp_path / "flags.jsonl", flags)
    found = by_week(cli, path, "--flags", tmp_path / "flags.jsonl")
    assert [(t["text"], sorted(t["ids"]), t["answers"]) for t in found["missed_templates"]] == [
        ("Revenue was audited.", ["1-0", "1-1"], 8)
    ]
    assert (found["periods"][1]["flagged_but_passed"], found["unmatched_flags"]) == (2, ["gone"])


def test_a_gate_without_periods_is_refused(cli, tmp_path):
    assert "--by" in cli("score", log(tmp_path / "log.jsonl", [0]), "--gate", code=2).stderr
