"""A memory on its way in, and where it is to go."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.utils import timezone

from policies.chats import ResolvedChat
from recall.models import SHARED, Observation
from recall.store.capture import storable
from recall.store.scope import pool_of

SOURCE = "source"  # In `extra`: a digest of the file, for a memory whose owner was chosen at its import.


class Place(NamedTuple):
    agent: str
    session_key: str = ""
    person: str = ""
    pool: str = SHARED
    private: bool = False
    chat: ResolvedChat | None = None  # A shared note has none.
    chosen: bool = False  # Whether the operator said whose it is. A later import can correct that.

    @classmethod
    def of(cls, agent: str, session_key: str, chat: ResolvedChat, sender: str = "", *, chosen: bool = False) -> "Place":
        return cls(agent, session_key, chat.person or sender, pool_of(chat), chat.private, chat, chosen)


@dataclass(eq=False, slots=True)
class Entry:
    """A draft that lacks only its agent and session."""

    place: Place
    draft: Observation
    alias: str = ""  # The key that a gateway would have stored this reply under.
    twin_by: str = ""  # What it shares, beside its time and text, with itself under another key or person.
    owners_key: str = ""  # The session key that a note has if it is given to a person.
    chat_name: str = ""
    session_extra: Any = None
    undated: bool = False
    postdated: bool = False
    updates: bool = False  # Whether it replaces an older text under its key.
    replaces: int | None = None  # The stored note that it is an edit of.
    restored: bool = False
    revisions: tuple[dict[str, Any], ...] = ()
    points_at: dict[str, Sequence[str]] = field(default_factory=dict)  # By field. See `export.REFERENCE`.

    @classmethod
    def of(cls, place: Place, fields: dict[str, Any], source: str = "") -> "Entry":
        scope = {name: getattr(place, name) for name in ("session_key", "person", "pool", "private")}
        at = fields.get("at")
        draft = Observation(**storable(fields | scope | {"at": at or timezone.now()}))
        if postdated := bool(at and draft.at < at):
            draft.at = min(draft.at, draft.stored_at)
        if place.chosen:
            draft.extra = (draft.extra or {}) | {SOURCE: source}
        return cls(place, draft, undated=not at, postdated=postdated)

    @property
    def unsigned(self) -> bool:
        """Whether its file names nobody as its author."""
        return not self.restored and (self.place.chosen or not self.place.person)

    @property
    def distinct(self) -> bool:
        """Whether an id or a time tells it from anybody else's "yes"."""
        return bool(self.draft.external_id or self.alias or not self.undated)

    @property
    def keys(self) -> list[str]:
        return [key for key in (self.draft.key, self.alias) if key]


def digest(*parts: object) -> str:
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=12).hexdigest()
