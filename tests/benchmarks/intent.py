"""How many questions about the past the intent check catches, and how many other messages it flags."""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import quantiles

from tests.benchmarks import evaluation
from tests.lanes import intent_cases

HELD_OUT = "Model-labelled, held out"


def sets():
    yield "Model-labelled, fitted on", [case[1:] for name in intent_cases.FITTED_ON for case in intent_cases.read(name)]
    yield "Model-labelled, unseen", [case[1:] for case in intent_cases.read("unseen")]
    fresh = list(intent_cases.read("fresh"))
    yield HELD_OUT, [case[1:] for case in fresh]
    for language in sorted({case[0] for case in fresh}):
        yield f"{HELD_OUT}: {language}", [case[1:] for case in fresh if case[0] == language]
    if folder := os.environ.get("EVAL_DIR"):
        for name, label in {"intent.jsonl": None, "no-memory.jsonl": False, "locomo/questions.jsonl": True}.items():
            rows = map(json.loads, (Path(folder) / name).read_text(encoding="utf-8").splitlines())
            yield name, [(row.get("text") or row["question"], row.get("recall", label)) for row in rows]


def share(found):
    return f"{sum(found) / len(found):.3f} ({sum(found)} of {len(found)})" if found else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Set EVAL_DIR to add the public sets.")
    parser.add_argument(
        "--mistakes", action="store_true", help="also list what was misjudged, but for the held-out set"
    )
    arguments = parser.parse_args()
    evaluation.use_django()
    from recall.turn.lanes.intent import detect

    mistakes = []
    print("| Set | Caught | False alarms | p50 ms | p99 ms |\n|---|---|---|---|---|")
    for name, cases in sets():
        found, times = {True: [], False: []}, []
        for text, label in cases:
            intent = detect(text)
            start = time.process_time()
            detect(text)
            times.append((time.process_time() - start) * 1000)
            found[label].append(intent.found)
            if intent.found != label and not name.startswith(HELD_OUT):
                mistakes.append(f"{name}: {text} → {intent.why}")
        cuts = quantiles(times, n=100)
        print(f"| {name} | {share(found[True])} | {share(found[False])} | {cuts[49]:.2f} | {cuts[98]:.2f} |")
    if arguments.mistakes:
        print("", *mistakes, sep="\n")
