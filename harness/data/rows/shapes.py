"""Turn a row of any known shape into a case, and a case back into a row."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix
from typing import Any, Literal

from harness.data.case import Case, GuardTrace, Message, TaskRequest
from harness.data.rows.blocks import join_blocks, parse_blocks
from harness.data.rows.reasoning import split_reasoning
from harness.data.topics import topic_key
from harness.errors import HarnessError

PROMPT_FIELDS = ("messages", "conversations", "prompt", "instruction", "input", "source", "evidence")
ANSWER_FIELDS = ("output", "completion", "reference")
WITHHELD = ("excluded", "prohibited")
"""Lists of strings that support nothing, though they stand in the prompt."""
FIELDS = (
    *("id", "topic", "split", "system", *PROMPT_FIELDS, *ANSWER_FIELDS),
    *("sections", "markers", "finish_reason", "grounded", *WITHHELD, "reasoning", "chosen", "rejected"),
)
SYNONYMS = {
    "question": ("instruction", ("messages", "conversations", "prompt", "instruction")),
    "context": ("input", ("messages", "conversations", "input", "source", "evidence")),
    "response": ("output", ("output", "completion")),
    "answer": ("output", ("output", "completion")),
}
"""Other usual column names: the field that each stands for, unless the row has one of the fields listed."""
PART = "original_split"
"""The stored field that holds 'train', 'valid' or 'test', for a row that came with such a split."""

_PARTS = {"train": "train", "training": "train", "test": "test", "eval": "test", "evaluation": "test"} | dict.fromkeys(
    ("valid", "validation", "val", "dev"), "valid"
)
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user", "tool": "tool"} | dict.fromkeys(
    ("assistant", "gpt", "model", "bot", "chatgpt"), "assistant"
)


class RowError(HarnessError):
    """A row that cannot be a case."""

    def __init__(self, problem: str, origin: str = "") -> None:
        super().__init__(f"{origin}: {problem}" if origin else problem)
        self.problem = problem


def case_from_row(
    row: Mapping[str, Any],
    origin: str = "",
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    default_id: str = "row-1",
) -> Case:
    """Read a row. `columns` maps a field to the row's name for it; `markers` serve where the row names none."""
    try:
        return _case(*_sort_fields(row, columns or {}), origin, markers, default_id)
    except RowError as error:
        raise RowError(error.problem, origin) from None


def case_to_row(case: Case) -> dict[str, Any]:
    """The row that reads back as this very case."""
    row: dict[str, Any] = {"id": case.id, "topic": case.topic, "split": case.split}
    row["messages"] = [dict(message) for message in case.messages]
    if "source" in case.extra or not _parses_back(case):
        row["evidence"] = case.evidence
    row |= {"output": case.output, "reference": case.reference, "finish_reason": case.finish_reason}
    row |= {"reasoning": case.reasoning, "rejected": case.rejected}
    row |= {"sections": list(case.sections) or None, "markers": list(case.markers) or None}
    row["grounded"] = None if case.grounded else False
    row = {key: value for key, value in row.items() if value is not None}
    if any(field_name(key) in ("answer", "response") for key in case.extra):
        row.setdefault("output", None)
    return row | {key: value for key, value in carried_fields(case).items() if key not in row}


def carried_fields(case: Case) -> dict[str, Any]:
    """What a stored row holds beside its texts: the user's own fields, and those that features have set."""
    request = case.request
    fields: dict[str, Any] = (
        {"request": request.id, "phrasing": request.phrasing, "notes": list(request.notes)} if request else {}
    )
    fields |= {name: list(texts) for name in ("other_topics", *WITHHELD) if (texts := getattr(case, name))}
    fields |= {name: value for name, value in ((PART, case.part), ("fold", case.fold)) if value is not None}
    return {**case.extra, **case.trace.to_fields(), **fields}


