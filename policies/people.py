"""Linking identities as one person."""

import re
import uuid

from django.db import transaction

from policies.agents import locked
from policies.models import Agent, PersonLink
from policies.prepared import Prepared, given

_CIRCLE = PersonLink.objects.filter(agent=given("agent"), identity=given("person")).values("circle")
LINKED = PersonLink.objects.filter(agent=given("agent"), circle__in=_CIRCLE).values("identity")
_LINKED = Prepared(LINKED)


def identity(text: str) -> str:
    """An identity as somebody typed it, in its stored form: the provider in lower case, and the sender's id exact."""
    provider, colon, sender = (part.strip() for part in text.partition(":"))
    if "\x00" in text or not ((provider and sender) or re.fullmatch(r"key#\d+", text.strip())):
        raise ValueError("must be written as provider:id, such as telegram:777")
    return provider.lower() + colon + sender


def identities(agent: Agent, person: str) -> list[str]:
    """`person` and every identity linked to it."""
    return sorted({person, *(identity for (identity,) in _LINKED.rows(agent=agent.pk, person=person))})


def joined(agent: Agent, *people: str) -> list[str]:
    """The identities that would be one person if these were linked."""
    return sorted({each for person in people for each in identities(agent, person)})


def link(agent: Agent, *people: str) -> list[str]:
    with transaction.atomic():
        circle, members = uuid.uuid4(), joined(locked(agent), *people)
        for each in members:
            PersonLink.objects.update_or_create(agent=agent, identity=each, defaults={"circle": circle})
    return members


def unlink(agent: Agent, person: str) -> None:
    """Make `person` a person of their own again. The identities that were linked to it stay together."""
    with transaction.atomic():
        circle = identities(agent, person)
        agent.links.filter(identity__in=circle if len(circle) == 2 else [person]).delete()
