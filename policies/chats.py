"""From what a gateway says about a message to the chat and person it belongs to."""

import hashlib
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from policies.policy import ChatType, Name
from policies.sent import Sent

Origin = Literal[
    "user", "headless", "heartbeat", "cron", "internal", "subagent", "inter_session", "child_completion"
]  # fmt: skip
AGENT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
AgentName = Annotated[str, Field(pattern=AGENT_NAME), AfterValidator(str.lower)]

WEBCHAT = "webchat"
PRIVATE_TYPES = ("direct", "explicit")
_MARKERS = ("direct", "dm", "group", "channel")
_CLIENT_NAMES = {"cli", "webchat", "webchat-ui", "gateway-client", "openclaw-control-ui", "openclaw-tui"}
_INTERNAL = re.compile(r"^(?:(?:subagent|cron|hook|acp|harness):|dreaming-narrative-)|:active-memory:")
_INCOGNITO = re.compile(r"(?:^|:)incognito-")
_SUBTHREAD = re.compile(r":(?:topic|thread):.*")


def exact_id(number: float, field: str = "") -> int:
    """Data frames write 777 as 777.0. They and JSON readers round what is longer, which would make two people one."""
    if not number.is_integer() or abs(number) >= 2**53:
        raise ValueError(f"{field and f'{field}: '}{number} is a rounded number, not an id; write it in quotes")
    return int(number)


class Address(Sent):
    """Which chat a call speaks for."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    agent: AgentName
    session_key: Annotated[Name, Field(min_length=1)]
    provider: Annotated[str, Field(max_length=64, pattern=r"^[^:\x00]*$")] | None = WEBCHAT
    chat_id: Name | None = None
    sender_id: Name | None = None
    sender_name: Name | None = None
    chat_name: Name | None = None
    origin: Origin = "user"
    type: ChatType | None = None

    @field_validator("session_key", "chat_id", "sender_id", mode="before")
    @classmethod
    def _exact(cls, value: Any) -> Any:
        return exact_id(value) if type(value) is float else value

    @model_validator(mode="after")
    def _key_names_this_agent(self) -> "Address":
        owner, _ = _split(self.session_key.lower())
        if owner not in (None, self.agent):
            raise ValueError(f"session_key belongs to agent {owner!r}, not to {self.agent!r}")
        return self


class ResolvedChat(NamedTuple):
    """Everything that the gate and the scope need to know of a chat. An unknown part is empty."""

    provider: str
    type: str
    chat_id: str
    own_id: str = ""  # An explicit session's name.
    person: str = ""  # Only a private chat has one.
    interactive: bool = True

    @property
    def private(self) -> bool:
        return self.type in PRIVATE_TYPES

    @property
    def parent_id(self) -> str:
        return _SUBTHREAD.sub("", self.chat_id)

    @property
    def names(self) -> set[str]:
        """The list entries that match this chat."""
        ids = {self.chat_id, self.parent_id, self.own_id} - {""}
        return ids | {f"{self.provider}:{name}" for name in ids}

    @property
    def digest(self) -> str:
        return hashlib.blake2b(repr(tuple(self)).encode(), digest_size=16).hexdigest()


NOBODY = ResolvedChat("proxy", "direct", "", interactive=False)  # Where the proxy's requests go that name no person.


def is_main_key(session_key: str) -> bool:
    """Whether it is the key on which OpenClaw puts everybody's direct messages, or a thread of it."""
    return _split(session_key.lower())[1].partition(":")[0] == "main"


def is_incognito(session_key: str) -> bool:
    return bool(_INCOGNITO.search(session_key.lower()))


def sender_of(address: Address) -> str:
    """The person who wrote the message, when the gateway names one."""
    provider = (address.provider or WEBCHAT).lower()
    if not address.sender_id or address.sender_id.lower() in _CLIENT_NAMES:
        return ""
    return f"{provider}:{address.sender_id}"


def resolve(address: Address) -> ResolvedChat:
    provider = (address.provider or WEBCHAT).lower()
    given_id = (address.chat_id or "").lower()
    whole_key = address.session_key.lower()
    key = whole_key.rpartition(":thread:")[0] or whole_key
    owner, rest = _split(key)
    parts = [part for part in rest.split(":") if part]
    marker = next((i for i, part in enumerate(parts) if part in _MARKERS), len(parts))
    chat_id = ":".join(parts[marker + 1 :]) or given_id

    explicit = owner is not None and parts[:1] == ["explicit"]
    shown = "explicit" if explicit else _type_in(key)
    on_main_key = owner is not None and rest == "main" and given_id
    guessed = "direct" if on_main_key or provider == WEBCHAT else ""
    # The gateway's word can make a chat less private than its key shows, never more.
    if address.type in ("group", "channel") and shown in PRIVATE_TYPES:
        shown = ""
    kind = shown or address.type or guessed

    person = sender_of(address) if kind in PRIVATE_TYPES else ""
    # With no chat of its own to name, OpenClaw passes the provider's name as the id.
    if not person and kind == "direct" and provider != WEBCHAT and chat_id not in ("", provider):
        person = f"{provider}:{chat_id}"

    interactive = (provider == WEBCHAT or bool(given_id)) and not _INTERNAL.search(_split(whole_key)[1])
    # Groups that share an id on two channels must stay apart, even if the caller left the provider out.
    if provider == WEBCHAT and not explicit and 0 < marker < len(parts):
        provider = parts[0]
    return ResolvedChat(provider, kind, chat_id, ":".join(parts[1:]) if explicit else "", person, interactive)


def _split(key: str) -> tuple[str | None, str]:
    """The agent that a key names, if any, and the rest of it."""
    prefix, _, tail = key.partition(":")
    owner, _, rest = tail.partition(":")
    return (owner, rest) if prefix == "agent" and owner and rest else (None, key)


def _type_in(key: str) -> str:
    markers = {":group:": "group", ":channel:": "channel", ":direct:": "direct", ":dm:": "direct"}
    return next((kind for marker, kind in markers.items() if marker in key), "")
