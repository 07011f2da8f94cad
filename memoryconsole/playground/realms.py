"""A realm holds one user's pretend chats, apart from real ones and from everybody else's."""

from django.contrib.auth.models import User
from django.db import transaction

from policies.models import Agent, Chat
from recall.models import Observation
from recall.search import index


def realm_of(user: User) -> str:
    return f"user:{user.pk}"


def clear(user: User, agent: Agent | None = None) -> None:
    """Delete the user's pretend chats with their turns and memories: those with one agent, or all of them."""
    chats = Chat.objects.filter(realm=realm_of(user), **({"agent": agent} if agent else {}))
    with transaction.atomic():
        index.remove(list(Observation.objects.filter(session__chat__in=chats).values_list("pk", flat=True)))
        chats.delete()
