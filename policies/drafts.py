"""Drafts. Each operator has at most one for an agent, and it always applies on top of the latest version."""

from collections.abc import Mapping

from django.db import transaction

from policies import lists
from policies.agents import Conflict, locked, publish
from policies.edits import Edit
from policies.models import Agent, Draft, PolicyVersion
from policies.policy import Policy

Labels = Mapping[str, Mapping[str, str]]  # By list, then by id.


def draft_of(agent: Agent, author: str) -> Draft | None:
    return agent.drafts.filter(author=author).first()


def edit_of(draft: Draft | None) -> Edit:
    return Edit(draft.values, draft.added, draft.removed) if draft else Edit()


def stage(
    agent: Agent, author: str, edit: Edit, *, labels: Labels | None = None, based_on: int | None = None
) -> Draft | None:
    """Add `edit` to the author's draft. None if that leaves nothing to publish. Raises pydantic.ValidationError."""
    with transaction.atomic():
        agent = locked(agent)
        draft = draft_of(agent, author) or Draft(agent=agent, author=author, based_on=agent.version)
        wanted = edit.applied(edit_of(draft).applied(agent.policy))
        whole = Edit.between(agent.policy, wanted)
        draft.labels = _new_labels(agent, wanted, draft.labels, labels or {})
        if not (whole or draft.labels):
            discard(agent, author)
            return None
        draft.values, draft.added, draft.removed = whole.values, whole.added, whole.removed
        draft.based_on = min(draft.based_on, based_on or agent.version)
        draft.save()
    return draft


def _new_labels(agent: Agent, policy: Policy, *given: Labels) -> dict[str, dict[str, str]]:
    """Those that are not saved yet, of the ids that the lists would hold."""
    new = {}
    for field in {field for each in given for field in each}:
        listed, saved = {*map(str.lower, getattr(policy, field))}, lists.labels(agent, field)
        merged = {entry.lower(): text for each in given for entry, text in each.get(field, {}).items()}
        if kept := {key: text for key, text in merged.items() if key in listed and text != saved.get(key, "")}:
            new[field] = kept
    return new


def discard(agent: Agent, author: str) -> bool:
    """Says whether there was a draft."""
    return bool(agent.drafts.filter(author=author).delete()[0])


def stamp_of(draft: Draft) -> str:
    """Names what a preview showed: this state of the draft, on this version."""
    return f"{draft.agent.version}/{draft.updated_at.timestamp()}"


def publish_draft(agent: Agent, author: str, *, stamp: str, note: str = "") -> Agent:
    """Publish the draft, provided that it is what the author previewed. Raises Conflict, and then the draft stays."""
    with transaction.atomic():
        agent = locked(agent)
        draft = draft_of(agent, author)
        if draft is None or stamp_of(draft) != stamp:
            raise Conflict("The policy or your draft changed after this preview was made.")
        published = publish(agent.name, edit_of(draft).changes(agent.policy), author=author, note=note)
        for field, labels in draft.labels.items():
            lists.label(agent, field, labels)
        draft.delete()
    return published


def overtaken_by(draft: Draft) -> list[PolicyVersion]:
    """The latest of the versions that were published after the draft began."""
    return list(draft.agent.versions.filter(number__gt=draft.based_on).defer("values").order_by("-number")[:10])
