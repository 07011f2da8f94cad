"""A message that gets no recall: one that was merged into a running turn, delivered late, or edited."""

from datetime import datetime

from recall.models import Observation
from recall.store import capture
from recall.store.caller import Caller
from recall.store.pauses import History


def take_message(
    caller: Caller, text: str, message_id: str, *, role: str = "user", at: datetime | None = None, edited: bool = False
) -> Observation | None:
    session_key = caller.address.session_key
    if at and History(caller.agent.pk, caller.realm).covers(session_key, caller.chat, caller.person, at):
        return None
    return capture.message(caller, text, message_id, role=role, at=at, edited=edited)
