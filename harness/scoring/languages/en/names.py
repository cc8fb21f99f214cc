"""English names: capitalised words and the names of drugs, and the forms in which a text may have one."""

import re
import tomllib
import unicodedata
from functools import cached_property, lru_cache
from itertools import combinations, islice
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("names.toml").read_text("utf-8"))
_PLAIN, _TERMS, _BODIES, _VERBS, _ACTORS, _NOT_DRUGS, _ROLES = (
    frozenset(_LISTS[key].split()) for key in ("plain", "terms", "bodies", "verbs", "actors", "not_drugs", "roles")
)
_DRUGS = tuple(_LISTS["drugs"].split())
_SAME = {name: [each.replace("+", " ") for each in line.split()] for line in _LISTS["same"] for name in line.split()}

_CAPITALISED = re.compile(
    r"[A-ZÀ-ÞĀ-ɏ](?<![\w@/.\\].)(?:\.(?:[A-Z]\.){1,3}|[A-Za-zÀ-ɏ]++)(?![0-9_@/]|-[0-9]|\.[a-z])"
    r"(?=(?P<possessive>'s\b)?(?P<gap>,? ?)(?P<following>[^\W\d_]*))"
)
_HEAD = f"(?:{'|'.join(_LISTS['heads'].split())})"
_HAS_HEAD = re.compile(_HEAD)
_OWN = r"(?!The )[A-Z][a-z]+(?:-[A-Z][a-z]+)?"
_BODY = re.compile(rf"(?<=[\w,] )(?:{_OWN} ){{2}}{_HEAD}\b|\b{_HEAD}(?: {_HEAD}| of| for) {_OWN}")
_FULL_NAME = re.compile(r" [A-Z][a-z]+ (?:says|said|has|is|was|will|told|led)\b")
_LONG = re.compile(r"[A-Za-z]{7,}+")
_ANY_WORD = re.compile(r"[^\W\d_]+")
_RUN = re.compile(r"[A-Z]\w+(?: (?:(?:of|for|and|the) ){0,2}[A-Z]\w+)+")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RUNS_ON = re.compile(r"(?:[\w,%&'] {1,3}|\w-|,\" |\),? |\b(?:Mr|Mrs|Ms|Dr|Prof)\. )$")
_ORDINARY = re.compile(
    r"(?:[^s]s|ed|ing|ly|ion|ment|ity|ive|ous|ful|ness|[ae]nce|able|ure|ship|ism|[ia]st|al|ic|er|or)$"
)
_ABSTRACT = re.compile(r".{4}(?:tion|ment|ity|ities|ness|ship|ysis|ology)s?$")
_PEOPLE = re.compile(r".{2}(?:ian|ean|[cx]an|ese|ish|(?:ael|aq|stan|mal|men|pal|gal)i)s?$")
_ENDINGS = re.compile(r"(?:ians?|ans?|ese|ish|ern|ers?|ic|es|ia|ns?|[aeiosy])$")
_SEARCHED = 20_000
"""How far a word is looked for directly, before the text's words are indexed."""
_SMALL = frozenset(("of", "and", "for", "the", "on", "in", "s", "de"))


def find(text: str, start: int, end: int, capitals: bool) -> list[tuple[int, int]]:
    """The words of a sentence that are, or are part of, a name."""
    drugs = set(filter(_is_drug, _LONG.findall(text, start, end)))
    found = {word.span() for word in _LONG.finditer(text, start, end) if word[0] in drugs} if drugs else set()
    if capitals:
        found.update(word.span() for word in _CAPITALISED.finditer(text, start, end) if _is_name(word, start))
        for body in _BODY.finditer(text, start, end) if _HAS_HEAD.search(text, start, end) else ():
            found = {span for span in found if not body.start() <= span[0] < body.end()} | {body.span()}
    return sorted(found)


@lru_cache(maxsize=8192)
def _is_drug(word: str) -> bool:
    return word.endswith(_DRUGS) and word not in _NOT_DRUGS


