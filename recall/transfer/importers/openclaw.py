"""OpenClaw's conversations. Its database and its four kinds of file all hold the same message objects."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import orjson
from pydantic import BeforeValidator, Field, ValidationError

from policies.chats import WEBCHAT, Address, resolve
from recall.transfer.importers.places import UNKNOWN_CHAT
from recall.transfer.importers.records import (
    AFTER_BAD_RECORD,
    COMMAND,
    Fields,
    Label,
    LeftOut,
    Message,
    Moment,
    Options,
    Problem,
    Records,
    Text,
    Where,
)

_NOT_SPOKEN = re.compile(r"(?i)tool|system|custom|bash|branch|compaction|developer")  # How other roles begin.
_NOT_THE_MODEL = ("gateway-injected", "delivery-mirror")
_SILENCE = ("NO_REPLY", "HEARTBEAT_OK")
_ORPHAN = Problem(AFTER_BAD_RECORD)
_MOST_WAITING = 1000

# By OpenClaw's reference to a conversation: its channel, its type and its id.
Conversations = Mapping[str, tuple[str, str, str]]


class _Part(Fields):
    type: str = ""
    text: Text = ""


class _Transport(Fields):
    channel: Label | None = None
    conversationRef: Label | None = None
    messageId: Label | None = None


class _Identity(Fields):
    accountId: Label | None = None


class _Meta(Fields):
    id: Label | None = None
    runId: Label | None = None
    steerTargetRunId: Label | None = None
    senderId: Label | None = None
    senderName: Label | None = None
    senderIdentity: _Identity | None = None
    transport: _Transport | None = None


class _Provenance(Fields):
    kind: str = "external_user"


class _Said(Fields):
    role: Annotated[Literal["user", "assistant"], BeforeValidator(lambda role: str(role).strip().lower())]
    content: Text | list[_Part] | None = None
    timestamp: Moment = None
    model: str | None = None
    stopReason: str | None = None
    idempotencyKey: str | None = None
    provenance: _Provenance | None = None
    meta: _Meta = Field(_Meta(), alias="__openclaw")

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n\n".join(part.text for part in self.content if part.type == "text").strip()
        return (self.content or "").strip()


class Transcript:
    """One session's entries, in order. A person's messages wait for the reply, which has their turn's id."""

    def __init__(
        self,
        options: Options,
        session_id: Any,
        key: Any = None,
        *,
        channel: str = "",
        chat_type: str = "",
        conversations: Conversations | None = None,
    ) -> None:
        self.session_id, self.channel, self.chat_type = str(session_id or "")[:100], channel, chat_type
        self.key, self.conversations = str(key or options.session_key).strip(), conversations or {}
        owner = re.match(r"(?i)agent:([^:]+):(?=.)", self.key)
        self.agent = agent = owner[1].lower() if owner and not options.agent else options.required_agent
        if owner and owner[1].lower() != agent:
            self.key = f"agent:{agent}:{self.key[owner.end() :]}"
        self.waiting: list[tuple[str, Message]] = []
        self.asked: Message | None = None  # What opened the turn that is being answered.
        self.unanswerable: LeftOut | Problem | None = None  # What becomes of replies, if no person is known to have.

    def entry(self, place: str, entry: Any) -> Records:
        if not isinstance(entry, dict):
            cut = entry == "[Truncated]"
            yield place, Problem("OpenClaw cut it out; import the bundle's events.jsonl" if cut else "is no entry")
            self.lose()
        elif entry.get("type") == "message" or isinstance(entry.get("message"), dict):
            yield from self.message(place, entry.get("message"), entry.get("id"), entry.get("timestamp"))

    def message(self, place: str, fields: Any, entry_id: Any = None, recorded_at: Any = None) -> Records:
        if isinstance(fields, dict) and _NOT_SPOKEN.match(str(fields.get("role"))):
            yield place, LeftOut.NO_CONVERSATION
            return
        try:
            said = _Said.model_validate({"timestamp": recorded_at} | fields if isinstance(fields, dict) else fields)
            entry_id = str(entry_id or said.meta.id or "")[:200]
            yield from (self._heard if said.role == "user" else self._answered)(place, said, entry_id)
        except ValidationError as error:
            yield place, Problem.of(error)
            self.lose()

    def lose(self) -> None:
        """The reply to a record that cannot be read must not pass for a reply to the person before."""
        self.unanswerable = _ORPHAN

    def end(self) -> Records:
        waiting, self.waiting = self.waiting, []
        yield from waiting

    def _heard(self, place: str, said: _Said, entry_id: str) -> Records:
        text, meta = said.text, said.meta
        if said.provenance and said.provenance.kind != "external_user":
            yield from self.end()
            self.unanswerable = LeftOut.MACHINE
            yield place, LeftOut.MACHINE
            return
        if not (self.key or self._is_direct(meta)):
            yield from self.end()
            self.unanswerable = LeftOut.UNKNOWN_CHAT
            yield place, LeftOut.UNKNOWN_CHAT
            return
        own_id = (meta.transport and meta.transport.messageId) or (said.idempotencyKey or "").removesuffix(":user")
        message = Message(
            self._where(meta), text, "user", own_id[:500] or entry_id, meta.senderName or "", said.timestamp
        )
        message.entry_id, message.is_command = entry_id, bool(COMMAND.match(text))
        if not meta.steerTargetRunId or not self.asked or len(self.waiting) > _MOST_WAITING:
            yield from self.end()
            self.asked, self.unanswerable = message, None
        self.waiting.append((place, message))

    def _answered(self, place: str, said: _Said, entry_id: str) -> Records:
        run_id, asked = said.meta.runId, self.asked
        if run_id and not self.unanswerable and self.waiting and self.waiting[0][1] is asked:
            self.waiting[0][1].id = run_id
        yield from self.end()
        if said.model in _NOT_THE_MODEL or said.stopReason in ("toolUse", "error") or said.text in _SILENCE:
            yield place, LeftOut.NO_CONVERSATION
        elif self.unanswerable or not (asked or self.key):
            yield place, self.unanswerable or LeftOut.UNKNOWN_CHAT
        else:
            where = asked.where if asked else self._where(_Meta())
            yield (
                place,
                Message(where, said.text, "assistant", run_id or entry_id, "", said.timestamp, entry_id=entry_id),
            )

    def _is_direct(self, meta: _Meta) -> bool:
        """Without its key, only a direct chat on a channel shows which chat it is. No such chat is incognito."""
        return bool(meta.transport and meta.transport.conversationRef) and self._where(meta).type == "direct"

    def _where(self, meta: _Meta) -> Where:
        transport, sender = meta.transport or _Transport(), meta.senderId or ""
        key = self.key or f"agent:{self.agent}:{UNKNOWN_CHAT}-{self.session_id}"
        shown = resolve(Address(agent=self.agent, session_key=key))
        # A session's channel is that of its latest message, so it speaks only for one with no transport of its own.
        provider = transport.channel or (shown.provider if shown.chat_id or meta.transport else self.channel) or WEBCHAT
        if shown.chat_id:
            return Where(self.agent, key, provider, shown.chat_id, sender)
        if provider == WEBCHAT:
            return Where(self.agent, key, provider, key, sender)
        reference = transport.conversationRef
        account = (meta.senderIdentity and meta.senderIdentity.accountId) or "default"
        if known := self.conversations.get(reference or ""):
            _, kind, chat_id = known
        elif reference and reference != _reference(provider, account, "direct", sender):
            kind, chat_id = "group", reference
        elif self.chat_type in ("group", "channel") and not reference:
            kind, chat_id = self.chat_type, self.session_id
        else:
            kind, chat_id = "direct", sender or provider
        return Where(self.agent, key, provider, chat_id, sender, kind)


def _reference(channel: str, account: str, kind: str, peer: str) -> str:
    """OpenClaw's name for a conversation. It shows whether a message was sent in its sender's direct chat."""
    return f"conv_{hashlib.sha256(orjson.dumps([channel, account, kind, peer, '', ''])).hexdigest()[:32]}"
