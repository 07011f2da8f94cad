"""Drafts. Each operator has at most one for an agent, and it always applies on top of the latest version."""

from django.db import transaction

from policies.agents import Conflict, locked, publish
from policies.edits import Edit
from policies.models import Agent, Draft, PolicyVersion


def draft_of(agent: Agent, author: str) -> Draft | None:
    return agent.drafts.filter(author=author).first()


def edit_of(draft: Draft | None) -> Edit:
    return Edit(draft.values, draft.added, draft.removed) if draft else Edit()


def stage(agent: Agent, author: str, edit: Edit, *, based_on: int | None = None) -> Draft | None:
    """Add `edit` to the author's draft. None if that leaves nothing to publish. Raises pydantic.ValidationError."""
    with transaction.atomic():
        agent = locked(agent)
        draft = draft_of(agent, author) or Draft(agent=agent, author=author, based_on=agent.version)
        whole = Edit.between(agent.policy, edit.applied(edit_of(draft).applied(agent.policy)))
        if not whole:
            discard(agent, author)
            return None
        draft.values, draft.added, draft.removed = whole.values, whole.added, whole.removed
        draft.based_on = min(draft.based_on, based_on or agent.version)
        draft.save()
    return draft


def discard(agent: Agent, author: str) -> None:
    agent.drafts.filter(author=author).delete()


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
        draft.delete()
    return published


def overtaken_by(draft: Draft) -> list[PolicyVersion]:
    """The latest of the versions that were published after the draft began."""
    return list(draft.agent.versions.filter(number__gt=draft.based_on).defer("values").order_by("-number")[:10])
