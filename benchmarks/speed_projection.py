"""Project harness beside mlx-lm for Qwen2.5-7B at 4 bits on a 16 GB Mac: python benchmarks/speed_projection.py

Each kind of pass is built by the real code of each side on a network of that shape, and never evaluated. Its
arithmetic, bytes, graph nodes and host syncs are counted, and priced by the assumptions in `MAC`. No clock is read.
"""

# ruff: noqa: E402  (the backend loads a BLAS, which must come before MLX)

import io
import json
import re
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import prod
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from harness.backends import select

select("mlx")

import mlx.core as mx
from mlx import nn, optimizers
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models import cache as caches
from mlx_lm.models import qwen2
from mlx_lm.tuner.trainer import default_loss

from harness.backends.inference import Layout
from harness.backends.mlx import backprop, inference, layers, training
from harness.backends.mlx.model import MlxModel
from harness.backends.protocol import Row, Segment
from harness.generation.costs import ASSUMED, PassCosts
from harness.training.loop import initial_lora
from harness.training.settings import TrainSettings

QWEN = {"hidden_size": 3584, "num_hidden_layers": 28, "intermediate_size": 18944, "vocab_size": 152064}
QWEN |= {"num_attention_heads": 28, "num_key_value_heads": 4, "rms_norm_eps": 1e-6, "tie_word_embeddings": False}
MAC = {
    "bytes_per_second": 90e9,
    "flops_per_second": 2.3e12,
    "launch_seconds": 5e-6,
    "python_seconds_per_node": 3e-6,
    "sync_seconds": 3e-4,
    "host_bytes_per_second": 1e9,
    "load_seconds": 10,
}
"""About an M2. A 4-bit product of up to 64 rows costs a read of its weights times the table in generation/costs.py."""
WORK = {"prefix": 80, "prompt": 400, "answer": 150, "rows": 30, "epochs": 4, "validation": 8, "validations": 3}
WORK |= {"distinct_rows": 120, "folds": 4, "adapted_layers": 8, "prompts": 64, "batch": 32}
"""Tokens, then counts. Generated answers are spread evenly from a third of `answer` to five thirds of it."""

VIEWS = {"Reshape", "Transpose", "Broadcast", "Slice", "Split", "Squeeze", "ExpandDims", "Flatten", "Unflatten"}
VIEWS |= {"Depends", "StopGradient", "Copy", "View", "Full"}
ELEMENTWISE = {"Add", "Subtract", "Multiply", "Divide", "Negative", "Exp", "Sigmoid", "Square", "Sqrt", "AsType"}
ELEMENTWISE |= {"Equal", "Select", "Broadcast", "Abs", "Log", "NotEqual", "Power"}


@dataclass
class Counts:
    flops: float = 0
    bytes: float = 0
    nodes: int = 0
    syncs: int = 0
    host_bytes: float = 0
    device_seconds: float = 0
    attention_calls: int = 0
    roots: list = field(default_factory=list, repr=False)

    def kernel(self, flops, size, seconds=None):
        self.flops, self.bytes = self.flops + flops, self.bytes + size
        seconds = seconds or max(flops / MAC["flops_per_second"], size / MAC["bytes_per_second"])
        self.device_seconds += seconds + MAC["launch_seconds"]

    def seconds(self, overlapped=False):
        """An `overlapped` pass has its graph built while the device is still at the one before."""
        building = self.nodes * MAC["python_seconds_per_node"]
        waiting = self.syncs * MAC["sync_seconds"] + self.host_bytes / MAC["host_bytes_per_second"]
        return max(building, self.device_seconds) if overlapped else building + waiting + self.device_seconds

    def summary(self):
        sizes = {"gflop": round(self.flops / 1e9), "gb": round(self.bytes / 1e9, 1)}
        return sizes | {"nodes": self.nodes, "attention_calls": self.attention_calls, "syncs": self.syncs}


def blank(shape, dtype=mx.float16):
    """An evaluated array that takes no memory."""
    array = mx.broadcast_to(mx.array(0, dtype), shape)
    mx.eval(array)
    return array


