"""When memory was off, and for whom. The times are kept, so that nothing said in a pause is stored later."""

import hashlib
from collections.abc import Iterable
from datetime import datetime

from django.db import transaction
from django.db.models import Q, Value
from django.db.models.functions import Greatest
from django.utils import timezone

from policies.chats import ResolvedChat
from policies.models import Agent, Chat, Pause
from policies.people import LINKED
from policies.prepared import Prepared, given

_HOLDS = Prepared(
    Pause.objects.filter(Q(person=given("person")) | Q(person__in=LINKED), agent=given("agent"), realm=given("realm"))
)


def of_person(person: str) -> str:
    return _digest("person", person.lower())  # A file may know them only by a session key, which is in lower case.


def of_session(session_key: str, chat: ResolvedChat) -> str:
    return _digest("session", session_key, chat.person.lower() or f"{chat.provider}:{chat.chat_id}")


def of_chat(chat: ResolvedChat) -> str:
    return _digest("chat", chat.provider, chat.chat_id, chat.own_id, chat.person.lower())


def holds(agent: Agent, person: str, *, realm: str = "") -> bool:
    """Whether this person has switched memory off everywhere, under any of their identities."""
    return bool(person and _HOLDS.rows(agent=agent.pk, realm=realm, person=person, limit=1))


def begin(agent_id: int, realm: str, digest: str, at: datetime, person: str = "") -> None:
    lasting = {"agent_id": agent_id, "realm": realm, "digest": digest, "person": person, "until": None}
    if not Pause.objects.filter(**lasting).exists():
        Pause.objects.update_or_create(agent_id=agent_id, realm=realm, digest=digest, since=at, defaults=lasting)


def end(agent_id: int, realm: str, digest: str, at: datetime, person: str = "") -> None:
    lasting = Pause.objects.filter(agent=agent_id, realm=realm, digest=digest, person=person, until=None)
    lasting.update(until=Greatest("since", Value(at)), person="")


def set_chats(chats: Iterable[Chat], *, paused: bool) -> None:
    """An operator's pause."""
    with transaction.atomic():
        for chat in chats:
            Chat.objects.filter(pk=chat.pk).update(paused=paused)
            (begin if paused else end)(chat.agent_id, chat.realm, of_chat(chat.resolved), timezone.now())


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()
