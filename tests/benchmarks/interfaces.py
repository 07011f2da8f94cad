"""Each call through each interface, on a small and a large store with every message in one scope."""

import argparse
import json
import random
import sqlite3
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

import numpy as np

from tests.benchmarks import evaluation, speed
from tests.production.services import signed_in, socket

CHAT = evaluation.owner("main", f"interfaces-{time.time_ns()}")


def owners_key(console):
    """A key that is tied to a person, and so sees the whole store."""
    key = console.run("key", "create", "owner", "--role", "gateway", "--agent", "main").stdout.strip()
    with closing(sqlite3.connect(console.folder / "memory.sqlite3", timeout=30)) as db, db:
        [(agent, number)] = db.execute(
            "SELECT a.id, max(k.id) FROM policies_agent a, memoryconsole_apikey k WHERE a.name = 'main'"
        )
        links = [(agent, identity, uuid.UUID(int=number).hex) for identity in (f"key#{number}", f"sms:{number}")]
        db.executemany("INSERT INTO policies_personlink (agent_id, identity, circle) VALUES (?, ?, ?)", links)
    return key


def calls(store, playground, cookie):
    """By name, functions of a question."""
    console, dice = store.console, random.Random(0)
    key, wire = owners_key(console), HTTPConnection(console.url.removeprefix("http://"), timeout=300)
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json", "Cookie": cookie, "Accept": "*/*"}
    turns = []

    def ask(path, body=None):
        wire.request("POST" if body else "GET", path, body and json.dumps(body).encode(), headers)
        response = wire.getresponse()
        answer = response.read()
        assert response.status in (200, 201) and b'"isError":true' not in answer, (path, answer[:300])

    def native(path, **body):
        ask(f"/api/v1/{path}", {"chat": CHAT} | body)

    def turn(question):
        turns.append(uuid.uuid4().hex)
        native("turns", text=question, turn_id=turns[-1])

    def mcp(tool, **arguments):
        ask(
            "/mcp",
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
        )

    def say(question, **setup):
        playground.send(json.dumps({"action": "say", "text": question, "session": "one"} | setup))
        while 'aria-busy="false"' not in (frame := playground.recv(300)):
            assert 'id="notice" class' not in frame, frame

    def some():
        return dice.randint(1, store.size)

    def word(question):
        return quote(max(question.rstrip("?").split(), key=len))

    engram = f"/engram/{key}"
    note = {"type": "decision", "title": "A note"}
    said = {"type": "conversation", "title": "Said", "session_id": "s", "topic_key": "latest"}
    return {
        "HTTP: turn": turn,
        "HTTP: turn of 2,000 characters": lambda text: turn(store.pasted(text)),
        "HTTP: reply": lambda text: native("replies", text=text[::-1], turn_id=turns.pop()),
        "HTTP: search": lambda text: native("search", query=text),
        "HTTP: get": lambda text: native("memories/get", id=some()),
        "HTTP: save under a topic key": lambda text: native("memories", **note, content=text, topic_key=text[:6]),
        "HTTP: health": lambda text: ask("/healthz"),
        "Engram: search": lambda text: ask(f"{engram}/search?q={quote(text)}"),
        "Engram: search in a project": lambda text: ask(f"{engram}/search?q={quote(text)}&project=home"),
        "Engram: save": lambda text: ask(f"{engram}/observations", note | {"session_id": "s", "content": text}),
        "Engram: save under a topic key": lambda text: ask(f"{engram}/observations", {**said, "content": text}),
        "Engram: timeline": lambda text: ask(f"{engram}/timeline?observation_id={some()}"),
        "Engram: context": lambda text: ask(f"{engram}/context"),
        "Engram: context of a project": lambda text: ask(f"{engram}/context?project=home"),
        "Engram: stats": lambda text: ask(f"{engram}/stats"),
        "MCP: search": lambda text: mcp("memory_search", query=text),
        "MCP: search for a type": lambda text: mcp("memory_search", query=text, type="bugfix"),
        "MCP: get": lambda text: mcp("memory_get", id=some()),
        "MCP: context": lambda text: mcp("memory_context"),
        "Websocket: a turn of the demo": say,
        "Websocket: a turn, posing as a chat": lambda text: say(text, agent="main", chat=1),
        "Page: memories": lambda text: ask("/memories/"),
        "Page: memories with a word": lambda text: ask(f"/memories/?q={word(text)}"),
        "Page: a memory": lambda text: ask(f"/memories/{some()}/"),
        "Page: sessions": lambda text: ask("/sessions/"),
        "Page: a session": lambda text: ask(f"/sessions/{some() // speed.SESSION or 1}/"),
        "Page: the search box": lambda text: ask(f"/find/?q={word(text)}"),
        "Page: an agent": lambda text: ask("/agents/main/"),
        "Page: agents": lambda text: ask("/agents/"),
        "Page: overview": lambda text: ask("/overview/"),
    }


def measure(store, count):
    with store.console.start("--demo") as console:
        console.settle(600)
        evaluation.one_owner(console.api, "main", mode="escalate")
        browser = signed_in(console)
        browser.get("/playground/").raise_for_status()
        with socket(console, browser, "/ws/playground/") as playground:
            named = calls(store, playground, f"sessionid={browser.cookies['sessionid']}")
            times = {
                name: speed.timed(call, store.asked(n, count + 2))[2:] for n, (name, call) in enumerate(named.items())
            }
    return {name: "{:.0f} / {:.0f}".format(*np.percentile(each, [50, 95])) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20)
    speed.on_each_store(parser, [1000, 1_000_000], lambda store, options: measure(store, options.calls))