def as_on_metal(counts, gradients):
    """Patches under which fused kernels are one node each, and whatever would be evaluated is only noted."""

    def note(*trees, sync=True):
        counts.roots += [array for _, array in tree_flatten(trees) if isinstance(array, mx.array)]
        counts.syncs += sync

    def to_host(array):
        note(array, sync=not any(array is root for root in counts.roots))
        counts.host_bytes += array.nbytes
        return np.broadcast_to(np.uint16(0) if array.itemsize == 2 else np.float32(0), array.shape)

    def attention(queries, keys, values, *, mask=None, **_):
        count, length = queries.shape[2], keys.shape[2]
        seen = length - count / 2 if isinstance(mask, str) else length
        counts.kernel(4 * queries.size * seen, 2 * queries.nbytes + keys.nbytes + values.nbytes)
        counts.attention_calls += 1
        return mx.depends(queries, [keys, values, *([mask] if isinstance(mask, mx.array) else [])])

    host = SimpleNamespace(**vars(np) | {"asarray": to_host})
    patches = [(mx, "eval", note), (mx, "async_eval", lambda *trees: note(*trees, sync=False))]
    patches += [(inference, "np", host), (training, "np", host), (layers, "has_fused_attention", lambda: True)]
    patches += [(mx.fast, name, lambda x, *_, **__: mx.sin(x)) for name in ("rms_norm", "rope")]
    patches += [(mx, "default_device", lambda: mx.gpu)]
    patches += [] if gradients else [(mx.fast, "scaled_dot_product_attention", attention)]
    stack = ExitStack()
    for owner, name, value in patches:
        stack.enter_context(patch.object(owner, name, value))
    return stack


def count(build, gradients=False):
    """`build` makes one pass. It is called twice: for the graph as it is built, and for the shapes in it."""
    built, counts, primitives = Counts(), Counts(), []
    with as_on_metal(built, gradients):
        build()
    mx.export_to_dot(dot := io.StringIO(), *built.roots)
    counts.nodes = len(re.findall("shape=rectangle", dot.getvalue()))

    def traced(_):
        with as_on_metal(counts, gradients):
            build()
        return counts.roots

    backprop.compiled.cache_clear()
    mx.disable_compile()
    mx.export_function(lambda part: part["type"] == "primitive" and primitives.append(part), traced, mx.array(0))
    mx.enable_compile()
    backprop.compiled.cache_clear()
    price(primitives, counts)
    return counts


def price(primitives, counts):
    """A chain of elementwise operations is one kernel, as after `mx.compile`. Writes to a cache are in place."""
    readers = defaultdict(set)
    for primitive in primitives:
        for name, *_ in primitive["inputs"]:
            readers[name].add(primitive["name"])
    for primitive in primitives:
        kind, (name, shape, _) = primitive["name"], primitive["outputs"][0]
        inputs, (output, *_) = (
            [prod(shape) * dtype.size for _, shape, dtype in primitive[side]] for side in ("inputs", "outputs")
        )
        if kind in VIEWS or (kind in ELEMENTWISE and readers[name] and readers[name] <= ELEMENTWISE):
            continue
        if kind in ("Matmul", "AddMM", "QuantizedMatmul"):
            flops, rows, seconds = 2 * prod(shape) * primitive["inputs"][0][1][-1], prod(shape[:-1]), None
            if kind == "QuantizedMatmul" and rows <= 64:
                reads = PassCosts(ASSUMED["metal"]).of_rows(np.array(rows))
                seconds = float(reads) * sum(inputs) / MAC["bytes_per_second"]
            counts.kernel(flops, sum(inputs) + output, seconds)
        elif kind in ("Scatter", "SliceUpdate"):
            counts.kernel(0, 2 * inputs[-1])
        else:
            counts.kernel(0, 2 * output if kind in ELEMENTWISE or kind.startswith("Gather") else sum(inputs) + output)


def make_model():
    network = qwen2.Model(qwen2.ModelArgs(model_type="qwen2", **QWEN))
    nn.quantize(network, 64, 4)
    network.update(
        tree_map(lambda x: blank(x.shape, mx.uint32 if x.dtype == mx.uint32 else mx.float16), network.parameters())
    )
    network.freeze()
    with patch.object(MlxModel, "_slices_agree", lambda _: True):
        return MlxModel(network.eval(), "mlx affine 4-bit, groups of 64")


