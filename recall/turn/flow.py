"""The flow of a turn. The API, the playground and replay all come through `take_turn`."""

import logging
from collections.abc import Callable
from dataclasses import replace

from recall.models import Lane, Outcome
from recall.search import search
from recall.store import capture, history
from recall.store.caller import Caller
from recall.turn import commands, context, record
from recall.turn.lanes import deep, intent, triggers
from recall.turn.lanes.findings import Deep, Question, Step
from recall.turn.lines import Line
from recall.turn.record import Message, Record
from recall.turn.trace import Trace

log = logging.getLogger(__name__)


def take_turn(
    caller: Caller,
    message: Message,
    *,
    dry_run: bool = False,
    before_id: int | None = None,
    use_model: bool = True,
    on_step: Callable[[Step], None] | None = None,
) -> Record:
    if not dry_run and (first := record.first_answer(caller, message)):
        return first
    trace = Trace(caller, history_length=message.history_length)
    message = replace(message, text=capture.Cleaned(message.text))
    if reply := commands.answer(caller, message.text, dry_run=dry_run):
        trace.outcome, trace.command_reply = Outcome.COMMAND, reply
    elif caller.verdict.reason is None:
        trace.history = history.newest(caller, message.history_length, message.at, before_id=before_id)
        scope = replace(caller.reach, without=trace.history, before_id=before_id)
        question = Question(
            message.text, message.at, caller.agent.name, caller.policy, scope, use_model, on_step, trace.started
        )
        try:
            _recall(question, trace)
        except Exception as error:  # Whatever fails, the reply goes on.
            log.exception("Recall failed")
            trace.deep = Deep(failure=type(error).__name__)
            trace.outcome = Outcome.TRIGGER_HIT if trace.notes else Outcome.UNAVAILABLE
        trace.lines = _lines(trace)
    result = record.build(trace, message)
    return result if dry_run else record.save(result, caller, message)


def _recall(question: Question, trace: Trace) -> None:
    policy, paths = question.policy, trace.caller.verdict.paths
    if "trigger" in paths:
        with trace.timed("trigger"):
            trace.notes = triggers.match(question)
    searchable, room = paths != ("trigger",), policy.max_memories - len(trace.notes)

    if searchable and policy.mode == "escalate" and not trace.notes:
        with trace.timed("intent"):
            trace.intent = intent.detect(question.text, policy.intent_phrases)
    if searchable and room and (policy.mode == "always" or (trace.intent and trace.intent.found)):
        with trace.timed("deep"):
            trace.deep = deep.recall(question, room)
        trace.ranking = trace.deep.ranking
    trace.outcome = _outcome(trace)

    if searchable and policy.pointers and trace.outcome not in (Outcome.TRIGGER_HIT, Outcome.NONE):
        with trace.timed("pointers"):
            trace.ranking = trace.ranking or search(question.scope, question.text, at=question.at, zone=policy.zone)


def _lines(trace: Trace) -> list[Line]:
    policy, deep = trace.caller.policy, trace.deep or Deep()
    hits = {hit.observation.pk: Line.of(Lane.TRIGGER, hit) for hit in trace.notes}
    for lane, found in (
        (Lane.DEEP, deep.sources),
        (Lane.POINTER, trace.ranking.worthy if trace.ranking and policy.pointers else []),
    ):
        for hit in found:
            hits.setdefault(hit.observation.pk, Line.of(lane, hit))
    notices = {Outcome.NO_INTENT: context.NO_INTENT_NOTE, Outcome.UNAVAILABLE: context.UNAVAILABLE_NOTE}
    lines = [Line(Lane.SUMMARY, deep.summary)] * bool(deep.summary) + list(hits.values())[: policy.max_memories]
    return (
        [*lines, Line(Lane.NOTICE, notices[trace.outcome])]
        if policy.outcome_notes and trace.outcome in notices
        else lines
    )


def _outcome(trace: Trace) -> Outcome:
    if trace.deep and trace.deep.sources:
        return Outcome.DEEP_HIT
    if trace.notes:
        return Outcome.TRIGGER_HIT
    if trace.deep:
        return Outcome.UNAVAILABLE if trace.deep.failure else Outcome.NONE
    return Outcome.NO_INTENT if trace.intent else Outcome.DEEP_OFF
