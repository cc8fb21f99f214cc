"""The names that a row's fields go by, and their values as text."""

import ast
import difflib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from harness.errors import HarnessError

WITHHELD = ("excluded", "prohibited")
"""Lists of strings that support nothing, though they stand in the prompt."""
_OWN = (
    *("id", "topic", "split", "system", "input", "evidence", "history", "tools", "tool_calls", "rejected"),
    *("sections", "markers", "finish_reason", "grounded", *WITHHELD),
)
NAMES: dict[str, tuple[str, ...]] = {
    "turns": ("messages", "conversations", "conversation"),
    "request": ("instruction", "prompt", "question", "user_input", "query"),
    "documents": (
        *("retrieved_contexts", "retrieval_context", "contexts", "context", "documents", "passages", "source"),
        "reference_contexts",
    ),
    "output": ("output", "response", "prediction", "actual_output"),
    "answer": ("completion", "answer", "chosen"),
    "reference": ("reference", "ground_truth", "ground_truths", "expected_output"),
    "reasoning": ("reasoning", "reasoning_content", "thinking"),
} | {name: (name,) for name in _OWN}
"""Each role, with the fields that have it. An `answer` is the reference beside an `output`, and else the output."""
ROLES = {name: role for role, names in NAMES.items() for name in names}
ANSWER_FIELDS = (*NAMES["output"], *NAMES["answer"], *NAMES["reference"])
IGNORE = "ignore"
"""In place of a field, names the columns that are only carried along."""
_STORED = {*_OWN, "messages", "output", "reference", "reasoning"} - {"input", "history"}
"""The fields of a row that harness wrote. Whatever else it has was only carried along."""

_LIKE = {
    "evidence": "context|doc|document|passage|evidence|article|chunk|source|transcript|abstract|paragraph|snippet"
    "|excerpt|knowledge|background|fact|history|retrieved|search_result|근거|문서|본문|지문|문맥",
    "an answer": "answer|response|output|prediction|pred|completion|generation|generated|reply|gold|golden|target"
    "|reference|truth|expected|ideal|summary|답변|정답|응답|요약",
}
_LIKE_NAME = {
    kind: re.compile(rf"(?:^|_)(?:{words})s?(?:_?\d+|_[a-z]|_(?:text|content|str|list|raw|base|tuned|model)s?)?$")
    for kind, words in _LIKE.items()
}
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRING_LIST = re.compile(rf"\[\s*+(?:(?:{_STRING})[\s,]*+)*+\]", re.DOTALL)


class RowError(HarnessError):
    """A row that cannot be a case."""

    def __init__(self, problem: str, origin: str = "") -> None:
        super().__init__(f"{origin}: {problem}" if origin else problem)
        self.problem = problem


class Fields:
    """A row's values by field. What is not taken from it is carried along."""

    def __init__(self, row: Mapping[str, Any], columns: Mapping[str, str], stored: bool) -> None:
        self.values: dict[str, Any] = {}
        self.extra: dict[str, Any] = {}
        self.given = {name: column for name, column in columns.items() if name != IGNORE}
        self.stored = stored
        self.taken: dict[str, list[str]] = {}
        """The columns that became the prompt, the evidence, the answer, the reference and the topic."""
        self._spelling: dict[str, str] = {}
        self.ignored = {field_name(column) for column in columns.get(IGNORE, "").split(",")}
        rest = dict(row)
        for name, column in self.given.items():
            key, self.values[name] = look_up(row, column)
            if key is None:
                raise RowError(f"no column '{column}' to read as {name}. The row has {', '.join(row)}.")
            self._spelling[name] = key
            if name not in ("id", "topic") or field_name(key) == name:
                rest.pop(key, None)
        for key, value in rest.items():
            name = field_name(key)
            if name not in (_STORED if stored else ROLES):
                self.extra[key] = value
            elif name in self.given or name in self.ignored:
                self.extra[f"original_{name}"] = value
            elif name in self.values:
                raise RowError(f"two columns are named {name}. Rename one.")
            else:
                self.values[name], self._spelling[name] = value, key

    def filled(self, role: str) -> list[str]:
        """The role's fields that hold something. Where the user named columns for it, only those."""
        return [name for name in self.named(role) or NAMES[role] if not is_blank(self.values.get(name))]

    def named(self, role: str) -> list[str]:
        return [name for name in NAMES[role] if name in self.given]

    def column(self, name: str) -> str:
        return self._spelling.get(name, name)

    def take(self, name: str, *purposes: str) -> Any:
        self.note(name, *purposes)
        return self.values.pop(name, None)

    def note(self, name: str, *purposes: str) -> None:
        for purpose in purposes:
            self.taken.setdefault(purpose, []).append(self.column(name))

    def unused(self) -> dict[str, Any]:
        return self.extra | {self.column(name): value for name, value in self.values.items() if not is_blank(value)}


