"""Find a model's files, in a folder or on the Hugging Face hub. A cached model needs no network."""

import errno
import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.cache import Records
from harness.errors import HarnessError
from harness.files import digest, file_digest
from harness.progress import say

SMALL_FILES = [
    *("config.json", "generation_config.json", "model*.index.json", "chat_template.*"),
    *("tokenizer*", "*tokens*.json", "vocab.json", "merges.txt", "*.tiktoken"),
]
WEIGHTS = "model*.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A model's configuration and tokenizer, at hand. Its weights are fetched only when they are asked for."""

    name: str
    folder: Path
    on_hub: bool
    trust_remote_code: bool = False

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read("config.json")

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            raise HarnessError(f"{path}: missing or damaged. Name a folder that holds a whole model.") from None

    def revision(self, cache: Path) -> str:
        """The hub's commit, or a hash of the folder's contents."""
        if self.on_hub:
            return self.folder.name
        files = sorted({file for pattern in [*SMALL_FILES, WEIGHTS, "*.py"] for file in self.folder.glob(pattern)})
        return contents_hash(files, cache)

    def has_weights(self) -> bool:
        index = self.folder / "model.safetensors.index.json"
        if (self.folder / "model.safetensors").is_file() or not index.is_file():
            return any(self.folder.glob(WEIGHTS))
        return all((self.folder / shard).is_file() for shard in self.read(index.name).get("weight_map", {}).values())

    def fetch_weights(self) -> Path:
        if self.on_hub and not self.has_weights():
            _download(self.name, [WEIGHTS], self.folder.name)
        if not self.has_weights():
            raise HarnessError(
                f"{self.name}: has no complete {WEIGHTS} weights. Only safetensors are loaded; convert it."
            )
        return self.folder


def contents_hash(files: list[Path], cache: Path) -> str:
    """A hash of large files, worked out once for each change to them."""
    stamp = digest([(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files])
    known = Records(cache / "models" / "revisions")
    if not (found := known.get(stamp)):
        known.put(stamp, found := digest([(file.name, file_digest(file)) for file in files]))
    return found


def locate(name: str, trust_remote_code: bool = False) -> Checkpoint:
    """`name` is a folder, or OWNER/REPOSITORY with an optional @REVISION."""
    if (folder := Path(name).expanduser()).is_dir():
        return Checkpoint(str(folder.resolve()), folder.resolve(), False, trust_remote_code)
    repository, _, revision = name.partition("@")
    patterns = SMALL_FILES + ["*.py"] * trust_remote_code
    snapshot = cached(name, patterns) or _download(repository, patterns, revision or None)
    return Checkpoint(repository, snapshot, True, trust_remote_code)


def cached(name: str, patterns: list[str] = SMALL_FILES) -> Path | None:
    """The folder of a hub model whose configuration and tokenizer are whole on this machine."""
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    try:
        folder = snapshot_download(
            repository, revision=revision or None, allow_patterns=patterns, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    return Path(folder) if Path(folder, "tokenizer_config.json").is_file() else None


def _download(repository: str, patterns: list[str], revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download, utils

    say(f"Downloading {repository} ({'weights' if WEIGHTS in patterns else 'configuration and tokenizer'})...")
    try:
        with nullcontext() if sys.stderr.isatty() else utils.disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except errors.GatedRepoError:
        remedy = f"is gated: accept its terms at https://huggingface.co/{repository}, then run `hf auth login`"
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        remedy = "is neither a folder nor on the hub: check its spelling (for a private one, run `hf auth login`)"
    except Exception as error:
        if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
            raise
        status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            remedy = f"was refused by the hub ({status}): check its spelling, and that `hf auth login` gives you access"
        else:
            remedy = (
                "is not on this machine and the hub cannot be reached: connect once to download it, or name a folder"
            )
    raise HarnessError(f"The model '{repository}' {remedy}.")
