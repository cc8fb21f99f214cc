import json
from pathlib import Path

import pytest

from harness.backends.hub import locate
from harness.backends.memory import Planner
from harness.errors import HarnessError

QWEN_7B = {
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
