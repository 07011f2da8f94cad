"""How well a real server recalls and keeps quiet on the public sets, over HTTP."""

import argparse
import json
import re
import tempfile
from pathlib import Path
from statistics import fmean

from tests.benchmarks import evaluation
from tests.console import Console

SETS = ("locomo", "preferences", "in-passing")


def stems(text):
    from recall.text.lexicon import STOP

    return {word[:5] for word in re.findall(r"\w+", str(text).lower()) if word not in STOP}


def readable(question, texts, context):
    """Whether three quarters of the answer's own words are in the context. None if it has no such word."""
    evidence = " ".join(texts[question["agent"], pk] for pk in question["evidence"])
    wanted = stems(question["answer"]) & stems(evidence) - stems(question["question"])
    return len(wanted & stems(context)) >= 0.75 * len(wanted) if wanted else None


def measure(api, stores, questions, idle):
    texts = {(agent, row["id"]): row["text"] for agent, rows in stores.items() for row in rows}

    def turn(agent, text, at):
        return api.turn(text, evaluation.owner(agent), at=at, dry_run=True)

    def elsewhere(asked, names):
        """Each text is put to one of these sets' agents in turn."""
        agents = list({q["agent"]: q["at"] for name in names for q in questions[name]}.items())
        return [turn(agents[n % len(agents)][0], text, agents[n % len(agents)][1]) for n, text in enumerate(asked)]

    for name in SETS:
        found = [api.search(q["question"], evaluation.owner(q["agent"]), at=q["at"]) for q in questions[name]]
        pairs = [
            ([row["external_id"] for row in rows], q["evidence"])
            for rows, q in zip(found, questions[name], strict=True)
        ]
        yield (
            f"{name}: R@5 / R@10",
            " / ".join(f"{fmean(evaluation.recall_at(k, *pair) for pair in pairs):.3f}" for k in (5, 10)),
        )
        contexts = [turn(q["agent"], q["question"], q["at"])["context"] for q in questions[name]]
        read = [readable(q, texts, context) for q, context in zip(questions[name], contexts, strict=True)]
        yield f"{name}: readable", fmean(each for each in read if each is not None)
        yield f"{name}: mean context", round(fmean(map(len, contexts)))
    yield "Quiet", fmean(all(each["lane"] == "profile" for each in t["memories"]) for t in elsewhere(idle, SETS[:2]))
    absent = elsewhere([question["question"] for question in questions["preferences"]], ["locomo"])
    yield "No deep_hit on absent topics", fmean(each["outcome"] != "deep_hit" for each in absent)


def read_sets(data, agents):
    stores, questions = {}, {}
    for name in SETS:
        stores |= list(evaluation.by_agent(evaluation.read(data / name / "messages.jsonl")).items())[:agents]
        questions[name] = [row for row in evaluation.read(data / name / "questions.jsonl") if row["agent"] in stores]
    return stores, questions, [row["text"] for row in evaluation.read(data / "no-memory.jsonl")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    parser.add_argument("--agents", type=int, help="how many of each set's agents to use")
    options = parser.parse_args()
    stores, questions, idle = read_sets(evaluation.folder(parser, options), options.agents)
    evaluation.use_django()
    with tempfile.TemporaryDirectory() as folder, Console(Path(folder, "data")) as console:
        messages = Path(folder, "messages.jsonl")
        messages.write_text("".join(f"{json.dumps(row)}\n" for rows in stores.values() for row in rows))
        for agent in stores:
            evaluation.one_owner(console.api, agent)
        console.run("import", messages)
        console.settle(900)
        evaluation.table(["Measure", "Memory Console"], list(measure(console.api, stores, questions, idle)))
