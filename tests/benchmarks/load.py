"""Turns a second from many clients, alone and beside an import, an erasure and live pages.

It runs on PostgreSQL, with --processes servers, after `eval "$(.ci/services)"`. The messages are made up, and those
stored beforehand get made-up vectors; what arrives during the run is embedded by the model.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import orjson
from websockets.asyncio.client import connect

from tests import databases
from tests.benchmarks import evaluation, imports
from tests.console import COMMAND, Console, chat
from tests.production.services import metric, signed_in


class Connection:
    """HTTP by hand, since a library's client would take a good part of the cores that the server needs."""

    def __init__(self, console, header=None):
        self.port, self.streams = int(console.url.rpartition(":")[2]), None
        self.head = f"Host: 127.0.0.1\r\n{header or f'Authorization: Bearer {console.key}'}\r\n"

    async def ask(self, line, body=None):
        reader, writer = self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        data = orjson.dumps(body) if body else b""
        writer.write(f"{line} HTTP/1.1\r\n{self.head}Content-Length: {len(data)}\r\n\r\n".encode() + data)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        return int(head[9:12])


class Run:
    def __init__(self, consoles, lines, options):
        self.consoles, self.lines, self.options = consoles, lines, options
        self.times, self.statuses, self.memory, self.notes = [], Counter(), [], []

    async def client(self, number, until):
        """One turn in four asks about the past. Each is sent as soon as the last is answered."""
        dice, connection = random.Random(f"{number} {until}"), Connection(self.consoles[number % len(self.consoles)])
        while (started := time.monotonic()) < until:
            line = dice.choice(self.lines)
            words = line["text"].rstrip(".").split()
            text = " ".join(dice.sample(words, len(words) // 2 + 1))
            text = f"What did I say about {' '.join(words[-4:])}?" if dice.random() < 0.25 else text
            body = {"chat": chat(line["sender_id"], "today"), "text": text}
            self.statuses[await connection.ask("POST /api/v1/turns", body)] += 1
            self.times.append(time.monotonic() - started)

    async def watch_memory(self):
        while True:
            await asyncio.sleep(1)
            pages = (int(Path(f"/proc/{each.process.pid}/statm").read_text().split()[1]) for each in self.consoles)
            self.memory.append(max(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20)

    async def live_page(self, console, cookie):
        connection = Connection(console, f"Cookie: {cookie}\r\nHX-Request: true\r\nHX-Target: rows")
        url, headers = console.url.replace("http", "ws") + "/ws/live/", {"Cookie": cookie}
        async with connect(url, origin=console.url, additional_headers=headers, proxy=None, open_timeout=60) as socket:
            async for _ in socket:
                self.statuses[await connection.ask("GET /turns/?live=1")] += 1

    async def chores(self, file, person):
        """An import, and an erasure while it runs."""
        started, console = time.monotonic(), self.consoles[0]
        importer = await asyncio.create_subprocess_exec(
            COMMAND, "import", file, "--no-embed", env=console.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        await asyncio.sleep(5)
        asked = time.monotonic()
        self.statuses[await Connection(console).ask("POST /api/v1/erasures", {"agent": "main", "person": person})] += 1
        self.notes.append(f"the erasure took {time.monotonic() - asked:.1f} s")
        self.statuses[200 if await importer.wait() == 0 else "import failed"] += 1
        self.notes.append(f"the import {time.monotonic() - started:.0f} s")

    async def measure(self, name, clients, seconds, *, beside=(), chores=None):
        watchers = [asyncio.ensure_future(each) for each in (self.watch_memory(), *beside)]
        cpu, until = self.cpu(), time.monotonic() + seconds
        await asyncio.gather(*(self.client(n, until) for n in range(clients)), *([chores] if chores else []))
        for watcher in watchers:
            assert not watcher.done(), watcher.exception()
            watcher.cancel()
        p50, p95, worst = np.percentile(self.times, [50, 95, 100]) * 1000
        errors = {status: count for status, count in self.statuses.items() if status != 200} or 0
        memory = " → ".join(f"{part[-1]:.0f}" for part in np.array_split(self.memory, 4))
        cells = [name, f"{len(self.times) / seconds:.0f}", *(f"{ms:.0f}" for ms in (p50, p95, worst)), errors, memory]
        cells += [f"{(self.cpu() - cpu) / len(self.times) * 1000:.1f}", self.consoles[0].health()["pending_embeddings"]]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        if self.notes:
            print(f"\nBeside the turns, {' and '.join(self.notes)}.")

    def cpu(self):
        return sum(metric(console, "process_cpu_seconds_total") for console in self.consoles)


def fill(console, file, messages, people):
    """Store messages of about so many people, and give a sample of them and a file with a fifth as many more."""
    imports.write(file, megabytes=messages * 1.3 * 330 / 10**6, words=22, sessions=int(people * 4.8), at_once=20)
    lines, more = file.read_text().splitlines(keepends=True), file.with_name("more.jsonl")
    file.write_text("".join(lines[:messages]))
    more.write_text("".join(lines[messages : messages * 6 // 5]))
    console.run("import", file, "--no-embed")
    evaluation.inside(console, "vectors.made_up")
    return [json.loads(line) for line in lines[: messages : messages // 20_000 + 1]], more


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--people", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=300, help="of each run with many clients; at least 5")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--pages", type=int, default=50)
    parser.add_argument("--processes", type=int, default=2 if databases.POSTGRES_URL else 1)
    parser.add_argument("--one-owner", action="store_true", help="every turn searches all the messages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        consoles = [Console(Path(scratch, "data")) for _ in range(options.processes)]
        lines, more = fill(consoles[0], Path(scratch, "messages.jsonl"), options.messages, options.people)
        for console in consoles:
            stack.enter_context(console).settle()
        consoles[0].api.policy(remember_across="all_private" if options.one_owner else "same_person")
        cookie = f"sessionid={signed_in(consoles[0]).cookies['sessionid']}"
        print(f"{'PostgreSQL' if databases.POSTGRES_URL else 'SQLite'}, {options.messages:,} messages, ", end="")
        print(f"{'one owner' if options.one_owner else 'many people'}, server processes: {options.processes}\n")
        print("| Run | Turns a second | p50 ms | p95 ms | Slowest | Errors | Memory by quarter (MB) ", end="")
        print("| Server CPU ms a turn | Left to embed |\n|---|--:|--:|--:|--:|--:|---|--:|--:|")
        asyncio.run(Run(consoles, lines, options).measure("One client", 1, min(options.seconds, 20)))
        many = f"{options.clients} clients"
        asyncio.run(Run(consoles, lines, options).measure(many, options.clients, options.seconds))
        run = Run(consoles, lines, options)
        pages = [run.live_page(each, cookie) for each in itertools.islice(itertools.cycle(consoles), options.pages)]
        chores = run.chores(more, f"telegram:{lines[0]['sender_id']}")
        name = f"{many}, an import, an erasure, {options.pages} live pages"
        asyncio.run(run.measure(name, options.clients, min(options.seconds, 60), beside=pages, chores=chores))
        assert not (logs := consoles[0].log.read_text()).count("ERROR"), logs
