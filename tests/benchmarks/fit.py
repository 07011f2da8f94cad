"""Fit the ranker's weights, and measure them on agents that they were not fitted on. It takes ten minutes."""

import argparse
import json
import sys
from collections import Counter
from functools import cache

import numpy as np

from tests.benchmarks import evaluation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    evaluation.use_django()
    from recall.search import embedding, network

    embedding.load()
    if embedding.status() != "ready":
        parser.error("the embedding model could not be loaded")
    embedding._model.vector = cache(embedding._model.vector)  # The same texts are in many stores.
    header, rows, networks = fit(data)
    evaluation.table(header, rows)
    if options.write:
        arrays = {f"{name}/{part}": getattr(each, part) for name, each in networks.items() for part in network.PARTS}
        np.savez_compressed(network.WEIGHTS, **arrays)
        evaluation.HELD_OUT.write_text("[\n" + ",\n".join(map(json.dumps, [header, *rows])) + "\n]\n")


def fit(data):
    """A table's header and rows, and the networks that were fitted on every fold."""
    from tests.benchmarks.fitting import cases, folds, probe, stores

    asked = [(fold, case) for fold in range(cases.FOLDS) for case in cases.cases(data, fold)]
    asked += [(folds.PROBE, case) for case in probe.cases()]
    readers = {key: stores.reader(store) for key, store in {id(case.store): case.store for _, case in asked}.items()}
    header, rows = ["Cases", "Count"], sorted(map(list, Counter(case.kind for _, case in asked).items()))
    networks = [{} for _ in range(cases.FOLDS + 1)]
    for mode in folds.MODES:
        print(f"Fitting: {mode}", file=sys.stderr)
        examples = [folds.example(fold, case, readers[id(case.store)], mode) for fold, case in asked]
        networks = [old | new for old, new in zip(networks, folds.cross_validated(examples, mode), strict=True)]
        header[2:2], cells = folds.measured(examples, networks, mode)
        for row in rows:
            row[2:2] = cells[row[0]]
    return header, rows, networks[-1]
