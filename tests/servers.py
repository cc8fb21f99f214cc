"""Servers on loopback for the tests: real ones, and a scripted one that fails on demand."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, port, log, env=None):
    """A server's /v1 address, once it lists its models."""
    url = f"http://127.0.0.1:{port}/v1"
    with log.open("w") as file:
        process = psutil.Popen(list(map(str, command)), stdout=file, stderr=file, env=os.environ | (env or {}))
    try:
        for _ in range(1200):
            assert process.poll() is None, log.read_text()[-3000:]
            with suppress(OSError), DIRECT.open(f"{url}/models", timeout=10):
                break
            time.sleep(0.1)
        yield url
    finally:
        with suppress(psutil.Error):
            for own in [*process.children(recursive=True), process]:
                own.kill()
        process.wait()


def llama_server(log, *arguments):
    port = free_port()
    command = [program("llama-server"), "--host", "127.0.0.1", "--port", port, "--threads", 1, "--no-warmup"]
    return running([*command, *arguments], port, log)


def mlx_server(log, *arguments):
    port = free_port()
    (hub := log.with_name("hub")).mkdir(exist_ok=True)
    command = [sys.executable, "-m", "mlx_lm", "server", "--host", "127.0.0.1", "--port", port, *arguments]
    return running(command, port, log, {"HF_HUB_CACHE": str(hub), "HF_HUB_OFFLINE": "1"})


@contextmanager
def ollama(home):
    """The address, and a function that runs `ollama` with arguments. Nothing is pulled."""
    port = free_port()
    env = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    env["OLLAMA_NO_CLOUD"] = "1"

    def command(*arguments):
        words = [program("ollama"), *map(str, arguments)]
        done = subprocess.run(words, env=os.environ | env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr[-2000:] + (home / "log").read_text()[-3000:]
        return done.stdout

    with running([program("ollama"), "serve"], port, home / "log", env) as url:
        yield url, command


def completion(text, body, finish="stop", context=10**9, **message):
    """A reply that counts a word as a token."""
    read = min(sum(len(turn["content"].split()) for turn in body["messages"]), context)
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": read, "completion_tokens": len((text or "").split())}
    return 200, {"model": body["model"], "choices": [choice], "usage": usage}


class Scripted(ThreadingHTTPServer):
    """`reply(body)` gives a status and JSON, or bytes. By default it repeats the last line of the prompt."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply = lambda body: completion(body["messages"][-1]["content"].splitlines()[-1], body)
        self.pages = {"/v1/models": {"data": [{"id": "m", "created": 1}]}}
        self.bodies, self.headers = [], []

    def asked(self, word):
        """The requests for whole answers whose prompt has the word."""
        return [body for body in self.bodies if word in str(body["messages"]) and body.get("max_tokens") != 1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path)
        self._send(200 if page else 404, page or {})

    def do_POST(self):
        self.server.bodies.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._send(*self.server.reply(body))

    def _send(self, status, content, headers=None):
        self.server.headers.append(dict(self.headers))
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data), "Retry-After-Ms": 1}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(data)

    def log_message(self, *_):
        pass
