import re
import unicodedata
from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.scoring import load_vocabulary, score_text


def vocabulary(text):
    Path("words.toml").write_bytes(text.encode("utf-8-sig"))
    return load_vocabulary([Path("words.toml")])


def test_the_example_in_the_manual_teaches_what_it_says():
    manual = (Path(__file__).parents[2] / "docs/scorer.md").read_text("utf-8")
    words = vocabulary(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    for evidence, output, before, after in [
        ("Titres rose.", "Titres ebbed.", set(), {"L3"}),
        ("The dose was 2 Gy.", "The dose was 200 cGy.", {"L2"}, set()),
        ("The NOAEL was 9 mg/kg in ferrets.", "The NOAEL was 9 mg/kg in rats.", set(), {"misbound"}),
    ]:
        assert score_text(output, evidence, vocabulary=words).kinds == after, output
        assert score_text(output, evidence).kinds == before, output
    assert words.key != load_vocabulary([]).key


def test_a_file_saved_with_decomposed_hangul_works():
    words = vocabulary(unicodedata.normalize("NFD", '[directions]\r\ndown = ["곤두박질*"]\r\n'))
    assert score_text("매출이 곤두박질쳤다.", "매출이 늘었다.", vocabulary=words).kinds == {"L3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[direction]\nup = ["a"]', "unknown table 'direction'. Did you mean 'directions'"),
        ('[directions]\nupward = ["a"]', "unknown key in .directions. 'upward'"),
        ('[directions]\nup = "a"', "must be a list of words"),
        ('[units]\nmg = ["a"]', "is not a size and a base"),
        ('[states]\nopen = ["a"]', "the lists yes and no"),
        ("metrics = 3", "must be a table"),
        ("[metrics\n", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_names_the_file_and_the_remedy(text, message):
    with pytest.raises(HarnessError, match=f"words.toml: .*{message}"):
        vocabulary(text)
