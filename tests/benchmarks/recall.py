"""How well a real server recalls and keeps quiet, over HTTP, beside two baselines."""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from statistics import fmean

from tests.benchmarks import evaluation
from tests.console import Console

SETS = ("locomo", "preferences")


class Server:
    def __init__(self, api):
        self.api = api

    def search(self, agent, text, at, deep):
        return [row["external_id"] for row in self.api.search(text, evaluation.owner(agent), at=at, deep=deep)]

    def inject(self, agent, text, at):
        turn = self.api.turn(text, evaluation.owner(agent), at=at, dry_run=True)
        return [memory["external_id"] for memory in turn["memories"]]


class Baseline:
    """It has no deep search, and injects its best five whenever a word matches."""

    def __init__(self, stores, method):
        from tests.benchmarks.baselines import Baselines

        self.stores, self.method = stores, method
        self.tables = {agent: Baselines(":memory:", (row["text"] for row in rows)) for agent, rows in stores.items()}

    def search(self, agent, text, at, deep=False):
        rows, table = self.stores[agent], self.tables[agent]

        def describe(number):
            return rows[number]["text"][:60], (
                datetime.fromisoformat(at) - datetime.fromisoformat(rows[number]["at"])
            ).days

        return [rows[n]["id"] for n in (table.bare(text) if self.method == "bare" else table.fan_out(text, describe))]

    def inject(self, agent, text, at):
        return self.search(agent, text, at)[:5]


def measure(system, questions, idle, each=map):
    def recall(name, deep):
        found = list(each(lambda q: system.search(q["agent"], q["question"], q["at"], deep), questions[name]))
        pairs = list(zip(found, (question["evidence"] for question in questions[name]), strict=True))
        return " / ".join(f"{fmean(evaluation.recall_at(k, *pair) for pair in pairs):.3f}" for k in (5, 10))

    def injected(question):
        return not set(system.inject(question["agent"], question["question"], question["at"])).isdisjoint(
            question["evidence"]
        )

    def quiet(texts, names):
        """Each text is put to two agents."""
        agents = list({q["agent"]: q["at"] for name in names for q in questions[name]}.items())
        asked = [
            (*agents[(n + turn * len(agents) // 2) % len(agents)], text)
            for n, text in enumerate(texts)
            for turn in (0, 1)
        ]
        return fmean(each(lambda row: not system.inject(row[0], row[2], row[1]), asked))

    return {
        "LoCoMo, deep search, R@5 / R@10": recall("locomo", True),
        "LoCoMo, ordinary search, R@5 / R@10": recall("locomo", False),
        "Preferences, deep search, R@5 / R@10": recall("preferences", True),
        "Injected: LoCoMo, preferences": ", ".join(f"{fmean(each(injected, questions[name])):.3f}" for name in SETS),
        "Quiet": quiet(idle, SETS),
        "Quiet on absent topics": quiet([question["question"] for question in questions["preferences"]], ["locomo"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    parser.add_argument("--agents", type=int, default=10, help="how many of each set's agents to use")
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    evaluation.use_django()
    stores, questions = {}, {}
    for name in SETS:
        stores |= list(evaluation.by_agent(evaluation.read(data / name / "messages.jsonl")).items())[: options.agents]
        questions[name] = [row for row in evaluation.read(data / name / "questions.jsonl") if row["agent"] in stores]
    idle = [row["text"] for row in evaluation.read(data / "no-memory.jsonl")]

    with tempfile.TemporaryDirectory() as folder:
        messages, console = Path(folder, "messages.jsonl"), Console(Path(folder, "data"))
        messages.write_text("".join(f"{json.dumps(row)}\n" for rows in stores.values() for row in rows))
        with console, ThreadPoolExecutor(2) as pool:
            for agent in stores:
                evaluation.one_owner(console.api, agent)
            console.run("import", messages)
            console.settle(900)
            ours = measure(Server(console.api), questions, idle, pool.map)
    others = [measure(Baseline(stores, method), questions, idle) for method in ("fan-out", "bare")]
    rows = [[name, figure, *(each[name] for each in others)] for name, figure in ours.items()]
    evaluation.table(["Measure", "Memory Console", "Fan-out baseline", "Bare FTS5 query"], rows)
    print("The shipped weights were fitted on these agents. On agents left out of the fit, as `fit` last measured:\n")
    header, *rows = json.loads(evaluation.HELD_OUT.read_text())
    evaluation.table(header, [row for row in rows if row[0] in (*SETS, "quiet", "absent topics")])
