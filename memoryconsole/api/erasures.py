"""Erasing a person, a chat or a memory."""

from dataclasses import asdict
from datetime import datetime

from ninja import Router
from ninja.errors import HttpError
from pydantic import BaseModel, ConfigDict, Field, model_validator

from memoryconsole import erasures
from memoryconsole.api import schemas
from memoryconsole.api.keys import AdminKey, KeyedRequest, check_agent
from policies.chats import AgentName
from policies.models import Agent
from recall import capacity, erasure
from recall.erasure import leftovers, reach
from recall.erasure.subjects import BadSubject, subject_of
from recall.models import Erasure

router = Router(auth=AdminKey(), tags=["Admin"])

KINDS = {"person": Erasure.Kind.PERSON, "chat_id": Erasure.Kind.CHAT, "memory_id": Erasure.Kind.MEMORY}


class ErasureIn(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt `dry_run` must not erase anything.

    agent: AgentName
    person: schemas.Id | None = Field(None, description="As provider:id. Linked identities and keys are included.")
    chat_id: schemas.Id | None = Field(None, description="As provider:id. Its threads and topics are included.")
    memory_id: schemas.RowId | None = None
    dry_run: bool = Field(False, description="Count, and erase nothing.")
    keep_replies: bool = Field(False, description="Spare the replies that answered or repeated an erased memory.")

    @model_validator(mode="after")
    def _one_subject(self) -> "ErasureIn":
        if sum(getattr(self, field) is not None for field in KINDS) != 1:
            raise ValueError("give exactly one of person, chat_id and memory_id")
        return self


class ErasureOut(BaseModel):
    id: int | None
    dry_run: bool
    memories: int = Field(description="The subject's own messages and notes, their earlier texts, and notes from them.")
    revisions: int
    replies: int = Field(
        description="Further replies that answered or repeated them. They stay if keep_replies is set."
    )
    turns: int = Field(description="Records that lose text. They keep their outcome.")
    reviews: int = Field(description="Reviews that lose their comment.")
    chats: int
    identities: int
    reply_ids: list[int] = Field(description="The ids of those replies.")
    left_ids: list[int] = Field(description="Other memories that hold some of the same words, and stay.")
    other_agents: list[str] = Field(description="Agents that have the same id. Erase there with a call of its own.")
    clear_at: datetime | None = Field(description="For a store over 1 GB, when the files will be cleared of the rows.")


@router.post("/erasures", response=ErasureOut)
def erase(request: KeyedRequest, body: ErasureIn) -> ErasureOut:
    """Erase for good, and answer once the rows are gone and, up to 1 GB, the files are cleared."""
    check_agent(request, body.agent)
    if not (agent := Agent.objects.filter(name=body.agent).first()):
        raise HttpError(404, f"agent: there is no agent {body.agent!r}")
    field = next(name for name in KINDS if getattr(body, name) is not None)
    try:
        subject = subject_of(agent, KINDS[field], str(getattr(body, field)))
    except BadSubject as problem:
        raise HttpError(422, f"{field}: {problem}") from None
    with capacity.waiting():
        plan = reach.plan(subject, keep_replies=body.keep_replies)
        if field == "memory_id" and not plan.counts.memories:
            raise HttpError(404, f"memory_id: agent {agent.name!r} has no memory {body.memory_id}")
        row = None
        if not body.dry_run:
            by = f"key {request.auth.name}"[:200]
            row = erasure.request(subject, by=by, keep_replies=body.keep_replies)
            erasure.confirm(row, plan, by=by)
            erasures.log(by, "Erased", row)
            erasure.finish(row)
    others = [] if request.auth.agent else leftovers.elsewhere(agent, subject.kind, plan.elsewhere)
    return ErasureOut(
        id=row.pk if row else None,
        dry_run=body.dry_run,
        reply_ids=plan.reply_ids,
        left_ids=plan.left_ids,
        other_agents=sorted({each.agent.name for each in others}),
        clear_at=row.clear_at if row else None,
        **asdict(plan.counts),
    )
