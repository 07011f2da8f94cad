"""Serves key-authenticated routes on the worker threads, without the middleware that only pages need."""

from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpResponseBase

from memoryconsole import workers
from memoryconsole.api.routes import TOO_LARGE, error


class _Bare(BaseHandler):
    def __init__(self) -> None:
        self._view_middleware = self._template_response_middleware = self._exception_middleware = []  # type: ignore
        self._middleware_chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]


_handler = _Bare()


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    body, more = BytesIO(), True
    while more and body.tell() <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        event = await receive()
        if event["type"] == "http.disconnect":
            return
        body.write(event.get("body", b""))
        more = event.get("more_body", False)
    response: Any
    if body.tell() > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        response = error(413, TOO_LARGE)
    else:
        body.seek(0)
        response = await workers.run(_respond, scope, body)
    response["Content-Length"] = len(response.content)
    response["X-Content-Type-Options"] = "nosniff"
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


def _respond(scope: dict[str, Any], body: BytesIO) -> HttpResponseBase:
    return _handler.get_response(ASGIRequest(scope, body))
