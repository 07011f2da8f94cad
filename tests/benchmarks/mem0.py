"""A whole turn beside Mem0's search plus add, on 600 messages and the same embedding model.

Mem0 is no dependency. Run: .tools/bin/uv run --no-sync --with mem0ai python -m tests.benchmarks mem0
"""

import argparse
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks import evaluation, speed


def mem0_turn(folder, texts):
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
    from mem0 import Memory

    from recall.search import embedding

    class SameModel:
        def embed(self, text, action=None):
            return embedding.embed([text])[0].tolist()

        def embed_batch(self, texts, action=None):
            return embedding.embed(texts).tolist()

    embedding.load()
    unused = {"provider": "openai", "config": {"api_key": "unused"}}  # It must be named, and is never called.
    vectors = {"path": str(folder / "vectors"), "on_disk": True, "embedding_model_dims": embedding.dimensions()}
    memory = Memory.from_config({"llm": unused, "embedder": unused, "vector_store": {"config": vectors}})
    memory.embedding_model = SameModel()
    for text in texts:
        memory.add(text, user_id="owner", infer=False)

    def turn(text):
        memory.search(text, filters={"user_id": "owner"}, top_k=10)
        memory.add(text, user_id="owner", infer=False)

    return turn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    parser.add_argument("--turns", type=int, default=50, help="in each of three runs")
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    if not find_spec("mem0"):
        parser.error(__doc__.splitlines()[-1])
    evaluation.use_django()
    with tempfile.TemporaryDirectory() as scratch:
        store = speed.Store(Path(scratch, "ours"), data, 600)
        with store.console:
            store.console.settle()
            ours = speed.percentiles(store.gateway("off"), store, options.turns)[0]
        theirs = speed.percentiles(mem0_turn(Path(scratch, "mem0"), store.texts()), store, options.turns)[0]
    header = ["Whole turn p50, ms", "Mem0 search plus add p50, ms", "Ratio"]
    evaluation.table(header, [[f"{ours:.1f}", f"{theirs:.1f}", ours / theirs]])
