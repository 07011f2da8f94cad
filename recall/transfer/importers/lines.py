"""Our own format for a message: one JSON object with a session key and a text."""

import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from policies.chats import exact_id
from recall.transfer.importers.records import Label, LeftOut, Message, Moment, Options, Text, Where

ROLES = dict.fromkeys(["user", "human", "customer", "visitor", "client"], "user")
ROLES |= dict.fromkeys(["assistant", "agent", "bot", "chatbot", "ai", "model", "gpt", "chatgpt"], "assistant")
NO_CONVERSATION = {"system", "developer", "tool", "toolresult", "function"}
# Any other `type` is taken for the message's own, such as "text". A group must not pass for a private chat.
TYPES = {name: name for name in ("direct", "group", "channel", "explicit")}
TYPES |= dict.fromkeys(["supergroup", "mpim", "room"], "group") | dict.fromkeys(["private", "dm"], "direct")
_IDS = ("id", "sender_id", "chat_id", "reply_to")


@with_config(ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True))
class _Required(TypedDict):
    session_key: Annotated[Label, Field(min_length=1)]
    text: Text


class _Line(_Required, total=False):
    agent: Label | None
    id: Label | None
    role: Label | None
    speaker: Label | None
    sender_name: Label | None
    at: Moment
    provider: Label | None
    chat_id: Label | None
    sender_id: Label | None
    type: Label | None
    reply_to: Label | None


_validate = TypeAdapter(_Line).validator.validate_python
_FIELDS = frozenset(_Line.__annotations__)
_OTHER_NAMES = {name.replace("_", ""): name for name in _FIELDS} | {
    "timestamp": "at",
    "createdat": "at",
    "chattype": "type",
}


def read(fields: dict[str, Any], options: Options) -> Message | LeftOut:
    """Raises ValueError."""
    if not _FIELDS.issuperset(fields):
        fields = {_field_named(name): value for name, value in fields.items()} | fields
    if float in map(type, fields.values()):
        fields = fields | {name: exact_id(fields[name], name) for name in _IDS if isinstance(fields.get(name), float)}
    get = (line := _validate(fields)).get
    if (role := (get("role") or "user").lower()) not in ROLES:
        if role in NO_CONVERSATION:
            return LeftOut.NO_CONVERSATION
        raise ValueError(f"role: {role[:40]!r} is neither user nor assistant")
    if not (agent := get("agent") or options.agent):
        raise ValueError("agent is missing; add it to the line, or choose one with --agent")
    where = Where(
        agent.lower(),
        line["session_key"],
        get("provider") or "",
        get("chat_id") or "",
        get("sender_id") or "",
        TYPES.get((get("type") or "").lower(), ""),
    )
    speaker = get("speaker") or get("sender_name") or ""
    return Message(where, line["text"], ROLES[role], get("id") or "", speaker, get("at"), get("reply_to") or "")


def is_message(fields: dict[str, Any]) -> bool:
    """Whatever other fields it has. Only an export's observations have these two as well."""
    names = fields if "session_key" in fields else set(map(_field_named, fields))
    return "session_key" in names and "text" in names and not (fields.get("kind") == "observation" and "pool" in names)


@lru_cache(maxsize=256)
def _field_named(name: str) -> str:
    """`Sender ID` and `senderId` are `sender_id`."""
    return _OTHER_NAMES.get(re.sub(r"[\s_-]", "", name.lower()), name)
