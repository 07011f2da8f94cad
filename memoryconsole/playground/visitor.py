"""What a signed-in user may do in the playground. Its pages and its socket both ask here."""

import time
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models import QuerySet

from memoryconsole.access.roles import Role
from memoryconsole.playground import demo
from memoryconsole.playground.realms import realm_of
from memoryconsole.playground.setup import Refused, Setup
from policies.chats import Address
from policies.models import DEFAULTS, Agent, Chat
from recall.models import Observation
from recall.store.caller import Caller, identify
from recall.store.scope import Scope

ACTIONS_A_MINUTE = 60


@dataclass(frozen=True)
class Visitor:
    user: User
    role: Role

    @property
    def realm(self) -> str:
        return realm_of(self.user)

    def agents(self) -> QuerySet[Agent]:
        return Agent.objects.exclude(name=DEFAULTS).order_by("name") if self.role >= Role.SUPPORT else demo.agents()

    def agent(self, name: str) -> Agent:
        if agent := self.agents().filter(name=name).first():
            return agent
        raise Refused(f"There is no agent “{name}”." if self.role >= Role.SUPPORT else "Guests can use only the demo.")

    def real_chat(self, pk: int) -> Chat:
        if self.role < Role.SUPPORT:
            raise Refused("Posing as a real chat needs the Support role.")
        if chat := Chat.objects.select_related("agent").filter(pk=pk, realm="").first():
            return chat
        raise Refused(f"There is no chat {pk} to pose as.")

    def caller(self, setup: Setup) -> Caller:
        real = self.real_chat(setup.chat) if setup.chat else None
        agent = real.agent if real else self.agent(setup.agent)
        policy = agent.policy.model_copy(update={"mode": setup.mode}) if setup.mode else None
        if real is None:
            return identify(setup.address, realm=self.realm, policy=policy)
        latest = real.turns.order_by("pk").values_list("session__key", flat=True).last()
        key = latest or real.sessions.order_by("pk").values_list("key", flat=True).last() or "posed"
        address = Address.model_construct(agent=agent.name, session_key=key, origin=setup.origin, sender_name=real.name)
        return identify(address, policy=policy, chat=real.resolved)

    def memories(self) -> QuerySet[Observation]:
        """The user's own pretend memories and the shared notes. Support and up read real ones too, as on any page."""
        if self.role >= Role.SUPPORT:
            return Observation.objects.filter(realm__in=["", self.realm], agent__in=self.agents())
        demo_agent = self.agents().values_list("pk", flat=True).first()
        shared = Scope(demo_agent).observations()
        return shared | Observation.objects.filter(realm=self.realm, agent=demo_agent)


def count_action(user_id: int) -> None:
    """Raises Refused once a user, over all their tabs, has done too much in the last minute."""
    key, now = f"playground:{user_id}", time.time()
    recent = [at for at in cache.get(key, []) if at > now - 60]
    if len(recent) >= ACTIONS_A_MINUTE:
        raise Refused(f"That is more than {ACTIONS_A_MINUTE} messages in a minute. Wait a moment, then send it again.")
    cache.set(key, [*recent, now], timeout=60)
