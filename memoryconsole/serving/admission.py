"""What every HTTP request passes first: it is counted, and refused at once if the server cannot take it."""

import logging
import time
from collections import Counter
from ipaddress import ip_address, ip_network
from typing import Any

from django.conf import settings
from django.http import HttpResponse

from memoryconsole.serving import limits, metrics

log = logging.getLogger(__name__)

_DOORS = {"api": "api", "engram": "engram", "mcp": "mcp", "healthz": "probes", "metrics": "probes", "static": "static"}

stopping = False
in_flight: Counter[str] = Counter()  # By door, so that a flood of pages turns no gateway away.
metrics.in_flight.set_function(in_flight.total)
_rate = limits.Rate()


async def admit(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    door = _DOORS.get(scope["path"][1:].partition("/")[0], "pages")
    headers, started, status = dict(scope["headers"]), time.monotonic(), 499  # 499: the client left first.
    scope = _as_forwarded(scope)

    async def watched(event: dict[str, Any]) -> None:
        nonlocal status
        status = event.get("status", status)
        await send(event)

    refusal = _refusal(door, scope, headers)
    in_flight[door] += 1
    try:
        await (answer(refusal, watched) if refusal else application(scope, receive, watched))
    finally:
        in_flight[door] -= 1
        seconds = time.monotonic() - started
        metrics.requests.labels(door, status).inc()
        metrics.request_seconds.labels(door).observe(seconds)
        log.info("%.10s %s %d %.1f ms", scope["method"], door, status, seconds * 1000)


async def answer(response: HttpResponse, send: Any) -> None:
    response["Content-Length"] = len(response.content)
    response["X-Content-Type-Options"] = "nosniff"
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


def _refusal(door: str, scope: dict[str, Any], headers: dict[bytes, bytes]) -> HttpResponse | None:
    accept = headers.get(b"accept", b"").decode("latin-1")
    if stopping:
        return limits.refusal(503, "server: it is stopping. Try again", retry_after=1, accept=accept)
    if in_flight[door] >= settings.MAX_IN_FLIGHT:
        return limits.refusal(503, limits.OVERLOADED, retry_after=1, accept=accept)
    key = scope["path"].split("/")[2:3] if door == "engram" else [headers.get(b"authorization")]
    caller = key[0] if any(key) and door != "pages" else (scope.get("client") or [""])[0]
    if door not in ("probes", "static") and (wait := _rate.wait_for(caller)):
        detail = f"rate: more than the limit of {settings.RATE_LIMIT:,} requests a minute"
        return limits.refusal(429, detail, retry_after=wait, accept=accept)
    return None


def _as_forwarded(scope: dict[str, Any]) -> dict[str, Any]:
    """The scope with the client's own address, if our proxies name it. Whatever the client itself wrote is ignored."""
    if not (settings.PROXIES and scope.get("client")):
        return scope
    hops = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for").decode("latin-1")
    client = ip_address(scope["client"][0])
    for hop in reversed(hops.split(",")[-10:]):
        if not any(client in ip_network(proxy) for proxy in settings.PROXIES):
            break
        try:
            client = ip_address(hop.strip())
        except ValueError:
            break
    return scope | {"client": [str(client), 0]}
