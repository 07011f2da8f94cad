"""Every write of a memory. Text is cleaned here, so that no caller can forget to."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from policies.chats import sender_of
from policies.gate import Reason
from policies.models import Agent, Chat
from policies.prepared import Prepared, given
from recall.models import MESSAGE_TYPES, SHARED, ErasureMark, Observation, Session, Turn
from recall.search.backends import backend
from recall.store import bulk, index, passages, write_lock
from recall.store.caller import Caller, identify
from recall.store.scope import pool_of
from recall.text import commands
from recall.text.envelopes import unwrap
from recall.text.redaction import redact

_TEXT_FIELDS = ("title", "content", "triggers", "project")
_PLACE_FIELDS = ("session_id", "session_key", "key", "person", "pool", "private")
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


class Cleaned(str):
    """Text that `clean` has been through, and need not go through again."""

    def __new__(cls, text: str) -> "Cleaned":
        return super().__new__(cls, clean(text))


def clean(text: str) -> str:
    return str(text) if type(text) is Cleaned else redact(unwrap(text.replace("\x00", "")))


def draft(session: Session, *, person: str, **fields: Any) -> Observation:
    """An unsaved observation with clean text and its chat's scope. `store` saves it."""
    chat = session.chat
    return Observation(
        agent_id=chat.agent_id,
        realm=chat.realm,
        pool=pool_of(chat.resolved),
        private=chat.resolved.private,
        session=session,
        session_key=session.key,
        person=person,
        **_cleaned(fields),
    )


class _LightDraft(bulk.Light, model=Observation):
    pass


def light_draft(fields: dict[str, Any]) -> Observation:
    """A draft for an import, which sets the scope itself, by ids. It has an observation's fields, but no methods."""
    return _LightDraft.of(_cleaned(fields))


def cut(draft: Any) -> None:
    """Work out a draft's passages for `store_cut`, so that it is not done under the write lock."""
    draft.cuts = [row[3:] for row in passages.rows(draft)]


def store_cut(drafts: list[Any]) -> None:
    with transaction.atomic(savepoint=False):
        bulk.insert(Observation, drafts)
        if rows := [(d.id, d.agent_id, d.session_id or 0, *rest) for d in drafts for rest in d.cuts]:
            backend().insert(list(map(passages.Row._make, rows)))


def store(drafts: list[Observation]) -> None:
    with transaction.atomic(savepoint=False):
        bulk.insert(Observation, drafts)
        index.add(drafts)


def move(drafts: dict[int, Observation]) -> None:
    """Give the observations with these ids the chat and person of a draft each. Their text stays."""
    if not drafts:
        return
    with transaction.atomic():
        index.remove(list(drafts))
        for pk, new in drafts.items():
            Observation.objects.filter(pk=pk).update(**{name: getattr(new, name) for name in _PLACE_FIELDS})
        index.add(list(Observation.objects.filter(pk__in=drafts)))


def message_key(role: str, message_id: str) -> str:
    """A reply goes by the id of the message that it answers, so the two roles need separate keys."""
    return f"{role[0]}:{message_id}"


def message(
    caller: Caller, text: str, message_id: str, *, role: str = "user", at: datetime | None = None
) -> Observation | None:
    """Store a message, once for each id. None if this chat stores nothing, or the message was erased."""
    if not (caller.verdict.admitted and caller.policy.capture):
        return None
    key = message_key(role, message_id)
    if not caller.session and _marked(caller, key):
        return None  # Opening a session would bring back who spoke.
    session = caller.open_session()
    speaker = (caller.address.sender_name or "") if role == "user" else ""
    new = draft(
        session,
        person=caller.person,
        key=key,
        external_id=message_id,
        type=MESSAGE_TYPES[role],
        speaker=speaker,
        content=text,
        at=at or timezone.now(),
    )
    with write_lock.sole_writer(), transaction.atomic(savepoint=False):
        lock(session)
        if stored := _STORED.first(session=session.pk, key=key, person=caller.person):
            return stored
        if not new.content or commands.is_command(new.content) or was_erased(session, new.person, key):
            return None
        if _PAUSED.first(session=session.pk, key=message_id, person=caller.person):
            return None  # It was said while memory was off, however late it is delivered.
        store([new])
    return new


def reply(caller: Caller, text: str, turn_id: str, *, at: datetime | None = None) -> Observation | None:
    """Store the answer to a captured message. The last one for a turn wins."""
    if not (asker := caller if sender_of(caller.address) else _asker(caller, turn_id)):
        return None
    session = asker.session
    if not (session and asker.verdict.admitted and asker.policy.capture):
        return None
    with write_lock.sole_writer(), transaction.atomic():
        lock(session)
        if not (prompt := _STORED.first(session=session.pk, key=message_key("user", turn_id), person=asker.person)):
            return None
        key = message_key("assistant", turn_id)
        at = at or max(prompt.at, timezone.now())
        answer = draft(session, person=prompt.person, key=key, type=MESSAGE_TYPES["assistant"], content=text, at=at)
        if not answer.content or was_erased(session, answer.person, key):
            return None
        if stored := _STORED.first(session=session.pk, key=key, person=prompt.person):
            answer = revise(stored, content=answer.content)
        else:
            store([answer])
        Turn.objects.filter(message=prompt).update(reply=answer)
    return answer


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


