"""Where the chats that have been seen stand now."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from policies.gate import Reason, Verdict, decide
from policies.models import Chat, Shutoff
from policies.policy import Policy
from recall.erasure.identifiers import ERASED_CHAT
from recall.models import Session


def seen() -> QuerySet[Chat]:
    """Real chats, less the blank rows that an erasure leaves."""
    return Chat.objects.filter(realm="").exclude(name=ERASED_CHAT, chat_id="", person="")


def paused() -> Q:
    """Chats that an operator has paused, or that have paused every session of theirs with the command."""
    running = Session.objects.filter(chat=OuterRef("chat"), paused=False)
    return Q(paused=True) | Q(pk__in=Session.objects.filter(~Exists(running), paused=True).values("chat"))


@dataclass(frozen=True)
class Standing:
    """The gate's answer to a person's next message in a chat."""

    chat: Chat
    policy: Policy
    verdict: Verdict

    @property
    def capturing(self) -> bool:
        return self.verdict.admitted and self.policy.capture

    @property
    def words(self) -> str:
        if self.verdict.reason == Reason.PAUSED:
            return "Paused by an operator" if self.chat.paused else "Paused with /active-memory off"
        if self.verdict.reason:
            return self.verdict.reason.label
        if self.verdict.shadow:
            return "In shadow: recall is recorded, not injected"
        return "Trigger notes only" if self.verdict.paths == ("trigger",) else "Passes every check"


def standings(chats: list[Chat]) -> list[Standing]:
    """For a page of chats, loaded with their agents."""
    resting = set(Chat.objects.filter(paused(), pk__in=[chat.pk for chat in chats]).values_list("pk", flat=True))
    on = not Shutoff.objects.exists()
    return [
        Standing(
            chat,
            chat.agent.policy,
            decide(chat.agent.policy, chat.resolved, agent=chat.agent.name, switched_on=on, paused=chat.pk in resting),
        )
        for chat in chats
    ]
