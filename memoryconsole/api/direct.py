"""Serves key-authenticated routes on the worker threads, without the middleware that only pages need."""

import logging
from io import BytesIO
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.core.handlers.asgi import ASGIRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import resolve

from memoryconsole.serving import admission, limits, outages, workers
from recall.capacity import Overloaded

log = logging.getLogger(__name__)


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    body, more = BytesIO(), True
    while more:  # The server has held it to its limit.
        event = await receive()
        if event["type"] == "http.disconnect":
            return
        body.write(event.get("body", b""))
        more = event.get("more_body", False)
    body.seek(0)
    try:
        response = await workers.run(respond, ASGIRequest(scope, body))
    except Overloaded:
        response = limits.refusal(503, limits.OVERLOADED, retry_after=5)
    await admission.answer(response, send)


def respond(request: HttpRequest) -> HttpResponse:
    """The view's answer, with the API's shape for every error."""
    try:
        match = request.resolver_match = resolve(request.path_info)
        response = match.func(request, *match.args, **match.kwargs)
    except Http404:
        return limits.refusal(404, "path: no such call; see /api/v1/openapi.json")
    except SuspiciousOperation:
        return limits.refusal(400, "request: it has too many parameters")
    except Exception as error:
        return outages.answer(request, error) or _failed(request)
    if response.status_code == 405:
        allowed, response = response["Allow"], limits.refusal(405, f"method: this path takes {response['Allow']}")
        response["Allow"] = allowed
    return response


def _failed(request: HttpRequest) -> HttpResponse:
    log.exception("A call failed", extra={"request": request, "status_code": 500})
    return limits.refusal(500, "server: something went wrong, and its log says where")
