"""Where the chats that have been seen stand now."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import get_args

from django.db.models import Exists, OuterRef, Q, QuerySet

from policies.agents import LIVE, SHADOW
from policies.gate import Reason
from policies.models import Agent, Chat, Pause, PersonLink, Shutoff
from policies.policy import ChatType
from recall.erasure.identifiers import ERASED_CHAT
from recall.models import Alias, Session
from recall.rollout.standing import WHOLE_HOLDS, Hold, Level, Standing

_NO_CHAT = Q(pk__in=[])


def seen() -> QuerySet[Chat]:
    """Real chats, less the blank rows that an erasure leaves."""
    return Chat.objects.filter(realm="").exclude(name=ERASED_CHAT, chat_id="", person="")


def holds(chats: QuerySet[Chat]) -> dict[int, tuple[Hold, ...]]:
    """The pauses in each of the chats that have any."""
    found: dict[int, tuple[Hold, ...]] = {}
    for hold, condition in _held().items():
        for pk in chats.filter(condition).values_list("pk", flat=True):
            found[pk] = (*found.get(pk, ()), hold)
    return found


def standings(chats: list[Chat]) -> list[tuple[Chat, Standing]]:
    """For a page of chats, loaded with their agents."""
    held, on = holds(Chat.objects.filter(pk__in=[chat.pk for chat in chats])), not Shutoff.objects.exists()
    return [
        (
            row,
            Standing.of(
                row.agent.policy, row.resolved, agent=row.agent.name, holds=held.get(row.pk, ()), switched_on=on
            ),
        )
        for row in chats
    ]


def paused() -> Q:
    held = _held()
    return reduce(or_, (held[each] for each in WHOLE_HOLDS))


def capturing(agents: Iterable[Agent]) -> Q:
    if Shutoff.objects.exists():
        return _NO_CHAT
    storing = [agent.pk for agent in agents if agent.policy.capture]
    return ~paused() & Q(standing__in=(LIVE, SHADOW, Reason.ROLLOUT_HOLDOUT), agent__in=storing)


def levels(agents: Iterable[Agent]) -> dict[Level, Q]:
    """`Standing.level` as conditions. A row holds the gate's answer, and the rest goes by its agent and its type."""
    if Shutoff.objects.exists():
        return dict.fromkeys(Level, _NO_CHAT) | {Level.NONE: ~_NO_CHAT}
    alike = defaultdict(list)
    for agent in agents:
        for kind in get_args(ChatType):
            alike[Standing.at_best(agent.policy, kind).level, kind].append(agent.pk)

    def at_best(*wanted: Level) -> Q:
        kinds = (Q(type=kind, agent__in=pks) for (level, kind), pks in alike.items() if level in wanted)
        return reduce(or_, kinds, _NO_CHAT)

    running = at_best(Level.FULL, Level.PART) & ~paused()
    full = Q(standing=LIVE) & at_best(Level.FULL) & ~reduce(or_, _held().values())
    return {
        Level.FULL: full,
        Level.PART: Q(standing=LIVE) & running & ~full,
        Level.SHADOW: Q(standing=SHADOW) & running,
        Level.NONE: ~(Q(standing__in=(LIVE, SHADOW)) & running),
    }


def _held() -> dict[Hold, Q]:
    stopped = Session.objects.filter(paused=True)
    running = Exists(Session.objects.filter(chat=OuterRef("chat"), paused=False))
    members = _said_never(Alias.objects.filter(chat__person=""), "chat__agent")
    return {
        Hold.OPERATOR: Q(paused=True),
        Hold.PERSON: Q(pk__in=_said_never(Chat.objects.all(), "agent").values("pk")),
        Hold.SESSION: Q(pk__in=stopped.filter(~running).values("chat")),
        Hold.SOME_SESSIONS: Q(pk__in=stopped.filter(running).values("chat")),
        Hold.SOME_PEOPLE: Q(pk__in=members.values("chat")),
    }


def _said_never(rows: QuerySet, agent: str) -> QuerySet:
    """The rows whose `person` has paused memory everywhere, under any of their identities."""
    own = Pause.objects.filter(realm="", person__gt="")
    theirs = PersonLink.objects.filter(Exists(own.filter(agent=OuterRef("agent"), person=OuterRef("identity"))))
    linked = PersonLink.objects.filter(circle__in=theirs.values("circle"))
    return rows.filter(
        Q(person__in=own.values("person")) | Q(person__in=linked.values("identity")),  # By the index, first.
        Exists(own.filter(agent=OuterRef(agent), person=OuterRef("person")))
        | Exists(linked.filter(agent=OuterRef(agent), identity=OuterRef("person"))),
    )
