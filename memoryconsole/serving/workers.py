"""Long-lived threads for turns, which keep their database connections warm. Django's own are new for each request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.conf import settings

from recall import capacity

P = ParamSpec("P")
T = TypeVar("T")

PATIENCE = 20  # Seconds in the queue, after which `run` raises capacity.Overloaded.

# Threads are made as they are needed, and admission keeps the need below this.
_pool = ThreadPoolExecutor(max_workers=4 * settings.MAX_IN_FLIGHT + 32, thread_name_prefix="turn")


async def run(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def work() -> T:
        with capacity.working(PATIENCE):
            return function(*args, **kwargs)

    return await asyncio.wrap_future(_pool.submit(work))
