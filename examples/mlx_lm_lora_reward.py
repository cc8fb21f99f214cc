"""GRPO in mlx-lm-lora, with the verifier as the reward. The folder `data` holds examples/rows.jsonl as train.jsonl.

    mlx_lm_lora.train --model mlx-community/Qwen2.5-0.5B-Instruct-4bit --data data --train --train-mode grpo \\
        --reward-functions-file examples/mlx_lm_lora_reward.py --reward-functions grounded

The trainer shows a reward only `prompt` and `answer`, so the evidence and the instructions belong in the prompt.
"""

from mlx_lm_lora.trainer.grpo_reward_functions import register_reward_function

import harness

register_reward_function("grounded")(harness.reward)
