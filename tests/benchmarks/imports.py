"""How fast `memoryconsole import` is, how much memory it takes, and what it costs a running server's turns."""

import argparse
import itertools
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from tests.console import COMMAND, Console, chat

COMMON = "the I to and a you it that is of for my in we so with on have this be what was about do just how"
SYLLABLES = [c + v for c in "bcdfghklmnprstvw" for v in ("a", "e", "i", "o", "u", "an", "er")]


def write(path, *, megabytes, words, sessions, at_once):
    """People's direct chats, `at_once` of them interleaved, in made-up words with a natural spread. Gives the count."""
    rng, common = random.Random(7), COMMON.split()
    vocabulary = ["".join(rng.choices(SYLLABLES, k=rng.randint(2, 3))) for _ in range(30_000)]
    stream = rng.choices(vocabulary, cum_weights=list(itertools.accumulate(1 / n for n in range(10, 30_010))), k=10**6)
    stream = [rng.choice(common) if rng.random() < 0.5 else word for word in stream]
    start, count, size = datetime(2025, 1, 1, tzinfo=UTC), 0, megabytes * 10**6
    with path.open("wb") as file:
        while (written := file.tell()) < size:
            session = int(written / size * (sessions - at_once)) + rng.randrange(at_once)
            person = str(10_000 + session // 4)
            where = chat(person, session)
            for role in ("user", "assistant"):
                first, count = rng.randrange(len(stream) - 2 * words), count + 1
                text = " ".join(stream[first : first + rng.randint(words // 2, words * 3 // 2)]).capitalize() + "."
                line = where | {"id": f"m{count}", "role": role, "at": start + timedelta(seconds=count), "text": text}
                file.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
    return count


def measure(console, *arguments, meanwhile=lambda: time.sleep(0.05)):
    """Seconds, CPU seconds and peak megabytes of one command and its second process, start-up included."""
    started, peaks = time.monotonic(), {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([COMMAND, *map(str, arguments)], env=console.env, **quiet)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(OSError, TypeError):  # It has just ended, or this is not Linux and there is no second process.
            for pid in [process.pid, *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]:
                peaks[pid] = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        meanwhile()
    assert ended[1] == 0, f"{arguments} failed"
    return (
        time.monotonic() - started,
        ended[2].ru_utime + ended[2].ru_stime,
        max(sum(peaks.values()), ended[2].ru_maxrss) / 1024,
    )


def row(name, count, path, seconds, cpu, megabytes):
    figures = f"{seconds:.1f} | {count / seconds:,.0f} | {count / cpu:,.0f} | {megabytes:.0f}"
    print(f"| {name} | {count:,} | {path.stat().st_size / 10**6:,.0f} | {figures} |", flush=True)


def turns_during(console, *arguments):
    """Milliseconds of each turn, with the server idle and then while the command runs."""
    times = []

    def turn():
        started = time.monotonic()
        console.api.turn(f"Message number {len(times)}")
        times.append((time.monotonic() - started) * 1000)
        time.sleep(0.02)

    with console:
        console.settle()
        for _ in range(100):
            turn()
        measure(console, *arguments, meanwhile=turn)
    return times[:100], times[100:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=60, help="of short chat messages")
    parser.add_argument("--large", type=int, default=1000, help="megabytes in the large file; 0 leaves it out")
    parser.add_argument("--large-words", type=int, default=300, help="in each of its messages, on average")
    options = parser.parse_args()
    print("| Run | Messages | File (MB) | Seconds | Messages a second | Per CPU second | Peak memory (MB) |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        path, copy = Path(scratch, "messages.jsonl"), Path(scratch, "export.jsonl")
        load = ("import", path, "--no-embed")

        def fresh(name):
            console = Console(Path(scratch, name))
            console.run("export")
            return console

        count = write(path, megabytes=options.megabytes, words=22, sessions=5000, at_once=20)
        row("5,000 sessions, 20 at a time", count, path, *measure(console := fresh("first"), *load))
        row("The same file again", count, path, *measure(console, *load))
        row("Export", count, copy, *measure(console, "export", "-o", copy))
        row("Import of that export", count, copy, *measure(fresh("restored"), "import", copy, "--no-embed"))
        idle, busy = turns_during(fresh("serving"), *load)
        count = write(path, megabytes=options.megabytes, words=22, sessions=5000, at_once=5000)
        row("5,000 sessions, all interleaved", count, path, *measure(fresh("mixed"), *load))
        if options.large:
            count = write(path, megabytes=options.large, words=options.large_words, sessions=100_000, at_once=20)
            row("Large file, 100,000 sessions", count, path, *measure(fresh("large"), *load))
    print("\n| A server's turns (ms) | Turns | Median | 95th percentile | Slowest |\n|---|--:|--:|--:|--:|")
    for name, times in (("Idle", idle), ("During an import", busy)):
        cuts = statistics.quantiles(times, n=20, method="inclusive")
        print(f"| {name} | {len(times)} | {cuts[9]:.0f} | {cuts[18]:.0f} | {max(times):.0f} |")
