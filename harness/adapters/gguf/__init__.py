"""Ship an adapter for llama.cpp and Ollama: the base that it was trained on, the adapter apart, and a Modelfile."""

from collections.abc import Sequence
from pathlib import Path

from harness.adapters.fused import rounding_of
from harness.adapters.gguf import modelfile, tensors
from harness.adapters.gguf.metadata import architecture, write_metadata
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora
from harness.data.case import Case
from harness.files import write_text

BASE, ADAPTER, MERGED, MODELFILE = "base.gguf", "adapter.gguf", "merged.gguf", "Modelfile"


def write_gguf(
    base: ModelHandle, lora: Lora, rows: Sequence[Case], folder: Path, *, merge: bool | None, system: str | None
) -> list[str]:
    """Write the files, and return what the user should know of them. `rows` are those that the adapter learned.

    `merge` adds a merged model for the Modelfile to name. None does so where Ollama would not take the adapter.
    """
    name, version = architecture(base), modelfile.installed_version()
    if merge is None:
        merge = name == "qwen3" or (version or ()) >= modelfile.WITHOUT_ADAPTERS
    sources = {"FROM": MERGED} if merge else {"FROM": BASE, "ADAPTER": ADAPTER}
    text, notices = modelfile.modelfile(base, rows, sources, system)
    write_text(folder / MODELFILE, text)
    with tensors.writing(folder / BASE, name) as writer:
        write_metadata(writer, base)
        storage = tensors.add_model(writer, base)
    with tensors.writing(folder / ADAPTER, name) as writer:
        tensors.add_adapter(writer, base, lora)
    notices += [
        f"{BASE} ({_size(folder / BASE)}) holds {storage}.",
        f"{ADAPTER} ({_size(folder / ADAPTER)}) holds the adapter in float32, with no rounding.",
    ]
    if merge:
        dtype, loss = rounding_of(base, lora)
        with tensors.writing(folder / MERGED, name) as writer:
            write_metadata(writer, base)
            tensors.add_model(writer, base, lora, dtype)
        notices.append(
            f"{MERGED} ({_size(folder / MERGED)}), which the Modelfile names, is the two in one. The matrices that the "
            f"adapter changes are in {dtype}, whose rounding is {loss:.2%} of that change. Do not quantize it again."
        )
    elif not version:
        notices.append("Ollama 0.34.1 and later take no adapter apart. For those, export with --merge.")
    return notices


def _size(file: Path) -> str:
    size = file.stat().st_size
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
