"""What gets no recall: a reply, and a message that was merged into a running turn, delivered late, or edited."""

from contextlib import nullcontext
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from recall.models import Observation
from recall.store import capture
from recall.store.caller import Caller
from recall.store.pauses import History
from recall.text.commands import is_command
from recall.turn import forgetting


def take_message(
    caller: Caller, text: str, message_id: str, *, role: str = "user", at: datetime | None = None, edited: bool = False
) -> Observation | None:
    session_key, now = caller.address.session_key, timezone.now()
    if at and History(caller.agent.pk, caller.realm).covers(session_key, caller.chat, caller.person, at):
        return None
    text = capture.heard(caller, text, role=role)
    request = forgetting.hear(caller, text, at or now) if role == "user" and not is_command(text) else None
    with transaction.atomic() if request else nullcontext():
        stored = capture.message(caller, text, message_id, role=role, at=at, edited=edited)
        # A repeat must not act again: by now "that" is another message.
        if request and (_is_new(stored, now) if stored else not caller.policy.capture):
            request.carry_out(stored)
    return stored


def take_reply(caller: Caller, text: str, turn_id: str, *, at: datetime | None = None) -> Observation | None:
    now = timezone.now()
    stored = capture.reply(caller, text, turn_id, at=at)
    if stored and _is_new(stored, now):
        forgetting.keep_promise(caller, turn_id, stored)
    return stored


def _is_new(stored: Observation, since: datetime) -> bool:
    return (stored.edited_at or stored.stored_at) >= since
