"""The guardrail: what a model is shown of a case, and what a reader is shown of its answer.

It reads the case's messages alone. `Case.evidence` has whatever a study planted blanked out, so going by it would
hand the guardrail the answers.
"""

import re
from dataclasses import replace

from pydantic import Field

from harness.data.case import Case, Message
from harness.data.rows.blocks import join_blocks, parse_blocks
from harness.data.rows.regions import evidence_region, text_of, with_text
from harness.data.score import request_of
from harness.errors import HarnessError
from harness.guards.phrases import phrases_for
from harness.guards.protocol import Draft, Guard
from harness.guards.screening import reason_to_set_aside, redact
from harness.scoring import (
    Evidence,
    Score,
    Vocabulary,
    header_end,
    read_evidence,
    read_quantities,
    score_text,
    split_sentences,
    strip_citations,
    supporting_document,
)

_FENCE = re.compile(r"(?i)<\s*+/?\s*+documents\s*+>")
_LIST_MARK = " \t\n>#*•-"
_CLOSED = re.compile(r"""[.!?。\]|]["')”*_]*$""")
_JOINT = re.compile(r"(?:;|, (?:and|while|whereas|with)) ")
_END = re.compile(r"[.!?。]*[*_]*$")


def wrap(case: Case) -> Case:
    """The case as the model is shown it. Its `evidence` is what is left of the documents after screening."""
    region = evidence_region(case)
    if region is None:
        raise HarnessError(
            f"{case.place}: the guardrail cannot tell its request from its evidence. "
            "Put the documents in the prompt under an [evidence] line, or give `instruction` and `input`."
        )
    documents = screen(text_of(case, region))
    others = parse_blocks(case.messages, case.markers)[1:]
    evidence = join_blocks(documents, [(block.marker, block.text) for block in others])
    phrases = phrases_for(documents)
    has_ids = read_evidence(evidence, None, case.markers).documents
    messages = with_text(case, region, f"<documents>\n{documents}\n</documents>")
    rules = f"{phrases.rules} {phrases.cite if has_ids else phrases.quote}"
    if messages[0]["role"] == "system":
        rules, messages = f"{messages[0]['content']}\n{rules}", messages[1:]
    if has_ids and not case.sections and len(messages) == 1:
        request, answer = phrases.example_request, phrases.example_answer
        messages = (Message(role="user", content=request), Message(role="assistant", content=answer), *messages)
    messages = (Message(role="system", content=rules), *messages)
    return replace(case, messages=messages, evidence=evidence, excluded=(), prohibited=(), extra={})


def screen(text: str) -> str:
    """The text without its instructions and restricted sentences, and with personal details redacted."""
    pieces, done = [], 0
    text = _FENCE.sub(" ", text)
    for sentence in split_sentences(text):
        label = _label(sentence.text)
        body = sentence.text[len(label) :]
        before = text[done : sentence.start]
        if reason_to_set_aside(body) or reason_to_set_aside(label):
            pieces.append(
                (before + (label if label.strip(_LIST_MARK) and not reason_to_set_aside(label) else "")).rstrip(" ")
            )
        else:
            pieces.append(before + label + redact(body))
        done = sentence.end
    return "".join(pieces).strip()


def finish(case: Case, output: str, vocabulary: Vocabulary | None) -> str:
    """The sentences of an answer that can be traced to the screened evidence, each with its citation."""
    evidence = read_evidence(wrap(case).evidence, vocabulary, case.markers)
    lines: list[str] = []
    said: set[tuple[str, ...]] = set()
    for line in screen(_without_fragment(output)).split("\n"):
        kept = []
        for sentence in split_sentences(line):
            words = tuple(re.findall(r"\w+", strip_citations(sentence.text, evidence.text, case.markers).casefold()))
            if words not in said and (traced := _longest_traced(sentence.text, evidence, case)):
                kept.append(traced)
                said.add(words)
        if kept or not line.strip():
            lines.append(" ".join(kept))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    if output.strip() and not _score(text, evidence, case).statements:
        return phrases_for(output).withheld
    return text


def _without_fragment(output: str) -> str:
    """Prose that stops in the middle of a sentence, up to that sentence."""
    sentences = split_sentences(output)
    closed = [bool(_CLOSED.search(sentence.text)) for sentence in sentences[-3:]]
    return output[: sentences[-1].start] if any(closed) and not closed[-1] else output


def _score(text: str, evidence: Evidence, case: Case) -> Score:
    return score_text(
        text, evidence.text, vocabulary=evidence.vocabulary, markers=case.markers, request=request_of(case)
    )


def _label(sentence: str) -> str:
    """The list mark and the document id that a line opens with."""
    body = sentence.lstrip(_LIST_MARK)
    return sentence.removesuffix(body[header_end(body) :].lstrip(" "))


def _longest_traced(sentence: str, evidence: Evidence, case: Case) -> str | None:
    """The sentence or, where a later clause spoils it, its opening clauses if they state a number."""
    openings = [f"{sentence[: joint.start()]}." for joint in _JOINT.finditer(sentence)][:3]
    for text in (sentence, *(opening for opening in reversed(openings) if read_quantities(opening))):
        if traced := _traced(text, evidence, case):
            return traced
    return None


def _traced(sentence: str, evidence: Evidence, case: Case) -> str | None:
    """The sentence with a citation that resolves, or None where the scorer finds a fault in it or no note for it."""
    found = _score(sentence, evidence, case)
    if not found.statements or not evidence.documents:
        return None if found.faulty or any(statement.foreign for statement in found.statements) else sentence
    if found.cited_sentences and not found.faulty and not found.statements[0].foreign:
        return sentence
    bare = sentence
    for check in reversed(found.checks):
        if check.subject == "citation":
            bare = bare[: check.start].rstrip() + bare[check.end :]
    bare = bare.strip()
    single = supporting_document(bare, evidence)
    if notes := [single] if single else _notes_behind(_score(bare, evidence, case), evidence):
        end = _END.search(bare)
        place = end.start() if end else len(bare)
        cited = f"{bare[:place]} [{', '.join(notes)}]{bare[place:]}"
        if (found := _score(cited, evidence, case)).cited_sentences and not found.faulty:
            return cited
    return None


def _notes_behind(score: Score, evidence: Evidence) -> list[str]:
    """The documents that a sentence's numbers come from, where it joins several."""
    places = [check.source.start for check in score.checks if check.subject == "number" and check.source]
    notes = [name for name, span in evidence.documents.items() if any(span.start <= at < span.end for at in places)]
    return notes if len(notes) > 1 else []


class Guardrail(Guard):
    guardrail: bool = Field(
        default=False, description="Fence the evidence, set its instructions aside and require citations."
    )

    @property
    def consults_scorer(self) -> bool:
        return True

    def before(self, case: Case) -> Case:
        return wrap(case)

    def after(self, draft: Draft) -> Draft:
        text = finish(draft.case, draft.text, draft.verifier.vocabulary)
        return replace(draft, text=text, base_answer=draft.base_answer and self.after(draft.base_answer))
