"""A visitor who signs in during a session keeps what they said before."""

from django.db import transaction

from policies import pauses
from policies.chats import ResolvedChat, is_main_key
from policies.models import Agent, Chat
from policies.prepared import Prepared, given
from recall.models import Observation, Session
from recall.store import index
from recall.store.scope import is_key, pool_of

_ON_KEY = Prepared(Session.objects.filter(key=given("key"), chat__agent=given("agent"), chat__realm=given("realm")))


def find(agent: Agent, realm: str, session_key: str, chat: ResolvedChat) -> Session | None:
    """The nameless session that this person's chat goes on from. None once anybody else has used its key."""
    if not chat.person or is_key(chat.person) or is_main_key(session_key):
        return None
    sessions = _ON_KEY.all(key=session_key, agent=agent.pk, realm=realm, limit=2)
    if len(sessions) != 1:
        return None
    before = sessions[0].chat
    same_place = (before.provider, before.type) == (chat.provider, chat.type) and before.chat_id in ("", chat.chat_id)
    return sessions[0] if same_place and not (before.person or before.denied or before.paused) else None


def hand_over(visit: Session, chat: Chat) -> None:
    """Move a visit into its person's chat, with its memories, turns and pauses, unless somebody was quicker."""
    with transaction.atomic():
        if not Session.objects.filter(pk=visit.pk, chat=visit.chat_id, key=visit.key).update(chat=chat):
            return
        ids = list(visit.observations.values_list("pk", flat=True))
        index.remove(ids)
        visit.observations.filter(pool="").update(pool=pool_of(chat.resolved))  # An operator may have shared one.
        visit.observations.update(person=chat.person)
        index.add(list(Observation.objects.filter(session=visit)))
        visit.turns.update(chat=chat, person=chat.person)
        visit.reads.update(person=chat.person)
        paused = chat.agent.pauses.filter(realm=chat.realm, digest=pauses.of_session(visit.key, visit.chat.resolved))
        paused.update(digest=pauses.of_session(visit.key, chat.resolved))
