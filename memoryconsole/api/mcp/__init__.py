"""MCP at /mcp. The SDK takes a second to import, so it is loaded by the first call that has a key."""

import asyncio
import contextvars
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from ninja.errors import HttpError

from memoryconsole.api.keys import holder_of
from memoryconsole.serving import admission, limits, outages, workers
from recall.capacity import Overloaded

T = TypeVar("T")

_starting = asyncio.Lock()
_running: dict[str, Any] = {}


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    scheme, _, token = headers.get("authorization", "").partition(" ")
    origin, _ = split_domain_port(headers.get("origin", "").partition("//")[2])
    try:
        if "origin" in headers and not validate_host(origin, settings.ALLOWED_HOSTS):
            raise HttpError(403, "Origin: not one of MEMORYCONSOLE_ALLOWED_HOSTS")
        if scheme.lower() != "bearer":
            raise HttpError(401, "Authorization: send a valid key as 'Bearer KEY'")
        holder = await work(holder_of, token.strip())
    except HttpError as refusal:
        response = limits.refusal(refusal.status_code, refusal.message)
        if refusal.status_code == 401:
            response["WWW-Authenticate"] = "Bearer"
        return await admission.answer(response, send)
    await (await _manager()).handle_request(scope | {"holder": holder}, receive, send)


async def work(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Run on the threads that serve turns. An outage or an overload raises a 503."""

    def guarded() -> T:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if cause := outages.handle(error):
                raise HttpError(503, cause) from None
            raise

    try:
        return await workers.run(guarded)
    except Overloaded:
        raise HttpError(503, limits.OVERLOADED) from None


async def _manager() -> Any:
    """The SDK's session manager. It expects to be started by a lifespan event, which daphne never sends."""
    async with _starting:
        if not _running:
            manager = (await asyncio.to_thread(import_module, f"{__name__}.tools")).session_manager()
            ready = asyncio.Event()
            task = asyncio.create_task(_keep_running(manager, ready), context=contextvars.Context())
            await ready.wait()
            _running.update(manager=manager, task=task)
    return _running["manager"]


async def _keep_running(manager: Any, ready: asyncio.Event) -> None:
    async with manager.run():
        ready.set()
        await asyncio.Future()
