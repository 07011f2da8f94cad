"""The calls that a gateway makes on behalf of a chat."""

import uuid

from django.utils import timezone
from ninja import Router
from ninja.errors import HttpError

from memoryconsole.api import schemas
from memoryconsole.api.keys import GatewayKey, KeyedRequest, check_agent
from recall.store import capture
from recall.store.caller import Caller, identify
from recall.text.commands import is_command
from recall.turn import lookup, own
from recall.turn.flow import take_turn
from recall.turn.intake import take_message, take_reply
from recall.turn.record import Message

router = Router(auth=GatewayKey(), tags=["Gateway"])


def _caller(request: KeyedRequest, body: schemas.Call) -> Caller:
    check_agent(request, body.chat.agent)
    return identify(body.chat)


@router.post("/turns", response=schemas.TurnOut)
def turn(request: KeyedRequest, body: schemas.TurnIn) -> schemas.TurnOut:
    """Store a message, and get the hidden context for the reply to it."""
    caller = _caller(request, body)
    turn_id, at = body.turn_id or uuid.uuid4().hex, body.at or timezone.now()
    message = Message(body.text, turn_id, at, body.history_length, api_key=request.auth.pk)
    return schemas.TurnOut.of(take_turn(caller, message, dry_run=body.dry_run), caller.chat)


@router.post("/messages", response=schemas.Stored, exclude_unset=True)
def message(request: KeyedRequest, body: schemas.MessageIn) -> schemas.Stored:
    """Store a message without recall, once for each id."""
    caller = _caller(request, body)
    stored = take_message(caller, body.text, body.message_id, role=body.role, at=body.at, edited=body.edited)
    if not stored and is_command(body.text):
        return schemas.Stored(id=None, hint="This is a command. Send it as a turn to have it carried out")
    return schemas.Stored.of(stored, caller)


@router.post("/replies", response=schemas.Stored, exclude_unset=True)
def reply(request: KeyedRequest, body: schemas.ReplyIn) -> schemas.Stored:
    """Store the agent's reply to a turn. Sending it again updates it."""
    body.chat = body.chat.model_copy(update={"origin": "user"})  # A reply has the origin of the message it answers.
    caller = _caller(request, body)
    return schemas.Stored.of(take_reply(caller, body.text, body.turn_id, at=body.at), caller)


@router.post("/search", response=schemas.Results)
def search(request: KeyedRequest, body: schemas.SearchIn) -> schemas.Results:
    """Search what this chat may see."""
    hits = lookup.find(_caller(request, body), body.query, limit=body.limit, at=body.at, deep=body.deep)
    return schemas.Results(
        results=[
            schemas.Found(**schemas.Listed.fields_of(hit.observation), snippet=hit.snippet, score=round(hit.score, 4))
            for hit in hits
        ]
    )


@router.post("/memories/get", response=schemas.Memory)
def get_memory(request: KeyedRequest, body: schemas.GetIn) -> schemas.Memory:
    """Open one memory, such as a pointer's."""
    if not (memory := lookup.fetch(_caller(request, body), body.id)):
        raise HttpError(404, f"id: this chat has no memory {body.id}")
    return schemas.Memory.of(memory)


@router.post("/memories", response=schemas.Stored, exclude_unset=True)
def save_memory(request: KeyedRequest, body: schemas.NoteIn) -> schemas.Stored:
    """Save a note with this chat's scope. Under a topic key that the same person used before, it updates that note."""
    caller = _caller(request, body)
    return schemas.Stored.of(capture.note(caller, **body.model_dump(exclude={"chat"}, exclude_none=True)), caller)


@router.post("/profile", response=schemas.Profile)
def profile(request: KeyedRequest, body: schemas.Call) -> schemas.Profile:
    """What is known of the asker, in their own words."""
    return schemas.Profile(lines=[schemas.ProfileLine.of(each) for each in own.profile(_caller(request, body))])


@router.post("/memories/list", response=schemas.Memories)
def list_memories(request: KeyedRequest, body: schemas.ListIn) -> schemas.Memories:
    """The asker's own memories, newest first."""
    memories = own.memories(_caller(request, body), limit=body.limit, before=body.before)
    return schemas.Memories(memories=[schemas.Memory.of(each) for each in memories])


@router.post("/memories/forget", response=schemas.Forgotten)
def forget_memory(request: KeyedRequest, body: schemas.GetIn) -> schemas.Forgotten:
    """Erase one of the asker's own memories, with the replies that repeat it."""
    if not own.forget(_caller(request, body), body.id):
        raise HttpError(404, f"id: the asker has no memory {body.id}")
    return schemas.Forgotten(id=body.id)
