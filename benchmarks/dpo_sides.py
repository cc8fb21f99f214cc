"""The two sides of benchmarks/speed.py's `dpo` row. The peer needs: pip install --no-deps mlx-lm-lora

Both train plain sigmoid DPO, without a likelihood term (which the peer lacks) and without validation. A rejected answer
is the next row's target, so the two answers of a pair share nothing but their prompt.
"""

from dataclasses import replace
from itertools import islice
from unittest.mock import patch

from speed_sides import phase, read

from harness.training.loop import Trainer, batches, initial_lora

DPO = {"objective": "dpo", "likelihood": 0.0, "learning_rate": 5e-6}


def trainer_of(job, base, settings):
    rows = read(job, "train")
    pairs = [replace(row, rejected=other.target) for row, other in zip(rows, rows[1:] + rows[:1], strict=True)]
    return Trainer(base, settings.model_copy(update=DPO), pairs, [])


def ours(job, base, settings, folder):
    trainer, _ = trainer_of(job, base, settings), base.model
    with phase("train"):
        curves = trainer.fit("pairs", 0, folder / "checkpoint")[1]
    return {"losses": [loss for _, loss in curves.losses], "texts": []}


def peer(job, base, settings, folder):
    """mlx-lm-lora's compiled trainer, given our tokens, our initial adapter and our order."""
    import mlx.core as mx
    from mlx import optimizers
    from mlx_lm.tuner.callbacks import TrainingCallback
    from mlx_lm.tuner.utils import linear_to_lora_layers
    from mlx_lm_lora.trainer import dpo_trainer

    from harness.backends.handle import ModelHandle

    trainer, network, losses = trainer_of(job, base, settings), base.model.network, []
    settings, reference = trainer.settings, ModelHandle(job["model"], base.backend, base.cache).model.network
    mx.set_cache_limit(base.backend.memory())
    dataset = [
        {"chosen": chosen.prompt + chosen.answer, "rejected": rejected.prompt + rejected.answer}
        | dict.fromkeys(("chosen_prompt_length", "rejected_prompt_length"), len(chosen.prompt))
        for chosen, rejected in (term.sequences for term in trainer.train)
    ]
    order, stock_batches = islice(batches(len(dataset), 1, 0), settings.steps), dpo_trainer.iterate_dpo_batches

    def in_our_order(dataset, batch_size, max_seq_length, train):
        return stock_batches([dataset[next(order)[0]]], 1, max_seq_length)

    callback = TrainingCallback()
    callback.on_train_loss_report = lambda report: losses.append(report["train_loss"])
    start = initial_lora(base.model, settings, 0).weights
    linear_to_lora_layers(network, settings.layers, {"rank": settings.rank, "scale": settings.multiplier, "dropout": 0})
    network.load_weights([(name, mx.array(weight)) for name, weight in start.items()], strict=False)
    arguments = dpo_trainer.DPOTrainingArgs(
        batch_size=1,
        iters=settings.steps,
        steps_per_report=1,
        beta=settings.beta,
        seq_step_size=None,
        adapter_file=str(folder / "adapters.safetensors"),
    )
    device = {"max_recommended_working_set_size": 0} | mx.device_info()  # It asks for this, which only Metal has.
    with (
        patch.object(dpo_trainer, "iterate_dpo_batches", in_our_order),
        patch.object(mx, "device_info", lambda: device),
        phase("train"),
    ):
        optimizer = optimizers.Adam(settings.learning_rate)
        dpo_trainer.train_dpo(network, reference, optimizer, dataset, None, arguments, training_callback=callback)
    return {"losses": losses, "texts": [], "peer": "mlx-lm-lora"}
