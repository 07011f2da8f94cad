"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pydantic import Field

from recall.transfer.importers import streams
from recall.transfer.importers.records import (
    COMMAND,
    Fields,
    Id,
    Label,
    LeftOut,
    Message,
    Moment,
    Notice,
    Options,
    Problem,
    Records,
    Text,
    Where,
    Word,
    checked,
)

_PRIVATE = ("personal_chat", "bot_chat", "saved_messages")
_GROUPS = {"private_group": "group", "private_supergroup": "group", "public_supergroup": "group"}
_GROUPS |= {"private_channel": "channel", "public_channel": "channel"}
_TELEGRAMS_OWN = ("replies", "verification_codes")
_SENDER = re.compile(r"(?:user)?(\d+)")  # Anything else is a channel, or a group's nameless admin.
_NO_ZONE = Notice("This Telegram export has times with no zone, which are read as UTC. A newer export has exact ones.")


class _Piece(Fields):
    text: Text = ""


class _Row(Fields):
    id: Id = ""
    type: Word = "message"
    date: Moment = None
    date_unixtime: Moment = None
    name: Label = Field("", alias="from")
    from_id: Id = ""
    forwarded_from: Label = ""
    text: Text | list[Text | _Piece] = ""

    @property
    def sender(self) -> str:
        return found[1] if (found := _SENDER.fullmatch(self.from_id)) else ""

    @property
    def words(self) -> str:
        text = (
            self.text if isinstance(self.text, str) else "".join(p if isinstance(p, str) else p.text for p in self.text)
        )
        if self.forwarded_from and text:  # They are somebody else's words.
            return f"Forwarded from {self.forwarded_from}:\n" + re.sub("(?m)^", "> ", text)
        return text


class _Chat(Fields):
    id: int
    type: Word
    name: Label = ""


def is_export(value: dict[str, Any]) -> bool:
    one_chat = "messages" in value and str(value.get("type")).strip().lower() in (*_PRIVATE, *_GROUPS)
    return one_chat or any(
        isinstance(value.get(name), dict) and "list" in value[name] for name in ("chats", "left_chats")
    )


def read(export: dict[str, Any], options: Options) -> Records:
    """Raises Unreadable."""
    if "messages" in export:
        yield from _chat("", export, options)
        return
    for name, chats in streams.fields(export):
        if name in ("chats", "left_chats") and isinstance(chats, dict) and streams.is_list(chats.get("list")):
            for number, chat in enumerate(chats["list"], 1):
                yield from _chat(f"{name[:-1].replace('_', ' ')} {number}, ", chat, options)


def _chat(prefix: str, given: Any, options: Options) -> Records:
    if isinstance(chat := checked(_Chat, given), Problem):
        yield prefix.rstrip(", "), chat
    elif chat.type not in (*_PRIVATE, *_GROUPS, *_TELEGRAMS_OWN) or not streams.is_list(given.get("messages")):
        yield prefix.rstrip(", "), Problem(f"a chat of the type {chat.type[:40]!r}, or with no messages, is not read")
    else:
        rows: Records = ((f"{prefix}message {n}", _row(chat, row)) for n, row in enumerate(given["messages"], 1))
        human, rows = _first_human(chat, rows) if chat.type == "bot_chat" else ("", rows)
        for place, row in rows:
            if isinstance(row, _Row) and row.date and not row.date_unixtime:
                yield "", _NO_ZONE
            yield place, _message(chat, row, options.required_agent, human) if isinstance(row, _Row) else row


def _row(chat: _Chat, given: Any) -> _Row | LeftOut | Problem:
    service = isinstance(given, dict) and str(given.get("type")).strip().lower() == "service"
    return LeftOut.NO_CONVERSATION if service or chat.type in _TELEGRAMS_OWN else checked(_Row, given)


def _first_human(chat: _Chat, rows: Records) -> tuple[str, Iterator[Any]]:
    """A chat with a bot has the bot's id, and the bot may speak first."""
    read = []
    for place, row in rows:
        read.append((place, row))
        if isinstance(row, _Row) and row.sender and not _is_bot(chat, row):
            return row.sender, chain(read, rows)
    return "", iter(read)


def _is_bot(chat: _Chat, row: _Row) -> bool:
    return chat.type == "bot_chat" and row.sender == str(chat.id)


def _message(chat: _Chat, row: _Row, agent: str, human: str) -> Message | Problem:
    bot = _is_bot(chat, row)
    sender = human if bot else row.sender
    # In a private chat, each person's words go to their own memory, so neither ever gets the other's.
    kind, chat_id = (_GROUPS[chat.type], _as_bots_know_it(chat)) if chat.type in _GROUPS else ("direct", sender)
    if not chat_id:
        return Problem("nobody wrote to this bot, so it is not clear whom it answers" if bot else "from_id is missing")
    return Message(
        Where(agent, f"agent:{agent}:telegram:{kind}:{chat_id}", "telegram", chat_id, sender),
        row.words,
        role="assistant" if bot else "user",
        # Elsewhere each account numbers the messages in its own way.
        id=row.id if chat.type in _GROUPS and chat.type != "private_group" else "",
        speaker="" if bot else row.name,
        at=row.date_unixtime or row.date,
        chat_name="" if kind == "direct" else chat.name,
        is_command=bool(COMMAND.match(row.words)),
        maybe_captured=True,
    )


def _as_bots_know_it(chat: _Chat) -> str:
    return str(chat.id if chat.id < 0 else -chat.id if chat.type == "private_group" else -(10**12) - chat.id)
