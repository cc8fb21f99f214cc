"""The sentences that guards write, from each language's guards.toml."""

from harness.scoring.languages import ENGLISH, LANGUAGES, language_of
from harness.settings import Settings, load


class Phrases(Settings):
    """The English file explains the keys."""

    withheld: str
    disturbance: str
    rules: str
    cite: str
    quote: str
    example_request: str
    example_answer: str


PHRASES = {language.code: load(Phrases, path) for language in LANGUAGES for path in language.folder.glob("guards.toml")}


def phrases_for(text: str) -> Phrases:
    """Those of the text's language, or the English ones where it has none."""
    return PHRASES.get(language_of(text), PHRASES[ENGLISH.code])