def _take_typed(extra: dict[str, Any]) -> dict[str, Any]:
    """Undo `carried_fields`. A user's column of the same name and another form stays in `extra`."""

    def is_texts(name: str) -> bool:
        value = extra.get(name)
        return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)

    typed: dict[str, Any] = {name: tuple(extra.pop(name)) for name in ("other_topics", *WITHHELD) if is_texts(name)}
    if isinstance(extra.get("request"), str) and type(extra.get("phrasing")) is int and is_texts("notes"):
        typed["request"] = TaskRequest(extra.pop("request"), extra.pop("phrasing"), tuple(extra.pop("notes")))
    if extra.get(PART) in ("train", "valid", "test"):
        typed["part"] = extra.pop(PART)
    if type(extra.get("fold")) in (int, str):
        typed["fold"] = extra.pop("fold")
    return typed | {"trace": GuardTrace.take(extra)}


def chat_row(case: Case) -> dict[str, Any]:
    """The row that mlx-lm trains on too: its messages end with the target, as the assistant's turn."""
    row = case_to_row(case)
    if case.target is not None:
        row["messages"].append({"role": "assistant", "content": case.target})
    return {key: value for key, value in row.items() if key not in (*ANSWER_FIELDS, "finish_reason") or value is None}


def part_of(case: Case, otherwise: str = "train") -> str:
    """Whether a row is for 'train', 'valid' or 'test', where it says so."""
    return "test" if case.split == "unseen" else case.part or otherwise


def trained_part(cases: Iterable[Case]) -> list[Case]:
    """The rows that another tool trained on. It knows nothing of `unseen`, so that mark spares no row."""
    return [case for case in cases if case.part in (None, "train")]


def tested_part(cases: Sequence[Case]) -> list[Case]:
    """The rows to answer: of a data folder its test part, or where it has none its validation part."""
    parts = ([case for case in cases if part_of(case, "test") == name] for name in ("test", "valid"))
    return next(filter(None, parts), list(cases))


def field_name(column: str) -> str:
    return "_".join(column.lower().split())


def field_value(case: Case, name: str) -> Any:
    """A field of the case's row, or None. A dotted name reaches into tables, as in 'meta.type'."""
    return _look_up({"id": case.id, "topic": case.topic, "split": case.split, **carried_fields(case)}, name)[1]


def _look_up(row: Mapping[str, Any], name: str) -> tuple[str | None, Any]:
    """The row's own spelling of a column, and its value."""
    key = name if name in row else next((key for key in row if field_name(key) == field_name(name)), None)
    if key is not None:
        return key, row[key]
    head, dot, rest = name.partition(".")
    if dot and isinstance(row.get(head), dict):
        key, value = _look_up(row[head], rest)
        return key and name, value
    return None, None