def check_columns(columns: Mapping[str, str]) -> None:
    for name in columns:
        if name not in ROLES and name != IGNORE:
            close = difflib.get_close_matches(name, [*ROLES, IGNORE], 1)
            remedy = f"Did you mean '{close[0]}'?" if close else f"The fields are {', '.join(ROLES)}."
            raise HarnessError(f"'{name}' is not a field; the field comes first, as in topic=category. {remedy}")


@lru_cache(maxsize=1024)
def field_name(column: str) -> str:
    """'Ground truth', 'ground-truth' and 'groundTruth' are all `ground_truth`."""
    return "_".join(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|-", " ", column).lower().split())


def look_up(row: Mapping[str, Any], name: str) -> tuple[str | None, Any]:
    """The row's own spelling of a column, and its value. A dotted name reaches into tables, as in 'meta.type'."""
    key = name if name in row else next((key for key in row if field_name(key) == field_name(name)), None)
    if key is not None:
        return key, row[key]
    head, dot, rest = name.partition(".")
    if dot and isinstance(row.get(head), dict):
        key, value = look_up(row[head], rest)
        return key and name, value
    return None, None


def resembles(column: str, value: object) -> str | None:
    """'evidence' or 'an answer', where a column's name and value both suggest it."""
    kind = _suggested_by(field_name(column))
    least = 4 if kind == "evidence" else 1
    return kind if kind and any(len(text.split(maxsplit=least)) >= least for text in texts_in(value)) else None


@lru_cache(maxsize=1024)
def _suggested_by(name: str) -> str | None:
    if name.startswith(("original_", "is_", "has_", "num_", "n_")) or name == "source":
        return None
    if name in ("text", "content", "body", "table"):
        return "evidence"
    return next((kind for kind, pattern in _LIKE_NAME.items() if pattern.search(name)), None)


def set_aside(extra: Mapping[str, Any]) -> dict[str, Any]:
    """The carried fields, with `original_` in front of each name that would be read or refused beside `messages`."""
    renamed: dict[str, Any] = {}
    for key, value in extra.items():
        name = field_name(key)
        read = ROLES.get(name) in ("turns", "input", "documents", "reasoning") or name in ANSWER_FIELDS
        if (read and name != "source") or resembles(key, value):
            key = f"original_{name}"
            while key in extra or key in renamed:
                key = f"original_{key}"
        renamed[key] = value
    return renamed


def texts_in(value: object) -> Iterator[str]:
    """Every string in a value, however it is nested."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, list | dict):
            pending += reversed(list(item.values()) if isinstance(item, dict) else item)


def is_blank(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def is_list_of(value: object, kind: type | tuple[type, ...]) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def first_of(table: Mapping[str, Any], names: Collection[str]) -> Any:
    return next((table[name] for name in names if table.get(name) is not None), None)


def as_text(value: object, name: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        raise RowError(f"`{name}` is not text. Write it as one string, or leave it out with --column ignore={name}.")
    return str(value)


def as_label(value: object, name: str) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return (as_text(value, name) or "").strip() or None


def as_strings(value: Any, name: str) -> tuple[str, ...]:
    value = decoded(value or [])
    if isinstance(value, str) and not value.lstrip().startswith(("['", '["')):
        value = [value] if name in WITHHELD else [item.strip() for item in re.split(r"[;|,\n]", value)]
    if value != [] and not is_list_of(value, str):
        raise RowError(f'`{name}` is not a list of strings. Write ["first", "second"].')
    return tuple(item for item in value if item.strip())


def decoded(value: Any) -> Any:
    """The list that a table's cell holds, as JSON, Python or numpy writes one; or else the value itself."""
    if not isinstance(value, str) or not (text := value.strip()).startswith("[") or not text.endswith("]"):
        return value
    for parse in (json.loads, _python_list):
        try:
            return parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return value


def _python_list(text: str) -> list[Any]:
    if _STRING_LIST.fullmatch(text):  # numpy writes no commas, and Python would join such strings into one.
        items = re.findall(_STRING, text, re.DOTALL)
        return [ast.literal_eval(item.replace("\r", "\\r").replace("\n", "\\n")) for item in items]
    if not re.match(r"\[[\[({]['\"]", text):
        raise ValueError(text)
    return list(json.loads(json.dumps(ast.literal_eval(re.sub(r"\}\n \{", "}, {", text)))))
