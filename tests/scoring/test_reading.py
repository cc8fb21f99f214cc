"""Documents, citations, names and languages, beyond the kinds that `cases/` checks."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.data.case import Case
from harness.data.score import score_case
from harness.scoring import find_citations, header_end, language_of, read_documents, score_text, strip_citations

MILL, YARD = "The mill cuts 310 planks", "The yard stores 85 beams"
NOTES = f"[Saw mill] {MILL}.\n[야적장/Yard#2] {YARD}."


@pytest.mark.parametrize("marker", ["[야적장/Yard#2]", "[[야적장/Yard#2]]", "[Price list]", "[Top 10 mills]"])
def test_the_marker_is_the_fault_and_points_at_the_right_note(marker):
    score = score_text(f"{MILL} {marker}.", NOTES)
    (finding,) = score.findings
    assert (finding.kind, finding.text, finding.source.text) == ("citation", marker, "[Saw mill]")
    assert [check.text for check in score.checks if check.subject == "number" and not check.kind] == ["310"]


def test_a_value_in_two_notes_rests_on_the_cited_one():
    evidence = f"[1] {MILL}.\n[2] {MILL}."
    for name in "12":
        (number,) = (c for c in score_text(f"{MILL} [{name}].", evidence).checks if c.subject == "number")
        assert evidence[: number.source.start].count("[") == int(name)


def test_documents_index_the_text_as_given():
    text = "**Notes**\n[A-1] **Bold** one.\n[A-2] Two.\n[computed]\nmean: 3"
    found = [(each.id, text[each.body : each.end].strip()) for each in read_documents(text)]
    assert found == [("A-1", "**Bold** one."), ("A-2", "Two."), (None, "mean: 3")]
    assert [header_end(line) for line in ("[A-1] One.", "Source 2: Two.", "Note: three.")] == [5, 9, 0]


def test_citations_are_found_and_stripped():
    text = "**Planks** [Saw mill; Prices] are cut [sic]. Beams are stored.<sup>4</sup>"
    found = [(text[each.start : each.end], each.document) for each in find_citations(text, NOTES)]
    assert found == [("Saw mill", "Saw mill"), ("Prices", None), ("<sup>4</sup>", None)]
    assert strip_citations(text, NOTES) == "**Planks** are cut [sic]. Beams are stored."
    assert strip_citations("It is 5 [K-1], or 6 [Saw mill].") == "It is 5, or 6."


@pytest.mark.parametrize(("finish_reason", "kind"), [("length", "truncated"), ("stop", "citation")])
def test_a_marker_that_the_limit_cut_is_no_fault(finish_reason, kind):
    assert score_text(f"{MILL} [M-1", f"[M-12] {MILL}.", finish_reason=finish_reason).kinds == {kind}


LAYOUTS = [
    "[{n}] {text}.\n",
    "Source {n}:\n{text}.\n\n",
    "문서 {n}: {text}.\n",
    '<doc id="{n}">{text}.</doc>',
    '{{"id": {n}, "text": "{text}."}}\n',
]
MARKERS = [" [{}]", "【{}†source】", "<sup>{}</sup>", " [doc{}]", " [ID:{}]", " [{}](https://example.org/9)", " ##{}$$"]


@settings(max_examples=150, derandomize=True)
@given(
    st.sampled_from(LAYOUTS), st.sampled_from(MARKERS), st.permutations(range(1, 40)), st.integers(0, 2), st.booleans()
)
def test_only_the_cited_document_decides(layout, marker, ids, cited, swap):
    notes = [layout.format(n=ids[0], text=MILL), layout.format(n=ids[1], text=YARD)]
    score = score_text(f"{MILL}{marker.format(ids[cited])}.", "".join(notes[:: -1 if swap else 1]))
    assert score.kinds == ({"citation"} if cited else set())


PIECES = [
    *"[]()<>{}$\\^†\"':,. \n19",
    "[[",
    "<doc id=1>",
    "</doc>",
    '"text": ',
    "Source ",
    "\\ud83d",
    "\\frac",
    "K-1",
    "만",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(max_examples=300, derandomize=True)
@given(TEXTS, TEXTS)
def test_any_markup_is_read_with_spans_inside_it(output, evidence):
    assert all(0 <= each.start <= each.body <= each.end <= len(evidence) for each in read_documents(evidence))
    for check in score_text(output, evidence).checks:
        assert output[check.start : check.end] == check.text
        assert check.source is None or evidence[check.source.start : check.source.end] == check.source.text


def test_a_name_may_come_from_the_request_but_not_from_the_models_own_turn():
    def names(*turns):
        messages = tuple({"role": role, "content": content} for role, content in turns)
        case = Case("a", messages, MILL, output=f"{MILL} for Halden Timber.")
        return [finding.text for finding in score_case(case).findings]

    assert names(("user", f"Write to Halden Timber.\n{MILL}")) == []
    assert names(("assistant", "I know Halden Timber."), ("user", MILL)) == ["Halden Timber"]


@pytest.mark.xfail(strict=True, reason="a lone word that opens a sentence is a name only before a few verbs")
def test_a_name_that_opens_a_sentence():
    assert score_text("Halden cuts 310 planks.", MILL).kinds == {"name"}


@pytest.mark.xfail(strict=True, reason="a cited sentence is compared with its note by words, not by meaning")
def test_a_cited_paraphrase_that_shares_no_word():
    assert not score_text("The substance looks pale [A].", "[A] The powder is off-white.").faulty


@pytest.mark.parametrize(
    ("text", "code"), [("Sales rose.", "en"), ("EBITDA는 증가했다.", "ko"), ("", "en"), ("12", "en")]
)
def test_the_language_of_a_text(text, code):
    assert language_of(text) == code


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Die Marge lag bei 12,5 % und der Umsatz stieg.", "German"),
        ("Выручка составила 40 млн рублей.", "the Cyrillic script"),
        ("売上高は40億円でした。", "Japanese"),
        ("The α-helix of La Paz is de facto a die cast.", None),
        ("매출은 40억 원이다.", None),
    ],
)
def test_a_language_that_the_scorer_lacks_is_named(text, name):
    assert score_text(text, MILL).unread_language == score_text(MILL, text).unread_language == name


def test_trends_and_names_are_not_judged_against_such_a_language():
    score = score_text("Sales rose in Munich to 13%.", "Der Umsatz in München stieg auf 12 %, und das ist gut.")
    assert [finding.text for finding in score.findings] == ["13%"]


GERMAN = """
from harness.scoring.languages.base import Language, powers

