import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.scoring import condition, read_evidence, read_quantities, score_text, split_sentences


@pytest.mark.parametrize(
    ("text", "span", "reading", "step"),
    [
        ("It cost $1.2B in all.", "$1.2B", "USD 1200000000", "1e8"),
        ("a result of -€37 million", "-€37 million", "EUR -37000000", "1e6"),
        ("cash of $(12.5) million", "$(12.5) million", "USD -12500000", "1e5"),
        ("비용은3억 5,000만 원이다", "3억 5,000만 원", "KRW 350000000", "1e4"),
        ("15만 8천271표로", "15만 8천271표", "158271", "1"),
        ("비글견 스물네 마리", "스물네 마리", "24", "1"),
        ("$1.4bn이다", "$1.4bn", "USD 1400000000", "1e8"),
        ("two hundred and five rats", "two hundred and five", "205", "1"),
        ("given 0.5 g daily", "0.5 g", "500 mg", "0.1"),
        ("at 30 mg/kg/day", "30 mg/kg/day", "30 mg/kg", "1"),
        ("up 25bp", "25bp", "0.25 pp", "1"),
        ("p<0.010", "0.010", "< 0.01", "0.001"),
        ("3.2 × 10⁵ copies", "3.2 × 10⁵", "320000", "1e4"),
        ("was **１２.５**％ then", "１２.５**％", "12.5%", "0.1"),
    ],
)
def test_a_quantity_has_its_span_value_and_precision(text, span, reading, step):
    (quantity,) = read_quantities(text)
    assert (text[quantity.start : quantity.end], quantity.reading, quantity.step) == (span, reading, Decimal(step))


def test_a_range_shares_its_scale_and_unit():
    assert [q.reading for q in read_quantities("$1.7-1.8 billion")] == ["USD 1700000000", "USD 1800000000"]


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ("In 2023 sales grew 12% in the Phase 3 unit [A-1].", "S0"),
        ("(단위: %)\n\n| 군 | 도달률 |\n|---|---|\n| 당뇨병 | 59 |", "S0"),
        ("Sales were $4 million.", "S1"),
        ("환자는 12명이다.", "S1"),
        ("", "S0"),
    ],
)
def test_only_an_absolute_quantity_makes_s1(evidence, expected):
    assert condition(evidence) == expected


def test_parsed_evidence_is_shared_and_answers_for_a_value():
    text = "[A-1] Results (USD, million)\nSales: 3,827\n[computed]\nshare: 4%"
    evidence = read_evidence(text)
    assert evidence is read_evidence(text)
    assert list(evidence.documents) == ["A-1"]
    assert [quantity.reading for quantity in evidence.quantities] == ["USD 3827000000", "4%"]
    assert [bool(evidence.supporters(q)) for q in read_quantities("$3.8 billion; $3.9 billion")] == [True, False]


def test_sentences_keep_their_citations_and_abbreviations():
    text = "1. Dr. Lee gave 2.5 mg. [A-1] It helped in the U.S. market.\n효과가 있었다.[2] 끝났다."
    assert [span.text for span in split_sentences(text)] == [
        "1. Dr. Lee gave 2.5 mg. [A-1]",
        "It helped in the U.S. market.",
        "효과가 있었다.[2]",
        "끝났다.",
    ]


def test_decomposed_hangul_scores_the_same_with_spans_into_the_text_as_given():
    output = unicodedata.normalize("NFD", "매출은 35조 원이다.")
    (finding,) = score_text(output, unicodedata.normalize("NFD", "매출은 35억 원이다.")).findings
    assert (finding.kind, unicodedata.normalize("NFC", output[finding.start : finding.end])) == ("L1", "35조 원")
    assert unicodedata.normalize("NFC", finding.source.text) == "35억 원"


@given(st.integers(1_000, 999_999), st.integers(1, 3), st.integers(-3, 3))
def test_support_is_half_a_unit_of_the_last_digit_shown(millions, places, off):
    unit = Decimal(1).scaleb(-places)
    stated = (Decimal(millions) / 1000).quantize(unit) + off * unit
    true = abs(stated - Decimal(millions) / 1000) <= unit / 2
    assert score_text(f"It cost ${stated} billion.", f"It cost ${millions:,} million.").faulty != true


@given(st.integers(1, 10**15))
def test_korean_groups_equal_their_digits(number):
    groups = [(number // 10**power % 10**4, name) for power, name in ((12, "조"), (8, "억"), (4, "만"), (0, ""))]
    written = " ".join(f"{size:,}{name}" for size, name in groups if size)
    if number < 10**16 and written:
        assert [quantity.value for quantity in read_quantities(f"금액은 {written} 원이다.")] == [number]
