"""The citations of an answer: one grammar, in which a marker is whatever wraps a name that is meant as a document's."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from harness.scoring.languages import any_of
from harness.scoring.languages.en import MONTHS
from harness.scoring.parse.documents import AUTHOR_YEAR, LABEL, NUMBERED, Documents, documents_of, shape
from harness.scoring.parse.text import SUPERSCRIPTS, fold, lines
from harness.scoring.parse.words import matches_at, starts_of

_CITING = rf"(?:{LABEL}|{any_of('citing_words')})"
_CODE = r"[^\W\d_][\w./#:-]{0,40}(?<=[0-9])[a-z]?+"
_RAISED = "[⁰¹²³⁴-⁹]{1,3}"
_WRAPPERS = (
    r"(?:\[\[(?P<wiki>[^\[\]\n]{1,200}+)\]\]|\[(?P<square>[^\[\]\n]{1,200}+)\])"
    r'(?P<link>\((?![A-Z][a-z]+ )[^()\s]{1,300}+(?: "[^"\n]{0,80}")?\))?',
    r"<(?:sup|cite|ref|citation|source|doc)\w{0,5}>[\[(]?(?P<tag>[^<>\n\])]{1,200}+)[\])]?</\w{3,12}>",
    r"""<(?:cite|ref|citation|source|doc)\w{0,5} \w{1,12}=["']?(?P<attribute>[^<>"'\n]{1,200}?)["']? ?/?>""",
    r"\\cite[pt]?\{(?P<tex>[^{}\n]{1,200}+)\}",
    r"##(?P<hashes>[0-9]{1,4})\$\$",
    r"(?:(?<=[^\W\d_]{3})|(?<=[^\x00-\u2fff]|[.,;%)\"])|(?<=[a-z] ))(?:⁽|\$?\^\{?(?=[0-9]))?"
    rf"(?P<raised>{_RAISED}(?:[,˒⁻ ]{_RAISED}){{0,8}}|(?<=[\^{{])[0-9]{{1,3}}(?:,[0-9]{{1,2}}){{0,8}}(?![0-9]))"
    r"[⁾}^]?\$?(?![A-Z][a-z]?\b-)",
    r"\((?P<round>[^()\[\]\n]{1,200}+)\)",
    r"[<{«「〈]{1,2}(?P<other>[^<>{}«»「」〈〉\n]{1,80}+)[>}»」〉]{1,2}",
    rf"[\[(](?P<unclosed>(?:(?i:{_CITING})[ :]{{1,2}})?(?:{_CODE}|(?<=\[)[0-9]{{1,3}}(?![.,]?\w))"
    r"|(?<=\[)\[?[^\W\d][^\[\]\n.]{1,80}+(?=\.?$))(?:[)}\]]|(?![^\[\]\n]{0,200}+\])(?![^()\n]{0,200}+\))|(?=\. ))",
)
_MARKER = re.compile("|".join(_WRAPPERS), re.MULTILINE)
_OPENS = re.compile(r"[\[<\\#({«「〈⁽^$⁰¹²³⁴-⁹]")
_ONE = r"[0-9]{1,3}(?![0-9]|[.,][0-9])"
_AND = rf"(?:, |,? {any_of('conjunctions')} )"
_NAME = rf"(?:(?i:{LABEL})[ #]{{0,2}}{_ONE}(?:(?:, {_ONE}){{0,8}},? {any_of('conjunctions')} {_ONE})?|{_CODE})"
_NAME = rf"{_NAME}(?:{_AND}{_NAME}){{0,8}}"
_RUNNING = re.compile(
    rf"\b(?i:{any_of('attribution_before')})(?P<led>{_NAME})|\b(?P<followed>{_NAME})(?={any_of('attribution_after')}|\])"
    rf"|(?<= )(?P<last>{_CODE})(?=\.?$|\. )"
    rf"|(?:^|(?<=[.!?] ))[—-]? ?(?i:{LABEL}) ?: ?(?P<listed>[^\n\[\]():]{{1,80}}?)\.?$",
    re.MULTILINE,
)
_MAY_RUN = re.compile(rf"[0-9](?:(?<=[^\W\d].)|(?<=[-_#].))|{LABEL}(?: ?:|[ #]{{0,2}}[0-9])")
_AUTHOR_BEFORE = re.compile(r"[^\W\d_][\w'-]*(?: (?:et al\.?|(?:and|&) [^\W\d]+|외|등))?(?:'s)? ?$")
_SAID = re.compile(rf"(?i) *(?:[\^@]|{_CITING}\.? ?[:=] ?|(?P<weak>{_CITING}\.? ))")
_SEPARATOR = re.compile(
    rf" ?(?:[,;·˒]|(?<=[0-9])/(?=[A-Z])|\] ?\[| {any_of('conjunctions')} )(?: ?{any_of('conjunctions')} )? ?"
)
_LOCATOR = re.compile(rf"(?i)(?:^|[ ,:]+){any_of('locators')}$")
_ID = re.compile(rf"{_CODE}|(?=.*[0-9])[^\W\d][\w./#:-]*|[A-Z]{{2,}}[-_][A-Z_-]+|[\w/-]+\.(?:md|txt|pdf|html?|docx?)")
_CAPITAL_CODE = re.compile("[A-Z]+-[0-9]+")
_RANGE = re.compile(r"([0-9]{1,2}) ?[-~] ?([0-9]{1,2})")
_ASIDE = re.compile(rf"(?i){any_of('asides')}|.|\W+")
_MEASURE = re.compile(r"[%=<>±$€£₩]|[0-9][.,][0-9]|^[-+]?[0-9]{1,3}(?![0-9])|^(?:[A-Z]{1,4}|[a-z]+)[ ,:]+-?[0-9]")
_INTERVAL = re.compile(r"(?i)(?:\bCI|IQR|range|interval|구간|범위)[ :=,]{0,3}$")
_BASE = re.compile(r"(?:(?<![0-9,.])(?:10|[0-9])|\b[a-zA-Z]{1,2})$")
"""What a raised number is the exponent of."""
_CLOSES = re.compile(r" ?(?:[.;!?\[\n]|$)")
_QUOTATION = re.compile(r'"([^"\n]{8,600})"|「([^」\n]{4,600})」')
_ALWAYS = ("wiki", "tag", "attribute", "tex", "hashes")


class Citation(NamedTuple):
    name: str
    """What the answer calls the document."""
    document: str | None
    """The supplied id that this stands for."""
    start: int
    end: int
    marker: tuple[int, int]
    """The span of its brackets, which other citations may share."""
    running: bool = False
    """Whether it is part of its sentence, as in 'Source 2 says'."""


def read_citations(text: str, documents: Documents | None) -> list[Citation]:
    """What a folded answer cites, whether or not it was supplied. With no `documents`, any likely id counts."""
    known = documents or documents_of("")
    found = [
        each
        for match in matches_at(_MARKER, text, starts_of(_OPENS, text))
        for each in _in_marker(match, known, documents is None)
    ]
    if known.by_id:
        taken = {at for each in found for at in range(*each.marker)}
        found += [each for each in _in_running_text(text, known) if each.start not in taken]
    return sorted(found, key=lambda citation: citation.start)


def _names(content: str, start: int, known: Documents) -> list[tuple[str, int, int]]:
    """The names in a marker with their spans: labels and pages taken off, and ranges spelled out."""
    cuts = [(0, 0), *(separator.span() for separator in _SEPARATOR.finditer(content)), (len(content), 0)]
    found, at = [], 0
    while at < len(cuts) - 1:
        # A separator may be part of a name: 'Plans and limits', 'Okafor, 2018'.
        joined = (
            (to, _bare(content[cuts[at][1] : cuts[to][0]].strip(), known))
            for to in range(min(len(cuts) - 1, at + 5), at + 1, -1)
        )
        whole = (to for to, name in joined if known.resolve(name) or AUTHOR_YEAR.fullmatch(name))
        to = next(whole, at + 1)
        part, at = content[cuts[at][1] : cuts[to][0]], to
        end = start + cuts[to][0]
        name, span = _bare(part.strip(), known), (end - len(part.lstrip()), end - len(part) + len(part.rstrip()))
        ends = None if known.resolve(name) else _RANGE.fullmatch(name)
        if ends and int(ends[1]) < int(ends[2]):
            found += [(str(number), *span) for number in range(int(ends[1]), int(ends[2]) + 1)]
        elif name:
            found.append((name, *span))
    titles = [name for name, _, _ in found if not (known.resolve(name) or re.search("[0-9]", name))]
    return [(_bare(content.strip(), known), start, start + len(content))] if len(titles) == len(found) > 1 else found


def _bare(name: str, known: Documents) -> str:
    """The first of a name's ever shorter forms that resolves, or else the name without its label."""
    place, dagger, file = name.partition("†")
    if dagger:
        return file if known.resolve(file) and not known.resolve(place) else place.rpartition(":")[2]
    said = _SAID.match(name)
    short = _LOCATOR.sub("", name[said.end() :] if said else name).strip("\"' ^_")
    forms = (name, short, short.partition("|")[0], re.split("[|^]|#(?![0-9]+$)", short)[0], short.partition(": ")[0])
    return next((form for form in forms if form and known.resolve(form)), short)


