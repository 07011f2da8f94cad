"""Making several identities one person."""

from typing import Annotated

from ninja import Router
from pydantic import AfterValidator, BaseModel, Field

from memoryconsole.api.keys import AdminKey, KeyedRequest, check_agent
from memoryconsole.models import Activity
from policies import people
from policies.agents import agent_named
from policies.chats import AgentName
from policies.models import Agent
from policies.policy import Name
from policies.sent import Sent

router = Router(auth=AdminKey(), tags=["Admin"])


class LinkIn(Sent):
    agent: AgentName
    identities: list[Annotated[Name, AfterValidator(people.identity)]] = Field(min_length=2, max_length=100)
    dry_run: bool = False


class LinkOut(BaseModel):
    identities: list[str] = Field(description="The whole person, with those that were linked to them before.")
    dry_run: bool


@router.post("/links", response=LinkOut)
def link(request: KeyedRequest, body: LinkIn) -> LinkOut:
    """Their private chats then recall each other, and an erasure takes them all."""
    check_agent(request, body.agent)
    if body.dry_run:
        agent = Agent.objects.filter(name=body.agent).first() or Agent()
        return LinkOut(identities=people.joined(agent, *body.identities), dry_run=True)
    agent = agent_named(body.agent)
    members = people.link(agent, *body.identities)
    # The log outlives an erasure, so it names nobody.
    Activity.log(f"key {request.auth.name}"[:200], "Linked identities", agent=agent)
    return LinkOut(identities=members, dry_run=False)
