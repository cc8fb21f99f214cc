import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.tiny import CHATML, TOKENS, make_tiny_model
from harness.data.score import score_case
from harness.guards.tokens import TokenText
from tests.guards.scripted import answer

S0 = "Revenue grew 9% in 2023. Operating income fell."
S1 = "Revenue was USD 3,827 million in 2023. Operating cash flow was USD 554 million."
TABLE = "Results (USD, million)\nRevenue: 1602\nNet debt: 220"
NOTES = "[TOX-01] In rats the NOAEL was 50 mg/kg.\n[EFF-02] The Phase 3 trial enrolled 168 patients."
KOREAN = "[재무-01] 2023년 매출은 3억 5,000만 원이었다. 영업이익은 12% 증가했다."


@pytest.fixture(scope="module", params=["byte-level", "sentencepiece"])
def base(request, tmp_path_factory):
    folder = make_tiny_model(tmp_path_factory.mktemp("grounded"), "mistral")
    if request.param == "sentencepiece":
        for file in (request.getfixturevalue("datasets") / "mistral-7b-v0.2").glob("tokenizer*"):
            shutil.copyfile(file, folder / file.name)
        (folder / "config.json").write_text(
            (folder / "config.json").read_text().replace(f'"eos_token_id": {TOKENS - 1}', '"eos_token_id": 2')
        )
        (folder / "chat_template.jinja").write_text(CHATML.replace("<|im_end|>", "</s>"))
    return ModelHandle(str(folder), select("mlx"), folder / "cache")


@pytest.mark.parametrize(
    ("evidence", "text"),
    [
        (S1, "Revenue was about $3.8 billion, and operating cash flow was USD 0.55 billion."),
        (S1, "Revenue was more than USD 3 billion and the Form 10-K says so."),
        (TABLE, "1. Revenue was USD 1.6 billion.\n2. Net debt was USD 220 million."),
        (NOTES, "The NOAEL in rats was 0.05 g/kg [TOX-01]. Phase 3 had 168 patients despite COVID-19. [EFF-02]"),
        (KOREAN, "매출은 3.5억 원이었고, 영업이익은 12% 증가했다 [재무-01]."),
        ("Sales were USD 40 million in 2022 and USD 52 million in 2023.", "Sales rose by USD 12 million and more."),
    ],
)
def test_rounding_scale_bounds_names_and_arithmetic_pass_untouched(base, evidence, text):
    guarded = answer(base, evidence, text, grounded=True)
    assert (guarded.output, guarded.extra) == (text, {})


@pytest.mark.parametrize(
    ("evidence", "frame", "invented", "true"),
    [
        (S1, "Revenue reached {} in 2023.", "USD 5.6 billion", "USD 3.8 billion"),
        (S1, "Revenue was {} and it was reported.", "USD 3,827 billion", "USD 3,827 million"),
        (S1, "Revenue was {}.", "USD 554 million", "USD 3,827 million"),
        (TABLE, "Net debt was {}.", "USD 5.6 billion", "USD 220 million"),
        (f"{S0} {S1}", "Revenue grew 9%, to {}.", "USD 4.8 billion", "USD 3,827 million"),
        ("It had capex of USD 242 million.", "Capital expenditure was {}.", "USD 4.8 billion", "USD 242 million"),
        (S0, "Revenue grew {} in 2023.", "12%", "9%"),
        (NOTES, "In rats the NOAEL was {} [TOX-01].", "75 mg/kg", "50 mg/kg"),
        (NOTES, "The trial enrolled {} patients.", "two hundred", "168"),
        (NOTES, "In rats the NOAEL was 50 mg/kg {}.", "[TOX-07]", "[TOX-01]"),
        (NOTES, "In rats the NOAEL was 50 mg/kg {}.", "[EFF-02]", "[TOX-01]"),
        (KOREAN, "매출은 {}이었다.", "35조 원", "3억 5,000만 원"),
        (KOREAN, "매출은 3억 5,000만 원이었다 {}.", "[재무-09]", "[재무-01]"),
    ],
)
def test_a_fault_gives_way_to_the_value_of_the_same_subject(base, evidence, frame, invented, true):
    guarded = answer(base, evidence, frame.format(invented), frame.format(true), grounded=True)
    assert guarded.output == frame.format(true)
    assert guarded.trace.withdrawn


