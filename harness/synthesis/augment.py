"""Vary what a model could memorise (ids, names, figures, the order of notes), so that only reading lowers the loss.

Each function returns the case as it was where it does not apply.
"""

import re
import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from itertools import permutations
from random import Random

from harness.data.case import Case
from harness.scoring import Quantity, Vocabulary, read_quantities, split_sentences
from harness.synthesis.prompts import documents_of, edit_everywhere, edit_evidence, with_documents

DIGITS = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?", re.ASCII)
TRIES = 4
_LETTERS = re.compile(r"[^\W\d_]+")
_CONFIDENCE = re.compile(r" ?(?:CI\b|confidence|신뢰)", re.IGNORECASE)
_MOST_PAIRED = 40


class Corpus:
    """The words and documents of the training cases: all that variations may borrow from."""

    def __init__(self, cases: Sequence[Case], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.documents = list(
            {text: (case.topic, text) for case in cases for text in documents_of(case).values()}.values()
        )
        self._topics: dict[str, set[str | None]] = defaultdict(set)
        self._texts: dict[str, set[str]] = defaultdict(set)
        for topic, text in self.documents or [(case.topic, case.evidence) for case in cases]:
            for word in _LETTERS.findall(text):
                self._topics[self._key(word)].add(topic)
                self._texts[self._key(word)].add(text)
        self._by_script: dict[bool, list[str]] = defaultdict(list)
        for word in sorted(word for word in self._topics if _is_long(word)):
            self._by_script[word.isascii()].append(word)

    def _key(self, word: str) -> str:
        """A word without its case and its particles."""
        return word.lower() if word.isascii() else self.vocabulary.word(word).key

    def names_in(self, text: str) -> list[str]:
        """The words that are particular to one topic: capitalised within a sentence, or recurring in its documents."""
        inner = {word for span in split_sentences(text) for word in _LETTERS.findall(span.text)[2:] if word.istitle()}
        words = {self._key(word): self.vocabulary.word(word) for word in _LETTERS.findall(text)}
        capitalised = {self._key(word) for word in inner}
        return [
            key
            for key, word in words.items()
            if _is_long(key) and word.terms and not (word.name or word.sense) and len(self._topics.get(key, ())) <= 1
            if key in capitalised or len(self._texts.get(key, ())) > 2
        ]

    def invent_like(self, word: str, random: Random) -> str:
        """A word that nobody has seen, with the ending of this one."""
        others, half = self._by_script[word.isascii()] or [word], len(word) // 2
        first, second = random.choice(others), random.choice(others)
        return first[: half - half // 2] + second[half - half // 2 : half] + word[half:]


def _is_long(word: str) -> bool:
    return len(word) >= (6 if word.isascii() else 3)


def vary_order(case: Case, random: Random) -> Case:
    documents = list(documents_of(case).values())
    return with_documents(case, random.sample(documents, len(documents))) if len(documents) > 1 else case


def vary_ids(case: Case, corpus: Corpus, random: Random) -> Case:
    """Other ids of the same form. What two ids share, such as API in API-01 and API-04, they still share."""
    ids = [name for name in documents_of(case) if not name.isdecimal()]

    def other(part: str) -> str:
        if part.isdecimal():
            return str(random.randrange(10 ** len(part))).zfill(len(part)) if len(part) < 10 else part
        if part.isupper():
            return "".join(random.choices(string.ascii_uppercase, k=len(part)))
        return corpus.invent_like(part, random) if _is_long(part) and part.islower() else part

    pattern = re.compile(r"\d+|[^\W\d_]+")
    parts = {part: other(part) for name in ids for part in pattern.findall(name)}
    renamed = {name: pattern.sub(lambda part: parts[part[0]], name) for name in ids}
    if not ids or len(set(renamed.values())) < len(ids):
        return case
    written = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, sorted(ids, key=len, reverse=True)))})(?![\w-])")
    return edit_everywhere(case, lambda text: written.sub(lambda found: renamed[found[0]], text))


