import json
from pathlib import Path

import pytest

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.hub import locate
from harness.backends.memory import OVERHEAD, OutOfMemory, Planner
from harness.backends.protocol import Row, Segment
from harness.backends.tiny import make_tiny_model
from harness.errors import HarnessError
from tests.backends.stock import gradients, random_lora

QWEN_7B = {
    "model_type": "qwen2",
    "num_hidden_layers": 28,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "vocab_size": 152064,
    "tie_word_embeddings": False,
}


def planner(gigabytes, expand=False):
    Path("config.json").write_text(json.dumps(QWEN_7B))
    return Planner.of(locate("."), "4bit", expand, int(gigabytes * 1e9), "mlx")


def test_qwen_7b_with_long_rows_is_planned_within_10_gb_on_a_16_gb_mac():
    mac = planner(11.4)
    assert 4.2e9 < mac.weights < 4.4e9
    assert mac.training(2048, 1, 8, None).peak < 10e9
    assert mac.generation_peak(mac.batch_size(32, 2048, 1024), 2048, 1024) < 10e9


def test_checkpointing_is_used_only_where_it_is_needed():
    assert [planner(11.4).training(tokens, 1, 8, None).checkpointing for tokens in (400, 2048)] == [False, True]


def test_work_that_cannot_fit_is_refused_with_what_to_lower():
    with pytest.raises(HarnessError, match=r"needs about .* lower train\.layers"):
        planner(11.4).training(2048, 1, 28, False)
    with pytest.raises(HarnessError, match="smaller model"):
        planner(20, expand=True).require_weights()


@pytest.mark.parametrize("plain", [False, True])
def test_the_plan_covers_the_measured_peak_and_checkpointing_lowers_it(plain):
    sliding = {"sliding_window": 512, "layer_types": ["sliding_attention", "full_attention"] * 3}
    folder = make_tiny_model(Path("model"), "mistral", layers=6, vocabulary=2048, **(sliding if plain else {}))
    with ModelHandle(str(folder), select("mlx"), Path("cache"), "full") as base:
        import mlx.core as mx

        base.model.use(random_lora(base.model, first=0))
        peaks = []
        for checkpointing in (False, True):
            before = mx.get_active_memory()
            mx.reset_peak_memory()
            gradients(base.model, [Row(Segment([7] * 768), [7] * 512)], 0, checkpointing)
            peaks.append(mx.get_peak_memory() - before)
            assert 0.35 < peaks[-1] / (base.planner.training_peak(768, 6, checkpointing) - OVERHEAD) < 1.1
    assert peaks[1] < 0.75 * peaks[0]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("[metal::malloc] Attempting to allocate 9 bytes which is greater than the maximum allowed", OutOfMemory),
        ("[METAL] Command buffer execution failed: Insufficient Memory (00000008:kIOGPUCommandBuffer", OutOfMemory),
        ("[METAL] Command buffer execution failed: Impacting Interactivity", RuntimeError),
    ],
)
def test_metals_memory_errors_are_one_sentence_and_its_others_stay_as_they_are(message, kind):
    select("mlx")
    from harness.backends.mlx.device import computing

    with pytest.raises(kind), computing():
        raise RuntimeError(message)
