"""What the sub-agent costs beyond its model, and what a model that never answers does to turns. All over HTTP."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

from tests.console import Console, chat, wait_for
from tests.model_server import ModelServer, silence

QUESTION = "Why did we reject Coolify?"
WAITING = 50


def timed(api, text, where, outcome):
    start = time.perf_counter()
    turn = api.turn(text, where)
    assert turn["outcome"] == outcome, turn
    return (time.perf_counter() - start) * 1000


def row(measure, values, target):
    p95 = quantiles(values, n=20, method="inclusive")[-1]
    print(f"| {measure} | {median(values):.1f} ms | {p95:.1f} ms | {target} |", flush=True)


def own_cost(api, model, turns):
    """The scripted model answers at once, so all of a turn but its search is counted as ours."""
    model.script("The user rejected Coolify as it needs too much RAM.")
    costs = []
    for _ in range(turns):
        start = time.perf_counter()
        turn = api.turn(QUESTION, chat(session="asking"))
        whole = (time.perf_counter() - start) * 1000
        assert turn["outcome"] == "deep_hit", turn
        costs.append(whole - api.record(turn)["detail"]["steps"][0]["ms"])
    row("A whole turn with an instant model, less its search", costs, "50 ms")


def silent_model(api, model, turns):
    model.script(silence)
    api.policy(timeout_ms=500, circuit_breaker_max_timeouts=10)
    row("A silent model, `timeout_ms` 500", [timed(api, QUESTION, chat(), "unavailable") for _ in range(10)], "600 ms")
    row("The same with the breaker open", [timed(api, QUESTION, chat(), "unavailable") for _ in range(turns)], "50 ms")
    assert len(model.requests) == 10


def crowd(api, model, turns):
    def other_chat():
        return [timed(api, f"The tomatoes in bed {n} are ripe", chat("bo"), "no_intent") for n in range(turns)]

    api.policy(timeout_ms=120_000, model="another")
    usual = other_chat()
    model.script(silence)
    with ThreadPoolExecutor(WAITING) as pool:
        waiting = [pool.submit(api.turn, QUESTION, chat(f"person{n}")) for n in range(WAITING)]
        wait_for(lambda: len(model.requests) == WAITING)
        crowded = other_chat()
        assert not any(each.done() for each in waiting)
        model.script("NONE")
        model.closing = True
    row("Another chat's turn, as usual", usual, "")
    row(f"The same with {WAITING} turns waiting on the model", crowded, "twice the usual")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=600, help="how many the asking person has stored")
    parser.add_argument("--turns", type=int, default=100, help="how many are timed for each row")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Console(Path(folder) / "data", MODEL_URL=model.url, MODEL="scripted") as console,
    ):
        api = console.api
        api.tell("We rejected Coolify because it needs too much RAM.", chat(session="first"))
        for n in range(arguments.messages):
            api.tell(f"Server {n} of the hosting trial ran {n % 37} apps for a week.", chat(session=f"old{n // 20}"))
        console.settle()
        print("| Measure | p50 | p95 | Target |\n|---|---|---|---|")
        for measure in (own_cost, silent_model, crowd):
            measure(api, model, arguments.turns)
