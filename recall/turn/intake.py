"""A message that gets no recall: one that was merged into a running turn, delivered late, or edited."""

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
        is_new = (stored.edited_at or stored.stored_at) >= now if stored else not caller.policy.capture
        if request and is_new:
            request.carry_out(stored)
    return stored
