"""Ordinary talk: can the model read what it needs? On our held-out histories, and on the everyday sets if given."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from tests.benchmarks import evaluation
from tests.console import Console
from tests.training import corpus, stores

SETS = ("everyday", "everyday-languages", "everyday-short")


def read_set(folder):
    histories = {}
    for part in ("histories", "questions"):
        for row in evaluation.read(folder / f"{part}.jsonl"):
            history = histories.setdefault(row["history"], corpus.History(f"{folder.name}-{row['history']}"))
            (history.messages if part == "histories" else history.questions).append(row)
    return list(histories.values())


def ask(api, settle, histories):
    """Each question with the turn that it got."""
    for history in histories:
        api.policy(history.name, allowed_chat_types=["direct", "group"])
        stores.store(api, history, history.messages)
    settle()
    for history in histories:
        for number, question in enumerate(history.questions):
            session, asker = f"asking{number}", question.get("asker")
            recent = [
                each
                if isinstance(each, dict)
                else {"role": "assistant" if place % 2 else "user", "text": each, "speaker": asker}
                for place, each in enumerate(question.get("recent") or ())
            ]
            said = stores.store(api, history, recent, session)
            where = stores.where(history, session, asker)
            yield question, api.turn(question["question"], where, at=stores.NOW.isoformat(), dry_run=True)
            for memory_id in filter(None, said):
                api.send("POST", "/api/v1/erasures", {"agent": history.name, "memory_id": memory_id})


def figures(asked):
    right = defaultdict(list)
    for question, turn in asked:
        absent = question["kind"] == "absent"
        for name in ["needs met"] * bool(question.get("expect")) + [question["kind"]]:
            right[name].append(turn["outcome"] != "deep_hit" if absent else stores.is_right(question, turn))
    found = {name: f"{fmean(each):.2f} of {len(each)}" for name, each in right.items()}
    return found | {"mean context": round(fmean(len(turn["context"]) for _, turn in asked))}


def report(results):
    names = sorted({name for each in results.values() for name in each}, key=lambda name: (" " not in name, name))
    evaluation.table(["", *results], [[name, *(each.get(name, "") for each in results.values())] for name in names])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    data = parser.parse_args().data
    sets = {"held out": [each for each in corpus.histories() if each.held_out]}
    sets["unseen"] = corpus.histories("unseen/histories")
    sets |= {name: read_set(data / name) for name in SETS if data}
    with tempfile.TemporaryDirectory() as folder, Console(Path(folder, "data")) as console:
        report({name: figures(list(ask(console.api, console.settle, each))) for name, each in sets.items()})
