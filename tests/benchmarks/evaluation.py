"""The evaluation data, which is not part of the project. docs/benchmarks.md says what the folder holds."""

import json
import os
import subprocess
import sys
from pathlib import Path

import django


def add_option(parser):
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("EVAL_DIR"), help="the evaluation data (or EVAL_DIR)"
    )


def folder(parser, options):
    if not (options.data and (options.data / "locomo" / "messages.jsonl").is_file()):
        parser.error("set EVAL_DIR or --data to the folder that holds locomo/ and preferences/; see docs/benchmarks.md")
    return options.data


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def by_agent(rows):
    grouped = {}
    for row in rows:
        grouped.setdefault(row["agent"], []).append(row)
    return grouped


def recall_at(count, found, evidence):
    return len(set(found[:count]) & set(evidence)) / len(set(evidence))


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)


def use_django():
    """Call this before importing from `recall`. It touches no real data folder."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()


def inside(console, function, *arguments):
    """Call "module.function" of this folder in a process of its own, on the console's store."""
    module = function.partition(".")[0]
    script = f"""from memoryconsole.startup import prepared
with prepared():
    from tests.benchmarks import {module}
    {function}(*{arguments!r})"""
    environment = console.env | {"DJANGO_SETTINGS_MODULE": "memoryconsole.settings"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def owner(agent, session="asking"):
    return {"agent": agent, "session_key": f"agent:{agent}:explicit:{session}"}


def one_owner(api, agent, **policy):
    api.policy(agent, remember_across="all_private", allowed_chat_types=["direct", "explicit"], **policy)
