"""A model's configuration and tokenizer as GGUF's keys. What llama.cpp would compute differently is refused."""

import json
from typing import Any

import gguf
import numpy as np
from gguf import TokenType

from harness.backends.encoding import Encoder
from harness.backends.handle import ModelHandle
from harness.backends.names import plain_name
from harness.errors import HarnessError

ARCHITECTURES = {"llama": "llama", "mistral": "llama", "qwen2": "qwen2", "qwen3": "qwen3"}
ROPE_KEYS = {
    "default": set(),
    "linear": {"factor"},
    "yarn": {"factor", "original_max_position_embeddings"},
    "llama3": {"factor", "original_max_position_embeddings", "low_freq_factor", "high_freq_factor"},
}
"""The kinds of scaled rotary embedding that are written, with the settings of each."""
PRE_TOKENIZERS = {
    "gpt-2": "It|'s| inKg|(|x| 12345|.|\n|\n|A",
    "smollm": "It|'s| inKg|(|x| |1|2|3|4|5|.|\n|\n|A",
    "qwen2": "It|'s| inKg|(x| |1|2|3|4|5|.\n\n|A",
    "llama-bpe": "It|'s| inKg|(x| |123|45|.\n\n|A",
    "tekken": "It|'s| in|Kg|(x| |1|2|3|4|5|.\n\n|A",
}
"""llama.cpp's names for the ways to cut a text before byte-level BPE, each with its cuts of one text."""
SPACE = "▁"


def architecture(base: ModelHandle) -> str:
    """llama.cpp's name for it."""
    config, (kind, _, rope) = base.checkpoint.config, _rope(base)
    windowed = config.get("use_sliding_window") or "sliding_attention" in (config.get("layer_types") or ())
    for feature, present in (
        (f"the architecture {config.get('model_type')}", config.get("model_type") not in ARCHITECTURES),
        (f"the activation {config.get('hidden_act')}", config.get("hidden_act", "silu") != "silu"),
        ("sliding-window layers", windowed),
        (f"the rotary scaling {kind} with {', '.join(rope)}", ROPE_KEYS.get(kind) != rope.keys()),
    ):
        if present:
            raise _unsupported(base.name, feature)
    return ARCHITECTURES[config["model_type"]]


def _unsupported(name: str, feature: str) -> HarnessError:
    return HarnessError(
        f"{name}: has {feature}, and GGUF is written only for Qwen2, Qwen3, Mistral and Llama as they are published. "
        "Export it with --format fused, and convert that with llama.cpp's convert_hf_to_gguf.py."
    )


def _rope(base: ModelHandle) -> tuple[str, float, dict[str, Any]]:
    """The kind of scaling, the base frequency, and the scaling's settings."""
    config = base.checkpoint.config
    rope = dict(config.get("rope_scaling") or config.get("rope_parameters") or {})
    kinds, theta = [rope.pop(key, None) for key in ("rope_type", "type")], rope.pop("rope_theta", 10000)
    return kinds[0] or kinds[1] or "default", config.get("rope_theta", theta), rope


def _head_width(config: dict[str, Any]) -> int:
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def context_length(base: ModelHandle) -> int:
    """llama.cpp's Llama has no sliding window, so an early Mistral is itself only as far as its window."""
    config = base.checkpoint.config
    window = config.get("sliding_window") if config["model_type"] == "mistral" else None
    return window or config.get("max_position_embeddings", 2048)


def rope_factors(base: ModelHandle) -> np.ndarray | None:
    """By how much Llama 3 slows each rotation: fast ones not at all, slow ones by `factor`, and a ramp between."""
    kind, theta, rope = _rope(base)
    if kind != "llama3":
        return None
    width = _head_width(base.checkpoint.config)
    turns = rope["original_max_position_embeddings"] / (2 * np.pi * theta ** (np.arange(0, width, 2) / width))
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)


def write_metadata(writer: gguf.GGUFWriter, base: ModelHandle) -> None:
    config, (kind, theta, rope) = base.checkpoint.config, _rope(base)
    writer.add_type(gguf.GGUFType.MODEL)
    writer.add_name(plain_name(base.name))
    writer.add_block_count(base.layers)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(context_length(base))
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    for add in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add(_head_width(config))
    writer.add_rope_freq_base(theta)
    if kind in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
    if kind == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    writer.add_sampling_temp(0.0)
    write_tokenizer(writer, base.encoder, config["vocab_size"])


def write_tokenizer(writer: gguf.GGUFWriter, encoder: Encoder, size: int) -> None:
    """The tokenizer as training ran it. It adds no token of its own: the template writes any opening one."""
    tokenizer = encoder.tokenizer.backend_tokenizer
    model = json.loads(tokenizer.to_str())["model"]
    if model["type"] != "BPE":
        raise _unsupported(encoder.name, f"a {model['type']} tokenizer")
    tokens = [tokenizer.id_to_token(index) for index in range(size)]
    types = [TokenType.UNUSED if token is None else TokenType.NORMAL for token in tokens]
    for index, added in tokenizer.get_added_tokens_decoder().items():
        if index < size:
            types[index] = TokenType.CONTROL if added.special or index in encoder.stops else TokenType.USER_DEFINED
    if model["byte_fallback"]:
        writer.add_tokenizer_model("llama")
        # SentencePiece joins the pair whose result scores highest, which is that of the earliest merge.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(model["merges"])))}
        writer.add_token_scores([-float(ranks.get(token, len(model["merges"]))) for token in tokens])
        writer.add_add_space_prefix(_adds_spaces(encoder))
        for byte in range(256):
            types[model["vocab"][f"<0x{byte:02X}>"]] = TokenType.BYTE
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_pre_tokenizer(encoder))
        writer.add_token_merges([" ".join(pair) for pair in model["merges"]] or ["<none> <none>"])  # One is required.
    writer.add_token_list([token or f"[PAD{index}]" for index, token in enumerate(tokens)])
    writer.add_token_types(types)
    writer.add_eos_token_id(encoder.stop)
    writer.add_bos_token_id(encoder.stop if (bos := encoder.tokenizer.bos_token_id) is None else bos)
    if (unknown := encoder.tokenizer.unk_token_id) is not None:
        writer.add_unk_token_id(unknown)
    writer.add_add_bos_token(False)
    writer.add_add_eos_token(False)
    writer.add_chat_template(encoder.template)


def _pre_tokenizer(encoder: Encoder) -> str:
    cutter = encoder.tokenizer.backend_tokenizer.pre_tokenizer
    for name, cuts in PRE_TOKENIZERS.items():
        text = cuts.replace("|", "")
        if cutter and "|".join(text[start:end] for _, (start, end) in cutter.pre_tokenize_str(text)) == cuts:
            return name
    raise _unsupported(encoder.name, "a pre-tokenizer that llama.cpp has no name for")


def _adds_spaces(encoder: Encoder) -> bool:
    """Whether the tokenizer puts a space after each control token, as the older ones of SentencePiece do."""
    turns = [{"role": "user", "content": "?"}]
    spelled = "".join(encoder.tokenizer.convert_ids_to_tokens(encoder.prompt(turns)))
    return spelled.count(SPACE) > render(encoder, turns).count(" ")


def render(encoder: Encoder, turns: list[dict[str, str]]) -> str:
    """A prompt as the text that the shipped template writes."""
    options = {"chat_template": encoder.template, "tokenize": False, "add_generation_prompt": True}
    return encoder.tokenizer.apply_chat_template(turns, **options)
