"""A real console, run through its command, for tests and benchmarks."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

from tests import databases

COMMAND = str(Path(sys.executable).with_name("memoryconsole"))
NO_MODEL = Path(__file__).parent  # As EMBEDDING_MODEL, for a server that should start quickly and needs none.

_claims = []


def free_port():
    """A port that stays free, also while its server restarts.

    The system gives out none this low by itself, and other test processes see the claim on its UDP twin.
    """
    for _ in range(100):
        address, claim = ("127.0.0.1", 12_000 + secrets.randbelow(12_000)), socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError), socket.socket() as probe:
            claim.bind(address)
            probe.bind(address)
            _claims.append(claim)
            return address[1]
        claim.close()
    raise AssertionError("no loopback port is free")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def chat(person="ana", session="s1", agent="main", **fields):
    """A person's direct chat on Telegram, unless `fields` say otherwise."""
    key = f"agent:{agent}:telegram:direct:{person}:thread:{session}"
    return {"agent": agent, "session_key": key, "provider": "telegram", "chat_id": person, "sender_id": person} | fields


def group(chat_id="ops", person="ana", agent="main", **fields):
    key = f"agent:{agent}:telegram:group:{chat_id}"
    return chat(person, agent=agent, session_key=key, chat_id=chat_id) | fields


def follow(link, client):
    """Open a sign-in link with an httpx client, and press its button."""
    form = {"csrfmiddlewaretoken": client.get(link).cookies["csrftoken"]}
    entered = client.post(link, data=form, headers={"Referer": link}, follow_redirects=False)
    assert entered.status_code == 302, entered.text
    return entered


class Api:
    """The HTTP API, as a gateway with an admin key calls it. `send(method, path, body)` gives a response."""

    def __init__(self, send):
        self.send = send

    def call(self, path, body=None, method="POST"):
        response = self.send(method, f"/api/v1{path}", body)
        assert response.status_code == 200, response.content
        return response.json()

    def turn(self, text, where=None, **fields):
        return self.call("/turns", {"chat": where or chat(), "text": text} | fields)

    def reply(self, text, turn_id, where=None, **fields):
        return self.call("/replies", {"chat": where or chat(), "text": text, "turn_id": turn_id} | fields)["id"]

    def tell(self, text, where=None, **fields):
        """Store a message without recall, and give its id."""
        body = {"chat": where or chat(), "text": text, "message_id": os.urandom(8).hex()}
        return self.call("/messages", body | fields)["id"]

    def save(self, content, where=None, **fields):
        body = {"chat": where or chat(), "type": "decision", "title": "", "content": content}
        return self.call("/memories", body | fields)["id"]

    def search(self, query, where=None, **fields):
        return self.call("/search", {"chat": where or chat(), "query": query} | fields)["results"]

    def get(self, memory_id, where=None):
        """The memory, or None if this chat may not see it."""
        response = self.send("POST", "/api/v1/memories/get", {"chat": where or chat(), "id": memory_id})
        assert response.status_code in (200, 404), response.content
        return response.json() if response.status_code == 200 else None

    def policy(self, agent="main", **changes):
        return self.call(f"/agents/{agent}/policy", changes, "PATCH")

    def record(self, turn):
        return self.call(f"/turns/{turn['id']}", method="GET")


class Console:
    """A data folder, its commands and its server. Keyword arguments become MEMORYCONSOLE_ variables."""

    def __init__(self, folder, **settings):
        self.folder, self.process, self.key = Path(folder), None, None
        settings = settings if "DATABASE_URL" in settings else databases.settings_for(self.folder) | settings
        self.log = self.folder.with_name(f"{self.folder.name}.log")
        self.url = f"http://127.0.0.1:{free_port()}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("MEMORYCONSOLE_")}
        self.env |= {f"MEMORYCONSOLE_{name}": str(value) for name, value in {"DATA_DIR": folder, **settings}.items()}

    def run(self, *arguments, check=True):
        done = subprocess.run([COMMAND, *map(str, arguments)], env=self.env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def start(self, *arguments):
        self.key = self.key or self.run("key", "create", "tests", "--role", "admin").stdout.strip()
        with self.log.open("a") as log:
            command = [COMMAND, "serve", "--port", self.url.rpartition(":")[2], *arguments]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.key}"}, timeout=120)
        self.api = Api(lambda method, path, body: self.http.request(method, path, json=body))
        wait_for(self.health)
        return self

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.wait(60)

    def __enter__(self):
        return self if self.process and self.process.poll() is None else self.start()

    def __exit__(self, *problem):
        self.stop()

    def health(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/healthz").json()
        except httpx.TransportError:
            return None

    def settle(self, seconds=120):
        """Wait until everything stored is embedded."""
        wait_for(lambda: (h := self.health())["semantic"] != "loading" and not h["pending_embeddings"], seconds)

    def sign_in_link(self, *user):
        return self.url + re.search(r"/sign-in/\S+", self.run("login", *user).stdout)[0]
