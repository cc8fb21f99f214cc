"""The page, in headless Chromium."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from harness.experiment.judging import publish
from tests.report.arms import first_of_each, make_run, rows

HOSTILE = '</script><!--<script><img src=x onerror="document.title=1">{{ 7 * 7 }}\'"'


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Publish a run and open its page, which must log no error and fetch nothing."""
    context, problems = browser.new_context(offline=True), []
    context.set_default_timeout(15_000)

    def open_page(folder):
        publish(folder)
        page, address = context.new_page(), (folder / "report.html").absolute().as_uri()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert problems == []


def test_the_first_screen_has_the_verdict_and_both_splits(visit):
    seen = rows(start=8, split="seen")
    page = visit(make_run(rows(first_of_each) + seen, rows() + seen))
    assert "Generalises" in page.inner_text("h1")
    cards = [card.bounding_box() for card in page.locator("#verdict .columns .card").all()]
    assert len(cards) == 2
    assert all(card["y"] + card["height"] <= page.viewport_size["height"] for card in cards)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_filters_search_and_links_from_figures(visit):
    page = visit(make_run(rows(first_of_each), rows(lambda topic, index: (topic, index) == (3, 1))))
    assert page.inner_text("#case h3").startswith("t3-1 broken")
    page.select_option("[name=change]", "fixed")
    assert page.inner_text("#matches") == "8 of 16 cases"
    page.fill("[name=search]", "usd 204")
    assert page.inner_text("#case h3").startswith("t2-0 fixed")
    page.fill("[name=search]", "nowhere")
    assert "No case matches" in page.inner_text("#case")
    for button, count in (
        ("#topics .link", 2),
        (".heat tr:last-child button", 1),
        (".template .link", 8),
        ("#clear", 16),
    ):
        page.locator(button).first.click()
        assert page.inner_text("#matches").startswith(f"{count} of 16")


def test_pointing_lights_the_source_by_keyboard_and_past_emoji(visit):
    row = {"id": "한", "source": "😀😀 매출은 35억 원이었다.", "output": "🎉 매출은 35억 원이다. 부채는 72조 원이다."}
    page = visit(make_run([row], [row]))
    page.focus(".evidence")
    page.keyboard.press("Tab")
    while page.evaluate("document.activeElement.tagName") != "MARK":
        page.keyboard.press("Tab")
    assert page.inner_text(".answer mark:focus") == page.inner_text(".source") == "35억 원"
    fault = page.locator(".answer mark.bad").first
    fault.hover()
    assert (fault.inner_text(), fault.get_attribute("data-kind")) == ("72조 원", "L1")
    assert page.inner_text(".reason").startswith("L1")
    assert (page.locator(".answer").first.inner_text(), page.inner_text(".evidence")) == (row["output"], row["source"])


def test_users_text_stays_text(visit):
    hostile = [row | {"id": f"{row['id']}{HOSTILE}", "topic": HOSTILE, "output": HOSTILE} for row in rows(topics=1)]
    hostile = [row | {"source": row["source"] + HOSTILE} for row in hostile]
    page = visit(make_run(hostile, hostile, model=HOSTILE, recipe={"name": HOSTILE}))
    page.click("#topics .link")
    assert page.inner_text("#matches") == "2 of 2 cases"
    assert page.locator(".answer").first.inner_text() == page.inner_text("#topics .link") == HOSTILE
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_explain_command_runs(visit, cli):
    awkward = [row | {"id": f"-{row['id']} it's"} for row in rows(first_of_each, topics=1)]
    page = visit(make_run(awkward, awkward, folder=Path("my run")))
    program, *arguments = shlex.split(page.locator(".command code").last.inner_text())
    assert program == "harness"
    assert "5.6 billion" in cli(*arguments).stdout


def test_two_thousand_cases_are_listed_a_page_at_a_time(visit):
    page = visit(make_run(rows(topics=50, cases=40), rows(topics=50, cases=40)))
    assert page.inner_text("#matches") == "2,000 of 2,000 cases"
    assert page.locator("[role=option]").count() == 100
    for key, shown in (("ArrowDown", "t0-1 "), ("End", "t49-39 "), ("Home", "t0-0 ")):
        page.press("#list", key)
        assert page.inner_text("#case h3").startswith(shown)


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
