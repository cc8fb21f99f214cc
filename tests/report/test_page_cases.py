"""The page's case browser."""

import shlex
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest

from harness.files import digest
from harness.stats.pairing import Units
from harness.stats.tally import Answer
from tests.report.arms import first_of_each, make_run, rows
from tests.report.pages import DESKTOP, HOSTILE, LOOP, PHONE, files, in_sight, saying, shows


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
