"""The lasting record of a turn, and the answer that a gateway gets from it."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from policies.gate import Reason
from policies.models import Chat
from policies.prepared import Prepared, given
from recall.models import Lane, Observation, Outcome, Recalled, Turn
from recall.store import bulk, capture, write_lock
from recall.store.caller import Caller
from recall.turn.lines import Line
from recall.turn.trace import Trace

INJECTED = (Lane.TRIGGER, Lane.DEEP, Lane.POINTER, Lane.PROFILE)
_TURN = Prepared(Turn.objects.filter(session=given("session"), key=given("key"), person=given("person")))

turn_recorded = Signal()  # Sent with `turn`, after the commit.


@dataclass(frozen=True)
class Message:
    text: str
    turn_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: datetime = field(default_factory=timezone.now)
    history_length: int | None = None  # Unless the gateway says, the last hour's, up to 20.


@dataclass
class Record:
    """A turn with the memories that reached it. Nothing is saved in a dry run, or for an incognito chat."""

    turn: Turn
    recalled: list[Recalled]

    @property
    def context(self) -> str:
        """What the model is to see."""
        return "" if self.turn.shadow else self.turn.context

    @property
    def memories(self) -> list[Recalled]:
        return [] if self.turn.shadow else [each for each in self.recalled if each.lane in INJECTED]

    @classmethod
    def of(cls, turn: Turn) -> "Record":
        return cls(turn, list(turn.recalled.select_related("observation")))


def build(trace: Trace, message: Message) -> Record:
    caller, context = trace.caller, trace.context()
    skipped = trace.outcome == Outcome.SKIPPED
    turn = Turn(
        realm=caller.realm,
        person=caller.person,
        key=message.turn_id,
        origin=caller.address.origin,
        at=message.at,
        policy_version=caller.agent.version,
        outcome=trace.outcome,
        reason=(caller.verdict.reason or "") if skipped else "",
        shadow=caller.verdict.shadow and not skipped and trace.outcome != Outcome.COMMAND,
        intent=trace.intent.found if trace.intent else None,
        context=context,
        context_chars=len(context),
        detail=trace.detail(),
        ms=round((time.monotonic() - trace.started) * 1000, 2),
    )
    consulted = [Line.of(Lane.CONSULTED, hit) for hit in trace.deep.consulted] if trace.deep else []
    recalled = [
        Recalled(observation=line.memory, lane=line.lane, score=line.score, text=line.text)
        for line in [*trace.used.values(), *consulted]
    ]
    return Record(turn, recalled)


def save(record: Record, caller: Caller, message: Message) -> Record:
    """Store the message and the record together, unless a concurrent retry got there first."""
    turn = record.turn
    if turn.reason == Reason.INCOGNITO:
        return record
    with write_lock.sole_writer(), transaction.atomic():
        session = caller.open_session()
        capture.lock(session)
        if first := _recorded(caller, message):
            return Record.of(first)
        if turn.outcome != Outcome.COMMAND:
            turn.message = capture.message(caller, message.text, message.turn_id, at=message.at)
        if not turn.message and capture.was_erased(session, caller.person, capture.message_key("user", turn.key)):
            transaction.set_rollback(True)  # A record would bring back its keywords, and who spoke.
            turn.context, turn.erased = "", True
            return Record(turn, [])
        _drop_if_erased(record)
        turn.agent, turn.chat, turn.session = caller.agent, session.chat, session
        turn.policy_version = caller.agent.version
        bulk.insert(Turn, [turn])
        for each in record.recalled:
            each.turn = turn
        bulk.insert(Recalled, record.recalled)
        if turn.recorded_at - session.chat.last_seen > timedelta(seconds=10):
            Chat.objects.filter(pk=session.chat_id).update(last_seen=turn.recorded_at)
    turn_recorded.send(Turn, turn=turn)
    return record


def first_answer(caller: Caller, message: Message) -> Record | None:
    """What this turn id got before, less whatever its chat may no longer see."""
    if not (turn := _recorded(caller, message)):
        return None
    record = Record.of(turn)
    if turn.outcome in (Outcome.SKIPPED, Outcome.COMMAND):
        return record
    turn.shadow |= caller.verdict.shadow
    ids = {each.observation_id for each in record.memories}
    if caller.verdict.reason:
        turn.outcome, turn.reason, turn.detail["paths"] = Outcome.SKIPPED, caller.verdict.reason, []
    elif not turn.erased and len(caller.reach.among(filter(None, ids))) == len(ids):
        return record
    turn.context = ""
    return Record(turn, [])


def note_fetch(caller: Caller, observation: Observation) -> None:
    """Put a memory that the agent opened on the record of the turn that is running."""
    if caller.session and (turn := caller.session.turns.filter(person=caller.person).order_by("pk").last()):
        turn.recalled.get_or_create(observation=observation, lane=Lane.FETCHED)


def _recorded(caller: Caller, message: Message) -> Turn | None:
    return _TURN.first(session=caller.session.pk, key=message.turn_id, person=caller.person) if caller.session else None


def _drop_if_erased(record: Record) -> None:
    """A memory that was erased while this turn ran must not live on in its record or its answer."""
    ids = {each.observation_id for each in record.recalled}
    if ids and len(_held(len(ids)).rows(**{f"id{n}": pk for n, pk in enumerate(ids)})) < len(ids):
        record.recalled = []
        record.turn.context, record.turn.erased = "", True
        record.turn.detail |= {"summary": "", "steps": []}


@cache
def _held(count: int) -> Prepared[Observation]:
    """Those of so many observations that are still there, locked until the commit."""
    rows = Observation.objects.filter(pk__in=[given(f"id{n}") for n in range(count)])
    return Prepared(rows.select_for_update(no_key=True).values("pk"))
