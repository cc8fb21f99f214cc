"""Estimate peak memory from a model's configuration, before loading it, and fit the work to the machine."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import partial

from harness.backends.hub import Checkpoint
from harness.backends.inference import FAMILIES
from harness.backends.protocol import Precision
from harness.errors import HarnessError

OVERHEAD = 900 << 20
"""The interpreter, the libraries, the tokenizer and the allocator's cache."""
HEADROOM = 0.85
"""The share of the available memory that a plan fills by choice."""
LOSS_ROWS = 128
ATTENTION_BLOCK = 256
"""The most queries that attend at a time under gradients."""
PACKED_TOKENS = 2048
"""The most tokens that short rows are packed to in one training pass."""


class OutOfMemory(HarnessError):
    def __init__(self) -> None:
        super().__init__(
            "The GPU ran out of memory: close other programs, shorten the longest rows, lower train.layers or "
            "generate.batch_size, or name a smaller model."
        )


def context_of(checkpoint: Checkpoint) -> int:
    config = checkpoint.config | checkpoint.config.get("text_config", {})
    return config.get("max_position_embeddings") or 1 << 20


@dataclass(frozen=True)
class TrainingPlan:
    tokens: int
    """The most tokens in one pass. The plain path takes its rows one at a time."""
    checkpointing: bool
    peak: int


@dataclass(frozen=True)
class Planner:
    name: str
    layers: int
    width: int
    inner: int
    heads: int
    kv_width: int
    vocabulary: int
    context: int
    weights: int
    """Bytes of the weights."""
    number: int
    """Bytes of one activation."""
    available: int
    backend: str
    plain: bool
    """Whether it will take the plain path, as far as its configuration tells."""
    recurrent: int
    """Numbers that a recurrent layer holds for each token under gradients."""

    @classmethod
    def of(cls, checkpoint: Checkpoint, precision: Precision, expand: bool, available: int, backend: str) -> "Planner":
        config = checkpoint.config | checkpoint.config.get("text_config", {})
        try:
            layers, width = config.get("num_layers") or config["num_hidden_layers"], config["hidden_size"]
            heads, vocabulary = config["num_attention_heads"], config["vocab_size"]
        except KeyError as missing:
            raise HarnessError(
                f"{checkpoint.name}: config.json has no {missing}. Name a Qwen, Mistral or Llama chat model."
            ) from None
        inner, head = config.get("intermediate_size") or 4 * width, config.get("head_dim") or width // heads
        kv_width = head * (config.get("num_key_value_heads") or heads)
        experts = config.get("num_local_experts") or config.get("num_experts") or 1
        mlp = 3 * experts * (config.get("moe_intermediate_size") or inner)
        shared = config.get("shared_expert_intermediate_size") or 0
        count = layers * width * (2 * heads * head + 2 * kv_width + mlp + 3 * shared)
        ends = vocabulary * width * (1 if config.get("tie_word_embeddings", True) else 2)
        size = 4 if expand else 4.5 / 8 if precision == "4bit" else 2
        unpacked = ends + layers * width * mlp * (experts > 1) if backend == "torch" else 0  # NF4 skips these.
        weights = int((count + ends - unpacked) * size + unpacked * max(size, 2))
        if experts > 1:
            inner = mlp // (3 * experts) * (config.get("num_experts_per_tok") or 1) + shared
        windowed = config.get("sliding_window") and config.get("use_sliding_window", True)
        plain = bool(config.get("model_type") not in FAMILIES or windowed)
        recurrent = 20 * config.get("linear_num_value_heads", 0) * (64 + config.get("linear_value_head_dim", 0))
        shape = (layers, width, inner, heads, kv_width, vocabulary, context_of(checkpoint))
        return cls(checkpoint.name, *shape, weights, 4 if expand else 2, available, backend, plain, recurrent)

    def work(self, tokens: int) -> float:
        """What a sequence costs, in tokens of a short one: attention grows with the square of the length."""
        return tokens * (1 + tokens / (6 * self.width))

    def training_peak(self, tokens: int, layers: int, checkpointing: bool) -> int:
        """For a pass of `tokens` through `layers` adapted layers. benchmarks/memory.py measures the factors."""
        scores = 4 * (self.heads * (tokens if self.plain else (tokens + ATTENTION_BLOCK) // 2) + self.recurrent)
        kept = scores + self.number * (3.5 * self.inner + 5 * self.width + 3 * self.kv_width)
        if self.plain or self.backend == "torch":  # Automatic differentiation keeps more.
            kept = scores + self.inner * (5 * self.number + 4) + self.width * (10 * self.number + 8)
        working = 2 * scores + (self.number + 4) * (2 * self.inner + 16 * self.width)
        token = working + (kept + layers * self.width * self.number if checkpointing else layers * kept)
        return int(OVERHEAD + self.weights + tokens * token + 4 * LOSS_ROWS * self.vocabulary * 4)

    def generation_peak(self, sequences: int, prompt: int, answer: int) -> int:
        caches = 2 * self.layers * self.kv_width * self.number * (sequences * (prompt + answer + 256) + 3 * prompt)
        prefill = prompt * (4 * self.inner + 8 * self.width) * self.number
        return OVERHEAD + self.weights + caches + prefill + 3 * max(sequences, 32) * self.vocabulary * 4

    def require_weights(self) -> None:
        self._require(OVERHEAD + self.weights, "Loading", "Name a smaller model")

    def training(self, longest: int, batch: int, layers: int, checkpointing: bool | None) -> TrainingPlan:
        """The fastest way that fits, which never changes what a step computes. None leaves checkpointing open."""
        self.require_weights()
        plans = [
            TrainingPlan(tokens, saving, self.training_peak(longest if self.plain else tokens, layers, saving))
            for saving in ((False, True) if checkpointing is None else (checkpointing,))
            for tokens in (max(longest, min(batch * longest, PACKED_TOKENS)), longest)
        ]
        plan = next((plan for plan in plans if plan.peak <= HEADROOM * self.available), plans[-1])
        remedy = "Shorten the longest rows, lower train.layers, allow gradient checkpointing, or name a smaller model"
        self._require(plan.peak, f"Training on rows of {longest:,} tokens with", remedy)
        return plan

    def longest_row(self, layers: int, checkpointing: bool | None) -> int:
        """The most tokens that the model and the memory allow in a training row."""
        self.require_weights()
        peak = partial(self.training_peak, layers=layers, checkpointing=checkpointing is not False)
        return bisect_right(range(1, self.context + 1), self.available, key=peak)

    def longest_prompt(self, answer: int) -> int:
        """The most tokens in a prompt that leave room for its answer, or for a quarter of the context."""
        self.require_weights()
        lengths = range(1, self.context - min(answer, self.context // 4) + 1)
        return bisect_right(lengths, self.available, key=partial(self.generation_peak, 1, answer=answer))

    def batch_size(self, wanted: int, prompt: int, answer: int) -> int:
        self.require_weights()
        remedy = "Lower generate.max_tokens, shorten the evidence, or name a smaller model"
        self._require(self.generation_peak(1, prompt, answer), f"Answering prompts of {prompt:,} tokens with", remedy)
        while wanted > 1 and self.generation_peak(wanted, prompt, answer) > HEADROOM * self.available:
            wanted -= 1
        return wanted

    def _require(self, peak: int, work: str, remedy: str) -> None:
        if peak > self.available:
            raise HarnessError(
                f"{work} {self.name} needs about {peak / 1e9:.1f} GB, and this machine offers "
                f"{self.available / 1e9:.1f} GB. {remedy}."
            )
