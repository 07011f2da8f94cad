"""Long-lived threads for turns, which keep their database connections warm. Django's own are new for each request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from recall import slots

P = ParamSpec("P")
T = TypeVar("T")

_pool = ThreadPoolExecutor(max_workers=256, thread_name_prefix="turn")


async def run(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def work() -> T:
        with slots.working():
            return function(*args, **kwargs)

    return await asyncio.wrap_future(_pool.submit(work))
