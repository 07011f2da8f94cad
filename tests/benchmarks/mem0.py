"""Beside Mem0, both over HTTP on the same embedding model: a turn's time, and needs met on the everyday sets.

Mem0 is no dependency: uv lays it over this environment, for its server alone.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from django.conf import settings

from tests.benchmarks import evaluation, everyday, speed
from tests.console import Console, free_port

MEM0 = "mem0ai==2.2.1"
MOST_CHARS = 1800


@contextmanager
def mem0(folder):
    """Gives a function that calls a method of Mem0's `Memory`."""
    uv, port = shutil.which(".tools/bin/uv") or "uv", free_port()
    command = [uv, "run", "--quiet", "--no-project", "--python", sys.executable, "--with", MEM0, "python", "-c"]
    script = f"""from tests.benchmarks import evaluation
evaluation.use_django()
from tests.benchmarks.mem0_server import serve
serve({port}, {str(folder)!r}, {settings.EMBEDDING_MODEL!r})"""
    with subprocess.Popen([*command, script], stdout=subprocess.PIPE) as server:
        assert server.stdout.readline(), "Mem0 did not start"
        with closing(HTTPConnection("127.0.0.1", port)) as link:
            link.connect()

            def call(method, **arguments):
                link.request("POST", f"/{method}", json.dumps(arguments).encode())
                return json.load(link.getresponse())

            yield call


def turns(call, store, count):
    """The two take turns, so that a slow moment of the machine falls on both."""

    def theirs(text):
        call("search", query=text, filters={"user_id": "owner"}, top_k=10)
        call("add", messages=text, user_id="owner", infer=False)

    for text in store.texts():
        call("add", messages=text, user_id="owner", infer=False)
    with store.console as console:
        console.settle()
        ours, runs = store.gateway("escalate"), []
        for run in range(speed.RUNS):
            runs.append([median(speed.timed(each, store.asked(run, count))) for each in (ours, theirs)])
    ours, theirs = map(median, zip(*runs, strict=True))
    header = ["Whole turn p50, ms", "Mem0 search plus add p50, ms", "Ratio"]
    evaluation.table(header, [[f"{ours:.1f}", f"{theirs:.1f}", ours / theirs]])


def found(call, histories):
    """Each question with Mem0's results, best first."""
    for history in histories:
        call("reset")  # Its local store reads every user's memories for each search.
        for each in history.messages:
            text = f"{each['speaker']}: {each['text']}" if each.get("speaker") else each["text"]
            call("add", messages=[{"role": each["role"], "content": text}], user_id="owner", infer=False)
        for question in history.questions:
            yield (
                question,
                call("search", query=question["question"], filters={"user_id": "owner"}, top_k=200)["results"],
            )


def as_turn(results, chars, roles):
    """The best results that fit, a line each, with no dates or wrapper to pay for."""
    context = ""
    for line in (" ".join(each["memory"].split()) for each in results if each["role"] in roles):
        context += f"{line}\n" if len(context) + len(line) < chars else ""
    return {"context": context, "outcome": "", "memories": [{"lane": "search"}] * bool(context)}


def needs(call, console, data):
    columns = {}
    for name in everyday.SETS:
        histories = everyday.read_set(data / name)
        ours = everyday.figures(list(everyday.ask(console.api, console.settle, histories)))
        results, column = list(found(call, histories)), {"Memory Console": ours}
        for length, chars in (("our length", ours["mean context"]), (f"{MOST_CHARS:,} characters", MOST_CHARS)):
            for stored, roles in (("every message", ("user", "assistant")), ("people's messages only", ("user",))):
                asked = [(question, as_turn(each, chars, roles)) for question, each in results]
                column[f"Mem0, {stored}, up to {length}"] = everyday.figures(asked)
        columns[name] = {row: f"{each['needs met']} ({each['mean context']:,})" for row, each in column.items()}
    rows = [[row, *(each[row] for each in columns.values())] for row in column]
    evaluation.table(["Needs met (mean context)", *columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    parser.add_argument("--turns", type=int, default=50, help="in each of three runs")
    parser.add_argument("--only", choices=["time", "needs"])
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    evaluation.use_django()
    with tempfile.TemporaryDirectory() as scratch, mem0(Path(scratch, "mem0")) as call:
        if options.only != "needs":
            turns(call, speed.Store(Path(scratch), data, 600), options.turns)
        if options.only != "time":
            with Console(Path(scratch, "everyday"), EMBEDDING_MODEL=settings.EMBEDDING_MODEL) as console:
                needs(call, console, data)
