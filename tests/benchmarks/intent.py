"""How well the classifiers do on messages and sentences that they were not fitted on."""

import argparse
from statistics import fmean

from tests.benchmarks import evaluation
from tests.training import corpus


def share(found):
    return f"{fmean(found):.3f} ({sum(found)} of {len(found)})" if found else ""


def row(name, pairs):
    """`pairs` says for each case whether it was flagged, and whether it should have been."""
    return [name, *(share([bool(flagged) for flagged, label in pairs if label == wanted]) for wanted in (True, False))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    data = parser.parse_args().data
    evaluation.use_django()
    import numpy as np

    from recall.search import embedding, labels, wants
    from recall.turn.lanes.intent import ENOUGH

    embedding.load()
    sets = {
        f"Asks about the past: `{name}`": corpus.intent(f"unseen/{name}") for name in ("intent.txt", "intent-hard.txt")
    }
    if data:
        sets["Asks about the past: `intent.jsonl`"] = [
            (each["text"], each["recall"]) for each in evaluation.read(data / "intent.jsonl")
        ]
    rows = [
        row(name, [(wants.read(text).past >= ENOUGH, label) for text, label in cases]) for name, cases in sets.items()
    ]
    kinds, texts = zip(*(each for each in corpus.rows("sentences", 1) if corpus.held_out(each[1])), strict=True)
    found = labels.of(np.array(list(map(embedding.read, texts))), texts, np.zeros(len(texts), int))
    for kind in ("instruction", "constraint", "name"):
        rows.append(
            row(
                f"Sentence: {kind}",
                [(bits & labels.KINDS[kind], each == kind) for bits, each in zip(found, kinds, strict=True)],
            )
        )
    evaluation.table(["Check", "Caught", "False alarms"], rows)
