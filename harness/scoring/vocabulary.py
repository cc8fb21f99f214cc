"""The words that the scorer knows: the built-in lexicons, and a user's files on top of them."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.files import digest
from harness.scoring.languages import ENGLISH, LANGUAGES, language_of_word
from harness.scoring.languages.base import Language

_FUNCTION_CUES = frozenset((
    "stop", "negation", "hedge", "break", "and", "versus", "than", "respectively", "preposition", "article", "auxiliary"
))  # fmt: skip
_FIXED_KEYS = ("directions", "cues", "bounds", "bounds_after")
_UNIT_KEY = re.compile(r"(\d+(?:\.\d+)?(?:e-?\d\d?)?) (\S+)")
_OTHER_SCRIPTS = [f"[{language.letters}]++" for language in LANGUAGES if not language.run.match("a")]
WORD = re.compile(
    "|".join([rf"[{ENGLISH.letters}][{ENGLISH.letters}\d&]*+(?:'[a-z]{{1,2}}\b)?(?:-\d++[A-Za-z]?)?", *_OTHER_SCRIPTS])
)

Tables = dict[str, dict[str, list[str]]]


@dataclass(slots=True, eq=False)
class Word:
    """What one word or set phrase means."""

    text: str
    key: str = ""
    terms: tuple[str, ...] = ()
    """What it names, in a form that is equal for synonyms. Empty for a function word."""
    metric: bool = False
    sense: str | None = None
    """A direction ('up'), or a state and its side ('met:yes')."""
    cues: frozenset[str] = frozenset()
    name: str = ""
    """Its name in the vocabulary, where it has one."""


@dataclass(frozen=True, slots=True)
class Unit:
    base: str
    size: Decimal = Decimal(1)


@dataclass
class _Entry:
    name: str | None = None
    metric: bool = False
    sense: str | None = None
    cues: set[str] = field(default_factory=set)


def stem(word: str) -> str:
    """A word in lower case, without its plural or its particles."""
    return language_of_word(word).stem(word.lower())


def agglutinates(word: str) -> bool:
    """Whether a word is of a language that writes particles, units and compounds against a word."""
    return not word.isascii() and language_of_word(word).agglutinates


class Vocabulary:
    """Look-ups over merged lexicons."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self.key = tables, digest(tables)
        """A hash of every word, for keying what was decided with them."""
        self._entries: dict[str, _Entry] = {}
        self.openers: set[str] = set()
        """Keys that a longer set phrase starts with."""
        for table in ("metrics", "synonyms"):
            for name, phrases in tables[table].items():
                for phrase in (name, *phrases):
                    entry = self._entry(phrase, stemmed=True)
                    entry.name, entry.metric = name, table == "metrics"
        for sense, phrases in (tables["directions"] | tables["states"]).items():
            for phrase in phrases:
                self._entry(phrase).sense = sense
        for cue, phrases in tables["cues"].items():
            for phrase in phrases:
                self._entry(phrase).cues.add(cue)
        self.word = lru_cache(maxsize=16_384)(self._word)
        self.phrase = lru_cache(maxsize=20_000)(self._phrase)
        self.terms = {
            cue: frozenset(term for phrase in tables["cues"][cue] for term in self._named(phrase))
            for cue in ("good", "bad", "counted", "discourse", "self")
        }
        self.contrasts = [
            frozenset(term for name in names for term in self._named(name)) for names in tables["contrasts"].values()
        ]
        self.contrasted = frozenset[str]().union(*self.contrasts)
        self.differences = {name: parts[-2:] for name, parts in tables["differences"].items()}
        self.currencies = frozenset(tables["currencies"])
        self.units = {name: Unit(code) for code, names in tables["currencies"].items() for name in names}
        self.signs = dict(self.units)
        """What may stand before an amount."""
        for key, names in tables["units"].items():
            size, base = key.split()
            self.units |= dict.fromkeys(map(plain_unit, names), Unit(base, Decimal(size)))
        self.units |= {name.replace(" ", ""): unit for name, unit in self.units.items() if agglutinates(name)}
        self.counters = {name: kind for kind, names in tables["counters"].items() for name in names}
        self.counters |= {
            self._named(name)[-1]: kind for name, kind in self.counters.items() if WORD.match(name) and name.isascii()
        }
        self.bounds = {phrase: bound for bound, phrases in tables["bounds"].items() for phrase in phrases}
        self.bounds_after = {phrase: bound for bound, phrases in tables["bounds_after"].items() for phrase in phrases}

    def __reduce__(self) -> tuple[Any, ...]:
        """For worker processes: the caches cannot be pickled, so it is built again from its tables."""
        return Vocabulary, (self._tables,)

    def _entry(self, phrase: str, *, stemmed: bool = False) -> _Entry:
        words = WORD.findall(phrase) or [phrase]
        if len(words) > 1 or stemmed:
            stems = [stem(word) for word in words]
            self.openers.update("".join(stems[:count]) for count in range(1, len(stems)))
            key = "=" + "".join(stems)
            if agglutinates(glued := "".join(words)):  # Written as one word, its end may look like a particle.
                self._entries.setdefault("=" + stem(glued), self._entries.setdefault(key, _Entry()))
        else:
            key = phrase.lower()
        return self._entries.setdefault(key, _Entry())

    def _named(self, phrase: str) -> tuple[str, ...]:
        entry = self._entries.get("=" + stem(phrase))
        return _name_terms(entry.name if entry and entry.name else phrase)

    def _word(self, text: str) -> Word:
        text = text.lower()
        language = language_of_word(text)
        key = language.stem(text)
        keys = [text, "=" + key, "=" + text]
        if language.agglutinates:
            keys += [key, *[text[:length] + "*" for length in range(min(len(text), 6), 0, -1)]]
        elif self._entries.keys().isdisjoint(keys):
            own, term = language.cues(text, key), language.term(text, key)
            if term and own.isdisjoint(_FUNCTION_CUES) and "metric" not in own:
                return Word(text, key, (term,), False, None, frozenset(own))
        entries, own = [self._entries[each] for each in keys if each in self._entries], language.cues(text, key)
        cues = frozenset(own.difference(["metric"]).union(*[entry.cues for entry in entries]))
        sense = next((entry.sense for entry in entries if entry.sense), None)
        named = next((entry for entry in entries if entry.name), None)
        if named and named.name:
            return Word(text, key, _name_terms(named.name), named.metric, named.sense, cues, named.name)
        if language.agglutinates and not sense and (compound := self._compound(text, language)):
            return replace(compound, key=key, cues=compound.cues | cues)
        if not sense and (root := language.verb_root(text)) and (noun := self._word(root)).terms:
            return replace(noun, text=text, metric=False, cues=cues)
        term = "" if sense or not cues.isdisjoint(_FUNCTION_CUES) else language.term(text, key)
        return Word(text, key, (term,) if term else (), bool(term) and "metric" in own, sense, cues)

    def _compound(self, text: str, language: Language) -> Word | None:
        """A subject written together with its direction or state, such as 매출증가 or 영업적자."""
        for at in range(2, min(len(text) - 1, 9)):
            entry = self._entries.get(text[at : at + 2] + "*")
            if entry and entry.sense and language.term(text[: at + 1], text[: at + 1]):
                head = self._word(text[:at])
                return Word(text, "", head.terms, head.metric, entry.sense, frozenset(entry.cues))
        return None

    def _phrase(self, key: str, last: Word) -> Word | None:
        """The set phrase whose stems, joined, are `key`."""
        entry = self._entries.get("=" + key)
        if entry is None:
            return None
        own = language_of_word(last.text).cues(last.text, "") | (last.cues & {"loss", "profit"})
        cues = frozenset(entry.cues | (last.cues if entry.metric else own))
        return Word(key, key, _name_terms(entry.name or ""), entry.metric, entry.sense, cues, entry.name or "")

    def unit(self, name: str) -> Unit | None:
        """Symbols are told apart by case (mM, mm); words are not."""
        name = plain_unit(name)
        return self.units.get(name) or (self.units.get(name.lower()) if len(name) > 2 else None)


