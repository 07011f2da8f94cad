"""What every HTTP request passes first: it is counted, and refused at once if the server cannot take it."""

import logging
import time
from collections import Counter
from functools import partial
from ipaddress import ip_address, ip_network
from typing import Any

from django.conf import settings
from django.http import HttpResponse

from memoryconsole.serving import limits, metrics

log = logging.getLogger(__name__)

_KEYED = ("api", "engram", "mcp")
_INTERFACES = {name: name for name in _KEYED} | {
    "v1": "proxy",
    "healthz": "probes",
    "metrics": "probes",
    "static": "static",
}

stopping = False
in_flight: Counter[str] = Counter()  # By interface, so that a flood of pages or streams turns no gateway away.
metrics.in_flight.set_function(in_flight.total)


def interface_of(path: str) -> str:
    return _INTERFACES.get(path[1:].partition("/")[0], "pages")


async def admit(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    interface = interface_of(scope["path"])
    started, status = time.monotonic(), 499  # 499: the client left first.
    scope = _as_forwarded(scope)

    async def watched(event: dict[str, Any]) -> None:
        nonlocal status
        status = event.get("status", status)
        if event.get("status") == 429 and interface in _KEYED:
            event["headers"] = [*event["headers"], (b"Retry-After", b"%d" % limits.rate.seconds_left())]
        await send(event)

    refusal = _refusal(interface, scope)
    in_flight[interface] += 1
    try:
        await (answer(refusal, watched) if refusal else application(scope, receive, watched))
    finally:
        in_flight[interface] -= 1
        seconds = time.monotonic() - started
        metrics.requests.labels(interface, status).inc()
        metrics.request_seconds.labels(interface).observe(seconds)
        log.info("%.10s %s %d %.1f ms", scope["method"], interface, status, seconds * 1000)


async def answer(response: HttpResponse, send: Any) -> None:
    response["Content-Length"] = len(response.content)
    response["X-Content-Type-Options"] = "nosniff"
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


def _refusal(interface: str, scope: dict[str, Any]) -> HttpResponse | None:
    accept = dict(scope["headers"]).get(b"accept", b"").decode("latin-1")
    refuse = partial(limits.refusal, accept=accept, path=scope["path"])
    if stopping:
        return refuse(503, "server: it is stopping. Try again", retry_after=1)
    # A call to the proxy spends most of its time waiting for the model, and holds no thread meanwhile.
    if in_flight[interface] >= settings.MAX_IN_FLIGHT * (4 if interface == "proxy" else 1):
        return refuse(503, limits.OVERLOADED, retry_after=1)
    # A call with a key is counted once that key is accepted.
    if interface == "pages" and limits.rate.exceeded_by((scope.get("client") or [""])[0]):
        return refuse(429, limits.too_often(), retry_after=limits.rate.seconds_left())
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