class German(Language):
    code, name, letters = "de", "German", "A-Za-zÀ-ɏ"
    common = frozenset("der die das und ist hat".split())
    numbers = {"zwölf": 12, "vierzig": 40}
    scales = powers({9: "milliarden"})

LANGUAGE = German()
"""
CHECK = """
from harness.scoring import language_of, score_text
notes = "Quelle 1: Der Umsatz stieg auf 3 Milliarden Euro.\\nQuelle 2: Die Firma hat vierzig Busse und das ist gut."
for answer in ("Revenue rose to €3 billion [1].", "Der Umsatz sank.", "It has 40 [1].", "Die Firma hat zwölf Busse."):
    score = score_text(answer, notes)
    print(language_of(answer), *score.kinds, score.unread_language)
"""


def test_a_third_language_is_a_folder(tmp_path):
    shutil.copytree(Path(harness.__file__).parent, tmp_path / "harness")
    folder = tmp_path / "harness/scoring/languages/de"
    folder.mkdir()
    (folder / "__init__.py").write_text(GERMAN, "utf-8")
    (folder / "patterns.toml").write_text("document_words = ['quellen?']")
    (folder / "lexicon.toml").write_text(
        '[directions]\nup = ["stieg"]\ndown = ["sank"]\n[metrics]\nrevenue = ["umsatz"]'
    )
    done = subprocess.run([sys.executable, "-c", CHECK], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["en None", "de L3 None", "en citation None", "de L2 None"]


@pytest.mark.parametrize(("word", "kinds"), [("brenagampate", ["name"]), ("Brenaglutide", []), ("treatment", [])])
def test_a_drug_with_a_wrong_ending_is_an_invented_name(word, kinds):
    found = score_text(f"Nausea affected 21% of the {word} group.", "Nausea affected 21% on brenaglutide.")
    assert list(found.kinds) == kinds
