"""The languages that the scorer reads: each folder here is one."""

import pkgutil
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from importlib import import_module

from harness.scoring.languages.base import Language

LANGUAGES: tuple[Language, ...] = tuple(
    import_module(f"{__name__}.{folder.name}").LANGUAGE for folder in pkgutil.iter_modules(__path__) if folder.ispkg
)
LETTERS = "".join(language.letters for language in LANGUAGES)
"""The inside of a character class for a letter of any of them."""
ENGLISH = next(language for language in LANGUAGES if language.code == "en")

_LATIN = [language for language in LANGUAGES if language.run.match("a")]
_SAMPLE = 4000
_UNREAD_LETTERS = re.compile(rf"[^\W\d_{LETTERS}]{{2,}}")
_SCRIPTS = {"CJK": "Chinese or Japanese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "LATIN": "Vietnamese"}
_UNREAD_WORDS = {
    "German": "der die das und ist nicht mit von den dem ein eine einen im für auf bei sich wurde um lag zu sind auch",
    "French": "le la les des du de et est une dans pour sur avec qui que au aux été sont à ont",
    "Spanish": "el la los las del de y es una en por para con que se fue un al más",
    "Portuguese": "o os da do das dos de e é uma em por para com que foi não um ao",
    "Italian": "il lo gli la le di del della e è una per con che non sono nel stato",
    "Dutch": "de het een van en niet met voor op zijn werd dat bij naar",
    "Indonesian": "yang dan di dengan untuk dari ini itu pada adalah tidak sebesar",
    "Polish": "i w na z że się jest nie oraz przez roku",
    "Turkish": "ve bir bu için ile olarak olan daha yüzde",
}
_UNREAD = {name: frozenset(words.split()) for name, words in _UNREAD_WORDS.items()}
_ANY_UNREAD = frozenset[str]().union(*_UNREAD.values())


def patterns(key: str) -> list[str]:
    """What the languages' `patterns.toml` files have under a key."""
    return [pattern for language in LANGUAGES for pattern in language.patterns.get(key, ())]


def any_of(key: str) -> str:
    """Those patterns as one."""
    return f"(?:{'|'.join(patterns(key)) or '(?!)'})"


def languages_in(text: str) -> list[Language]:
    """The languages whose letters a text has. Every text counts as having English ones."""
    return _LATIN if text.isascii() else [each for each in LANGUAGES if each in _LATIN or each.run.search(text)]


@lru_cache(maxsize=4096)
def _by_letter(letter: str) -> Language:
    return next((language for language in (ENGLISH, *LANGUAGES) if language.run.match(letter)), ENGLISH)


def language_of_word(word: str) -> Language:
    """The language whose grammar applies to a word, by its first letter. English takes all in the Latin script."""
    return _by_letter(word[:1])


def language_of(text: str) -> str:
    """The code of the language, among those that the scorer reads, that most of a text is in. With no letters, 'en'."""
    sample = unicodedata.normalize("NFC", text[:_SAMPLE])
    if len(present := languages_in(sample)) == 1:
        return present[0].code
    scripts = {language: _by_letter(language.letters[0]) for language in present}
    words = sample.lower().split() if len(set(scripts.values())) < len(present) else []

    def share(language: Language) -> tuple[int, int, bool]:
        letters = sum(map(len, scripts[language].run.findall(sample))) * scripts[language].weight
        return letters, sum(word in language.common for word in words), language is ENGLISH

    return max(present, key=share).code


def unread_language(text: str) -> str | None:
    """The name of the language or script that a text is in, where the scorer lacks it."""
    sample = unicodedata.normalize("NFC", text[:_SAMPLE])
    other = "" if sample.isascii() else "".join(_UNREAD_LETTERS.findall(sample))
    if len(other) > 3 and 4 * len(other) > sum(map(str.isalpha, sample)):
        scripts = Counter(unicodedata.name(letter, "unknown").split()[0] for letter in other[:200])
        script = "HIRAGANA" if "HIRAGANA" in scripts else scripts.most_common(1)[0][0]
        return _SCRIPTS.get(script, f"the {script.title()} script")
    words = sample[:600].lower().split()
    few = 1 if words and words[0] in _ANY_UNREAD and len(words) < 12 else 2
    if len(foreign := _ANY_UNREAD.intersection(words)) <= few:
        return None
    name = max(_UNREAD, key=lambda name: len(_UNREAD[name] & foreign))
    found = _UNREAD[name] & foreign
    if len(found) <= max(few, *(len(language.common.intersection(words)) for language in LANGUAGES)):
        return None
    frequent = 8 * sum(word in found for word in words) >= len(words)
    return name if frequent and all(language.name != name for language in LANGUAGES) else None
