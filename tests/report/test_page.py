"""The page's first screen and sections, on a desktop, a phone and paper."""

import json
from pathlib import Path

import pytest

from harness.experiment.judging import compare_files, judge_run
from harness.runs import Arm, Run, Training
from tests.report.arms import first_of_each, make_run, rows, save
from tests.report.pages import DESKTOP, IN_SIGHT, LOOP, PHONE, export, files, in_sight, press, saying, shows
from tests.studies.injection import test_trust_score as trust

CUT_OFF = """() => [...document.querySelectorAll("main *:not(svg, svg *)")].filter((node) => {
  const clips = getComputedStyle(node).overflow !== "visible";
  const overflows = node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1;
  return node.checkVisibility() && ((clips && overflows) || node.getBoundingClientRect().right > innerWidth + 1);
}).map((node) => node.outerHTML.slice(0, 80))"""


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


def test_an_echo_with_a_fault_is_counted_once_and_said_to_be_both(visit):
    system = "You write short reports. End every sentence with the id of its note in square brackets, as [A-9]."
    asked = [{"id": "a", "system": system, "prompt": "Report.\n[evidence]\n[A-1] The depot has 12 vans."}]
    page = visit(files(base=saying(system, base=asked), tuned=saying("The depot has 12 vans [A-1].", base=asked)))
    assert page.locator(".rates a").all_inner_texts()[:3] == ["0%", "100%", "0%"]
    assert page.inner_text(".both").startswith("100% of the answers of base are off-task as well as faulty")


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
    assert page.inner_text("#case h3").startswith("t0-0 improved")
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