def held(kind, length, *arguments, sequences=1):
    """A cache for each layer that holds `length` tokens, and has room."""
    found = [kind(*arguments) for _ in range(QWEN["num_hidden_layers"])]
    for cache in found:
        shape = (sequences, QWEN["num_key_value_heads"], 1024, QWEN["hidden_size"] // QWEN["num_attention_heads"])
        cache.keys, cache.values = (mx.broadcast_to(ZERO, shape) for _ in range(2))
        cache.offset = cache.offset + length
        cache._idx = length
    EVAL([(cache.keys, cache.values, cache.offset) for cache in found])
    return found


def frozen(tokens, depth):
    keys = np.zeros((depth, 1, QWEN["num_key_value_heads"], tokens, 128), np.uint16)
    return {"hidden": np.zeros((tokens, QWEN["hidden_size"]), np.uint16), "keys": keys, "values": keys}


ZERO, EVAL = mx.array(0, mx.float16), mx.eval
PREFIX, PROMPT, ANSWER = WORK["prefix"], WORK["prompt"], WORK["answer"]
DEPTH = QWEN["num_hidden_layers"] - WORK["adapted_layers"]


def our_pass(model, loras, lengths):
    batch = model.batch(len(lengths), loras)
    stores = held(caches.KVCache, 0, sequences=len(lengths))

    def build():
        batch.keys, batch.values = [own.keys[:] for own in stores], [own.values[:] for own in stores]
        EVAL(batch.keys, batch.values)
        adapters = [slot % len(loras) for slot in range(len(lengths), 0, -1)]
        batch.step(Layout(lengths, [PROMPT + ANSWER // 2] * len(lengths), adapters), [0] * sum(lengths))

    return count(build)


def peer_pass(model, lora, rows):
    model.use(lora)

    def build():
        cache = held(caches.BatchKVCache, PROMPT + ANSWER // 2, [0] * rows, sequences=rows)
        logits = model.network(mx.array([[0]] * rows), cache=cache)[:, -1, :]
        log_probs = logits - mx.logsumexp(logits, axis=-1, keepdims=True)
        mx.async_eval(log_probs.argmax(-1), list(log_probs))

    return count(build)


def our_passes(model, lora):
    def freeze(tokens):
        return count(lambda: model.freeze([0] * tokens, DEPTH, frozen(PREFIX, DEPTH)))

    def row(word):
        tokens = [0] * PROMPT + [word] * (ANSWER - 1)
        return Row(Segment(tokens, DEPTH, frozen(len(tokens), 0)), [word] * ANSWER)

    def step(rows):
        counts = count(lambda: model.gradients(rows, [np.ones(ANSWER)] * len(rows), 0, False), gradients=True)
        counts.host_bytes *= 3  # The optimizer runs on the host, and the new weights go back.
        return counts

    rest = Segment([0] * (PROMPT - PREFIX), DEPTH, frozen(PROMPT - PREFIX, DEPTH))
    model.use(lora)
    return {
        "frozen prompt": freeze(PROMPT - PREFIX),
        "frozen row": freeze(PROMPT + ANSWER - PREFIX),
        "frozen answer": freeze(ANSWER),
        "prefill": count(lambda: model.prefill(rest, held(caches.KVCache, PREFIX))),
        "forward": count(lambda: model.log_probs([row(1)]), gradients=True),
        "step": step([row(1)]),
        "pair forward": count(lambda: model.log_probs([row(1), row(2)]), gradients=True),
        "pair step": step([row(1), row(2)]),
    }


def peer_passes(model, lora):
    """Prompts are taken to be of one length, so the peer pads nothing."""
    model.use(lora)
    network, rows = model.network, (mx.array([[0] * (PROMPT + ANSWER)]), mx.array([[PROMPT, PROMPT + ANSWER]]))
    weights = network.trainable_parameters()

    def prefill():
        cache = held(caches.BatchKVCache, PREFIX, [0])
        network(mx.array([[0] * (PROMPT - PREFIX)]), cache=cache)
        mx.eval([(own.keys, own.values) for own in cache])

    def step():
        loss, grads = nn.value_and_grad(network, default_loss)(network, *rows)
        mx.eval(loss, optimizers.Adam(1e-5).apply_gradients(grads, weights))
        network.update(weights)

    found = {
        "prefill": count(prefill),
        "forward": count(lambda: mx.eval(default_loss(network, *rows))),
        "step": count(step, gradients=True),
    }
    found["step"].syncs = 1
    return found


def passes_by_rows(answers):
    """How many decoding passes have each number of rows, when the batch is refilled as answers end."""
    ends = [0] * WORK["batch"]
    for length in answers:
        ends[ends.index(min(ends))] += length
    return Counter(sum(end > at for end in ends) for at in range(max(ends)))


def decoding_seconds(passes, answers):
    """`passes` has the counts for some numbers of rows. Each answer that ends costs a pass that is not overlapped."""
    seconds = [counts.seconds(overlapped=True) for counts in passes.values()]
    total = sum(np.interp(rows, list(passes), seconds) * n for rows, n in passes_by_rows(answers).items())
    return total + len(answers) * (passes[WORK["batch"]].seconds() - seconds[-1])


def graph_nodes(model=None):
    """One decoding pass at 24 sequences, ours and the peer's: plain, under an adapter, and ours with drafts too."""
    model = model or make_model()
    lora = initial_lora(model, TrainSettings(layers=WORK["adapted_layers"]), 0)
    return {
        name: {
            "ours": our_pass(model, [own], [1] * 24).summary(),
            "ours with drafts": our_pass(model, [own], [3, 1, 1, 1, 1, 1] * 4).summary(),
            "peer": peer_pass(model, own, 24).summary(),
        }
        for name, own in (("base", None), ("tuned", lora))
    }


def project():
    model, sizes = make_model(), (1, 4, 8, 10, WORK["batch"])
    lora = initial_lora(model, TrainSettings(layers=WORK["adapted_layers"]), 0)
    counted = {"ours": our_passes(model, lora), "peer": peer_passes(model, lora)}
    ours, peer = ({name: counts.seconds() for name, counts in side.items()} for side in counted.values())
    peer["step"] = counted["peer"]["step"].device_seconds  # It is compiled, and costs no Python after the first.
    rows, epochs, folds, distinct = (WORK[name] for name in ("rows", "epochs", "folds", "distinct_rows"))
    validation, checks = WORK["validation"], WORK["validation"] * WORK["validations"]

    def trained(unique, steps, adapters=1):
        return (
            (unique + validation) * ours["frozen row"] + adapters * (steps * ours["step"] + checks * ours["forward"]),
            adapters * (steps * peer["step"] + checks * peer["forward"]),
        )

    answers = np.linspace(ANSWER / 3, ANSWER * 5 / 3, WORK["prompts"]).astype(int)
    answers = np.random.default_rng(0).permutation(answers).tolist()
    together = decoding_seconds({n: our_pass(model, [None, lora], [1] * n) for n in sizes}, answers * 2)
    apart = sum(decoding_seconds({n: peer_pass(model, own, n) for n in sizes}, answers) for own in (None, lora))
    frozen_pair = ours["frozen row"] + ours["frozen answer"]
    seconds = {
        "train": trained(rows, rows * epochs),
        "one_epoch": trained(distinct, distinct),
        "folds": trained(rows * folds // (folds - 1), rows * epochs, folds),
        "dpo": (
            rows * (frozen_pair + ours["pair forward"] + epochs * ours["pair step"]),
            rows * epochs * 2 * (peer["step"] + peer["forward"]),
        ),
        "generate": (
            len(answers) * (ours["frozen prompt"] + 2 * ours["prefill"]) + together,
            len(answers) * 2 * peer["prefill"] + apart,
        ),
    }
    seconds["whole"] = np.add(seconds["train"], seconds["generate"]) + MAC["load_seconds"]
    return {
        "ratios": {name: round(float(theirs / own), 2) for name, (own, theirs) in seconds.items()},
        "seconds": {name: {"ours": round(own), "peer": round(theirs)} for name, (own, theirs) in seconds.items()},
        "counts": {side: {name: own.summary() for name, own in found.items()} for side, found in counted.items()},
        "decoding_pass": graph_nodes(model),
        "assumptions": MAC | WORK,
    }


if __name__ == "__main__":
    print(json.dumps(project()))
