"""What a model's name says: one model goes by many, across the hub, its quantized copies and folders."""

import re
from pathlib import PurePath

SNAPSHOT = re.compile(r"models--([^/]+?)--([^/]+)/snapshots/")
REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+")
STORAGE = re.compile(r"([-_.](\d+-?bits?|bf16|fp16|fp32|q\d|int\d|nf4|mxfp4|mlx|bnb|unsloth|dwq|awq|gptq|hf))+$", re.I)
MAKERS = {"qwen": "Qwen", "mistral": "mistralai", "llama-3": "meta-llama", "smollm": "HuggingFaceTB"}


def public_name(name: str) -> str:
    """OWNER/REPOSITORY where that is known, and otherwise a folder's last part: never a path of this machine."""
    if found := SNAPSHOT.search(f"{name}/"):
        return f"{found[1]}/{found[2]}"
    repository = name.partition("@")[0]
    return repository if REPOSITORY.fullmatch(repository) else PurePath(name).name


def plain_name(name: str) -> str:
    """The name without its owner and without what only says how the weights are stored."""
    return STORAGE.sub("", public_name(name).rpartition("/")[2])


def identity(name: str) -> str:
    """The same for Qwen/Qwen2.5-7B-Instruct and mlx-community/Qwen2.5-7B-Instruct-4bit."""
    return plain_name(name).lower().removeprefix("meta-")


def original(name: str) -> str:
    """The maker's repository behind an mlx-community copy. Any other name, and a pinned revision, stay as they are."""
    if public_name(name).startswith("mlx-community/") and "@" not in name:
        for family, maker in MAKERS.items():
            if identity(name).startswith(family):
                return f"{maker}/{plain_name(name)}"
    return name
