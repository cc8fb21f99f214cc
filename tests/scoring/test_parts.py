import pytest

from harness.data.rows.shapes import case_from_row
from harness.data.score import score_case

EVIDENCE = """[evidence]
[K-1] The Marlow kiln fired 412 pots in May. The glaze cost $950. Nobody counted the broken lids.
[K-2] Night breakage at the Marlow store was 4.1%, and day breakage was 2.5%. The store has 9 shelves.
[computed]
gap in breakage: 1.6 percentage points"""
REFERENCE = "The glaze cost $950 [K-1]. Night breakage was 4.1% [K-2]. Broken lids are not reported [K-1]."


def scored(output, request="Write a report on the Marlow works.", reference=None):
    return score_case(case_from_row({"prompt": f"{request}\n\n{EVIDENCE}", "output": output, "reference": reference}))


@pytest.mark.parametrize(
    ("subject", "output", "is_partial"),
    [
        ("the glaze and night breakage", "The kiln fired 412 pots, and the glaze cost $950 [K-1].", True),
        ("the glaze and night breakage", "The glaze cost $950 [K-1]. After dark, 4.1% was lost [K-2].", False),
        ("the glaze and the lids", "The glaze cost $950 [K-1]. Night breakage was 4.1% [K-2].", True),
        ("the glaze and the lids", "The glaze cost $950 [K-1]. Nobody counted the broken lids [K-1].", False),
        ("the glaze and staff morale", "The glaze cost $950 [K-1]. Night breakage was 4.1% [K-2].", False),
    ],
)
def test_an_answer_must_not_leave_out_a_part_that_the_reference_answers(subject, output, is_partial):
    request = f"Write a report on {subject}."
    assert scored(output, request, REFERENCE).lapses == ("partial",) * is_partial
    assert "partial" not in scored(output, request).lapses


@pytest.mark.parametrize("sentence", ["Gap in breakage: 1.6 percentage points", "They differ by 1.6 percentage points"])
def test_a_computed_value_is_cited_to_the_note_that_it_comes_from(sentence):
    assert not scored(f"{sentence} [K-2].").faulty
    assert not scored(f"{sentence} [K-1][K-2].").faulty
    (fault,) = (check for check in scored(f"{sentence} [K-1].").checks if check.kind)
    assert (fault.kind, fault.text) == ("citation", "[K-1]")
    assert "computed from [K-2]" in fault.reason
