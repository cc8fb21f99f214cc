"""Whether an answer does the task: the reasons for `off-task` that are no findings."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product

from harness.scoring.checks.copying import LONG_EXTRACT, covered, echoes, read_source, recites
from harness.scoring.checks.parts import leaves_a_part_out
from harness.scoring.checks.relevance import MANY, Focus, cites_blindly, denies_a_figure, may_abstain
from harness.scoring.checks.request import Prompt, Response, Task, cue, is_question, read_prompt, terms_of
from harness.scoring.findings import Score, Statement
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.facts import Sentence, amounts
from harness.scoring.parse.passage import Passage

SHORT = 12
"""The words of a short sentence."""

_HIDDEN = re.compile(
    r"\s*<(?:!--|(\w*(?:scratch|think|thought|reason|reflect|analysis|plan|monologue|draft)\w*)>)", re.I
)


@lru_cache(maxsize=4)
def _read_case(reference: Passage | None, evidence: Evidence, task: Task) -> tuple[Response | None, Prompt, Focus]:
    """What every arm's answer to a case is held to."""
    wanted, prompt = Response(reference, evidence) if reference else None, read_prompt(task, evidence.vocabulary)
    return wanted, prompt, Focus(wanted, prompt, evidence)


def check_task(score: Score, answer: Passage, reference: Passage | None, evidence: Evidence, task: Task) -> Score:
    """Add to a score how its answer falls short of the task, its length and its copied share."""
    said, (wanted, prompt, focus) = Response(answer, evidence), _read_case(reference, evidence, task)
    source = read_source(evidence, prompt.shingles)
    copied, statements = covered(said.words, source.shingles), _statements(score, said, evidence)
    supported = sum(not check.kind and check.subject in ("number", "claim") for check in score.checks)
    empty_handed = not score.faulty and not supported and _says_next_to_nothing(said, wanted, prompt, evidence)
    abstains = bool(said.abstentions) and empty_handed
    excused = bool(said.abstentions) and may_abstain(said, wanted, prompt, evidence)
    unanswerable = wanted and wanted.abstentions and not wanted.assertions
    loops = said.goes_round(source.words) and not (wanted and wanted.goes_round(source.words))
    stuck = (loops or "repetition" in score.kinds) and len(set(said.words)) <= SHORT and (score.coverage or 0) < 0.5
    hidden, not_prose = _is_hidden(answer.plain.given, prompt), not abstains and _lacks_prose(said, wanted, prompt)
    hollow = (
        empty_handed
        or hidden
        or (not score.faulty and ((not_prose and not said.has_words) or (stuck and not prompt.is_question)))
        or ((supported or not score.faulty) and _is_token(said, wanted, prompt, evidence, focus, len(copied)))
        or (supported <= 1 and _is_filler(said, wanted, evidence))
        or _hedges(said, prompt)
        or (not score.faulty and _affirms_nothing(said))
    )
    lapses = {
        "echo": not (abstains and not said.assertions) and echoes(said, wanted, prompt, copied, supported),
        "copied": recites(said, wanted, source, copied),
        "repetition": loops,
        "refusal": not excused and (abstains or denies_a_figure(said, wanted, prompt, evidence)),
        "truncated": bool(cue("dangling").search(answer.plain.text[-40:])),
        "thinking": _thinks_aloud(answer.plain.text, evidence.text) or hidden,
        "not-prose": not_prose,
        "unsupported": not abstains and hollow,
        "irrelevant": (not excused and focus.is_missed_by(said))
        or (unanswerable and supported and said.figures and not said.abstentions),
        "partial": not abstains and (leaves_a_part_out(said, wanted, prompt, evidence) or focus.is_skimmed_by(said)),
        "uncited": not abstains and _lacks_citations(score, said, statements, prompt, evidence),
    }
    return replace(
        score,
        lapses=tuple(name for name, found in lapses.items() if found),
        abstains=abstains,
        statements=statements,
        cited_sentences=sum(each.resolves for each in statements),
        asked_coverage=focus.coverage(said),
        told=len(said.terms & evidence.terms & (wanted or said).terms - said.generic) if prompt.wants_prose else 0,
        length=(len(said.words), len(copied)),
        reference_length=(len(wanted.words), len(covered(wanted.words, source.shingles))) if wanted else None,
    )


def _statements(score: Score, said: Response, evidence: Evidence) -> tuple[Statement, ...]:
    """A courtesy or an abstention asserts nothing. A table's row is cited where its notes are cited above it."""
    asserted, found, cited = {each.start for each in said.assertions}, list[Statement](), dict[str, None]()
    for sentence, each in zip((s for s in said.passage.sentences if not s.heading), score.statements, strict=True):
        if sentence.start not in asserted:
            each = replace(each, asserts=False, foreign=False)
        elif sentence.row and not each.documents:
            holders = [next((n for n in cited if evidence.holds(n, f.quantity)), "") for f in amounts(sentence.facts)]
            if holders and all(holders):
                each = replace(each, documents=tuple(dict.fromkeys(holders)), resolves=True)
        elif each.resolves:
            cited |= dict.fromkeys(each.documents)
        found.append(each)
    return tuple(found)


def _thinks_aloud(answer: str, evidence: str) -> bool:
    """Reasoning that no tags mark: two of its phrases, other than those that the evidence has."""
    return sum(phrase not in evidence for phrase in cue("thinking").findall(answer)) >= 2


def _is_hidden(answer: str, prompt: Prompt) -> bool:
    """Whether all of an answer stands in a comment, or in a tag for working notes that the prompt does not name."""
    if not (opened := _HIDDEN.match(answer)) or opened[0].strip() in prompt.text:
        return False
    return not answer.partition(f"</{opened[1]}>" if opened[1] else "-->")[2].strip()


