"""What must not change a decision, tried on every short case that passes."""

import random
import re
from decimal import Decimal

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.scoring import read_quantities, score_text, split_sentences
from harness.scoring.languages import unread_language
from tests.scoring.test_cases import cases

CASES = [case.values[1:] for case in cases() if not case.marks]
PROSE = [
    (evidence, output)
    for evidence, output in CASES
    if not re.search(r"[\n|{\[\\·]|<[a-z]|[0-9][.,] [0-9]", evidence + output)
]
PLAIN = re.compile(r"[^0-9.]*([0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)[^0-9]*")
UNRELATED = [
    "The logo is teal.",
    "Visitors wipe their boots at the porch.",
    "The canteen smells of cinnamon.",
    "A heron nests by the pond.",
    "The carpet was woven by hand.",
    "Umbrellas hang beside the stairs.",
    "The gardener whistles.",
    "Nobody remembers the mural's painter.",
]


def decisions(output, evidence):
    return [(c.kind, c.start, c.end) for c in score_text(output, evidence).findings if c.kind != "name"]


def test_unrelated_sentences_change_no_decision():
    rng = random.Random(0)
    changed = []
    # English padding would make another language's evidence English, and its trends would then be judged.
    for evidence, output in (case for case in PROSE if not unread_language(case[0])):
        padding, cut = rng.sample(UNRELATED, len(UNRELATED)), rng.randrange(len(UNRELATED))
        padded = "\n".join([*padding[:cut], evidence, *padding[cut:]])
        changed += [(evidence, output)] if decisions(output, padded) != decisions(output, evidence) else []
    assert len(PROSE) > 800
    assert changed == []


def test_the_order_of_documents_changes_no_decision():
    rng = random.Random(0)
    changed = []
    for evidence, output in PROSE[::2]:
        notes = [f"[N-{n}] {text}" for n, text in enumerate([evidence, *(each[0] for each in rng.sample(PROSE, 3))])]
        if decisions(output, "\n".join(notes)) != decisions(output, "\n".join(reversed(notes))):
            changed.append((notes, output))
    assert changed == []


def test_a_sentence_of_the_evidence_is_never_a_fault():
    rng = random.Random(0)
    table = "| Dose (mg/kg) | Change (%) |\n|---|---|\n| 3 | 1 |\n| 10 | 4 |"
    wrong = []
    for evidence, _ in PROSE[::2]:
        whole = "\n".join([rng.choice(PROSE)[0], table, "", evidence])
        wrong += [each.text for each in split_sentences(evidence) if decisions(each.text, whole)]
    assert wrong == []


def respellings(text):
    """The text with one amount in other digits: with or without commas, or full-width."""
    for quantity in read_quantities(text):
        for run in filter(None, [PLAIN.fullmatch(text, quantity.start, quantity.end)]):
            start, end = run.span(1)
            regrouped = run[1].replace(",", "") if "," in run[1] else f"{Decimal(run[1]):,}"
            wide = "".join(chr(ord(character) + 0xFEE0) for character in run[1])
            for other in (wide, *([regrouped] if quantity.unit and regrouped != run[1] else [])):
                yield text[:start] + other + text[end:]


def test_the_spelling_of_a_number_changes_no_decision():
    changed = []
    for evidence, output in PROSE[::3]:
        kinds = score_text(output, evidence).kinds
        pairs = [(each, evidence) for each in respellings(output)] + [(output, each) for each in respellings(evidence)]
        changed += [pair for pair in pairs if score_text(*pair).kinds != kinds]
    assert changed == []


@pytest.mark.parametrize(("digits", "word"), [("7", "seven"), ("12", "twelve"), ("40", "forty")])
@pytest.mark.parametrize(
    "evidence",
    ["The farm has {} horses and 90 goats.", "The farm has 90 horses and {} goats.", "The farm has 90 horses."],
)
def test_words_and_digits_are_judged_alike(digits, word, evidence):
    spellings = [(said, given) for said in (digits, word) for given in (digits, word)]
    assert len({score_text(f"The farm has {a} horses.", evidence.format(b)).faulty for a, b in spellings}) == 1


def test_no_reason_contradicts_itself():
    rng = random.Random(0)
    crossed = [(rng.choice(CASES)[0], output) for _, output in CASES[::2]]
    for evidence, output in CASES + crossed:
        for check in score_text(output, evidence).checks:
            if (
                check.subject == "number"
                and check.kind
                and (named := re.search("(?:nearest is|it gives) (.*)", check.reason))
            ):
                assert named[1] != check.text, (evidence, output, check.reason)
                same = [each for each in read_quantities(named[1]) if each.reading == check.reading]
                assert not same, (evidence, output, check.reason)


@pytest.mark.parametrize(
    ("evidence", "output", "belongs"),
    [
        ("Revenue was $90 million and debt was $40 million.", "Debt was $90 million.", "$40 million"),
        ("Revenue was $90 million and debt was $40 million.", "Debt was $85 million.", "$40 million"),
        ("| NAME | PTS | REB |\n|---|---|---|\n| Ada | 18 | 7 |\n| Bo | 11 | 4 |", "Bo had 7 rebounds.", "4"),
        ('[{"city": "Oslo", "stores": 14}, {"city": "Bergen", "stores": 6}]', "Bergen has 13 stores.", "6"),
    ],
)
def test_a_wrong_numbers_source_is_the_value_that_belongs_there(evidence, output, belongs):
    (finding,) = score_text(output, evidence).findings
    assert finding.source.text == belongs


def test_explain_shows_the_winner_first_with_its_features():
    source = "Revenue was $90 million and debt was $40 million."
    shown = CliRunner().invoke(main, ["explain", "--source", source, "--output", "Debt was $90 million."]).stdout
    assert re.search(
        r"against .*«\$40 million».*\n.*subject \+.*for .*«\$90 million».*other metric -", shown, re.DOTALL
    )
