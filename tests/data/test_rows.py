import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.rows.shapes import case_from_row, case_to_row, chat_row, field_value
from harness.errors import HarnessError

ASK, TEXT, ANSWER = "Sum up in 9 words.", "The kiln fired 40 pots.", "It fired 40."
PROMPT = f"{ASK}\n\n{TEXT}"
USER, ASSISTANT = {"role": "user", "content": PROMPT}, {"role": "assistant", "content": ANSWER}


@pytest.mark.parametrize(
    ("row", "evidence"),
    [
        ({"messages": [USER, ASSISTANT]}, PROMPT),
        ({"messages": json.dumps([USER, ASSISTANT])}, PROMPT),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": PROMPT}]}], "output": ANSWER}, PROMPT),
        ({"conversations": [{"from": "human", "value": PROMPT}, {"from": "gpt", "value": ANSWER}]}, PROMPT),
        ({"prompt": PROMPT, "completion": ANSWER}, PROMPT),
        ({"prompt": [USER], "completion": [ASSISTANT]}, PROMPT),
        ({"instruction": PROMPT, "input": "", "output": ANSWER}, PROMPT),
        ({"instruction": ASK, "input": TEXT, "output": ANSWER}, TEXT),
        ({" Instruction": ASK, "INPUT": TEXT, "Output ": ANSWER}, TEXT),
        ({"instruction": ASK, "input": TEXT, "output": ANSWER, "source": "The annual report for 2021."}, TEXT),
        ({"question": ASK, "context": [TEXT], "answer": ANSWER}, TEXT),
        ({"prompt": ASK, "source": TEXT, "response": ANSWER}, TEXT),
        ({"prompt": PROMPT, "source": TEXT, "output": ANSWER}, TEXT),
        ({"prompt": ASK, "evidence": TEXT, "output": ANSWER}, TEXT),
        ({"messages": [USER, ASSISTANT], "source": "wikipedia"}, PROMPT),
    ],
)
def test_every_shape_gives_the_same_prompt_and_answer(row, evidence):
    case = case_from_row(row)
    assert (case.messages, case.evidence, case.output, case.reference) == ((USER,), evidence, ANSWER, None)
    assert case_from_row(case_to_row(case)) == case
    assert case_from_row(chat_row(case)) == case


def test_earlier_answers_are_prompt_but_never_evidence():
    turns = [{"role": "system", "content": "Be exact."}, USER, {"role": "assistant", "content": "99 cups"}, USER]
    case = case_from_row({"messages": [*turns, ASSISTANT], "output": "It fired 41."})
    assert list(case.messages) == turns
    assert case.evidence == f"Be exact.\n\n{PROMPT}\n\n{PROMPT}"
    assert (case.output, case.reference, case.target) == ("It fired 41.", ANSWER, ANSWER)


def test_columns_are_mapped_and_other_fields_carried():
    row = {"Doc": TEXT, "Mine": ANSWER, "output": "old", "meta": {"plant": "North"}, "n": 3, "id": 7.0}
    case = case_from_row(row, columns={"source": "doc", "output": "Mine", "topic": "meta.plant"})
    assert (case.id, case.topic, case.evidence, case.output) == ("7", "North", TEXT, ANSWER)
    assert (case.trace.original_output, case.extra) == ("old", {"meta": {"plant": "North"}, "n": 3})
    assert field_value(case, "meta.plant") == "North"


@pytest.mark.parametrize("name", ["excluded", "prohibited"])
def test_withheld_strings_are_blanked_but_not_inside_other_numbers(name):
    case = case_from_row({"source": "40 pots, 140 lids, 40.5 kg", name: ["40"]})
    assert case.evidence == "   pots, 140 lids, 40.5 kg"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "Write.\n[evidence]\n[computed]\nrate: 5%"}, r"no evidence under \[evidence\]"),
        ({"prompt": "Write.\n[근거]\n\n[근거]에 없는 숫자는 쓰지 마세요"}, "no evidence under"),
        ({"text": "All in one."}, "where the answer starts"),
        ({"article": TEXT, "output": ANSWER}, "--column source=NAME"),
        ({"source": " ", "output": ANSWER}, "prompt is empty"),
        ({"source": TEXT, "output": {"a": 1}}, "`output` is not text"),
        ({"source": TEXT, "split": "unsen"}, "seen or unseen"),
        ({"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "not text"),
        ({"messages": [{"role": "narrator", "content": TEXT}]}, "narrator"),
    ],
)
def test_a_bad_row_is_named_with_its_remedy(row, message):
    with pytest.raises(HarnessError, match=f"^a.jsonl:3: .*{message}"):
        case_from_row(row, "a.jsonl:3")


TAGS = ["<think>", "</think>"]
TEXTS = st.lists(st.sampled_from(["[evidence]", "[computed]", "\n", " ", "40 pots.", "매출", "wiki", *TAGS])).map(
    "".join
)
NAMES = ["id", "topic", "prompt", "instruction", "input", "source", "evidence", "output", "completion", "reference"]
NAMES += ["system", "answer", "response", "context", "question", "excluded", "sections", "other"]
NAMES += ["reasoning", "chosen", "rejected"]
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content"]), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from(NAMES), TEXTS),
    st.dictionaries(st.sampled_from([*NAMES, "messages"]), JUNK, max_size=1),
)
def test_any_row_is_refused_in_words_or_comes_back_the_same(row, junk):
    try:
        case = case_from_row(row | junk)
    except HarnessError:
        return
    assert case_from_row(json.loads(json.dumps(case_to_row(case)))) == case