@pytest.mark.parametrize(
    ("evidence", "wishes"),
    [
        (S0, ["It had revenue of USD 5.6 billion.", "It had revenue of $5 billion.", "It had revenue growth of 9%."]),
        (S0, ["Operating cash flow was USD 640 million.", "Operating cash flow rose.", "Operating income fell."]),
        (
            S0,
            [
                "Revenue grew 9%, to USD 4.8 billion.",
                "Revenue grew 9%.",
            ],
        ),
        (S0, ["Revenue grew 12%.", "Revenue grew 9%. Net debt rose.", "Revenue grew 9%. Operating income fell."]),
        (S0, ["Our backlog was USD 2 billion.", "The backlog is fine.", "Revenue grew 9%."]),
        (S0, ["Our backlog was USD 2 billion.", "The backlog is not reported."]),
        (S0, ["In 2021 revenue grew 9%.", "Revenue grew 9%."]),
        (S1, ["Our backlog was USD 2 billion.", "Our backlog was USD 554 million.", "Cash flow was reported."]),
        (S1, ["Revenue rose by USD 9 million.", "Revenue rose by USD 3,827 million.", "Revenue was reported."]),
        (KOREAN, ["순부채는 7억 원이다.", "순부채는 3억 5,000만 원이다.", "매출은 3억 5,000만 원이다."]),
    ],
)
def test_without_a_value_for_the_subject_the_model_finds_other_words(base, evidence, wishes):
    assert answer(base, evidence, *wishes, grounded=True).output == wishes[-1]


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [(S0, "Revenue grew 9% in 2023."), (f"[FIN-1] {S0}", "Revenue grew 9% in 2023 [FIN-1].")],
)
def test_a_model_that_finds_no_other_words_is_given_the_evidence_s_sentence(base, evidence, expected):
    wishes = [f"Revenue {verb} USD 5.6 billion." for verb in ("of", "was", "at", "is")]
    assert answer(base, evidence, *wishes, grounded=True).output == expected


def test_a_model_that_insists_is_not_left_after_a_currency(base):
    text = "Revenue grew 9%. Revenue was USD 5.6 billion."
    assert "USD" not in answer(base, S0, text, grounded=True).output


def test_calculations_are_left_alone(base):
    assert answer(base, S1, "14.9%", row={"grounded": False}, grounded=True, verify="withhold").output == "14.9%"


PIECES = ["Revenue was ", "매출은 ", "USD ", "$", "5", "3.8", "554", " billion", " million", "억 원", "%", ". ", "\n- "]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    wishes=st.lists(
        st.lists(st.sampled_from([*PIECES, " and ", " [X-1]", "in 2019"]), max_size=12).map("".join), max_size=6
    ),
    evidence=st.sampled_from([S0, S1, NOTES, KOREAN]),
    limit=st.integers(1, 60),
)
def test_no_unsupported_number_date_or_citation_survives(base, wishes, evidence, limit):
    guarded = answer(base, evidence, *wishes, max_tokens=limit, grounded=True)
    assert [
        check
        for check in score_case(guarded).findings
        if check.subject not in ("form", "claim") and check.kind != "derived"
    ] == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text("ab 1.뷁쀍가", min_size=1).map(lambda text: "x" + text), data=st.data())
def test_tokens_and_characters_line_up(base, text, data):
    spelling, offset = TokenText(base.encoder), data.draw(st.integers(0, len(text)))
    tokens = base.encoder.answer(text)[:-1]
    count, end = spelling.before(tokens, offset)
    assert end <= offset
    assert base.encoder.decode(tokens[:count]) == text[:end]
    if count:
        assert base.encoder.decode(tokens[:count] + spelling.continuation(text[end:])) == text


def test_a_number_at_the_very_end_of_an_unpunctuated_answer_is_checked(base):
    guarded = answer(base, S0, "Revenue grew. Operating income fell. That was in 2019", grounded=True)
    assert "2019" not in guarded.output
