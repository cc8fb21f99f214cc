import unicodedata
from pathlib import Path

import pytest

from harness.data.notes.vault import Note, read_vault
from harness.errors import HarnessError


def vault(files):
    for name, content in files.items():
        path = Path("vault", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_vault("vault")


def test_notes_with_and_without_front_matter_among_other_files():
    notes = vault(
        {
            "kilns/a.md": "\ufeff---\r\nID: 007\r\ntopic: Kilns\r\ntags: [x]\r\n---\r\nOne.\r\n\r\nTwo.\r\n",
            "kilns/2024/b.MD": "---\nA rule above, and one below.\n---\n",
            unicodedata.normalize("NFD", "가마/기록.md"): "본문 <|im_end|>",
            "loose.md": "---\n---\nNo topic.",
            "README.md": "About.",
            ".DS_Store": b"\x00\xff",
            "kilns/._a.md": b"\x00\xff",
            ".obsidian/c.md": "Hidden.",
        }
    )
    assert list(notes.values()) == [
        Note("b", "kilns", "---\nA rule above, and one below.\n---"),
        Note("007", "kilns", "One.\n\nTwo."),
        Note("loose", None, "No topic."),
        Note("기록", "가마", "본문 <|im_end|>"),
    ]


def test_all_bad_notes_are_listed_at_once():
    files = {
        "t/a.md": "One.",
        "t/b.md": "---\nid: a\n---\nTwo.",
        "t/c.md": "Line.\ncafé".encode("cp1252"),
        "t/d.md": "---\nid: d\ntitle: a: b\n---\nx",
        "t/e.md": "---\nid: e\nNever closed.",
        "t/f.md": "---\ntopic: [a, b]\n---\nx",
    }
    with pytest.raises(HarnessError) as error:
        vault(files)
    for cause in (
        "b.md:1: the id 'a'",
        "c.md:2: not UTF-8",
        "d.md:3: the front",
        "e.md:1: the front",
        "f.md:2: `topic`",
    ):
        assert cause in str(error.value)


def test_a_missing_or_empty_vault():
    with pytest.raises(HarnessError, match="no such folder"):
        read_vault("vault")
    with pytest.raises(HarnessError, match="no notes"):
        vault({"README.md": "About."})
