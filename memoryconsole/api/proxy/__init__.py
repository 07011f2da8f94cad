"""OpenAI's protocol at /v1/: the console's model server, with memory."""

import asyncio
from typing import Any

from ninja.errors import HttpError

from memoryconsole.api.proxy import access, protocol
from memoryconsole.api.proxy.call import Call
from memoryconsole.api.proxy.completions import complete
from memoryconsole.api.proxy.relay import Relay
from memoryconsole.serving import admission, limits

_METHODS = {"/v1/chat/completions": "POST", "/v1/models": "GET"}
_SERVED = "this server has only POST /v1/chat/completions and GET /v1/models"


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    try:
        await _serve(scope, receive, send)
    except HttpError as refusal:
        response = protocol.error(refusal.status_code, refusal.message)
        if refusal.status_code == 429:
            response["Retry-After"] = limits.rate.seconds_left()
        elif refusal.message == access.NO_MODEL:
            response["X-Should-Retry"] = "false"
        await admission.answer(response, send)


async def _serve(scope: dict[str, Any], receive: Any, send: Any) -> None:
    path, headers = scope["path"].rstrip("/"), dict(scope["headers"])
    if path not in _METHODS:
        raise HttpError(404, f"path: {_SERVED}")
    if scope["method"] != _METHODS[path]:
        raise HttpError(405, f"method: {_SERVED}")
    allowed = await access.check(headers.get(b"authorization", b""))
    if (body := await _body(receive, limits.body_limit(path))) is None:
        return
    if path == "/v1/models":
        work = asyncio.create_task(Relay(allowed.model_server(), headers, send).run("GET", "/models"))
    else:
        work = asyncio.create_task(complete(allowed, Call.read(body, headers), headers, send))
    hang_up = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hang_up.cancel()
        work.cancel()
        await asyncio.wait([work])
    if not work.cancelled():
        work.result()


async def _body(receive: Any, limit: int) -> bytes | None:
    """None if the client left."""
    body, more = bytearray(), True
    while more:
        if (event := await receive())["type"] == "http.disconnect":
            return None
        body += event.get("body", b"")
        more = event.get("more_body", False)
        if len(body) > limit:
            raise HttpError(413, limits.too_large(limit))
    return bytes(body)
