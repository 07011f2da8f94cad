"""What memory needs to know of a chat completion request. Judging the rest of it is left to the model server."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from ninja.errors import HttpError

from memoryconsole.api.proxy import clients
from memoryconsole.turn_loop import with_context

MAX_USER, MAX_SESSION = 256, 128


@dataclass
class Exchange:
    """A user's message in the request, and what followed it."""

    place: int  # Among the request's messages.
    text: str
    attachments: list[Any]
    replies: list[str] = field(default_factory=list)
    steps: int = 0  # The messages of any role after it.


@dataclass
class Call:
    raw: bytes
    body: dict[str, Any]
    exchanges: list[Exchange]  # The last one is to be answered.
    user: str
    user_name: str
    session: str  # The conversation's name, if the client gives one.
    ui_chat: str  # Open WebUI's id for it.
    is_task: bool
    is_retry: bool  # OpenAI's own clients say so.

    @classmethod
    def read(cls, raw: bytes, headers: dict[bytes, bytes]) -> "Call":
        """Raises HttpError."""
        try:
            body = json.loads(raw)  # orjson would round a long seed, and refuse half an emoji.
        except (ValueError, RecursionError) as error:
            raise HttpError(400, f"body: not JSON ({error})") from None
        messages = body.get("messages") if isinstance(body, dict) else None
        if not (isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
            raise HttpError(400, "messages: must be a list of messages")
        exchanges = _exchanges(messages)
        system = next((_text(each) for each in messages[:1] if each.get("role") == "system"), "")
        return cls(
            raw,
            body,
            exchanges,
            user=_header(headers, "X-Memory-User", MAX_USER)
            or _name(body.get("user"), "user", MAX_USER)
            or _name(body.get("safety_identifier"), "safety_identifier", MAX_USER)
            or _header(headers, "X-OpenWebUI-User-Id", MAX_USER),
            user_name=_storable(unquote(headers.get(b"x-openwebui-user-name", b"")))[:MAX_USER],
            session=_header(headers, "X-Memory-Session", MAX_SESSION),
            ui_chat=_header(headers, "X-OpenWebUI-Chat-Id", MAX_SESSION),
            is_task=bool(_header(headers, "X-Memory-Task", MAX_SESSION))
            or (len(exchanges) == 1 and clients.is_task(exchanges[0].text, system)),
            is_retry=headers.get(b"x-stainless-retry-count", b"0") != b"0",
        )

    @property
    def prefill(self) -> str:
        """The start of the reply, if the model is asked to carry on with it."""
        last = self.body["messages"][-1]
        return _text(last) if last.get("role") == "assistant" else ""

    def forwarded(self, context: str) -> bytes:
        if not context:
            return self.raw
        messages, place = list(self.body["messages"]), self.exchanges[-1].place
        messages[place] = with_context(messages[place], context)
        return json.dumps(self.body | {"messages": messages}).encode()


def _exchanges(messages: list[dict[str, Any]]) -> list[Exchange]:
    found: list[Exchange] = []
    for place, message in enumerate(messages):
        role, content, text = message.get("role"), message.get("content"), _text(message)
        if role == "user" and isinstance(content, str | list) and not (found and clients.is_loop_step(text)):
            attachments = [part for part in content if not _is_text(part)] if isinstance(content, list) else []
            found.append(Exchange(place, clients.own_words(text), attachments))
        elif found and role not in ("system", "developer"):
            found[-1].steps += 1
            found[-1].replies += [text] * (role == "assistant" and bool(text))
    return found


def _text(message: dict[str, Any]) -> str:
    if isinstance(content := message.get("content"), list):
        content = "\n".join(part["text"] for part in content if _is_text(part))
    return _storable(content) if isinstance(content, str) else ""


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()


def _header(headers: dict[bytes, bytes], name: str, limit: int) -> str:
    return _name(headers.get(name.lower().encode(), b"").decode(errors="surrogateescape"), name, limit)


def _name(value: Any, where: str, limit: int) -> str:
    name = str(value).strip() if type(value) in (str, int) else ""
    if len(name) > limit or name != _storable(name):
        raise HttpError(400, f"{where}: must be UTF-8 text of at most {limit} characters")
    # A placeholder that the client left unfilled is the same for everybody, and would make them one person.
    return "" if "{{" in name else name
