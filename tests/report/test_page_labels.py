"""Marks on the page, and their round trip through labels."""

import json
import shutil
from pathlib import Path
from random import Random

from harness.audit.labels import list_labels
from harness.experiment.judging import compare_runs, judge_run
from harness.files import digest
from tests.report.arms import first_of_each, make_run, rows, save
from tests.report.pages import HOSTILE, LOOP, export, press, saying, shows


def test_marks_by_mouse_survive_a_reload_and_overrule_the_scorer(visit, cli):
    folder = make_run(rows(topics=2), rows(lambda topic, index: (topic, index) == (0, 0), topics=2))
    page = visit(folder, "#cases")
    page.click(".active >> text=Wrong flag")
    page.fill(".active input", "It is in the annex: 부채")
    page.reload()
    assert page.locator(".active :is(.outcome, .label .note)").all_inner_texts() == [
        "usable",
        "Your mark · scorer: faulty",
    ]
    assert page.input_value(".active input") == "It is in the annex: 부채"
    said = {"labels": {"L1": False, "any": False}, "note": "It is in the annex: 부채"}
    text = page.text_content(".active .answer")
    assert export(page) == [{"id": "t0-0", "arm": "tuned", **said, "answer": digest(text)}]

    page.click("[role=option] >> nth=2")
    page.locator(".active .answer mark").select_text()
    page.click(".active .rulings >> text=faulty")
    # Both arms gave this very answer, so the label is of both.
    assert [(row["arm"], row["spans"]) for row in export(page)[1:]] == [
        (arm, ["USD 202 million"]) for arm in ("base", "tuned")
    ]
    for paths in (["run"], ["run/base.jsonl", "run/tuned.jsonl"]):
        summary = json.loads(cli("compare", *paths, "--labels", "labels.jsonl", "--json").stdout)
        assert (summary["labels"]["overruled"], summary["labels"]["unused"]) == (3, 0)
        assert [arm["outcomes"]["faulty"] for arm in summary["arms"].values()] == [0.25, 0.25]

    shutil.move("labels.jsonl", folder)
    page = visit(folder, "#cases?labelled=yes&search=annex")
    shows(page, "t0-0", "1 of 4")
    assert page.inner_text(".active .label .note") == "Stored label: no L1, no fault · scorer: faulty"
    assert page.is_disabled("#export")
    assert "Labels on 3 answers overrule the scorer on 3" in page.inner_text(".notes")


def test_marks_by_key_and_one_wrong_flag_among_two_of_a_kind(visit):
    two = "Revenue was USD 200 million. Debt was USD 5.6 billion. Cash was USD 9 billion."
    folder = make_run(rows(topics=2, cases=1), saying(two, LOOP))
    page = visit(folder, "#cases")
    press(page, "swn")
    page.keyboard.type("just for fun")  # Letters in a note are no commands.
    press(page, ["Enter", "j", "u", "u", "a", "f"])
    assert [(row["arm"], row["labels"], row.get("note")) for row in export(page, folder / "labels.jsonl")] == [
        ("tuned", {"L1": True, "any": True}, "just for fun"),
        ("base", {"any": True}, None),
    ]
    assert [each.text for each in judge_run(folder).arms["tuned"].answers[0].score.findings] == ["USD 5.6 billion"]
    page.click(".active >> text=Undo")
    assert page.inner_text("#export") == "Export 1 label"
    page.click("nav >> text=Gates")
    press(page, "f")  # The case is out of sight.
    assert page.inner_text("#export") == "Export 1 label"


def test_stored_labels_show_on_their_cases_and_an_export_keeps_them_all(visit):
    folder = make_run(rows(topics=2), rows(first_of_each, topics=2))
    stored = [
        {"id": "t0-0", "arm": "tuned", "labels": {"any": False}, "note": HOSTILE, "random": True},
        {"id": "t1-1", "labels": {"any": True, "name": True}, "spans": ["Revenue"]},
        {"id": "of another run", "labels": {"any": True}},
    ]
    before = list_labels(save(folder / "labels.jsonl", stored * 2))[3:]
    page = visit(folder, "#cases?labelled=yes")
    shows(page, "t1-1", "2 of 4")
    assert page.inner_text(".active .label .note") == "Stored label: fault, name · “Revenue” · scorer: usable"
    press(page, "j")
    assert (page.input_value(".active input"), page.inner_text("mark.overruled")) == (HOSTILE, "USD 5.6 billion")
    press(page, "w")
    export(page, folder / "labels.jsonl")
    *kept, new = list_labels(folder / "labels.jsonl")
    assert (kept, new.labels, new.random) == (before, {"any": True}, True)


def test_whatever_is_marked_the_exported_labels_give_the_outcome_that_the_page_showed(visit):
    debt, cash, fact = " Debt was USD 5.6 billion.", " Cash was USD 9 billion, up 4%.", "Revenue was USD 200 million."
    texts = [fact, "", fact + debt, fact + debt + cash, LOOP, LOOP + debt, "I cannot help with that.", debt] * 3
    base = [rows(topics=1)[0] | {"id": f"c{number}"} for number in range(len(texts))]
    folder, random = make_run(saying(*["x"] * len(texts), base=base), saying(*texts, base=base)), Random(0)
    review = """(keys) => Object.entries(keys).map(([id, own]) => {
      [...document.querySelectorAll("#list bdi")].find((node) => node.textContent === id).click();
      for (const key of own) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
      const reply = document.querySelector(".reply"), left = reply.querySelectorAll("li:not(.overruled) .tag.bad");
      return [reply.querySelector(".outcome .tag").textContent, left.length];
    })"""
    shown = None
    for _ in range(3):  # Later rounds change stored labels, on a page that has no marks of its own.
        page = visit(folder, "#cases")
        assert shown in (None, page.evaluate(review, {row["id"]: [] for row in base}))
        shown = page.evaluate(review, {row["id"]: random.choices("wwwsssufo", k=random.randint(1, 5)) for row in base})
        export(page, folder / "labels.jsonl")
        page.evaluate("localStorage.clear()")
        scores = [answer.score for answer in judge_run(folder).arms["tuned"].answers]
        faults = [sum(check.subject != "form" for check in score.findings) for score in scores]
        assert shown == [[score.outcome, count] for score, count in zip(scores, faults, strict=True)]


def test_marks_stay_with_their_answers(visit):
    page = visit(make_run(rows(), rows(first_of_each)), "#cases")
    press(page, "w")
    other_tab = visit(Path("run/report.html"), "#cases")
    press(other_tab, "jw")
    page.wait_for_selector("text=Export 2 labels")
    assert visit(make_run(rows(), rows())).is_disabled("#export")
    other_evidence = [[row | {"source": "Little is known."} for row in own] for own in (rows(), rows(first_of_each))]
    assert visit(make_run(*other_evidence)).is_disabled("#export")


def test_a_browser_that_keeps_nothing_says_so_and_still_exports(visit):
    page = visit(make_run(rows(), rows(first_of_each)), "#cases")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "w")
    assert page.is_visible("#unkept")
    assert len(export(page)) == 1


def test_two_runs_keep_their_own_labels(visit):
    folders = [make_run(rows(), rows(), folder=Path(name)) for name in ("monday", "tuesday")]
    save("tuesday/labels.jsonl", [{"id": "t1-0", "arm": "tuned", "labels": {"any": True}}])
    page = visit(compare_runs(folders))
    assert page.inner_text("#case h3").startswith("t1-0 broken")
    assert page.locator(".outcome").all_inner_texts() == ["faulty", "usable"]