def _sort_fields(row: Mapping[str, Any], columns: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part the fields that make the case from those that are only carried along."""
    fields: dict[str, Any] = {}
    rest = dict(row)
    for name, column in columns.items():
        key, fields[name] = _look_up(row, column)
        if key is None:
            raise RowError(f"no column '{column}' to read as {name}. The row has {', '.join(row)}.")
        if name not in ("id", "topic") or field_name(key) in FIELDS:
            rest.pop(key, None)
    extra = {}
    for key, value in rest.items():
        name = key if key in FIELDS else field_name(key)
        if name not in FIELDS:
            extra[key] = value
        elif name in columns:
            extra[f"original_{name}"] = value
        elif name in fields:
            raise RowError(f"two columns are named {name}. Rename one.")
        else:
            fields[name] = value
    for synonym, (name, rivals) in SYNONYMS.items():
        if extra and fields.keys().isdisjoint(rivals) and (key := _look_up(extra, synonym)[0]):
            fields[name] = extra.pop(key)
    if "source" not in columns and _names_a_source(fields):
        extra["source"] = fields.pop("source")
    return fields, extra


def _names_a_source(fields: Mapping[str, Any]) -> bool:
    """Whether `source` says where the row came from ('wikipedia', a URL), and is not the text to rest on."""
    if "source" not in fields or not any(fields.get(name) for name in PROMPT_FIELDS if name != "source"):
        return False
    source = fields["source"]
    if fields.get("input") or fields.get("evidence") or isinstance(source, dict | int):
        return True
    words = source.split(maxsplit=3) if isinstance(source, str) else []
    return len(words) == 1 or (0 < len(words) < 4 and not re.search(r"\d|[.!?]$", source))


def _case(fields: dict[str, Any], extra: dict[str, Any], origin: str, markers: Sequence[str], default_id: str) -> Case:
    fields = _unpaired(fields)
    document = _document(fields, "input") or _document(fields, "source")
    stated = _document(fields, "evidence")
    messages = _prompt(fields, document or stated)
    answers = [_answer(fields, "output"), _answer(fields, "completion"), _answer(fields, "chosen")]
    if messages and messages[-1]["role"] == "assistant":
        answers.append(messages.pop()["content"])
    if not any(message["content"].strip() for message in messages if message["role"] != "assistant"):
        raise RowError(_no_prompt(fields, extra))
    output, wanted, *_ = [answer for answer in answers if answer is not None] + [None, None]
    thought, output = (None, None) if output is None else split_reasoning(output)
    rejected = _answer(fields, "rejected")
    markers = _strings(fields, "markers") or tuple(markers)
    extra |= {name: list(texts) for name in WITHHELD if name in fields and (texts := _strings(fields, name))}
    topic = _label(fields, "topic")
    evidence = stated or _evidence(messages, markers, document)
    return Case(
        id=_label(fields, "id") or default_id,
        messages=tuple(messages),
        evidence=blank_withheld(evidence, [text for name in WITHHELD for text in extra.get(name, ())]),
        topic=topic if topic and topic_key(topic) else None,
        split=_split(fields, extra),
        output=output,
        reference=split_reasoning(_answer(fields, "reference") or wanted or "")[1] or None,
        reasoning=_text(fields, "reasoning") or thought,
        rejected=rejected and split_reasoning(rejected)[1],
        sections=_strings(fields, "sections"),
        markers=markers,
        finish_reason=_label(fields, "finish_reason"),
        grounded=_grounded(fields),
        origin=origin,
        **_take_typed(extra),
        extra=extra,
    )


def _unpaired(fields: dict[str, Any]) -> dict[str, Any]:
    """A preference row with its prompt apart, where both answers start with it."""
    chosen, rejected = fields.get("chosen"), fields.get("rejected")
    if isinstance(chosen, list) and isinstance(rejected, list) and len(chosen) > 1:
        return fields | {"messages": chosen[:-1], "chosen": chosen[-1:], "rejected": rejected[-1:]}
    if isinstance(chosen, str) and isinstance(rejected, str) and not any(map(fields.get, PROMPT_FIELDS)):
        cut = commonprefix([chosen, rejected]).rfind(" ") + 1  # noqa: RUF071
        return fields | {"prompt": chosen[:cut].rstrip(), "chosen": chosen[cut:], "rejected": rejected[cut:]}
    return fields


def _no_prompt(fields: Mapping[str, Any], extra: Mapping[str, Any]) -> str:
    if any(name in fields for name in PROMPT_FIELDS):
        return "the prompt is empty. Fill it in, or remove the row."
    if "text" in extra and not any(name in fields for name in ANSWER_FIELDS):
        return "a lone `text` does not say where the answer starts. Give `messages`, or `prompt` and `completion`."
    return (
        f"no prompt among the columns ({', '.join([*fields, *extra])}). Give messages, prompt, instruction or source, "
        "or map your own names, as in --column source=NAME --column output=NAME."
    )


def _prompt(fields: Mapping[str, Any], document: str) -> list[Message]:
    name = next((name for name in ("messages", "conversations") if fields.get(name)), "prompt")
    if name != "prompt" or isinstance(fields.get("prompt"), list):
        messages = _turns(_decoded(fields[name]), name)
    else:
        prompt, instruction = _document(fields, "prompt"), _document(fields, "instruction")
        parts = ["" if instruction in prompt else instruction, prompt, "" if document in prompt else document]
        messages = [{"role": "user", "content": "\n\n".join(part for part in parts if part)}]
    if (system := _document(fields, "system")) and not any(message["role"] == "system" for message in messages):
        messages.insert(0, {"role": "system", "content": system})
    return messages


def _turns(turns: object, name: str) -> list[Message]:
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise RowError(f'`{name}` is not a list of turns. Write [{{"role": "user", "content": "..."}}].')
    messages: list[Message] = []
    for turn in turns:
        role = turn.get("role", turn.get("from"))
        if str(role).strip().lower() not in _ROLES:
            raise RowError(f"a turn has the role {role!r}. Use system, user or assistant.")
        content = turn.get("content", turn.get("value"))
        if isinstance(content, list):
            parts = [part.get("text") if isinstance(part, dict) else part for part in content]
            content = "\n".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None
        if not isinstance(content, str):
            raise RowError(f"a {role} turn has content that is not text. Remove images and tool calls, or the row.")
        messages.append({"role": _ROLES[str(role).strip().lower()], "content": content})
    return messages


def _evidence(messages: Sequence[Message], markers: Sequence[str], document: str) -> str:
    if blocks := parse_blocks(messages, markers):
        if not blocks[0].text:
            raise RowError(f"there is no evidence under {blocks[0].marker}. Put it there, or remove the marker.")
        return join_blocks(blocks[0].text, [(block.marker, block.text) for block in blocks[1:]])
    return document or "\n\n".join(message["content"] for message in messages if message["role"] != "assistant")


def _parses_back(case: Case) -> bool:
    try:
        return (
            blank_withheld(_evidence(case.messages, case.markers, ""), case.excluded + case.prohibited) == case.evidence
        )
    except RowError:
        return False


def blank_withheld(evidence: str, withheld: Iterable[str]) -> str:
    """Overwrite the excluded and prohibited strings with spaces, but never a part of a longer number."""
    for text in sorted(withheld, key=len, reverse=True):
        before = r"(?<!\d)(?<!\d[.,])" if text[:1].isdigit() else ""
        after = r"(?![.,]?\d)" if text[-1:].isdigit() else ""
        evidence = re.sub(before + re.escape(text) + after, " " * len(text), evidence)
    return evidence


def _text(fields: Mapping[str, Any], name: str) -> str | None:
    value = fields.get(name)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        raise RowError(f"`{name}` is not text. Write it as one string.")
    return str(value)


def _document(fields: Mapping[str, Any], name: str) -> str:
    """A text of the prompt, which may come as a list of passages. Empty where it is absent or blank."""
    value = fields.get(name)
    if isinstance(value, list) and all(isinstance(passage, str) for passage in value):
        return "\n\n".join(value)
    text = _text(fields, name) or ""
    return text if name == "evidence" or text.strip() else ""


def _answer(fields: Mapping[str, Any], name: str) -> str | None:
    value = fields.get(name)
    if isinstance(value, list) and len(value) == 1:
        return _turns(value, name)[0]["content"] if isinstance(value[0], dict) else _text({name: value[0]}, name)
    return _text(fields, name)


def _label(fields: Mapping[str, Any], name: str) -> str | None:
    value = fields.get(name)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return (_text(fields, name) or "").strip() or None


def _decoded(value: object) -> object:
    """A list that a CSV cell holds as JSON, or else the value itself."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip().startswith("[") else value
    except (ValueError, RecursionError):
        return value


def _strings(fields: Mapping[str, Any], name: str) -> tuple[str, ...]:
    value = _decoded(fields.get(name) or [])
    if isinstance(value, str) and not value.lstrip().startswith(("['", '["')):
        value = [value] if name in WITHHELD else [item.strip() for item in re.split(r"[;|,\n]", value)]
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise RowError(f'`{name}` is not a list of strings. Write ["first", "second"].')
    return tuple(item for item in value if item.strip())


def _split(fields: Mapping[str, Any], extra: dict[str, Any]) -> Literal["seen", "unseen"] | None:
    split = (_label(fields, "split") or "").lower()
    if split in _PARTS:
        extra[PART] = _PARTS[split]
    elif split == "seen":
        return "seen"
    elif split == "unseen":
        return "unseen"
    elif split:
        raise RowError(f"the split is {split!r}. Write seen or unseen (or train, valid or test), or leave it out.")
    return None


def _grounded(fields: Mapping[str, Any]) -> bool:
    value = str(fields.get("grounded")).strip().lower()
    if value not in ("none", "", "true", "yes", "1", "false", "no", "0"):
        raise RowError(f"`grounded` is {fields['grounded']!r}. Write true or false.")
    return value not in ("false", "no", "0")
