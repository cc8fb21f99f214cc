"""Hold the memory plan against MLX's measured peak, on random models: python benchmarks/memory.py

Both figures leave out the plan's fixed allowance for the interpreter and the libraries.
"""

import tempfile
from pathlib import Path

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.inference import Layout
from harness.backends.memory import OVERHEAD
from harness.backends.protocol import Row, Segment
from harness.backends.tiny import make_tiny_model
from harness.training.loop import initial_lora
from harness.training.settings import TrainSettings

LAYERS = 4
SLIDING = {"sliding_window": 4096, "layer_types": ["sliding_attention", "full_attention"] * 2}
SHAPES = {
    "152k vocabulary, float32": ({"width": 256, "vocabulary": 151_936, "tied": True}, True),
    "wide MLP, float32": ({"width": 256, "intermediate_size": 1344}, True),
    "wide MLP, packed float16": ({"width": 128, "intermediate_size": 704, "dtype": "float16"}, False),
    "plain path, float32": ({"family": "mistral", "width": 256, "intermediate_size": 896} | SLIDING, True),
}


def compare(base):
    import mlx.core as mx

    model, plan = base.model, base.planner
    model.use(initial_lora(model, TrainSettings(layers=LAYERS), 0))

    def train(tokens, checkpointing):
        model.gradients([Row(Segment([7] * tokens), [7] * (tokens // 4))], [[1.0] * (tokens // 4)], 0, checkpointing)
        return plan.training_peak(tokens, LAYERS, checkpointing)

    def generate(sequences, tokens):
        batch = model.batch(sequences, [None])
        for slot in range(sequences):
            batch.put(slot, model.prefill(Segment([7] * tokens)))
        batch.step(Layout([4] * sequences, [tokens] * sequences, [0] * sequences), [7] * 4 * sequences).read()
        return plan.generation_peak(sequences, tokens, 4)

    works = {
        "train 512 tokens": lambda: train(512, False),
        "train 2,048 tokens": lambda: train(2048, False),
        "the same, checkpointed": lambda: train(2048, True),
        "8 prompts of 512 tokens": lambda: generate(8, 512),
    }
    for name, work in works.items():
        mx.reset_peak_memory()
        yield name, work() - OVERHEAD, mx.get_peak_memory()


if __name__ == "__main__":
    for shape, (settings, expand) in SHAPES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = make_tiny_model(Path(scratch, "model"), layers=LAYERS, **settings)
            with ModelHandle(str(folder), select("mlx"), Path(scratch), expand=expand) as base:
                for work, planned, peak in compare(base):
                    print(f"{shape:26}{work:25} planned {planned / 1e6:5.0f} MB, measured {peak / 1e6:5.0f} MB")