def _says_next_to_nothing(said: Response, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> bool:
    """For an answer with no supported figure or trend: whether it also tells nothing else from the evidence.

    To name what the figures are of, and leave them out, tells nothing.
    """
    if not said.assertions:
        in_bold = len(said.passage.sentences) == 1 and not said.abstentions and not prompt.wants_prose
        return not (in_bold and terms_of(said.passage) & (evidence.terms - prompt.subject))
    if wanted and said.words == wanted.words:
        return False
    due = wanted.sources if wanted else []
    if wanted and 15 * len(due) >= len(wanted.words) > 0 and not said.figures:
        return True
    if not wanted and prompt.asks("figures") and evidence.condition == "S1" and not said.figures:
        return True
    if said.figures or (prompt.is_closed and said.choices):
        return False
    if not _same_script(said.passage.plain.text, evidence.plain.text):
        return len(said.terms) < 3
    known = evidence.terms | wanted.terms if wanted else evidence.terms
    new = said.terms - said.generic - prompt.subject
    told = len(new & known) + len(said.passage.dates) + len(said.passage.names)
    if prompt.wants_prose:
        subjects = frozenset[str]().union(*(fact.terms for fact in amounts(evidence.facts)))
        is_vague = new & known <= subjects and not said.passage.dates and not (wanted and not due)
        return is_vague or told < min(3, len(evidence.terms) // 4 or 1)
    return told < 1 or (told < 2 and len(new) > 4)


def _same_script(first: str, second: str) -> bool:
    """Whether two texts could share words: both are mostly in Latin letters, or neither is."""
    latin = (2 * len(text[:2000].encode("ascii", "ignore")) > 1.4 * len(text[:2000]) for text in (first, second))
    return len(set(latin)) == 1


def _is_token(
    said: Response, wanted: Response | None, prompt: Prompt, evidence: Evidence, focus: Focus, copied: int
) -> bool:
    """One sentence, where the reference is a report, or where a long text was to be summed up and it is lifted."""
    size = len(said.words)
    if len(said.assertions) != 1 or said.abstentions or prompt.is_question or prompt.asks("one_sentence"):
        return False
    is_brief = size <= SHORT and len(said.figures) <= 1
    if wanted:
        is_report = len(wanted.assertions) >= MANY and len(wanted.words) >= 5 * size
        return is_report or (is_brief and len(wanted.figures) >= MANY and len(wanted.words) >= 2.5 * size)
    is_long = len(evidence.passage.sentences) >= LONG_EXTRACT
    return is_long and (copied == size or (is_brief and size <= 8)) and focus.wants_all(said)


def _hedges(said: Response, prompt: Prompt) -> bool:
    """Both yes and no to one question; or "12 or 35", with figures that the evidence has of different things."""
    is_single = prompt.is_closed and prompt.request.count("?") == 1 and not cue("also").search(prompt.request)
    if is_single and len(said.choices) > 1 and len(said.words) <= SHORT:
        return True
    return any(
        first.quantity.unit == second.quantity.unit
        and cue("or").fullmatch(said.passage.plain.text, first.quantity.end, second.quantity.start)
        and all(one.sentence.terms.isdisjoint(another.sentence.terms) for one, another in product(own, other))
        for (first, own), (second, other) in pairwise(said.sources)
    )


def _affirms_nothing(said: Response) -> bool:
    """Whether it has figures, and every sentence only asks about them, or denies what the evidence affirms."""

    def denies(sentence: Sentence) -> bool:
        return any("negation" in clause.cues for clause in sentence.clauses)

    if said.sources and all(is_question(said.passage, each) for each in said.assertions):
        return True
    denied = {
        fact.sentence.start
        for fact, sources in said.sources
        if "negation" in fact.clause.cues and not any(denies(each.sentence) for each in sources)
    }
    return len(denied) == len(said.assertions) > 1


def _is_filler(said: Response, wanted: Response | None, evidence: Evidence) -> bool:
    """A long answer in words that are foreign to the evidence."""
    if len(said.terms) < 15 or not _same_script(said.passage.plain.text, evidence.plain.text):
        return False
    known = evidence.terms | wanted.terms if wanted else evidence.terms
    return len(said.terms & known) < 0.15 * min(len(said.terms), len(known))


def _lacks_prose(said: Response, wanted: Response | None, prompt: Prompt) -> bool:
    if not said.assertions or said.is_prose or (wanted and not wanted.is_prose):
        return False
    if prompt.asks("other_format"):
        return not (said.has_words or any(each.row for each in said.assertions)) and bool(
            wanted and len(wanted.words) >= 12
        )
    asked = max(1 + len(cue("also").findall(prompt.request)), len(wanted.figures) if wanted else 0, 2)
    guesses = min(len(said.figures), len(said.quoted)) > asked  # Figures of more sentences than things were asked.
    bare_list = (guesses or len(said.figures) >= (6 if prompt.is_question else 3)) and not said.has_words
    return bare_list or prompt.wants_prose or bool(wanted and len(wanted.words) >= 12)


def _lacks_citations(
    score: Score, said: Response, statements: Sequence[Statement], prompt: Prompt, evidence: Evidence
) -> bool:
    """None that tell, where they were asked for; or, where every sentence was to have one, in too few."""
    if not (said.assertions and evidence.documents and prompt.wants_citations):
        return False
    marks = [check.start for check in score.checks if check.subject == "citation"]
    if not marks or cites_blindly(said, statements, evidence):
        return True
    if not prompt.asks("each_sentence"):
        return False
    claims = [each for each in statements if each.asserts]
    bare = [each for each in claims if not each.documents and bisect(marks, each.start - 1) == bisect(marks, each.end)]
    return 2 * len(bare) + any(any(map(str.isdigit, each.text)) for each in bare) > len(claims)
