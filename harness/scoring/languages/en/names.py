"""English names: capitalised words and the names of drugs, and the forms in which a text may have one."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("names.toml").read_text("utf-8"))
_PLAIN, _TERMS, _BODIES, _VERBS, _ACTORS, _NOT_DRUGS, _ROLES = (
    frozenset(_LISTS[key].split()) for key in ("plain", "terms", "bodies", "verbs", "actors", "not_drugs", "roles")
)
_DRUGS = tuple(_LISTS["drugs"].split())
_SAME = {name: [each.replace("+", " ") for each in line.split()] for line in _LISTS["same"] for name in line.split()}

_WORD = re.compile(
    r"(?<![\w@/.\\])(?:(?:[A-Z]\.){2,4}|[A-ZÀ-ÞĀ-ɏ][A-Za-zÀ-ɏ]++|[a-z]{7,40}+)(?![0-9_@/]|-[0-9]|\.[a-z])"
)
_ANY_WORD = re.compile(r"[^\W\d_]+")
_RUN = re.compile(r"[A-Z]\w+(?: (?:(?:of|for|and|the) ){0,2}[A-Z]\w+)+")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NEXT = re.compile(r"('s\b)?(,? ?)([^\W\d_]*)")
_OPENS = re.compile(r"""(?:^|[:.!?"“(|—;]|\s[-']|^')[\W\d]*$""")
_ORDINARY = re.compile(
    r"(?:[^s]s|ed|ing|ly|ion|ment|ity|ive|ous|ful|ness|[ae]nce|able|ure|ship|ism|[ia]st|al|ic|er|or)$"
)
_ABSTRACT = re.compile(r".{4}(?:tion|ment|ity|ities|ness|ship|ysis|ology)s?$")
_PEOPLE = re.compile(r".{2}(?:ian|ean|[cx]an|ese|ish|[nql]i)s?$")
_ENDINGS = re.compile(r"(?:ians?|ans?|ese|ish|ern|ers?|ic|es|ia|ns?|[aeiosy])$")
_SMALL = frozenset(("of", "and", "for", "the", "on", "in", "s", "de"))


def find(text: str, start: int, end: int, capitals: bool) -> Iterator[tuple[int, int]]:
    """The words of a sentence that are, or are part of, a name."""
    for word in _WORD.finditer(text, start, end):
        written, lower = word[0], word[0].lower()
        if lower.endswith(_DRUGS) and len(lower) > 6:
            named = lower not in _NOT_DRUGS
        elif (
            not capitals
            or written[0].islower()
            or _ABSTRACT.search(written)
            or lower in _PLAIN
            or (lower[:-1] in _PLAIN and lower[-1] == "s")
        ):
            continue
        else:
            named = _is_name(
                written, text[max(start, word.start() - 24) : word.start()], _NEXT.match(text, word.end(), end)
            )
        if named:
            yield word.span()


def _is_name(written: str, before: str, after: re.Match[str] | None) -> bool:
    """Whether a capital marks a name, and not the start of a sentence or an abbreviated term."""
    possessive, gap, following = after.groups() if after else ("", "", "")
    if written.isupper() or written[:-1].isupper():
        acts = possessive or following in _VERBS or following in _ROLES
        return written.replace(".", "") in _BODIES or (bool(acts) and len(written) > 2 and written not in _TERMS)
    if _PEOPLE.search(written) and gap == " " and following.islower() and following not in _VERBS and not possessive:
        return False
    if not _OPENS.search(before) or before.endswith(("Mr. ", "Mrs. ", "Ms. ", "Dr. ", "Prof. ")):
        return True
    if _ORDINARY.search(written) or written.lower() in _ACTORS:
        return False
    return (
        following in _VERBS
        or (bool(possessive) and not written.endswith(("ent", "one", "body", "en")))
        or (gap == ", " and following == "who")
    )


def _unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


class Known:
    """The names that a text has, in any case, inflection or abbreviation."""

    def __init__(self, text: str) -> None:
        self.text = _unaccented(text)
        self.lowered = self.text.lower()

    def __call__(self, around: str, word: str) -> bool:
        word = _unaccented(word).replace(".", "")
        lower = word.lower()
        if word.isupper() and len(word) < 7:
            return self._abbreviates(word) or (len(word) > 3 and lower in self._words) or self._has_other(lower)
        if (at := self.lowered.find(lower)) >= 0 and not self.lowered[at - 1 : at].isalpha():
            return True
        if (
            lower in self._words
            or _ENDINGS.sub("", lower) in self._roots
            or lower in self._roots
            or self._has_other(lower)
        ):
            return True
        name = next((run for run in _RUN.findall(around) if word in run), word)
        initials = "".join(each[0] for each in _ANY_WORD.findall(name) if each.lower() not in _SMALL)
        return len(initials) > 1 and any(each in initials and word[0] in each for each in self._capitals)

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
