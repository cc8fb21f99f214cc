import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.notes.folder import NoteFile, Page, is_notes_folder, note_files, read_page
from harness.data.notes.markdown import read_prose
from harness.data.notes.passages import LONGEST, cut, read_passages, size
from harness.scoring import read_evidence, score_text

SAID = "The kiln fired 40 pots on Monday."


def folder(files):
    for name, content in files.items():
        path = Path("vault", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path("vault")


def shown(markdown):
    return "\n".join(line for block in read_prose(markdown).blocks for line in block.lines)


def passages(markdown):
    return cut(Page(NoteFile(Path(), "Kiln.md", "kiln"), "Kiln", (), read_prose(markdown).blocks))


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        (
            "See [[a/Glaze]], [[Clay|the clay]] and [[Kiln#Care]] or [[Kiln#^x1]].",
            "See Glaze, the clay and Kiln, Care or Kiln.",
        ),
        ("Hot ![[pot 7.png|300]] ![[Other note]] ![pot 8](a.png) [guide](https://a.example/9).", "Hot guide."),
        ("Ask at https://a.example/2024/9 today.", "Ask at today."),
        ("> [!warning]- Heat\n> It is ==very== **hot**. ^b12", "Heat\nIt is very hot."),
        ("Shown %%not 5%% too.\n\n%%\nnot 6\n\nnor 7\n%%\n<!-- nor 8 -->", "Shown too."),
        ("Use `%%` here.\n\n```dataview\n%% LIST 5\n```\n\n    code 6\n\nDone.", "Use %% here.\nDone."),
        ("It costs ~~$9~~ $5-$6, for ~5 to 10~ pots, or 10~20개.", "It costs $5-$6, for ~5 to 10~ pots, or 10~20개."),
        ("$$\nx = 4\n$$\n\nArea is 3 m<sup>2</sup>.[^1]\n\n[^1]: By tape.", "Area is 3 m^2.\nBy tape."),
        ("[K-1] is old [2].\n\n[evidence]\nhere.", "(K-1) is old.\n(evidence) here."),
        ("#kiln #clay/red\n\nIt is hot. #todo\n\nPost it in #updates", "It is hot.\nPost it in #updates"),
        ("- [ ] buy clay\n- [x] fire it\n\t- twice\n- [[Only a link]]", "- TODO: buy clay\n- DONE: fire it\n  - twice"),
        ("3. Dry it.\n4. Fire it.\n\nrating:: 8", "3. Dry it.\n4. Fire it.\nrating: 8"),
        (
            "A line that an editor wrapped at about sixty letters, in\nLeeds.\nAnother.",
            "A line that an editor wrapped at about sixty letters, in Leeds.\nAnother.",
        ),
        ("| Pot | Kg |\n|--|--:|\n| [[Jug\\|jug]] | 2<br>3 |", "| Pot | Kg |\n|---|---|\n| jug | 2 3 |"),
        ("<table><tr><td>Jug</td><td>2 kg</td></tr></table>", "- Jug: 2 kg"),
        ('!!! note "Heat"\n    It is hot.\n\n:::tip\nIt cools.\n:::\n{% include a.html %}', "It is hot.\nIt cools."),
        (
            "<details><summary>More</summary>\n\nIt is hot &amp; dry.\n\n</details><script>x=5</script>",
            "More\nIt is hot & dry.",
        ),
        ("up:: [[Kilns]]\nTags: #a #b\nOwner: [[Ana]]\nMade: `=this.file.ctime`", "Owner: Ana"),
        ("It is hot. It holds `$= dv.current().pots` pots. It cost $90.", "It is hot. It cost $90."),
        ("\x1b[32mIt is hot.\x1b[0m", "It is hot."),
        ("가마는 **1,200도(최고)**까지 오른다.", "가마는 1,200도(최고)까지 오른다."),
    ],
)
def test_a_note_reads_as_it_is_shown(markdown, text):
    assert shown(markdown) == text


