"""A policy as settings to paste into openclaw.json, with what OpenClaw would do differently."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from policies.chats import ResolvedChat
from policies.edits import without
from policies.openclaw import FIELDS, PLUGIN
from policies.policy import Policy


class Snippet(NamedTuple):
    text: str
    caveats: list[str]


def write(agent: str, policy: Policy, chats: Iterable[ResolvedChat] = ()) -> Snippet:
    """`chats` are those that the lists match. OpenClaw compares whole ids only, so theirs are spelt out."""
    values, chats = policy.model_dump(mode="json"), list(chats)
    caveats = _caveats(policy)
    for field, keys in (("allowed_chat_ids", policy.allowed), ("denied_chat_ids", policy.denied)):
        exact = {chat.chat_id for chat in chats if chat.chat_id and not keys.isdisjoint(chat.names)}
        if spelt := without(sorted(exact), keys):
            values[field] += spelt
            caveats.append(
                f"{to_camel(field)} has {len(spelt):,} more, because OpenClaw knows no provider prefix, and takes a "
                "topic or an explicit session by its whole id. There they also match the same id on another provider."
            )
    if policy.allowed or policy.denied:
        caveats.append("In OpenClaw a group's entry does not cover topics that are opened later.")
    always = ("enabled", "mode", "allowed_chat_types", "allowed_chat_ids", "denied_chat_ids")
    config = {"agents": [agent] if policy.advanced else []} | {
        to_camel(field): values[field]
        for field in FIELDS
        if field in always or values[field] != Policy.model_fields[field].default
    }
    remember = {"memory": {"search": {"rememberAcrossConversations": policy.remember_across != "off"}}}
    settings = {
        "plugins": {"entries": {PLUGIN: {"enabled": True, "config": config}}},
        "agents": {"entries": {agent: remember}},
    }
    return Snippet(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", caveats)


def _caveats(policy: Policy) -> list[str]:
    differences = {
        "OpenClaw cannot keep people apart: there, every private chat recalls every other. If several people talk to "
        "this agent, set rememberAcrossConversations to false.": policy.remember_across == "same_person",
        "OpenClaw has no shadow mode: chats that are in shadow here are live there.": policy.shadow or policy.shadowed,
        "OpenClaw has no rollout percentage: every targeted chat recalls there.": policy.rollout_percent < 100,
        "OpenClaw has no profile: there, a standing instruction arrives only when it is recalled.": policy.profile,
        "OpenClaw has no setting for outcome notes, so they cannot be switched off there.": not policy.outcome_notes,
        "OpenClaw has no setting for the length of the whole context, only maxSummaryChars for its summary.": (
            policy.max_context_chars != Policy.model_fields["max_context_chars"].default
        ),
        "OpenClaw reads an empty allowedChatTypes as direct chats.": policy.advanced and not policy.allowed_chat_types,
    }
    return [caveat for caveat, holds in differences.items() if holds]
