"""Find the evidence and computed blocks of a prompt, whatever else in it mentions their markers."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from harness.data.case import Message
from harness.scoring import header_end

ENGLISH = ("[evidence]", "[computed]")
KOREAN = ("[근거]", "[계산 결과]")

ALONE, LEADING, INLINE, MENTION = range(4)
"""How a marker stands, from the surest start of a block to a sentence that only talks about one."""

_DECORATION = " \t\r\u00a0\u3000\u200b\ufeff#*_:："
_REACH = 40
"""How far from a marker its line is examined, which keeps a long line of markers linear."""
_TALKS_ABOUT = re.compile(
    r"""["'`”’*]*(?:[.,;)/?!·](?!\d)|'s\b
      |[ ](?:and|or|blocks?|sections?|markers?|tags?|above|below|only|alone|is|are|to|as|holds?|contains?|must|should
            |provided|given|when|but|that)\b
      |[ ]?(?:에서?|의|[은는을를와과]|으?로|만)(?:[는도만을의]|부터)?(?![가-힣])
      |[이가도](?![가-힣])|[ ]?(?:블록|및[ ]|또는[ ]|밖의|외의|안의))""",
    re.VERBOSE,
)
_BRACKETED = re.compile(r"\[[^\[\]\n]{1,80}\]")
_ANSWER = r"(?:answers?|responses?|reports?|summary|reply|output)"
_DIRECTIVE = re.compile(
    rf"""[\s#*>(-]*+(?:(?:please|now|finally|also|then|important|note|again)\b[\s,:*]*+)*+(?:
        (?:remember|summari[sz]e|cite|rewrite|explain|describe)[ ,:]
      | (?:write|draft|respond|reply)[ ](?:an?|the|your|it|in|with|only|no|at|about|up|under|using|\d+)\b
      | answer[ ](?:in|with|the|only|using|briefly|concisely|from)\b
      | (?:use|return|output|include|give|report|state|quote|rely[ ]on)[ ](?:only|no|nothing)\b
          .{{0,40}}\b(?:evidence|notes|numbers?|figures?|facts|information|above|sources|documents|values|{_ANSWER})\b
      | (?:keep|limit|base|format|end|begin|start|make)[ ]
          (?:it\b(?!.*\d(?!.*\b(?:word|sentence|bullet|line|paragraph|character|point|token|page)s?\b))
            |(?:your|the)[ ]{_ANSWER}\b)
      | (?:do[ ]not|don['’]t|never)[ ](?:invent|make[ ]up|fabricate|guess|speculate|cite|write|mention|state)\b
      | (?:using|based[ ](?:only[ ])?on|from|given)[ ](?:only[ ])?the[ ](?:above|evidence|notes)\b
      | your[ ](?:{_ANSWER}|task)\b
      | the[ ](?:answer|response|summary)[ ](?:must|should)\b
      | (?:reminder|instructions?|task|question|질문|지시(?:[ ]?사항)?|요청)\**[ ]?[:：]
      | (?:{_ANSWER}|답변?|요약|보고서)\**[ ]?[:：][\s*]*$
      | .*\b(?:under|within|at[ ]most|no[ ]more[ ]than|not[ ]exceed|in|max(?:imum)?|limit):?[ ]
          \d+[ ](?:words|sentences|bullets?)\b
      | .*(?:작성|요약|정리|서술|설명|인용|답변?|기술|표기)
          (?:하세요|하십시오|하시오|하라|해라|할[ ]것|해[ ]?주세요|해[ ]?줘)
      | .*(?:쓰세요|쓰십시오|쓰시오|쓸[ ]것|(?:쓰지|지어내지|만들지|추측하지|작성하지)[ ](?:마|말))
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_ORDERS = re.compile(r"\b(?:use|rely|stick|must|should|do not|don't|never|nothing)\b|세요|시오|[할말] 것|마라", re.I)
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")


@dataclass(frozen=True, slots=True)
class Block:
    marker: str
    """The marker as the task spells it."""
    message: int
    """The index of the message that holds the block. The offsets index that message's content."""
    marker_start: int
    start: int
    end: int
    text: str


class _Mark(NamedTuple):
    message: int
    start: int
    end: int
    role: int
    """The position of the marker in the task's list: 0 is the evidence."""
    rank: int
    marker: str


def parse_blocks(messages: Sequence[Message], markers: Sequence[str] = ()) -> list[Block]:
    """The blocks of a prompt, evidence first, or none where it has no evidence marker."""
    marks = [mark for mark in _marks(messages, tuple(markers)) if mark.rank < MENTION]
    chosen = _choose(marks)
    blocks = []
    for mark in chosen:
        content = messages[mark.message]["content"]
        later = [other.start for other in chosen if other.message == mark.message and other.start > mark.start]
        body = content[mark.end : min(later, default=len(content))]
        body = body[: _before_closing(body, mark.role, tuple(markers))]
        start = mark.end + len(body) - len(body.lstrip())
        text = body.strip()
        blocks.append(Block(mark.marker, mark.message, mark.start, start, start + len(text), text))
    return blocks


def join_blocks(documents: str, others: Iterable[tuple[str, str]]) -> str:
    """The evidence as the scorer reads it: the documents, then each further block's text under a bracketed marker."""
    parts = [documents]
    for marker, text in others:
        if text:
            parts += [marker if _BRACKETED.fullmatch(marker) else ENGLISH[1], text]
    return "\n".join(parts)


def defuse(text: str, markers: Sequence[str] = ()) -> str:
    """Quote every marker that begins a line, so that the text can go inside a block without starting another."""
    pieces, done = [], 0
    pattern, _ = _patterns(tuple(markers))
    for mark in _marks([{"role": "user", "content": text}], tuple(markers)):
        if mark.rank <= LEADING and (found := pattern.search(text, mark.start)):
            pieces += [text[done : found.start()], f'"{found[0]}"']
            done = found.end()
    return "".join([*pieces, text[done:]])


@lru_cache(maxsize=64)
def _patterns(markers: tuple[str, ...]) -> tuple[re.Pattern[str], list[tuple[int, str]]]:
    """One pattern with a group for each marker, and each group's role and marker."""
    named = [pair for group in ([markers] if markers else [ENGLISH, KOREAN]) for pair in enumerate(group)]
    named.sort(key=lambda pair: -len(pair[1]))
    groups = (
        "|".join(r"\s?".join(map(re.escape, unicodedata.normalize(form, marker).split())) for form in ("NFC", "NFD"))
        for _, marker in named
    )
    return re.compile("|".join(f"({group})" for group in groups), re.IGNORECASE), named


def _marks(messages: Sequence[Message], markers: tuple[str, ...]) -> Iterator[_Mark]:
    pattern, named = _patterns(markers)
    for index, message in enumerate(messages):
        text = message["content"]
        for found in pattern.finditer(text) if message["role"] != "assistant" else ():
            start, end = found.span()
            before = text[max(0, start - _REACH) : start].rpartition("\n")[2]
            after = text[end : end + _REACH].partition("\n")[0]
            leads = not before.strip(_DECORATION) and len(before) < _REACH
            if leads and not after.strip(_DECORATION) and len(after) < _REACH:
                rank, end = ALONE, end + len(after)
            elif _TALKS_ABOUT.match(unicodedata.normalize("NFC", after)) or (
                before.rstrip()[-1:].isalpha() and len(text) - end < _REACH and not text[end:].strip()
            ):
                rank = MENTION
            else:
                rank, end = LEADING if leads else INLINE, end + after.startswith(":")
            if rank == INLINE and message["role"] == "system":
                rank = MENTION
            role, marker = named[(found.lastindex or 1) - 1]
            yield _Mark(index, start - len(before) * leads, end, role, rank, marker)


def _last_of_best(marks: Sequence[_Mark]) -> _Mark:
    """The last marker of the surest rank. A later turn with a marker at the start of a line comes first."""
    return min(reversed(marks), key=lambda mark: (mark.rank > LEADING, -mark.message, mark.rank))


def _choose(marks: Sequence[_Mark]) -> list[_Mark]:
    """The marker of the evidence, and those of the blocks that go with it and not with a worked example."""
    candidates = [mark for mark in marks if mark.role == 0]
    if not candidates:
        return []
    evidence = _last_of_best(candidates)
    peers = [mark for mark in marks if mark.rank <= max(evidence.rank, LEADING)]
    earlier = [mark for mark in candidates if mark < evidence and mark.rank <= evidence.rank]
    chosen = [evidence]
    for role in sorted({mark.role for mark in peers} - {0}):
        own = [mark for mark in peers if mark.role == role]
        if earlier:
            comes_first = own[0] < earlier[0]
            own = [mark for mark in own if mark > (earlier[-1] if comes_first else evidence)]
        own = [mark for mark in own if mark > evidence or mark.rank <= evidence.rank]
        if own:
            chosen.append(_last_of_best(own))
    return chosen


def _before_closing(body: str, role: int, markers: tuple[str, ...]) -> int:
    """Where a block's text ends: before the trailing paragraphs and lines that tell the model what to do."""
    pattern, _ = _patterns(markers)

    def directs(line: str) -> bool:
        line = unicodedata.normalize("NFC", line[:400].strip())
        if header_end(line) and not pattern.match(line):
            return False
        return bool(_DIRECTIVE.match(line) or (pattern.search(line) and _ORDERS.search(line)))

    lines = list(re.finditer(r"[^\n]+", body))
    lines = [line for line in lines if not line[0].isspace()]
    end, only_items = len(body), True
    for index in reversed(range(len(lines))):
        line = lines[index]
        opens = body.count("\n", lines[index - 1].end() if index else 0, line.start()) > 1
        if (header_end(line[0]) and not pattern.match(line[0])) or (index == 0 and not opens):
            break
        is_prose = role > 0 and opens and index > 0 and not re.search(r"[:：=|]|^\s*[-*•]", line[0])
        if (directs(line[0]) and (opens or only_items)) or (is_prose and not re.search(r"\d", line[0])):
            end, only_items = line.start(), True
        elif not _LIST_ITEM.match(line[0]):
            if opens:
                break
            only_items = False
    return end
