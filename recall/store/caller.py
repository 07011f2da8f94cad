"""The chat that a call speaks for, with the gate's verdict on it."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Exists

from policies import pauses
from policies.agents import agent_named, chat_row, default_policy
from policies.chats import Address, ResolvedChat, is_incognito, resolve, sender_of
from policies.gate import Verdict, decide
from policies.models import Agent, Chat, Shutoff
from policies.policy import Policy
from policies.prepared import Prepared, given
from recall.models import Session
from recall.store import visitors
from recall.store.scope import NOTHING, Scope, key_person, scope_of

_AGENT = Prepared(Agent.objects.filter(name=given("name")).annotate(shut_off=Exists(Shutoff.objects.all())))
_CHAT = Prepared(Chat.objects.filter(agent=given("agent"), realm=given("realm"), digest=given("digest")))
_SESSION = Prepared(Session.objects.filter(chat=given("chat"), key=given("key")))


@dataclass
class Caller:
    address: Address
    chat: ResolvedChat
    realm: str
    agent: Agent  # Unsaved if it has not been seen yet.
    policy: Policy
    verdict: Verdict
    session: Session | None  # None until something is written.
    chat_paused: bool
    person_paused: bool = False  # They have said `never`.
    visit: Session | None = None  # The session that they began before they signed in. The first write makes it theirs.

    @property
    def person(self) -> str:
        """Who is speaking, in a group too."""
        return self.chat.person or sender_of(self.address)

    @property
    def conversation(self) -> Session | None:
        """The session that holds what has been said here so far."""
        return self.session or self.visit

    @property
    def capturing(self) -> bool:
        return self.verdict.admitted and self.policy.capture

    @cached_property
    def holdings(self) -> Scope:
        """Where a person may see and forget their own memories, which no pause prevents."""
        if not self.verdict.admitted_but_for_pauses:
            return NOTHING
        session_id = self.conversation.pk if self.conversation else None
        return scope_of(self.agent, self.policy, self.chat, session_id=session_id, realm=self.realm)

    @property
    def reach(self) -> Scope:
        """What recall may work on and saves may update, in shadow too."""
        return self.holdings if self.verdict.admitted else NOTHING

    @property
    def scope(self) -> Scope:
        """What a gateway may be shown."""
        return self.reach if self.verdict.recalling else NOTHING

    def open_session(self) -> Session:
        """The session, created along with its chat and agent if need be. The chat takes its latest name."""
        name = self.address.chat_name or (self.address.sender_name if self.chat.private else "") or ""
        if self.session is None:
            self.agent = self.agent if self.agent.pk else agent_named(self.agent.name)
            chat = _CHAT.first(agent=self.agent.pk, realm=self.realm, digest=self.chat.digest)
            chat = chat or chat_row(self.agent, self.chat, realm=self.realm, name=name)
            if self.visit:
                visitors.hand_over(self.visit, chat)
            self.session = chat.sessions.get_or_create(key=self.address.session_key)[0]
            self.__dict__.pop("holdings", None)
        if name not in ("", self.session.chat.name):
            # By digest too, since an erasure may have blanked the row meanwhile.
            Chat.objects.filter(pk=self.session.chat_id, digest=self.chat.digest).update(name=name)
            self.session.chat.name = name
        return self.session


def identify(
    address: Address, *, realm: str = "", policy: Policy | None = None, chat: ResolvedChat | None = None
) -> Caller:
    """Resolve the chat and run the gate, under the agent's policy or the one given. Writes nothing."""
    chat = chat or resolve(address)
    agent = _AGENT.first(name=address.agent)
    row = _CHAT.first(agent=agent.pk, realm=realm, digest=chat.digest) if agent else None
    session = _SESSION.first(chat=row.pk, key=address.session_key) if row else None
    if row and session:
        session.chat = row
    visit = visitors.find(agent, realm, address.session_key, chat) if agent and not session else None
    policy = policy or (agent.policy if agent else default_policy())
    chat_paused = bool(row and row.paused)
    person_paused = bool(agent and pauses.holds(agent, chat.person or sender_of(address), realm=realm))
    verdict = decide(
        policy,
        chat,
        agent=address.agent,
        switched_on=not (agent.shut_off if agent else Shutoff.objects.exists()),
        paused=chat_paused or person_paused or any(each and each.paused for each in (session, visit)),
        origin=address.origin,
        incognito=is_incognito(address.session_key),
    )
    known = agent or Agent(name=address.agent)
    return Caller(address, chat, realm, known, policy, verdict, session, chat_paused, person_paused, visit)


def identify_key(agent: str, key_id: int, name: str, session_key: str = "") -> Caller:
    """An Engram or MCP key, which names no chat, as a private chat with a person of its own."""
    address = Address.model_construct(agent=agent, session_key=session_key or f"key:{key_id}", chat_name=name)
    return identify(address, chat=key_chat(key_person(key_id)))


def key_chat(person: str) -> ResolvedChat:
    return ResolvedChat("key", "direct", person.replace("#", "-"), person=person)
