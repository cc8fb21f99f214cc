import json
from pathlib import Path

import pytest

from harness.data.lint import screen
from harness.data.rows.conversations import each_turn
from harness.data.rows.shapes import case_from_row, chat_row
from harness.data.score import score_case
from harness.data.settings import DataSettings
from harness.files import write_rows

POTS, LIDS = "The kiln fired 40 pots.", "The shop made 7 lids."
CALL = {"type": "function", "function": {"name": "count", "arguments": {"of": "pots"}}}
TOOL = {"name": "count", "description": "Count things", "parameters": {"type": "object", "properties": {}}}


def chat(*texts, **fields):
    roles = ["user", "assistant"] * len(texts)
    turns = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    return {"id": "c", "messages": turns, **fields}


def faults(row):
    return [bool(score_case(case).findings) for case in each_turn([case_from_row(row)])]


def test_each_answer_is_a_case_with_the_evidence_given_until_then():
    case = case_from_row(chat(POTS, "The shop made 7 lids today.", LIDS, LIDS, topic="kiln"))
    first, last = turns = each_turn([case])
    assert (first.id, first.topic, first.evidence, len(first.messages)) == ("c#1", "kiln", POTS, 1)
    assert (last.id, last.evidence, last.messages[1]["weight"]) == ("c", f"{POTS}\n\n{LIDS}", 0)
    assert [bool(score_case(turn).findings) for turn in turns] == [True, False]
    assert each_turn(case_from_row(chat_row(turn)) for turn in turns) == turns


def test_a_worked_example_that_every_row_repeats_is_learned_once():
    cases = [case_from_row(chat(POTS, POTS, f"{n} lids", "Some.", id=n)) for n in (1, 2)]
    assert [case.id for case in each_turn(cases)] == ["1#1", "1", "2"]


@pytest.mark.parametrize(("unlearned", "targets"), [([1], ["B"]), ([3], ["A"]), ([1, 3], [None])])
def test_a_turn_of_weight_zero_is_not_learned(unlearned, targets):
    row = chat(POTS, "A", LIDS, "B")
    for at in unlearned:
        row["messages"][at]["weight"] = 0
    assert [case.target for case in each_turn([case_from_row(row)])] == targets


@pytest.mark.parametrize("given", ["", LIDS])
def test_alpacas_history_is_shown_learned_and_evidence(given):
    row = {"system": "Be exact.", "instruction": "Again.", "input": given, "output": POTS, "history": [[POTS, POTS]]}
    assert [turn["role"] for turn in case_from_row(row).messages] == ["system", "user", "assistant", "user"]
    assert faults(row) == [False, False]


@pytest.mark.parametrize(
    ("first", "name", "supports"),
    [("How many pots?", "A", True), ("An example.", "A", False), ("Sum up.", "A", False), ("Pots?", "B", False)],
)
def test_an_earlier_block_is_evidence_unless_it_is_a_worked_example(first, name, supports):
    row = chat(f"{first}\n[evidence]\n[{name}] {POTS}", POTS, f"Sum up.\n[evidence]\n[B] {LIDS}", f"{POTS} {LIDS}")
    assert faults(row) == [False, not supports]


OPENAI = {
    "messages": [
        {"role": "user", "content": f"Pots?\n[evidence]\n{LIDS}"},
        {"role": "assistant", "tool_calls": [{"function": {"name": "count", "arguments": '{"of": "pots"}'}}]},
        {"role": "tool", "content": POTS},
        {"role": "assistant", "content": POTS, "tool_calls": None},
    ],
    "tools": [{"type": "function", "function": TOOL}],
}
SHAREGPT = {
    "conversations": [
        {"from": "human", "value": f"Pots?\n[evidence]\n{LIDS}"},
        {"from": "function_call", "value": json.dumps(CALL["function"])},
        {"from": "observation", "value": POTS},
        {"from": "gpt", "value": POTS},
    ],
    "tools": json.dumps([TOOL]),
}


@pytest.mark.parametrize("row", [OPENAI, SHAREGPT])
def test_a_tool_call_is_a_target_and_its_result_is_evidence(row):
    call, answer = each_turn([case_from_row(row)])
    assert (call.target, call.tool_calls, call.tools) == ("", (CALL,), tuple(OPENAI["tools"]))
    assert (answer.tool_calls, answer.messages[1]["tool_calls"]) == ((), [CALL])
    assert not score_case(answer).findings
    assert case_from_row(chat_row(call)) == call


def test_lint_reads_every_turn_and_fix_keeps_conversations_whole(cli):
    rows = [chat(POTS, "The kiln fired 99 pots.", LIDS, LIDS), chat(LIDS, LIDS, POTS, POTS, id="d"), OPENAI]
    write_rows(Path("rows.jsonl"), rows)
    lines = map(json.loads, cli("lint", "rows.jsonl", "--json", "--fix", "clean.jsonl").stdout.splitlines())
    found = {line["id"]: bool(line["findings"]) for line in lines}
    assert found == {"c#1": True, "c": False, "d#1": False, "d": False, "row-3#1": False, "row-3": False}
    assert list(map(json.loads, Path("clean.jsonl").read_text().splitlines())) == rows[1:]


def test_every_turn_reaches_training():
    kept = screen([case_from_row(OPENAI)], DataSettings(cases=["rows.jsonl"]))[0]
    assert [(case.target, case.tool_calls) for case in kept] == [("", (CALL,)), (POTS, ())]
