"""A batch's passes against one sequence at a time, which test_contract.py holds against the stock libraries."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.inference import ROOM, Layout
from harness.backends.protocol import Segment
from tests.backends.stock import BACKENDS, distance, random_lora, tiny_model


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize(("family", "dtype"), [("qwen2", "float32"), ("qwen3", "float16")])
@pytest.mark.parametrize("backend", BACKENDS)
def test_slots_grow_go_back_move_and_keep_their_adapters(backend, family, dtype, uneven, monkeypatch):
    monkeypatch.setattr(Layout, "uneven", uneven)
    random, folder = np.random.default_rng(0), tiny_model(Path("model"), family, layers=2, dtype=dtype)
    with ModelHandle(str(folder), select(backend), Path("cache"), "full", expand=False) as base:
        model = base.model
        loras = [random_lora(model), None, replace(random_lora(model, 0, ("q_proj", "up_proj"), seed=1), scale=5.0)]
        texts, adapters = [random.integers(32, 127, size).tolist() for size in (3, 40, 17)], [0, 1, 2]
        batch, found, asked = model.batch(4, loras), [], []
        for slot, text in enumerate(texts):
            batch.put(slot, batch.prefill(Segment(text), None, slot))
        for lengths in ([1, 1, 1], [5, 1, 2], [1, ROOM + 9, 1], [2, 9], [1, 1]):
            if len(lengths) < len(texts):
                batch.move(2, 0)
                texts[0], adapters[0] = texts.pop(), adapters.pop()
            feeds = [random.integers(32, 127, length).tolist() for length in lengths]
            layout = Layout(lengths, list(map(len, texts)), adapters)
            prediction = batch.step(layout, sum(feeds, []), range(sum(lengths))).read()  # noqa: RUF017
            assert prediction.tokens == prediction.logits.argmax(1).tolist()
            found += np.split(prediction.logits, layout.starts[1:])
            asked += zip(adapters, texts, feeds, strict=True)
            texts = [text + feed[: len(feed) // 2 + 1] for text, feed in zip(texts, feeds, strict=True)]
        for logits, (adapter, text, feed) in zip(found, asked, strict=True):
            model.use(loras[adapter])
            expected = model.advance([model.prefill(Segment(text))], [feed])
            assert distance(logits, expected) < (1e-4 if dtype == "float32" else 2e-2)
