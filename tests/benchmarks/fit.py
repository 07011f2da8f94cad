"""Fit the ranker's weights, and measure them on agents that they were not fitted on. It takes a few minutes."""

import argparse
import json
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
    from tests.benchmarks.fitting import folds

    embedding.load()
    if embedding.status() != "ready":
        parser.error("the embedding model could not be loaded")
    embedding._model.vector = cache(embedding._model.vector)  # The same texts are in many stores.
    examples = list(folds.examples(data))
    held_out, networks = folds.cross_validated(examples)
    header, rows = folds.report(examples, held_out)
    evaluation.table(header, rows)
    if options.write:
        arrays = {f"{name}/{part}": getattr(each, part) for name, each in networks.items() for part in network.PARTS}
        np.savez_compressed(network.WEIGHTS, **arrays)
        evaluation.HELD_OUT.write_text("[\n" + ",\n".join(map(json.dumps, [header, *rows])) + "\n]\n")
