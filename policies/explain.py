"""The smallest changes that let a chat through the gate, or shut it out."""

from collections.abc import Iterable

from policies.chats import Address, ResolvedChat, resolve
from policies.edits import Edit
from policies.gate import Reason, decide, rollout_bucket
from policies.policy import Policy

_MARKERS = (":direct:", ":dm:", ":group:", ":channel:")


def entry_for(chat: ResolvedChat) -> str:
    """The list entry that names this chat most narrowly. Empty if it has no id."""
    name = chat.own_id or chat.chat_id
    return f"{chat.provider}:{name}" if name and chat.provider else name


def allowing(policy: Policy, chats: Iterable[ResolvedChat]) -> Edit:
    """Put chats on the allowlist, lift the entries that deny them, and target their types."""
    listable = [chat for chat in chats if entry_for(chat)]
    unlisted = [entry_for(chat) for chat in listable if policy.allowed.isdisjoint(chat.names)]
    denials = sorted({name for chat in listable for name in chat.names & policy.denied})
    # Taking back a denial is no reason to start an allowlist, which would shut out everybody else.
    if not policy.allowed and all(chat.names & policy.denied and _has_path(policy, chat) for chat in listable):
        return Edit(removed={"denied_chat_ids": denials})
    return Edit(_targeting(policy, listable), {"allowed_chat_ids": unlisted}, {"denied_chat_ids": denials})


def listing(field: str, chats: Iterable[ResolvedChat]) -> Edit:
    return Edit(added={field: [*filter(None, map(entry_for, chats))]})


def unshadowing(policy: Policy, chats: Iterable[ResolvedChat]) -> Edit:
    return Edit(removed={"shadow_chat_ids": sorted({name for chat in chats for name in chat.names & policy.shadowed})})


def admitting(policy: Policy, chat: ResolvedChat, *, agent: str) -> Edit:
    """Open every check that the policy decides, and end shadow. A private chat needs no type to be targeted."""
    failures = decide(policy, chat, agent=agent).failures
    edit = unshadowing(policy, [chat])
    edit.values.update({} if chat.private else _targeting(policy, [chat]))
    if not policy.enabled:
        edit.values["enabled"] = True
    if policy.shadow:
        edit.values["shadow"] = False
    if Reason.ROLLOUT_HOLDOUT in failures:
        edit.values["rollout_percent"] = rollout_bucket(agent, chat) + 1
    edit.removed["denied_chat_ids"] = sorted(chat.names & policy.denied)
    if not chat.names and policy.allowed:
        edit.removed["allowed_chat_ids"] = list(policy.allowed_chat_ids)
    elif policy.allowed and policy.allowed.isdisjoint(chat.names):
        edit.added["allowed_chat_ids"] = [entry_for(chat)]
    return edit


def _has_path(policy: Policy, chat: ResolvedChat) -> bool:
    return {Reason.CHAT_TYPE_NOT_ALLOWED, Reason.AGENT_NOT_TARGETED}.isdisjoint(decide(policy, chat, agent="").failures)


def _targeting(policy: Policy, chats: Iterable[ResolvedChat]) -> dict[str, object]:
    """The values that give each of the chats more than trigger notes."""
    needed = {chat.type for chat in chats if chat.type and not (chat.private and policy.remember_across != "off")}
    values: dict[str, object] = {"advanced": True} if needed and not policy.advanced else {}
    if missing := sorted(needed - {*policy.allowed_chat_types}):
        values["allowed_chat_types"] = [*policy.allowed_chat_types, *missing]
    return values


def imagine(agent: str, typed: str, *, provider: str = "", type: str = "") -> list[ResolvedChat]:
    """The chats that a session key or a chat id could stand for. Raises pydantic.ValidationError."""
    lowered = typed.lower()
    if lowered.startswith("agent:") or any(marker in f":{lowered}" for marker in _MARKERS):
        fields = {"agent": agent, "session_key": typed, "type": type or None}
        shown = resolve(Address.model_validate(fields))
        # Where a key shows no id, OpenClaw's web chat passes the key itself.
        given = {"provider": provider or shown.provider, "chat_id": shown.chat_id or typed}
        return [resolve(Address.model_validate(fields | given))]
    prefix, _, rest = lowered.partition(":")
    if prefix.isalpha() and rest and not rest.startswith(("topic:", "thread:")) and provider.lower() in ("", prefix):
        provider, lowered = prefix, rest
    kinds = [type] if type else ["direct", "group"]
    provider = provider.lower()
    return [
        ResolvedChat(provider, kind, lowered, person=f"{provider}:{lowered}" * (kind == "direct")) for kind in kinds
    ]
