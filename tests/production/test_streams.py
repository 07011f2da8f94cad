"""The server with a stand-in application, which writes without end."""

import re
import socket
import subprocess
import sys

import pytest

from tests.console import Console, free_port

ENDLESS = """
import asyncio, os, sys
import django
os.environ["DJANGO_SETTINGS_MODULE"] = "memoryconsole.settings"
django.setup()
from memoryconsole.serving.server import Server

async def application(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200})
    for count in range(200):
        piece = {"type": "http.response.body", "body": bytes(2**20), "more_body": True}
        if (await asyncio.wait([asyncio.ensure_future(send(piece))], timeout=1))[1]:
            break
    print("wrote", count, flush=True)
    print((await receive())["type"], flush=True)

Server(application, "127.0.0.1", int(sys.argv[1]), lambda port: print("ready", flush=True)).run()
"""


@pytest.fixture
def server(tmp_path):
    port, env = free_port(), Console(tmp_path / "data", DATABASE_URL="").env
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS, str(port)], env=env, stdout=subprocess.PIPE, text=True
    ) as run:
        try:
            assert run.stdout.readline() == "ready\n"
            yield port, run.stdout
        finally:
            run.kill()


def test_a_stream_waits_for_its_reader_and_hears_the_hang_up(server):
    port, said = server
    with socket.create_connection(("127.0.0.1", port), timeout=60) as wire:
        wire.sendall(b"GET /v1/models HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert int(re.fullmatch(r"wrote (\d+)\n", said.readline())[1]) < 100
    assert said.readline() == "http.disconnect\n"
