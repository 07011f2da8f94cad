"""A memory on its way in, and where it is to go."""

from dataclasses import dataclass
from typing import Any

from policies.chats import ResolvedChat
from recall.models import SHARED, Observation
from recall.store.scope import pool_of


@dataclass(eq=False)
class Place:
    """Compared by identity, which is fast. `name` is the same for two that mean the same."""

    agent: str
    session_key: str = ""
    person: str = ""
    pool: str = SHARED
    private: bool = False
    chat: ResolvedChat | None = None  # A shared note has none.
    unowned: "Place | None" = None  # Where an import that was given no person would have put it.
    digest: str = ""
    name: str = ""

    def __post_init__(self) -> None:
        self.digest = self.chat.digest if self.chat else ""
        self.name = "\0".join((self.agent, self.digest, self.session_key, self.person))

    @classmethod
    def of(cls, agent: str, session_key: str, chat: ResolvedChat, sender: str = "") -> "Place":
        return cls(agent, session_key, chat.person or sender, pool_of(chat), chat.private, chat)


class Entry:
    """A draft that lacks only its agent's and session's ids. Defaults stay on the class, where they cost nothing."""

    alias: str = ""  # The key that a gateway would have stored this reply under.
    twin_by: str = ""  # The field which, with its time and text, finds it under another key or person.
    chat_name: str = ""
    session_extra: Any = None
    undated: bool = False
    updates: bool = False  # Whether it replaces an older text under its key.
    restored: bool = False
    revisions: tuple[dict[str, Any], ...] = ()
    earlier_of: tuple[str, str] | None = None  # A session key and a key.

    def __init__(self, place: Place, draft: Observation) -> None:
        self.place, self.draft = place, draft
        self.size = 1 + len(draft.content) // 400  # About how many passages it has.
