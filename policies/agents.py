"""Agents and the changes to their policies."""

import hashlib
from itertools import islice
from typing import Any

from django.db import transaction

from policies.chats import ResolvedChat
from policies.models import DEFAULTS, Agent, Chat, PolicyVersion
from policies.policy import Policy


class Conflict(Exception):
    """Somebody else published since this edit began."""


def default_policy() -> Policy:
    defaults = Agent.objects.filter(name=DEFAULTS).first()
    return defaults.policy if defaults else Policy()


def agent_named(name: str) -> Agent:
    """The agent, which starts with a copy of the default policy if it is new."""
    if agent := Agent.objects.filter(name=name).first():
        return agent
    with transaction.atomic():
        agent, created = Agent.objects.get_or_create(name=name)
        if created:
            _add_version(agent, default_policy(), author="Memory Console", note="First seen")
    return agent


def publish(name: str, changes: dict[str, Any], *, author: str, note: str = "", based_on: int | None = None) -> Agent:
    """Apply `changes` as a new version, unless they change nothing. Raises Conflict or pydantic.ValidationError."""
    with transaction.atomic():
        agent = locked(agent_named(name))
        if based_on not in (None, agent.version):
            raise Conflict(f"Version {agent.version} was published while you were editing version {based_on}.")
        before = agent.policy
        after = before.changed(**changes)
        if after.model_dump() != before.model_dump():
            _add_version(agent, after, author=author, note=note)
        if after.denied != before.denied:
            _mark_denied(agent, after)
    return agent


def locked(agent: Agent) -> Agent:
    """The agent as it stands now. Its policy cannot change until the transaction ends."""
    return Agent.objects.select_for_update(no_key=True).get(pk=agent.pk)


def chat_row(agent: Agent, chat: ResolvedChat, *, realm: str = "", name: str = "") -> Chat:
    with transaction.atomic():
        denied = not locked(agent).policy.denied.isdisjoint(chat.names)
        values = chat._asdict() | {"denied": denied, "name": name}
        return Chat.objects.get_or_create(agent=agent, realm=realm, digest=chat.digest, defaults=values)[0]


def _add_version(agent: Agent, policy: Policy, *, author: str, note: str) -> None:
    agent.version += 1
    agent.policy_digest = hashlib.blake2b(policy.model_dump_json().encode(), digest_size=16).hexdigest()
    agent.save(update_fields=["version", "policy_digest"])
    values = policy.model_dump(mode="json")
    PolicyVersion.objects.create(
        agent=agent, number=agent.version, digest=agent.policy_digest, values=values, author=author, note=note
    )


def _mark_denied(agent: Agent, policy: Policy) -> None:
    flips: dict[bool, list[int]] = {True: [], False: []}
    for pk, was, *fields in agent.chats.values_list("pk", "denied", *ResolvedChat._fields):
        if (now := not policy.denied.isdisjoint(ResolvedChat(*fields).names)) != was:
            flips[now].append(pk)
    for denied, pks in flips.items():
        rest = iter(pks)
        while batch := list(islice(rest, 5000)):
            Chat.objects.filter(pk__in=batch).update(denied=denied)
