"""Agents and the changes to their policies."""

import hashlib
from collections import defaultdict
from typing import Any

from django.db import transaction

from policies.batches import batches
from policies.chats import ResolvedChat
from policies.gate import Reason, Verdict, decide
from policies.models import DEFAULTS, Agent, Chat, ChatName, ListEntry, PolicyVersion
from policies.policy import Policy

LISTS = ("allowed_chat_ids", "denied_chat_ids", "shadow_chat_ids")
GATE_FIELDS = {*LISTS, "enabled", "advanced", "remember_across", "allowed_chat_types", "rollout_percent", "shadow"}
LIVE, SHADOW = "live", "shadow"  # A chat's standing is one of these, or the reason why it does not recall.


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
        if any(getattr(after, field) != getattr(before, field) for field in GATE_FIELDS):
            _mark_chats(agent, after)
    return agent


def locked(agent: Agent) -> Agent:
    """The agent as it stands now. Its policy cannot change until the transaction ends."""
    return Agent.objects.select_for_update(no_key=True).get(pk=agent.pk)


def chat_row(agent: Agent, chat: ResolvedChat, *, realm: str = "", name: str = "") -> Chat:
    """The chat's row. Every row is made here, because parts of it follow the policy."""
    with transaction.atomic():
        denied, standing = marks(locked(agent).policy, chat, agent.name)
        values = chat._asdict() | {"denied": denied, "standing": standing, "name": name}
        row, created = Chat.objects.get_or_create(agent=agent, realm=realm, digest=chat.digest, defaults=values)
        if created and not realm:
            ChatName.objects.bulk_create(ChatName(chat=row, agent=agent, name=each) for each in chat.names)
    return row


def marks(policy: Policy, chat: ResolvedChat, agent: str) -> tuple[bool, str]:
    """A chat row's `denied` and `standing`."""
    verdict = decide(policy, chat, agent=agent)
    return Reason.CHAT_DENIED in verdict.failures, standing_of(verdict)


def standing_of(verdict: Verdict) -> str:
    return verdict.reason or (SHADOW if verdict.shadow else LIVE)


def _add_version(agent: Agent, policy: Policy, *, author: str, note: str) -> None:
    before = agent.policy
    agent.version += 1
    agent.policy_digest = hashlib.blake2b(policy.model_dump_json().encode(), digest_size=16).hexdigest()
    agent.save(update_fields=["version", "policy_digest"])
    values = policy.model_dump(mode="json")
    version = PolicyVersion.objects.create(
        agent=agent, number=agent.version, digest=agent.policy_digest, values=values, author=author, note=note
    )
    entries = [
        ListEntry(agent=agent, field=field, key=key, added_by=author, added_at=version.created_at)
        for field in LISTS
        for key in {*map(str.lower, getattr(policy, field))} - {*map(str.lower, getattr(before, field))}
    ]
    ListEntry.objects.bulk_create(
        entries, update_conflicts=True, unique_fields=["agent", "field", "key"], update_fields=["added_by", "added_at"]
    )


def _mark_chats(agent: Agent, policy: Policy) -> None:
    moved = defaultdict(list)
    for pk, denied, standing, *fields in agent.chats.values_list("pk", "denied", "standing", *ResolvedChat._fields):
        if (now := marks(policy, ResolvedChat(*fields), agent.name)) != (denied, standing):
            moved[now].append(pk)
    for (denied, standing), pks in moved.items():
        for batch in batches(pks):
            Chat.objects.filter(pk__in=batch).update(denied=denied, standing=standing)
