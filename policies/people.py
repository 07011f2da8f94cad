"""Linking identities as one person."""

import uuid

from django.db import transaction

from policies.models import Agent, PersonLink
from policies.prepared import Prepared, given

_CIRCLE = PersonLink.objects.filter(agent=given("agent"), identity=given("person")).values("circle")
_LINKED = Prepared(PersonLink.objects.filter(agent=given("agent"), circle__in=_CIRCLE).values("identity"))


def identities(agent: Agent, person: str) -> list[str]:
    """`person` and every identity linked to it."""
    return sorted({person, *(identity for (identity,) in _LINKED.rows(agent=agent.pk, person=person))})


def link(agent: Agent, first: str, second: str) -> None:
    with transaction.atomic():
        circle = uuid.uuid4()
        for identity in {*identities(agent, first), *identities(agent, second)}:
            PersonLink.objects.update_or_create(agent=agent, identity=identity, defaults={"circle": circle})


def unlink(agent: Agent, person: str) -> None:
    """Make `person` a person of their own again. The identities that were linked to it stay together."""
    with transaction.atomic():
        circle = identities(agent, person)
        agent.links.filter(identity__in=circle if len(circle) == 2 else [person]).delete()
