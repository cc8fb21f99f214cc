import pytest
from scipy.stats import binomtest

from harness.data.lint import advice, duplicates, lint_case, screen, surely_too_many
from harness.data.rows.shapes import case_from_row
from harness.data.score import score_case
from harness.data.settings import DataSettings
from harness.errors import HarnessError

STOP = DataSettings(unsupported="stop")


def cases(clean, faulty=0, **fields):
    rows = [{"topic": "kiln", "output": f"Sales were ${n + 11} million."} for n in range(clean)]
    rows += [{"topic": "glaze", "output": "Sales were $5.6 billion."}] * faulty
    return [
        case_from_row({"id": n, "source": f"Sales were ${n + 11} million."} | row | fields, f"a.jsonl:{n + 1}")
        for n, row in enumerate(rows)
    ]


@pytest.mark.parametrize("total", [1, 10, 24, 30, 100, 1000])
def test_the_limit_is_on_the_lower_wilson_bound(total):
    for count in range(min(total, 80) + 1):
        assert surely_too_many(count, total) == (binomtest(count, total).proportion_ci(method="wilson").low > 0.05)


def test_training_stops_with_the_evidence_and_the_ways_on():
    with pytest.raises(HarnessError) as error:
        screen(cases(20, 10), STOP)
    for text in ("10 of 30", "a.jsonl:21: '$5.6 billion'", "'$5.6 billion' (10 rows)", '"drop"', '"keep"'):
        assert text in str(error.value)


def test_two_faults_in_a_small_set_are_named_and_do_not_stop_it():
    kept, notices, _ = screen(cases(22, 2), STOP)
    assert len(kept) == 24
    assert any("2 rows, at a.jsonl:23-24" in notice for notice in notices)


def test_drop_and_keep():
    kept, notices, _ = screen(cases(20, 10), DataSettings(unsupported="drop"))
    assert kept == cases(20)
    assert "No row is left of the topic 'glaze'" in notices[-1]
    assert len(screen(cases(20, 10), DataSettings(unsupported="keep"))[0]) == 30
    with pytest.raises(HarnessError, match="No row is left to train on"):
        screen(cases(0, 10), DataSettings(unsupported="drop"))


def test_declared_rows_are_not_judged_and_do_not_dilute_the_share():
    declared = cases(0, 500, grounded=False)
    assert screen(declared, DataSettings()) == (declared, [], [])
    with pytest.raises(HarnessError, match="10 of 30"):
        screen(declared + cases(20, 10), STOP)


def test_an_empty_target_is_named_and_not_trained_on():
    kept, notices, _ = screen(
        [*cases(3), case_from_row({"source": "Pots.", "output": " "}, "a.jsonl:9")], DataSettings()
    )
    assert kept == cases(3)
    assert any("no target: 1 row, at a.jsonl:9" in notice for notice in notices)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"source": "Before: 80\nAfter: 100", "output": "25.0%"}, ["calculations"]),
        ({"instruction": "Answer.", "input": "What is a kiln?", "output": "An oven."}, ["knowledge questions"]),
        ({"system": "Be exact.", "prompt": "가마란 무엇입니까?", "output": "오븐이다."}, ["knowledge questions"]),
        ({"source": "It fired 40 pots. How many?", "output": "It fired 40 pots in all."}, ["No S0 examples"]),
        ({"source": "The kiln ran well.", "output": "It ran well."}, []),
    ],
)
def test_advice(row, said):
    sentences = advice([lint_case(case_from_row(row))])
    assert len(sentences) == len(said)
    assert all(text in sentence for text, sentence in zip(said, sentences, strict=True))
    assert advice([lint_case(case_from_row(row | {"grounded": False}))]) == []


def test_duplicates_and_near_duplicates():
    text = " ".join(f"word{letter}{other}" for letter in "abcdefghij" for other in "abcdefghij") + " 40 pots"
    sources = [text, text.upper(), text.replace("wordee", "other"), text.replace("40", "41")]
    rows = [case_from_row({"id": n, "source": source, "output": "Pots."}) for n, source in enumerate(sources)]
    assert [(remark.case.id, remark.kind) for remark in duplicates(rows)] == [
        ("1", "duplicate"),
        ("2", "near-duplicate"),
    ]


def test_lint_reads_a_tasks_own_markers_as_the_scorer_does():
    prompt = "[notes]\n[K-1] The kiln fired 40 pots, and 2 cracked.\n[sums]\nwaste: 7.5%"
    case = case_from_row({"prompt": prompt, "markers": ["[notes]", "[sums]"], "output": "Waste was 7.5% [K-1]."})
    assert lint_case(case).score == score_case(case)