def _in_marker(match: re.Match[str], known: Documents, anything: bool) -> Iterator[Citation]:
    kind = next(kind for kind, content in match.groupdict().items() if content)
    content, span = match[kind].lstrip("["), match.span()
    if known.is_block(match[0]):
        return
    if kind in ("round", "other") and not (known.by_id or ":" in content or "et al" in content):
        return
    start = match.end(kind) - len(content)
    if kind == "raised":
        content = content.translate(SUPERSCRIPTS).replace(" ", ",")
    if (
        kind == "round"
        and len(content) < 6
        and (author := _AUTHOR_BEFORE.search(match.string, max(0, start - 60), span[0]))
    ):
        name = author[0].strip().removesuffix("'s") + " " + content
        if AUTHOR_YEAR.fullmatch(name) and (known.resolve(name) or _is_paper(name, known)):
            yield Citation(name, known.resolve(name), author.start(), span[1], (author.start(), span[1]), running=True)
            return
    names = _names(content, start, known)
    if match["link"] and len(names) == 1 and not known.resolve(names[0][0]) and known.resolve(match["link"][1:-1]):
        names = [(match["link"][1:-1], *span)]
    if names and _cites(match, kind, [name for name, _, _ in names], known, anything):
        for name, *own in names:
            first, last = span if len(names) == 1 else own
            yield Citation(name, known.resolve(name) if kind != "unclosed" else None, first, last, span)


