"""Making, saving and changing observations, with the index kept in step."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from policies.batches import batches
from policies.prepared import insert
from recall.models import MESSAGE_TYPES, Observation, Recalled, Session
from recall.store import aliases, index
from recall.store.capture import following
from recall.store.scope import pool_of
from recall.text.cleaning import clean

_LABEL_FIELDS = ("title", "triggers", "project")
_PLACE_FIELDS = ("session_id", "session_key", "key", "person", "pool", "private")
_SHOWN_FIELDS = {"at", "speaker", "type"}  # What a turn's line shows beside the words.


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
        **storable(fields),
    )


def store(drafts: list[Observation]) -> None:
    with transaction.atomic(savepoint=False):
        insert(drafts)
        index.add(drafts)
        if len(drafts) == 1 and (session := (only := drafts[0]).session):  # A turn's, which has to be quick.
            aliases.meet(session.chat, only.person, only.speaker, only.at)
            only.muted |= bool(following.arrive(drafts))
        else:
            aliases.meet_authors(drafts)
            following.arrive_in_bulk(drafts)


def move(drafts: dict[int, Observation]) -> None:
    """Give the observations with these ids the chat and person of a draft each. Their text stays."""
    if not drafts:
        return
    with transaction.atomic():
        index.remove(list(drafts))
        for pk, new in drafts.items():
            Observation.objects.filter(pk=pk).update(**{name: getattr(new, name) for name in _PLACE_FIELDS})
        index.add(list(Observation.objects.filter(pk__in=drafts)))
        aliases.meet_authors(drafts.values())


def revise(observation: Observation, *, by: str = "", **fields: Any) -> Observation:
    """Change any fields in place. If the text changes, the earlier one is kept as a revision. Echoes follow."""
    fields = storable(fields, observation.type)
    with transaction.atomic():
        current = Observation.objects.select_for_update().get(pk=observation.pk)
        if not (changes := {name: value for name, value in fields.items() if getattr(current, name) != value}):
            return current
        if changes.keys() & _SHOWN_FIELDS:
            Recalled.objects.freeze(current)
        rewritten = changes.keys() & {"title", "content"}
        if changes.get("muted"):
            following.mute([current.pk])
            changes["echo_of"] = None  # It is now muted for its own sake.
        if rewritten:
            if by or current.role == "user":  # An agent that sends its reply again corrects no memory.
                following.edit(
                    current, f"{fields.get('title', current.title)}\n{fields.get('content', current.content)}"
                )
            current.edited_at = timezone.now()
            current.revisions.create(
                title=current.title, content=current.content, replaced_at=current.edited_at, replaced_by=by
            )
        for name, value in changes.items():
            setattr(current, name, value)
        current.save()
        if changes.keys() <= {"muted", "echo_of"}:
            index.set_muted([current.pk], current.muted)
        else:
            index.remove([current.pk])
            index.add([current])
        if changes.get("muted") is False:
            following.unmute(current)
        if rewritten and not by:
            current.muted |= bool(following.arrive([current]))
    return current


def set_muted(ids: list[int], muted: bool) -> None:
    """As `revise` does for one, for any number that are not so yet."""
    with transaction.atomic():
        if muted:
            following.mute(ids)
        for some in batches(ids):
            Observation.objects.filter(pk__in=some).update(muted=muted, echo_of=None)
        index.set_muted(ids, muted)
        for some in batches([] if muted else ids):
            for source in Observation.objects.filter(pk__in=some, echoes__isnull=False).distinct():
                following.unmute(source)


def lock(session: Session) -> None:
    """Make other writers to this session wait until the transaction ends. SQLite has but one writer anyway."""
    if transaction.get_connection().features.has_select_for_update:
        Session.objects.select_for_update(no_key=True).filter(pk=session.pk).exists()


def storable(fields: dict[str, Any], type: str = "") -> dict[str, Any]:
    """The fields with clean text, and no time in the future, which would escape retention."""
    fields = fields | {name: clean(text) for name in _LABEL_FIELDS if (text := fields.get(name))}
    if content := fields.get("content"):
        fields["content"] = clean(content, reply=fields.get("type", type) == MESSAGE_TYPES["assistant"])
    if at := fields.get("at"):
        fields["at"] = min(at, timezone.now())
    return fields
