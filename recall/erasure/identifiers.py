"""Forgetting who it was. Turn records need their chat and session, so those rows stay, with nothing in them."""

import uuid

from django.dispatch import Signal
from django.utils import timezone

from policies.agents import chat_row
from policies.models import Chat
from recall.erasure.removal import mark
from recall.erasure.subjects import NO_KEY, Subject, name_of
from recall.models import Erasure, ErasureMark, Session
from recall.store import aliases

ERASED_CHAT = "Erased chat"

names_erased = Signal()  # Sent with `agent` and `names`, inside the transaction, for whoever else has kept them.


def forget(subject: Subject) -> None:
    names = set(subject.people)
    for chat in subject.chats:
        sessions = list(chat.sessions.all())
        names |= {chat.name, *chat.resolved.names, *(session.key for session in sessions)}
        mark(subject.agent, (ErasureMark.by_session(session.key, session.started_at) for session in sessions))
        _blank(chat, sessions)
    aliases.forget(subject.agent, subject.people, subject.chats)
    subject.agent.links.filter(identity__in=subject.people).delete()
    waiting = subject.agent.erasures.filter(state=Erasure.State.REQUESTED)
    for kind, met in [(Erasure.Kind.PERSON, subject.people), (Erasure.Kind.CHAT, map(name_of, subject.chats))]:
        waiting.filter(kind=kind, subject__in=list(met)).update(
            subject="", state=Erasure.State.DONE, finished_at=timezone.now()
        )
    subject.agent.erasures.filter(kind=Erasure.Kind.OWN, subject__in=subject.people).update(subject="")
    if names := names - {""}:
        names_erased.send(Erasure, agent=subject.agent, names=names)


def _blank(chat: Chat, sessions: list[Session]) -> None:
    Chat.objects.filter(pk=chat.pk).update(
        digest=uuid.uuid4().hex, chat_id="", own_id="", person="", name=ERASED_CHAT, paused=False
    )
    chat.agent.entries.filter(key__in=chat.resolved.names).update(label="")
    chat.names.all().delete()
    for session in sessions:
        Session.objects.filter(pk=session.pk).update(key=f"{NO_KEY}{session.pk}", paused=False, extra=None)
    # Whoever switched memory off must not find it on again, so a pause keeps the id that it holds by.
    if (paused := [session.key for session in sessions if session.paused]) or chat.paused:
        kept = chat_row(chat.agent, chat.resolved)
        Chat.objects.filter(pk=kept.pk).update(paused=chat.paused)
        Session.objects.bulk_create(Session(chat=kept, key=key, paused=True) for key in paused)
