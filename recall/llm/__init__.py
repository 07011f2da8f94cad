"""Talking to a language model at any OpenAI-compatible endpoint."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import cache
from importlib import import_module
from types import ModuleType

from recall.llm import capacity
from recall.llm.endpoint import Endpoint, configured
from recall.llm.replies import Message, ModelError, Reply, Tool, ToolCall, tool

__all__ = ["Endpoint", "Message", "ModelError", "Reply", "Tool", "ToolCall", "ask", "configured", "stream", "tool"]

_starting = threading.Lock()


async def stream(
    endpoint: Endpoint, messages: Sequence[Message], *, tools: Sequence[Tool] = (), max_tokens: int = 2048
) -> AsyncGenerator[str | Reply]:
    """Each piece of text as it arrives, then the whole Reply. Raises ModelError. Closing this ends the request."""
    sdk = _sdk() if _sdk.cache_info().currsize else await asyncio.to_thread(_sdk)
    async with aclosing(sdk.stream(endpoint, messages, tools, max_tokens)) as pieces:
        async for piece in pieces:
            yield piece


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
            return future.result(seconds)
        finally:
            future.cancel()


def warm_up(endpoint: Endpoint | None = None) -> None:
    """Load the SDK ahead of the first recall. A console without a model never pays for it."""
    if endpoint := endpoint or configured():
        _sdk().client_for(_loop(), endpoint.url, endpoint.key)


@cache
def _sdk() -> ModuleType:
    return import_module("recall.llm.sdk")


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model", daemon=True).start()
    return loop
