"""The jobs that a running server does by itself."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from memoryconsole import databases, uploads
from memoryconsole.access import guests
from memoryconsole.databases import scratch
from memoryconsole.serving import metrics, outages
from recall import capacity, erasure, llm
from recall.erasure import retention
from recall.search import backlog, embedding, wants
from recall.search.backends import backend
from recall.store import statistics

log = logging.getLogger(__name__)

# Each job does a little work and returns something true if there may be more. The number is its rest, in seconds.
JOBS: list[tuple[Callable[[], object], float]] = [
    (backlog.catch_up, 0.4),
    (databases.current().checkpoint, 2),
    (erasure.resume, 0.5),
    (retention.enforce, 2),
    (statistics.tally_some, 2),
    (guests.end_expired, 30),
    (uploads.remove_abandoned, 60),
    (scratch.remove_abandoned, 1),
]

_stopping, _leading = threading.Event(), threading.Event()
_threads: list[threading.Thread] = []
metrics.runs_jobs.set_function(_leading.is_set)


def start() -> None:
    llm.warm_up()
    _start(_load_model, 3600)
    _start(outages.look_for_damage, 24 * 3600)
    _start(partial(_lead, databases.current().Lock("jobs")), 1, name="lead")
    for job, rest in JOBS:
        _start(job, rest, only_if=_leading)


def stop(seconds: float = 10) -> None:
    """Let each job end its step. One that takes longer is cut off, and taken up again at the next start."""
    _stopping.set()
    deadline = time.monotonic() + seconds
    for thread in _threads:
        thread.join(max(deadline - time.monotonic(), 0))


def _load_model() -> None:
    """Every process needs the model, and tries again until it has it, ever less often."""
    rest = 1
    while embedding.status() != "ready":
        embedding.load()
        if embedding.status() != "ready":
            time.sleep(rest := min(rest * 2, 60))
    wants.read("hello")  # Its weights load here, and not in the first turn.
    backend().warm()


def _lead(lock: Any) -> None:
    """Of all the processes on one database, the one that holds this lock runs the jobs."""
    held = False
    try:
        held = lock.take()
    finally:
        _leading.set() if held else _leading.clear()


def _start(job: Callable[[], object], rest: float, *, name: str = "", only_if: threading.Event | None = None) -> None:
    name = name or f"{job.__module__.rpartition('.')[2]}.{job.__name__}"

    def repeat() -> None:
        while not _stopping.is_set():
            if only_if is None or only_if.wait(0.2):
                _stopping.wait(_attempt(name, job, rest))

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    if only_if:
        _threads.append(thread)


def _attempt(name: str, job: Callable[[], object], rest: float) -> float:
    """Run one step, and give the seconds until the next."""
    try:
        return 0 if job() else rest
    except Exception as error:
        metrics.job_failures.labels(name).inc()
        if outages.handle(error):
            return 1
        log.exception("Background job %s failed, and will be tried again", name)
        return 5
    finally:
        capacity.return_connection()
