"""Puts an export's lines back."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from policies import lists, pauses, people
from policies.agents import LISTS, agent_named, chat_row, publish
from policies.chats import ResolvedChat
from policies.models import DEFAULTS, Agent, Chat, Pause
from recall import erasure
from recall.models import Erasure, ErasureMark, Observation, Requested
from recall.store import capture
from recall.store.planner import unindexed
from recall.store.scope import key_person
from recall.transfer import export
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.export_lines import (
    ChatFields,
    LinkLine,
    MarksLine,
    ObservationLine,
    PausedLine,
    PauseLine,
    PolicyLine,
    RequestLine,
    Setting,
)
from recall.transfer.importers.report import Counts, Report


class Restorer:
    """What is here already wins over an export, unless the export's policy is the newer one."""

    def __init__(self, report: Report, key_names: Mapping[int, str], *, actor: str, dry_run: bool) -> None:
        self.report, self.actor, self.dry_run = report, actor, dry_run
        self.keys_here = {export.portable(key_person(pk), key_names): key_person(pk) for pk in key_names}
        self._ahead: list[tuple[str, int, str, Sequence[str]]] = []  # What names a memory further down its file.

    def entry(self, line: ObservationLine) -> Entry:
        chat = self._chat(line.chat) if line.chat else None
        pool = export.with_person(line.pool, self._person)
        place = Place(line.agent, line.session_key, self._person(line.person), pool, line.private, chat)
        fields = {name: getattr(line, name) for name in export.SAME_NAMES}
        entry = Entry.of(place, fields | {"external_id": line.id, "content": line.text})
        revisions = tuple(
            {
                "title": capture.clean(each.title),
                "content": capture.clean(each.text),
                "replaced_at": each.replaced_at,
                "replaced_by": self._person(each.replaced_by),
            }
            for each in line.revisions
        )
        entry.restored, entry.revisions = True, revisions
        pointers = {"earlier_of": line.earlier_of and (*line.earlier_of, line.person), "echo_of": line.echo_of}
        entry.points_at = {field: names for field, names in pointers.items() if names}
        entry.twin_by, entry.chat_name = "" if line.key else "session_key", line.chat.name if line.chat else ""
        entry.session_extra = line.session_extra
        return entry

    def stored(self, entries: list[Entry]) -> None:
        for entry in () if self.dry_run else entries:
            for field, names in entry.points_at.items():
                if not self._point(entry.place.agent, entry.draft.pk, field, names):
                    self._ahead.append((entry.place.agent, entry.draft.pk, field, names))
            if "echo_of" in entry.points_at and not entry.draft.muted:  # An operator had brought it back.
                capture.revise(entry.draft, muted=False)

    def finish(self) -> None:
        while self._ahead:
            self._point(*self._ahead.pop())

    def _point(self, agent: str, pk: int, field: str, names: Sequence[str]) -> bool:
        other = self._named(agent, names)
        return bool(other and Observation.objects.filter(pk=pk).update(**{field: other}))

    def _named(self, agent: str, names: Sequence[str]) -> Observation | None:
        session_key, key, person = names
        where = {"session__key": session_key} if session_key else {"session": None}
        theirs = unindexed(agent__name=agent, realm="", person=self._person(person))
        return Observation.objects.filter(theirs, key=key, **where).first()

    def setting(self, line: Setting) -> None:
        if line.agent != DEFAULTS:
            self.report.agents.setdefault(line.agent, Counts())
        getattr(self, f"_{line.kind}")(line)

    def _policy(self, line: PolicyLine) -> None:
        whose = "The default policy" if line.agent == DEFAULTS else f"The policy of {line.agent}"
        here = Agent.objects.filter(name=line.agent).first()
        # An agent's first version is a copy of the defaults, which nobody chose.
        chosen = here.versions.get(number=here.version) if here and here.version > 1 else None
        if here and here.policy.model_dump() == line.values.model_dump():
            return
        if chosen and chosen.created_at >= line.at:
            return self.report.notice(f"{whose} is kept, since it was changed after the one in the export.")
        if here:
            self.report.notice(f"{whose} gives way to the one in the export. Its history can undo that.")
        self.report.settings += 1
        if not self.dry_run:
            with transaction.atomic():
                agent = publish(line.agent, line.values.model_dump(), author=self.actor, note="Imported")
                agent.versions.filter(number=agent.version).update(created_at=line.at)
                for field in set(LISTS).intersection(line.labels):
                    lists.label(agent, field, line.labels[field])
                Agent.objects.filter(pk=agent.pk, ownership_asked=False).update(ownership_asked=line.ownership_asked)

    def _link(self, line: LinkLine) -> None:
        identities = [self._person(each) for each in line.identities]
        if _were_erased(line.agent, identities):
            return
        if here := Agent.objects.filter(name=line.agent).first():
            if set(identities) <= set(people.identities(here, identities[0])):
                return
            known = [each for each in identities if here.chats.filter(realm="", person=each).exists()]
            if known and not set(known) <= set(people.identities(here, known[0])):
                names = " and ".join(known)
                return self.report.notice(f"{names} are one person in the export, but stay apart, as they are here.")
        self.report.settings += 1
        for other in [] if self.dry_run else identities[1:]:
            people.link(agent_named(line.agent), identities[0], other)

    def _erasures(self, line: MarksLine) -> None:
        here = ErasureMark.objects.filter(agent__name=line.agent, digest__in=line.marks)
        new = set(line.marks) - set(here.values_list("digest", flat=True))
        self.report.settings += len(new)
        if not self.dry_run:
            agent = agent_named(line.agent)
            ErasureMark.objects.bulk_create([ErasureMark(agent=agent, digest=d) for d in new], ignore_conflicts=True)

    def _pause(self, line: PauseLine) -> None:
        chat = self._chat(line.chat)
        if _were_erased(line.agent, [chat.person, *chat.names]):
            return
        here: Any = Chat.objects.filter(agent__name=line.agent, realm="", digest=chat.digest).first()
        if here and line.session_key is not None:
            here = here.sessions.filter(key=line.session_key).first()
        if here:
            if not here.paused:
                name = line.session_key or f"The chat {here}"
                self.report.notice(f"{name} is paused in the export, but stays on, as it is here.")
            return
        self.report.settings += 1
        if not self.dry_run:
            with transaction.atomic():
                row = chat_row(agent_named(line.agent), chat, name=line.chat.name)
                if line.session_key is None:
                    Chat.objects.filter(pk=row.pk).update(paused=True)
                else:
                    row.sessions.update_or_create(key=line.session_key, defaults={"paused": True})
                pauses.begin(
                    row.agent_id, "", export.pause_digest(chat, line.session_key), line.since or timezone.now()
                )

    def _paused(self, line: PausedLine) -> None:
        same = {"realm": "", "digest": line.digest, "since": line.since}
        if Pause.objects.filter(agent__name=line.agent, **same).exists():
            return
        self.report.settings += 1
        if not self.dry_run:
            ending = {"person": self._person(line.person), "until": line.until}
            Pause.objects.get_or_create(agent=agent_named(line.agent), **same, defaults=ending)

    def _request(self, line: RequestLine) -> None:
        if Erasure.objects.filter(agent__name=line.agent, kind=line.of, requested_at=line.requested_at).exists():
            return
        subject = self._person(line.subject)
        memories = {found: each.hides for each in line.memories if (found := self._named(line.agent, each.memory))}
        if not (self.dry_run or (memories if line.memories else subject)) or _were_erased(line.agent, [subject]):
            return
        self.report.settings += 1
        if self.dry_run:
            return
        if line.of == Erasure.Kind.MEMORY and memories:
            subject = str(memories.popitem()[0].pk)
        with transaction.atomic():
            row = agent_named(line.agent).erasures.create(
                kind=line.of,
                subject=subject,
                fingerprint="" if line.of == Erasure.Kind.OWN else Erasure.fingerprint_of(subject),
                **line.model_dump(include=set(export.REQUEST_FIELDS)),
            )
            Requested.objects.bulk_create(Requested(erasure=row, observation=m, hides=h) for m, h in memories.items())
            # A copy that was here before the person asked must leave recall too.
            erasure.hide(row, [memory.pk for memory, hides in memories.items() if hides and not memory.muted])

    def _chat(self, fields: ChatFields) -> ResolvedChat:
        chat = ResolvedChat(*(getattr(fields, name) for name in ResolvedChat._fields))
        return chat._replace(person=self._person(chat.person))

    def _person(self, name: str) -> str:
        return self.keys_here.get(name) or export.portable(name, {})


def _were_erased(agent: str, names: list[str]) -> bool:
    """Whether one of these people or chats was, so that an older export must not bring back their ids."""
    erasures = Erasure.objects.filter(agent__name=agent, state=Erasure.State.DONE)
    return erasures.filter(fingerprint__in=[Erasure.fingerprint_of(name) for name in names if name]).exists()
