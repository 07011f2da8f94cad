"""What faults cost a running server. With `eval "$(.ci/services)"` first, it covers PostgreSQL and Redis too."""

import argparse
import tempfile
from pathlib import Path

from tests import databases
from tests.benchmarks import evaluation
from tests.production import fuzzing, trials
from tests.production.services import Postgres


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--examples", type=int, default=100, help="that Schemathesis makes for each call")
    parser.add_argument("--small-disk", type=Path, help="a file system of up to 256 MB to fill; else files are capped")
    parser.add_argument("--only", default="", help="run the trials whose name holds these words")
    options = parser.parse_args()
    evaluation.use_django()

    def disk_full(folder):
        if not options.small_disk:
            return trials.disk_full(folder)
        with tempfile.TemporaryDirectory(dir=options.small_disk) as small:
            return trials.disk_full(Path(small, "data"), Path(small))

    def postgres_disk_full(folder):
        with Postgres(options.small_disk) as postgres:
            return trials.disk_full(folder, postgres.folder, postgres.url)

    kills = f"`kill -9` under 8 writers, {options.kills} times"
    runs = {
        f"{kills}, SQLite": lambda folder: trials.killed(folder, options.kills, DATABASE_URL=""),
        "The disk is full, SQLite": disk_full,
        "The embedding model is missing": lambda folder: trials.model_is_missing(folder, trials.cached_model()),
        "Schemathesis, SQLite": lambda folder: fuzzing.run(folder, options.examples, DATABASE_URL=""),
    }
    if databases.POSTGRES_URL:
        runs |= {
            f"{kills}, PostgreSQL": lambda folder: trials.killed(folder, options.kills),
            "PostgreSQL crashes, and is down for 20 s": lambda folder: trials.postgres_restarts(folder, 20),
            "Redis is gone": lambda folder: trials.redis_is_gone(folder, databases.fresh_database()),
            "Schemathesis, PostgreSQL": lambda folder: fuzzing.run(folder, options.examples),
        }
        if options.small_disk:
            runs["The disk is full, PostgreSQL"] = postgres_disk_full
    print("| Trial | Result |\n|---|---|")
    for name, trial in runs.items():
        if options.only.lower() in name.lower():
            with tempfile.TemporaryDirectory() as scratch:
                print(f"| {name} | {trial(Path(scratch, 'data'))} |", flush=True)
