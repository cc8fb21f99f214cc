import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.hub import locate
from harness.backends.protocol import Segment
from harness.errors import HarnessError


def locate_elsewhere(name, **environment):
    """The hub's client reads its settings on import, so it gets a process of its own."""
    code = f"from harness.backends.hub import locate; print(locate({name!r}).fetch_weights())"
    environment = os.environ | {"HF_HOME": str(Path("hf").resolve()), "HF_HUB_OFFLINE": "0"} | environment
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("status", "code", "remedy"), [(404, "RepoNotFound", "check its spelling"), (403, "GatedRepo", "accept its terms")]
)
def test_a_hub_that_refuses_gets_one_sentence(status, code, remedy):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = locate_elsewhere("someone/model", HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert remedy in done.stderr.splitlines()[-1]


def test_offline_a_cached_model_is_found_and_another_is_explained(tiny_model):
    repository = Path("hf/hub/models--someone--model")
    shutil.copytree(tiny_model, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    assert locate_elsewhere("someone/model", HF_HUB_OFFLINE="1").stdout.strip().endswith("a" * 40)
    assert "connect once" in locate_elsewhere("someone/other", HF_HUB_OFFLINE="1").stderr


def test_a_folder_is_known_by_its_contents(tiny_model):
    copy = shutil.copytree(tiny_model, "copy")
    before = locate(copy).revision(Path("cache"))
    assert before == locate(str(tiny_model)).revision(Path("cache"))
    weights = Path(copy, "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert locate(copy).revision(Path("cache")) != before


def test_pickled_weights_are_never_loaded(tiny_model):
    copy = Path(shutil.copytree(tiny_model, "copy"))
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(HarnessError, match="Only safetensors"):
        locate("copy").fetch_weights()


def test_a_model_is_quantized_once_and_a_damaged_copy_is_made_again(tiny_model):
    def load():
        with ModelHandle(str(tiny_model), select("mlx"), Path("cache")) as base:
            logits = base.model.advance([base.model.prefill(Segment([1, 2]))], [[3]]).tolist()
        return logits, next(Path("cache").rglob("model.safetensors"))

    expected, copy = load()
    made = copy.stat().st_mtime_ns
    assert load()[1].stat().st_mtime_ns == made
    copy.write_bytes(copy.read_bytes()[:-5000])
    assert load()[0] == expected


def test_rope_settings_saved_by_transformers_5_are_not_ignored(tiny_model):
    config = json.loads((tiny_model / "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": config.pop("rope_theta")}
    Path(shutil.copytree(tiny_model, "copy"), "config.json").write_text(json.dumps(config))
    with ModelHandle("copy", select("mlx"), Path("cache")) as base:
        assert base.model.network.layers[0].self_attn.rope.base == 50000


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"])
def test_a_model_file_cut_short_gets_a_sentence(cli, tiny_model, name):
    file = shutil.copytree(tiny_model, Path("model")) / name
    file.write_bytes(file.read_bytes()[:-20] if file.exists() else b"{")
    Path("rows.jsonl").write_text('{"prompt": "Hello."}')
    assert "model" in cli("generate", "rows.jsonl", "--model", "model", "--backend", "mlx", code=2).stderr
