"""Requests to a model server. They carry the endpoint's key, and no other that the environment holds."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import httpx2

from recall.llm.endpoint import Endpoint
from recall.llm.replies import ModelError

SILENCE_SECONDS = 120
TOO_SLOW = "The model server did not answer in time."
BROKE_OFF = "The model's answer broke off before it was complete."


class Unreachable(ModelError):
    """No answer began, so it is safe to try again."""


@asynccontextmanager
async def request(
    endpoint: Endpoint,
    method: str,
    path: str,
    body: Any = None,
    *,
    headers: dict[str, str] | None = None,
    silence: float = SILENCE_SECONDS,
) -> AsyncIterator[httpx2.Response]:
    """The response, of any status and not yet read. Bytes go as they are. A broken connection raises ModelError."""
    sent = httpx2.Headers(headers)
    # Some servers want a key, and take any.
    sent.update({"Authorization": f"Bearer {endpoint.key or 'none'}", "Content-Type": "application/json"})
    options: dict[str, Any] = {"content" if isinstance(body, bytes) else "json": body}
    options["timeout"] = httpx2.Timeout(silence, connect=10)
    try:
        client, response = client_for(asyncio.get_running_loop(), _proxy_for(endpoint.url)), None
    except (ValueError, ImportError, httpx2.InvalidURL):  # SOCKS needs a library of its own.
        raise ModelError("HTTPS_PROXY must be an http:// or https:// URL.") from None
    try:
        async with client.stream(method, endpoint.url + path, headers=sent, **options) as response:
            yield response
    except httpx2.TimeoutException:
        raise ModelError(TOO_SLOW) from None
    except (httpx2.RequestError, httpx2.InvalidURL):
        if response is not None:
            raise ModelError(BROKE_OFF) from None
        raise Unreachable("The model server could not be reached. Check that it is running, and its URL.") from None


def _proxy_for(url: str) -> str | None:
    """HTTPS_PROXY, unless NO_PROXY names the host. A proxy could read plain HTTP, so that never takes one."""
    parts = urlsplit(url)
    if parts.scheme != "https" or not (proxy := getproxies_environment().get("https")) or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@lru_cache(maxsize=8)
def client_for(loop: asyncio.AbstractEventLoop, proxy: str | None) -> httpx2.AsyncClient:
    """Connections belong to the loop that opened them. A redirect would carry memories to a host that nobody chose."""
    # Usual servers close an idle connection after five seconds.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=4)
    return httpx2.AsyncClient(
        transport=httpx2.AsyncHTTPTransport(limits=limits, proxy=proxy),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # One caller's would go with the next one's call.
        trust_env=False,
        follow_redirects=False,
    )
