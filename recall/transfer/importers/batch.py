"""Stores some hundred memories in one short transaction, less those that are there already or may not be."""

from collections import Counter
from contextlib import nullcontext
from typing import Any

from django.db import transaction

from policies.batches import batches
from policies.gate import Reason
from recall.models import ErasureMark, Observation, Revision, Session, Turn
from recall.store import bulk, capture
from recall.store.planner import unindexed
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.places import is_made_up
from recall.transfer.importers.records import LeftOut
from recall.transfer.importers.sessions import Sessions

IMPORTED = "import"
_TWIN_COLUMNS = "type content id key person session_key"
_CAPTURED_COLUMNS = ("agent_id", "session_key", "key", "content")


class Batch:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.new: list[Entry] = []
        self.moves: dict[int, Entry] = {}  # By the id of what an earlier import put elsewhere.
        self.updates: dict[int, Entry] = {}
        self.repeats = 0
        self.left_out: Counter[LeftOut] = Counter()

    def store(self, *, dry_run: bool) -> "Batch":
        places = {entry.place for entry in self.entries}
        places |= {place.unowned for place in places if place.unowned}
        # Everything is looked up under the lock, so that a denial or an erasure made meanwhile is obeyed.
        with nullcontext() if dry_run else transaction.atomic():
            self.sessions = Sessions(places, dry_run=dry_run)
            self._sort()
            if not dry_run:
                self._write()
        return self

    def _sort(self) -> None:
        """Tell the new entries from the rest."""
        self.stored, self.twins = self._stored(), self._twins()
        stored, erased, denied, paused = self.stored, self._erased(), self.sessions.denied, self.sessions.paused
        captured, unheard = self._captured(), self._said_in_a_pause()
        for entry in self.entries:
            place, draft = entry.place, entry.draft
            if place in denied and not entry.restored:
                self.left_out[LeftOut.DENIED] += 1
            elif draft.key and (known := stored.get((place.name, draft.key))):
                self._sort_known(entry, *known)
            elif entry in captured or (
                entry.alias and (known := stored.get((place.name, entry.alias))) and known[1] == draft.content
            ):
                self.repeats += 1
            elif (place in paused or entry in unheard) and not entry.restored:
                self.left_out[LeftOut.PAUSED] += 1
            elif entry in erased:
                self.left_out[LeftOut.ERASED] += 1
            else:
                stored[place.name, draft.key] = (0, draft.content)
                if not ((place.unowned or self.twins) and self._found_elsewhere(entry)):
                    self.new.append(entry)

    def _sort_known(self, entry: Entry, pk: int, content: str) -> None:
        draft = entry.draft
        if content == draft.content or entry.restored or not draft.external_id:
            self.repeats += 1
        elif not entry.updates:
            self.left_out[LeftOut.ID_TAKEN] += 1
        elif (
            Observation.objects.filter(pk=pk, at__lt=draft.at, trusted=False)
            .exclude(pk__in=_edited_since(pk, draft))
            .exists()
        ):
            self.updates[pk] = entry
        else:
            self.repeats += 1

    def _found_elsewhere(self, entry: Entry) -> bool:
        place, draft = entry.place, entry.draft
        if place.unowned and (known := self.stored.get((place.unowned.name, draft.key))) and known[1] == draft.content:
            self.moves[known[0]] = entry
            return True
        by_entry_id = entry.twin_by == "external_id"
        for pk, key, person, session_key in self.twins.get(self._twin_name(entry), ()) if entry.twin_by else ():
            if by_entry_id and is_made_up(session_key) and not is_made_up(place.session_key):
                self.moves[pk] = entry
                return True
            if by_entry_id or ((key == draft.key or not draft.external_id) and place.person in ("", person)):
                self.repeats += 1
                return True
        return False

    def _stored(self) -> dict[tuple[str, str], Any]:
        """The id and text of what is stored under the keys of this batch, by place and key."""
        wanted, shared, sessions = {}, set(), self.sessions.ids
        for entry in self.entries:
            place, key = entry.place, entry.draft.key
            if session := sessions.get(place):
                wanted[session, key, place.person] = place.name
                if entry.alias:
                    wanted[session, entry.alias, place.person] = place.name
            elif not place.chat:
                shared.add(key)
            if place.unowned and (session := sessions.get(place.unowned)):
                wanted[session, key, ""] = place.unowned.name
        rows = bulk.matching(Observation, "session key person", wanted, "id content")
        stored = {(wanted[probe], probe[1]): row for probe, row in rows}
        notes = Observation.objects.filter(session=None, key__in=shared)
        for row in notes.values_list("agent__name", "session_key", "person", "key", "pk", "content") if shared else ():
            stored[Place(*row[:3]).name, row[3]] = row[4:]
        return stored

    def _captured(self) -> set[Entry]:
        """The messages with no sender whose id and text are stored under their session key, with one."""
        wanted: dict[tuple[int, str, str, str], list[Entry]] = {}
        in_groups, shared_keys = set(), set()
        for entry in self.entries:
            place, draft = entry.place, entry.draft
            if place.person or entry.restored or not (place.chat and (draft.external_id or entry.alias)):
                continue
            for key in filter(None, (draft.key, entry.alias)):
                name = (self.sessions.agent_ids[place.agent], place.session_key, key, draft.content)
                wanted.setdefault(name, []).append(entry)
                if place.private:
                    shared_keys.add(place.session_key)
                elif session := self.sessions.ids.get(place):
                    in_groups.add((session, key))
        rows = [row for _, row in bulk.matching(Observation, "session key", in_groups, " ".join(_CAPTURED_COLUMNS))]
        for keys in batches(shared_keys):
            owned = Session.objects.filter(key__in=keys).exclude(chat__person="")
            found = Observation.objects.filter(
                unindexed(realm="", key__in={name[2] for name in wanted}), session__in=owned
            )
            rows += found.values_list(*_CAPTURED_COLUMNS) if owned.exists() else ()
        return {entry for row in rows for entry in wanted.get(tuple(row), ())}

    def _said_in_a_pause(self) -> set[Entry]:
        """The messages that a gateway sent while memory was off, and the replies to them."""
        wanted: dict[tuple[int, str], list[Entry]] = {}
        for entry in self.entries if Turn.objects.filter(agent__in=self.sessions.agent_ids.values()).exists() else ():
            if session := self.sessions.ids.get(entry.place):
                wanted.setdefault((session, (entry.alias or entry.draft.key).partition(":")[2]), []).append(entry)
        turns = bulk.matching(Turn, "session key", wanted, "reason person")
        paused = [(probe, person) for probe, (reason, person) in turns if reason == Reason.PAUSED]
        return {entry for probe, person in paused for entry in wanted[probe] if entry.place.person in ("", person)}

    def _twin_name(self, entry: Entry) -> tuple[Any, ...]:
        draft, agent = entry.draft, self.sessions.agent_ids[entry.place.agent]
        return getattr(draft, entry.twin_by), agent, draft.at, draft.type, draft.content

    def _twins(self) -> dict[Any, list[Any]]:
        twins: dict[Any, list[Any]] = {}
        for by in {entry.twin_by for entry in self.entries} - {""}:
            entries = [entry for entry in self.entries if entry.twin_by == by]
            if by == "session_key":
                # A message with an id has a twin only in another person's session on its key. Few keys have one.
                keys = {(entry.place.session_key,) for entry in entries}
                counts = Counter(key for (key,), _ in bulk.matching(Session, "key", keys, "id"))
                own = self.sessions.ids
                entries = [
                    e for e in entries if not e.draft.external_id or counts[e.place.session_key] > (e.place in own)
                ]
            wanted = {self._twin_name(entry)[:3] for entry in entries}
            for probe, row in bulk.matching(Observation, f"{by} agent at", wanted, _TWIN_COLUMNS):
                twins.setdefault((*probe, *row[:2]), []).append(row[2:])
        return twins

    def _erased(self) -> set[Entry]:
        agents = self.sessions.agent_ids.items()
        marked = {name: pk for name, pk in agents if ErasureMark.objects.filter(agent_id=pk).exists()}
        wanted: dict[tuple[int, str], list[Entry]] = {}
        for entry in self.entries if marked else ():
            if agent := marked.get(entry.place.agent):
                place, draft = entry.place, entry.draft
                people = (place.person, "") if place.unowned else (place.person,)
                keys = [key for key in (draft.key, entry.alias) if key]
                marks = [ErasureMark.by_key(place.session_key, person, key) for person in people for key in keys]
                if "" in people:
                    marks += [ErasureMark.by_words(place.session_key, key, draft.content) for key in keys]
                for mark in (*marks, ErasureMark.by_content(draft.content, draft.at)):
                    wanted.setdefault((agent, mark), []).append(entry)
        return {each for probe, _ in bulk.matching(ErasureMark, "agent digest", wanted, "id") for each in wanted[probe]}

    def _write(self) -> None:
        self.sessions.open([*self.new, *self.moves.values()])
        capture.store_cut([entry.draft for entry in self.new])
        revisions = [{"observation_id": e.draft.pk, **revision} for e in self.new for revision in e.revisions]
        Revision.objects.bulk_create(Revision(**revision) for revision in revisions)
        for entry in self.new:
            if entry.earlier_of:
                session_key, key = entry.earlier_of
                current = Observation.objects.filter(agent=entry.draft.agent_id, session__key=session_key, key=key)
                Observation.objects.filter(pk=entry.draft.pk).update(earlier_of=current.first())
        capture.move({pk: entry.draft for pk, entry in self.moves.items()})
        for pk, entry in self.updates.items():
            fields = {name: getattr(entry.draft, name) for name in ("type", "title", "content", "at")}
            capture.revise(Observation(pk=pk), by=IMPORTED, **fields)


def _edited_since(pk: int, draft: Observation) -> Any:
    """Whether somebody here has changed its text since the source did."""
    edits = Revision.objects.filter(observation=pk, replaced_at__gt=draft.at).exclude(replaced_by=IMPORTED)
    return edits.values("observation")
