"""How fast `memoryconsole import` is, how much memory it takes, and what it costs a running server's turns."""

import argparse
import itertools
import os
import random
import statistics
import subprocess
import tempfile
import time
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
    """Seconds, CPU seconds and peak megabytes of one command, start-up included."""
    started = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([COMMAND, *map(str, arguments)], env=console.env, **quiet)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        meanwhile()
    assert ended[1] == 0, f"{arguments} failed"
    return time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime, ended[2].ru_maxrss / 1024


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
    return {"Idle": times[:100], "During an import": times[100:]}


def fresh(scratch, name):
    console = Console(Path(scratch, name))
    console.run("export")
    return console


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=60, help="of short chat messages; 0 leaves them out")
    parser.add_argument("--large", type=int, default=1000, help="megabytes in the large file; 0 leaves it out")
    parser.add_argument("--large-words", type=int, default=300, help="in each of its messages, on average")
    options, turns = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        path, copy, console = Path(scratch, "messages.jsonl"), Path(scratch, "export.jsonl"), fresh(scratch, "first")
        load = ("import", path, "--no-embed")
        path.touch()
        start_up = measure(console, *load)
        print(f"Seconds include the command's start-up of {start_up[0]:.1f} s. Rates leave it out.\n")
        print("| Run | Messages | File (MB) | Seconds | Messages a second | Per CPU second | Peak memory (MB) |")
        print("|---|--:|--:|--:|--:|--:|--:|")

        def row(name, file, *command):
            seconds, cpu, megabytes = measure(*command)
            rates = f"{count / (seconds - start_up[0]):,.0f} | {count / (cpu - start_up[1]):,.0f}"
            size = file.stat().st_size / 10**6
            print(f"| {name} | {count:,} | {size:,.0f} | {seconds:.1f} | {rates} | {megabytes:.0f} |", flush=True)

        if options.megabytes:
            count = write(path, megabytes=options.megabytes, words=22, sessions=5000, at_once=20)
            row("5,000 sessions, 20 at a time", path, console, *load)
            row("The same file again", path, console, *load)
            row("Export", copy, console, "export", "-o", copy)
            row("Import of that export", copy, fresh(scratch, "restored"), "import", copy, "--no-embed")
            count = write(path, megabytes=options.megabytes, words=22, sessions=5000, at_once=5000)
            row("5,000 sessions, all interleaved", path, fresh(scratch, "mixed"), *load)
            write(path, megabytes=options.megabytes / 3, words=22, sessions=5000, at_once=20)
            turns = turns_during(fresh(scratch, "serving"), *load)
        if options.large:
            count = write(path, megabytes=options.large, words=options.large_words, sessions=100_000, at_once=20)
            row("Large file, 100,000 sessions", path, fresh(scratch, "large"), *load)
    if turns:
        print("\n| A server's turns (ms) | Turns | Median | 95th percentile | Slowest |\n|---|--:|--:|--:|--:|")
    for name, times in turns.items():
        cuts = statistics.quantiles(times, n=20, method="inclusive")
        print(f"| {name} | {len(times)} | {cuts[9]:.0f} | {cuts[18]:.0f} | {max(times):.0f} |")
