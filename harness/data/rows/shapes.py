"""Turn a row of any known shape into a case, and a case back into a row."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from harness.data.case import Case, GuardTrace, Part, TaskRequest
from harness.data.rows.contents import read_contents
from harness.data.rows.conversations import read_tools
from harness.data.rows.evidence import blank_withheld, find_evidence
from harness.data.rows.fields import (
    ANSWER_FIELDS,
    WITHHELD,
    Fields,
    RowError,
    as_label,
    as_strings,
    decoded,
    field_name,
    is_list_of,
    look_up,
    set_aside,
)
from harness.data.topics import topic_key

PART = "original_split"
"""The stored field that holds 'train', 'valid' or 'test', for a row that came with such a split."""
_PART_NAMES: dict[Part, tuple[str, ...]] = {
    "train": ("train", "training"),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test", "eval", "evaluation"),
}
PARTS = {name: part for part, names in _PART_NAMES.items() for name in names}
LONGEST_TOPIC = 120


def case_from_row(
    row: Mapping[str, Any],
    origin: str = "",
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    default_id: str = "row-1",
) -> Case:
    """Read a row. `columns` maps a field to the row's name for it; `markers` serve where the row names none."""
    try:
        return case_from_fields(Fields(row, columns or {}, is_generated(row, columns)), origin, markers, default_id)
    except RowError as error:
        raise RowError(error.problem, origin) from None


def is_generated(row: Mapping[str, Any], columns: Mapping[str, str] | None) -> bool:
    """Whether this is an answer as `case_to_row` writes one, so that its messages are all that the model saw."""
    if not isinstance(row.get("output"), str) or not set(columns or ()) <= {"id", "topic"}:
        return False
    written = [key for key in row if key not in ("topic", "split", "evidence", "reference")]
    return written[:4] == ["id", "messages", "output", "finish_reason"]


def case_from_fields(fields: Fields, origin: str, markers: Sequence[str], default_id: str) -> Case:
    markers = as_strings(fields.take("markers"), "markers") or tuple(markers)
    withheld = {name: as_strings(fields.take(name), name) for name in WITHHELD}
    contents = read_contents(fields, markers)
    topics = _topics(fields)
    if tools := read_tools(fields.values.get("tools")):
        fields.take("tools")
    split = _split(fields)
    name, finish_reason = (as_label(fields.take(name), name) for name in ("id", "finish_reason"))
    sections, grounded = as_strings(fields.take("sections"), "sections"), _grounded(fields.take("grounded"))
    extra = fields.unused() if fields.stored else set_aside(fields.unused())
    typed: dict[str, Any] = {"other_topics": tuple(topics[1:]), **withheld} | _take_typed(extra)
    return Case(
        id=name or default_id,
        messages=tuple(contents.messages),
        evidence=blank_withheld(contents.evidence, [text for texts in withheld.values() for text in texts]),
        topic=topics[0] if topics else None,
        split=split,
        output=contents.output,
        reference=contents.reference,
        reasoning=contents.reasoning,
        rejected=contents.rejected,
        tools=tools,
        tool_calls=tuple(contents.tool_calls),
        sections=sections,
        markers=markers,
        finish_reason=finish_reason,
        grounded=grounded,
        origin=origin,
        extra=extra,
        **typed,
    )


def _topics(fields: Fields) -> list[str]:
    """The row's topic, and its others where the field is a list. A long text is named by its start and a checksum."""
    value = decoded(fields.take("topic", *["topic"] * ("topic" in fields.values)))
    topics = []
    for item in value if isinstance(value, list) else [value]:
        topic = str(item) if isinstance(item, bool | dict) else as_label(item, "topic")
        if topic and len(topic) > LONGEST_TOPIC and "topic" in fields.given:
            topic = f"{' '.join(topic[:60].split())} {zlib.crc32(topic_key(topic).encode()):08x}"
        if topic and topic_key(topic):
            topics.append(topic)
    return topics


def _split(fields: Fields) -> Literal["seen", "unseen"] | None:
    split = (as_label(fields.take("split"), "split") or "").lower()
    if split in PARTS:
        fields.extra[PART] = PARTS[split]
    elif split == "seen":
        return "seen"
    elif split == "unseen":
        return "unseen"
    elif split:
        raise RowError(f"the split is {split!r}. Write seen or unseen (or train, valid or test), or leave it out.")
    return None


def _grounded(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("none", "", "true", "yes", "1", "false", "no", "0"):
        raise RowError(f"`grounded` is {value!r}. Write true or false.")
    return word not in ("false", "no", "0")


def case_to_row(case: Case) -> dict[str, Any]:
    """The row that reads back as this very case."""
    row: dict[str, Any] = {"id": case.id, "topic": case.topic, "split": case.split}
    row["messages"] = [dict(message) for message in case.messages]
    if any(field_name(key) == "source" for key in case.extra) or not _parses_back(case):
        row["evidence"] = case.evidence
    row |= {"output": case.output, "reference": case.reference, "finish_reason": case.finish_reason}
    row |= {"reasoning": case.reasoning, "rejected": case.rejected}
    row |= {name: list(getattr(case, name)) or None for name in ("tools", "tool_calls", "sections", "markers")}
    row["grounded"] = None if case.grounded else False
    row = {key: value for key, value in row.items() if value is not None}
    return row | {key: value for key, value in set_aside(carried_fields(case)).items() if key not in row}


def _parses_back(case: Case) -> bool:
    try:
        readings = {
            find_evidence(case.messages, case.markers, whole=whole) for whole in {False, len(case.messages) > 1}
        }
    except RowError:
        return False
    return all(blank_withheld(text, case.excluded + case.prohibited) == case.evidence for text in readings)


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
    typed: dict[str, Any] = {}
    if is_list_of(extra.get("other_topics"), str):
        typed["other_topics"] = tuple(extra.pop("other_topics"))
    is_request = isinstance(extra.get("request"), str) and type(extra.get("phrasing")) is int
    if is_request and is_list_of(extra.get("notes"), str):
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
        calls = {"tool_calls": row.pop("tool_calls")} if case.tool_calls else {}
        row["messages"].append({"role": "assistant", "content": case.target} | calls)
    return {key: value for key, value in row.items() if key not in (*ANSWER_FIELDS, "finish_reason")}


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


def field_value(case: Case, name: str) -> Any:
    """A field of the case's row, or None. A dotted name reaches into tables, as in 'meta.type'."""
    return look_up({"id": case.id, "topic": case.topic, "split": case.split, **carried_fields(case)}, name)[1]
