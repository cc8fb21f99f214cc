"""GRPO in TRL, with the verifier as the reward.

    python examples/trl_grpo.py Qwen/Qwen2.5-0.5B-Instruct examples/rows.jsonl --output_dir adapters/grpo

Any further flag is one of TRL's GRPOConfig.
"""

import sys

from datasets import Dataset
from peft import LoraConfig
from transformers import HfArgumentParser
from trl import GRPOConfig, GRPOTrainer

import harness

model, rows, *flags = sys.argv[1:]
(config,) = HfArgumentParser(GRPOConfig).parse_args_into_dataclasses(flags)
# As a conversation, a prompt gets the model's chat template. The `answer` column reaches the reward as the reference.
dataset = Dataset.from_json(rows).map(
    lambda row: {"prompt": [{"role": "system", "content": row["system"]}, {"role": "user", "content": row["prompt"]}]}
)

trainer = GRPOTrainer(model, reward_funcs=harness.reward, args=config, train_dataset=dataset, peft_config=LoraConfig())
trainer.train()
trainer.save_model()
