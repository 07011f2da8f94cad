"""`/active-memory`: a person's own say in what is remembered about them. The console answers it, not the model."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction

from policies import gate, pauses
from policies.gate import Reason
from policies.people import identities
from recall.models import MESSAGE_TYPES, Lane, Outcome, Session
from recall.store.caller import Caller
from recall.text.commands import parse
from recall.turn import own
from recall.turn.lines import Line
from recall.turn.trace import Trace

USAGE = """Use one of these:
/active-memory status: whether memory is on here
/active-memory show: what is remembered about you
/active-memory forget ID: erase one of those memories
/active-memory forget all: erase all of them
/active-memory off: pause memory in this session
/active-memory never: pause it for you in every session
/active-memory on: end the pause"""
_IGNORED = "The rest of your message was neither stored nor answered. Please send it by itself."
_STATEMENTS, _MEMORIES, _CHARS = 15, 10, 110  # What `show` lists fits one message on any channel.
_BY = "the person"


def obey(trace: Trace, text: str, at: datetime, *, dry_run: bool) -> bool:
    """Carry out the command in `text`, and put its answer in the trace. False if it is no command."""
    if not (trace.caller.verdict.takes_commands and (command := parse(text))):
        return False
    actions, more = _Actions(trace.caller, at, dry_run), command.more
    word, *rest = command.words or ["status"]
    match word, rest:
        case "forget", ["all"]:
            reply = actions.ask_to_confirm()
        case "forget", ["all", "confirm"]:
            reply = actions.forget_all()
        case "forget", [_, *_] if all(each.isdecimal() and len(each) < 19 for each in rest):
            reply = "\n".join(map(actions.forget, dict.fromkeys(map(int, rest))))
        case "forget", _:
            reply = "Nothing was erased. Use /active-memory forget ID, with an id from /active-memory show."
        case "on", []:
            reply = actions.resume()
        # These can do no harm, so words after them do not stop them.
        case ("off" | "never" | "show" | "status") as name, _:
            act = {"off": actions.pause, "never": actions.never, "show": actions.show, "status": actions.status}[name]
            reply, more = act(), more or bool(rest)
        case _:
            reply = USAGE if word == "help" else f"That is no command, so nothing was changed or stored.\n{USAGE}"
    trace.outcome, trace.listed = Outcome.COMMAND, actions.listed
    trace.command_reply = f"{reply}\n{_IGNORED}" if more else reply
    return True


@dataclass
class _Actions:
    caller: Caller
    at: datetime
    dry_run: bool
    listed: list[Line] = field(default_factory=list)

    def status(self) -> str:
        session = self.caller.conversation
        return _status(self.caller, person_paused=self.caller.person_paused, paused=bool(session and session.paused))

    def pause(self) -> str:
        self._set_session(paused=True)
        return _status(self.caller, person_paused=self.caller.person_paused, paused=True)

    def never(self) -> str:
        caller = self.caller
        if not caller.person:
            return f"This chat does not say who you are, so only this session can be paused.\n{self.pause()}"
        if not self.dry_run:
            agent_id = caller.open_session().chat.agent_id
            pauses.begin(agent_id, caller.realm, pauses.of_person(caller.person), self.at, caller.person)
        return f"{_status(caller, person_paused=True)} To erase what is stored, use /active-memory forget all."

    def resume(self) -> str:
        caller = self.caller
        self._set_session(paused=False)
        for each in identities(caller.agent, caller.person) if caller.person_paused and not self.dry_run else ():
            pauses.end(caller.agent.pk, caller.realm, pauses.of_person(each), self.at, each)
        return _status(caller)

    def show(self) -> str:
        caller, where = self.caller, "" if self.caller.chat.private else " in this group"
        if not caller.verdict.admitted_but_for_pauses:
            return f"Nothing can be shown here. {self.status()}"
        known = own.statements_in(caller, caller.holdings)[:_STATEMENTS]
        said = own.memories_in(caller, caller.holdings).exclude(type=MESSAGE_TYPES["assistant"])
        latest = said.exclude(pk__in=[each.memory.pk for each in known])[:_MEMORIES]
        sections = {
            f"What I know about you{where}:": [Line(Lane.LISTED, s.text[:_CHARS], s.memory, s.start) for s in known],
            f"The latest that I have stored{where}:": [Line(Lane.LISTED, m.content[:_CHARS], m) for m in latest],
        }
        self.listed = [line for lines in sections.values() for line in lines]
        if not self.listed:
            return f"Nothing is remembered about you{where}."
        parts = ["\n".join([title, *map(self._row, lines)]) for title, lines in sections.items() if lines]
        return "\n\n".join([*parts, f"That is out of {said.count():,}. /active-memory forget ID erases one."])

    def forget(self, memory_id: int) -> str:
        if self.dry_run:
            found = own.memories_in(self.caller, self.caller.holdings).filter(pk=memory_id).exists()
        else:
            found = bool(own.erase(self.caller, memory_id, by=_BY))
        return f"Erased #{memory_id}." if found else f"You have no memory #{memory_id} here, so nothing was erased."

    def ask_to_confirm(self) -> str:
        where = "in every chat with this agent" if self.caller.chat.private and self.caller.person else "here"
        return (
            f"This erases all that you have said {where}, and the replies to it. It cannot be undone.\n"
            "To go ahead, send /active-memory forget all confirm"
        )

    def forget_all(self) -> str:
        count = own.everything(self.caller).count() if self.dry_run else own.erase(self.caller, None, by=_BY)
        return f"Erased {count:,} {'memory' if count == 1 else 'memories'}." if count else "There was nothing to erase."

    def _set_session(self, *, paused: bool) -> None:
        if self.dry_run:
            return
        with transaction.atomic():
            session = self.caller.open_session()
            Session.objects.filter(pk=session.pk).update(paused=paused)
            digest = pauses.of_session(session.key, self.caller.chat)
            (pauses.begin if paused else pauses.end)(session.chat.agent_id, self.caller.realm, digest, self.at)

    def _row(self, line: Line) -> str:
        assert line.memory
        day, cut = line.memory.at.astimezone(self.caller.policy.zone).date(), len(line.text) == _CHARS
        return f"#{line.memory.pk} {day} {' '.join(line.text.split())}{'…' * cut}"


def _status(caller: Caller, *, person_paused: bool = False, paused: bool = False) -> str:
    if person_paused:
        return "Memory is off for you in every session, until you send /active-memory on."
    if paused:
        return "Memory is off for this session: nothing is stored or recalled."
    if caller.chat_paused:
        return "Memory is off: an operator has paused this chat."
    if reason := next((each for each in caller.verdict.failures if each not in (None, Reason.PAUSED)), None):
        storing = " Messages are still stored." if reason == Reason.ROLLOUT_HOLDOUT else ""
        return f"Memory is not recalled in this session. {gate.cause(reason, caller.chat)}.{storing}"
    if caller.verdict.shadow:
        return "Memory is on for this session, in shadow: messages are stored, but nothing is recalled."
    if caller.verdict.paths == ("trigger",):
        return "Memory is limited in this session: messages are stored, but only an operator's notes are recalled."
    return "Memory is on for this session."
