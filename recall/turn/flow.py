"""The flow of a turn. The API, the proxy, the playground and replay all come through `take_turn`."""

import logging
from collections.abc import Callable
from dataclasses import replace

from recall.models import Outcome
from recall.search import search
from recall.search.backends import backend
from recall.search.query import Asker
from recall.store import capture, history
from recall.store.caller import Caller
from recall.store.past import NOW, Past
from recall.turn import budget, commands, forgetting, profile, record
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
    past: Past = NOW,
    use_model: bool = True,
    on_step: Callable[[Step], None] | None = None,
) -> Record:
    if not dry_run and (first := record.first_answer(caller, message)):
        return first
    trace = Trace(caller, history_length=message.history_length)
    message = replace(message, text=capture.heard(caller, message.text))
    commanded = commands.obey(trace, message.text, message.at, dry_run=dry_run)
    request = None if commanded else forgetting.hear(caller, message.text, message.at)
    if not commanded and caller.verdict.reason is None:
        scope = replace(caller.reach, before_id=before_id)
        if request:
            scope, trace.lines = replace(scope, without=request.hidden), [request.notice]
        trace.history = history.newest(caller, message.history_length, message.at, before_id=before_id)
        asker = Asker(
            profile.people(caller),
            list(map(past.rewound, history.last_exchange(caller, scope, message.at))),
            trace.history,
        )
        question = Question(
            message.text,
            message.at,
            caller.agent.name,
            caller.policy,
            scope,
            asker,
            past,
            use_model,
            on_step,
            trace.started,
        )
        try:
            trace.lines = budget.lines(trace, _recall(question, trace), message.in_view)
        except Exception as error:  # Whatever fails, the reply goes on.
            log.exception("Recall failed")
            trace.deep, trace.ranking = Deep(failure=type(error).__name__), None
            trace.outcome = Outcome.TRIGGER_HIT if trace.notes else Outcome.UNAVAILABLE
            trace.lines = budget.lines(trace, [], message.in_view)
    result = record.build(trace, message)
    return result if dry_run else record.save(result, caller, message, request.carry_out if request else None)


def _recall(question: Question, trace: Trace) -> list[Line]:
    """Run the lanes, and give the lines of the profile, and then the pointers that stand beside it."""
    policy, paths, scope = question.policy, trace.caller.verdict.paths, question.scope
    if "trigger" in paths:
        with trace.timed("trigger"):
            trace.notes = triggers.match(question)
    if paths == ("trigger",):
        trace.outcome = _outcome(trace)
        return []

    with trace.timed("search"):
        reader = backend().read(scope)
        trace.ranking = ranking = search(
            scope, question.text, at=question.at, zone=policy.zone, limit=policy.max_memories + profile.USUAL,
            asker=question.asker, reader=reader, past=question.past,
        )  # fmt: skip
    with trace.timed("profile"):
        standing = profile.lines(scope, reader, question.asker, ranking, question.past) if policy.profile else []

    asks = intent.detect(question.text, policy.intent_phrases, ranking)
    if policy.mode == "escalate" and not trace.notes:
        trace.intent = asks
    if not asks.found:
        ranking.keep_quiet_if_needless()
        if policy.profile and ranking.worthy and not trace.caller.chat.private:
            standing += profile.limits_of_others(scope, reader, question.asker, ranking, question.past)
    room = policy.max_memories - len(trace.notes)
    if room and (policy.mode == "always" or (trace.intent and asks.found)):
        with trace.timed("deep"):
            trace.deep = deep.recall(replace(question, ranking=ranking), room)
        # A model's NONE keeps the pointers away only where the default mode would have asked it too.
        trace.deep.declined &= asks.found and not trace.notes
    trace.outcome = _outcome(trace)
    return standing


def _outcome(trace: Trace) -> Outcome:
    if trace.deep and trace.deep.sources:
        return Outcome.DEEP_HIT
    if trace.notes:
        return Outcome.TRIGGER_HIT
    if trace.deep:
        return Outcome.UNAVAILABLE if trace.deep.failure else Outcome.NONE
    return Outcome.NO_INTENT if trace.intent else Outcome.DEEP_OFF
