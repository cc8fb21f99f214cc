import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.data.rows.conversations import each_turn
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
        ({"question": ASK, "context": TEXT, "answer": ANSWER}, TEXT),
        ({"prompt": ASK, "source": TEXT, "response": ANSWER}, TEXT),
        ({"prompt": PROMPT, "source": TEXT, "output": ANSWER}, TEXT),
        ({"prompt": ASK, "evidence": TEXT, "output": ANSWER}, TEXT),
        ({"messages": [USER, ASSISTANT], "source": "wikipedia"}, PROMPT),
        ({"input": ASK, "context": TEXT, "output": ANSWER}, TEXT),
        ({"input": ASK, "source": TEXT, "prediction": ANSWER}, TEXT),
        ({"input": ASK, "retrievalContext": TEXT, "Actual Output": ANSWER}, TEXT),
        ({"messages": [{"role": "user", "content": ASK}, ASSISTANT], "context": TEXT}, TEXT),
        ({"messages": [USER, ASSISTANT], "question": ASK, "text": f"<s>{PROMPT} {ANSWER}"}, PROMPT),
        ({"user_input": [{"type": "human", "content": PROMPT}, {"type": "ai", "content": ANSWER}]}, PROMPT),
        ({"text": f"<s>[INST] {PROMPT} [/INST] {ANSWER}</s>"}, PROMPT),
        ({"text": f"### Instruction:\n{ASK}\n\n### Input:\n{TEXT}\n\n### Response:\n{ANSWER}"}, PROMPT),
        ({"prompt": PROMPT, "output": ANSWER, "answer_type": "span", "doc_id": "a b c d", "rejected": False}, PROMPT),
    ],
)
def test_every_shape_gives_the_same_prompt_and_answer(row, evidence):
    case = case_from_row(row)
    assert (case.messages, case.evidence, case.output, case.reference) == ((USER,), evidence, ANSWER, None)
    assert case_from_row(case_to_row(case)) == case
    assert case_from_row(chat_row(case)) == case


LIDS = "It made 7 lids."
NUMBERED = f"[1] {TEXT}\n\n[2] {LIDS}"


@pytest.mark.parametrize(
    ("row", "evidence"),
    [
        ({"question": ASK, "contexts": [TEXT, LIDS]}, NUMBERED),
        ({"user_input": ASK, "retrieved_contexts": [TEXT, LIDS], "reference_contexts": ["9 cups"]}, NUMBERED),
        ({"input": ASK, "retrieval_context": [TEXT, LIDS], "context": ["9 cups"]}, NUMBERED),
        ({"input": ASK, "retrieval_context": None, "context": [TEXT, LIDS]}, NUMBERED),
        ({"question": ASK, "context": json.dumps([TEXT, LIDS])}, NUMBERED),
        ({"question": ASK, "context": "['40\npots']"}, "[1] 40\npots"),
        ({"question": ASK, "context": repr([TEXT, LIDS])}, NUMBERED),
        ({"question": ASK, "context": f"['{TEXT}'\n '{LIDS}']"}, NUMBERED),
        ({"question": ASK, "context": [TEXT, "", LIDS]}, f"[1] {TEXT}\n\n[3] {LIDS}"),
        ({"question": ASK, "context": [f"[K-1] {TEXT}", f"[K-2] {LIDS}"]}, f"[K-1] {TEXT}\n\n[K-2] {LIDS}"),
        ({"question": ASK, "passages": [{"id": "d7", "text": TEXT, "score": 0.83}]}, f"[d7] {TEXT}"),
        ({"question": ASK, "documents": [{"page_content": TEXT, "metadata": {"id": 4}}]}, f"[4] {TEXT}"),
        ({"question": ASK, "context": {"title": ["Kiln"], "sentences": [[TEXT]]}}, f"[1] Kiln\n{TEXT}"),
        ({"messages": [{"role": "user", "content": ASK}], "documents": [{"text": TEXT}, {"text": LIDS}]}, NUMBERED),
        ({"question": ASK, "contexts": ["[evidence]\n9 cups", LIDS]}, f'[1] "[evidence]"\n9 cups\n\n[2] {LIDS}'),
        ({"prompt": f"{ASK}\n\n[a] {TEXT}\n[b] {LIDS}", "contexts": [TEXT, LIDS]}, f"[a] {TEXT}\n[b] {LIDS}"),
    ],
)
def test_a_list_of_contexts_is_shown_as_documents_with_ids(row, evidence):
    case = case_from_row(row)
    assert (case.evidence, case.messages) == (evidence, ({"role": "user", "content": f"{ASK}\n\n{evidence}"},))
    assert case_from_row(case_to_row(case)) == case


@pytest.mark.parametrize("gold", ["completion", "answer", "ground_truth", "expected_output", "reference", "chosen"])
@pytest.mark.parametrize("own", ["output", "response", "prediction", "actual_output"])
@pytest.mark.parametrize("said", ["It fired 41.", None])
def test_the_models_field_is_the_answer_and_the_gold_one_the_reference(own, gold, said):
    case = case_from_row({"prompt": PROMPT, gold: ANSWER, own: said})
    assert (case.output, case.reference) == (said or "", ANSWER)