def vary_names(case: Case, corpus: Corpus, random: Random) -> Case:
    renamed = {name: corpus.invent_like(name, random) for name in corpus.names_in(case.evidence)}
    if not renamed:
        return case

    def in_its_case(found: re.Match[str]) -> str:
        new = renamed.get(found[0].lower(), found[0])
        return new.upper() if found[0].isupper() else new.title() if found[0].istitle() else new

    names = "|".join(map(re.escape, sorted(renamed, key=len, reverse=True)))
    written = re.compile(rf"(?<![^\W_])(?:{names})", re.IGNORECASE)
    return edit_everywhere(case, lambda text: written.sub(in_its_case, text))


def vary_figures(case: Case, vocabulary: Vocabulary | None, random: Random) -> Case:
    """Scale all absolute figures by one factor, which keeps their order and, but for rounding, their sums and ratios.

    Percentages shrink by that factor, unless one of them is such a ratio. Figures that the request names stay.
    """
    figures = read_quantities(case.evidence, vocabulary)
    request = edit_evidence(case, lambda _: "")
    named = {digits for message in request.messages for digits in DIGITS.findall(message["content"])}
    keep_shares = _holds_a_ratio(figures)

    def scale(text: str, factor: Decimal) -> str:
        pieces, done = [], 0
        for figure in read_quantities(text, vocabulary):
            digits = DIGITS.search(text, max(done, figure.start), figure.end)
            if figure.absolute:
                stays = not figure.unit and figure.number < 1
            else:
                stays = keep_shares or bool(_CONFIDENCE.match(text, figure.end))
            if digits and not stays and digits[0] not in named:
                pieces += [text[done : digits.start()], _times(digits[0], factor if figure.absolute else 1 / factor)]
                done = digits.end()
        return "".join([*pieces, text[done:]])

    for _ in range(TRIES if figures else 0):
        edit = partial(scale, factor=Decimal(random.randint(110, 190)) / 100)
        made = replace(edit_evidence(case, edit), output=None, reference=case.target and edit(case.target))
        if _ranks(read_quantities(made.evidence, vocabulary)) == _ranks(figures):
            return made
    return case


def _times(digits: str, factor: Decimal) -> str:
    """The product, written as the digits were."""
    if len(digits) > 20:
        return digits
    number = Decimal(digits.replace(",", ""))
    return format((number * factor).quantize(number, ROUND_HALF_UP), ",f" if "," in digits else "f")


def _holds_a_ratio(figures: Sequence[Quantity]) -> bool:
    """Whether a percentage is one figure's share of another, or the change between them."""
    amounts = [figure for figure in figures if figure.absolute and figure.number]
    if len(amounts) > _MOST_PAIRED:
        return True
    ratios = [100 * abs(a.value / b.value) for a, b in permutations(amounts, 2) if a.unit == b.unit]
    shares = [figure for figure in figures if not figure.absolute]
    return any(
        min(abs(ratio - share.number), abs(abs(ratio - 100) - share.number)) <= share.step / 2
        for share in shares
        for ratio in ratios
    )


def _ranks(figures: Sequence[Quantity]) -> list[int]:
    """Each figure's place among those of its unit: while these stay, so do 'rose' and 'within the limit'."""
    places = {key: place for place, key in enumerate(sorted({(figure.unit, figure.value) for figure in figures}))}
    return [places[figure.unit, figure.value] for figure in figures]


def add_distractor(case: Case, corpus: Corpus, random: Random) -> Case:
    """Add a document of another topic, which the target ignores."""
    own = documents_of(case)
    others = [
        text
        for topic, text in random.sample(corpus.documents, min(TRIES, len(corpus.documents)))
        if topic != case.topic
    ]
    for other in others if own else ():
        documents = list(own.values())
        documents.insert(random.randint(0, len(documents)), other)
        if len(documents_of(made := with_documents(case, documents))) == len(documents):
            return made
    return case
