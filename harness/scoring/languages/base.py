"""What the scorer asks of a language."""


class Language:
    """A language's folder holds `lexicon.toml`, and an `__init__.py` whose `LANGUAGE` is an instance of a subclass.

    Only `code`, `name` and `letters` are required. Patterns are regular expressions without capturing groups.
    """

    code: str
    name: str
    letters: str
    """The inside of a character class: 'A-Za-z'."""
    weight = 1
    """How many Latin letters one of its letters is worth, when a text mixes scripts."""
    common: frozenset[str] = frozenset()
    """Its commonest words, which tell it from another language in the same script."""

    document_words = ""
    """What a numbered document is called: 'source|passage'."""
    citing_words = ""
    """What may stand before an id inside a marker, apart from those: 'see|ref'."""
    locators = ""
    """What may follow an id inside a marker: a page or a section."""
    conjunctions = ""
    """What joins two ids."""
    asides = ""
    """What an editor puts in square brackets, and is no citation: 'sic'."""
    attribution_before = ""
    attribution_after = ""
    """What makes a citation of an id in running text: 'according to ' before it, or ' says' after it."""
