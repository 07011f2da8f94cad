"""Turns on an earlier commit's store, while the server indexes it again."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks import evaluation, speed
from tests.console import COMMAND

PAUSE = 0.5  # Seconds between turns.


class OldStore(speed.Store):
    commit = "9d30253"

    def _build(self):
        """Without vectors, since another model's would be of no use."""
        (code := self.folder / "code").mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", self.commit])
        subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
        self.write(file := self.folder / "messages.jsonl")
        environment = self.console.env | {"PYTHONPATH": str(code)}
        subprocess.run([COMMAND, "import", file, "--no-embed"], env=environment, check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    evaluation.add_option(parser)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=3600, help="stop after so long, finished or not")
    options = parser.parse_args()
    data = evaluation.folder(parser, options)
    evaluation.use_django()
    with tempfile.TemporaryDirectory() as scratch:
        store = OldStore(Path(scratch), data, options.messages)
        started, times = time.monotonic(), []
        with store.console as console:
            ready, take = time.monotonic() - started, store.gateway("escalate")
            left = first = console.health()["pending_embeddings"]
            while left > 10 and time.monotonic() - started < options.seconds:  # The last few are the turns' own.
                time.sleep(PAUSE)
                times += speed.timed(take, store.asked(len(times), 1))
                left = console.health()["pending_embeddings"]
            seconds = time.monotonic() - started
    header = ["Messages", "Until it answers, s", "Run, s", "Passages waiting", "Turns p50 / p95 / slowest, ms"]
    turns = "{:.0f} / {:.0f} / {:.0f}".format(*np.percentile(times, [50, 95, 100]))
    evaluation.table(header, [[f"{store.size:,}", f"{ready:.0f}", f"{seconds:.0f}", f"{first:,} → {left:,}", turns]])
