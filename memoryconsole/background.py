"""The jobs that a running server does by itself."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection

from memoryconsole import guests
from recall import erasure, llm, retention
from recall.search import backlog, embedding

log = logging.getLogger(__name__)

# Each job does a little work and returns something true if there may be more. The number is its rest, in seconds.
JOBS: list[tuple[Callable[[], object], float]] = [
    (backlog.embed_some, 0.2),
    (erasure.resume, 0.5),
    (retention.enforce, 2),
    (guests.end_expired, 30),
]


def start() -> None:
    llm.warm_up()
    threading.Thread(target=embedding.load, daemon=True).start()
    for job, rest in JOBS:
        threading.Thread(target=_repeat, args=(job, rest), name=job.__name__, daemon=True).start()


def _repeat(job: Callable[[], object], rest: float) -> None:
    while True:
        try:
            if not job():
                time.sleep(rest)
        except Exception:
            log.exception("Background job %s failed, and will be tried again", job.__name__)
            connection.close()
            time.sleep(5)
