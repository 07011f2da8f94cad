"""Passes a request to the model server and its answer back, and reads the reply as it goes by."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ninja.errors import HttpError

from memoryconsole.api.proxy import protocol
from recall import llm

SILENCE_SECONDS = 600  # As long as OpenAI's own clients wait.
MAX_ANSWER = 64 * 2**20  # Bytes in an answer that is not streamed, or in one event.
SHORTEST_SECRET = 8  # A shorter key stands in for none, and may be any word of an error.
# Any other header may hold the caller's key, their account or who they are.
_FORWARDED = (b"accept", b"openai-beta", b"anthropic-beta", b"traceparent", b"x-request-id")
_OF_THE_CONNECTION = {
    b"alt-svc", b"connection", b"content-encoding", b"content-length", b"date", b"keep-alive", b"server",
    b"set-cookie", b"strict-transport-security", b"trailer", b"transfer-encoding", b"upgrade",
}  # fmt: skip


@dataclass
class Relay:
    endpoint: llm.Endpoint
    headers: dict[bytes, bytes]  # The caller's.
    send: Callable[[dict[str, Any]], Awaitable[None]]
    # Gets the reply's text once, however it ends. That is before the client sees the end, and sends its next message.
    on_reply: Callable[[str], Awaitable[None]] | None = None
    _assembly: llm.Assembly = field(default_factory=llm.Assembly)
    _streaming: bool = False

    async def run(self, method: str, path: str, body: bytes | None = None) -> None:
        """Raises HttpError if no answer came. Cancelling this closes the connection to the model server."""
        headers = {name.decode(): value.decode() for name in _FORWARDED if (value := self._header(name))}
        try:
            async with llm.request(
                self.endpoint, method, path, body, headers=headers, silence=SILENCE_SECONDS
            ) as answer:
                if 300 <= answer.status_code < 400:  # The client would follow it, to a host that nobody chose.
                    raise llm.ModelError("The model server redirects to another URL. Set that one on the Model page.")
                streamed = answer.is_success and protocol.EVENT_STREAM in answer.headers.get("content-type", "")
                await (self._stream(answer) if streamed else self._whole(answer))
        except llm.ModelError as error:
            if not self._streaming:
                raise HttpError(502, str(error)) from None
            await self._hand_over()
            await self._write(protocol.error_event(str(error)))
        finally:
            await self._hand_over()

    async def _whole(self, answer: Any) -> None:
        content = bytearray()
        async for piece in answer.aiter_bytes():
            _append(content, piece)
        if answer.is_success:
            self._read(content)
            await self._hand_over()
        elif len(self.endpoint.key) >= SHORTEST_SECRET:  # An answer to a wrong key may quote it.
            content = content.replace(self.endpoint.key.encode(), b"...")
        await self._start(answer, (b"content-length", b"%d" % len(content)))
        await self._write(bytes(content))

    async def _stream(self, answer: Any) -> None:
        self._streaming, unread = True, bytearray()
        await self._start(answer, (b"x-accel-buffering", b"no"))  # Or nginx would hold it back.
        async for piece in answer.aiter_bytes():
            _append(unread, piece)
            *lines, unread = unread.split(b"\n") if b"\n" in piece else [unread]
            events = [line[5:].strip() for line in lines if line.startswith(b"data:")]
            for data in events:
                self._read(data)
            if protocol.DONE in events:
                end = max(piece.rfind(b"data:"), 0)
                await self._write(piece[:end], more=True)
                await self._hand_over()
                piece = piece[end:]
            await self._write(piece, more=True)
        await self._hand_over()
        await self._write(b"")

    def _read(self, data: bytearray) -> None:
        with suppress(Exception):  # A server can send anything, and the client gets it all the same.
            self._assembly.add(json.loads(data))

    async def _hand_over(self) -> None:
        on_reply, self.on_reply, reply = self.on_reply, None, self._assembly.reply
        if on_reply and reply.text and not reply.tool_calls:  # After a tool call, the reply is still to come.
            await on_reply(reply.text)

    def _header(self, name: bytes) -> bytes:
        return value if (value := self.headers.get(name, b"")).isascii() else b""

    async def _start(self, answer: Any, own: tuple[bytes, bytes]) -> None:
        headers = [(name, value) for name, value in answer.headers.raw if name.lower() not in _OF_THE_CONNECTION]
        await self.send({"type": "http.response.start", "status": answer.status_code, "headers": [*headers, own]})

    async def _write(self, body: bytes, more: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": body, "more_body": more})


def _append(held: bytearray, piece: bytes) -> None:
    held += piece
    if len(held) > MAX_ANSWER:
        raise llm.ModelError(f"The model server's answer is larger than {MAX_ANSWER // 2**20} MB.")
