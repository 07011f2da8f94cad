"""How fast a whole turn is over HTTP, with every message in one scope, beside two baselines."""

import argparse
import http.client
import json
import random
import re
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np
from django.conf import settings

from tests import databases
from tests.benchmarks import evaluation
from tests.console import Console, wait_for
from tests.production.services import metric

SESSION = 100  # Messages in each.
RUNS = 3
LONG = 2000


class Store:
    """LoCoMo's messages over and over, each with one random word more. They share the originals' vectors, jittered."""

    def __init__(self, folder, data, size):
        model = settings.EMBEDDING_MODEL
        self.folder, self.size, self.data = folder / Path(model).name / str(size), size, data
        self.originals = evaluation.read(data / "locomo" / "messages.jsonl")[:size]
        agents = {row["agent"] for row in self.originals}
        asked = [
            row["question"] for row in evaluation.read(data / "locomo" / "questions.jsonl") if row["agent"] in agents
        ]
        self.questions = random.Random(0).sample(asked, len(asked))
        self.console, self.import_rate = Console(self.folder / "data", EMBEDDING_MODEL=model), ""
        if not self.console.folder.exists():
            self._build()

    def texts(self):
        rng = random.Random(0)
        vocabulary = sorted({word for row in self.originals for word in re.findall(r"[a-z]{4,}", row["text"])})
        for number in range(self.size):
            text = self.originals[number % len(self.originals)]["text"]
            end = len(text.rstrip(" .!?]"))  # Within the last sentence, or the word would be a passage of its own.
            yield f"{text[:end]} {rng.choice(vocabulary)}{text[end:]}"

    def write(self, file):
        start = datetime(2022, 1, 1, tzinfo=UTC)
        with file.open("w") as lines:
            for number, text in enumerate(self.texts()):
                at = start + timedelta(days=700) * number / self.size
                row = evaluation.owner("main", f"s{number // SESSION}") | {
                    "id": str(number),
                    "at": at.isoformat(),
                    "text": text,
                }
                print(json.dumps(self.originals[number % len(self.originals)] | row), file=lines)

    def _build(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.write(file := self.folder / "messages.jsonl")
        self.console.run("key", "create", "first", "--role", "admin")  # So that migrating is not timed.
        seconds = timed(lambda _: self.console.run("import", file, "--no-embed"), [0])[0] / 1000
        self.import_rate = f"{self.size / seconds:,.0f}"
        file.unlink()
        evaluation.inside(self.console, "vectors.copied", len(self.originals), str(self.folder.parent))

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
            assert answer.get("outcome") in ("deep_off", "deep_hit", "none", "no_intent"), answer
            return answer

        timed(turn, self.questions[-10:])
        return turn

    def asked(self, run, turns):
        return [self.questions[(run * turns + number) % len(self.questions)] for number in range(turns)]

    def pasted(self, question):
        """A message of LONG characters that ends in the question."""
        rows = random.Random(question).sample(self.originals, 40)
        return f"{' '.join(row['text'] for row in rows)[: LONG - len(question) - 1]} {question}"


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


def rest(console):
    """Wait until the server is idle. It reads a large store into memory when it starts, or after the first turn."""

    def idle():
        before = metric(console, "process_cpu_seconds_total")
        time.sleep(1)
        return metric(console, "process_cpu_seconds_total") - before < 0.05

    wait_for(idle, 600)


def pair(times):
    return "{:.1f} / {:.1f}".format(*times)


def measure(store, turns):
    from tests.benchmarks.baselines import Baselines

    baselines = Baselines(store.folder / "baselines.sqlite3", store.texts())
    with store.console as console:
        console.settle(600)
        take, answers = store.gateway("off"), []
        rest(console)
        turn = percentiles(lambda text: answers.append(take(text)), store, turns)
        bare = percentiles(baselines.bare, store, turns)
        profile = [console.api.record(each)["detail"]["timings"]["profile"] for each in answers]
        deep = percentiles(store.gateway("always"), store, turns)
        take = store.gateway("escalate")
        long = np.percentile(timed(take, list(map(store.pasted, store.asked(RUNS, turns // 2)))), [50, 95])
        status = Path(f"/proc/{console.process.pid}/status")
        memory = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) // 1024 if status.exists() else ""
        console.settle()
    fan_out = percentiles(lambda text: baselines.fan_out(text, lambda _: ("", 0)), store, turns // 4)
    return {
        "Whole turn": pair(turn),
        "Of that, the profile": pair(np.percentile(profile, [50, 95])),
        "Turn with deep recall": pair(deep),
        f"Turn of {LONG:,} characters": pair(long),
        "Bare FTS5 query": pair(bare),
        "Fan-out baseline, search only": pair(fan_out),
        "Turn p95 over bare p95": f"{turn[1] / bare[1]:.2f}",
        "Import, a second": store.import_rate,
        "Peak resident MB": memory,
    }


def on_each_store(parser, sizes, measure):
    """Print by size the rows of `measure(store, options)`. The parser brings the benchmark's own options."""
    evaluation.add_option(parser)
    parser.add_argument("--sizes", type=int, nargs="+", default=sizes)
    parser.add_argument("--keep", type=Path, help="a folder in which the stores are kept for the next run")
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    evaluation.use_django()
    if options.keep and databases.POSTGRES_URL:
        parser.error("only stores on SQLite can be kept")
    with tempfile.TemporaryDirectory() as scratch:
        columns = [measure(Store(options.keep or Path(scratch), data, size), options) for size in options.sizes]
    header = ["p50 / p95, ms", *(f"{size:,} messages" for size in options.sizes)]
    evaluation.table(header, [[name, *(column[name] for column in columns)] for name in columns[0]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100, help="in each of three runs")
    on_each_store(parser, [600, 100_000, 1_000_000], lambda store, options: measure(store, options.turns))