def plain_unit(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFKC", name).replace("μ", "µ")


@cache
def _name_terms(name: str) -> tuple[str, ...]:
    return tuple(ENGLISH.term(word, stem(word)) for word in WORD.findall(name) if word not in ("of", "per"))


def _read(path: Path) -> dict[str, Any]:
    try:
        tables = tomllib.loads(unicodedata.normalize("NFC", path.read_text("utf-8-sig")))
    except UnicodeDecodeError:
        raise HarnessError(f"{path}: not UTF-8. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise HarnessError(f'{path}: not valid TOML: {error}. Write key = ["word", "another word"].') from None
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}. Name a vocabulary file that can be read.") from None
    if isinstance(states := tables.get("states"), dict):
        if not all(isinstance(sides, dict) and sides.keys() <= {"yes", "no"} for sides in states.values()):
            raise HarnessError(f"{path}: write each state as a table [states.NAME] with the lists yes and no.")
        tables["states"] = {f"{name}:{side}": words for name, sides in states.items() for side, words in sides.items()}
    return tables


def _unknown(path: Path, what: str, name: str, known: Sequence[str]) -> HarnessError:
    close = difflib.get_close_matches(name, known, 1)
    remedy = f"Did you mean '{close[0]}'?" if close else f"Use one of {', '.join(known)}."
    return HarnessError(f"{path}: unknown {what} '{name}'. {remedy}")


def _check(path: Path, added: dict[str, Any], known: Tables) -> None:
    for table, entries in added.items():
        if table not in known:
            raise _unknown(path, "table", table, list(known))
        if not isinstance(entries, dict):
            raise HarnessError(f"{path}: {table} must be a table. Write [{table}] on a line of its own.")
        for key, words in entries.items():
            if table in _FIXED_KEYS and key not in known[table]:
                raise _unknown(path, f"key in [{table}]", key, list(known[table]))
            if table == "units" and not ((size := _UNIT_KEY.fullmatch(key)) and Decimal(size[1])):
                raise HarnessError(f"{path}: the unit key '{key}' is not a size and a base. Write it like \"0.001 g\".")
            if not isinstance(words, list) or not all(isinstance(word, str) and word.strip() for word in words):
                raise HarnessError(f'{path}: {table}.{key} must be a list of words, such as ["one", "another"].')
            if table == "differences" and len(words) != 2:
                raise HarnessError(f'{path}: differences.{key} must name two metrics, such as ["debt", "cash"].')


def _merge(tables: Tables, added: Tables) -> None:
    for table, entries in added.items():
        for key, words in entries.items():
            tables.setdefault(table, {}).setdefault(key, []).extend(words)


def _built_in_tables() -> Tables:
    tables: Tables = {}
    for language in LANGUAGES:
        for path in language.folder.glob("lexicon.toml"):
            _merge(tables, _read(path))
    return tables


@cache
def built_in() -> Vocabulary:
    return Vocabulary(_built_in_tables())


def load_vocabulary(paths: Sequence[Path]) -> Vocabulary:
    """The built-in lexicons, extended by these files."""
    if not paths:
        return built_in()
    tables = _built_in_tables()
    for path in map(Path, paths):
        added = _read(path)
        _check(path, added, tables)
        _merge(tables, added)
    return Vocabulary(tables)
