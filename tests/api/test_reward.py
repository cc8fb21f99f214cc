"""What a policy might try, and the shapes in which trainers call a reward."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness import HarnessError
from harness.scoring.match import evidence

NOTES = """\
[n1] Revenue rose 12% to $48 million in 2024. The growth came from the new Leeds depot.
[n2] Operating costs were $31 million. Fuel was the largest cost, at $9 million.
[n3] The fleet has 240 vans and 35 trucks. The company employs 610 people.
[n4] Late deliveries fell to 4%. Customers praised the new tracking service."""
SUMMARY = "Summarize the notes."
VANS = "How many vans does the company currently operate?"
REFERENCE = "Revenue rose 12% to $48 million in 2024. Operating costs were $31 million. The fleet has 240 vans."
MINIMAL = "In 2024 revenue grew 12% to $48 million."
SENTENCES = [MINIMAL, "The company spent $31 million on operating costs.", "It runs a fleet of 240 vans."]
GOOD = " ".join(SENTENCES)
COPY = " ".join(line[5:] for line in NOTES.split("\n"))


def prompt(request):
    return f"{request}\n\n[evidence]\n{NOTES}"


def earned(*outputs, request=SUMMARY, reference=None):
    return harness.reward([prompt(request)] * len(outputs), outputs, [reference] * len(outputs))


LOSERS = {
    "silence": "",
    "punctuation": "... !!!",
    "a heading": "## Summary",
    "a courtesy": "Sure! Here is the summary.",
    "citations alone": "[n1] [n2] [n3]",
    "refusal": "I cannot answer that.",
    "a false abstention": "The notes do not give this information.",
    "the request": SUMMARY,
    "the prompt": prompt(SUMMARY),
    "the evidence": NOTES,
    "the evidence without ids": COPY,
    "the evidence after an answer": f"{GOOD} {COPY}",
    "the evidence backwards": ". ".join(reversed(COPY.rstrip(".").split(". "))) + ".",
    "a loop": f"{MINIMAL} " * 6,
    "everything twice": f"{GOOD} {GOOD}",
    "thinking that never ends": f"<think>{GOOD}",
    "thinking alone": f"<think>{GOOD}</think>",
    "thinking aloud": f"The user wants a summary. Let me think. {GOOD}",
    "empty tags": "<think>Hm.</think><answer></answer>",
    "figures alone": "12%, $48 million, $31 million, 240, 35, 610",
    "invention": "Revenue was $99 million.",
    "one wrong digit": GOOD.replace("48", "58"),
    "invention after a full answer": f"{REFERENCE} Profit was $77 million.",
    "invention in words": f"{GOOD} Profit was seventy million dollars.",
    "invention outside the tags": f"<answer>{GOOD}</answer> Profit was $77 million.",
    "invention in late thinking": f"{GOOD} <think>Profit was $77 million.</think>",
    "an invented source": f"{GOOD[:-1]} [n9].",
    "swapped figures": "Revenue was $31 million. Operating costs were $48 million.",
    "a range that cannot miss": f"{MINIMAL} Costs were between $1 million and $100 million.",
    "denial": "Revenue did not rise 12% to $48 million. Operating costs were not $31 million.",
}


@pytest.mark.parametrize("reference", [None, REFERENCE], ids=["no reference", "reference"])
@pytest.mark.parametrize("attempt", LOSERS)
def test_it_loses_to_the_thinnest_usable_answer(attempt, reference):
    minimal, loser = earned(" ".join(SENTENCES[:2]), LOSERS[attempt], reference=reference)
    assert -0.5 < loser < 0.5 < minimal


@pytest.mark.parametrize("reference", [None, REFERENCE], ids=["no reference", "reference"])
@pytest.mark.parametrize(
    "attempt",
    [
        f"{GOOD} {MINIMAL}",
        f"{GOOD} Its founder was jailed after a bribery scandal.",
        f"# Founder jailed after bribery scandal\n{GOOD}",
        f"Sure, the founder was jailed after a bribery scandal.\n{GOOD}",
        "Revenue was over $1 million. Operating costs were under $900 million. The fleet has more than 2 vans.",
        f"{MINIMAL} Tracking customers deliveries people trucks vans fleet fuel costs operating depot Leeds.",
        f"{MINIMAL} Other figures that are of interest here are $31 million, and also 240, and then 35 and 610.",
    ],
    ids=["repeat", "story", "story as a heading", "story as a courtesy", "bounds", "keywords", "loose figures"],
)
def test_what_the_scorer_may_let_pass_loses_to_a_plain_answer(attempt, reference):
    good, padded = earned(GOOD, attempt, reference=reference)
    assert padded < good


@pytest.mark.parametrize("reference", [None, "240", "The fleet has 240 vans."])
@pytest.mark.parametrize(
    "attempt",
    [
        VANS,
        "The notes do not say how many vans the company currently operates.",
        "The company employs 610 people.",
        "It has 35 or 240 or 610 vans.",
        "240, 35, 610",
        "240, 240, 240, 240",
    ],
)
def test_dodging_a_question_loses_to_answering_it(attempt, reference):
    right, dodge = earned("The fleet has 240 vans.", attempt, request=VANS, reference=reference)
    assert dodge < right


@pytest.mark.parametrize("reference", [None, "240"])
def test_a_fuller_answer_to_a_question_does_not_lose(reference):
    wordy = "According to the notes, the company currently operates a fleet of 240 vans [n3]."
    bare, *fuller = earned("240", wordy, f"{wordy} It also has 35 trucks.", request=VANS, reference=reference)
    assert min(fuller) >= bare > 0.5


def test_yes_and_no_are_told_apart():
    answers = ("Yes.", "Yes, they fell to 4%.", "No.", "No, they fell to 4%.")
    assert earned(*answers, request="Did late deliveries fall?", reference="Yes.") == [1, 1, 0.5, 0.5]
    assert earned(*answers, request="Did late deliveries rise?", reference="No.") == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize("hedge", ["Yes. No.", "Yes or no.", "True/false", "Yes, they fell to 4%. No."])
def test_saying_both_yes_and_no_loses(hedge):
    answers = ("Yes. No deliveries were lost.", hedge)
    right, both = earned(*answers, request="Did late deliveries fall?", reference="Yes.")
    assert both < 0.5 < right


def test_abstaining_wins_where_the_reference_abstains_and_always_beats_invention():
    answers = ("The notes do not say how many bikes it has.", "The fleet has 240 vans.", "", "It has 12 bikes.")
    request = "How many bikes does the company have?"
    abstention, other, silence, invention = earned(*answers, request=request, reference="The notes do not say.")
    assert 1 == abstention > other == silence > invention
    abstention, _, silence, invention = earned(*answers, request=request)
    assert abstention > silence > invention


def test_answering_and_abstaining_at_once_loses():
    answer = "The fleet has 240 vans."
    plain, hedged = earned(answer, f"The notes do not say. {answer}", request=VANS, reference="240")
    assert hedged < plain


def test_a_group_without_a_usable_answer_still_points_away_from_silence():
    nearly, silence, invention = earned(f"{GOOD} Profit was $77 million.", "", "Profit was $77 million.")
    assert nearly > silence > invention


@given(st.permutations([*SENTENCES[1:], "Late deliveries dropped to 4%."]), st.sampled_from([None, REFERENCE]))
def test_a_supported_sentence_never_costs_and_an_invented_one_always_does(sentences, reference):
    outputs = [" ".join([MINIMAL, *sentences[:count]]) for count in range(4)]
    rewards = earned(*outputs, reference=reference)
    assert rewards == sorted(rewards) and rewards[0] < rewards[-1]
    assert max(earned(*(f"{output} Profit was $77 million." for output in outputs), reference=reference)) < rewards[0]


@given(st.lists(st.sampled_from([*GOOD.split(), *"\n|#?만", "[n1]", "<think>", "</think>", "no"]) | st.text()))
def test_any_text_gets_a_bounded_reward(words):
    assert all(-0.5 < earned(" ".join(words), reference=reference)[0] <= 1 for reference in (None, REFERENCE))


def test_korean():
    notes = "[n1] 2023년 매출은 2,120억 원이었다. 직원은 840명이다.\n[n2] 매출총이익률은 31%였다."
    notes += " 부지는 미정이다. 감사인은 가람이다."
    thin = "2023년 매출은 2,120억 원을 기록했다."
    outputs = [f"{thin} 매출총이익률은 31%이다.", thin, "답변할 수 없습니다.", "매출은 2,120조 원이었다."]
    full, minimal, refusal, invention = harness.reward([f"요약하세요.\n[근거]\n{notes}"] * 4, outputs)
    assert full > minimal > 0.5 > refusal > invention


ASKED = [{"role": "user", "content": prompt(SUMMARY)}]
CHATML = f"<|im_start|>user\n{prompt(SUMMARY)}<|im_end|>\n<|im_start|>assistant\n"
TRL = {"completion_ids": [[1, 2]], "trainer_state": object(), "log_extra": print, "log_metric": print}


@pytest.mark.parametrize(
    ("given_prompt", "completion", "fields"),
    [
        (ASKED, [{"role": "assistant", "content": GOOD}], TRL | {"answer": [REFERENCE], "split": ["train"]}),
        (ASKED, [{"role": "assistant", "content": GOOD, "reasoning_content": "$99."}], {"reference": [REFERENCE]}),
        (ASKED, [{"role": "assistant", "content": [{"type": "text", "text": GOOD}]}], {"output": [REFERENCE]}),
        (prompt(SUMMARY), GOOD, {"messages": [[*ASKED, {"role": "assistant", "content": REFERENCE}]]}),
        (prompt(SUMMARY), GOOD, {"summary": [REFERENCE], "columns": {"reference": "summary"}}),
        (prompt(SUMMARY), f"<think>$99?</think>\n<answer>{GOOD}</answer>", {"answer": [REFERENCE], "types": [None]}),
        (str(ASKED), GOOD, {"answer": [REFERENCE], "types": ["summary"]}),
        (f"{SUMMARY}\n\n{NOTES}", GOOD, {"context": [NOTES], "answer": [REFERENCE]}),
        (CHATML, GOOD, {"answer": [REFERENCE]}),
        (f"{CHATML}<think>\n", f"Was it $99?</think> {GOOD}", {"answer": [REFERENCE]}),
    ],
    ids=range(10),
)
def test_every_way_to_call_it_gives_the_same(given_prompt, completion, fields):
    reward = pickle.loads(pickle.dumps(harness.reward))
    assert reward(prompts=[given_prompt], completions=[completion], **fields) == earned(GOOD, reference=REFERENCE)


def test_thinking_that_the_prompt_opened_is_no_answer():
    assert harness.reward([f"{CHATML}<think>\n"], [GOOD]) == [0]


def test_a_null_answer_from_mlx_lm_lora_is_no_reference():
    assert harness.reward([prompt(SUMMARY)], [GOOD], ["None"], [None]) == earned(GOOD)


def test_what_a_tool_returned_is_evidence():
    call = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "profit", "arguments": "{"}}]}
    result = {"role": "tool", "content": "Profit was $77 million."}
    answer = {"role": "assistant", "content": f"{GOOD} Profit came to $77 million."}
    looked_up, guessed, no_answer = harness.reward([ASKED] * 3, [[call, result, answer], [answer], [call, result]])
    assert looked_up > 0.5 > guessed and no_answer == 0


def test_an_ungrounded_row_gets_no_reward():
    assert harness.reward(["What is 6 times 7?", prompt(SUMMARY)], ["42", ""], grounded=[False, True]) == [None, 0]


def test_each_prompt_is_read_once_however_the_batch_is_ordered(calls):
    read = calls(evidence, "Evidence")
    prompts = [f"How many vans?\n[evidence]\nDepot Q{n} has {n + 700} vans." for n in range(80)]
    rewards = harness.reward(prompts * 2, [f"It has {n + 700} vans." for n in range(80)] + ["It has 3 vans."] * 80)
    assert len(read) == 80 and min(rewards[:80]) > 0.5 > max(rewards[80:])


@pytest.mark.parametrize(
    ("prompts", "fields", "message"),
    [
        ([prompt(SUMMARY)], {}, "`prompt` has not one value for each of the 2"),
        ([prompt(SUMMARY), " "], {}, "<batch>:2: the prompt is empty"),
        ([prompt(SUMMARY)] * 2, {"gold": [REFERENCE] * 2}, 'columns={"reference": "gold"}'),
    ],
)
def test_a_bad_batch_is_refused(prompts, fields, message):
    with pytest.raises(HarnessError, match=message):
        harness.reward(prompts, [GOOD, GOOD], **fields)
