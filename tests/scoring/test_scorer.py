import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import HarnessError
from harness.scoring import find_templates, read_evidence, read_quantities, readings, score_text, supporting_document
from harness.scoring.parse.text import SIZE_LIMIT

NOTES = "[A-1] The tablet dose was 5 mg.\n[A-2] The trial enrolled 40 adults with gout.\n[computed]\nmean age: 61 years"
PIECES = [
    *"0123456789.,-()[]%$|:*/+~ \n만억조천여제년월",
    "1e99",
    " million",
    " to ",
    " and ",
    "rose ",
    "half a ",
    "[A-1]",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=40).map("".join)


@settings(max_examples=400)
@given(TEXTS, TEXTS, st.sampled_from([None, "length"]))
def test_any_text_is_scored_with_spans_inside_it(output, evidence, finish_reason):
    score = score_text(output, evidence, reference=evidence, sections=["Summary"], finish_reason=finish_reason)
    for check in score.checks:
        assert 0 <= check.start <= check.end <= len(output)
        assert output[check.start : check.end] == check.text
        assert check.source is None or evidence[check.source.start : check.source.end] == check.source.text
    assert score.coverage is None or 0 <= score.coverage <= 1
    assert all(output[q.start : q.end] == q.text for q in read_quantities(output))


@pytest.mark.parametrize("unit", ["9", ",", "[", "1,", "(", "1.", "| 1 "])
def test_long_runs_are_scored(unit):
    text = unit * (100_000 // len(unit))
    assert not score_text(text, text).faulty


def test_a_text_over_the_limit_is_refused():
    with pytest.raises(HarnessError, match="limit of 2,000,000"):
        score_text("a" * (SIZE_LIMIT + 1), "b")


def test_a_finding_names_the_nearest_source_and_the_rule():
    (finding,) = score_text("Sales were 35조 원.", "Sales were 35억 원 and costs 9억 원.").findings
    assert (finding.source.text, finding.reason) == (
        "35억 원",
        "the evidence has these digits at another scale: KRW 3500000000",
    )


def test_a_derived_value_shows_its_arithmetic_and_is_no_fault():
    score = score_text("Revenue grew 30%.", "Revenue was $40 million in 2022 and $52 million in 2023.")
    assert score.findings[0].reason.endswith("($52 million − $40 million) / $40 million")
    assert (score.verdict, score.faulty) == ("review", False)


def test_coverage_is_of_the_reference_or_else_the_evidence():
    assert score_text("The dose was 5 mg.", NOTES).coverage == pytest.approx(1 / 3)
    assert score_text("The dose was 0.005 g.", NOTES, reference="5 mg was given to 40 adults.").coverage == 0.5
    assert score_text("The dose was 5 mg.", NOTES, reference="It was given by mouth.").coverage is None


@pytest.mark.parametrize(
    "heading", ["## Summary", "**Summary**", "1. SUMMARY:", "### 2.1 Summary (short)", "[Summary]", "■ Summary"]
)
def test_a_section_is_found_in_any_heading_style(heading):
    assert not score_text(f"{heading}\nIt went well.", "It went well.", sections=["Summary"]).kinds


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("In summary, it went well.\n## 주요 결과\nFine.", "missing"),
        ("Summary judgment was won.\n주요결과: Fine.", "missing"),
        ("## Summary\n## 주요 결과\nFine.", "empty"),
    ],
)
def test_a_mention_or_a_bare_heading_is_no_section(output, reason):
    (finding,) = score_text(output, "Fine.", sections=["Summary", "주요 결과"]).findings
    assert (finding.kind, finding.reason) == ("section", f"the section 'Summary' is {reason}")


@pytest.mark.parametrize(
    ("output", "kinds"),
    [
        ("The trial is over. " * 3, {"repetition"}),
        ("The trial is over. " * 2, set()),
        ("It is " + "very good and " * 6, {"repetition"}),
        ("결과" + "는요" * 30, {"repetition"}),
        ("| a | - | - | - | - | - | - | - | - | - |\n|---|---|", set()),
        (" \n", {"empty"}),
        ("## Summary\n...", {"empty"}),
    ],
)
def test_loops_and_silence(output, kinds):
    assert score_text(output, "The trial is over.").kinds == kinds


def test_only_a_number_that_the_limit_cut_is_forgiven():
    evidence = "Sales were $1,250 million."
    assert score_text("Sales were $1,2", evidence, finish_reason="length").kinds == {"truncated"}
    assert score_text("Sales were $12", evidence, finish_reason="stop").kinds == {"L1"}
    assert score_text("Sales were $12", evidence).kinds == {"L1"}
    assert score_text("Sales were $12 million", evidence, finish_reason="length").kinds == {"L1", "truncated"}


def test_each_sentence_says_whether_it_resolves():
    output = '## Notes\nThe dose was 5 mg [A-1]. It had "40 adults with gout". The dose was 5 mg [A-2]. It ended.'
    score = score_text(output, NOTES)
    assert [statement.resolves for statement in score.statements] == [True, True, False, False]
    assert (score.sentences, score.cited_sentences) == (4, 2)


@pytest.mark.parametrize(
    ("sentence", "document"),
    [("The trial had 40 adults.", "A-2"), ("The trial had 41 adults.", None), ("Rain is likely.", None)],
)
def test_the_supporting_document(sentence, document):
    assert supporting_document(sentence, read_evidence(NOTES)) == document


def scored(outputs, evidence="Depot {} opened."):
    return [(str(n), evidence.format(f"D{n}"), score_text(o, evidence.format(f"D{n}"))) for n, o in enumerate(outputs)]


def test_templates_are_values_and_phrases_in_over_a_tenth_of_outputs():
    phrase = "Management continued investing in digital infrastructure."
    spellings = ["Sales were $1.3 billion.", "It took USD 1,300 million."] * 2
    items = scored([*spellings, *[phrase] * 3, *["It cost $7."] * 2, *["The depot opened."] * 11])
    value, words = find_templates(items)
    assert (value.text, value.reading, value.ids, value.share) == ("$1.3 billion", "USD 1300000000", tuple("0123"), 0.2)
    assert words.text == phrase
    assert words.reading in readings(items[4][2])


def test_a_value_repeated_on_one_input_is_no_template():
    assert find_templates(scored(["It cost $7."] * 5, evidence="The depot opened.")) == []


def test_a_template_that_starts_late_in_a_long_file_is_counted_whole():
    quiet, loud = score_text("It opened.", "It opened."), score_text("It cost $7.", "It opened.")
    (template,) = find_templates((str(n), str(n), loud if n >= 4000 else quiet) for n in range(5000))
    assert (len(template.ids), template.share) == (1000, 0.2)


def test_scoring_and_explaining_import_no_heavy_library():
    code = (
        "import sys; from harness.cli.main import main;"
        "main(['explain', '--source', 'It cost $5.', '--output', 'It cost $6.'], standalone_mode=False);"
        "print({'numpy', 'scipy', 'pydantic', 'mlx', 'torch', 'transformers'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("set()\n")
