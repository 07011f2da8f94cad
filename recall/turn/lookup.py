"""The reads that an agent makes by itself, through any gateway. Each is recorded."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from policies.prepared import insert
from recall.models import Lane, Observation, Outcome, Read, Recalled, Turn
from recall.search import search
from recall.search.results import Cut, Hit
from recall.store import aliases, capture, compaction, index
from recall.store.caller import Caller

_WIDE = 200
_LONGEST_TURN = timedelta(hours=1)  # After this, a turn with no reply is no longer taken to be running.


class Timeline(NamedTuple):
    before: list[Observation]
    focus: Observation
    after: list[Observation]
    total: int


def find(caller: Caller, query: str, *, limit: int = 10, at: datetime | None = None, deep: bool = False) -> list[Hit]:
    """Search, for a caller who is given the snippets."""
    hits = _ranked(caller, query, limit, at, deep)
    _keep(
        caller, [Recalled.of(hit.observation, Lane.SEARCHED, hit.snippet, hit.span[0], score=hit.score) for hit in hits]
    )
    return hits


def find_among(caller: Caller, query: str, among: Q, *, limit: int) -> list[Hit]:
    """Search the memories that meet a condition, for a caller who is given them whole."""
    hits = _ranked_among(caller, query, among, limit) if among else _ranked(caller, query, limit)
    _keep(
        caller, [Recalled.of(hit.observation, Lane.SEARCHED, hit.observation.content, score=hit.score) for hit in hits]
    )
    return hits


def fetch(caller: Caller, memory_id: int) -> Observation | None:
    if memory := caller.scope.observations().filter(pk=memory_id).first():
        note_read(caller, [memory], Lane.FETCHED)
    return memory


def recent(caller: Caller, among: Q, *, limit: int) -> list[Observation]:
    return note_read(caller, caller.scope.observations().filter(among).order_by("-at", "-pk")[:limit])


def timeline(caller: Caller, memory_id: int, *, before: int, after: int) -> Timeline | None:
    """A memory with those around it in its session."""
    if not (focus := fetch(caller, memory_id)):
        return None
    around = caller.scope.observations().filter(session_key=focus.session_key, session=focus.session_id)
    earlier = Q(at__lt=focus.at) | Q(at=focus.at, pk__lt=focus.pk)
    found = Timeline(
        list(around.filter(earlier).order_by("-at", "-pk")[:before])[::-1],
        focus,
        list(around.exclude(earlier | Q(pk=focus.pk)).order_by("at", "pk")[:after]),
        around.count(),
    )
    note_read(caller, [*found.before, *found.after])
    return found


def note_read(caller: Caller, memories: Iterable[Observation], lane: Lane = Lane.LISTED) -> list[Observation]:
    """Record that the caller is given these memories whole, and hand them back."""
    memories = list(memories)
    _keep(caller, [Recalled.of(memory, lane, memory.content) for memory in memories])
    return memories


def note_spans(caller: Caller, spans: Iterable[tuple[Observation, int, str]]) -> None:
    """Record that the caller is given these words, each with its memory and where in it they start."""
    _keep(caller, [Recalled.of(memory, Lane.LISTED, words, start) for memory, start, words in spans])


def _keep(caller: Caller, rows: list[Recalled]) -> None:
    if rows:
        compaction.now_or_after(partial(_save, caller, rows, timezone.now(), _running(caller)))


def _save(caller: Caller, rows: list[Recalled], at: datetime, turn: int | None) -> None:
    session = caller.open_session()
    with transaction.atomic():
        capture.lock(session)
        # A memory that has just been erased must not live on here.
        stored = Observation.objects.filter(pk__in=[row.observation_id for row in rows])
        held = set(stored.select_for_update(no_key=True).values_list("pk", flat=True))
        read = Read.objects.create(agent=caller.agent, session=session, person=caller.person, at=at)
        aliases.meet(session.chat, caller.person, caller.address.sender_name or "", at)
        for row in rows:
            row.pk, row.read, row.turn_id = None, read, turn
        insert([row for row in rows if row.observation_id in held])


def _running(caller: Caller) -> int | None:
    """The caller's turn that awaits its reply."""
    if not caller.session:
        return None
    turns = Turn.objects.filter(session=caller.session, person=caller.person).order_by("-pk")
    last = turns.only("reply", "recorded_at", "outcome", "shadow").first()
    if not last or last.reply_id or last.shadow or last.outcome == Outcome.COMMAND:
        return None
    return last.pk if timezone.now() - last.recorded_at < _LONGEST_TURN else None


def _ranked(caller: Caller, query: str, limit: int, at: datetime | None = None, deep: bool = False) -> list[Hit]:
    query = capture.clean(query)
    if not (caller.verdict.recalling and caller.agent.pk and any(map(str.isalnum, query))):
        return []
    ranking = search(caller.scope, query, at=at or timezone.now(), zone=caller.policy.zone, limit=limit, deep=deep)
    return ranking.hits[:limit]


def _ranked_among(caller: Caller, query: str, among: Q, limit: int) -> list[Hit]:
    for width in (limit, max(limit, _WIDE)):
        ranked = _ranked(caller, query, width)
        ids = [hit.observation.pk for hit in ranked]
        kept = set(Observation.objects.filter(among, pk__in=ids).values_list("pk", flat=True))
        hits = [hit for hit in ranked if hit.observation.pk in kept]
        if len(hits) >= limit or len(ranked) < width:
            return hits[:limit]
    # Other memories fill the ranking. The wanted ones that hold every word must be found all the same.
    wanted = caller.scope.observations().filter(among).exclude(pk__in=kept)
    rest = index.containing(wanted, capture.clean(query)).order_by("-pk")[: limit - len(hits)]
    return hits + [Hit(memory, ranked[-1].score, memory.content[:300], cut=Cut.LOW_SCORE) for memory in rest]
