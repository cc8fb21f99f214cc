"""Ask about other sentences of the same notes, so that the request has to be read too."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby
from random import Random

from harness.data.case import Case
from harness.scoring import Vocabulary, language_of, read_quantities
from harness.synthesis.extractive import Statement, statements, terms_in
from harness.synthesis.prompts import phrases

MOST_WORDS, MOST_PHRASES = 2, 2
"""The first phrases of a sentence, and their first words, are most often what it is about."""
_TOKEN = re.compile(r"[\w-]+|\S")


def vary_subject(case: Case, vocabulary: Vocabulary, random: Random) -> Case:
    """The case with key phrases of one or two of its statements in place of its task's subject.

    It is for a case whose target is still to be made.
    """
    *earlier, last = case.messages
    if not (case.request and case.request.subject and case.request.subject in last["content"]):
        return case
    offered = statements(case, vocabulary)
    counts = Counter(term for statement in offered for term in statement.terms)
    options = [own for each in offered if (own := _key_phrases(each, counts, vocabulary))]
    name = _name_in(case.request.subject, offered, vocabulary)
    patterns = [each for each in phrases(language_of(case.evidence)).subjects if name or "{name}" not in each]
    if len(options) < 2 or not patterns:
        return case
    first, second = map(random.choice, random.sample(options, 2))
    subject = random.choice(patterns).format(first=first, second=second, name=name)
    asked = last | {"content": last["content"].replace(case.request.subject, subject, 1)}
    return replace(case, messages=(*earlier, asked), request=replace(case.request, subject=subject))  # type: ignore[arg-type]


def _key_phrases(statement: Statement, counts: Counter[str], vocabulary: Vocabulary) -> list[str]:
    """Its runs of content words, as RAKE finds them, that single it out."""

    def is_content(token: str) -> bool:
        word = vocabulary.word(token)
        return token.replace("-", "").isalpha() and len(token) > 1 and bool(word.terms) and not word.sense

    found, words_only = [], statement.text
    for figure in reversed(read_quantities(statement.text, vocabulary)):
        words_only = f"{words_only[: figure.start]},{words_only[figure.end :]}"
    for is_run, tokens in groupby(_TOKEN.findall(words_only), is_content):
        words = list(tokens)[:MOST_WORDS]
        if is_run and any(counts[term] == 1 for term in terms_in(" ".join(words))):
            text = " ".join([*words[:-1], _bare(words[-1], vocabulary)])
            found.append(text.lower() if statement.text.lstrip("| ").startswith(text) else text)
    return found[:MOST_PHRASES]


def _name_in(subject: str, offered: list[Statement], vocabulary: Vocabulary) -> str | None:
    """The longest word of a subject that every document has."""
    documents = groupby(offered, lambda statement: statement.document)
    terms = [frozenset[str]().union(*(each.terms for each in own)) for _, own in documents]
    words = [_bare(token, vocabulary) for token in _TOKEN.findall(subject)]
    return max((word for word in words if all(terms_in(word) & own for own in terms)), key=len, default=None)


def _bare(token: str, vocabulary: Vocabulary) -> str:
    """Without its particles."""
    return token if token.isascii() else vocabulary.word(token).key
