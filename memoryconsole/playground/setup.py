"""Who is speaking where in the playground."""

import secrets
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from policies.chats import PRIVATE_TYPES, WEBCHAT, Address, AgentName, Origin
from policies.policy import ChatType, Name
from recall.models import Turn

DEMO = "demo"
_LABELS = {
    "agent": "agent", "person": "person’s name", "type": "chat type", "chat_id": "chat id", "origin": "origin",
    "session": "session", "mode": "mode", "chat": "chat", "text": "message",
}  # fmt: skip


class Refused(Exception):
    """Its text tells the user why."""

    @classmethod
    def of(cls, invalid: ValidationError) -> "Refused":
        first = invalid.errors()[0]
        name = _LABELS.get(str(first["loc"][0]), "") if first["loc"] else ""
        if not name:
            return cls("The page sent something that the playground cannot read. Reload it, and try again.")
        if first["type"] in ("string_too_short", "too_short"):
            return cls(f"Fill in the {name} first.")
        if first["type"] in ("string_too_long", "too_long"):
            return cls(f"The {name} can have at most {first['ctx']['max_length']:,} characters.")
        return cls(f"The playground does not know that {name}. Choose another.")


class Setup(BaseModel):
    """The controls above the chat. They travel in the page's URL and with every message."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    agent: AgentName = DEMO
    person: Annotated[Name, Field(min_length=1, max_length=100)] = "Ana"
    type: ChatType = "direct"
    chat_id: Annotated[Name, Field(max_length=200)] = ""
    origin: Origin = "user"
    session: str = Field(default_factory=lambda: secrets.token_hex(4), pattern=r"^[a-z0-9-]{1,40}$")
    mode: Literal["", "escalate", "always", "off"] = ""  # Empty for the policy's own.
    compare: bool = False
    chat: int | None = Field(default=None, ge=1, lt=2**63)  # A real chat to pose as, in place of a pretend one.

    @property
    def address(self) -> Address:
        chat_id = self.chat_id or (self.person.lower() if self.type in PRIVATE_TYPES else "team")
        place = "explicit" if self.type == "explicit" else f"{WEBCHAT}:{self.type}"
        return Address(
            agent=self.agent,
            session_key=f"agent:{self.agent}:{place}:{chat_id.lower()}:thread:{self.session}",
            chat_id=chat_id,
            sender_id=self.person.lower(),
            sender_name=self.person,
            origin=self.origin,
        )

    @property
    def values(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @classmethod
    def of(cls, turn: Turn) -> "Setup":
        """The controls that a pretend turn was sent with."""
        setup = cls.model_validate(
            {
                "agent": turn.agent.name,
                "person": (turn.message.speaker if turn.message else turn.person.partition(":")[2].title())[:100]
                or "Ana",
                "type": turn.chat.type,
                "origin": turn.origin,
                "session": turn.session.key.rpartition(":")[2],
                "compare": turn.detail.playground.get("compare", False),
            }
        )
        usual = turn.chat.chat_id == setup.address.chat_id
        return setup if usual else setup.model_copy(update={"chat_id": turn.chat.chat_id})
