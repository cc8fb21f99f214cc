import json
import random
import unicodedata
from pathlib import Path

import pytest

from harness.data.lint import lint_case
from harness.data.notes.passages import stem_of
from harness.data.notes.tasks import load_task, open_task
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.data.topics import is_inferred
from harness.errors import HarnessError
from harness.synthesis.requests import make_task, write_task

TASK = Path("tasks/notes.toml")


def note(number, korean=False):
    rng = random.Random(number)
    name = "".join(rng.choices("가나다라마바사" if korean else "bcdfgklmnprtvz", k=5))
    if korean:
        facts = ["{} 가마는 그릇 {}개를 구웠다.", "{} 창고에는 상자 {}개가 있다.", "{} 공방은 직원 {}명을 뽑았다."]
    else:
        facts = ["The {} kiln fired {} pots.", "The {} store holds {} crates.", "The {} shop hired {} potters."]
    return name, "\n\n".join(
        f"## {heading}\n"
        + " ".join(
            fact.format(name + letter, rng.randint(11, 999))
            for letter in "가나다라"[: 4 * korean] or "abcd"
            for fact in facts
        )
        for heading in (("생산", "재고") if korean else ("Firing", "Stock"))
    )


def vault(places, korean=False, front=lambda number: ""):
    for number, place in enumerate(places):
        name, text = note(number, korean)
        path = Path("notes", unicodedata.normalize("NFD", f"{place}/{name}.md" if place else f"{name}.md"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(front(number) + text, "utf-8")
    return Path("notes")


def topics(folder):
    return {request.topic for request in make_task(folder)[0].requests.values()}


@pytest.mark.parametrize("korean", [False, True])
def test_a_saved_task_gives_clean_cited_cases_and_a_split_by_whole_notes(korean):
    folder = vault(["업무" if korean else "work"] * 12 + ["home"] * 10 + [""] * 2, korean)
    write_task(folder, TASK)
    cases = open_task(TASK).cases()
    assert load_task(TASK).generated
    assert cases == make_task(folder)[0].cases()
    assert cases[0].markers[0] == ("[근거]" if korean else "[evidence]")
    for case in cases:
        score = lint_case(case).score
        assert (score.findings, score.cited_sentences) == ((), score.sentences)
        assert len(case.request.notes) == 2
    (split,) = make_splits(DataSettings(task=TASK), SplitSettings())
    unseen = [case for case in split.evaluation if case.split == "unseen"]
    trained, held = ({stem_of(name) for case in side for name in case.request.notes} for side in (split.train, unseen))
    assert len({case.topic for case in unseen}) == 8
    assert trained.isdisjoint(held)


def test_a_declared_topic_is_never_divided():
    assert topics(vault(["a", "b"] * 6, front=lambda number: f"---\ntopic: t{number % 3}\n---\n")) == {"t0", "t1", "t2"}


def test_enough_folders_are_the_topics():
    assert topics(vault([f"all/t{n % 16}" for n in range(32)])) == {f"all/t{n}" for n in range(16)}


def test_tags_divide_a_flat_vault():
    folder = vault([""] * 32, front=lambda n: f"---\ntags: [note, t{n % 16}]\n---\n")
    assert topics(folder) == {f"#note/#t{n}" for n in range(16)}


def test_a_few_notes_are_a_topic_each_and_say_that_they_are_inferred():
    found = topics(vault([""] * 3))
    assert len(found) == 3
    assert all(map(is_inferred, found))


def test_a_short_note_gets_a_reference_that_is_no_copy_of_it():
    Path("notes").mkdir()
    Path("notes/Kiln.md").write_text(
        "The kiln fired 40 pots on Monday. Gas cost $1,200 in March. Clay cost $300 in April. See it."
    )
    (case,) = make_task(Path("notes"))[0].cases()
    assert lint_case(case).score.outcome == "usable"


def test_a_copy_of_a_note_is_left_out():
    folder = vault(["a", "b"])
    original = next(folder.glob("a/*.md"))
    (folder / "b" / f"{original.stem} copy.md").write_bytes(original.read_bytes())
    builder, notices = make_task(folder)
    assert len(builder.notes) == 4
    assert "copies of other notes: 1 file" in notices[1]


def test_a_request_is_in_its_own_notes_language():
    folder = vault(["a", "b", "c"])
    (folder / "가마.md").write_text(note(9, korean=True)[1], "utf-8")
    builder, _ = make_task(folder)
    asked = [case.messages[-1]["content"].partition("\n")[0] for case in builder.with_phrasings(builder.cases(), 3)]
    assert [text.endswith(("요.", "까?")) for text in asked if "가마" in text] == [True, True]


def test_the_task_follows_the_notes_until_it_is_edited():
    folder = vault(["a", "b"])
    write_task(folder, TASK)
    first = TASK.read_text("utf-8")
    write_task(folder, TASK)
    assert TASK.read_text("utf-8") == first
    write_task(vault(["a", "b", "c"]), TASK)
    assert len(open_task(TASK).requests) == 6
    edited = TASK.read_text("utf-8").replace("Answer briefly", "Answer")
    TASK.write_text(edited, "utf-8")
    assert "as you edited it" in write_task(vault(["a", "b", "c", "d"]), TASK)[0]
    assert TASK.read_text("utf-8") == edited
    with pytest.raises(HarnessError, match="is a task over"):
        write_task(folder / "a", TASK)


def test_an_edit_cannot_put_one_note_on_both_sides():
    write_task(vault(["a", "b", "c"]), TASK)
    topic = next(iter(open_task(TASK).requests.values())).topic
    TASK.write_text(TASK.read_text("utf-8").replace(f'"{topic}"', '"mine"', 1), "utf-8")
    (split,) = make_splits(DataSettings(task=TASK), SplitSettings(unseen=["mine"]))
    assert topic not in {case.topic for case in split.train}


def test_a_folder_with_nothing_to_ask_about_is_refused_and_nothing_is_written():
    Path("notes").mkdir()
    Path("notes/a.md").write_text("```\ncode\n```")
    with pytest.raises(HarnessError, match="no note has sentences"):
        write_task(Path("notes"), TASK)
    assert not TASK.parent.exists()


def test_lint_split_and_build_take_a_folder(cli):
    folder = vault(["a", "b", "c"])
    assert "6 rows: 0 with unsupported" in cli("lint", folder, "--fix", "rows.jsonl").stdout
    assert "Proved" in cli("split", folder, "--out", "data").stdout
    built = [json.loads(line) for line in cli("build", folder).stdout.splitlines()]
    assert built == [json.loads(line) for line in Path("rows.jsonl").read_text("utf-8").splitlines()]
    cli("build", folder, "--out", TASK)
    assert len(open_task(TASK).cases()) == 6


def test_a_company_handbook(datasets):
    (split,) = make_splits(DataSettings(), SplitSettings(), builder=make_task(datasets / "real" / "handbook")[0])
    assert len({case.topic for case in split.evaluation if case.split == "unseen"}) == 8
    assert len({case.topic for case in split.train}) > 8


def test_one_note_cannot_be_split_and_is_told_so(cli):
    Path("notes").mkdir()
    Path("notes/Kiln.md").write_text("The kiln fired 40 pots on Monday. Gas cost $1,200 in March.")
    assert "Nothing is left to answer" in cli("split", "notes").stderr
