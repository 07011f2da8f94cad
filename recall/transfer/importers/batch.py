"""Stores some hundred memories in one short transaction, less those that are there already or may not be."""

from collections import Counter
from collections.abc import Iterator

from django.db import transaction

from recall.models import Observation, Revision
from recall.store import capture
from recall.transfer.importers.entries import SOURCE, Entry
from recall.transfer.importers.known import Known, Row
from recall.transfer.importers.places import is_made_up
from recall.transfer.importers.records import LeftOut
from recall.transfer.importers.sessions import Sessions, close_empty

IMPORTED = "import"


class Batch:
    """`unwritten` holds the likenesses of what earlier batches of a dry run would have stored."""

    def __init__(self, entries: list[Entry], unwritten: dict[int, int]) -> None:
        self.entries, self.unwritten = entries, unwritten
        self.new: list[Entry] = []
        self.moves: dict[int, Entry] = {}  # By the id of what an earlier import put elsewhere.
        self.updates: dict[int, Entry] = {}
        self.repeats: list[Entry] = []
        self.left_out: Counter[LeftOut] = Counter()
        self._vacated: set[int] = set()
        self._sources: dict[int, Entry] = {}

    def store(self) -> "Batch":
        # Everything is looked up under the lock, so that a denial or an erasure made meanwhile is obeyed.
        with transaction.atomic():
            self.sort(dry_run=False)
            self._write()
        return self

    def sort(self, *, dry_run: bool) -> "Batch":
        """Tell the new entries from the rest."""
        self.sessions = Sessions({entry.place for entry in self.entries}, dry_run=dry_run)
        self.known = Known(self.entries, self.sessions)
        for entry in self.entries:
            if reason := self._sort(entry):
                self.left_out[reason] += 1
        return self

    def _sort(self, entry: Entry) -> LeftOut | None:
        place, draft, known = entry.place, entry.draft, self.known
        if place in self.sessions.denied and not entry.restored:
            return LeftOut.DENIED
        if draft.key and (row := known.under(entry, draft.key)):
            return self._sort_known(entry, row.content == draft.content, row)
        if draft.key and (words := self.unwritten.get(_slot(entry, draft.key))) is not None:
            return self._sort_known(entry, words == hash(draft.content))
        misplaced = self._misplaced(entry)
        if not misplaced and self._is_stored_otherwise(entry):
            self.repeats.append(entry)
            return None
        if not entry.restored and (self.sessions.is_paused(entry) or known.was_unheard(entry)):
            return LeftOut.PAUSED
        if known.was_erased(entry):
            return LeftOut.ERASED
        self.unwritten |= dict.fromkeys(_likenesses(entry), hash(draft.content))
        if misplaced:
            self.moves[misplaced.pk] = entry
            self._vacated.add(misplaced.session_id or 0)
        elif entry.replaces:
            self.updates[entry.replaces] = entry
        else:
            self.new.append(entry)
        return None

    def _sort_known(self, entry: Entry, unchanged: bool, row: Row | None = None) -> LeftOut | None:
        if not (unchanged or entry.restored or entry.updates) and entry.draft.external_id:
            return LeftOut.ID_TAKEN
        if row and (entry.replaces == row.pk or (entry.updates and not unchanged and _is_older(row, entry.draft))):
            self.updates[row.pk] = entry
            return None
        if row and entry.owners_key and row.extra is None:
            self._sources[row.pk] = entry  # It was imported before notes knew their files.
        self.repeats.append(entry)
        return None

    def _misplaced(self, entry: Entry) -> Row | None:
        """The same memory, where an import put it that was given no person, another one, or no session key."""
        draft = entry.draft
        for row in self.known.namesakes(entry) if entry.place.chosen else ():
            # Two people's files may hold the same words. The same file, id or exact time shows that it is one memory.
            source, unchanged = _source(row), row.content == draft.content
            same = source == _source(draft) or (
                unchanged and (entry.updates or (draft.is_message and row.at == draft.at))
            )
            if row.key == draft.key and (same if source else unchanged and row.private and not row.person):
                return row
        if entry.twin_by == "external_id" and not is_made_up(draft.session_key):
            return next((row for row in self.known.twins(entry) if is_made_up(row.session_key)), None)
        return None

    def _is_stored_otherwise(self, entry: Entry) -> bool:
        place, draft, known = entry.place, entry.draft, self.known
        if entry.alias and (row := known.under(entry, entry.alias)) and row.content == draft.content:
            return True
        if entry.unsigned and draft.is_message and not entry.owners_key:
            # A gateway or an earlier import knew who wrote it.
            for row in known.namesakes(entry):
                if row.content == draft.content and (not place.chosen if _source(row) else entry.distinct):
                    return True
        for row in known.twins(entry):
            same = row.key == draft.key or not draft.external_id
            if entry.twin_by != "session_key" or (same and (entry.unsigned or place.person == row.person)):
                return True
        return any(self.unwritten.get(each) == hash(draft.content) for each in _looks_like(entry))

    def _write(self) -> None:
        self.sessions.open([*self.new, *self.moves.values()])
        capture.store([entry.draft for entry in self.new])
        Revision.objects.bulk_create(Revision(observation=e.draft, **old) for e in self.new for old in e.revisions)
        if self.moves:
            capture.move({pk: entry.draft for pk, entry in self.moves.items()})
            close_empty(self._vacated)
        sources = {pk: entry for pk, entry in (self._sources | self.moves).items() if entry.place.chosen}
        Observation.objects.bulk_update(
            [Observation(pk=pk, extra=e.draft.extra) for pk, e in sources.items()], ["extra"]
        )
        for pk, entry in self.updates.items():
            names = ["type", "title", "content", "at"]
            names += ["key", "triggers", "trusted", "project", "extra"] if entry.replaces else []
            capture.revise(Observation(pk=pk), by=IMPORTED, **{name: getattr(entry.draft, name) for name in names})


def _is_older(row: Row, draft: Observation) -> bool:
    """Whether the source has changed it since, and nobody here has."""
    edits = Revision.objects.filter(observation=row.pk, replaced_at__gt=draft.at).exclude(replaced_by=IMPORTED)
    return row.at < draft.at and Observation.objects.filter(pk=row.pk, trusted=False).exists() and not edits.exists()


def _source(memory: Row | Observation) -> str:
    return memory.extra.get(SOURCE, "") if isinstance(memory.extra, dict) else ""


def _slot(entry: Entry, key: str) -> int:
    place = entry.place
    return hash((place.agent, place.chat, place.session_key, place.person, key))


def _likenesses(entry: Entry) -> Iterator[int]:
    """What a later entry may know this one by. Hashes, so that a preview of a large file stays small."""
    place, draft = entry.place, entry.draft
    yield _slot(entry, draft.key)
    if not place.chosen:
        yield hash((place.agent, place.session_key, draft.key))
    if entry.twin_by == "external_id":
        yield hash((place.agent, draft.external_id, draft.at))


def _looks_like(entry: Entry) -> Iterator[int]:
    place, draft = entry.place, entry.draft
    if entry.alias:
        yield _slot(entry, entry.alias)
    if entry.unsigned and entry.distinct:
        yield from (hash((place.agent, place.session_key, key)) for key in entry.keys)
    if entry.twin_by == "external_id":
        yield hash((place.agent, draft.external_id, draft.at))
