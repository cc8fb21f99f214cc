"""Write a small random model in the Hugging Face layout, for the self-test and the tests. It needs no network."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from harness.backends.protocol import Arrays
from harness.files import write_json

Family = Literal["qwen2", "qwen3", "mistral", "llama"]
CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TOKENS = 256 + len(CONTROLS)
CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def make_tiny_model(
    folder: Path,
    family: Family = "qwen2",
    *,
    seed: int = 0,
    layers: int = 3,
    vocabulary: int | None = None,
    width: int = 64,
    tied: bool = False,
    **settings: Any,
) -> Path:
    """A seeded, unquantized model whose tokens are bytes, with a ChatML template.

    `vocabulary` widens its output beyond the tokenizer's, `width` is a multiple of 64, and `settings` go into
    config.json. Its tensors are float32, or float16 with `dtype="float16"`.
    """
    config: dict[str, Any] = {
        "architectures": [f"{family.capitalize()}ForCausalLM"],
        "model_type": family,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": width // 2 if family == "qwen3" else width // 4,
        "vocab_size": vocabulary or 320,
        "hidden_act": "silu",
        "max_position_embeddings": 32768,
        "rms_norm_eps": 1e-6,
        "rope_theta": 50000.0,
        "sliding_window": None,
        "tie_word_embeddings": tied,
        "bos_token_id": None,
        "eos_token_id": TOKENS - 1,
        "dtype": "float32",
    } | settings
    write_json(folder / "config.json", config)
    weights = {name: weight.astype(config["dtype"]) for name, weight in _weights(config, seed).items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    _write_tokenizer(folder)
    return folder


def make_loud_model(folder: Path) -> Path:
    """A float16 model with the heads of Qwen2.5-7B (128 wide, seven to a key) and keys and queries as large as its.

    Their biases add about 1,000 to every attention score. That is harmless in float32, and ruins half precision.
    """
    shape: dict[str, Any] = {"num_attention_heads": 7, "num_key_value_heads": 1, "head_dim": 128}
    shape |= {"hidden_size": 448, "intermediate_size": 64, "attention_bias": True}
    make_tiny_model(folder, "llama", layers=2, dtype="float16", rope_theta=1e6, **shape)
    file = folder / "model.safetensors"
    weights = load_file(file)
    for name in [name for name in weights if "self_attn" in name]:
        bias = weights[name.replace("weight", "bias")] = np.zeros(len(weights[name]), np.float16)
        if size := {"q_proj": 69, "k_proj": 175}.get(name.split(".")[-2]):
            weights[name][63::64], bias[63::128] = 0, size  # The pair of dimensions that RoPE turns the slowest.
    save_file(weights, file, {"format": "pt"})
    return folder


def _weights(config: dict[str, Any], seed: int) -> Arrays:
    """Sharp attention makes the text depend on the prompt, and a loud head keeps the best two tokens apart."""
    random = np.random.default_rng(seed)
    width, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]

    def matrix(outputs: int, inputs: int, gain: float = 1.0) -> np.ndarray:
        return random.normal(0, gain / inputs**0.5, (outputs, inputs))

    def norm(size: int, gain: float = 1.0) -> np.ndarray:
        return gain * random.uniform(0.8, 1.2, size)

    embedding = matrix(config["vocab_size"], width, width**0.5 / 2)
    weights = {"model.embed_tokens.weight": embedding, "model.norm.weight": norm(width)}
    if not config["tie_word_embeddings"]:
        ids = np.arange(config["vocab_size"])
        spoken = ((ids >= 32) & (ids < 127)) | (ids == 10) | (ids == TOKENS - 1)  # So that its text is printable.
        weights["lm_head.weight"] = matrix(len(ids), width, 4) * np.where(spoken, 1, 0.2)[:, None]
    for index in range(config["num_hidden_layers"]):
        layer = {
            "input_layernorm.weight": norm(width),
            "post_attention_layernorm.weight": norm(width),
            "self_attn.q_proj.weight": matrix(queries, width, 2),
            "self_attn.k_proj.weight": matrix(keys, width),
            "self_attn.v_proj.weight": matrix(keys, width),
            "self_attn.o_proj.weight": matrix(width, queries),
            "mlp.gate_proj.weight": matrix(inner, width),
            "mlp.up_proj.weight": matrix(inner, width),
            "mlp.down_proj.weight": matrix(width, inner),
        }
        if config["model_type"] == "qwen2":
            sizes = {"q": queries, "k": keys, "v": keys}
            layer |= {f"self_attn.{name}_proj.bias": random.normal(0, 0.1, size) for name, size in sizes.items()}
        if config["model_type"] == "qwen3":
            layer |= {"self_attn.q_norm.weight": norm(head, 2), "self_attn.k_norm.weight": norm(head)}
        weights |= {f"model.layers.{index}.{name}": weight for name, weight in layer.items()}
    return weights


def _write_tokenizer(folder: Path) -> None:
    """A byte's token is its value. Byte-level BPE spells the unprintable bytes, in order, from U+0100 up."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    moved = (letter for letter in alphabet if ord(letter) > 255)
    letters = [chr(byte) if chr(byte) in alphabet else next(moved) for byte in range(256)]
    tokenizer = Tokenizer(models.BPE({letter: byte for byte, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROLS)
    tokenizer.save(str(folder / "tokenizer.json"))
    roles = {"eos_token": CONTROLS[2], "pad_token": CONTROLS[0], "chat_template": CHATML}
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast"} | roles)
