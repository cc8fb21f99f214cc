"""What an answer may rest on: a row's documents, a prompt's blocks, and what earlier turns and tools gave."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from harness.data.case import Message
from harness.data.rows.blocks import ENGLISH, Block, defuse, join_blocks, parse_blocks
from harness.data.rows.fields import RowError, as_label, first_of, is_blank, texts_in
from harness.scoring import header_end, read_documents

_ID_KEYS = ("id", "doc_id", "document_id", "chunk_id", "source_id")
_TEXT_KEYS = ("text", "content", "contents", "page_content", "passage", "passage_text", "snippet", "body", "sentences")
_RETRIEVAL_KEY = re.compile(r"score|distance|similarity|rank|embedding|vector|metadata|^type$|^is_|(?:^|_)idx?$")
_EXAMPLE = re.compile(r"\bexamples?\b|예시|예제", re.IGNORECASE)


def is_passage(item: object) -> bool:
    return isinstance(item, str) or (isinstance(item, dict) and first_of(item, _TEXT_KEYS) is not None)


def write_documents(value: Any, prompt: str, markers: Sequence[str]) -> tuple[str, bool]:
    """The text of a field's documents, and whether the prompt shows them already.

    The items of a list become `[ID] text`, numbered from 1 where they have no ids.
    """
    if isinstance(value, dict) and is_passage(value):
        value = _transposed(value)
    if not isinstance(value, list):
        text = json.dumps(value, ensure_ascii=False, indent=1) if isinstance(value, dict) else str(value)
        return text, text.strip() in prompt
    items = [(number, *_passage(item)) for number, item in enumerate(value, 1) if not is_blank(item)]
    headers = [name or text.lstrip()[: header_end(text.lstrip().partition("\n")[0])] for _, name, _, text in items]
    labelled = all(headers) and len(set(headers)) == len(headers)
    documents = []
    for number, name, heading, text in items:
        label = "" if labelled and not name else f"[{name or number}] "
        documents.append(label + defuse("\n".join([*heading, text]), markers))
    spans = [(at := prompt.find(text), at + len(text)) for *_, text in items]
    shown = all(start >= 0 for start, _ in spans)
    if shown and spans:
        as_shown = prompt[prompt.rfind("\n", 0, min(spans)[0]) + 1 : max(end for _, end in spans)]
        if _has_header(as_shown):
            return as_shown, True
    return "\n\n".join(documents), shown


def _has_header(text: str) -> bool:
    return bool(header_end(text.lstrip().partition("\n")[0]))


def _transposed(table: dict[str, Any]) -> list[Any]:
    """The documents of a table of equally long lists, as Arrow stores them. Any other table is one document."""
    if all(isinstance(column, list) for column in table.values()) and len(set(map(len, table.values()))) == 1:
        return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    return [table]


def _passage(item: Any) -> tuple[str | None, list[str], str]:
    """A document's id, the lines of its heading, and its text."""
    if not isinstance(item, dict):
        return None, [], " ".join(map(str.strip, texts_in(item))) or str(item)
    metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
    name = as_label(first_of(metadata | {k: v for k, v in item.items() if v is not None}, _ID_KEYS), "id")
    if not is_passage(item):
        return name, [], json.dumps(item, ensure_ascii=False)
    text_key = next(key for key in _TEXT_KEYS if item.get(key) is not None)
    heading = [
        str(value) if key == "title" else f"{key}: {value}"
        for key, value in item.items()
        if key != text_key and not is_blank(value) and not _RETRIEVAL_KEY.search(key)
    ]
    return name and name.strip("[]"), heading, _passage(item[text_key])[2]


def find_evidence(messages: Sequence[Message], markers: Sequence[str], documents: str = "", whole: bool = True) -> str:
    """A prompt's marked blocks, or else the row's documents, or else every turn that is not the assistant's.

    With `whole`, the results of tools and the evidence of earlier turns follow as further blocks.
    """
    blocks = parse_blocks(messages, markers)
    if not blocks and not documents:
        return "\n\n".join(turn["content"] for turn in messages if turn["role"] != "assistant")
    if blocks and not blocks[0].text:
        raise RowError(f"there is no evidence under {blocks[0].marker}. Put it there, or remove the marker.")
    if whole:
        return whole_evidence(messages, markers, blocks, documents)
    return join_blocks(blocks[0].text, [(block.marker, block.text) for block in blocks[1:]]) if blocks else documents


def whole_evidence(messages: Sequence[Message], markers: Sequence[str], blocks: Sequence[Block], documents: str) -> str:
    """The blocks, or without any the documents, followed by what tools and earlier turns gave."""
    others = [(block.marker, block.text) for block in blocks[1:]]
    if len(messages) > 1:
        earlier = _earlier_blocks(messages, markers, blocks) if blocks else _earlier_turns(messages, documents)
        held = {block.message for block in blocks}
        results = [turn["content"] for at, turn in enumerate(messages) if turn["role"] == "tool" and at not in held]
        others += [(ENGLISH[1], text) for text in dict.fromkeys([*earlier, *results])]
    return join_blocks(blocks[0].text if blocks else documents, others)


def _earlier_turns(messages: Sequence[Message], documents: str) -> list[str]:
    """What the user said before the turn that brought the documents."""
    said = [turn["content"] for turn in messages if turn["role"] == "user"]
    return said[: next((at for at, text in enumerate(said) if documents in text), 0)]


def _earlier_blocks(messages: Sequence[Message], markers: Sequence[str], last: Sequence[Block]) -> Iterator[str]:
    """The blocks of earlier turns, but not those of a worked example.

    An example is called one, or makes the same request as the last turn, or gives one of its ids to another text.
    """
    if any(_EXAMPLE.search(turn["content"]) for turn in messages if turn["role"] == "system"):
        return
    request, ids = _request(messages[last[0].message], last), _ids(last[0].text)
    for turn in messages[: last[0].message]:
        if turn["role"] == "user" and (blocks := parse_blocks([turn], markers)):
            asked = _request(turn, blocks)
            if asked != request and not _EXAMPLE.search(asked) and ids.isdisjoint(_ids(blocks[0].text)):
                yield from (block.text for block in blocks)


def _ids(text: str) -> set[str]:
    return {document.id for document in read_documents(text, ()) if document.id}


def _request(turn: Message, blocks: Sequence[Block]) -> str:
    """What a turn says around its blocks."""
    start, end = min(block.marker_start for block in blocks), max(block.end for block in blocks)
    return (turn["content"][:start] + turn["content"][end:]).strip()


def blank_withheld(evidence: str, withheld: Iterable[str]) -> str:
    """Overwrite the excluded and prohibited strings with spaces, but never a part of a longer number."""
    for text in sorted(withheld, key=len, reverse=True):
        before = r"(?<!\d)(?<!\d[.,])" if text[:1].isdigit() else ""
        after = r"(?![.,]?\d)" if text[-1:].isdigit() else ""
        evidence = re.sub(before + re.escape(text) + after, " " * len(text), evidence)
    return evidence
