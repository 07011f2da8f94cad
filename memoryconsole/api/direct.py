"""Serves key-authenticated routes on the worker threads, without the middleware that only pages need."""

from io import BytesIO
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpResponseBase

from memoryconsole.serving import admission, limits, outages, workers
from recall.llm.capacity import Overloaded


class _Bare(BaseHandler):
    def __init__(self) -> None:
        self._view_middleware = self._template_response_middleware = []  # type: ignore[var-annotated]
        self._exception_middleware = [outages.answer]
        self._middleware_chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]


_handler = _Bare()


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    body, more, limit = BytesIO(), True, limits.body_limit(scope["path"])
    while more and body.tell() <= limit:
        event = await receive()
        if event["type"] == "http.disconnect":
            return
        body.write(event.get("body", b""))
        more = event.get("more_body", False)
    response: Any
    if body.tell() > limit:
        response = limits.refusal(413, limits.too_large(limit))
    else:
        body.seek(0)
        try:
            response = await workers.run(_respond, scope, body)
        except Overloaded:
            response = limits.refusal(503, limits.OVERLOADED, retry_after=5)
    await admission.answer(response, send)


def _respond(scope: dict[str, Any], body: BytesIO) -> HttpResponseBase:
    response = _handler.get_response(ASGIRequest(scope, body))
    if response.status_code in (404, 405) and "json" not in response["Content-Type"]:
        allowed = response.get("Allow")
        cause = f"method: this path takes {allowed}" if allowed else "path: no such call; see /api/v1/openapi.json"
        response = limits.refusal(response.status_code, cause)
        if allowed:
            response["Allow"] = allowed
    return response
