"""What every websocket passes: it must come from our own pages, and it closes when its user loses access."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import DatabaseError
from django.http.request import split_domain_port, validate_host
from django.utils import timezone

from memoryconsole.access.roles import Role, role_of
from memoryconsole.serving import metrics
from recall import capacity

MAX_OPEN = 2000
SIGNED_OUT = 4403  # The close code.


class _Socket:
    def __init__(self, scope: dict[str, Any], role: Role | None, receive: Any, send: Any) -> None:
        self.user, self.role, self.session_key = scope["user"], role, scope["session"].session_key
        self.closed, self._receive, self._send = False, receive, send

    async def receive(self) -> dict[str, Any]:
        while (event := await self._receive())["type"] == "websocket.receive":
            await _check([self])
            if not self.closed:
                break
        return event

    async def send(self, event: dict[str, Any]) -> None:
        if not self.closed:
            self.closed = event["type"] == "websocket.close"
            await self._send(event)


_open: set[_Socket] = set()
_checker = ThreadPoolExecutor(1, "sockets")  # Not a worker, so that a removal never waits behind the turns.
metrics.sockets.set_function(lambda: len(_open))


def same_origin(application: Any) -> Any:
    """A browser sends our cookies from any port of this host, so the whole origin must match."""

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        origin, host = (headers.get(name, b"").decode("latin-1").lower() for name in (b"origin", b"host"))
        host = host or origin.partition("://")[2]
        ours = origin.partition("://")[2] == host and validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
        if origin and (ours or origin == settings.PUBLIC_URL) and len(_open) < MAX_OPEN:
            await application(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    return guarded


def signed_in(application: Any) -> Any:
    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        if not scope["user"].is_active:
            return await send({"type": "websocket.close"})
        socket = _Socket(scope, await _ask(role_of, scope["user"]), receive, send)
        _open.add(socket)
        try:
            await application(scope, socket.receive, socket.send)
        finally:
            _open.discard(socket)

    return guarded


async def watch_forever() -> None:
    """Asks the database, and not Redis, so that a removal holds on every process whatever else is down."""
    while True:
        await asyncio.sleep(0.5)
        if _open:
            await _check(list(_open))


async def _check(sockets: list[_Socket]) -> None:
    try:
        lapsed = await _ask(_lapsed, sockets)
    except DatabaseError:
        return  # Nothing can be read just now, by these sockets either.
    for socket in lapsed:
        await socket.send({"type": "websocket.close", "code": SIGNED_OUT})


async def _ask(question: Callable[[Any], Any], about: Any) -> Any:
    def ask() -> Any:
        try:
            return question(about)
        finally:
            capacity.return_connection()

    return await asyncio.wrap_future(_checker.submit(ask))


def _lapsed(sockets: list[_Socket]) -> list[_Socket]:
    """Those whose user has signed out, has a new password or another role, or is gone."""
    users = User.objects.prefetch_related("groups").in_bulk({socket.user.pk for socket in sockets})
    sessions = Session.objects.filter(pk__in={socket.session_key for socket in sockets}, expire_date__gt=timezone.now())
    keys = set(sessions.values_list("pk", flat=True))
    standing = {pk: (role_of(user), user.password) for pk, user in users.items()}
    return [
        socket
        for socket in sockets
        if socket.session_key not in keys or standing.get(socket.user.pk) != (socket.role, socket.user.password)
    ]
