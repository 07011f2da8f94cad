"""Servers of a test's own, on loopback, which it may stop and start."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx
from websockets.sync.client import connect

from tests.console import follow, free_port, wait_for

BIN = Path(os.environ.get("TEST_SERVICES_BIN", ""))


class Service:
    user = None

    def __init__(self, parent=None):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="memoryconsole-service-", dir=parent))
        self.options = {
            "user": self.user,
            "cwd": self.folder,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.STDOUT,
        }

    def start(self):
        self.process = subprocess.Popen(self.command, **self.options)
        wait_for(lambda: subprocess.run(self.probe, **self.options).returncode == 0)
        return self

    def stop(self):
        self.process.send_signal(self.crash)
        self.process.wait(60)

    __enter__ = start

    def __exit__(self, *problem):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Service):
    user = "nobody" if os.geteuid() == 0 else None
    crash = signal.SIGQUIT  # With no checkpoint, so that the next start must recover.

    def __init__(self, parent=None):
        super().__init__(parent)
        shutil.chown(self.folder, self.user or os.geteuid())
        subprocess.run([BIN / "initdb", "data", "-Upostgres", "-Atrust", "-EUTF8", "-N"], check=True, **self.options)
        self.command = [BIN / "postgres", "-Ddata", "-h127.0.0.1", f"-p{self.port}", "-k", ""]
        self.probe = [BIN / "pg_isready", "-h127.0.0.1", f"-p{self.port}", "-Upostgres"]
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"


class Redis(Service):
    crash = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self.command = [BIN / "redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.probe = [BIN / "redis-cli", "-p", str(self.port), "ping"]
        self.url = f"redis://127.0.0.1:{self.port}/0"


def signed_in(console, *user):
    """An HTTP client with a browser's cookies."""
    client = httpx.Client(base_url=console.url, timeout=60)
    follow(console.sign_in_link(*user), client)
    return client


def socket(console, client, path="/ws/live/", origin=None):
    cookie = {"Cookie": f"sessionid={client.cookies['sessionid']}"}
    url = console.url.replace("http", "ws") + path
    return connect(url, origin=origin or console.url, additional_headers=cookie, proxy=None, open_timeout=60)


def metric(console, name):
    found = re.search(rf"^{re.escape(name)} (\S+)", console.http.get("/metrics").text, re.MULTILINE)
    return float(found[1]) if found else 0
