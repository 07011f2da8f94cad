"""`/active-memory on`, `off` and `status`, which act on one session."""

from policies.gate import Reason
from recall.models import Session
from recall.store.caller import Caller
from recall.text.commands import COMMAND

_PAUSES = {"on": False, "enable": False, "enabled": False, "off": True, "disable": True, "disabled": True}
_USAGE = "Use /active-memory on, /active-memory off or /active-memory status. Each acts on this session only."


def answer(caller: Caller, text: str, *, dry_run: bool) -> str | None:
    """Carry out the command in `text` and say what holds now. None if it is no command."""
    if not (caller.verdict.takes_commands and (command := COMMAND.fullmatch(text))):
        return None
    word = (command[1] or "status").lower()
    if word != "status" and word not in _PAUSES:
        return _USAGE
    paused = _PAUSES.get(word, bool(caller.session and caller.session.paused))
    if word in _PAUSES and not dry_run:
        Session.objects.filter(pk=caller.open_session().pk).update(paused=paused)
    if paused:
        return "Memory is off for this session: nothing is stored or recalled."
    if caller.chat_paused:
        return "Memory is off: an operator has paused this chat."
    if reason := next((each for each in caller.verdict.failures if each not in (None, Reason.PAUSED)), None):
        storing = " Messages are still stored." if reason == Reason.ROLLOUT_HOLDOUT else ""
        return f"Memory is not recalled in this session. {reason.label}.{storing}"
    if caller.verdict.shadow:
        return "Memory is on for this session, in shadow: messages are stored, but nothing is recalled."
    return "Memory is on for this session."
