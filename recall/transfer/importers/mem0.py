"""What Mem0's `get_all` returns: facts about many people."""

from typing import Any

from django.utils import timezone

from policies.chats import WEBCHAT
from recall.transfer.importers.records import (
    Fields,
    Id,
    LeftOut,
    Moment,
    Note,
    Notice,
    Options,
    Problem,
    Records,
    Text,
    Word,
    checked,
)

_CHANNELS = ("telegram:", "whatsapp:", "slack:", "discord:", "signal:", f"{WEBCHAT}:")
_NO_OWNER = Problem("it has no user_id; give such memories to a person with --person, or to every chat with --shared")


class _Memory(Fields):
    memory: Text
    id: Id = ""
    user_id: Id = ""
    categories: list[Word] = []
    created_at: Moment = None
    updated_at: Moment = None
    expiration_date: Moment = None


def is_memory(value: dict[str, Any]) -> bool:
    return isinstance(value.get("memory"), str)


class Reader:
    """Holds a file's memories until its end, since only then is it known whether they are all one user's."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.memories: list[tuple[str, _Memory]] = []

    def read(self, place: str, value: Any) -> Records:
        if isinstance(memory := checked(_Memory, value), Problem):
            yield place, memory
        else:
            self.memories.append((place, memory))

    def end(self) -> Records:
        users, options = {memory.user_id for _, memory in self.memories} - {""}, self.options
        renamed = len(users) == 1 and options.person
        if users and not renamed:
            example = _person(min(users))
            yield (
                "",
                Notice(f"Mem0's memories stay with their users, such as {example}. Link them on the People page."),
            )
        for place, memory in self.memories:
            if memory.expiration_date and memory.expiration_date < timezone.now():
                yield place, LeftOut.DELETED
            elif not (memory.user_id or options.person or options.shared):
                yield place, _NO_OWNER
            else:
                yield place, _note(memory, "" if renamed else _person(memory.user_id))


def _person(user: str) -> str:
    """The same person as the proxy makes of that `user`, unless the id names its channel."""
    return user if not user or user.startswith(_CHANNELS) else f"{WEBCHAT}:{user}"


def _note(memory: _Memory, person: str) -> Note:
    return Note(
        memory.memory,
        type="preference" if any("preference" in name for name in memory.categories) else "general",
        at=memory.updated_at or memory.created_at,
        external_id=memory.id,
        identity=f"mem0 {memory.user_id} {memory.id or memory.memory}",
        person=person,
    )
