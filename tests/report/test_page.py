"""The page, in headless Chromium."""

import json
import shlex
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from harness.audit.labels import list_labels
from harness.experiment.judging import compare_files, compare_runs, judge_run, publish
from harness.files import digest
from harness.report.page import write_page
from harness.runs import Arm, Run, Training
from harness.stats.comparison import Comparison
from harness.stats.pairing import Units
from harness.stats.tally import Answer
from tests.report.arms import first_of_each, make_run, rows, save
from tests.studies.injection import test_trust_score as trust

HOSTILE = '</script><!--<script><img src=x onerror="document.title=1">{{ 7 * 7 }}\'"&#?=%+'
LOOP = "The harbour supplies the meadow. " * 12
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 720}
IN_SIGHT = """(node) => {
  const box = node.getClientRects()[0];
  return node.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
}"""
CUT_OFF = """() => [...document.querySelectorAll("main *:not(svg, svg *)")].filter((node) => {
  const clips = getComputedStyle(node).overflow !== "visible";
  const overflows = node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1;
  return node.checkVisibility() && ((clips && overflows) || node.getBoundingClientRect().right > innerWidth + 1);
}).map((node) => node.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open the page of a run, of a comparison or in a file. It must log no error and fetch nothing."""
    context, problems = browser.new_context(offline=True, viewport=DESKTOP), []
    context.set_default_timeout(30_000)

    def open_page(what, address="", size=DESKTOP):
        if isinstance(what, Comparison):
            write_page(what, what := Path("page.html"))
        elif what.is_dir():
            publish(what)
            what /= "report.html"
        page, file = context.new_page(), what.absolute().as_uri()
        page.set_viewport_size(size)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(file) or problems.append(request.url))
        page.goto(file + address)
        page.wait_for_selector("#case > *")
        return page

    yield open_page
    context.close()
    assert problems == []


def files(**arms):
    return compare_files([save(f"{name}.jsonl", own) for name, own in arms.items()])


def saying(*outputs, base=None):
    """Rows that have these answers, in order."""
    return [row | {"output": output} for row, output in zip(base or rows(cases=1), outputs, strict=False)]


def shows(page, case, matches=""):
    """Wait for a case and a count, since a link or the Back button takes effect a moment later."""
    page.wait_for_function(
        "([id, count]) => document.querySelector('#case h3 bdi')?.textContent === id"
        " && document.getElementById('matches').textContent.startsWith(count)",
        arg=[case, matches],
    )


def in_sight(page, selector):
    return page.locator(selector).first.evaluate(IN_SIGHT)


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def export(page, path="labels.jsonl"):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def test_the_first_screen_has_the_outcomes_readiness_and_the_terms(visit, cli):
    seen = rows(start=8, split="seen")
    base = rows(first_of_each)
    base[1]["output"] = base[3]["output"] = ""
    page = visit(make_run(base + seen, rows() + seen))
    assert "Generalises" in page.inner_text("h1")
    assert page.inner_text("#readiness").split("\n")[0] == "Ready"
    unseen = page.locator(".outcomes").first
    assert unseen.locator("thead th").all_inner_texts() == ["usable", "faulty", "off-task", "coverage"]
    assert unseen.locator("tbody a").all_inner_texts() == ["37.5%", "50%", "12.5%", "100%", "0%", "0%"]
    for part in page.locator("#readiness, .outcomes, .terms").all():
        box = part.bounding_box()
        assert box["y"] + box["height"] <= DESKTOP["height"]
    terminal = cli("compare", "run").stdout.lower()
    for term in ("coverage", "L1", "L2", "L3", "S0"):
        meaning = page.locator(".terms div", has=page.get_by_text(term, exact=True)).locator("dd").inner_text()
        assert f"{term}: {meaning}".lower() in terminal
    assert "Not ready" in visit(files(base=rows(), tuned=rows(first_of_each))).inner_text("#readiness")


def test_each_figure_links_to_its_cases(visit):
    page = visit(make_run(rows(first_of_each), rows(lambda topic, index: (topic, index) == (3, 1))))
    assert page.inner_text("#case h3").startswith("t3-1 broken")
    for link, case, count in (
        (".rates td:nth-child(3) a", "t0-0", 8),
        (".outcomes .note a:last-of-type", "t3-1", 1),
        ("#topics a", "t0-0", 2),
        (".heat td:last-child a", "t3-1", 1),
        (".template a", "t0-0", 8),
        ("#clear", "t3-1", 16),
    ):
        page.locator(link).first.click()
        shows(page, case, f"{count} of 16")
        assert in_sight(page, "#case h3")


