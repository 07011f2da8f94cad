"""What each way in costs beside the native API, and how Engram's door answers a recording of the real Engram."""

import argparse
import json
import random
import socket
import statistics
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.console import Console, chat
from tests.gateways.host import Host, run

THINGS = "backup invoice garden bicycle server holiday recipe dentist mortgage laptop concert puppy kitchen".split()  # noqa: SIM905
PLACES = "Lisbon Oslo Ghent Kyoto Quito Turin Perth Accra Tartu Leeds".split()  # noqa: SIM905
ACTS = ["moved", "paid for", "cancelled", "repaired", "booked", "sold", "planned", "insured"]
WARM_UP = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2000, help="memories in each of the two scopes")
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--exchanges", type=Path, help="check against this recording instead: JSON Lines, in order")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Console(Path(folder) / "data") as console:
        key = console.run("key", "create", "bench", "--role", "gateway", "--agent", "main").stdout.strip()
        if options.exchanges:
            replay(f"{console.url}/engram/{key}", options.exchanges)
        else:
            measure(console, key, options.size, options.calls)


def measure(console, key, size, calls):
    pick = random.Random(7).choice
    texts = [f"We {pick(ACTS)} the {pick(THINGS)} in {pick(PLACES)}, ticket {number}." for number in range(size)]
    for session_id in ("s1", "agent:main:telegram:direct:ana"):  # The same texts for the key and for Ana.
        rows = [{"session_id": session_id, "title": "Note", "content": text, "project": "home"} for text in texts]
        console.http.post(f"/engram/{key}/import", json={"observations": rows}).raise_for_status()
    console.settle(3600)
    wire = HTTPConnection(console.url.removeprefix("http://"))
    wire.connect()
    wire.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def timed(path, body=None, **headers):
        headers |= {"Authorization": f"Bearer {key}", "Content-Type": "application/json", "Accept": "*/*"}
        started = time.perf_counter()
        wire.request("POST" if body else "GET", path, body and json.dumps(body).encode(), headers)
        answer = wire.getresponse().read()
        elapsed = (time.perf_counter() - started) * 1000
        assert b"ticket" in answer or b"outcome" in answer, answer
        return elapsed

    def mcp(query):
        call = {"name": "memory_search", "arguments": {"query": query}}
        return timed("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})

    with Host(console.folder.with_name("openclaw"), url=console.url, key=key) as host:
        where = chat(session_key="agent:main:main")
        history = [{"role": role, "content": texts[0]} for role in ("user", "assistant")] * 10

        def plugin(query):
            return host.call("timed", "before_prompt_build", {"prompt": query, "messages": history}, run("ana"))

        ways = {
            "Native search": lambda query: timed("/api/v1/search", {"chat": where, "query": query}),
            "Engram search": lambda query: timed(f"/engram/{key}/search?q={quote(query)}"),
            "Engram search in a project": lambda query: timed(f"/engram/{key}/search?q={quote(query)}&project=home"),
            "MCP search": mcp,
        }
        compare(ways, calls, lambda: f"the {pick(THINGS)} in {pick(PLACES)}", header=True)
        ways = {
            "Native turn": lambda query: timed("/api/v1/turns", {"chat": where, "text": query}),
            "Turn through the plugin": plugin,
        }
        compare(ways, calls, lambda: f"What did we decide about the {pick(THINGS)} in {pick(PLACES)}?")
        assert host.call("warnings") == []


def compare(ways, calls, question, header=False):
    """Asks each question in every way, in a new order each time. The first way is the baseline."""
    times, shuffle = {name: [] for name in ways}, random.Random(1).sample
    for _ in range(WARM_UP + calls):
        query = question()
        for name in shuffle(list(ways), len(ways)):
            times[name].append(ways[name](query))
    if header:
        print("| Call | p50 ms | p95 ms | Added at p50 | Added at p95 |\n|---|---|---|---|---|")
    cuts = {name: statistics.quantiles(each[WARM_UP:], n=20) for name, each in times.items()}
    base = next(iter(cuts.values()))
    for name, cut in cuts.items():
        added = " | " if cut is base else f"{cut[9] - base[9]:+.1f} | {cut[18] - base[18]:+.1f}"
        print(f"| {name} | {cut[9]:.1f} | {cut[18]:.1f} | {added} |")


def replay(url, recording):
    exchanges, faults = [json.loads(line) for line in recording.read_text().splitlines()], []
    for each in exchanges:
        response = httpx.request(each["method"], url + each["path"], json=each["body"], timeout=120)
        if response.status_code != each["status"] or (lacking := missing(each["response"], response.json())):
            fault = f"status {response.status_code}" if response.status_code != each["status"] else f"lacks {lacking}"
            faults.append(f"{each['method']} {each['path']}: {fault}")
    print("| Exchanges | Same status and at least the same fields |\n|---|---|")
    print(f"| {len(exchanges)} | {len(exchanges) - len(faults)} |", *faults, sep="\n")


def missing(recorded, answer, place=""):
    """The fields of `recorded` that `answer` lacks. Each recorded row needs some row with all of its fields."""
    if isinstance(recorded, dict) and isinstance(answer, dict):
        lacking = [f"{place}.{name}" for name in recorded.keys() - answer.keys()]
        shared = recorded.keys() & answer.keys()
        return lacking + [each for name in shared for each in missing(recorded[name], answer[name], f"{place}.{name}")]
    if isinstance(recorded, list) and isinstance(answer, list) and answer:
        return [each for row in recorded for each in min((missing(row, ours, place) for ours in answer), key=len)]
    return [place or "everything"] if recorded and (answer == [] or type(recorded) is not type(answer)) else []
