"""What the agent knows about the person who is speaking, as it stands beside the chat."""

from typing import Any

from django.utils import timezone

from memoryconsole.playground.responder import NEW_FOR
from memoryconsole.playground.setup import Setup
from memoryconsole.playground.visitor import Visitor
from policies.models import Chat
from recall.models import Observation, Passage
from recall.rollout.standing import Standing
from recall.search import embedding
from recall.turn import own

SHOWN = 40


def of(visitor: Visitor, setup: Setup) -> dict[str, Any]:
    """The context of `playground/picture.html`. It is read through the chat's scope, as a turn's profile is."""
    learning = is_learning(visitor)  # Asked first, so that nothing is learned unseen between the two.
    caller = visitor.caller(setup.model_copy(update={"origin": "user"}))
    statements = own.statements_in(caller, caller.reach)
    # What was just said stays on top, and the profile comes before older facts.
    since = timezone.now() - NEW_FOR
    statements.sort(key=lambda each: not (each.standing or each.memory.at > since))
    standing = Standing(caller.policy, caller.chat, caller.verdict)
    return {
        "name": caller.address.sender_name or "this person",
        "chat": caller.chat,
        "reason": "" if caller.verdict.admitted else caller.verdict.reason,
        "in_every_turn": standing.reached and standing.profiled,
        "statements": statements[:SHOWN],
        "learning": learning,
    }


def is_learning(visitor: Visitor) -> bool:
    """Statements are found in the background, a moment after their message is stored."""
    chats = Chat.objects.filter(realm=visitor.realm)
    newest = Observation.objects.filter(session__chat__in=chats).order_by("-pk").values_list("pk", flat=True)[:100]
    waiting = Passage.objects.filter(observation__in=list(newest)).exclude(model=embedding.model_code())
    return embedding.status() != "unavailable" and waiting.exists()
