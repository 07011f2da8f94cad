"""Daphne, taught to refuse a large body before it arrives, and to finish what it has begun before it stops."""

import asyncio
import signal
import time
from collections.abc import Callable, Coroutine
from io import BytesIO
from typing import IO, Any

from daphne import server  # isort: skip  (It must choose Twisted's reactor before anything else imports one.)
from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from ninja.errors import HttpError
from twisted.internet import defer
from twisted.web.http import HTTPChannel

from memoryconsole.api.proxy import access
from memoryconsole.serving import admission, limits, outages

STOP_SECONDS = 125  # A little over the longest deadline that a policy can give a turn.
LINGER_SECONDS = 5
STALLED_SECONDS = 60
_tasks: list[asyncio.Task[None]] = []  # The loop itself holds them only weakly.


def keep_running(*coroutines: Coroutine[Any, Any, None]) -> None:
    _tasks.extend(map(server.twisted_loop.create_task, coroutines))


class _Request(WebRequest):
    refused = arrived = False
    key_check: asyncio.Task[None] | None = None
    upload: IO[bytes] | None = None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, parsePOSTFormSubmission=False)  # Django parses forms, within its limits.
        self.request_line = self.channel.last_line  # Twisted gives a request its path only once the body is in.

    def gotLength(self, length: int | None) -> None:
        self.target = self.request_line.decode("latin-1").split()[1].partition("?")[0]
        self.limit, self.size = limits.body_limit(self.target), 0
        self.content = BytesIO()
        if (length or 0) > self.limit:
            self._refuse(413, limits.too_large(self.limit))
        elif limits.is_upload(self.target) and length != 0:
            super().gotLength(length)
        else:
            self._expect(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self.size += len(data)
        if self.refused:
            return
        if self.size > self.limit:
            return self._refuse(413, limits.too_large(self.limit))
        self._expect(self.size)
        try:
            self.content.write(data)
            self.content.flush()
        except OSError:
            self._refuse(503, outages.FULL)

    def _expect(self, size: int) -> None:
        """The proxy's bodies wait in memory, so a large one is read only once its key is accepted."""
        if size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and not (self.key_check or limits.is_upload(self.target)):
            self.transport.pauseProducing()
            self.key_check = server.twisted_loop.create_task(self._check_key(self.transport))

    async def _check_key(self, transport: Any) -> None:
        try:
            await access.check(self.getHeader(b"Authorization") or b"")
        except HttpError as refusal:
            if not (self.arrived or self.refused):
                self._refuse(refusal.status_code, refusal.message)
        finally:
            transport.resumeProducing()

    def _refuse(self, status: int, detail: str) -> None:
        """Answer now, but read on for a while: most clients look for an answer only once they have sent it all."""
        self.refused, self.content = True, BytesIO()
        self.requestHeaders.removeHeader(b"Expect")
        accept = self.getHeader("Accept") or ""
        response = limits.refusal(status, detail, retry_after=5 * (status == 503), accept=accept, path=self.target)
        response["Connection"], response["Content-Length"] = "close", len(response.content)
        self.transport.write(f"HTTP/1.1 {status} {response.reason_phrase}\r\n".encode() + response.serialize())
        server.twisted_loop.call_later(LINGER_SECONDS, self.transport.abortConnection)

    def process(self) -> Any:
        self.arrived = True
        if self.refused:
            return self.channel.loseConnection()
        if not isinstance(self.content, BytesIO):  # Daphne would copy all of it into memory.
            self.upload, self.content = self.content, BytesIO()
        return super().process()


class _Channel(HTTPChannel):
    """One connection."""

    last_line, backed_up = b"", False

    def lineReceived(self, line: bytes) -> None:
        self.last_line = line
        super().lineReceived(line)

    def pauseProducing(self) -> None:
        self.backed_up = True
        super().pauseProducing()

    def resumeProducing(self) -> None:
        self.backed_up = False
        super().resumeProducing()


class _Factory(HTTPFactory):
    def buildProtocol(self, address: Any) -> Any:
        channel: Any = _Channel()
        channel.factory, channel.requestFactory, channel.timeOut = self, _Request, self.timeOut
        return channel


class Server(server.Server):
    """`run` calls `on_ready` once it listens, and leaves the reason in `failure` if it cannot."""

    def __init__(self, application: Any, host: str, port: int, on_ready: Callable[[int], None]) -> None:
        interface = host.replace("\\", "\\\\").replace(":", r"\:")
        super().__init__(
            self._serve,
            [f"tcp:port={port}:interface={interface}:backlog=1024"],
            ready_callable=lambda: on_ready(self.port.getHost().port),
            verbosity=0,
            websocket_handshake_timeout=20,
        )
        self.inner, self.failure = application, ""

    def listen_success(self, port: Any) -> None:
        self.port, port.factory = port, _Factory(self)

    def listen_error(self, failure: Any) -> None:
        cause = getattr(failure.value, "socketError", failure.value)
        self.failure = getattr(cause, "strerror", None) or str(cause)
        self.stop()

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        return super().create_application(protocol, scope | {"upload": getattr(protocol, "upload", None)})

    async def _serve(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if not (upload := scope.pop("upload")):
            return await self.inner(scope, receive, send)

        async def in_pieces() -> dict[str, Any]:
            if not upload.closed and (piece := await asyncio.to_thread(upload.read, limits.MB)):
                return {"type": "http.request", "body": piece, "more_body": True}
            upload.close()
            return await receive()

        with upload:
            upload.seek(0)
            await self.inner(scope, in_pieces, send)

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """A long download goes at its reader's pace. Daphne would pile all of it up in memory."""
        await super().handle_reply(protocol, message)
        deadline = time.monotonic() + STALLED_SECONDS
        while message.get("more_body") and getattr(getattr(protocol, "channel", None), "backed_up", False):
            if time.monotonic() > deadline:
                protocol.transport.abortConnection()
            await asyncio.sleep(0.01)

    def kill_all_applications(self) -> Any:
        return defer.Deferred.fromFuture(server.twisted_loop.create_task(self._finish()))

    async def _finish(self) -> None:
        admission.stopping = True
        self.port.stopListening()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.
        deadline = time.monotonic() + STOP_SECONDS
        while admission.in_flight.total() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.1)  # The last answers leave their buffers.