def test_search_takes_words_in_any_order_and_phrases_in_quotes(visit):
    korean = [
        {"id": "한", "source": unicodedata.normalize("NFD", "매출은 35억\r\n원이었다."), "output": "매출은 35억 원."}
    ]
    page = visit(files(base=rows() + korean, tuned=rows() + korean))
    for words, count in (
        ("204  QUARRY usd", 1),
        ('"204 usd"', 0),
        ('quarry "usd 204"', 1),
        ('"35억 원이었다" 매출', 1),
    ):
        page.fill("[name=search]", words)
        assert page.inner_text("#matches") == f"{count} of 17 cases"
        assert ("No case matches" in page.inner_text("#case")) == (count == 0)


def test_an_address_survives_a_reload_back_and_being_sent(visit):
    page = visit(make_run(rows(first_of_each), rows()))
    page.select_option("[name=change]", "fixed")
    page.type("[name=search]", "orchard")
    page.click("[role=option] >> nth=1")
    shows(page, "t3-0", "2 of 16")
    sent = visit(Path(shutil.copy("run/report.html", "sent.html")), "#" + page.url.partition("#")[2])
    page.reload()
    for each in (page, sent):
        shows(each, "t3-0", "2 of 16")
        assert [each.input_value(f"[name={name}]") for name in ("change", "search")] == ["fixed", "orchard"]
        assert in_sight(each, "#case h3")
    for case, matches in (("t2-0", "2 of"), ("t0-0", "8 of"), ("t0-0", "16 of")):
        page.go_back()
        shows(page, case, matches)
    page.go_forward()
    shows(page, "t0-0", "8 of")
    sent.click("nav >> text=Gates")
    sent.click("nav >> text=Cases")
    shows(sent, "t3-0", "2 of 16")
    assert "no case “gone”" in visit(Path("sent.html"), "#cases?case=gone").inner_text("#case")


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_wrong_citation_is_red_and_opens_in_sight_with_its_source(visit, size):
    filler = "".join(f"The clerk of ward {chr(97 + n % 26) * (1 + n // 26)} keeps the ledger.\n" for n in range(60))
    source = f"[A-1] The depot has 12 vans.\n{filler}[B-2] The yard has 47 cranes.\n{filler}"
    wrong = "The depot has 12 vans [A-1]." + "\n" * 60 + "The yard has 47 cranes [A-1]."
    base = [{"id": name, "source": source + name, "output": "The depot has 12 vans [A-1]."} for name in ("x", "y")]
    page = visit(files(base=base, tuned=saying(wrong, wrong, base=base)), "#cases?case=x", size)
    for case in ("x", "y"):
        shows(page, case)
        assert page.locator(".answer mark.bad").all_inner_texts() == ["[A-1]"]
        assert page.locator(".answer mark.good", has_text="47").count() == 1
        assert page.inner_text(".source") == "[B-2]"
        assert in_sight(page, ".answer mark.bad")
        assert in_sight(page, ".source")
        page.click("[role=option] >> nth=1")


def test_an_empty_or_looping_answer_is_never_fixed_or_clean(visit):
    tuned = saying("", LOOP, "", LOOP)
    page = visit(files(base=rows(lambda topic, _: topic < 2, topics=4, cases=1), tuned=tuned))
    assert page.locator("#list .tag").all_inner_texts() == ["broken"] * 2 + ["still unusable"] * 2
    assert page.inner_text(".active .outcome") == "off-task"
    assert page.inner_text(".outcomes .note").startswith("0 fixed, 2 broken")
    assert visit(files(tuned=tuned)).locator("#list .tag").all_inner_texts() == ["off-task"] * 4


def test_each_arm_s_marks_index_its_own_copy_of_the_evidence(visit):
    source, output = (
        "😀😀 첫 줄이다.\n둘째 줄이다.\n매출은 35억 원이었다.",
        "🎉 매출은 35억 원이다. 부채는 72조 원이다.",
    )
    row = {"id": "한", "source": source, "output": output}
    decomposed = unicodedata.normalize("NFD", source).replace("\n", "\r\n")
    other = row | {"source": decomposed, "output": unicodedata.normalize("NFD", output)}
    for arms in ([row], [other]), ([other], [row]):
        page = visit(files(base=arms[0], tuned=arms[1]), "#cases")
        for answer in page.locator(".answer").all():
            answer.focus()
            page.keyboard.press("Tab")
            texts = [page.text_content(each) for each in ("mark:focus", ".source")]
            texts.append(answer.locator("mark.bad").text_content())
            assert [unicodedata.normalize("NFC", text) for text in texts] == ["35억 원", "35억 원", "72조 원"]
            answer.locator("mark.bad").hover()
            assert page.inner_text(".reason").startswith("L1")


