import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.lint import lint_case, screen
from harness.data.rows.shapes import case_from_row
from harness.data.score import score_case
from harness.data.settings import DataSettings
from harness.data.trimming import trim
from harness.errors import HarnessError

SOURCE = "[K-1] The kiln fired 40 pots in the shed. The glaze was thick and blue. 가마에서 그릇 12개를 구웠다."
FIRED, GLAZE, INVENTED = "The kiln fired 40 pots in the shed.", "The glaze was thick and blue.", "It cost $90."


def row(target, **fields):
    return case_from_row({"source": SOURCE, "output": target} | fields, "a.jsonl:1")


def trimmed(target, **fields):
    case = row(target, **fields)
    return trim(case, lint_case(case).score)


@pytest.mark.parametrize(
    ("target", "left"),
    [
        (f"{FIRED} {INVENTED} {GLAZE}", f"{FIRED} {GLAZE}"),
        (f"{INVENTED} {FIRED}\n\n{INVENTED}\n\n{GLAZE}", f"{FIRED}\n\n{GLAZE}"),
        (f"- {FIRED}\n- **{INVENTED}**\n- {GLAZE}", f"- {FIRED}\n- {GLAZE}"),
        (f"1. {FIRED}\n2. {INVENTED}\n3. {GLAZE}", f"1. {FIRED}\n2. {GLAZE}"),
        (f"1. {INVENTED}\n2. {FIRED}\n3. {GLAZE}", f"1. {FIRED}\n2. {GLAZE}"),
        (f"## A $90 kiln\n{FIRED} {GLAZE}", f"{FIRED} {GLAZE}"),
        (f"{FIRED} [K-1] It is old [K-7].", f"{FIRED} [K-1]"),
        ("가마에서 그릇 12개를 구웠다. 값은 9만 원이다.", "가마에서 그릇 12개를 구웠다."),
        (f"{FIRED} {GLAZE} The 40 pots cost $90.", f"{FIRED} {GLAZE}"),
    ],
)
def test_only_the_offending_sentences_go(target, left):
    assert trimmed(target).trimmed.target == left


@pytest.mark.parametrize(
    ("target", "fields", "why"),
    [
        (f"{GLAZE} {GLAZE.lower()} The 40 pots cost $90.", {}, "supported figures"),
        ("It is blue. The whole of the shed and the yard cost $90.", {}, "most of the text"),
        (f"## Work\n{FIRED} {GLAZE}\n## Cost\n{INVENTED}", {"sections": ["Work", "Cost"]}, "stand alone"),
        (json.dumps({"work": FIRED, "glaze": GLAZE, "cost": INVENTED}, indent=1), {}, "JSON"),
    ],
)
def test_a_row_goes_whole_where_trimming_would_teach_saying_less(target, fields, why):
    removal = trimmed(target, **fields)
    assert removal.trimmed is None
    assert why in removal.why_dropped


@given(st.lists(st.tuples(st.sampled_from([FIRED, GLAZE, INVENTED]), st.sampled_from([" ", "\n", "\n- "])), max_size=6))
def test_what_is_left_is_clean_and_keeps_every_sound_sentence(parts):
    target = "".join(sentence + gap for sentence, gap in parts) + INVENTED
    if case := trimmed(target).trimmed:
        assert not lint_case(case).faults
        assert [case.target.count(each) for each in (FIRED, GLAZE)] == [target.count(each) for each in (FIRED, GLAZE)]


def test_the_default_trims_says_how_many_and_lists_what_went():
    rows = [row(FIRED), row("A model's answer.", reference=f"{FIRED} {INVENTED}"), row(INVENTED)]
    kept, notices, removed = screen(rows, DataSettings())
    assert [case.target for case in kept] == [FIRED, FIRED]
    assert any("1 unsupported sentence in all: 1 row" in notice for notice in notices)
    listed = [json.loads(json.dumps(removal.to_json())) for removal in removed]
    assert [(each["action"], each["sentences"]) for each in listed] == [
        ("trimmed", [INVENTED]),
        ("dropped", [INVENTED]),
    ]


def test_it_stops_only_where_too_little_is_left():
    assert len(screen([row(FIRED)] * 8 + [row(INVENTED)] * 50, DataSettings()).cases) == 8
    with pytest.raises(HarnessError, match="only 7 of 57 rows"):
        screen([row(FIRED)] * 7 + [row(INVENTED)] * 50, DataSettings())


def test_coverage_counts_only_the_figures_that_the_evidence_supports():
    assert score_case(row(FIRED, reference=f"{FIRED} {INVENTED}")).coverage == 1
    assert score_case(row(INVENTED, reference=f"{FIRED} {INVENTED}")).coverage == 0
    assert score_case(row(INVENTED, reference=INVENTED, grounded=False)).coverage == 1
