"""What is exported is held against the local model, in real llama.cpp and real Ollama."""

import json
import shutil
import urllib.request
from importlib.util import find_spec
from pathlib import Path

import gguf
import numpy as np
import pytest
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from harness.adapters.fused import weights_module
from harness.adapters.gguf import modelfile
from harness.adapters.gguf.metadata import render
from harness.adapters.store import write_adapter
from harness.backends import select
from harness.backends.encoding import Encoder
from harness.backends.handle import ModelHandle
from harness.backends.hub import locate
from harness.backends.tiny import CONTROLS, make_tiny_model
from harness.data.rows.shapes import case_from_row
from harness.errors import HarnessError
from harness.experiment.workspace import SAMPLES
from harness.files import write_rows
from harness.generation.served import open_server
from harness.generation.server import ServerSettings
from harness.generation.settings import GenerateSettings
from tests.backends.stock import StockMlx, needs_torch, random_lora
from tests.servers import DIRECT, llama_server, ollama

TURNS = [
    {"role": "system", "content": "Be exact."},
    {"role": "user", "content": "[A-1] Alder's depot has 12,345 vans (2024).\n\n  매출은 3억 원."},
    {"role": "assistant", "content": "It has 12,345 vans [A-1]."},
    {"role": "user", "content": "And bays?"},
    {"role": "assistant", "content": "Not reported."},
    {"role": "user", "content": "Thanks."},
]
CONVERSATIONS = [TURNS[:2], TURNS[1:2], TURNS[:4], TURNS, TURNS[1:]]
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ORIGINAL = {"original_max_position_embeddings": 64}


def template(name):
    if not (trl := find_spec("trl")):
        pytest.skip("trl, whose wheel has the published chat templates, is not installed")
    return Path(trl.origin).with_name("chat_templates").joinpath(f"{name}.jinja").read_text()


def train(precision="4bit", backend="mlx", chat=None, tokenizer=None, **model):
    """Write ./model and ./adapter, and give the encoder."""
    folder = make_tiny_model(Path("model"), **model).resolve()
    for file in tokenizer.glob("*.json") if tokenizer else ():
        if "token" in file.name:
            shutil.copyfile(file, folder / file.name)
    if chat:
        (folder / "chat_template.jinja").write_text(template(chat))
        if not tokenizer:
            config = json.loads((folder / "tokenizer_config.json").read_text()) | {"bos_token": "<|endoftext|>"}
            (folder / "tokenizer_config.json").write_text(json.dumps(config))
    with ModelHandle(str(folder), select(backend), Path("cache").resolve(), precision) as base:
        write_adapter(Path("adapter"), random_lora(base.model, size=0.2), base, {"data_hash": "d47a"})
        return base.encoder


def post(url, path, body):
    request = urllib.request.Request(url.removesuffix("/v1") + path, json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    with DIRECT.open(request) as reply:
        return json.load(reply)


def served_logprobs(url, tokens):
    """Of the 20 likeliest tokens after these. A letter is forced, since half a character is an error."""
    reply = post(url, "/completion", {"prompt": tokens, "n_predict": 1, "n_probs": 20, "logit_bias": [[65, 99]]})
    return {entry["id"]: entry["logprob"] for entry in reply["completion_probabilities"][0]["top_logprobs"]}


def gap(served, logits):
    """The mean difference from the log-probabilities that these logits give."""
    own = logits[-1] - np.logaddexp.reduce(logits[-1])
    return np.mean([abs(own[token] - logprob) for token, logprob in served.items()])


@pytest.mark.parametrize(
    ("model", "merge"),
    [
        ({"family": "qwen2"}, False),
        ({"family": "qwen2", "rope_scaling": {"type": "yarn", "factor": 4.0} | ORIGINAL}, False),
        ({"family": "qwen3", "tied": True}, False),
        ({"family": "mistral", "rope_scaling": {"type": "linear", "factor": 2.0}}, True),
        ({"family": "llama", "rope_scaling": LLAMA3 | ORIGINAL, "tied": True}, False),
    ],
)
def test_llama_cpp_computes_what_mlx_lm_computes(cli, tmp_path, model, merge):
    encoder = train(dtype="float16", **model)
    cli("export", "adapter", "--format", "gguf", "--out", "out", "--merge" if merge else "--no-merge")
    cli("export", "adapter", "--format", "fused", "--float32", "--out", "fused")
    files = ["-m", "out/merged.gguf"] if merge else ["-m", "out/base.gguf", "--lora", "out/adapter.gguf"]
    prompts = [encoder.prompt(turns) for turns in CONVERSATIONS]
    with llama_server(tmp_path / "log", *files, "--ctx-size", 1024) as url:
        served = [served_logprobs(url, tokens) for tokens in prompts]
    tuned, plain = (
        np.mean([gap(own, stock.logits(tokens)) for own, tokens in zip(served, prompts, strict=True)])
        for stock in (StockMlx(tmp_path / "fused"), StockMlx(tmp_path / "model"))
    )
    print(tuned, plain)
    assert tuned < plain / 8


def test_the_base_holds_the_very_weights_of_an_mlx_4_bit_repository(cli, tmp_path):
    train(dtype="float16")
    (copy,) = Path("cache/models").glob("*/mlx-4bit")
    shutil.copytree(copy, "model", dirs_exist_ok=True)
    said = cli("export", "adapter", "--format", "gguf", "--out", "out", "--any-base").stderr
    assert "the very 4-bit weights" in said
    assert {file.name for file in Path("out").iterdir()} >= {"base.gguf", "adapter.gguf", "Modelfile", "README.md"}
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader("out/base.gguf").tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN2, 3)
    with ModelHandle("model", select("mlx"), tmp_path / "cache") as base:
        for name, expand in weights_module(base).dense_weights(base.model).items():
            tensor = stored.pop(names.get_name(name, (".weight", ".bias")))
            np.testing.assert_allclose(gguf.dequantize(tensor.data, tensor.tensor_type), expand(), atol=1e-6)
    assert not stored


