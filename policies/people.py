"""Linking identities as one person."""

import uuid

from django.db import transaction

from policies.models import Agent, PersonLink


def identities(agent: Agent, person: str) -> list[str]:
    """`person` and every identity linked to it."""
    circle = agent.links.filter(identity=person).values("circle")
    return sorted({person, *agent.links.filter(circle__in=circle).values_list("identity", flat=True)})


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
