"""Reading and changing policies, and reading turn records."""

from typing import Annotated, Any

from ninja import Body, Path, Router
from ninja.errors import HttpError

from memoryconsole.api import schemas
from memoryconsole.api.keys import AdminKey, KeyedRequest, check_agent
from memoryconsole.models import Activity
from policies.agents import agent_named, publish
from policies.chats import AgentName
from policies.gate import CHECKS
from policies.policy import Policy
from recall.models import Turn
from recall.turn.record import Record

router = Router(auth=AdminKey(), tags=["Admin"])

AgentInPath = Annotated[AgentName, Path()]
Changes = Annotated[dict[str, Any], Body(description="Any of the policy's fields.")]


@router.get("/agents/{agent}/policy", response=Policy)
def get_policy(request: KeyedRequest, agent: AgentInPath) -> Policy:
    check_agent(request, agent)
    return agent_named(agent).policy


@router.patch("/agents/{agent}/policy", response=Policy)
def change_policy(request: KeyedRequest, agent: AgentInPath, changes: Changes) -> Policy:
    """Publish a new version. The next turn obeys it."""
    check_agent(request, agent)
    author = f"key {request.auth.name}"[:200]
    changed = publish(agent, changes, author=author)
    Activity.log(author, "Changed the policy", agent=agent, detail=f"Version {changed.version}")
    return changed.policy


@router.get("/turns/{turn_id}", response=schemas.TurnRecord)
def get_turn(request: KeyedRequest, turn_id: schemas.RowId) -> schemas.TurnRecord:
    """The whole record of a turn."""
    turn = Turn.objects.select_related("agent", "chat", "session", "message", "reply").filter(pk=turn_id).first()
    if turn is None:
        raise HttpError(404, f"id: there is no turn {turn_id}")
    check_agent(request, turn.agent.name)
    record = Record.of(turn)
    answer = dict(schemas.TurnOut.of(record, turn.chat.resolved))
    answer["context"] = record.rendered
    answer["memories"] = [schemas.Used.of(each) for each in record.used]
    failures = zip(CHECKS, turn.detail.failures, strict=False)
    return schemas.TurnRecord(
        **answer,
        agent=turn.agent.name,
        session_key=turn.session.key,
        person=turn.person or None,
        turn_id=turn.key,
        at=turn.at,
        text=turn.text,
        reply_text=turn.reply_text,
        policy_version=turn.policy_version,
        shadow=turn.shadow,
        erased=turn.erased,
        checks=[{"check": name, "passed": not reason, "reason": reason} for name, reason in failures],
        detail=turn.detail.model_dump(exclude={"remarks"}),
    )