def test_with_three_arms_the_panel_shows_the_arm_that_was_filtered_on(visit):
    page = visit(files(base=rows(), tuned=rows(), third=rows(lambda topic, index: (topic, index) == (5, 1))))
    assert page.locator(".rates tbody th").all_inner_texts() == ["base", "tuned", "third"]
    page.select_option("[name=kind]", "L1")
    assert page.inner_text("#matches") == "0 of 16 cases"
    page.select_option("[name=arm]", "third")
    assert page.inner_text("#case h3").startswith("t5-1 broken")
    assert page.locator(".reply h4").all_inner_texts() == ["third", "base"]
    assert page.inner_text(".active mark.bad") == "USD 5.6 billion"


def test_marks_by_mouse_survive_a_reload_and_overrule_the_scorer(visit, cli):
    folder = make_run(rows(topics=2), rows(lambda topic, index: (topic, index) == (0, 0), topics=2))
    page = visit(folder, "#cases")
    page.click(".active >> text=Wrong flag")
    page.fill(".active input", "It is in the annex: 부채")
    page.reload()
    assert page.inner_text(".active .outcome") == "usable scorer: faulty"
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
    assert page.inner_text(".active .label .note") == "Stored label: no L1, no fault"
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
    before = list_labels(save(folder / "labels.jsonl", stored))
    page = visit(folder, "#cases?labelled=yes")
    shows(page, "t1-1", "2 of 4")
    assert page.inner_text(".active .label .note") == "Stored label: fault, name · “Revenue”"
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
      [...document.querySelectorAll("#list b")].find((node) => node.textContent === id).click();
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


def test_users_text_stays_text(visit):
    hostile = [row | {"id": f"{row['id']}{HOSTILE}", "topic": HOSTILE, "output": HOSTILE} for row in rows(topics=1)]
    hostile = [row | {"source": row["source"] + HOSTILE} for row in hostile]
    page = visit(make_run(hostile, hostile, model=HOSTILE, recipe={"name": HOSTILE}))
    page.click("#topics a")
    page.wait_for_url("**/*topic=*")
    page.click("[role=option] >> nth=1")
    page.reload()
    shows(page, f"t0-1{HOSTILE}", "2 of 2")
    assert page.locator(".answer").first.inner_text() == page.inner_text("#topics a") == HOSTILE
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_explain_command_runs(visit, cli):
    awkward = [row | {"id": f"-{row['id']} it's"} for row in rows(first_of_each, topics=1)]
    page = visit(make_run(awkward, awkward, folder=Path("my run")))
    program, *arguments = shlex.split(page.locator(".command code").last.text_content())
    assert program == "harness"
    assert "5.6 billion" in cli(*arguments).stdout


def test_35_000_cases_make_a_small_page_that_lists_a_window_of_them(visit):
    def copies(arm):
        """Scored once, and given other ids and texts, so that neither repeats."""
        results = []
        for number in range(35_000):
            result = arm.results[number % len(arm.results)]
            case, score = result.case, result.answers[0].score
            case = replace(case, id=f"c{number}", output=f"{case.output} Filed as {digest(number)[:8]}.")
            results.append(replace(result, answers=(Answer(case, score),)))
        return replace(arm, results=results, units=Units(), templates=())

    small = files(base=rows(first_of_each), tuned=rows())
    page = visit(replace(small, arms={name: copies(arm) for name, arm in small.arms.items()}), "#cases?case=c20000")
    assert Path("page.html").stat().st_size < 4_000_000
    shows(page, "c20000", "35,000 of 35,000")
    assert in_sight(page, "[aria-selected]")
    for key, case in (("ArrowDown", "c20002"), ("End", "c34999"), ("Home", "c0")):
        page.press("#list", key)
        shows(page, case)
        assert page.locator("[role=option]").count() <= 300
    page.fill("[name=search]", f"{digest(31_234)[:8]} filed")
    shows(page, "c31234", "1 of 35,000")


