"""A store as JSON Lines that an import reads back without loss. docs/importing.md describes each line."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import orjson
from django.db.models import QuerySet

from policies import pauses
from policies.chats import ResolvedChat
from policies.models import Agent, Chat
from recall.models import MESSAGE_TYPES, SHARED, Erasure, Observation, Revision, Session
from recall.store.scope import Scope, is_key, person_pool
from recall.turn import profile

VERSION = 2
REFERENCE = ("session_key", "key", "person")  # How one line names the memory of another.
SAME_NAMES = (
    *("session_key", "speaker", "at", "type", "title", "project", "topic_key", "triggers"),
    *("private", "trusted", "muted", "pinned", "labels", "key", "stored_at", "edited_at", "extra"),
)
REQUEST_FIELDS = ("keep_replies", "reference", "requested_by", "requested_at")
_ECHO_OF = [f"echo_of__{name}" for name in REFERENCE]
_CHAT_FIELDS = (*ResolvedChat._fields, "name")
_ROLES = {kind: role for role, kind in MESSAGE_TYPES.items()}
_PAGE = 1000

Line = dict[str, Any]
Rename = Callable[[str], str]


def lines(
    agent: str = "", *, people: Collection[str] | None = None, key_names: Mapping[int, str] | None = None
) -> Iterator[bytes]:
    """Every real memory of one agent or of all, a few lines at a time. With `people`, only those identities' own."""
    agents = Agent.objects.filter(name=agent) if agent else Agent.objects.all()
    yield _encoded([{"kind": "export", "format": "memoryconsole", "version": VERSION}])
    for each in agents.order_by("name"):
        for page in filter(None, _pages(each, people, lambda person: portable(person, key_names or {}))):
            yield _encoded(page)


def portable(person: str, key_names: Mapping[int, str]) -> str:
    """An API key's id means another key in another store, so it never leaves as it is."""
    if not (is_key(person) and person[4:].isdecimal()):
        return person
    return f"key#{key_names.get(int(person[4:])) or f'unknown-{person[4:]}'}"


def with_person(pool: str, rename: Rename) -> str:
    prefix = person_pool("")
    return person_pool(rename(pool.removeprefix(prefix))) if pool.startswith(prefix) else pool


def _pages(agent: Agent, people: Collection[str] | None, rename: Rename) -> Iterator[list[Line]]:
    observations, chats, links = agent.observations.filter(realm=""), agent.chats.filter(realm=""), agent.links.all()
    if people is not None:
        observations, chats = observations.filter(person__in=people), chats.filter(person__in=people)
        links = links.filter(identity__in=people)
    elif version := agent.versions.filter(number=agent.version).first():
        policy: Line = {"at": version.created_at, "ownership_asked": agent.ownership_asked, "labels": {}}
        for field, key, label in (
            agent.entries.exclude(label="").order_by("field", "key").values_list("field", "key", "label")
        ):
            policy["labels"].setdefault(field, {})[key] = label
        yield [{"kind": "policy", "agent": agent.name, **policy, "values": version.policy.model_dump(mode="json")}]
    circles = groupby(links.order_by("circle").values_list("circle", "identity"), lambda row: row[0])
    for identities in sorted(sorted(rename(identity) for _, identity in rows) for _, rows in circles):
        if len(identities) > 1:
            yield [{"kind": "link", "agent": agent.name, "identities": identities}]
    yield _pauses(agent, chats, rename)
    yield _paused_times(agent, people, rename)
    yield from _profile(agent, people, observations, rename) if people else ()
    yield from _observations(agent, observations, rename)
    yield _requests(agent, people, rename)
    # Marks come last: one that is by content and time may also fit somebody else's memory, which was kept.
    marks, last = agent.erasure_marks.order_by("digest").values_list("digest", flat=True), ""
    while people is None and (page := list(marks.filter(digest__gt=last)[:_PAGE])):
        yield [{"kind": "erasures", "agent": agent.name, "marks": page}]
        last = page[-1]


def _pauses(agent: Agent, chats: QuerySet[Chat], rename: Rename) -> list[Line]:
    sessions = Session.objects.filter(chat__in=chats, paused=True).select_related("chat")
    paused = [*((chat, None) for chat in chats.filter(paused=True)), *((each.chat, each.key) for each in sessions)]
    starts = dict(agent.pauses.filter(realm="", until=None).values_list("digest", "since"))
    found = [
        {"kind": "pause", "agent": agent.name, "chat": _chat(vars(chat), rename), "session_key": key}
        | {"since": starts.get(pause_digest(chat.resolved, key))}
        for chat, key in paused
    ]
    return sorted(found, key=lambda line: (line["session_key"] or "", repr(line["chat"])))


def pause_digest(chat: ResolvedChat, session_key: str | None) -> str:
    return pauses.of_chat(chat) if session_key is None else pauses.of_session(session_key, chat)


