"""Decide which of a row's fields are its prompt, evidence, answer and reference, and refuse to guess."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.data.case import Message, ToolCall
from harness.data.rows import conversations
from harness.data.rows.blocks import parse_blocks
from harness.data.rows.evidence import find_evidence, is_passage, whole_evidence, write_documents
from harness.data.rows.fields import (
    NAMES,
    ROLES,
    Fields,
    RowError,
    as_text,
    decoded,
    field_name,
    is_blank,
    is_list_of,
    resembles,
    texts_in,
)
from harness.data.rows.reasoning import split_reasoning

LAST_TURN = "the last turn"
WHOLE_PROMPT = "the whole prompt"
MARKED_BLOCKS = "the prompt's marked blocks"
_PROMPT_ROLES = ("turns", "request", "input", "documents", "evidence")
_OPENS_LIST = re.compile(r"""\s*\[(['"])(?![^\n]{0,80}?\1\][^\n]*?\w)""")
"""A list of strings, and not a text that starts with an id in quotes."""
_IDEAL_CONTEXTS = {"context": ("retrieval_context",), "reference_contexts": NAMES["documents"][:-1]}
"""deepeval and ragas keep what should have been retrieved beside what was, which is what the model saw."""


@dataclass
class Contents:
    messages: list[Message] = field(default_factory=list)
    evidence: str = ""
    output: str | None = None
    reference: str | None = None
    reasoning: str | None = None
    rejected: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)


class _AnswerField(NamedTuple):
    name: str
    turn: Message

    @property
    def text(self) -> str:
        return self.turn["content"]


def read_contents(fields: Fields, markers: Sequence[str]) -> Contents:
    """Take a row's texts from its fields. A field that is left, and looks like evidence or an answer, is an error."""
    contents = Contents(_conversation(fields))
    last = _take_last_turn(contents.messages)
    is_chat = bool(contents.messages)
    _add_evidence(contents, fields, markers)
    _add_answers(contents, fields, last)
    if not fields.stored:
        _refuse_unused(contents, fields, bare=not is_chat and fields.taken["evidence"] == [WHOLE_PROMPT])
    return contents


def _conversation(fields: Fields) -> list[Message]:
    """The turns of a row that comes as a conversation, with any that lead up to its answer."""
    values = fields.values
    messages: list[Message] = []
    has_prompt = any(fields.filled(role) for role in _PROMPT_ROLES)
    if "chosen" in values and "rejected" in values:
        messages, values["chosen"], values["rejected"] = conversations.split_pair(
            values["chosen"], values["rejected"], has_prompt
        )
    listed = [name for name in fields.filled("request") + fields.filled("input") if _holds_turns(values[name])]
    names = listed if fields.named("request") and not fields.named("turns") else fields.filled("turns") + listed
    if any(turn["role"] == "user" for turn in messages):
        fields.note("chosen", "prompt")
        return messages
    if names:
        messages = conversations.read_turns(fields.take(names[0], "prompt"), names[0]) + messages
    elif not has_prompt and (messages := conversations.read_transcript(str(fields.extra.get("text", "")))):
        fields.note("text", "prompt")
        del fields.extra["text"]
    if messages and _holds_turns(values.get("completion")):
        *leading, last = conversations.read_turns(values["completion"], "completion")
        messages, values["completion"] = messages + leading, [last]
    return messages


def _holds_turns(value: object) -> bool:
    return conversations.is_turns(decoded(value))


def _take_last_turn(messages: list[Message]) -> Message | None:
    """Remove and return the answer that ends a conversation. Turns after the last one to be learned teach nothing."""
    if not messages or messages[-1]["role"] != "assistant":
        return None
    learned = [at for at, turn in enumerate(messages) if turn["role"] == "assistant" and "weight" not in turn]
    if learned:
        del messages[learned[-1] + 1 :]
        return messages.pop()
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    return None


def _add_evidence(contents: Contents, fields: Fields, markers: Sequence[str]) -> None:
    """Complete the prompt with the row's request and documents, and find the evidence in it."""
    messages, is_chat = contents.messages, bool(contents.messages)
    is_named = bool(fields.named("documents") or fields.named("evidence"))
    names = _document_fields(fields, has_request=is_chat or bool(fields.filled("request")))
    if not is_chat:
        asked = fields.filled("request")
        if fields.named("request") and "instruction" not in asked and fields.values.get("instruction"):
            asked.insert(0, "instruction")
        asked += [name for name in fields.filled("input") if name not in names]
        texts = list(dict.fromkeys(_lines(fields.take(name, "prompt"), name) for name in asked))
        parts = [text for text in texts if not any(text in other for other in texts if other != text)]
        messages.append(_user("\n\n".join(parts)))
    is_listed = any(isinstance(decoded(fields.values[name]), list) for name in names)
    if names == ["source"] and not is_named:
        _refuse_title(fields.values["source"], messages)
    is_marked = bool(names and parse_blocks(messages, markers))
    documents = [_show(messages, name, fields, markers) for name in names]
    if history := conversations.read_history(fields.values.get("history")):
        fields.take("history", "prompt")
        at = sum(turn["role"] == "system" for turn in messages[:1])
        messages[at:at] = history
    system = _lines(fields.take("system"), "system")
    if system.strip() and not any(turn["role"] == "system" for turn in messages):
        messages.insert(0, {"role": "system", "content": system})
    if not any(turn["content"].strip() for turn in messages if turn["role"] != "assistant"):
        raise RowError(_no_prompt(fields))
    text = "\n\n".join(filter(None, documents))
    is_overruled = fields.named("documents") and not fields.named("evidence")
    if not is_overruled and (stated := write_documents(fields.take("evidence") or "", "", markers)[0]):
        contents.evidence, names = stated, ["evidence"]
    elif text and "evidence" in names:
        contents.evidence = text
    elif text and ((is_listed and not is_marked) or (is_named and not parse_blocks([_user(text)], markers))):
        contents.evidence = whole_evidence(messages, markers, [], text)
    else:
        contents.evidence = find_evidence(messages, markers, text, whole=not fields.stored)
    for name in names or [MARKED_BLOCKS if parse_blocks(messages, markers) else WHOLE_PROMPT]:
        fields.note(name, "evidence")


def _user(text: str) -> Message:
    return {"role": "user", "content": text}


def _lines(value: Any, name: str) -> str:
    return "\n\n".join(value) if is_list_of(value, str) else as_text(value or None, name) or ""


def _document_fields(fields: Fields, has_request: bool) -> list[str]:
    """The fields that hold what the model is to be shown as evidence."""
    values, typed = fields.values, fields.filled("input")
    if named := fields.named("documents") or fields.named("evidence") or (fields.named("input") if has_request else []):
        return [name for name in named if not is_blank(values[name])]
    names = [name for name in fields.filled("documents") if not isinstance(values[name], int) or name == "source"]
    if "source" in names and _names_an_origin(fields, has_request, len(names) > 1):
        names.remove("source")
    for name, retrieved in _IDEAL_CONTEXTS.items():
        if name in names and any(other in names or values.get(other) == [] for other in retrieved):
            names.remove(name)
            fields.ignored.add(name)
    if rivals := [name for name in names if values[name] != values[names[0]]]:
        raise RowError(_either(fields, names[0], rivals[0], "evidence", "source"))
    has_contexts = names or any(decoded(values.get(name)) == [] for name in NAMES["documents"])
    if typed and has_contexts and (not has_request or str(values["input"]).rstrip().endswith(("?", "？"))):
        return names[:1]
    if names or typed:
        return typed + names[:1]
    return [] if "prompt" in fields.taken else fields.filled("evidence")


def _names_an_origin(fields: Fields, has_request: bool, has_documents: bool) -> bool:
    """Whether `source` says where the row came from ('wikipedia', a URL), and is not the text to rest on."""
    source, has_input = fields.values["source"], bool(fields.filled("input"))
    if fields.values.get("evidence"):
        return True
    if not (has_request or has_input or has_documents):
        return False
    if not isinstance(source, str):
        return isinstance(source, dict | int) or has_documents or (has_request and has_input)
    words = len(source.split(maxsplit=12))
    if has_documents or (has_request and has_input):
        return words <= 12
    is_title = words <= 12 and not re.search(r"[.!?]\s*$", source)
    if words == 1 or (is_title and field_name(fields.given.get("topic", "")) == "source"):
        return True
    return is_title and words < 4 and not re.search(r"\d", source)


def _refuse_title(source: object, messages: Sequence[Message]) -> None:
    """Beside a long request, 'Annual Report 2021' may be the evidence, or only say where the request's text is from."""
    asked = sum(len(turn["content"].split()) for turn in messages if turn["role"] == "user")
    if isinstance(source, str) and asked > 30 and len(source.split()) <= 8 and not re.search(r"[.!?]\s*$", source):
        raise RowError(
            "`source` is so short that it may only name an origin. Take it as the evidence with "
            "--column source=source, or leave it out with --column ignore=source."
        )


def _show(messages: list[Message], name: str, fields: Fields, markers: Sequence[str]) -> str:
    """Put a field's documents after the request, unless the prompt holds them, and return their text."""
    value = fields.take(name)
    if isinstance(value, bool):
        as_text(value, name)
    if isinstance(value, str) and (name not in ("input", "source", "evidence") or name in fields.given):
        items = decoded(value)
        if items is value and _OPENS_LIST.match(value):
            raise RowError(f'`{fields.column(name)}` starts as a list, and is broken. Write ["first", "second"].')
        value = items if isinstance(items, list) and all(map(is_passage, items)) else value
    text, is_shown = write_documents(value, "\n".join(turn["content"] for turn in messages), markers)
    if not is_shown:
        asking = [turn for turn in messages if turn["role"] == "user"]
        if not asking:
            messages.append(_user(text))
            return text
        turn = asking[-1 if name == "input" or parse_blocks(messages, markers) else 0]
        turn["content"] = f"{turn['content']}\n\n{text}" if turn["content"] else text
    return text


def _no_prompt(fields: Fields) -> str:
    if "prompt" in fields.taken or any(ROLES[name] in _PROMPT_ROLES for name in fields.values):
        return "the prompt is empty. Fill it in, or remove the row."
    if "text" in fields.extra and not any(ROLES[name] in ("output", "answer") for name in fields.values):
        return (
            "a lone `text` that no chat template wrote does not say where the answer starts. "
            "Give `messages`, or `prompt` and `completion`."
        )
    return (
        f"no prompt among the columns ({', '.join([*fields.values, *fields.extra])}). Give messages, prompt, "
        "instruction or source, or map your own names, as in --column source=NAME --column output=NAME."
    )


def _add_answers(contents: Contents, fields: Fields, last: Message | None) -> None:
    own = _one_answer(fields, "output", "output")
    gold = _one_answer(fields, "reference", "reference")
    either = (
        None if own and fields.named("reference") else _one_answer(fields, "answer", "reference" if own else "output")
    )
    if last and not (own and fields.named("reference")) and not fields.named("answer"):
        if either and either.text.strip() and either.text.strip() != last["content"].strip():
            raise RowError(_either(fields, either.name, LAST_TURN, "answer", "reference" if own else "output"))
        either = _AnswerField(LAST_TURN, last)
    answer, wanted = (own, either) if own else (either, None)
    if gold and wanted and wanted.text.strip() not in ("", gold.text.strip()):
        raise RowError(_either(fields, gold.name, wanted.name, "reference", "reference"))
    if answer:
        contents.output, contents.reasoning = answer.text, answer.turn.get("reasoning_content")
        fields.note(answer.name, "answer")
    if (wanted := gold or wanted) and wanted.text:
        contents.reference = wanted.text
        fields.note(wanted.name, "reference")
    if target := wanted or answer:
        contents.tool_calls = target.turn.get("tool_calls", [])
    if is_list_of(decoded(fields.values.get("tool_calls")), dict):
        contents.tool_calls = conversations.read_tool_calls(fields.take("tool_calls"))
    if name := next((name for name in fields.filled("reasoning") if isinstance(fields.values[name], str)), None):
        contents.reasoning = fields.take(name)
    worse = fields.values.get("rejected")
    if isinstance(worse, str) or _holds_turns(worse) or conversations.is_turns([worse]):
        contents.rejected = _answer(fields.take("rejected"), "rejected")["content"]


def _one_answer(fields: Fields, role: str, remedy: str) -> _AnswerField | None:
    """The text of a role's field. Null is an empty answer, but no reference; stored rows write it for no answer."""
    names = fields.named(role) or [name for name in NAMES[role] if name in fields.values]
    if role == "reference" or fields.stored:
        names = [name for name in names if fields.values[name] not in (None, [], *[""] * (role == "reference"))]
    elif role == "answer":
        names = fields.filled(role) or names
    answers = [_AnswerField(name, _answer(fields.take(name), name)) for name in names]
    if rivals := [answer for answer in answers if answer.text.strip() != answers[0].text.strip()]:
        raise RowError(_either(fields, names[0], rivals[0].name, "answer" if remedy == "output" else remedy, remedy))
    return answers[0] if answers else None


def _answer(value: Any, name: str) -> Message:
    if isinstance(value, dict):
        value = [value] if conversations.is_turns([value]) else value
    if _holds_turns(value):
        turn, *more = conversations.read_turns(value, name)
        if more or turn["role"] != "assistant":
            raise RowError(f"`{name}` is not one turn of the assistant's. Put the turns before it in the prompt.")
        return turn
    if name == "ground_truths" and is_list_of(decoded(value), str):
        value = "\n".join(decoded(value))
    elif isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    reasoning, text = split_reasoning(as_text(value, name) or "")
    turn = Message(role="assistant", content=text)
    if reasoning:
        turn["reasoning_content"] = reasoning
    return turn


def _either(fields: Fields, first: str, second: str, what: str, remedy: str) -> str:
    first, second = fields.column(first), second if second == LAST_TURN else f"`{fields.column(second)}`"
    return (
        f"both `{first}` and {second} could be the {what}. Say which, as in --column {remedy}={first}; "
        f"or leave one out, as in --column ignore={first}."
    )


def _refuse_unused(contents: Contents, fields: Fields, bare: bool) -> None:
    """A `bare` request has no evidence but itself, so any long text beside it is suspect."""
    settled = {
        "evidence": any(fields.named(role) for role in ("documents", "input", "evidence")),
        "an answer": bool(fields.named("output") or fields.named("answer")),
    }
    exempt = fields.ignored | {field_name(column) for column in fields.given.values()}
    answers = [text.strip() for text in (contents.output, contents.reference) if text]
    prompt = [contents.evidence, *(turn["content"] for turn in contents.messages)]
    for column, value, kind in _suspects(fields, len(contents.evidence) if bare else None):
        if settled[kind] or not exempt.isdisjoint({field_name(column), field_name(column.partition(".")[0])}):
            continue
        longest = max(texts_in(value), key=len, default="").strip()
        is_shown = kind == "evidence" and any(longest in text for text in prompt)
        repeats_row = all(text.strip() in longest for text in (prompt[-1], *answers[:1]))
        if not (is_shown or longest in answers or (repeats_row and answers)):
            uses = f"source={column}" if kind == "evidence" else f"output={column} or --column reference={column}"
            raise RowError(
                f"`{column}` looks like {kind}, and would not be used. Use it with --column {uses}, "
                f"or leave it out with --column ignore={column}."
            )


def _suspects(fields: Fields, bare_length: int | None) -> Iterator[tuple[str, Any, str]]:
    for column, value in fields.unused().items():
        name = field_name(column)
        if name.startswith("original_"):
            continue
        if name in ROLES and name != "history":
            if name == "input" or ROLES[name] == "turns":
                yield column, value, "evidence"
        elif kind := resembles(column, value):
            yield column, value, kind
        elif bare_length is not None and isinstance(value, dict):
            yield from ((f"{column}.{k}", v, "evidence") for k, v in value.items() if resembles(k, v) == "evidence")
        elif bare_length is not None and sum(map(len, texts_in(value))) > max(200, 2 * bare_length):
            yield column, value, "evidence"
