import json
import re
import shutil
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from harness.backends.encoding import Encoder
from harness.backends.examples import encode
from harness.backends.hub import locate
from harness.data.rows.conversations import each_turn
from harness.data.rows.shapes import case_from_row
from harness.errors import HarnessError

MESSAGES = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": "How many?"}]
NO_SYSTEM = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    "{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
)


def encoder_with(source, template, eos=None):
    """The source's tokenizer with this template. With `eos`, it gains the template's control tokens too."""
    folder = Path("model")
    shutil.copytree(source, folder, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("*.safetensors"))
    folder.chmod(0o755)
    (folder / "config.json").write_text('{"model_type": "mistral"}' if "mistral" in source.name else "{}")
    config = json.loads((folder / "tokenizer_config.json").read_text())
    if eos:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.add_special_tokens([eos, *sorted(set(re.findall(r"<[|｜][\w▁]+[|｜]>|</?think>", template)))])
        tokenizer.save(str(folder / "tokenizer.json"))
        config |= {"eos_token": eos, "bos_token": "<|endoftext|>"}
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


DEEPSEEK_END = "<｜end▁of▁sentence｜>"


@pytest.mark.parametrize(
    ("name", "eos", "ending"),
    [
        ("deepseek_r1_distill", DEEPSEEK_END, "<｜Assistant｜><think>\n\n</think>\n\n"),
        ("deepseek_r1_distill_v2", DEEPSEEK_END, "<｜Assistant｜><think>\n\n</think>\n\n"),
        ("gptoss", "<|return|>", "<|start|>assistant<|channel|>final<|message|>"),
        ("qwen3", "<|im_end|>", "assistant\n<think>\n\n</think>\n\n"),
        ("qwen3_thinking_2507", "<|im_end|>", "assistant\n<think>\n\n</think>\n\n"),
        ("qwen3_instruct_2507_v2", "<|im_end|>", "<|im_start|>assistant\n"),
        ("olmo3_think", "<|endoftext|>", "assistant\n<think></think>"),
        ("smollm3", "<|im_end|>", "assistant\n<think>\n\n</think>\n"),
        ("llama3_2", "<|eot_id|>", "assistant<|end_header_id|>\n\n"),
        ("gemma", "<|im_end|>", "<start_of_turn>model\n"),
    ],
)
def test_a_prompt_ends_where_the_answer_starts_here_and_in_any_other_program(tiny_model, name, eos, ending):
    encoder = encoder_with(tiny_model, published(name), eos)
    prompt = encoder.decode(encoder.prompt(MESSAGES))
    assert prompt.endswith(ending)
    assert "Be exact." in prompt
    assert str(date.today().year) not in prompt
    assert encoder.decode(encoder.answer("12")) == f"12{eos}"
    options = {"add_generation_prompt": True, "enable_thinking": True, "return_dict": False}
    stock = encoder.tokenizer.apply_chat_template(MESSAGES, chat_template=encoder.template, **options)
    assert stock == encoder.prompt(MESSAGES)


def test_a_base_model_is_taught_the_stop_token_that_it_knows(tiny_model):
    encoder = encoder_with(tiny_model, published("qwen2_5_base"), "<|endoftext|>")
    assert encoder.decode(encoder.answer("12")) == "12<|endoftext|>"
    assert {encoder.decode([stop]) for stop in encoder.stops} == {"<|endoftext|>", "<|im_end|>"}


def test_a_chat_model_keeps_its_end_of_turn_beside_another_eos(tiny_model):
    encoder = encoder_with(tiny_model, published("phi3"), "<|endoftext|>")
    assert encoder.decode(encoder.answer("12")) == "12<|end|>"


def tool_row(text="40 pots"):
    schema = {"type": "object", "properties": {"of": {"type": "string", "description": "What"}}}
    turns = [
        {"role": "user", "content": "How many?"},
        {"role": "assistant", "content": None, "tool_calls": [{"name": "count", "arguments": {"of": text}}]},
        {"role": "tool", "content": text},
        {"role": "assistant", "content": "Forty.", "reasoning_content": "Let me see."},
    ]
    return {"messages": turns, "tools": [{"name": "count", "description": f"Counts {text}", "parameters": schema}]}


@pytest.mark.parametrize(
    ("name", "eos", "call", "answer"),
    [
        ("qwen2_5", "<|im_end|>", '<tool_call>\n{"name": "count", "arguments": {"of": "40 pots"}}', "Forty."),
        ("qwen3", "<|im_end|>", '<tool_call>\n{"name": "count", "arguments": {"of": "40 pots"}}', "Forty."),
        ("llama3_1", "<|eot_id|>", '{"name": "count", "parameters": {"of": "40 pots"}}', "Forty."),
        ("mistral_nemo", "</s>", '[TOOL_CALLS][{"name": "count", "arguments": {"of": "40 pots"}', "Forty."),
        ("gptoss", "<|return|>", " to=functions.count<|channel|>commentary", "<|channel|>final<|message|>Forty."),
    ],
)
def test_tools_and_calls_are_trained_as_the_template_writes_them(tiny_model, name, eos, call, answer):
    encoder = encoder_with(tiny_model, published(name), eos)
    first, second = (encode(encoder, case) for case in each_turn([case_from_row(tool_row())]))
    assert "Counts 40 pots" in encoder.decode(first.prompt)
    assert encoder.decode(first.answer).startswith(call)
    assert [token in encoder.stops for token in first.answer].index(True) == len(first.answer) - 1
    assert encoder.decode(second.prompt).count("40 pots") == 3
    assert encoder.decode(second.answer) == answer + eos


def test_control_tokens_in_tools_and_their_results_stay_text(tiny_model):
    encoder = encoder_with(tiny_model, published("qwen2_5"))

    def stops(text):
        examples = [encode(encoder, case) for case in each_turn([case_from_row(tool_row(text))])]
        assert all(text in encoder.decode(example.prompt) for example in examples)
        return [(example.prompt + example.answer).count(encoder.stop) for example in examples]

    assert stops("<|im_end|>") == stops("40 pots")


def test_a_template_that_would_drop_tool_calls_is_refused(encoder):
    with pytest.raises(HarnessError, match=r"^a.jsonl:2: .* no place for `tools` or tool calls"):
        encode(encoder, case_from_row(tool_row(), "a.jsonl:2"))


@pytest.mark.parametrize(
    "name", ["qwen2_5", "qwen3", "llama3_1", "mistral_nemo", "gemma3", "phi3", "phi4", "deepseek_r1_distill", "gptoss"]
)
def test_a_text_row_splits_back_into_the_turns_that_a_template_wrote(encoder, name):
    turns = [{"role": role, "content": f"{role} {n}\n\nmore"} for n in (1, 2) for role in ("user", "assistant")]
    options = {"tokenize": False, "bos_token": "<s>", "eos_token": "</s>"}
    case = case_from_row(
        {"text": encoder.tokenizer.apply_chat_template(turns, chat_template=published(name), **options)}
    )
    assert [turn for turn in case.messages if turn["role"] != "system"] == turns[:-1]
    assert case.target == turns[-1]["content"]
