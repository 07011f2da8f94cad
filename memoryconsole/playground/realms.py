"""A realm holds one user's pretend chats, apart from real ones and from everybody else's."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from policies.models import Agent, Chat, Pause


def realm_of(user: User) -> str:
    return f"user:{user.pk}"


def clear(user: User, agent: Agent | None = None) -> None:
    """Delete the user's pretend chats with their turns and memories: those with one agent, or all of them."""
    for model in (Chat, Pause):
        model.objects.filter(Q(agent=agent) if agent else Q(), realm=realm_of(user)).delete()


@receiver(pre_delete, sender=User)
def _leave_with_user(instance: User, **kwargs: Any) -> None:
    clear(instance)