def _cites(match: re.Match[str], kind: str, names: list[str], known: Documents, anything: bool) -> bool:
    """Whether a marker holds ids, and not an interval, an exponent, a remark, a checkbox or an isotope."""
    text, content, (start, end) = match.string, match[kind].strip(), match.span()
    before, closes = text[max(0, start - 40) : start], bool(_CLOSES.match(text, end))
    resolved = [known.resolve(name) for name in names]
    said = _SAID.match(content)
    labelled = "†" in content or bool(said and not said["weak"] and not _ASIDE.fullmatch(content))
    if (
        not labelled
        and all(name.isdecimal() for name in names)
        and not (said or (NUMBERED.fullmatch(content) and not content[0].isdigit()))
    ):
        return _cites_numbers(kind, names, before, closes, known, any(resolved))
    if any(resolved) and (kind in ("square", *_ALWAYS) or labelled or all(resolved)):
        return True
    if _is_copied(match, before, known):
        return False
    if kind in _ALWAYS:
        return kind != "tag" or not match[0].startswith("<sup") or bool(_ID.fullmatch(content))
    numbered = all(NUMBERED.fullmatch(name) for name in names)
    if labelled:
        return bool(known.by_id) or numbered or all(map(_ID.fullmatch, names))
    if all(_is_paper(name, known) for name in names) or (numbered and (known.numbered or kind == "square")):
        return True
    coded = all(map(_ID.fullmatch, names)) and not text.startswith("-", end)
    if kind != "square" and not (kind == "unclosed" and match[0][0] == "["):
        loose = closes and any(map(_CAPITAL_CODE.fullmatch, islice(known.by_id, 8)))
        alike = all(shape(name) in known.shapes or (loose and _CAPITAL_CODE.fullmatch(name)) for name in names)
        return coded and alike and not any(known.mentions(name) for name in names if not known.resolve(name))
    if coded or all(
        shape(name) in known.shapes or known.nearest(name, 0.8) or AUTHOR_YEAR.fullmatch(name) for name in names
    ):
        return True
    measure = _MEASURE.search(content) and not (known.titled and re.match("[A-Z][a-z]{3}[^%=]*$", content))
    heading = not before.rpartition("\n")[2].strip(" #*->") and not (
        known.titled and re.match(r" \w", text[end : end + 2])
    )
    if _ASIDE.fullmatch(content) or measure or heading:
        return False
    if known.by_id and closes and not match["link"] and re.fullmatch(_CITING, content):
        return True
    if known.titled or anything:
        return (closes or not content[0].islower()) and not (match["link"] and content[0].islower())
    return bool(known.by_id) and closes and not content[0].islower() and not match["link"]


