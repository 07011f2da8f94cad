"""What other programs call the parts of a message, in a table's header or in JSON."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from recall.transfer.importers import lines
from recall.transfer.importers.places import FOREIGN, foreign_key
from recall.transfer.importers.records import LeftOut, Message, Options

# Where a file has two names for one field, the earlier wins.
_NAMES = {
    "text": "text content message messagetext messagecontent messagebody body msg utterance",
    "role": "role sendertype senderrole authorrole authortype speakerrole",
    "speaker": "speaker sendername authorname displayname name username",
    "who": "sender from author who",  # A name, or a role.
    "sender_id": "senderid userid fromid authorid customerid personid user person safetyidentifier",
    "session_key": "sessionkey",
    "conversation": "conversationid sessionid threadid ticketid conversation session thread ticket chat",
    "chat_id": "chatid channelid",
    "group_id": "groupid roomid group room",
    "provider": "provider platform",
    "type": "chattype type",
    "agent": "agent",
    "id": "messageid msgid id",
    "reply_to": "replyto inreplyto",
    "at": "at timestamp datetime createdat sentat created sent date day",
    "time": "time",
}
_RANKS = {name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names.split())}


def fields_of(names: Iterable[str]) -> dict[str, int]:
    """Which of these names stands for each field."""
    known = sorted((found, number) for number, name in enumerate(names) if (found := _ranked(name[:100])))
    return {field: number for (field, _), number in reversed(known)}


@lru_cache(maxsize=256)
def _ranked(name: str) -> tuple[str, int] | None:
    return _RANKS.get(re.sub(r"\((?:utc|gmt)\)|[\W_]", "", name.lower()))


def role_of(row: dict[str, Any]) -> str:
    """From its own column, or else from one that says "User" or "Bot" in place of a name."""
    said = (str(row.get(field) or "").strip().lower() for field in ("who", "speaker", "sender_id", "type"))
    roles = (word for word in said if word in lines.ROLES or word in lines.NO_CONVERSATION)
    role = str(row.get("role") or "").strip().lower() or next(roles, "user")
    return lines.ROLES.get(role, role)


def message(row: dict[str, Any], options: Options, product: str) -> Message | LeftOut:
    """Raises ValueError or Unreadable."""
    name = str(row.get("conversation") or "").strip()
    key = name if name.startswith("agent:") else foreign_key(product, name) if name else ""
    named = {field: row.get(field) for field in ("speaker", "who", "sender_id")}
    if not row.get("role"):
        named = {field: value for field, value in named.items() if str(value).strip().lower() not in lines.ROLES}
    fields = {field: row.get(field) for field in ("text", "provider", "type", "id", "reply_to", "at", "chat_id")}
    fields |= {
        "agent": row.get("agent") or options.required_agent,
        "session_key": row.get("session_key") or key or options.session_key or foreign_key(product, "file"),
        "role": role_of(row),
        "speaker": named.get("speaker") or named.get("who"),
        "sender_id": named.get("sender_id"),
    }
    if row.get("group_id"):
        fields |= {"chat_id": row["group_id"], "type": "group"}
    if isinstance(read := lines.read(fields, options), Message) and read.where.session_key.startswith(FOREIGN):
        read.numbered = read.id.isdecimal()
        if read.where.type in ("", "direct"):  # The sender's own chat, so that denying or pausing it covers this.
            read.where = read.where._replace(chat_id=read.where.chat_id or read.where.sender_id)
    return read
