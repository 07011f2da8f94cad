"""Talking to a language model at any OpenAI-compatible endpoint."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar
from functools import cache
from typing import Any

from recall import capacity
from recall.llm import http
from recall.llm.assembly import Assembly
from recall.llm.completions import stream
from recall.llm.endpoint import Endpoint, configured
from recall.llm.http import request
from recall.llm.replies import Message, ModelError, Reply, Tool, ToolCall, tool

__all__ = [
    "Assembly", "Endpoint", "Message", "ModelError", "Reply", "Tool", "ToolCall",
    "ask", "configured", "request", "stop", "stream", "tool",
]  # fmt: skip

# Whoever may stop waiting sets a future here, and completes it to cancel the calls of `ask`.
stop: ContextVar[Future[Any] | None] = ContextVar("stop", default=None)
_starting = threading.Lock()


def ask(
    endpoint: Endpoint, messages: Sequence[Message], *, tools: Sequence[Tool] = (), max_tokens: int, seconds: float
) -> Reply:
    """Wait for the whole reply. After `seconds`, cancels the request and raises TimeoutError."""

    async def whole() -> Reply:
        pieces = [piece async for piece in stream(endpoint, messages, tools=tools, max_tokens=max_tokens)]
        return next(piece for piece in pieces if isinstance(piece, Reply))

    if seconds <= 0:
        raise TimeoutError
    future = asyncio.run_coroutine_threadsafe(whole(), _loop())
    with capacity.waiting():
        try:
            ends = [future, stopper] if (stopper := stop.get()) else [future]
            if stopper in wait(ends, seconds, FIRST_COMPLETED).done:
                raise ModelError("The asker stopped waiting for the answer.")
            return future.result(0)
        finally:
            future.cancel()


def warm_up() -> None:
    """Make the client ahead of the first recall, whose deadline would have to cover it."""
    if configured():
        http.client_for(_loop(), None)


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model", daemon=True).start()
    return loop