def note(
    caller: Caller, *among: Q, type: str, topic_key: str = "", project: str = "", **fields: Any
) -> Observation | None:
    """Save a note with its chat's scope, or update the writer's own under that topic key, if it is `among` these."""
    if not caller.verdict.admitted:
        return None
    session = caller.open_session()
    topic_key = redact(topic_key)
    new = draft(session, person=caller.person, type=type, topic_key=topic_key, project=project, **fields)
    if not new.content:
        return None  # It held only injected memory, and must not blank the note under its topic key.
    with write_lock.sole_writer(), transaction.atomic():
        lock(session)
        stored = writable(caller, topic_key=topic_key).filter(*among, project=new.project).last() if topic_key else None
        if stored is None:
            new.key = new.key or Observation.unique_key()
            store([new])
            return new
        if stored.is_message and stored.content != new.content:
            return _supersede(stored, new)
        return revise(stored, by=caller.person, type=type, **fields)


def writable(caller: Caller, *, muted: bool = False, topic_key: str = "") -> QuerySet[Observation]:
    """What a gateway may change: the caller's own saves, unless an operator has shared or trusted them."""
    own = caller.reach.observations(muted=muted, few=bool(topic_key))
    own = own.filter(person=caller.person, trusted=False).exclude(pool=SHARED)
    if topic_key:
        own = own.filter(~Q(topic_key=""), topic_key=topic_key)  # As its index has it.
    if caller.person:
        return own.filter(pool=pool_of(caller.chat))
    return own.filter(session=caller.session) if caller.session else own.none()


def shared_note(agent: Agent, **fields: Any) -> Observation:
    """An operator's note for every chat of the agent."""
    new = Observation(agent=agent, pool=SHARED, **{"key": Observation.unique_key()} | _cleaned(fields))
    store([new])
    return new


def revise(observation: Observation, *, by: str = "", **fields: Any) -> Observation:
    """Change any fields in place. If the text changes, the earlier one is kept as a revision."""
    fields = _cleaned(fields)
    with transaction.atomic():
        current = Observation.objects.select_for_update().get(pk=observation.pk)
        if all(getattr(current, name) == value for name, value in fields.items()):
            return current
        index.remove([current.pk])
        if (fields.get("title", current.title), fields.get("content", current.content)) != (
            current.title,
            current.content,
        ):
            current.edited_at = timezone.now()
            current.revisions.create(
                title=current.title, content=current.content, replaced_at=current.edited_at, replaced_by=by
            )
        for name, value in fields.items():
            setattr(current, name, value)
        current.save()
        index.add([current])
    return current


def was_erased(session: Session, person: str, key: str) -> bool:
    """Whether this message was erased before, or its whole session while the call was under way."""
    itself, around = (
        ErasureMark.by_key(session.key, person, key),
        ErasureMark.by_session(session.key, session.started_at),
    )
    return bool(_MARK.rows(agent=session.chat.agent_id, itself=itself, around=around))


def _marked(caller: Caller, key: str) -> bool:
    mark = ErasureMark.by_key(caller.address.session_key, caller.person, key)
    return bool(caller.agent.pk and _MARK.rows(agent=caller.agent.pk, itself=mark, around=mark))


def lock(session: Session) -> None:
    """Make other writers to this session wait until the transaction ends. SQLite has but one writer anyway."""
    if transaction.get_connection().features.has_select_for_update:
        Session.objects.select_for_update(no_key=True).filter(pk=session.pk).exists()


def _supersede(stored: Observation, new: Observation) -> Observation:
    """Put a new message under a topic key, and keep the one that was there searchable."""
    index.remove([stored.pk])
    new.pk, new.key, new.stored_at, new.edited_at = stored.pk, stored.key, stored.stored_at, timezone.now()
    new.save()
    stored.pk, stored.key, stored.topic_key, stored.earlier_of = None, Observation.unique_key(), "", new
    store([stored])
    # Whatever holds the earlier words follows them, so that erasing either message reaches just its own copies.
    new.recalls.update(observation=stored)
    new.revisions.update(observation=stored)
    index.add([new])
    return new


def _cleaned(fields: dict[str, Any]) -> dict[str, Any]:
    fields = fields.copy()
    for name in _TEXT_FIELDS:
        if text := fields.get(name):
            fields[name] = clean(text)
    return fields
