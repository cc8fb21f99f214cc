"""The verifier as a reward for GRPO: a usable answer beats every other, and a fuller one beats a thinner one."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.api.fullness import Goal
from harness.data.case import Case
from harness.data.problems import Problems
from harness.data.rows.conversations import read_transcript
from harness.data.rows.fields import NAMES, check_columns, decoded, texts_in
from harness.data.rows.reasoning import close_reasoning, split_reasoning
from harness.data.rows.shapes import case_from_row
from harness.data.rows.tables import read_memory
from harness.data.score import score_case, task_of
from harness.errors import HarnessError
from harness.scoring import FAULTS, Score, Vocabulary, load_vocabulary

USABLE = 0.5
"""The least that a usable answer earns. The rest, up to 1, is for fullness."""
UNCONFIRMED = 0.45
"""For abstaining where no reference shows that to be right. By the request's words alone, a policy learns to refuse."""
ATTEMPT = 0.4
"""The most that an answer earns for its sound sentences, where it has a fault or is in the wrong form."""
PARTIAL = 0.25
"""The least for a true answer to a part of the request. It is more than any answer with a fault can earn."""

_NOT_COLUMNS = frozenset(("completion_ids", "environments", "finish_reason"))
"""The trainers' own lists, and what a row says about another answer than the completion."""
_ANSWER_TAG = re.compile(r"</?answer>")
"""mlx-lm-lora's default system prompt asks for these. Text outside them is judged too."""

_vocabulary = lru_cache(maxsize=4)(load_vocabulary)


def rewards(
    prompts: Sequence[Any],
    completions: Sequence[Any],
    fields: Mapping[str, Any],
    columns: Mapping[str, str],
    vocabularies: Sequence[Path],
) -> list[float | None]:
    """A reward for each completion. `fields` holds a list for each further column, and the trainer's own things."""
    check_columns(columns)
    if isinstance(prompts, str) or isinstance(completions, str):
        raise HarnessError("Give `prompts` and `completions` as lists, with one prompt for each completion.")
    lists = {name: v for name, v in fields.items() if isinstance(v, list | tuple) and name not in _NOT_COLUMNS}
    lists["prompt"] = list(prompts)
    if uneven := [name for name, values in lists.items() if len(values) != len(completions)]:
        raise HarnessError(f"`{uneven[0]}` has not one value for each of the {len(completions):,} completions.")
    problems = Problems()
    rows = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    read = list(read_memory(rows, "<batch>", problems))
    problems.raise_any()
    groups: dict[str, list[int]] = {}
    for (number, row), completion in zip(read, completions, strict=True):
        groups.setdefault(json.dumps([row, _texts(completion, "tool")]), []).append(number - 1)
    result: list[float | None] = [None] * len(completions)
    for key, places in groups.items():
        row, tool_results = json.loads(key)
        case = _case(dict(row), tool_results, columns, f"<batch>:{places[0] + 1}")
        if case.grounded:
            group = _Group(case, _vocabulary(tuple(vocabularies)))
            for at in places:
                result[at] = group.reward(_output(completions[at], row["prompt"]))
    return result


def _case(row: dict[str, Any], tool_results: Sequence[str], columns: Mapping[str, str], origin: str) -> Case:
    """The prompt is what the model saw. Whatever answer the row holds is the reference."""
    chats = [row.pop(name) for name in NAMES["turns"] if name in row and name not in columns.values()]
    if isinstance(row["prompt"], str) and (turns := read_transcript(row["prompt"])):
        row["prompt"] = turns
    prompt = decoded(row["prompt"])
    if isinstance(prompt, list) and prompt and isinstance(prompt[-1], dict) and prompt[-1].get("role") == "assistant":
        row["prompt"] = prompt = prompt[:-1]  # The opening of the completion, and no reference.
    if tool_results and isinstance(prompt, list):
        row["prompt"] = [*prompt, *({"role": "tool", "content": text} for text in tool_results)]
    case = case_from_row(row, origin, columns)
    reference = case.target
    if not reference and any(chats):
        reference = case_from_row({"messages": next(filter(None, chats))}, origin).target
    return replace(case, output=None, reference=_ANSWER_TAG.sub("", reference or "").strip() or None)


def _texts(completion: Any, role: str) -> list[str]:
    """What one role says in a completion, which is a text or a list of turns."""
    if not isinstance(completion, list | tuple | Mapping):
        return [completion or ""] * (role == "assistant")
    turns = [completion] if isinstance(completion, Mapping) else completion
    contents = [turn.get("content") or "" for turn in turns if turn.get("role", "assistant") == role]
    parts = (part for content in contents for part in (content if isinstance(content, list) else [content]))
    return [text for part in parts for text in texts_in(part.get("text") if isinstance(part, dict) else part)]


def _output(completion: Any, prompt: Any) -> str:
    """The text that a user would read, without the reasoning."""
    texts = _texts(completion, "assistant")
    if isinstance(prompt, str) and (closing := close_reasoning(prompt).strip()):
        texts = [text.partition(closing)[2] for text in texts]
    return _ANSWER_TAG.sub(" ", "\n\n".join(split_reasoning(text)[1] for text in texts)).strip()


class _Group:
    """The completions of one prompt."""

    def __init__(self, case: Case, vocabulary: Vocabulary) -> None:
        self._case, self._vocabulary = case, vocabulary
        self._goal = Goal(case, vocabulary)
        self._wanted = wanted = self._score(case.reference) if case.reference else None
        self._expects_no_abstention = bool(wanted and "?" in task_of(case).request and not self._has_abstention(wanted))

    def _score(self, output: str) -> Score:
        return score_case(replace(self._case, output=output), self._vocabulary)

    def reward(self, output: str) -> float:
        score = self._score(output)
        if score.outcome == "usable" and score.abstains and not self._case.reference:
            return UNCONFIRMED
        if score.outcome == "usable":
            return USABLE + (1 - USABLE) * self._fullness(output, score)
        if not score.faulty and score.reasons == ["partial"]:
            return PARTIAL + (ATTEMPT - PARTIAL) * self._fullness(output, score)
        is_attempt = score.answered and "repetition" not in score.reasons
        credit = ATTEMPT * self._fullness(output, score) / 2 ** len(score.reasons) if is_attempt else 0.0
        faults = sum(finding.kind in FAULTS for finding in score.findings)
        return credit - 0.5 * faults / (faults + 2)

    def _fullness(self, output: str, score: Score) -> float:
        """An answer to a question abstains where its reference does, or else "The notes do not say" is a free hedge."""
        if self._wanted and self._wanted.abstains:
            foreign = sum(each.foreign and each.asserts for each in score.statements)
            return 1 - foreign / len(score.statements) if self._has_abstention(score) else 0.0
        hedges = self._expects_no_abstention and self._has_abstention(score)
        return self._goal.fullness(output, score) / (2 if hedges else 1)

    def _has_abstention(self, score: Score) -> bool:
        return any(self._score(each.text).abstains for each in score.statements if not each.asserts)
