"""Where a memory's words have gone: into its earlier texts, notes made from it, replies and turn records."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from policies.batches import batches
from recall.erasure import leftovers
from recall.erasure.subjects import Subject
from recall.models import MESSAGE_TYPES, Observation, Recalled, Review, Revision, Turn
from recall.search import backlog
from recall.store import echoes

Place = tuple[int | None, str, str]  # A session, a key and a person, which hold one observation at most.


@dataclass(frozen=True)
class Counts:
    memories: int = 0
    revisions: int = 0
    replies: int = 0  # The echoes that are not the subject's own. `keep_replies` spares them.
    turns: int = 0
    reviews: int = 0
    chats: int = 0
    identities: int = 0


@dataclass(frozen=True)
class Plan:
    own_ids: list[int]
    reply_ids: list[int]
    counts: Counts
    keep_replies: bool
    left_ids: list[int]
    elsewhere: list[str]


def plan(subject: Subject, *, keep_replies: bool) -> Plan:
    own = with_offspring(subject.memory_ids())
    reply_ids = echoes_of(own)
    ids = own if keep_replies else own + reply_ids
    turns = turns_holding(ids).union(subject.turn_ids())
    commented, gone = Review.objects.exclude(comment="").values_list("turn", "memory"), set(ids)
    counts = Counts(
        memories=len(own),
        revisions=sum(Revision.objects.filter(observation__in=some).count() for some in batches(ids)),
        replies=len(reply_ids),
        turns=len(turns),
        reviews=sum(turn in turns or memory in gone for turn, memory in commented),
        chats=len(subject.chats),
        identities=len(subject.people) if ids or turns or subject.chats or len(subject.people) > 1 else 0,
    )
    left = {*leftovers.holding(subject, own, gone), *(reply_ids[: leftovers.MOST] if keep_replies else ())}
    return Plan(own, reply_ids, counts, keep_replies, sorted(left), leftovers.names(subject))


def with_offspring(ids: Iterable[int]) -> list[int]:
    ids = list(ids)
    return list(dict.fromkeys(ids + offspring(ids)))


def offspring(ids: Iterable[int]) -> list[int]:
    """The earlier texts under the topic keys of these memories, and the notes that were made from any of them."""
    found: list[int] = []
    for some in batches(ids):
        earlier = list(Observation.objects.filter(earlier_of__in=some).values_list("pk", flat=True))
        messages = Observation.objects.filter(Q(pk__in=some) | Q(earlier_of__in=some), type__in=MESSAGE_TYPES.values())
        places = messages.values_list("session_id", "key", "person")
        found += earlier + sorted(_at((session, note_key(key), person) for session, key, person in places))
    return found


def echoes_of(ids: Collection[int]) -> list[int]:
    """The replies that go with these memories, each after the one that led to it, and what was made from them."""
    if ids and not transaction.get_connection().in_atomic_block:
        backlog.embed_some()  # A reply of a second ago is compared by meaning too.
    given = set(ids)
    return [pk for pk in with_offspring(echoes.of(ids)) if pk not in given]


def turns_holding(ids: Iterable[int]) -> set[int]:
    """The turns whose message or reply is one of `ids`, or that recalled one."""
    found: set[int] = set()
    for some in batches(ids):
        found.update(Turn.objects.filter(Q(message__in=some) | Q(reply__in=some)).values_list("pk", flat=True))
        found.update(
            Recalled.objects.filter(observation__in=some)
            .exclude(turn=None)
            .order_by()
            .values_list("turn_id", flat=True)
        )
    return found


def note_key(message: str) -> str:
    """The key of the note that an operator made from a message, in that message's session."""
    return f"from:{message}"


def _at(places: Iterable[Place]) -> set[int]:
    found: set[int] = set()
    for some in batches(sorted(place for place in places if place[0]), 100):
        near = Observation.objects.filter(session__in={each[0] for each in some}, key__in={each[1] for each in some})
        found.update(row[0] for row in near.values_list("pk", "session_id", "key", "person") if row[1:] in some)
    return found
