"""Where a memory's words have gone: into its earlier texts, notes made from it, replies and turn records."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from policies.batches import batches
from recall.erasure import leftovers
from recall.erasure.subjects import Subject
from recall.models import MESSAGE_TYPES, Lane, Observation, Recalled, Review, Revision, Turn
from recall.store.capture import message_key
from recall.store.planner import unindexed

Place = tuple[int | None, str, str]  # A session, a key and a person, which hold one observation at most.


@dataclass(frozen=True)
class Counts:
    memories: int = 0
    revisions: int = 0
    replies: int = 0  # Those that drew on an erased memory and are not the subject's own. `keep_replies` spares them.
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
    own = spread(subject.memory_ids(), replies=False)
    everything = spread(own, replies=True)
    reply_ids = everything[len(own) :]
    ids = own if keep_replies else everything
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


def spread(ids: Iterable[int], *, replies: bool) -> list[int]:
    """`ids`, then whatever came from them, then whatever came from that."""
    found = dict.fromkeys(ids)
    newest = list(found)
    while newest:
        further: set[int] = set()
        for some in batches(newest):
            further |= _offspring(some, replies=replies)
            if replies:
                further |= replies_of(drawing_on(some))
        newest = sorted(further.difference(found))
        found.update(dict.fromkeys(newest))
    return list(found)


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


def drawing_on(ids: Collection[int], *, among: Collection[int] | None = None) -> QuerySet[Turn]:
    """The turns whose reply was written with one of `ids` in view."""
    which = Q(observation__in=ids) if among is None else Q(turn__in=among) & unindexed(observation__in=ids)
    shown = Recalled.objects.filter(which).exclude(lane=Lane.CONSULTED)
    return Turn.objects.filter(pk__in=shown.values("turn_id")).exclude(shadow=True)


def replies_of(turns: QuerySet[Turn]) -> set[int]:
    rows = list(turns.values_list("reply_id", "session_id", "key", "person"))
    # A reply that came as a message of its own has the turn's id, but no link from it.
    unlinked = [(session, message_key("assistant", key), person) for reply, session, key, person in rows if not reply]
    return {reply for reply, *_ in rows if reply} | _at(unlinked)


def note_key(message: str) -> str:
    """The key of the note that an operator made from a message, in that message's session."""
    return f"from:{message}"


def _offspring(ids: list[int], *, replies: bool) -> set[int]:
    places: list[Place] = []
    messages = Observation.objects.filter(pk__in=ids, type__in=MESSAGE_TYPES.values())
    for session, key, person in messages.values_list("session_id", "key", "person"):
        places.append((session, note_key(key), person))
        if replies and key.startswith(asked := message_key("user", "")):
            places.append((session, message_key("assistant", key.removeprefix(asked)), person))
    found = _at(places).union(Observation.objects.filter(earlier_of__in=ids).values_list("pk", flat=True))
    return found | replies_of(Turn.objects.filter(message__in=ids)) if replies else found


def _at(places: Iterable[Place]) -> set[int]:
    found: set[int] = set()
    for some in batches(sorted(place for place in places if place[0]), 100):
        near = Observation.objects.filter(session__in={each[0] for each in some}, key__in={each[1] for each in some})
        found.update(row[0] for row in near.values_list("pk", "session_id", "key", "person") if row[1:] in some)
    return found
