"""Which rule of scope kept a memory from a turn. `recall.scope` decides; this puts its decision into words."""

from policies.models import Chat
from policies.policy import Policy
from recall.models import SHARED, Observation, Turn
from recall.store.scope import Scope, is_key, pool_of


def out_of_scope(memory: Observation, turn: Turn, scope: Scope, policy: Policy) -> tuple[str, str] | None:
    """The rule and what would lift it, or None if the turn could see the memory."""
    if memory.agent_id != turn.agent_id:
        return f"It belongs to the agent {memory.agent.name}, and agents share nothing.", ""
    if memory.pool == SHARED and not memory.realm:
        return None
    if memory.realm != turn.realm:
        return "The playground and real chats share nothing.", ""
    source = memory.session.chat if memory.session else None
    # Links may have been made since the turn, which recorded how many identities it could see.
    pools = (pool_of(turn.chat.resolved),) if turn.detail.identities == 1 else scope.pools
    if not (memory.session_id == turn.session_id or memory.pool in pools or (scope.all_private and memory.private)):
        if memory.pool in scope.pools:
            return f"It was said by {memory.person}, who was linked to this person only after this turn.", ""
        return _apart(memory, turn.chat, policy)
    if source and not policy.denied.isdisjoint(source.resolved.names):
        return "It comes from a chat that was denied, and a denied chat is no source.", "Take that chat off the list."
    return None


def _apart(memory: Observation, asking: Chat, policy: Policy) -> tuple[str, str]:
    share = "If everybody may know it, make it a shared note."
    if not asking.resolved.private:
        origin = "a private chat" if memory.private else "another group"
        return f"It comes from {origin}, and a group recalls only what was said in that group.", share
    if not memory.private:
        return "It was said in a group, and a private chat never recalls a group.", share
    if policy.remember_across == "off":
        why = "It comes from another session, and remembering across private chats was off."
        return why, "Switch on “Remember across private chats” in the policy."
    if not (asking.person and memory.person):
        which = "That session" if asking.person else "This session"
        return f"{which} names no person, so it stands alone.", "Have the gateway send a sender id."
    if is_key(asking.person) or is_key(memory.person):
        return "An API key is a person of its own, who shares nothing with others.", "An admin can tie it to a person."
    why = f"It comes from a private chat of {memory.person}, and this turn is from {asking.person}."
    return why, "If the two are one person, link them."
