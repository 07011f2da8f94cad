"""What the agent knows about the person who is speaking, as it stands beside the chat."""

from typing import Any

from memoryconsole.playground.setup import Setup
from memoryconsole.playground.visitor import Visitor
from policies.people import identities
from recall.search import backlog, embedding
from recall.turn import profile

SHOWN = 40


def of(visitor: Visitor, setup: Setup) -> dict[str, Any]:
    """The context of `playground/picture.html`. It is read through the chat's scope, as a turn's profile is."""
    learning = is_learning()  # Asked first, so that nothing is learned unseen between the two.
    caller = visitor.caller(setup.model_copy(update={"origin": "user"}))
    people = (not caller.realm and identities(caller.agent, caller.person)) or [caller.person]
    statements = profile.statements(caller.reach, people) if caller.person else []
    return {
        "name": caller.address.sender_name or "this person",
        "chat": caller.chat,
        "reason": "" if caller.verdict.admitted else caller.verdict.reason,
        "in_every_turn": caller.policy.profile and caller.verdict.recalling,
        "statements": statements[:SHOWN],
        "learning": learning,
    }


def is_learning() -> bool:
    """Statements are found in the background, a moment after their message is stored."""
    return embedding.status() != "unavailable" and backlog.pending() > 0
