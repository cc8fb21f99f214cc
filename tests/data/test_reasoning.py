import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.rows.reasoning import split_reasoning

FINAL = "<|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>\nMaybe 9.\n</think>\n\n40 pots.", "Maybe 9.", "40 pots."),
        ("Maybe 9.\n</think>\n\n40 pots.", "Maybe 9.", "40 pots."),
        ("<think>\n\n</think>\n\n40 pots.", None, "40 pots."),
        ("\n<think>Maybe 9, or", "Maybe 9, or", ""),
        ("[THINK]Maybe 9.[/THINK]40 pots.", "Maybe 9.", "40 pots."),
        (f"<|channel|>analysis<|message|>Maybe 9.<|end|>{FINAL}40 pots.", "Maybe 9.", "40 pots."),
        (" Write <think> and </think> around it. ", None, " Write <think> and </think> around it. "),
    ],
)
def test_reasoning_is_told_from_the_answer(text, reasoning, answer):
    assert split_reasoning(text) == (reasoning, answer)


@given(st.lists(st.sampled_from(["<think>", "</think>", "\n", " ", "40", FINAL])).map("".join))
def test_an_answer_holds_no_more_reasoning(text):
    answer = split_reasoning(text)[1]
    assert split_reasoning(answer) == (None, answer)