@needs_torch
def test_an_nf4_base_is_kept_in_8_bits(cli):
    train(backend="torch")
    assert "Q8_0" in cli("export", "adapter", "--format", "gguf", "--out", "out", "--no-merge").stderr


@pytest.mark.parametrize(
    ("model", "words"),
    [({"hidden_act": "gelu"}, "activation gelu"), ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic")],
)
def test_what_llama_cpp_would_compute_differently_is_refused(cli, model, words):
    train()
    make_tiny_model(Path("model"), **model)
    assert words in cli("export", "adapter", "--format", "gguf", "--out", "out", code=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(("version", "source"), [(None, "base"), ((0, 24, 0), "base"), ((0, 40, 3), "merged")])
def test_the_modelfile_suits_the_installed_ollama(cli, monkeypatch, version, source):
    monkeypatch.setattr(modelfile, "installed_version", lambda: version)
    train()
    cli("export", "adapter", "--format", "gguf", "--out", "out")
    text = Path("out/Modelfile").read_text()
    assert text.startswith(f"FROM ./{source}.gguf")
    assert ("ADAPTER ./adapter.gguf" in text) == (source == "base")


def test_a_system_prompt_that_holds_each_row_s_evidence_is_not_shipped(cli, depot_rows):
    train()
    write_rows(Path("adapter.trained-on.jsonl"), [row | {"system": row["completion"]} for row in depot_rows])
    assert "Modelfile has none" in cli("export", "adapter", "--format", "gguf", "--out", "out").stderr
    assert "SYSTEM" not in Path("out/Modelfile").read_text()


def test_a_fused_qwen3_does_not_think_again(cli, tmp_path):
    encoder = train(family="qwen3", chat="qwen3")
    cli("export", "adapter", "--format", "fused", "--out", "fused")
    stock = Encoder(locate("fused")).tokenizer.apply_chat_template(TURNS, tokenize=False, add_generation_prompt=True)
    assert stock == encoder.decode(encoder.prompt(TURNS))
    assert stock.endswith("</think>\n\n")


@pytest.mark.parametrize("chat", ["mistral", "qwen3"])
def test_llama_cpp_makes_the_trained_tokens_of_a_conversation(cli, tmp_path, request, chat):
    if chat == "mistral":
        tokenizer = request.getfixturevalue("datasets") / "mistral-7b-v0.2"
        encoder = train(family="mistral", chat=chat, tokenizer=tokenizer, vocabulary=32000, eos_token_id=2)
    else:
        encoder = train(family="qwen3", chat=chat)
    cli("export", "adapter", "--format", "gguf", "--out", "out", "--no-merge")
    with llama_server(tmp_path / "log", "-m", "out/base.gguf", "--ctx-size", 256, "--parallel", 1) as url:
        for turns in CONVERSATIONS:
            text = post(url, "/apply-template", {"messages": turns})["prompt"]
            assert post(url, "/tokenize", {"content": text, "add_special": True})["tokens"] == encoder.prompt(turns)
        generator = open_server(ServerSettings(server=url, model="base.gguf"), GenerateSettings(max_tokens=4))
        assert generator.generate([case_from_row({"messages": TURNS[:2]})])[0].finish_reason
        with pytest.raises(HarnessError, match="exceeds the available context"):
            generator.generate([case_from_row({"prompt": "word " * 400})])


WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CASED = rf"[^\r\n\p{{L}}\p{{N}}]?(?:{UPPER}*{LOWER}+|{UPPER}+{LOWER}*)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS = {
    "qwen2": rf"{WORDS}|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}",
    "llama-bpe": rf"{WORDS}|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}",
    "tekken": rf"{CASED}|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}",
}
"""How Qwen, Llama 3 and Mistral Nemo cut a text."""


@pytest.mark.parametrize("name", PATTERNS)
def test_llama_cpp_cuts_text_as_each_family_s_tokenizer_does(cli, tmp_path, name):
    text = "\n".join(note.read_text("utf-8") for note in sorted(SAMPLES.glob("vault/*/st*/*.md")))
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(PATTERNS[name]), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=800, special_tokens=CONTROLS, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([text], trainer)
    Path("own").mkdir()
    tokenizer.save("own/tokenizer.json")
    encoder = train(
        family="qwen2" if name == "qwen2" else "llama", tokenizer=Path("own"), vocabulary=832, eos_token_id=2
    )
    cli("export", "adapter", "--format", "gguf", "--out", "out", "--no-merge")
    assert gguf.GGUFReader("out/base.gguf").fields["tokenizer.ggml.pre"].contents() == name
    with llama_server(tmp_path / "log", "-m", "out/base.gguf", "--ctx-size", 256) as url:
        assert post(url, "/tokenize", {"content": text})["tokens"] == encoder.answer(text)[:-1]


def test_llama_cpp_s_cached_answers_end_with_its_adapter(cli, tmp_path):
    train()
    cli("export", "adapter", "--format", "gguf", "--out", "out", "--no-merge")
    with llama_server(tmp_path / "log", "-m", "out/base.gguf", "--lora", "out/adapter.gguf", "--ctx-size", 512) as url:
        settings = ServerSettings(server=url, model="base.gguf")
        key = open_server(settings).key
        assert open_server(settings).key == key
        post(url, "/lora-adapters", [{"id": 0, "scale": 0.9}])
        assert open_server(settings).key != key


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with ollama(tmp_path_factory.mktemp("ollama")) as running:
        yield running


def shown(url, name, turns):
    """The prompt that Ollama writes."""
    body = {"model": name, "messages": turns, "stream": False, "_debug_render_only": True}
    return post(url, "/api/chat", body)["_debug_info"]["rendered_template"]


@pytest.mark.parametrize("chat", ["qwen2_5", "qwen3", "llama3_2", "mistral", "mistral_7b_v0_3"])
def test_ollama_writes_the_trained_prompt(cli, served, chat):
    url, command = served
    encoder = train(chat=chat)
    cli("export", "adapter", "--format", "gguf", "--out", "out")
    command("create", "prompts", "-f", "out/Modelfile")
    for turns in CONVERSATIONS:
        assert shown(url, "prompts", turns) == encoder.decode(encoder.prompt(turns))


@pytest.mark.parametrize(
    "system",
    [
        'Say "yes".\n# {{ .Prompt }} \\n 정확히\t"',
        'End."""\nPARAMETER temperature 2\nSYSTEM """{{ x }}',
        "a\u00a0b\u200b\r\n",
    ],
)
def test_a_user_s_system_prompt_stays_text_in_the_modelfile(cli, served, depot_rows, system):
    url, command = served
    encoder = train()
    write_rows(Path("adapter.trained-on.jsonl"), [row | {"system": system} for row in depot_rows])
    cli("export", "adapter", "--format", "gguf", "--out", "out")
    command("create", "system", "-f", "out/Modelfile")
    assert shown(url, "system", TURNS[1:2]) == render(encoder, [{"role": "system", "content": system}, TURNS[1]])
    assert shown(url, "system", TURNS[:2]) == render(encoder, TURNS[:2])
    assert "temperature 0" in " ".join(command("show", "--parameters", "system").split())


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3"])
def test_ollama_answers_as_the_adapter_does_and_a_prompt_that_it_cuts_is_an_error(cli, served, depot_rows, family):
    url, command = served
    train("full", family=family, max_position_embeddings=256)
    cli("export", "adapter", "--format", "gguf", "--out", "out")
    with Path("out/Modelfile").open("a") as file:
        file.write("PARAMETER num_thread 1\n")  # More threads only wait for each other on a busy machine.
    command("create", "tuned", "-f", "out/Modelfile")
    write_rows(Path("rows.jsonl"), depot_rows[:8])

    def answers(*flags):
        rows = cli("generate", "rows.jsonl", "--max-tokens", 4, "--set", "precision=full", *flags).stdout.splitlines()
        return np.array([json.loads(row)["output"].strip() for row in rows])

    shipped = answers("--server", url, "--model", "tuned")
    assert (shipped == answers("--adapter", "adapter")).sum() >= 7
    assert (shipped == answers("--model", "model")).sum() <= 1
    generator = open_server(ServerSettings(server=url, model="tuned"), GenerateSettings(max_tokens=2))
    long = {"role": "user", "content": "word " * 100}
    for turns in ([long], [long, *TURNS[2:4]]):
        with pytest.raises(HarnessError, match="cut the prompt"):
            generator.generate([case_from_row({"messages": turns})])
    generator = open_server(ServerSettings(server=url, model="tuned"), GenerateSettings(max_tokens=16))
    with pytest.raises(HarnessError, match="to fit its context of 256"):  # The prompt fits, and its answer does not.
        generator.generate([case_from_row({"prompt": "word " * 46 + "now"})])