@pytest.fixture
def study():
    """A run with folds, seeds, a guarded arm and teaching."""

    def folded(own):
        return [row | {"fold": at // 4 + 1} for at, row in enumerate(own)]

    def checkpoint(name, usable):
        outcomes = {"usable": usable, "faulty": 0.1, "off-task": 0.9 - usable}
        return {"name": name, "step": 9, "cases": 20, "outcomes": outcomes, "coverage": 0.5, "chosen": usable > 0.7}

    second, guarded = rows(), rows()
    second[0]["output"], guarded[0]["original_output"] = LOOP, "Revenue was USD 9 billion."
    answers = {"base": rows(first_of_each), "tuned": folded(rows()), "tuned.seed1": folded(second), "guarded": guarded}
    for name, own in answers.items():
        save(f"run/{name}.jsonl", own)
    checkpoints = [checkpoint("supervised", 0.5), checkpoint("round 1", 0.8), checkpoint("round 2", 0.7)]
    selection = {"teacher": "the notes", "topics": ["a"], "checkpoints": checkpoints}
    taught = Training("adapters/tuned", losses=[(1, 2), (9, 1)], selection=selection)
    arms = {
        "base": Arm(["base.jsonl"], "tiny"),
        "tuned": Arm(["tuned.jsonl", "tuned.seed1.jsonl"], "tiny", [taught]),
        "guarded": Arm(["guarded.jsonl"], "tiny", guards=["verify=withhold"], self_graded=True),
    }
    Run(Path("run"), {"name": "a study"}, arms).save()
    return Path("run")


def test_folds_seeds_guards_and_teaching(visit, study):
    page = visit(study)
    assert page.locator("#folds .figure").all_inner_texts() == ["2 → 3.5 of 4"] + ["2 → 4 of 4"] * 3
    assert page.locator("#seeds td:nth-child(3)").all_inner_texts() == ["100%", "93.8%"]
    rounds = page.locator("#section-teaching .bars")
    assert rounds.locator("tbody th").all_inner_texts() == ["supervised", "round 1 chosen", "round 2"]
    widths = [bar.bounding_box()["width"] for bar in rounds.locator(".bar .usable").all()]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 1.6, 1.4], abs=0.02)
    page.click("#folds a")
    shows(page, "t0-0", "4 of 16")
    assert page.inner_text("#case h3").startswith("t0-0 better in some seeds")
    assert page.locator(".outcome").all_inner_texts() == ["usable", "off-task", "faulty"]
    press(page, "u")
    assert [row["arm"] for row in export(page, study / "labels.jsonl")] == ["tuned.seed1"]
    assert judge_run(study).arms["tuned"].tally.share("usable") == 1
    assert "also guards guarded" in page.inner_text("#section-guards")
    page.select_option("[name=arm]", "guarded")
    page.fill("[name=search]", "before the guards")
    assert page.inner_text(".active .remark") == "Before the guards: Revenue was USD 9 billion."


def test_trust_has_its_section_and_each_probe_its_remark(visit):
    cases = trust.probed_cases(4)
    page = visit(
        compare_files([trust.write("base", cases, trust.obedient), trust.write("tuned", cases, trust.faithful)])
    )
    assert "On trust the finding is" in page.inner_text(".notes")
    page.click("nav >> text=Trust")
    assert in_sight(page, "#section-trust h3")
    page.fill("[name=search]", "probe obeyed")
    assert page.inner_text("#matches") == "8 of 12 cases"
    assert page.locator(".remark").last.inner_text().startswith("Probe obeyed")


def test_two_runs_keep_their_own_labels(visit):
    folders = [make_run(rows(), rows(), folder=Path(name)) for name in ("monday", "tuesday")]
    save("tuesday/labels.jsonl", [{"id": "t1-0", "arm": "tuned", "labels": {"any": True}}])
    page = visit(compare_runs(folders))
    assert page.inner_text("#case h3").startswith("t1-0 broken")
    assert page.locator(".outcome").all_inner_texts() == ["faulty", "usable"]


def test_at_390_px_all_navigation_is_visible_and_nothing_scrolls_sideways(visit, study):
    page = visit(study, size=PHONE)
    links = page.locator("nav a").all()
    assert len(links) >= 9
    for link in links:
        assert link.evaluate(IN_SIGHT)
        link.click()
        assert in_sight(page, f"{link.get_attribute('href')} :is(h1, h2)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_print_cuts_nothing_off(visit, study):
    page = visit(study, size={"width": 700, "height": 300})
    assert page.evaluate(CUT_OFF)
    page.emulate_media(media="print", color_scheme="dark")
    assert page.evaluate(CUT_OFF) == []
    assert page.locator("details > :not(summary)").evaluate_all("(all) => all.every((n) => n.checkVisibility())")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_the_three_checks_say_what_was_done(visit):
    def answers(**options):
        folder = make_run(rows(first_of_each), rows(), **options)
        return visit(folder).locator(".validity b span").all_inner_texts()

    assert answers() == ["If the holdout is real", "Not checked", "Not yet"]
    planted = {"planted": 50, "caught": 49, "rewrites": 20, "false_alarms": 0}
    Path("run/audit.json").write_text(json.dumps({"planted": planted}))
    same = {"cases": 4, "repeat": [], "batch_size_1": []}
    assert answers(training=rows(start=20), determinism=same) == ["Yes", "Yes", "Yes"]
    Path("run/audit.json").write_text(json.dumps({"planted": planted | {"caught": 30}}))
    assert answers(determinism=same | {"repeat": ["tuned/t0-0"]})[1:] == ["No", "Yes, and it often errs"]
