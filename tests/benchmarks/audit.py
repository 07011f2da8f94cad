"""The audit desk on a million turns: its pages, a full export, and erasing a person while turns go on."""

import argparse
import os
import subprocess
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from tests.benchmarks import crowd, evaluation
from tests.console import Console, chat, follow

PERSON = "agent=main&person=telegram:100001"  # One of the busiest.
LEAVER = "leaver77"
EXPOSURE = "Who was given their words"  # The part of a person's page that htmx loads later.


def build(turns, messages):
    from recall.models import Review

    crowd.build(turns=turns, chats=max(turns // 20, 100), entries=max(turns // 100, 20), messages=messages)
    verdicts = Review.Verdict.values
    crowd.insert(Review, [{"turn_id": n, "verdict": verdicts[n % 5]} for n in range(1, turns, 201)], author="sam")


def pages(turns):
    return {
        "Turns": "/turns/",
        "Turns, page 100": "/turns/?page=100",
        "Turns of an agent with a rare outcome": "/turns/?agent=main&outcome=unavailable",
        "Turns, filters that nothing matches": "/turns/?agent=main&outcome=none&reason=paused",
        "Turns of a busy person": f"/turns/?{PERSON}",
        "Turns of a busy chat, none matching": "/turns/?chat=1&shadow=1",
        "Turns by lane": "/turns/?lane=deep",
        "Turns by a rare lane": "/turns/?lane=trigger",
        "Turns by a name that nobody has": "/turns/?who=nobody",
        "Turns by verdict": "/turns/?verdict=missed",
        "Turns by memory": "/turns/?memory=1",
        "Turns by a rare word": "/turns/?q=orchardferry",
        "Turns by the commonest word": "/turns/?q=invoice",
        "A turn": f"/turns/{turns}/",
        "Why not, by words": f"/turns/{turns}/?why=garden",
        "Sessions": "/sessions/",
        "Sessions by name": "/sessions/?q=nobody",
        "A long transcript": "/sessions/1/",
        "Memories": "/memories/",
        "Trusted notes": "/memories/?agent=main&kind=trusted",
        "Memories by the commonest word": "/memories/?q=invoice",
        "A much recalled memory": "/memories/1/",
        "People": "/people/",
        "People by a name that nobody has": "/people/?q=nobody",
        "A busy person": f"/people/person/?{PERSON}",
        EXPOSURE: f"/people/person/?{PERSON}",
        "Review queue": "/reviews/",
        "Reviews with a verdict": "/reviews/?verdict=helpful",
        "Search box, an id": "/find/?q=100001",
        "Search box, the commonest word": "/find/?q=invoice",
        "Erasures": "/erasures/",
        "An erasure's count, 1,000 messages": f"/erasures/new/?agent=main&person=telegram:{LEAVER}",
    }


def timed(call):
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def resident_mb(console):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(console.process.pid)])) / 1024


def export(console, browser):
    """The client stalls at first, as on a slow line."""
    before = peak = resident_mb(console)
    started, size, lines, looked = time.perf_counter(), 0, 0, 0
    with browser.stream("GET", "/turns/export.jsonl") as response:
        time.sleep(5)
        for piece in response.iter_bytes():
            size, lines = size + len(piece), lines + piece.count(b"\n")
            if size - looked > 5e6 or not looked:
                peak, looked = max(peak, resident_mb(console)), size
    seconds = time.perf_counter() - started - 5
    return f"{lines:,} turns, {size / 1e6:.0f} MB in {seconds:.0f} s; the server grew by {peak - before:.0f} MB"


def erase(console):
    done, waits = threading.Event(), []

    def keep_talking():
        while not done.wait(0.02):
            waits.append(timed(lambda: console.api.turn("What did I say about the garden?", chat("100002"))))

    (other := threading.Thread(target=keep_talking)).start()
    ms = timed(lambda: console.api.call("/erasures", {"agent": "main", "person": f"telegram:{LEAVER}"}))
    done.set()
    other.join()
    meanwhile = f"{len(waits)} turns meanwhile, p95 {np.percentile(waits, 95):.0f} ms, longest {max(waits):.0f} ms"
    return f"{ms / 1000:.1f} s; {meanwhile}"


def leaver(console):
    """500 turns with their replies, half of them questions about earlier ones."""
    allowed = console.api.call("/agents/main/policy", method="GET")["allowed_chat_ids"]
    console.api.policy(allowed_chat_ids=[*allowed, LEAVER])
    for n in range(500):
        where = chat(LEAVER, f"s{n // 20}")
        text = f"What did I say about the quokkaword{n // 4 * 2}?" if n % 2 else f"My quokkaword{n} is in the garden."
        console.api.turn(text, where, turn_id=str(n))
        console.api.reply(f"About quokkaword{n}: I have noted that.", str(n), where)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--messages", type=int, default=100_000, help="how many of the turns keep their text")
    parser.add_argument("--runs", type=int, default=20, help="requests for each page")
    options = parser.parse_args()
    evaluation.use_django()
    from tests.audit.traces import in_files

    with tempfile.TemporaryDirectory() as scratch:
        # Without the model, no backlog of embeddings competes for the processor.
        console = Console(Path(scratch) / "data", EMBEDDING_MODEL=os.devnull)
        evaluation.inside(console, "audit.build", options.turns, options.messages)
        with console, httpx.Client(base_url=console.url, timeout=600) as browser:
            follow(console.sign_in_link(), browser)
            leaver(console)
            print(f"| With {options.turns:,} turns | p50 ms | p95 ms |\n|---|--:|--:|")
            for name, url in pages(options.turns).items():
                get = partial(browser.get, url, headers={"HX-Request": "true"} if name == EXPOSURE else {})
                times = [timed(lambda get=get: get().raise_for_status()) for _ in range(options.runs + 1)]
                print(f"| {name} | {np.median(times[1:]):.0f} | {np.percentile(times[1:], 95):.0f} |", flush=True)
            print(f"\n| Job | Result |\n|---|---|\n| Full export | {export(console, browser)} |")
            print(f"| Erasing a person with 1,000 messages | {erase(console)} |")
            print(f"| Files that still hold their words | {len(in_files(console.folder, 'quokkaword'))} |")
