import pytest

from harness.data.rows.shapes import case_from_row
from harness.data.splits.leaks import check_holdout, find_leaks
from harness.errors import HarnessError

NOTE = "The north kiln fired 40 pots on Monday."
LONG = " ".join(f"word{letter}{other}" for letter in "abcdefghij" for other in "abcdefghij")


def case(topic, evidence, split=None, output="Pots."):
    row = {"topic": topic, "split": split, "prompt": f"On {topic}.\n[evidence]\n{evidence}", "output": output}
    return case_from_row(row, f"{topic}.jsonl:1")


UNSEEN = case("North kiln", f"[1] {NOTE}\n[2] None.\n[computed]\nthe share that cracked: 5%", "unseen", LONG)


@pytest.mark.parametrize(
    ("row", "shared"),
    [
        (case("north_KILN", "[1] Other text."), "the topic 'north_KILN'"),
        (case("glaze", f"[7] Glaze.\n[8] {NOTE.upper().replace(' ', '  ')}"), r"the note \[8\]"),
        (case("glaze", NOTE), "its evidence"),
        (case("glaze", "Glaze.", output=LONG), "its answer"),
    ],
)
def test_a_leak_is_refused_with_both_places(row, shared):
    with pytest.raises(HarnessError, match=f"jsonl:1: this training row shares {shared} with .*North kiln.jsonl:1"):
        check_holdout([row], [UNSEEN])


def test_ids_stock_phrases_and_other_figures_are_no_leak():
    row = case("glaze", f"[1] {NOTE.replace('40', '41')}\n[2] None.\n[computed]\nthe share that cracked: 5%")
    assert find_leaks([row], [UNSEEN], near=True) == []


def test_a_shared_paragraph_is_a_near_leak_unless_it_is_boilerplate():
    shared = f"{NOTE} {NOTE.replace('Monday', 'Friday')} None cracked."
    unseen = [case_from_row({"topic": "a", "prompt": f"List the risks.\n\n{shared}"})]
    rows = [case_from_row({"id": n, "prompt": f"Sum it up for the {n} heads.\n\n{shared}"}) for n in range(9)]
    assert [leak.shared for leak in find_leaks(rows[:1], unseen, near=True)] == ["a paragraph"]
    assert find_leaks(rows, unseen, near=True) == []


def test_a_lightly_edited_copy_is_a_near_leak():
    (leak,) = find_leaks([case("glaze", LONG.replace("wordee", "other"))], [UNSEEN], near=True)
    assert not leak.is_exact
