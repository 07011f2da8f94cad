"""Where somebody's words went: to whom they were given or said, themselves or in a reply that repeats them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from policies.batches import batches
from policies.chats import ResolvedChat
from recall.erasure.subjects import Subject, written_by
from recall.models import Observation, Recalled, Session
from recall.store import echoes
from recall.store.planner import unindexed
from recall.store.scope import scope_of
from recall.store.scope_rules import Rule


@dataclass(frozen=True)
class Reach:
    memory: int
    reply: int | None  # The reply that carried its words, if it did not go itself.
    reader: str
    chat: int
    last: datetime
    times: int = 0  # How many turns and reads got it. 0 if the reply was said to the reader.
    turns: int = 0


def widest_rule(memory: Observation) -> Rule:
    """Scope's answer to a stranger, else to another session of the memory's chat, else to its own session."""
    agent, session = memory.agent, memory.session
    askers: list[tuple[ResolvedChat, int | None]] = [(ResolvedChat("", "direct", ""), None)]
    askers += [(session.chat.resolved, pk) for pk in (None, session.pk)] if session else []
    for chat, session_id in askers:
        rule = scope_of(agent, agent.policy, chat, session_id=session_id, realm=memory.realm).explain(memory)
        if rule.admits:
            break
    return rule


def at_risk(person: Subject) -> QuerySet[Observation, int]:
    """Their memories that were given to somebody else, or lay in a history that others share; private ones first."""
    others = Session.objects.filter(unindexed(chat__agent=person.agent, chat__realm=""), key=OuterRef("key"))
    shared = Session.objects.filter(Exists(others.exclude(chat__in=person.chats)), chat__in=person.chats)
    given = _given_to_others(person).filter(observation=OuterRef("pk"))
    found = written_by(person.agent, person.people).filter(Q(private=False) | Q(session__in=shared) | Exists(given))
    return found.order_by("-private", "-pk").values_list("pk", flat=True)


def beyond(person: Subject, ids: Collection[int]) -> list[Reach]:
    """Who else got the words of these memories of theirs, newest first."""
    source_of, found = echoes.of(ids), list[Reach]()
    for some in batches(list(source_of)):
        # The replies to the person are memories of their own.
        replies = Observation.objects.filter(pk__in=some, realm="").exclude(person__in=person.people)
        said: Any = replies.values_list("pk", "person", "session__chat", "at")
        found += [Reach(source_of[pk], pk, reader, chat, at) for pk, reader, chat, at in said]
    for some in batches([*ids, *(each.reply for each in found if each.reply)]):
        rows = _given_to_others(person).filter(observation__in=some).values_list("observation", "reader", "reader_chat")
        occasions = Count(Coalesce("turn", -F("read")), distinct=True)
        for pk, *rest in rows.annotate(
            last=Max("given_at"), times=occasions, turns=Count("turn", distinct=True)
        ).order_by():
            found.append(Reach(source_of.get(pk, pk), pk if pk in source_of else None, *rest))
    return sorted(found, key=lambda each: each.last, reverse=True)


def _given_to_others(person: Subject) -> QuerySet[Any]:
    at_home = Q(reader_chat__in=[chat.pk for chat in person.chats]) | Q(reader_chat=F("observation__session__chat"))
    return Recalled.objects.given().filter(Q(reader_realm=""), ~Q(at_home, reader__in=person.people))
