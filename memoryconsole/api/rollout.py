"""What a change of policy would do, before it is made."""

from typing import Any

import orjson
from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from memoryconsole.api.admin import AgentInPath, Changes
from memoryconsole.api.keys import AdminKey, KeyedRequest, check_agent
from policies.agents import default_policy
from policies.edits import Difference
from policies.models import Agent, Shutoff
from policies.policy import Policy
from recall.rollout.preview import MOVES, Preview, preview
from recall.rollout.visibility import Exposure, Move

router = Router(auth=AdminKey(), tags=["Admin"])


class MovedChat(TypedDict):
    """`before` and `after` are `live`, `shadow`, or the reason why the chat does not recall."""

    id: int
    provider: str
    type: str | None
    chat_id: str | None
    person: str | None
    name: str | None
    before: str
    after: str


class Sight(TypedDict):
    """Each of `readers` can recall the memories of each of `sources`. Both hold chats' `id`s."""

    sources: list[int]
    readers: list[int]
    across_people: bool


class PolicyPreview(BaseModel):
    version: int
    switched_on: bool = Field(description="The global switch. The rest is answered as if it were on.")
    changes: dict[str, dict[str, Any]] = Field(description="`before` and `after`, or a list's `added` and `removed`.")
    chats: int
    recalling: int = Field(description="How many of the chats memory would reach.")
    gained: list[MovedChat]
    lost: list[MovedChat]
    start_capturing: list[MovedChat]
    stop_capturing: list[MovedChat]
    enter_shadow: list[MovedChat]
    leave_shadow: list[MovedChat]
    narrowed: list[MovedChat] = Field(description="These would keep only trigger notes or the profile.")
    widened: list[MovedChat] = Field(description="These have only those, and would be searched too.")
    lose_profile: list[MovedChat]
    gain_profile: list[MovedChat]
    visible: list[Sight]
    hidden: list[Sight]
    expiring: dict[str, int] | None = Field(description="What a new retention setting would erase.")


@router.post("/agents/{agent}/policy/preview", response=PolicyPreview)
def preview_policy(request: KeyedRequest, agent: AgentInPath, changes: Changes) -> HttpResponse:
    """Takes the same body as PATCH, and changes nothing."""
    check_agent(request, agent)
    row = Agent.objects.filter(name=agent).first() or Agent(name=agent)
    before = row.policy if row.pk else default_policy()
    result = preview(row, before, Policy.model_validate(before.model_dump() | changes))
    answer = {name: [_chat(result, move) for move in getattr(result, name)] for name in MOVES} | {
        "version": row.version,
        "switched_on": not Shutoff.objects.exists(),
        "changes": {each.field: _change(each) for each in result.differences},
        "chats": result.chats,
        "recalling": result.recalling,
        "visible": [*map(_sight, result.visible)],
        "hidden": [*map(_sight, result.hidden)],
        "expiring": result.expiring,
    }
    # Checking tens of thousands of chats against the schema would take longer than the preview.
    return HttpResponse(orjson.dumps(answer), content_type="application/json")


def _change(change: Difference) -> dict[str, Any]:
    if change.added or change.removed:
        return {"added": change.added, "removed": change.removed}
    return {"before": change.before, "after": change.after}


def _chat(result: Preview, move: Move) -> MovedChat:
    chat, (before, after) = move.chat, result.standings(move)
    return {
        "id": move.pk,
        "provider": chat.provider,
        "type": chat.type or None,
        "chat_id": chat.chat_id or None,
        "person": chat.person or None,
        "name": move.name or None,
        "before": before.code,
        "after": after.code,
    }


def _sight(exposure: Exposure) -> Sight:
    sources, readers = ([move.pk for move in moves] for moves in (exposure.sources, exposure.readers))
    return {"sources": sources, "readers": readers, "across_people": exposure.across_people}
