"""Whom each reply in a file of messages answers."""

import re
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from recall.transfer.importers.entries import Place
from recall.transfer.importers.places import locate
from recall.transfer.importers.records import AFTER_BAD_RECORD, Message, Problem, Records, Where

_REMEMBERED = 200_000
_WAITING_SESSIONS, _WAITING_MESSAGES = 20_000, 100
_CLOCKS_DIFFER = timedelta(seconds=2)
_ADVICE = "say whom it answers with reply_to or sender_id"
_CONTESTED = Problem(f"several people are waiting for this reply; {_ADVICE}")


class _Asked(NamedTuple):
    where: Where
    id: str
    at: datetime | None
    doubts: int
    shared: bool  # Whether other people's private chats may be on its session key.


class Questions:
    """The latest messages that people wrote in a file, so that each reply can join the one that it answers."""

    def __init__(self) -> None:
        self.latest: OrderedDict[tuple[Any, ...], _Asked] = OrderedDict()
        self.doubts = 0

    def note(self, message: Message) -> None:
        where, shared = message.where, False
        names: list[tuple[str, ...]] = [session := where[:2]]
        if where.sender_id or where.chat_id:
            names += [
                (where.agent, where.session_key, kind, value)
                for kind, value in (("id", message.id), ("sender", where.sender_id), ("chat", where.chat_id))
                if value
            ]
            if _may_be_shared(where.session_key):
                before = self.latest.get(session)
                others = before is not None and (before.shared or _audience(before.where) != _audience(where))
                shared = others or _on_main_key(where)
        asked = _Asked(where, message.id, message.at, self.doubts, shared)
        for name in names:
            self.latest[name] = asked
            self.latest.move_to_end(name)
        while len(self.latest) > _REMEMBERED:
            self.latest.popitem(last=False)

    def doubt(self) -> None:
        """After a record that could not be read, the nearest message may not be the one that a reply answers."""
        self.doubts += 1

    def answered_by(self, reply: Message) -> tuple[Where, str]:
        """The chat and id of the message that `reply` names, or else of the nearest before it. Raises ValueError."""
        where, get = reply.where, self.latest.get
        session = where[:2]
        for name in (("id", reply.reply_to or reply.id), ("sender", where.sender_id), ("chat", where.chat_id)):
            if name[1] and (asked := get(session + name)) and _may_answer(where, asked.where):
                return asked[:2]
        if not ((asked := get(session)) and _may_answer(where, asked.where)):
            return where, ""
        if asked.shared:
            if asked.doubts != self.doubts:
                raise ValueError(AFTER_BAD_RECORD)
            if reply.reply_to:
                raise ValueError("reply_to names no person's message before it; give the reply its sender_id")
            if reply.at and asked.at and reply.at < asked.at - _CLOCKS_DIFFER:
                raise ValueError(f"this reply is older than the message before it; put the oldest first, or {_ADVICE}")
        return asked[:2]


def _may_answer(reply: Where, asked: Where) -> bool:
    """A reply that names another chat than the message before it answers somebody else."""
    if reply == asked:
        return True
    if reply.provider and reply.provider.lower() != (asked.provider.lower() or reply.provider.lower()):
        return False
    if reply.chat_id and asked.chat_id and reply.chat_id != asked.chat_id:
        return False
    if (reply.sender_id or reply.chat_id) in ("", asked.sender_id, asked.chat_id):
        return True
    # The sender is then the agent itself, unless only the sender tells this chat from the others on its key.
    place = locate(asked._replace(sender_id="", chat_id=reply.chat_id))
    return isinstance(place, Place) and bool(place.chat and place.chat.chat_id not in ("", place.chat.provider))


@dataclass(slots=True)
class _Round:
    """The messages on one session key since its last reply, and the replies that follow them."""

    askers: list[tuple[Where, str]] = field(default_factory=list)
    replies: int = 0
    held: tuple[str, Message] | None = None  # A lone reply goes to the nearest message, so the first has to wait.


def uncontested(records: Records) -> Records:
    """On a shared key, two people's messages and then two replies could pair either way. Such replies are refused."""
    rounds: OrderedDict[tuple[str, ...], _Round] = OrderedDict()
    for place, message in records:
        if type(message) is not Message or message.entry_id or not _may_be_shared(message.where.session_key):
            yield place, message
            continue
        current = rounds.get(session := message.where[:2])
        if message.role == "user":
            if current and current.held:
                yield current.held
            if not current or current.replies:
                current = rounds[session] = _Round()
            current.askers = [*current.askers[-_WAITING_MESSAGES:], (_audience(message.where), message.id)]
            rounds.move_to_end(session)
            if len(rounds) > _WAITING_SESSIONS and (held := rounds.popitem(last=False)[1].held):
                yield held
            yield place, message
            continue
        current = current or _Round()
        current.replies += 1
        named = message.reply_to or message.where.sender_id or message.where.chat_id
        if named or len(dict(current.askers)) < 2 or any(name and name == message.id for _, name in current.askers):
            yield place, message
        elif current.replies == 1:
            current.held = place, message
        else:
            if current.held:
                yield current.held[0], _CONTESTED
                current.held = None
            yield place, _CONTESTED
    yield from (each.held for each in rounds.values() if each.held)


def _audience(where: Where) -> Where:
    """Who reads a reply. In a group that is everybody, whoever asked."""
    return where._replace(sender_id="") if where.type in ("group", "channel") else where


@lru_cache(maxsize=20_000)
def _may_be_shared(session_key: str) -> bool:
    return not re.search(r"(?i)(?:^|:)(?:direct|dm|group|channel):", session_key)


def _on_main_key(where: Where) -> bool:
    """OpenClaw puts everybody's direct messages on it."""
    return where.session_key[-5:].lower() == ":main" and where.session_key.count(":") == 2