def test_a_gold_text_is_never_the_answer():
    assert case_from_row({"prompt": PROMPT, "ground_truth": ANSWER}).output is None
    case = case_from_row({"question": PROMPT, "answer": None, "ground_truths": [ANSWER]})
    assert (case.output, case.reference) == ("", ANSWER)


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"question": ASK, "article": TEXT, "output": ANSWER}, {"source": "article"}),
        ({"question": ASK, "meta": {"top_docs": TEXT}, "output": ANSWER}, {"context": "meta.top_docs"}),
        ({"question": ASK, "context": LIDS, "documents": TEXT, "output": ANSWER}, {"source": "documents"}),
        ({"input": ASK, "transcript": TEXT, "output": ANSWER}, {"evidence": "transcript"}),
        ({"prompt": ASK, "source": TEXT, "answer": LIDS, "model_answer": ANSWER}, {"output": "model_answer"}),
        ({"prompt": ASK, "source": TEXT, "output": LIDS, "response": ANSWER}, {"reference": "output"}),
        ({"prompt": ASK, "source": TEXT, "output": ANSWER, "response": LIDS}, {"output": "output"}),
        ({"prompt": ASK, "source": TEXT, "output": ANSWER, "summary": LIDS}, {"ignore": "id, Summary"}),
        ({"messages": [USER, ASSISTANT], "source": TEXT, "answer": "40"}, {"reference": "answer"}),
    ],
)
def test_a_doubtful_field_is_an_error_until_a_column_is_named(row, columns):
    with pytest.raises(HarnessError, match="--column"):
        case_from_row(row)
    case = case_from_row(row, columns=columns)
    assert (case.messages, case.evidence, case.output) == ((USER,), TEXT, ANSWER)
    assert case_from_row(case_to_row(case)) == case


def test_a_long_text_beside_a_bare_question_is_not_passed_over():
    with pytest.raises(HarnessError, match="--column source=filing"):
        case_from_row({"question": ASK, "filing": TEXT * 10, "answer": ANSWER})


@pytest.mark.parametrize(
    ("column", "topic"),
    [("source", TEXT), ("question", ASK), ("id", "7"), ("final", "True"), ("tags", "clay"), ("answer", ANSWER)],
)
def test_any_field_can_be_the_topic_and_keeps_its_own_role(column, topic):
    row = {"id": 7, "question": ASK, "source": TEXT, "answer": ANSWER, "final": True, "tags": ["clay", "fire"]}
    case = case_from_row(row, columns={"topic": column})
    assert (case.topic, case.id, case.messages, case.evidence, case.output) == (topic, "7", (USER,), TEXT, ANSWER)


WORSE = {"role": "assistant", "content": "It fired 90."}


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": PROMPT, "chosen": ANSWER, "rejected": "It fired 90."},
        {"chosen": f"{PROMPT}\n{ANSWER}", "rejected": f"{PROMPT}\nIt fired 90."},
        {side: f"\n\nHuman: {PROMPT}\n\nAssistant: It fired {n}." for side, n in (("chosen", 40), ("rejected", 90))},
        {"prompt": [USER], "chosen": [ASSISTANT], "rejected": [WORSE]},
        {"messages": [USER], "chosen": ASSISTANT, "rejected": WORSE},
        {"chosen": [USER, ASSISTANT], "rejected": [USER, WORSE]},
        {"prompt": PROMPT, "messages": [USER, ASSISTANT], "chosen": [USER, ASSISTANT], "rejected": [USER, WORSE]},
    ],
)
def test_every_form_of_a_preference_row_gives_the_same_pair(row):
    case = case_from_row(row)
    assert (case.messages, case.target, case.rejected) == ((USER,), ANSWER, "It fired 90.")
    assert case_from_row(chat_row(case)) == case


@pytest.mark.parametrize(
    "answer",
    [
        {"output": f"<think>Or 9?</think>\n\n{ANSWER}"},
        {"output": ANSWER, "reasoning_content": "Or 9?"},
        {"completion": [ASSISTANT | {"reasoning_content": "Or 9?"}]},
        {"completion": [ASSISTANT | {"content": [{"type": "thinking", "thinking": "Or 9?"}, {"text": ANSWER}]}]},
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(answer):
    case = case_from_row({"prompt": PROMPT, **answer})
    assert (case.output, case.reasoning) == (ANSWER, "Or 9?")


def test_a_generated_row_of_the_first_format_reads_as_it_did():
    carried = {"contexts": [LIDS], "answer": LIDS, "summary": LIDS}
    case = case_from_row({"id": "1", "messages": [USER], "output": ANSWER, "finish_reason": "stop", **carried})
    assert (case.messages, case.evidence, case.reference, case.extra) == ((USER,), PROMPT, None, carried)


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
        ({"question": ASK, "contexts": "['The kiln fired', 'It ma"}, "starts as a list, and is broken"),
        ({"source": TEXT, "answer": ANSWER, "model_answer": "40 pots"}, "`model_answer` looks like an answer"),
        ({"prompt": TEXT * 9, "source": "Annual Report 2021"}, "may only name an origin"),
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
NAMES += ["reasoning", "chosen", "rejected", "contexts", "ground_truth", "summary", "history", "tools", "text"]
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content"]), inner),
    max_leaves=4,
)


CALL = {"name": "count", "arguments": {"of": "pots"}}
TURNS = st.lists(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["system", "user", "user", "assistant", "assistant", "tool"]), "content": TEXTS},
        optional={"weight": st.sampled_from([0, 1]), "tool_calls": st.just([CALL])},
    ),
    max_size=5,
)


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from(NAMES), TEXTS, max_size=4),
    st.dictionaries(st.sampled_from([*NAMES, "messages"]), JUNK | TURNS | st.lists(TEXTS), max_size=1),
    st.just({"question": ASK}) | st.fixed_dictionaries({}, optional={"messages": TURNS}),
)
def test_any_row_is_refused_in_words_or_comes_back_the_same(row, junk, prompt):
    try:
        cases = [case := case_from_row(prompt | row | junk), *each_turn([case])]
    except HarnessError:
        return
    for case in cases:
        assert case_from_row(json.loads(json.dumps(case_to_row(case)))) == case
