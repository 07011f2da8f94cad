"""A real llama.cpp server with a very small chat model. Import the fixture where it is needed."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from recall.llm import Endpoint
from tests.console import free_port, wait_for

FOLDER = os.environ.get("LLAMA_TEST_PATH")


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Its endpoint. It always takes the likeliest token, and stops after 48 unless a request says otherwise."""
    if not FOLDER:
        pytest.skip('Needs llama.cpp and a model. Install them, with micromamba, by: eval "$(.ci/llama)"')
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "server.log"
    command = [Path(FOLDER, "env/bin/llama-server"), "--model", Path(FOLDER, "model.gguf"), "--host", "127.0.0.1"]
    command += f"--port {port} --alias small --jinja --temp 0 --predict 48 --ctx-size 4096 --threads 1".split()

    def ready():
        assert server.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            wait_for(ready)
            yield Endpoint(f"http://127.0.0.1:{port}/v1", "small")
        finally:
            server.kill()
