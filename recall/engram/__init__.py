"""Memory for clients that hold only a key and name no chat: Engram's and MCP's."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from policies.chats import Address, resolve
from policies.gate import Reason
from recall.models import MESSAGE_TYPES, NOTES
from recall.store.caller import Caller, identify, identify_key
from recall.transfer.importers.engram import TOPIC_OF_SESSION


class OtherAgent(ValueError):
    """A save came from a session of an agent that the key is not for."""


@dataclass(frozen=True)
class Holder:
    """Whoever holds a key."""

    agent: str
    key_id: int
    name: str

    @cached_property
    def caller(self) -> Caller:
        return identify_key(self.agent, self.key_id, self.name)

    def writer(self, session_id: str, topic_key: str = "") -> Caller:
        """Whose a save is: the chat that its session names, if that must stay out of the key's pool, else the key's."""
        in_topic = TOPIC_OF_SESSION.fullmatch(topic_key)
        for session_key in filter(None, (session_id.strip(), in_topic and in_topic[1].strip())):
            if chat := self._chat_apart(session_key):
                return chat
        return identify_key(self.agent, self.key_id, self.name, session_id)

    def _chat_apart(self, session_key: str) -> Caller | None:
        with suppress(ValueError):
            address = Address(agent=self.agent, session_key=session_key)
            if (named := resolve(address)).chat_id:  # A group or a peer.
                return identify(address.model_copy(update={"provider": named.provider, "chat_id": named.chat_id}))
            webchat = identify(address.model_copy(update={"chat_id": session_key}))
            barred = {Reason.INCOGNITO, Reason.CHAT_DENIED, Reason.PAUSED}.intersection(webchat.verdict.failures)
            return webchat if barred else None
        raise OtherAgent(f"this key is for agent {self.agent!r}, and the session belongs to another")


def having(*, type: str | None = None, project: str | None = None, scope: str | None = None) -> Q:
    """The condition for a client's filters. `scope` is only a label of Engram's, and has no say in who sees what."""
    # SQLite uses a partial index only if the query repeats its condition.
    condition = Q(~Q(project=""), project=project) if project else Q()
    if type:
        condition &= Q(type=type) if type in MESSAGE_TYPES.values() else Q(NOTES, type=type)
    if scope == "personal":
        return condition & Q(extra__scope=scope)
    return condition & (Q(extra__scope__isnull=True) | Q(extra__scope=scope)) if scope else condition