def _cites_numbers(kind: str, names: list[str], before: str, closes: bool, known: Documents, resolves: bool) -> bool:
    """Bare numbers: in square brackets they cite unless they are an interval or a year; elsewhere it takes more."""
    if any(len(name) > 3 and not known.resolve(name) for name in names):
        return False
    if kind in ("square", "unclosed"):
        interval = len(names) > 1 and bool(known.by_id) and not known.numbered
        return not (interval or _INTERVAL.search(before))
    if kind in ("tag", "raised"):
        return not _BASE.search(before) and (known.numbered or bool(before[-1:] in ".,"))
    if kind in _ALWAYS:
        return True
    return (
        known.numbered
        and closes
        and bool(re.search(r"[0-9][^\n(]*[^\W\d] ?$", before))
        and (resolves or len(names[0]) < 2)
    )


def _is_copied(match: re.Match[str], before: str, known: Documents) -> bool:
    """Whether the evidence has these brackets after the same word, as it may have a link or a remark."""
    word = before.rstrip().rpartition(" ")[2] + before[len(before.rstrip()) :]
    alone = not known.by_id or match[0][0] == "(" or match["link"]
    return ("" if alone else word.lower()) + match[0].lower() in known.lowered


def _is_paper(name: str, known: Documents) -> bool:
    """Whether an author and a year are meant as a source: such are the ids, or the evidence lacks the author."""
    paper = AUTHOR_YEAR.fullmatch(name)
    if not paper or name[0].islower() or paper[1] in MONTHS.split():
        return False
    return known.papers or ("et al" in name and not known.mentions(paper[1]))


def _in_running_text(text: str, known: Documents) -> Iterator[Citation]:
    """'According to Source 2', 'K-1 says', a lone closing bracket, or a closing line 'Sources: K-1, K-2'."""
    lowered = text.lower()
    likely = [line for line in lines(text) if len(lowered) != len(text) or _MAY_RUN.search(lowered, *line)]
    for match in (match for line in likely for match in _RUNNING.finditer(text, *line)):
        kind = match.lastgroup or 0
        names = _names(match[kind], match.start(kind), known)
        broken = text.startswith("]", match.end())
        marker = (match.start(), match.end(kind)) if kind == "listed" else (match.start(kind), match.end() + broken)
        for name, start, end in names:
            document = known.resolve(name)
            alike = shape(name) in known.shapes or (known.numbered and NUMBERED.fullmatch(name))
            alike = alike or (kind == "listed" and _ID.fullmatch(name))
            if (document and kind != "last") or (not document and alike and not known.mentions(match[kind])):
                running = kind != "listed" and not broken
                yield Citation(name, None if broken else document, start, end + broken, marker, running)


def find_citations(text: str, evidence: str | None = None, markers: Sequence[str] = ()) -> list[Citation]:
    """The citations of a text, resolved against the evidence. Offsets index the text as given."""
    plain = fold(text)
    found = read_citations(plain.text, None if evidence is None else documents_of(evidence, tuple(markers)))
    spans = ((each, plain.span(each.start, each.end), plain.span(*each.marker)) for each in found)
    return [each._replace(start=own.start, end=own.end, marker=(whole.start, whole.end)) for each, own, whole in spans]


def strip_citations(text: str, evidence: str | None = None, markers: Sequence[str] = ()) -> str:
    """The text without its markers and the spaces before them. An id that is part of a sentence stays."""
    pieces, done = [], 0
    for start, end in dict.fromkeys(
        each.marker for each in find_citations(text, evidence, markers) if not each.running
    ):
        pieces.append(text[done:start].rstrip(" "))
        done = end
    return "".join(pieces) + text[done:]


def quotations(sentence: str) -> list[str]:
    return [match[1] or match[2] for match in _QUOTATION.finditer(sentence)]
