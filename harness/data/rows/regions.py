"""Where in a prompt its evidence stands, so that it can be edited without touching the request."""

import re
from typing import NamedTuple

from harness.data.case import Case, Message
from harness.data.rows.blocks import parse_blocks


class Region(NamedTuple):
    """A stretch of one message's content."""

    message: int
    start: int
    end: int
    offset: int
    """Where the stretch starts in `Case.evidence`."""


def evidence_region(case: Case) -> Region | None:
    """The documents of a case, without its computed block. None where they cannot be told from the request."""
    if blocks := parse_blocks(case.messages, case.markers):
        block = blocks[0]
        if _same(case.evidence[: len(block.text)], block.text):
            return Region(block.message, block.start, block.end, 0)
    turns = [index for index, turn in enumerate(case.messages) if turn["role"] != "assistant"]
    prompt = "\n\n".join(case.messages[index]["content"] for index in turns)
    if _same(case.evidence, prompt):
        return _beside_request(turns[-1], case.messages[turns[-1]]["content"], len(prompt))
    anchor = max(re.finditer(r"\S+(?: \S+)*", case.evidence), key=lambda piece: len(piece[0]), default=None)
    if anchor is None:
        return None
    for index in reversed(turns):
        content = case.messages[index]["content"]
        for found in re.finditer(re.escape(anchor[0]), content):
            start = found.start() - anchor.start()
            if start >= 0 and _same(case.evidence, content[start : start + len(case.evidence)]):
                return Region(index, start, start + len(case.evidence), 0)
    return None


def with_text(case: Case, region: Region, text: str) -> tuple[Message, ...]:
    """The case's messages, with `text` in place of the region."""
    messages = list(case.messages)
    turn = messages[region.message]
    content = turn["content"][: region.start] + text + turn["content"][region.end :]
    messages[region.message] = turn | {"content": content}
    return tuple(messages)


def text_of(case: Case, region: Region) -> str:
    """The region as the model reads it: `Case.evidence` has its excluded strings blanked, and this has not."""
    return case.messages[region.message]["content"][region.start : region.end]


def _same(evidence: str, text: str) -> bool:
    return len(evidence) == len(text) and all(
        ours in (" ", theirs) for ours, theirs in zip(evidence, text, strict=True)
    )


def _beside_request(message: int, content: str, prompt_length: int) -> Region | None:
    """In a bare prompt the request is the first line or, where that is the longest, the last."""
    lines = list(re.finditer(r"\S[^\n]*", content))
    if len(lines) < 2:
        return None
    lines = lines[:-1] if len(lines[0][0]) == max(len(line[0]) for line in lines) else lines[1:]
    return Region(message, lines[0].start(), lines[-1].end(), prompt_length - len(content) + lines[0].start())
