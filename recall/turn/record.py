"""The lasting record of a turn, and the answer that a gateway gets from it."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, cached_property
from zoneinfo import ZoneInfo

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from policies.gate import Reason
from policies.models import Chat
from policies.prepared import Prepared, given, insert
from recall.models import INJECTED, Lane, Observation, Outcome, Recalled, Turn
from recall.store import aliases, capture
from recall.store.caller import Caller
from recall.turn import context
from recall.turn.lines import Line
from recall.turn.trace import Trace

_TURN = Prepared(Turn.objects.filter(session=given("session"), key=given("key"), person=given("person")))

turn_recorded = Signal()  # Sent with `turn`, after the commit.


@dataclass(frozen=True)
class Message:
    text: str
    turn_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: datetime = field(default_factory=timezone.now)
    history_length: int | None = None  # Unless the gateway says, the last hour's, up to 20.
    api_key: int | None = None  # The id of the key that sent it.
    in_view: str = ""  # The text of the conversation that the model already has.

    def __post_init__(self) -> None:
        object.__setattr__(self, "at", min(self.at, timezone.now()))  # A later date would escape retention.


@dataclass
class Record:
    """A turn with the memories that reached it. Nothing is saved in a dry run, or for an incognito chat."""

    turn: Turn
    recalled: list[Recalled]

    @cached_property
    def lines(self) -> list[Line]:
        """What the context was made of, in shadow too, less what has been erased."""
        lines = [
            Line(Lane(each.lane), words, each.memory, each.start, each.score, each.overtaken_by)
            for each in self.recalled
            if each.lane in INJECTED and (words := each.words)
        ]
        for place, lane, text in self.turn.detail.remarks:
            lines.insert(place, Line(Lane(lane), text))
        return lines

    @cached_property
    def rendered(self) -> str:
        """The exact hidden context; in shadow, what it would have been."""
        return self.turn.old_context or context.render(self.lines, ZoneInfo(self.turn.detail.zone))

    @property
    def used(self) -> list[Recalled]:
        """The memories that `rendered` draws on, each once, with its first line."""
        first: dict[object, Recalled] = {}
        for each in self.recalled:
            if each.lane in INJECTED:
                first.setdefault(each.observation_id or ("erased", each.pk), each)
        return list(first.values())

    @property
    def context(self) -> str:
        """What the model is to see."""
        return "" if self.turn.shadow else self.rendered

    @property
    def memories(self) -> list[Recalled]:
        return [] if self.turn.shadow else self.used

    def emptied(self) -> "Record":
        """The same turn with nothing for the model. The turn is changed, but not saved."""
        turn = self.turn
        turn.old_context, turn.context_chars, turn.pointers, turn.profile_lines = "", 0, 0, 0
        turn.detail.remarks = []
        if turn.detail.command_reply and self.recalled:
            turn.detail.command_reply = "That has just changed. Please ask again."
        return Record(turn, [])

    @classmethod
    def of(cls, turn: Turn) -> "Record":
        return cls(turn, list(turn.recalled.select_related("observation")))


def build(trace: Trace, message: Message) -> Record:
    caller, text = trace.caller, trace.context()
    skipped = trace.outcome == Outcome.SKIPPED
    turn = Turn(
        realm=caller.realm,
        person=caller.person,
        key=message.turn_id,
        api_key=message.api_key,
        origin=caller.address.origin,
        at=message.at,
        policy_version=caller.agent.version,
        outcome=trace.outcome,
        reason=(caller.verdict.reason or "") if skipped else "",
        shadow=caller.verdict.shadow and not skipped and trace.outcome != Outcome.COMMAND,
        intent=trace.intent.found if trace.intent else None,
        context_chars=len(text),
        pointers=sum(line.lane == Lane.POINTER for line in trace.lines),
        profile_lines=sum(line.lane == Lane.PROFILE for line in trace.lines),
        detail=trace.detail(),
        ms=round((time.monotonic() - trace.started) * 1000, 2),
    )
    turn.detail.in_view = bool(message.in_view)
    consulted = [Line.of(Lane.CONSULTED, hit) for hit in trace.deep.consulted] if trace.deep else []
    recalled = [
        Recalled.of(line.memory, line.lane, line.text, line.start, score=line.score, overtaken_by=line.overtaken_by)
        for line in [*trace.lines, *consulted, *trace.listed]
        if line.memory
    ]
    record = Record(turn, recalled)
    record.lines, record.rendered = trace.lines, text
    return record


def save(
    record: Record, caller: Caller, message: Message, then: Callable[[Observation | None], object] | None = None
) -> Record:
    """Store the message and the record together, unless a concurrent retry got there first.

    `then` gets the stored message, in the same transaction.
    """
    turn = record.turn
    if turn.reason == Reason.INCOGNITO:
        return record
    with transaction.atomic():
        session = caller.open_session()
        capture.lock(session)
        if first := _recorded(caller, message):
            return Record.of(first)
        if turn.outcome != Outcome.COMMAND:
            turn.message = capture.message(caller, message.text, message.turn_id, at=message.at)
        if not turn.message and capture.was_erased(session, caller.person, capture.message_key("user", turn.key)):
            transaction.set_rollback(True)  # A record would bring back its keywords, and who spoke.
            turn.erased = True
            return record.emptied()
        record = _unless_erased(record)
        turn.agent, turn.chat, turn.session = caller.agent, session.chat, session
        turn.policy_version = caller.agent.version
        insert([turn])
        if not turn.message:
            aliases.meet(session.chat, caller.person, caller.address.sender_name or "", turn.recorded_at)
        for each in record.recalled:
            each.turn = turn
        insert(record.recalled)
        if then:
            then(turn.message)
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
        listed = {each.observation_id or 0 for each in record.recalled if each.lane == Lane.LISTED}
        return record if len(caller.holdings.among(listed)) == len(listed) else record.emptied()
    turn.shadow |= caller.verdict.shadow
    ids = {each.observation_id for each in record.memories}
    if caller.verdict.reason:
        turn.outcome, turn.reason, turn.detail.paths = Outcome.SKIPPED, caller.verdict.reason, []
    elif not turn.erased and len(caller.reach.among(filter(None, ids))) == len(ids):
        return record
    return record.emptied()


def _recorded(caller: Caller, message: Message) -> Turn | None:
    return _TURN.first(session=caller.session.pk, key=message.turn_id, person=caller.person) if caller.session else None


def _unless_erased(record: Record) -> Record:
    """A memory that was erased while this turn ran must not live on in its record or its answer."""
    ids = {each.observation_id for each in record.recalled}
    if ids and len(_held(len(ids)).rows(**{f"id{n}": pk for n, pk in enumerate(ids)})) < len(ids):
        detail = record.turn.detail
        record.turn.erased, detail.steps, detail.summary = True, [], detail.summary and ""
        return record.emptied()
    return record


@cache
def _held(count: int) -> Prepared[Observation]:
    """Those of so many observations that are still there, locked until the commit."""
    rows = Observation.objects.filter(pk__in=[given(f"id{n}") for n in range(count)])
    return Prepared(rows.select_for_update(no_key=True).values("pk"))
