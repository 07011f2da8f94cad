"""Who gets memory: a pure function that carries its reasons."""

import zlib
from typing import NamedTuple

from django.db.models import TextChoices

from policies.chats import NOBODY, ResolvedChat
from policies.policy import Policy


class Reason(TextChoices):
    INCOGNITO = "incognito", "The chat is incognito"
    DISABLED = "disabled", "Memory is switched off"
    NOT_INTERACTIVE = "not_interactive", "No person wrote this in a lasting chat"
    NO_PERSON = "no_person", "The request names no person, in user or X-Memory-User"
    PAUSED = "paused", "Memory is paused here"
    CHAT_DENIED = "chat_denied", "The chat is denied"
    CHAT_ID_NOT_ALLOWED = "chat_id_not_allowed", "The chat is not on the allowlist"
    CHAT_ID_UNKNOWN = "chat_id_unknown", "The chat has no id to match the allowlist"
    AGENT_NOT_TARGETED = "agent_not_targeted", "The agent targets no such chat"
    CHAT_TYPE_NOT_ALLOWED = "chat_type_not_allowed", "This type of chat is not allowed"
    ROLLOUT_HOLDOUT = "rollout_holdout", "The rollout has not reached this chat"


CHECKS = (
    "Not incognito",
    "Memory is on",
    "Written by a person",
    "Not paused",
    "Not denied",
    "Passes the allowlist",
    "Chat is targeted",
    "Within the rollout",
)


class Check(NamedTuple):
    name: str
    failure: Reason | None


class Verdict(NamedTuple):
    failures: tuple[Reason | None, ...]  # One for each of CHECKS.
    paths: tuple[str, ...]
    shadow: bool

    @property
    def checks(self) -> list[Check]:
        return [Check(*pair) for pair in zip(CHECKS, self.failures, strict=True)]

    @property
    def reason(self) -> Reason | None:
        return next(filter(None, self.failures), None)

    @property
    def admitted(self) -> bool:
        """Whether the chat may store. One that the rollout has not reached already builds up memory."""
        return self.reason in (None, Reason.ROLLOUT_HOLDOUT)

    @property
    def admitted_but_for_pauses(self) -> bool:
        return {None, Reason.PAUSED, Reason.ROLLOUT_HOLDOUT}.issuperset(self.failures)

    @property
    def recalling(self) -> bool:
        """Whether memories reach the model."""
        return self.reason is None and not self.shadow

    @property
    def takes_commands(self) -> bool:
        return not any(self.failures[:3])


def decide(
    policy: Policy,
    chat: ResolvedChat,
    *,
    agent: str,
    switched_on: bool = True,
    paused: bool = False,
    origin: str = "user",
    incognito: bool = False,
) -> Verdict:
    names = chat.names
    paths = _paths(policy, chat)
    unwritten = Reason.NO_PERSON if chat == NOBODY else Reason.NOT_INTERACTIVE
    unlisted = Reason.CHAT_ID_NOT_ALLOWED if chat.chat_id else Reason.CHAT_ID_UNKNOWN
    untargeted = Reason.CHAT_TYPE_NOT_ALLOWED if policy.advanced else Reason.AGENT_NOT_TARGETED
    held_out = policy.rollout_percent < 100 and rollout_bucket(agent, chat) >= policy.rollout_percent
    failures = (
        Reason.INCOGNITO if incognito else None,
        None if switched_on and policy.enabled else Reason.DISABLED,
        None if origin == "user" and chat.interactive else unwritten,
        Reason.PAUSED if paused else None,
        None if policy.denied.isdisjoint(names) else Reason.CHAT_DENIED,
        unlisted if policy.allowed and policy.allowed.isdisjoint(names) else None,
        None if paths else untargeted,
        Reason.ROLLOUT_HOLDOUT if held_out else None,
    )
    shadow = policy.shadow or not policy.shadowed.isdisjoint(names)
    return Verdict(failures, () if any(failures) else paths, shadow)


def cause(reason: str, chat: ResolvedChat) -> str:
    """Why a chat was skipped, in words."""
    if reason in (Reason.CHAT_TYPE_NOT_ALLOWED, Reason.AGENT_NOT_TARGETED) and not chat.type:
        return "The chat's type is missing: its session key shows none, so send chat.type as direct, group or channel"
    return Reason(reason).label


def rollout_bucket(agent: str, chat: ResolvedChat) -> int:
    """A stable number below 100, shared by a chat's threads and topics. The chat recalls above that percentage."""
    return zlib.crc32(f"{agent}\0{chat.provider}\0{chat.parent_id or chat.own_id or chat.person}".encode()) % 100


def _paths(policy: Policy, chat: ResolvedChat) -> tuple[str, ...]:
    applies = {
        "trigger": policy.advanced and chat.private,
        "advanced": policy.advanced and chat.type in policy.allowed_chat_types,
        "remember": policy.remember_across != "off" and chat.private,
    }
    return tuple(path for path, holds in applies.items() if holds)