def _is_name(word: re.Match[str], start: int) -> bool:
    """Whether a capital marks a name, and not the start of a sentence, a people or an abbreviated term."""
    written, lower, (possessive, gap, following) = word[0], word[0].lower(), word.groups()
    if lower in _PLAIN or lower.removesuffix("s") in _PLAIN or (len(lower) > 7 and _ABSTRACT.search(written)):
        return False
    acts = following in _VERBS or (gap == ", " and following == "who")
    if written[:-1].isupper() and not (len(written) == 2 and written[1].islower()):
        acts = acts or bool(possessive) or following in _ROLES
        return written.replace(".", "") in _BODIES or (acts and len(written) > 2 and written not in _TERMS)
    if gap == " " and following.islower() and not (acts or possessive) and _PEOPLE.search(written):
        return False
    if _RUNS_ON.search(word.string, max(start, word.start() - 6), word.start()):
        return True
    acts = acts or bool(_FULL_NAME.match(word.string, word.end()))
    acts = acts or (bool(possessive) and not written.endswith(("ent", "one", "body", "en")))
    return acts and not (_ORDINARY.search(written) or lower in _ACTORS)


def _unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


class Known:
    """The names that a text has, in any case, inflection or abbreviation."""

    def __init__(self, text: str) -> None:
        self.text = _unaccented(text)
        self.lowered = self.text.lower()

    def __call__(self, around: str, word: str) -> bool:
        if self.text.find(f" {word} ", 0, _SEARCHED) >= 0:
            return True
        word = _unaccented(word).replace(".", "")
        lower = word.lower()
        if " " in word:
            return self._has_together(lower) or self._has_initials(around, word)
        if word.isupper() and len(word) < 7:
            return self._abbreviates(word) or (len(word) > 3 and lower in self._words) or self._has_other(lower)
        at = self.lowered.find(lower, 0, _SEARCHED)
        if (at >= 0 and not self.lowered[at - 1 : at].isalpha()) or lower in self._words or self._has_other(lower):
            return True
        return lower in self._roots or _ENDINGS.sub("", lower) in self._roots or self._has_initials(around, word)

    def _has_together(self, name: str) -> bool:
        """Whether the words of a name stand near each other, in any order."""
        first, *others = (each[:5] for each in _ANY_WORD.findall(name) if each not in _SMALL)
        places = (found.start() for found in islice(re.finditer(re.escape(first), self.lowered), 200))
        return any(all(each in self.lowered[max(0, at - 80) : at + 80] for each in others) for at in places)

    def _has_initials(self, around: str, word: str) -> bool:
        name = next((run for run in _RUN.findall(around) if word in run), word)
        initials = "".join(each[0] for each in _ANY_WORD.findall(name) if each.lower() not in _SMALL)
        parts = (initials[first:last] for first, last in combinations(range(min(len(initials), 8) + 1), 2))
        return any(word[0] in part and part in self._capitals for part in parts)

    def _has_other(self, lower: str) -> bool:
        others = (each for each in _SAME.get(lower.removesuffix("s"), _SAME.get(lower, ())) if each != lower)
        return any(each.upper() in self._capitals if len(each) < 4 else each in self.lowered for each in others)

    def _abbreviates(self, word: str) -> bool:
        return word in self._capitals or word in self._initials or word[:1] + word[2:] in self._capitals

    @cached_property
    def _words(self) -> frozenset[str]:
        """Its words, their parts (ProPlan) and each two written as one."""
        parts = [part.lower() for part in _PART.findall(self.text)]
        return frozenset([*parts, *map(str.__add__, parts, parts[1:])])

    @cached_property
    def _roots(self) -> frozenset[str]:
        roots = (_ENDINGS.sub("", word) for word in set(_ANY_WORD.findall(self.lowered)))
        return frozenset(root for root in roots if len(root) > 3)

    @cached_property
    def _capitals(self) -> frozenset[str]:
        return frozenset(each.replace(".", "") for each in re.findall(r"\b(?:[A-Z]\.?){2,8}(?![a-rt-z])", self.text))

    @cached_property
    def _initials(self) -> str:
        """The first letters of its capitalised words, with a gap for any other word that is not a small one."""
        words = (word for word in _ANY_WORD.findall(self.text) if word not in _SMALL)
        return "".join(word[0] if word[0].isupper() else " " for word in words)
