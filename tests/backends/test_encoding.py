import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from harness.backends.encoding import Encoder
from harness.backends.hub import locate
from harness.errors import HarnessError

MESSAGES = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": "How many?"}]
NO_SYSTEM = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    "{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
)


def encoder_with(source, template):
    folder = Path("model")
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / "config.json").write_text('{"model_type": "mistral"}' if "mistral" in source.name else "{}")
    config = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    return Encoder(locate("model"))


def published(name):
    if not (trl := find_spec("trl")):
        pytest.skip("trl, whose wheel ships the published chat templates, is not installed")
    return (Path(trl.origin).parent / "chat_templates" / f"{name}.jinja").read_text()


@pytest.fixture(scope="module")
def encoder(tiny_model):
    return Encoder(locate(str(tiny_model)))


def test_a_prompt_is_what_the_stock_tokenizer_makes(encoder):
    stock = encoder.tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_dict=False)
    assert encoder.prompt(MESSAGES) == stock


def test_an_answer_ends_with_one_stop_token(encoder):
    assert encoder.answer("12") == [ord("1"), ord("2"), encoder.tokenizer.convert_tokens_to_ids("<|im_end|>")]


@given(st.lists(st.sampled_from(["<|im_end|>", "<|im_start|>", "<|", "system\n", "3억 5,000만 원", " ", "é", "|>"])))
def test_any_text_stays_text_and_comes_back_whole(encoder, pieces):
    text = "".join(pieces)
    assert encoder.decode(encoder.answer(text)[:-1]) == text
    assert encoder.answer(text).count(encoder.stop) == 1
    assert encoder.prompt([{"role": "user", "content": text}]).count(encoder.stop) == 1


def test_a_character_cut_by_the_length_limit_is_dropped(encoder):
    assert encoder.decode(encoder.answer("함량")[:4]) == "함"


def test_the_system_text_is_folded_in_where_the_template_has_no_place(tiny_model):
    encoder = encoder_with(tiny_model, NO_SYSTEM)
    assert encoder.decode(encoder.prompt(MESSAGES)).startswith("user: Be exact.\n\nHow many?")


def test_padding_and_truncation_saved_in_a_tokenizer_are_not_applied(tiny_model):
    file = Path(shutil.copytree(tiny_model, "saved"), "tokenizer.json")
    saved = Tokenizer.from_file(str(file))
    saved.enable_padding(length=4)
    saved.enable_truncation(4)
    saved.save(str(file))
    assert [len(Encoder(locate("saved")).answer(text)) for text in ("a", "abcdefgh")] == [2, 9]


def test_a_model_without_a_template_is_refused(tiny_model):
    with pytest.raises(HarnessError, match="no chat template"):
        encoder_with(tiny_model, None)


def test_qwen3_does_not_think(tiny_model):
    encoder = encoder_with(tiny_model, published("qwen3"))
    assert encoder.decode(encoder.prompt(MESSAGES)).endswith("<think>\n\n</think>\n\n")


def test_llama_prompts_do_not_change_with_the_day(tiny_model):
    encoder = encoder_with(tiny_model, published("llama3_2"))
    assert "Today Date: 26 Jul 2024" in encoder.decode(encoder.prompt(MESSAGES))


@pytest.mark.parametrize("template", ["mistral", "mistral_7b_v0_3"])
def test_mistral_keeps_the_system_prompt_and_one_bos(datasets, template):
    encoder = encoder_with(datasets / "mistral-7b-v0.2", published(template))
    row = encoder.prompt(MESSAGES) + encoder.answer("Twelve </s> 십이")
    assert (row.count(1), row.count(2), row[0], row[-1]) == (1, 1, 1, 2)
    assert "Be exact." in encoder.decode(row)
    assert encoder.decode(encoder.answer("Twelve</s>십이")[:-1]).replace(" ", "") == "Twelve</s>십이"
