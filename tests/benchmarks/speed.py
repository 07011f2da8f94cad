"""How fast a whole turn is over HTTP, with every message in one scope, beside two baselines."""

import argparse
import http.client
import json
import random
import re
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from tests.benchmarks import evaluation
from tests.console import Console

SESSION = 100  # Messages in each.
RUNS = 3


class Store:
    """LoCoMo's messages over and over, each with one random word more. They share the originals' vectors, jittered."""

    def __init__(self, folder, data, size):
        self.folder, self.size, self.data = folder, size, data
        self.originals = evaluation.read(data / "locomo" / "messages.jsonl")[:size]
        agents = {row["agent"] for row in self.originals}
        asked = [
            row["question"] for row in evaluation.read(data / "locomo" / "questions.jsonl") if row["agent"] in agents
        ]
        self.questions = random.Random(0).sample(asked, len(asked))
        self.console, self.import_rate = Console(folder / "data"), ""
        if not self.console.folder.exists():
            self._build()

    def texts(self):
        rng = random.Random(0)
        vocabulary = sorted({word for row in self.originals for word in re.findall(r"[a-z]{4,}", row["text"])})
        for number in range(self.size):
            yield f"{self.originals[number % len(self.originals)]['text']} {rng.choice(vocabulary)}"

    def _build(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        file, start = self.folder / "messages.jsonl", datetime(2022, 1, 1, tzinfo=UTC)
        with file.open("w") as lines:
            for number, text in enumerate(self.texts()):
                at = start + timedelta(days=700) * number / self.size
                row = evaluation.owner("main", f"s{number // SESSION}") | {
                    "id": str(number),
                    "at": at.isoformat(),
                    "text": text,
                }
                print(json.dumps(self.originals[number % len(self.originals)] | row), file=lines)
        self.console.run("key", "create", "first", "--role", "admin")  # So that migrating is not timed.
        seconds = timed(lambda _: self.console.run("import", file, "--no-embed"), [0])[0] / 1000
        self.import_rate = f"{self.size / seconds:,.0f}"
        file.unlink()
        self._give_vectors()

    def _give_vectors(self):
        from recall.search import embedding

        embedding.load()
        vectors, rng = np.array([_vector(row["text"]) for row in self.originals]), np.random.default_rng(0)
        with closing(sqlite3.connect(self.console.folder / "memory.sqlite3")) as db:
            joined = "recall_passage p JOIN recall_observation o ON o.id = p.observation_id"
            rows = np.array(db.execute(f"SELECT p.id, o.external_id + 0 FROM {joined} ORDER BY p.id").fetchall())
            for batch in np.array_split(rows, len(rows) // 20_000 + 1):
                some = vectors[batch[:, 1] % len(vectors)]
                blobs = map(bytes, embedding.quantise(some + 0.01 * rng.standard_normal(some.shape, np.float32)))
                update = f"UPDATE recall_passage SET model = {embedding.model_code()}, vector = ? WHERE id = ?"
                db.executemany(update, zip(blobs, batch[:, 0].tolist(), strict=True))
                db.commit()

    def gateway(self, mode):
        """A function that takes one whole turn. It uses the plainest client, whose own time counts too."""
        evaluation.one_owner(self.console.api, "main", mode=mode)
        link = http.client.HTTPConnection(self.console.url.removeprefix("http://"))
        headers = {"Authorization": f"Bearer {self.console.key}", "Content-Type": "application/json"}
        numbers, run = count(), time.time_ns()

        def turn(text):
            number = next(numbers)
            body = {"chat": evaluation.owner("main", f"{run}-{number // 50}"), "text": text, "turn_id": str(number)}
            link.request("POST", "/api/v1/turns", json.dumps(body).encode(), headers)
            answer = json.load(link.getresponse())
            assert answer.get("outcome") in ("deep_off", "deep_hit", "none"), answer

        timed(turn, self.questions[-10:])
        return turn

    def asked(self, run, turns):
        return [self.questions[(run * turns + number) % len(self.questions)] for number in range(turns)]


@cache
def _vector(text):
    from recall.search import embedding

    return embedding.of_passages([text])[0]


def timed(call, inputs):
    times = []
    for each in inputs:
        start = time.perf_counter()
        call(each)
        times.append((time.perf_counter() - start) * 1000)
    return times


def percentiles(call, store, turns):
    """p50 and p95 in ms, each the median of three runs."""
    runs = [np.percentile(timed(call, store.asked(run, turns)), [50, 95]) for run in range(RUNS)]
    return [median(column) for column in zip(*runs, strict=True)]


def measure(store, turns):
    from tests.benchmarks.baselines import Baselines

    baselines = Baselines(store.folder / "baselines.sqlite3", store.texts())
    with store.console as console:
        console.settle()
        turn = percentiles(store.gateway("off"), store, turns)
        deep = percentiles(store.gateway("always"), store, turns)
        status = Path(f"/proc/{console.process.pid}/status")
        memory = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) // 1024 if status.exists() else ""
    bare = percentiles(baselines.bare, store, turns)
    fan_out = percentiles(lambda text: baselines.fan_out(text, lambda _: ("", 0)), store, turns // 4)
    pairs = [f"{p50:.1f} / {p95:.1f}" for p50, p95 in (turn, bare, fan_out, deep)]
    return [f"{store.size:,}", *pairs[:3], turn[1] / bare[1], pairs[3], store.import_rate, memory]


def on_each_store(parser, sizes, measure):
    """By size, what `measure(store, options)` gives. The parser brings the benchmark's own options."""
    evaluation.add_option(parser)
    parser.add_argument("--sizes", type=int, nargs="+", default=sizes)
    parser.add_argument("--keep", type=Path, help="a folder in which the stores are kept for the next run")
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    evaluation.use_django()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        return {size: measure(Store(folder / str(size), data, size), options) for size in options.sizes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100, help="in each of three runs")
    rows = on_each_store(parser, [600, 100_000, 1_000_000], lambda store, options: measure(store, options.turns))
    header = ["Messages", "Whole turn p50 / p95, ms", "Bare FTS5 query", "Fan-out baseline, search only"]
    header += ["Turn p95 over bare p95", "Turn with deep recall", "Import, a second", "Peak resident MB"]
    evaluation.table(header, rows.values())