def _paused_times(agent: Agent, people: Collection[str] | None, rename: Rename) -> list[Line]:
    """The pauses that have ended, and those of whole people. The others come with their chats."""
    times = agent.pauses.filter(realm="").exclude(until=None, person="").order_by("since", "digest")
    times = times if people is None else times.filter(digest__in=map(pauses.of_person, people))
    rows = times.values("digest", "person", "since", "until")
    return [{"kind": "paused", "agent": agent.name, **row, "person": rename(row["person"])} for row in rows]


def _profile(
    agent: Agent, people: Collection[str], theirs: QuerySet[Observation], rename: Rename
) -> Iterator[list[Line]]:
    """For the person to read. An import works it out again from the memories."""
    pools = set(theirs.values_list("pool", flat=True).distinct()) - {"", SHARED}
    private = tuple(sorted(pools & set(map(person_pool, people))))
    for together in filter(None, [private, *((pool,) for pool in sorted(pools.difference(private)))]):
        known = [
            {"kind": each.kind, "text": each.text, "at": each.memory.at, "in_every_turn": each.standing}
            | {"replaced": [earlier.text for earlier in each.replaced]}
            for each in profile.statements(Scope(agent.pk, pools=together), people)
        ]
        where = [with_person(pool, rename) for pool in together]
        yield [{"kind": "profile", "agent": agent.name, "pools": where, "lines": known}] if known else []


def _requests(agent: Agent, people: Collection[str] | None, rename: Rename) -> list[Line]:
    """The erasures that wait for an operator."""
    waiting = agent.erasures.filter(state=Erasure.State.REQUESTED).order_by("requested_at")
    found = []
    for each in waiting if people is None else waiting.filter(subject__in=people):
        subject, memories = each.subject, Observation.objects.filter(requests__erasure=each)
        if each.kind == Erasure.Kind.MEMORY:  # Its number means nothing in another store.
            subject, memories = "", agent.observations.filter(pk=subject)
        hidden = set(each.requested.filter(hides=True).values_list("observation", flat=True))
        named = [
            {"memory": _reference(names, rename), "hides": pk in hidden}
            for pk, *names in memories.filter(realm="").order_by("pk").values_list("pk", *REFERENCE)
        ]
        if named or (subject and each.kind != Erasure.Kind.OWN and not subject.startswith("#")):
            fields = {name: getattr(each, name) for name in REQUEST_FIELDS} | {"subject": rename(subject)}
            found.append({"kind": "request", "agent": agent.name, "of": each.kind, **fields, "memories": named})
    return found


def _reference(names: Sequence[Any], rename: Rename) -> list[str] | None:
    session_key, key, person = names
    return None if key is None else [session_key, key, rename(person)]


def _observations(agent: Agent, observations: QuerySet[Observation], rename: Rename) -> Iterator[list[Line]]:
    """Page by page, so that no transaction stays open while a slow reader takes its time."""
    names = (
        "pk",
        "external_id",
        "content",
        "person",
        "pool",
        "session__chat",
        "session__extra",
        "earlier_of__session_key",
        "earlier_of__key",
    )
    ids = observations.order_by("pk").values_list("pk", flat=True)
    for page in _id_pages(ids):
        rows = list(Observation.objects.filter(pk__in=page).order_by("pk").values(*names, *_ECHO_OF, *SAME_NAMES))
        found = Chat.objects.filter(pk__in={row["session__chat"] for row in rows}).values("pk", *_CHAT_FIELDS)
        chats = {chat["pk"]: _chat(chat, rename) for chat in found}
        revisions = defaultdict(list)
        for each in Revision.objects.filter(observation__in=page).order_by("pk"):
            replaced = {"replaced_at": each.replaced_at, "replaced_by": rename(each.replaced_by)}
            revisions[each.observation_id].append({"title": each.title, "text": each.content, **replaced})
        yield [
            {
                "kind": "observation",
                "agent": agent.name,
                "id": row["external_id"],
                "role": _ROLES.get(row["type"]),
                "text": row["content"],
                **{name: row[name] for name in SAME_NAMES},
                "person": rename(row["person"]),
                "pool": with_person(row["pool"], rename),
                "chat": chats.get(row["session__chat"]),
                "session_extra": row["session__extra"],
                "revisions": revisions.get(row["pk"], []),
                "earlier_of": row["earlier_of__key"] and [row["earlier_of__session_key"], row["earlier_of__key"]],
                "echo_of": _reference([row[name] for name in _ECHO_OF], rename),
            }
            for row in rows
            if row["session__chat"] is None or row["session__chat"] in chats
        ]


def _id_pages(ids: Any) -> Iterator[list[int]]:
    # Read once, as eight bytes each: no index has an agent's rows in this order, so each page would sort them all.
    everything = array("q", ids.iterator(10_000))
    return (everything[start : start + _PAGE].tolist() for start in range(0, len(everything), _PAGE))


def _chat(fields: Mapping[str, Any], rename: Rename) -> Line:
    return {name: fields[name] for name in _CHAT_FIELDS} | {"person": rename(fields["person"])}


def _encoded(page: list[Line]) -> bytes:
    return b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z) for line in page)
