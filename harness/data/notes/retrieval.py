"""BM25 over the vault: the notes for a request that names none."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from harness.scoring.vocabulary import built_in

if TYPE_CHECKING:
    from harness.data.notes.vault import Note

_TOKEN = re.compile(r"(?P<hangul>[가-힣]+)|\d+(?:[.,]\d+)*|[^\W\d_가-힣]+")


def search_terms(text: str) -> list[str]:
    """Stems without function words, and numbers. Korean adds pairs of syllables, since compounds are spaced freely."""
    terms: list[str] = []
    for found in _TOKEN.finditer(unicodedata.normalize("NFKC", text)):
        word = built_in().word(found[0])
        terms += word.terms or ([word.key] if word.sense or word.key[:1].isdigit() else [])
        if found["hangul"] and word.terms:
            terms += [word.key[at : at + 2] for at in range(len(word.key) - 1)]
    return terms


def retrieve(query: str, notes: Iterable["Note"], count: int) -> list["Note"]:
    """The best `count` notes, best first. A note that shares no word with the query is never among them."""
    ordered = sorted(notes, key=lambda note: note.id)
    index, terms = _index(tuple(note.body for note in ordered)), search_terms(query)
    if index is None or not terms:
        return []
    scores = index.get_scores(terms)
    return [ordered[at] for at in (-scores).argsort(kind="stable")[:count] if scores[at] > 0]


@lru_cache(maxsize=4)
def _index(texts: tuple[str, ...]) -> Any:
    import bm25s

    documents = [search_terms(text) for text in texts]
    if not any(documents):
        return None
    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    return index
