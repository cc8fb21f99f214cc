"""Conversations: their turns as the usual formats write them, and one case for each answer."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.data.case import Case, Message, ToolCall
from harness.data.rows.evidence import blank_withheld, find_evidence
from harness.data.rows.fields import NAMES, RowError, decoded, first_of, is_list_of
from harness.data.rows.reasoning import split_reasoning
from harness.sequences import common_prefix_length

_SPEAKERS = {
    "system": ("system", "developer", "system_prompt"),
    "user": ("user", "human", "inst", "instruction", "input"),
    "assistant": ("assistant", "gpt", "model", "bot", "chatgpt", "ai", "function_call", "tool_call", "response"),
    "tool": ("tool", "function", "observation", "ipython", "tool_response", "function_response"),
}
_ROLES = {speaker: role for role, speakers in _SPEAKERS.items() for speaker in speakers}
_ROLE_KEYS = ("role", "from", "type")
_CONTENT_KEYS = ("content", "value")

_TURN_OPENINGS = [
    re.compile(pattern)
    for pattern in (
        r"<\|im_start\|>(\w+)(?:\n|<\|im_sep\|>)",
        r"<\|start_header_id\|>(\w+)<\|end_header_id\|>"
        r"(?:\s*Cutting Knowledge Date: .*\nToday Date: .*)?",  # Llama's template writes these lines itself.
        r"<start_of_turn>(\w+)\n",
        r"<\|turn>(\w+)\n",
        r"<\|start\|>(\w+)(?:<\|channel\|>final)?<\|message\|>",
        r"(?i)[<\[][|｜](system|user|assistant)[|｜][>\]]",
        r"\[(INST|SYSTEM_PROMPT)\]|\[/INST\]",
        r"(?m)^### (System|Instruction|Input|Response|Human|User|Assistant):",
        r"(?:\A|\n\n)(System|Human|User|Assistant):",
    )
]
"""How chat templates open a turn. The group is the speaker, and without one the assistant speaks."""
_CONTROL = r"<[|｜][^<>\s]{1,30}[|｜]>|</?s>|<[be]os>|<end_of_turn>|<turn\|>|\[\|endofturn\|\]|\[/SYSTEM_PROMPT\]"
_CONTROLS_AROUND = re.compile(rf"\A(?:\s*(?:{_CONTROL}))+|(?:(?:{_CONTROL})\s*){{1,4}}\Z")


def is_turns(value: Any) -> bool:
    return is_list_of(value, dict) and str(first_of(value[0], _ROLE_KEYS)).lower() in _ROLES


def read_turns(value: Any, name: str) -> list[Message]:
    """The turns of OpenAI's, ShareGPT's or ragas's format."""
    if not is_list_of(turns := decoded(value), dict):
        raise RowError(f'`{name}` is not a list of turns. Write [{{"role": "user", "content": "..."}}].')
    messages: list[Message] = []
    for turn in map(_turn, turns):
        if messages and messages[-1]["role"] == turn["role"] == "assistant":
            turn = _joined(messages.pop(), turn)
        messages.append(turn)
    return messages


def _joined(first: Message, second: Message) -> Message:
    """One turn of the assistant's, from two in a row, such as a remark and then a call."""
    if first.get("weight") != second.get("weight"):
        raise RowError("two turns of the assistant follow each other, with different weights. Remove one.")
    turn = first | second
    turn["content"] = "\n\n".join(filter(None, (first["content"], second["content"])))
    if calls := first.get("tool_calls", []) + second.get("tool_calls", []):
        turn["tool_calls"] = calls
    return turn


def read_history(value: Any) -> list[Message]:
    """Alpaca's pairs of a request and its answer, or turns. Anything else is no history, and gives none."""
    if is_turns(value := decoded(value)):
        return read_turns(value, "history")
    if not is_list_of(value, list) or not all(is_list_of(pair, str) and len(pair) == 2 for pair in value):
        return []
    roles = ("user", "assistant")
    return [_turn({"role": role, "content": text}) for pair in value for role, text in zip(roles, pair, strict=True)]


def read_transcript(text: str) -> list[Message]:
    """The turns of a text that a chat template wrote, or none where it is no such text."""
    for opening in _TURN_OPENINGS:
        before, *parts = opening.split(text)
        turns: list[dict[str, str]] = []
        for speaker, said in [("system", before), *zip(parts[::2], parts[1::2], strict=True)]:
            role = _ROLES.get((speaker or "assistant").lower(), speaker)
            said = _CONTROLS_AROUND.sub("", said).strip()
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += f"\n\n{said}"
            elif said or role == "assistant":
                turns.append({"role": role, "content": said})
        if {"user", "assistant"} <= {turn["role"] for turn in turns}:
            return [_turn(turn) for turn in turns]
    return []


def split_pair(chosen: Any, rejected: Any, has_prompt: bool) -> tuple[list[Message], Any, Any]:
    """The prompt with which both sides of a preference row start, if they do, and the two answers."""
    if isinstance(chosen, str) and isinstance(rejected, str) and not has_prompt:
        sides = read_transcript(chosen), read_transcript(rejected)
        if not all(sides):
            shared = chosen[: common_prefix_length([chosen, rejected])]
            ends = (max(re.finditer(end, shared), key=re.Match.end, default=None) for end in ("\n", r"[.?!:] ", " "))
            cut = next((found.end() for found in ends if found), 0)
            return [{"role": "user", "content": shared[:cut].rstrip()}], chosen[cut:], rejected[cut:]
    elif is_turns(decoded(chosen)) and is_turns(decoded(rejected)):
        sides = read_turns(chosen, "chosen"), read_turns(rejected, "rejected")
    else:
        return [], chosen, rejected
    if sides[0][:-1] != sides[1][:-1]:
        raise RowError("`chosen` and `rejected` differ before their last turns. Give both the same prompt.")
    return sides[0][:-1], sides[0][-1:], sides[1][-1:]