@pytest.mark.parametrize(
    ("front", "labels"),
    [
        ("", ()),
        ("---\n---\n", ()),
        ("\ufeff---\r\ntags: [a, '#b']\r\ncount: 7\r\n---\r\n", ("#a", "#b")),
        ("---\nTags: a, b\ntopic: [[Kilns]]\n---\n", ("Kilns", "#a", "#b")),
        ("---\ntags:\n  - a\n  -\ntopic: {x: 1}\n...\n", ("#a",)),
        ("---\ntitle: a: b: 7\n\ttags: [\n---\n", ()),
        ("---\nid: 7\ntags:\n- a\n\n", ("#a",)),
        ("+++\ncount = 7\n+++\n", ()),
    ],
)
def test_front_matter_is_never_text_and_never_an_error(front, labels):
    (passage,), _ = read_passages(folder({"Kiln.md": front + SAID}))
    assert (passage.text, passage.page.labels) == (SAID, labels)


def test_text_between_two_rules_is_no_front_matter():
    (passage,), _ = read_passages(folder({"Kiln.md": f"---\n{SAID}\n\n---\nIt cooled."}))
    assert passage.text == f"{SAID}\nIt cooled."


def test_what_is_no_note_is_left_out_by_name():
    files = {
        "Kiln.md": f"{SAID} <% tp.file.cursor() %>",
        "99 Templates/Meeting.md": SAID,
        "Meta/Day.md": SAID,
        "Weekly.md": f"# {{{{title}}}}\n{SAID} <% tp.date.now() %>",
        ".obsidian/daily-notes.json": json.dumps({"template": "Meta/Day"}),
        "Sketch.excalidraw.md": SAID,
        "Drawing.md": f"---\nexcalidraw-plugin: parsed\n---\n{SAID}",
        "Empty.md": "",
        "Index.md": "# Index\n- [[Kiln]]\n- [[Empty]], [[Weekly]]",
        "Old.md": "café and more words in it".encode("cp1252"),
        ".trash/Gone.md": SAID,
        "node_modules/a/b.md": SAID,
    }
    found, skipped = read_passages(folder(files))
    assert [(each.id, each.text) for each in found] == [("kiln-1", SAID)]
    assert {reason.split()[0]: len(names) for reason, names in skipped.items()} == {
        "templates": 3,
        "drawings": 2,
        "empty,": 2,
        "not": 1,
    }


def test_notes_that_are_in_icloud_or_in_another_format_are_named():
    others = ["a/.Glaze.md.icloud", "a/.pot.png.icloud", ".icloud", "b.txt", "c.png"]
    _, skipped = read_passages(folder({"Kiln.md": SAID} | dict.fromkeys(others, "")))
    assert {reason[:12]: names for reason, names in skipped.items()} == {
        "not download": ["a/Glaze.md"],
        "not Markdown": ["b.txt"],
    }


@pytest.mark.parametrize("added", [" 2", " (conflicted copy 2024-03-09)", ".sync-conflict-20240309-AB1", "-MacBook"])
def test_a_sync_tools_version_of_a_note_is_left_out_by_name(added):
    text = f"{SAID} Two of them cracked as they cooled overnight, and the rest were sold at the market for $90."
    other = "The glaze is mixed from ash and clay, and is sieved twice."
    files = {"a/Kiln.md": text, f"a/Kiln{added}.md": text.replace("40", "45"), "a/Kiln glaze.md": other}
    found, skipped = read_passages(folder(files))
    assert sorted(each.text for each in found) == [other, text]
    assert skipped == {"versions of other notes": [f"a/Kiln{added}.md"]}


def test_a_merge_conflict_is_no_prose_unless_it_is_an_example_in_code():
    conflict = "<<<<<<< HEAD\nIt fired 40 pots.\n=======\nIt fired 60 pots.\n>>>>>>> main\n"
    found, skipped = read_passages(folder({"Kiln.md": conflict, "Git.md": f"{SAID}\n```\n{conflict}```"}))
    assert ([each.text for each in found], [*skipped.values()]) == ([SAID], [["Kiln.md"]])


