"""Reads back the lines that `recall.export` writes."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import BaseModel, Field, PlainValidator, TypeAdapter

from policies import lists, people
from policies.agents import LISTS, agent_named, chat_row, publish
from policies.chats import AgentName, ResolvedChat
from policies.models import DEFAULTS, Agent, Chat
from policies.policy import Policy
from recall.models import Erasure, ErasureMark
from recall.store import capture
from recall.store.scope import key_person
from recall.transfer import export
from recall.transfer.importers.dates import moment
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.records import Label, Moment, Unreadable
from recall.transfer.importers.report import Counts, Report


def _required(value: Any) -> datetime:
    if (at := moment(value)) is None:
        raise ValueError("must be a time")
    return at


Time = Annotated[datetime, PlainValidator(_required)]
Plain = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


class ChatFields(BaseModel):
    provider: Plain
    type: Literal["direct", "group", "channel", "explicit", ""]
    chat_id: Plain
    own_id: Plain = ""
    person: Plain = ""
    interactive: bool = True
    name: Plain = ""


class PolicyLine(BaseModel):
    kind: Literal["policy"]
    agent: AgentName | Literal["_defaults"]
    at: Time
    ownership_asked: bool = False
    values: Policy
    labels: dict[Label, dict[Label, Plain]] = {}  # Of list entries, by list and id.


class LinkLine(BaseModel):
    kind: Literal["link"]
    agent: AgentName
    identities: list[Plain] = Field(min_length=2)


class MarksLine(BaseModel):
    kind: Literal["erasures"]
    agent: AgentName
    marks: list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]]


class PauseLine(BaseModel):
    kind: Literal["pause"]
    agent: AgentName
    chat: ChatFields
    session_key: Plain | None = None  # Without one, the whole chat is paused.


class RevisionFields(BaseModel):
    title: str = ""
    text: str
    replaced_at: Time
    replaced_by: Plain = ""


class ObservationLine(BaseModel):
    """Its texts have no limit: whatever was stored must come back."""

    kind: Literal["observation"]
    agent: AgentName
    session_key: Plain = ""
    chat: ChatFields | None = None
    pool: Plain
    private: bool
    person: Plain = ""
    key: Plain
    id: Label = ""
    type: Annotated[Label, Field(min_length=1, max_length=64)]
    speaker: Plain = ""
    title: str = ""
    text: str
    project: str = ""
    topic_key: Plain = ""
    trusted: bool = False
    triggers: str = ""
    muted: bool = False
    at: Time
    stored_at: Time
    edited_at: Moment = None
    extra: Any = None
    session_extra: Any = None
    revisions: list[RevisionFields] = []
    earlier_of: tuple[Plain, Plain] | None = None


Setting = PolicyLine | LinkLine | MarksLine | PauseLine
Line = Setting | ObservationLine
KINDS = {"export", "policy", "link", "erasures", "pause", "observation"}
_line: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])


def read(fields: dict[str, Any]) -> Line | None:
    """Raises ValueError."""
    if fields["kind"] != "export":
        return _line.validate_python(fields)
    if fields.get("version") != export.VERSION:
        raise Unreadable(f"this export is of version {fields.get('version')}; upgrade Memory Console to read it")
    return None


class Restorer:
    """What is here already wins over an export, unless the export's policy is the newer one."""

    def __init__(self, report: Report, key_names: Mapping[int, str], *, actor: str, dry_run: bool) -> None:
        self.report, self.actor, self.dry_run = report, actor, dry_run
        self.keys_here = {export.portable(key_person(pk), key_names): key_person(pk) for pk in key_names}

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
        entry.points_at = {"earlier_of": line.earlier_of} if line.earlier_of else {}
        entry.twin_by, entry.chat_name = "" if line.key else "session_key", line.chat.name if line.chat else ""
        entry.session_extra = line.session_extra
        return entry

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

    def _chat(self, fields: ChatFields) -> ResolvedChat:
        chat = ResolvedChat(*(getattr(fields, name) for name in ResolvedChat._fields))
        return chat._replace(person=self._person(chat.person))

    def _person(self, name: str) -> str:
        return self.keys_here.get(name) or export.portable(name, {})


def _were_erased(agent: str, names: list[str]) -> bool:
    """Whether one of these people or chats was, so that an older export must not bring back their ids."""
    erasures = Erasure.objects.filter(agent__name=agent, state=Erasure.State.DONE)
    return erasures.filter(fingerprint__in=[Erasure.fingerprint_of(name) for name in names if name]).exists()
