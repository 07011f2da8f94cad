"""Storing what a person and the agent say to each other, once for each id."""

from collections.abc import Hashable
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models.functions import Right
from django.utils import timezone

from policies.chats import sender_of
from policies.gate import Reason
from policies.models import Chat
from policies.prepared import Prepared, given
from recall.models import MESSAGE_TYPES, ErasureMark, Observation, Session, Turn
from recall.models.memories import message_key
from recall.store.caller import Caller, identify
from recall.store.capture.writes import draft, lock, revise, store
from recall.text import answers, commands
from recall.text.cleaning import Cleaned

_STORED = Prepared(Observation.objects.filter(session=given("session"), key=given("key"), person=given("person")))
_PAUSED = Prepared(
    Turn.objects.filter(session=given("session"), key=given("key"), person=given("person"), reason=Reason.PAUSED.value)
)
_SESSIONS = Session.objects.filter(
    key=given("session_key"), **{f"chat__{name}": given(name) for name in ("agent", "realm", "provider", "chat_id")}
)
_ASKERS = Prepared(
    Observation.objects.filter(session__in=_SESSIONS, key=given("stored"))
    .values_list("session", "person")
    .union(Turn.objects.filter(session__in=_SESSIONS, key=given("turn")).values_list("session", "person"))
)
_MARK = Prepared(ErasureMark.objects.filter(agent=given("agent"), digest__in=[given("itself"), given("around")]))
_LATEST = Prepared(
    Observation.objects.filter(session_key=given("key"), agent=given("agent"), type__in=MESSAGE_TYPES.values())
    .order_by("-at", "-pk")
    .values_list("session", Right("content", answers.ENDING))
)
_LOOK_BACK = 20  # Messages under a session key, which other chats may share.


def heard(caller: Caller, text: str, *, role: str = "user") -> Cleaned:
    """A message's clean text, read after the one before it, which may have asked for a secret."""
    if type(text) is Cleaned:
        return text
    session = caller.conversation
    latest = _LATEST.rows(key=session.key, agent=caller.agent.pk, limit=_LOOK_BACK) if session else []
    before = next((content for where, content in latest if session and where == session.pk), "")
    return Cleaned(text, reply=role == "assistant", after=before, conversation=_conversation(caller))


def message(
    caller: Caller, text: str, message_id: str, *, role: str = "user", at: datetime | None = None, edited: bool = False
) -> Observation | None:
    """Store a message, once for each id unless it was edited. None if this chat stores nothing, or it was erased."""
    if not caller.capturing:
        return None
    key = message_key(role, message_id)
    if not caller.session and _marked(caller, key):
        return None  # Opening a session would bring back who spoke.
    text = heard(caller, text, role=role)
    session = caller.open_session()
    new = draft(
        session,
        person=caller.person,
        key=key,
        external_id=message_id,
        type=MESSAGE_TYPES[role],
        speaker=(caller.address.sender_name or "") if role == "user" else "",
        content=text,
        at=at or timezone.now(),
    )
    worth_keeping = text and not (role == "user" and commands.is_command(text))
    with transaction.atomic(savepoint=False):
        lock(session)
        if stored := _STORED.first(session=session.pk, key=key, person=caller.person):
            editor = (caller.person or "the sender") if role == "user" else ""
            return revise(stored, by=editor, content=text) if edited and worth_keeping else stored
        if not worth_keeping or was_erased(session, new.person, key):
            return None
        if _PAUSED.first(session=session.pk, key=message_id, person=caller.person):
            return None  # It was said while memory was off, however late it is delivered.
        store([new])
    return new


def reply(caller: Caller, text: str, turn_id: str, *, at: datetime | None = None) -> Observation | None:
    """Store the answer to a captured message. The last one for a turn wins."""
    if not (found := asked(caller, turn_id)):
        return None
    asker, prompt = found
    assert asker.session
    session, key = asker.session, message_key("assistant", turn_id)
    text = Cleaned(text, reply=True, after=prompt.content, conversation=_conversation(asker))
    answer = draft(
        session, person=prompt.person, key=key, type=MESSAGE_TYPES["assistant"], content=text, at=at or timezone.now()
    )
    with transaction.atomic():
        lock(session)
        is_there = _STORED.rows(session=session.pk, key=prompt.key, person=prompt.person)
        if not (text and is_there) or was_erased(session, answer.person, key):
            return None
        if stored := _STORED.first(session=session.pk, key=key, person=prompt.person):
            answer = revise(stored, content=text)
        else:
            store([answer])
        Turn.objects.filter(message=prompt).update(reply=answer)
    return answer


def asked(caller: Caller, turn_id: str) -> tuple[Caller, Observation] | None:
    """Who wrote the message that a reply answers, and that message, if their chat still stores."""
    asker = caller if sender_of(caller.address) else _asker(caller, turn_id)
    if not (asker and asker.capturing and asker.session):
        return None
    prompt = _STORED.first(session=asker.session.pk, key=message_key("user", turn_id), person=asker.person)
    return (asker, prompt) if prompt else None


def was_erased(session: Session, person: str, key: str) -> bool:
    """Whether this message was erased before, or its whole session while the call was under way."""
    itself, around = (
        ErasureMark.by_key(session.key, person, key),
        ErasureMark.by_session(session.key, session.started_at),
    )
    return bool(_MARK.rows(agent=session.chat.agent_id, itself=itself, around=around))


def _conversation(caller: Caller) -> Hashable:
    return caller.agent.name, caller.realm, caller.chat, caller.address.session_key


def _marked(caller: Caller, key: str) -> bool:
    mark = ErasureMark.by_key(caller.address.session_key, caller.person, key)
    return bool(caller.agent.pk and _MARK.rows(agent=caller.agent.pk, itself=mark, around=mark))


def _asker(caller: Caller, turn_id: str) -> Caller | None:
    """Whom a reply that names no sender answers: the one person in its chat who used that id, stored or not."""
    address = caller.address
    where: dict[str, Any] = {"agent": caller.agent.pk, "realm": caller.realm, "session_key": address.session_key}
    where |= {"provider": caller.chat.provider, "chat_id": caller.chat.chat_id}
    askers = _ASKERS.rows(**where, stored=message_key("user", turn_id), turn=turn_id)
    if caller.session and (caller.session.pk, caller.person) in askers:
        return caller
    if len(askers) != 1:
        return None
    [(session, person)] = askers
    named = address.model_copy(update={"provider": person.partition(":")[0], "sender_id": person.partition(":")[2]})
    return identify(named, realm=caller.realm, policy=caller.policy, chat=Chat.objects.get(sessions=session).resolved)
