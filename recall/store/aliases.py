"""Every name that a person or a chat has had, folded here because the two databases fold case and accents apart."""

import hashlib
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q

from policies.models import Agent, Chat
from policies.prepared import Prepared, given
from recall.models import Alias, Observation, Read, Session, Turn
from recall.text.words import split

PRECISION = timedelta(minutes=1)  # Of `last_seen`, so that few turns have to write.
_SEEN = Prepared(Alias.objects.filter(digest__in=[given("theirs"), given("own")]).values("last_seen"))


def meet(chat: Chat, person: str, name: str, at: datetime) -> None:
    """Note that somebody spoke in a chat under a name. Call it in the transaction that stores what they did."""
    if digests := [_digest(*each) for each in _names(chat, person, name)]:
        seen = _SEEN.rows(theirs=digests[0], own=digests[-1])
        if len(seen) < len(digests) or any(at - _aware(last) > PRECISION for (last,) in seen):
            _note([(chat, person, name, at)])


def meet_authors(memories: Iterable[Observation]) -> None:
    """`meet` for many memories, which may be an import's drafts."""
    latest: dict[tuple[int | None, str, str], datetime] = {}
    for each in memories:
        author = each.session_id, each.person, each.speaker
        latest[author] = max(each.at, latest.get(author, each.at))
    sessions = Session.objects.select_related("chat").in_bulk({pk for pk, _, _ in latest if pk})
    _note((sessions[pk].chat, person, name, at) for (pk, person, name), at in latest.items() if pk)


def forget(agent: Agent, people: Collection[str], chats: Collection[Chat]) -> None:
    Alias.objects.filter(Q(person__in=people) | Q(chat__in=chats), chat__agent=agent).delete()


def prune(agent: Agent) -> None:
    """Drop the names of those who have no memory, turn or read left in a chat that is not their own."""
    person, chat = OuterRef("person"), OuterRef("chat")
    Alias.objects.filter(
        ~Exists(Observation.objects.filter(~Q(person=""), person=person, session__chat=chat)),
        ~Exists(Turn.objects.filter(person=person, chat=chat)),
        ~Exists(Read.objects.filter(person=person, session__chat=chat)),
        chat__agent=agent,
    ).exclude(person=F("chat__person")).delete()


def _names(chat: Chat, person: str, name: str) -> list[tuple[int, str, str]]:
    both = {(person, name if person else ""), (chat.person, chat.name)}
    return [] if chat.realm else [(chat.pk, who, called) for who, called in both if who or called]


def _note(seen: Iterable[tuple[Chat, str, str, datetime]]) -> None:
    rows: dict[str, Alias] = {}
    for chat, person, name, at in sorted(seen, key=lambda each: each[3]):
        for pk, who, called in _names(chat, person, name):
            digest, folded = _digest(pk, who, called), " ".join(split(f"{called} {who}"))
            rows[digest] = Alias(digest=digest, chat_id=pk, person=who, name=called, folded=folded, last_seen=at)
    known = Alias.objects.in_bulk(rows, field_name="digest")
    # In one order, so that two writers cannot wait for each other.
    newer = [row for key, row in sorted(rows.items()) if key not in known or known[key].last_seen < row.last_seen]
    Alias.objects.bulk_create(newer, update_conflicts=True, unique_fields=["digest"], update_fields=["last_seen"])


def _digest(chat: int, person: str, name: str) -> str:
    return hashlib.blake2b(f"{chat}\0{person}\0{name}".encode(), digest_size=16).hexdigest()


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
