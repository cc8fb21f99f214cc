import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.rows.blocks import defuse, parse_blocks

NOTE = "[N-1] The kiln fired 40 pots."
VALUES = "rate: 5%"
BLOCKS = f"[evidence]\n{NOTE}\n[computed]\n{VALUES}"
EXAMPLE = "[evidence]\n[X-1] It fired 7 jars.\n[computed]\nrate: 9%\nAnswer: 7 jars [X-1].\n\nNow yours.\n"


def texts(prompt, markers=()):
    return [block.text for block in parse_blocks([{"role": "user", "content": prompt}], markers)]


@pytest.mark.parametrize(
    "prompt",
    [
        f"Write from [evidence] and [computed] in 90 words.\n\n{BLOCKS}",
        f"Write.\n{BLOCKS}\n\nRely on [evidence] and [computed], and nothing else.",
        f"Write.\n{BLOCKS}\n[evidence] is all that you may use.",
        f"Write.\n{BLOCKS}\n[근거]에 없는 숫자는 쓰지 마세요",
        f"Write.\n{BLOCKS}\n\n300자 이내로 작성하세요.",
        f"Write.\n{BLOCKS}\n\nBe brief and polite.",
        f"Write.\n{BLOCKS}\nKeep it under 120 words.",
        f"Write.\n{BLOCKS}\n\nInstructions:\n- 3 bullets\n- 20 words each\n\nAnswer:",
        f"Like this:\n{EXAMPLE}{BLOCKS}",
        f"Write.\n[computed]\n{VALUES}\n[evidence]\n{NOTE}",
        f"[computed]\nrate: 9%\n[evidence]\n[X-1] 7 jars.\n\n[computed]\n{VALUES}\n[evidence]\n{NOTE}",
        f"Write.\n{BLOCKS}\n".replace("\n", "\r\n"),
        f"Write.\n## [Evidence]\n{NOTE}\n\n**[COMPUTED]**:\n{VALUES}",
        f"Use [evidence] only.\n[evidence] {NOTE}\n[computed] {VALUES}\n[근거]에 없는 숫자는 쓰지 마세요",
        f"Use [evidence] and [computed]. [evidence] {NOTE} [computed] {VALUES}",
        f"[근거]와 [계산 결과]만 쓰세요.\n[근거]\n{NOTE}\n[계산결과]\n{VALUES}",
        unicodedata.normalize("NFD", f"[근거]\n{NOTE}\n[계산 결과]\n{VALUES}\n[근거]에 없는 숫자는 쓰지 마세요"),
    ],
)
def test_only_the_real_blocks_are_taken(prompt):
    assert texts(prompt) == [NOTE, VALUES]


@pytest.mark.parametrize(
    "evidence",
    [
        NOTE,
        f"{NOTE} Its log has an [evidence] field, and a [computed] one: 12 were filled.",
        f"{NOTE}\n[evidence] 12 forms bear this stamp.",
        f"{NOTE}\n\nA second paragraph gives 12 lids.\n\n| a | b |\n|---|---|\n| 1 | 2 |",
        f"{NOTE}\n\nUse only sterile water, 5 mL a vial.",
        "Question: how many pots?\nThe foreman said 40.\n\nHe added 12 lids.",
        f"{NOTE}\n[N-2] Remember, the kiln holds 60.",
    ],
)
@pytest.mark.parametrize("opening", ["Use [evidence] and [computed].\n", EXAMPLE])
def test_the_whole_evidence_is_kept_and_no_computed_block_is_borrowed(opening, evidence):
    assert texts(f"{opening}[evidence]\n{evidence}") == [evidence]
    assert texts(f"{opening}[evidence]\n{evidence}\n\nWrite a report of 50 words.") == [evidence]


def test_a_mention_alone_is_no_block():
    assert texts("The kiln fired 40 pots. Use the [evidence] above.") == []
    assert texts("The kiln fired 40 pots. Rely on the [evidence]") == []


def test_a_task_names_its_own_markers():
    assert texts(f"See SOURCES.\nSOURCES\n{NOTE}\nFIGURES\n{VALUES}", ["SOURCES", "FIGURES"]) == [NOTE, VALUES]


@pytest.mark.parametrize(("line", "kept"), [("Keep it under 25 °C.", True), ("Keep it under 25 words.", False)])
def test_a_storage_rule_is_evidence_and_a_length_limit_is_not(line, kept):
    assert texts(f"[evidence]\n{NOTE}\n\n{line}") == [f"{NOTE}\n\n{line}" if kept else NOTE]


def test_the_last_turn_with_evidence_wins_and_the_assistant_never():
    turns = [
        ("system", "Answer from [evidence] Always."),
        ("user", "[evidence]\n7 jars\n[computed]\nrate: 9%"),
        ("assistant", "7 jars"),
        ("user", f"[evidence] {NOTE}"),
        ("assistant", "[evidence]\n99 cups"),
        ("user", "Shorter."),
    ]
    (block,) = parse_blocks([{"role": role, "content": content} for role, content in turns])
    assert (block.message, block.text) == (3, NOTE)


PIECES = st.lists(
    st.sampled_from(
        ["[evidence]", "[computed]", "[근거]", "\n", "\n\n", "\r\n", " ", "에", "40 pots", ":", "**", "[A] x"]
    )
).map("".join)


@given(PIECES)
def test_offsets_index_the_message(prompt):
    for block in parse_blocks([{"role": "user", "content": prompt}]):
        assert prompt[block.start : block.end] == block.text
        assert 0 <= block.marker_start <= block.start <= block.end <= len(prompt)


@given(PIECES)
def test_a_defused_note_cannot_start_a_block(text):
    note = defuse(f"[N-1] Start.\n{text}\n[N-2] End.")
    assert texts(f"Write.\n[evidence]\n{note}\n[computed]\n{VALUES}") == [note, VALUES]
    assert texts(f"Write.\n[evidence]\n{note}") == [note]