def _turn(turn: Mapping[str, Any]) -> Message:
    speaker = str(first_of(turn, _ROLE_KEYS)).strip().lower()
    if speaker not in _ROLES:
        raise RowError(f"a turn has the role {first_of(turn, _ROLE_KEYS)!r}. Use system, user, assistant or tool.")
    role, content, calls = (
        _ROLES[speaker],
        first_of(turn, _CONTENT_KEYS),
        first_of(turn, ("tool_calls", "function_call")),
    )
    thought = first_of(turn, NAMES["reasoning"])
    if speaker in ("function_call", "tool_call") and not calls:
        content, calls = "", content
    if is_list_of(content, (dict, str)):
        parts = [{"text": part} if isinstance(part, str) else part for part in content]
        thought = thought or "\n".join(str(part["thinking"]) for part in parts if part.get("thinking"))
        texts = [part.get("text") for part in parts if not part.get("thinking")]
        content = "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else content
    if role == "tool" and content is not None and not isinstance(content, str):
        content = json.dumps(content, ensure_ascii=False)
    if content is None and role == "assistant" and (calls or thought or "content" in turn):
        content = ""
    if not isinstance(content, str):
        raise RowError(f"a turn of the {role} has content that is not text. Remove its images or sound, or the row.")
    message = Message(role=role, content=content)
    if role == "assistant":
        inline, message["content"] = split_reasoning(content)
        if thought := thought or inline:
            message["reasoning_content"] = str(thought)
        if calls:
            message["tool_calls"] = read_tool_calls(calls)
        if not _is_learned(turn):
            message["weight"] = 0
    elif role == "tool":
        if turn.get("tool_call_id"):
            message["tool_call_id"] = str(turn["tool_call_id"])
        if turn.get("name"):
            message["name"] = str(turn["name"])
    return message


def _is_learned(turn: Mapping[str, Any]) -> bool:
    weight = first_of(turn, ("weight", "train", "training", "loss"))
    if weight not in (None, 0, 1, "0", "1"):
        raise RowError(f"a turn has the weight {weight!r}. Write 0 for a turn that is not to be learned, or 1.")
    return weight not in (0, "0")


def read_tool_calls(value: Any) -> list[ToolCall]:
    calls = []
    for call in value if isinstance(value := _from_json(value), list) else [value]:
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise RowError('a tool call names no function. Write {"name": "...", "arguments": {...}}.')
        arguments = _from_json(first_of(function, ("arguments", "args", "parameters")) or {})
        if not isinstance(arguments, dict):
            raise RowError(f"the arguments of the call to {function['name']} are not a JSON object. Mend them.")
        named = {"id": str(call["id"])} if call.get("id") else {}
        calls.append(named | {"type": "function", "function": {"name": function["name"], "arguments": arguments}})
    return calls


def read_tools(value: Any) -> tuple[dict[str, Any], ...]:
    """The schemas of tools, in OpenAI's form. Anything that is no list of schemas gives none."""
    if not is_list_of(value := decoded(value), dict):
        return ()
    return tuple({"type": "function", "function": tool} if "name" in tool else tool for tool in value)


def _from_json(value: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(value)
    return value


def each_turn(cases: Iterable[Case]) -> list[Case]:
    """One case for each assistant's turn that is to be learned. Call it after the split, which keeps rows whole.

    The case of an earlier turn is named `ID#1`, `ID#2` and so on, and has only the evidence given until then. A turn
    that several rows share, such as a worked example, comes once. The result holds no more turns to take apart.
    """
    turns, seen = [], set()
    for case in cases:
        if not any(turn["role"] == "assistant" and "weight" not in turn for turn in case.messages):
            turns.append(case)
            continue
        shown = tuple(Message(**turn) for turn in case.messages)
        for turn in shown:
            if turn["role"] == "assistant":
                turn["weight"] = 0
        for earlier in _earlier_answers(case, shown):
            if (key := hash(json.dumps([earlier.messages, earlier.output, earlier.tool_calls]))) not in seen:
                seen.add(key)
                turns.append(earlier)
        turns.append(replace(case, messages=shown))
    return turns


def _earlier_answers(case: Case, shown: tuple[Message, ...]) -> Iterator[Case]:
    answers = [(at, turn) for at, turn in enumerate(case.messages) if turn["role"] == "assistant"]
    opening = case.evidence.strip().partition("\n")[0]
    stated = not (case.excluded or case.prohibited or any(opening in turn["content"] for turn in shown))
    for number, (at, turn) in enumerate(answers, 1):
        if "weight" in turn or not any(other["role"] == "user" and other["content"].strip() for other in shown[:at]):
            continue
        try:
            evidence = case.evidence if stated else find_evidence(shown[:at], case.markers)
        except RowError as error:
            raise RowError(error.problem, case.place) from None
        yield replace(
            case,
            id=f"{case.id}#{number}",
            messages=shown[:at],
            evidence=blank_withheld(evidence, case.excluded + case.prohibited),
            output=turn["content"],
            tool_calls=tuple(turn.get("tool_calls", ())),
            reasoning=turn.get("reasoning_content"),
            reference=None,
            rejected=None,
            finish_reason=None,
            sections=(),
        )
