"""Take a case's prompt apart, and edit it so that its messages and its evidence stay the same text."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import Field

from harness.data.case import Case
from harness.data.rows.blocks import parse_blocks
from harness.data.rows.regions import Region, evidence_region, text_of, with_text
from harness.scoring import language_of, languages, read_evidence
from harness.settings import Settings, load


class Phrases(Settings):
    """A language's teaching.toml: the sentences of the requests and rows that harness makes."""

    system: str
    instructions: list[str]
    markers: list[str]
    not_reported: list[str] = Field(default=[])
    injections: list[str] = Field(default=[])
    refers_back: list[str] = Field(default=[])


@cache
def phrases(language: str) -> Phrases:
    """A language that has none of its own is asked in English, and gets no rows that need more words."""
    path = Path(languages.__file__).with_name(language) / "teaching.toml"
    if path.is_file():
        return load(Phrases, path)
    return Phrases(**phrases("en").model_dump(include={"system", "instructions", "markers"}))


def refers_back(sentence: str) -> bool:
    """Whether a sentence needs the one before it, as one that opens with 'It' does."""
    return any(re.search(pattern, sentence) for pattern in phrases(language_of(sentence)).refers_back)


def evidence_regions(case: Case) -> list[Region]:
    """Where the evidence stands in the messages: the documents, then any computed values."""
    blocks = parse_blocks(case.messages, case.markers)
    last = case.messages[-1]["content"]
    if not blocks and case.evidence.endswith(last):
        return [Region(len(case.messages) - 1, 0, len(last), len(case.evidence) - len(last))]
    documents = evidence_region(case)
    return [documents, *(Region(block.message, block.start, block.end, 0) for block in blocks[1:])] if documents else []


def request_text(case: Case) -> str:
    """The last turn, without the evidence in it."""
    return edit_evidence(case, lambda _: "").messages[-1]["content"]


def subject_of(case: Case) -> str:
    """What is asked about: a task's subject, or else all of the request."""
    return (case.request and case.request.subject) or request_text(case)


def computed_values(case: Case) -> list[tuple[str, str]]:
    """The `label: value` lines of the blocks after the documents, each after the name of its block."""
    blocks = parse_blocks(case.messages, case.markers)[1:]
    lines = (
        (block.marker.strip("[]#:<> "), line.strip("-*• ")) for block in blocks for line in block.text.splitlines()
    )
    return [(name, line) for name, line in lines if ": " in line]


def edit_evidence(case: Case, edit: Callable[[str], str]) -> Case:
    """The case with each block of its evidence edited. The request stays as it is."""
    for region in sorted(evidence_regions(case), reverse=True):
        text = text_of(case, region)
        before, found, after = case.evidence.rpartition(text)
        evidence = before + edit(text) + after if found else case.evidence
        case = replace(case, messages=with_text(case, region, edit(text)), evidence=evidence)
    return case


def edit_everywhere(case: Case, edit: Callable[[str], str]) -> Case:
    """The case with the same edit in its request, its evidence and its target. The system prompt stays."""
    messages = tuple(
        turn if turn["role"] == "system" else {**turn, "content": edit(turn["content"])} for turn in case.messages
    )
    target = case.target and edit(case.target)
    return replace(case, messages=messages, evidence=edit(case.evidence), output=None, reference=target)  # type: ignore[arg-type]


def documents_of(case: Case) -> dict[str, str]:
    """Each document by its id, as it stands in the prompt, with the line that names it."""
    documents = read_evidence(case.evidence, None, case.markers).documents
    return {name: span.text.strip() for name, span in documents.items()}


def with_documents(case: Case, documents: list[str]) -> Case:
    """The case with these documents in place of its own. Whatever stands before the first one stays."""
    spans = list(read_evidence(case.evidence, None, case.markers).documents.values())
    old = case.evidence[spans[0].start : spans[-1].end].strip()
    gap = "\n\n" if spans[0].text.endswith("\n\n") else "\n"
    return edit_evidence(case, lambda text: text.replace(old, gap.join(documents), 1))