def test_ids_are_short_readable_and_unmoved_by_other_notes():
    names = {
        "The Care of a Kiln.md": "care-kiln",
        "02 - Glazes (old).md": "glazes-old",
        "Daily/2024-03-05.md": "day-240305",
        "clay/index.md": "clay",
        unicodedata.normalize("NFD", "가마 관리.md"): "가마-관리",
        "202401051230 Slip.md": "slip",
        "1984.md": "note-1984",
        "🔥.md": "note",
    }
    vault = folder(dict.fromkeys([*names, "a/Plan.md", "b/Plan.md"], SAID))
    before = {file.path: file.stem for file in note_files(vault)}
    assert [before[vault / name] for name in names] == list(names.values())
    assert len(set(before.values())) == len(before)
    assert before.items() <= {file.path: file.stem for file in note_files(folder({"0/Plan.md": SAID}))}.items()
    for passage in read_passages(vault)[0]:
        score = score_text(f"{SAID[:-1]} [{passage.id}].", f"[{passage.id}] {passage.body}")
        assert (score.findings, score.cited_sentences) == ((), 1)


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("kiln-care.md", "", "kiln care"),
        ("Kiln.md", "# Our gas kiln\n", "Our gas kiln"),
        ("Kiln.md", "# Overview\n", "Kiln"),
        ("a.md", "---\ntitle: 'Kiln [old]'\n---\n", "Kiln (old)"),
    ],
)
def test_titles(name, text, title):
    assert read_page(*note_files(folder({name: text + SAID}))).title == title


def test_cuts_fall_at_headings_and_short_sections_go_together():
    long = " ".join([SAID] * 15)
    found = passages(f"## Gas\n{long}\n## Wood\n### Oak\n{SAID}\n### Ash\n{long}")
    assert [each.subject for each in found] == ["Kiln: Gas", "Kiln: Wood"]
    assert found[1].text == f"## Oak\n{SAID}\n## Ash\n{long}"


def test_a_list_stays_with_the_line_that_introduces_it():
    found = passages(" ".join([SAID] * 20) + "\n\nThe steps are:\n\n" + f"- {SAID}\n" * 15)
    assert found[1].text.startswith("The steps are:\n- ")


def test_each_part_of_a_long_table_has_the_header():
    rows = [f"| pot {n} | {n} kg |" for n in range(200)]
    found = [each.text.split("\n") for each in passages("\n".join(["| Pot | Weight |", "|-|-|", *rows]))]
    assert {lines[0] for lines in found} == {"| Pot | Weight |"}
    assert [line for lines in found for line in lines[2:]] == rows


@given(
    st.lists(
        st.tuples(st.sampled_from([SAID, "가마에서 그릇 12개를 구웠다.", "word"]), st.integers(6, 300)),
        min_size=1,
        max_size=5,
    )
)
def test_passages_fit_and_lose_no_word(paragraphs):
    text = "\n\n".join(" ".join([sentence] * count) for sentence, count in paragraphs)
    found = passages(text)
    assert max(size(each.text) for each in found) <= 1.1 * LONGEST
    assert " ".join(each.text for each in found).split() == text.split()


@given(
    st.lists(
        st.sampled_from([*"[]|#>-*`\n\t $~^:<", "[[", "]]", "%%", "<b>", "<table>", "</body>", "[K-1] ", "가", SAID])
    )
)
def test_no_markup_breaks_the_reader_or_passes_for_a_document(parts):
    text = shown("".join(parts))
    assert list(read_evidence(f"[kiln-1] # Kiln\n{text}").documents) == ["kiln-1"]


def test_a_folder_of_notes_is_told_from_a_data_folder():
    assert not is_notes_folder(folder({"README.md": "About."}))
    assert is_notes_folder(folder({"a/b.md": SAID}))
    assert not is_notes_folder(folder({"train.jsonl": "{}"}))
    assert not is_notes_folder("vault/a/b.md")


def test_linked_folders_are_read_once_and_model_cards_never():
    vault = folder(
        {"a/Kiln.md": SAID, "../shared/Glaze.md": SAID, "out/README.md": SAID, "out/adapters.safetensors": ""}
    )
    for name, target in {"0": "a", "up": "..", "shared": "../shared"}.items():
        (vault / name).symlink_to(target)
    assert [file.name for file in note_files(vault)] == ["a/Kiln.md", "shared/Glaze.md"]
