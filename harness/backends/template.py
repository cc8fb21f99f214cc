"""A model's chat template, changed so that a prompt never depends on the day and ends where the answer starts."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from harness.data.rows.reasoning import close_reasoning
from harness.errors import HarnessError

DAY = datetime(2024, 7, 26)
ASKED, ANSWERED = "Probe7351", "Probe9264"
EMPTY_REASONING = "<think>\n\n</think>\n\n"
Turns = Sequence[Mapping[str, Any]]
Tools = Sequence[Mapping[str, Any]]

_SETTINGS = {"enable_thinking": "false", "date_string": f'"{DAY:%d %b %Y}"'}
_TODAY = re.compile(r"""strftime_now\(\s*(['"])([^'"]*)\1\s*\)""")
_FOLD_SYSTEM = (
    "{%- if messages | length > 1 and messages[0]['role'] == 'system' %}"
    "{%- set first = messages[0]['content'] + '\\n\\n' + messages[1]['content'] %}"
    "{%- set messages = [{'role': messages[1]['role'], 'content': first}] + messages[2:] %}"
    "{%- endif %}\n"
)
_QUESTION: Turns = [{"role": "user", "content": ASKED}]
_CALL = {"type": "function", "function": {"name": "probe", "arguments": {"at": 1}}}
_TOOL_RESULT: Turns = [
    {"role": "user", "content": "?"},
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "name": "probe", "content": ASKED},
]


class ChatTemplate:
    """What a template does is found by rendering probes with it, so no model family is known by name."""

    def __init__(self, tokenizer: Any, model: str) -> None:
        self._tokenizer, self._model = tokenizer, model
        self.source = _with_settings(_own_source(tokenizer))
        """The Jinja text, which gives the same prompts in any program, with no options."""
        if ASKED not in (self._probe([{"role": "system", "content": ASKED}, {"role": "user", "content": "?"}]) or ""):
            self.source = _FOLD_SYSTEM + self.source
        exchange = self.render([*_QUESTION, _said(ANSWERED)])
        if ASKED not in exchange:
            raise HarnessError(f"The chat template of {model} drops plain text. Name a model that is made for text.")
        self.closing = exchange.partition(ANSWERED)[2]
        """What the template writes after an answer."""
        self.source += self._lead_in()

    def render(self, turns: Turns, tools: Tools = (), *, prompt: bool = False) -> str:
        """The text of the turns, in whichever usual form of tool calls the template takes. It may drop none of them."""
        problem = None
        for form in _forms(turns):
            try:
                text = self._render(form, tools, prompt)
                altered = _altered(form, tools)
                lost = [part for part, other, offered in altered if self._render(other, offered, prompt) == text]
            except HarnessError as error:
                problem = problem or str(error)
                continue
            if not lost:
                return text
            problem = (
                f"The chat template of {self._model} has no place for {' or '.join(lost)}. "
                "Choose a model that is made for tool calling, or take them out of the rows."
            )
        raise HarnessError(problem)

    def target(self, turns: Turns, tools: Tools, answer: Mapping[str, Any]) -> str:
        """What the template writes for an answer after the prompt, up to the end of the conversation."""
        whole, prompt = self.render([*turns, answer], tools), self.render(turns, tools, prompt=True)
        if whole.startswith(prompt):
            return whole[len(prompt) :]
        before_text = self.render([*turns, _said(ANSWERED)], tools).rpartition(ANSWERED)[0]
        if not whole.startswith(before_text.rstrip()):
            raise HarnessError(
                f"The chat template of {self._model} does not write this tool call as the sequel of its prompt, "
                "so it cannot be learned. Choose another model, or give the turn the weight 0."
            )
        return whole[len(before_text.rstrip()) :].lstrip()

    def _render(self, turns: Turns, tools: Tools, prompt: bool) -> str:
        from jinja2 import TemplateError

        options = {"chat_template": self.source, "tools": list(tools) or None, "add_generation_prompt": prompt}
        try:
            return self._tokenizer.apply_chat_template(list(turns), tokenize=False, **options)
        except (TemplateError, TypeError, ValueError) as error:
            raise HarnessError(f"The chat template of {self._model} refuses these turns: {error}") from None

    def _probe(self, turns: Turns, *, prompt: bool = False) -> str | None:
        try:
            return self.render(turns, prompt=prompt)
        except HarnessError:
            return None

    def _lead_in(self) -> str:
        """Jinja that writes whatever stands between the template's own generation prompt and an answer's first word."""
        usual, after_tool = self._lead_after(_QUESTION), self._lead_after(_TOOL_RESULT)
        if after_tool is not None and after_tool != usual:
            usual = f"{{% if messages[-1]['role'] == 'tool' %}}{after_tool}{{% else %}}{usual}{{% endif %}}"
        return f"{{% if add_generation_prompt %}}{usual}{{% endif %}}" if usual else ""

    def _lead_after(self, turns: Turns) -> str | None:
        prompt, whole = self._probe(turns, prompt=True), self._probe([*turns, _said(ANSWERED)])
        if prompt is None or whole is None:
            return None
        opening, head = prompt.rpartition(ASKED)[2], whole.rpartition(ASKED)[2].partition(ANSWERED)[0]
        lead = head[len(opening) :].rstrip(" ") if head.startswith(opening) and ANSWERED in whole else ""
        if closing := close_reasoning(opening):
            return _writes(lead or closing)
        if lead.strip() and "think" not in lead:  # The answer's channel. A tool call has another.
            return f"{{% if not tools %}}{_writes(lead)}{{% endif %}}"
        if "think" not in opening and turns is _QUESTION and self._hides_reasoning():
            return _writes(EMPTY_REASONING)
        return "" if lead.strip() else _writes(lead)

    def _hides_reasoning(self) -> bool:
        """Whether the template cuts `<think>` from even the last answer and has no switch: its model always thinks."""
        text = self._probe([{"role": "user", "content": "?"}, _said(f"<think>{ASKED}</think>{ANSWERED}")]) or ""
        return ANSWERED in text and ASKED not in text and "enable_thinking" not in self.source


def _said(text: str) -> dict[str, Any]:
    return {"role": "assistant", "content": text}


def _writes(text: str) -> str:
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" if text else ""


def _own_source(tokenizer: Any) -> str:
    """The model's template, joined with its second one for tools where it has that. Jinja drops a last line end."""
    plain = tokenizer.get_chat_template().removesuffix("\n")
    for_tools = tokenizer.get_chat_template(tools=[]).removesuffix("\n")
    return plain if plain == for_tools else f"{{% if tools %}}{for_tools}{{% else %}}{plain}{{% endif %}}"


def _with_settings(source: str) -> str:
    """The template with thinking switched off, and a fixed day in place of today."""
    source = _TODAY.sub(lambda call: json.dumps(DAY.strftime(call[2])), source)
    lines = [f"{{%- set {name} = {value} %}}\n" for name, value in _SETTINGS.items() if name in source]
    if "strftime_now(" in source:
        lines.append(f"{{%- macro strftime_now(format) %}}{DAY:%Y-%m-%d}{{% endmacro %}}\n")
    return "".join([*lines, source])


def _forms(turns: Turns) -> Iterator[Turns]:
    """The turns as they are; then with ids of nine characters; then with arguments as JSON and no empty content."""
    yield turns
    if not any("tool_calls" in turn for turn in turns):
        return
    yield _with_numbered_calls(turns)
    yield [turn | {"content": turn["content"] or None} if "tool_calls" in turn else turn for turn in as_openai(turns)]


def as_openai(turns: Turns) -> list[dict[str, Any]]:
    """The turns as OpenAI's API takes them: each call has an id that its result names, and its arguments as JSON."""
    return [
        {key: turn[key] for key in ("role", "content", "tool_call_id", "name") if key in turn}
        | ({"tool_calls": _each_call(turn, "arguments", _as_json)} if "tool_calls" in turn else {})
        for turn in _with_numbered_calls(turns)
    ]


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _with_numbered_calls(turns: Turns) -> Turns:
    """Each result gets the id and the name of its call: the one that it names, or else the first that has none yet."""
    numbered, count = [], 0
    waiting: list[tuple[str | None, dict[str, Any]]] = []
    for turn in turns:
        if calls := turn.get("tool_calls"):
            waiting = [(call.get("id"), {**call, "id": f"call{count + at:05}"}) for at, call in enumerate(calls)]
            turn, count = {**turn, "tool_calls": [call for _, call in waiting]}, count + len(calls)
        elif turn["role"] == "tool" and waiting:
            _, call = waiting.pop(
                next((at for at, (own, _) in enumerate(waiting) if own == turn.get("tool_call_id")), 0)
            )
            turn = {**turn, "tool_call_id": call["id"], "name": call["function"]["name"]}
        numbered.append(turn)
    return numbered


def _each_call(turn: Mapping[str, Any], key: str, change: Callable[[Any], Any]) -> list[dict[str, Any]]:
    return [
        {**call, "function": call["function"] | {key: change(call["function"][key])}} for call in turn["tool_calls"]
    ]


def _altered(turns: Turns, tools: Tools) -> Iterator[tuple[str, Turns, Tools]]:
    """Copies that each differ in one part. Where the text stays the same, the template has dropped that part."""
    if tools:
        yield "`tools`", turns, ()
    last = {("tool_calls" in turn, turn["role"] == "tool"): at for at, turn in enumerate(turns)}
    if (at := last.get((True, False))) is not None:
        calls = _each_call(turns[at], "name", lambda name: f"{name}x")
        yield "tool calls", [*turns[:at], {**turns[at], "tool_calls": calls}, *turns[at + 1 :]], tools
    if (at := last.get((False, True))) is not None:
        result = {**turns[at], "content": f"{turns[at]['content']}x"}
        yield "the results of tools", [*turns[:at], result, *turns[at + 1 :]], tools
