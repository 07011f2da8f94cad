"""An import, from files to stored memories."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from django.db import IntegrityError

from policies.chats import is_incognito
from recall.store import capture
from recall.store.scope import is_key
from recall.transfer.importers import edits, notes, places, replies, restore
from recall.transfer.importers.batch import Batch
from recall.transfer.importers.entries import Entry, Place, digest
from recall.transfer.importers.export_lines import ObservationLine
from recall.transfer.importers.files import Source, expanded
from recall.transfer.importers.messages import Messages
from recall.transfer.importers.records import (
    LeftOut,
    Message,
    Note,
    Notebook,
    Notice,
    Options,
    Problem,
    Records,
    Unreadable,
)
from recall.transfer.importers.report import Counts, Report, counted

BATCH, BATCH_CHARS = 250, 100_000  # What one transaction takes. A running server's turns wait for it.
HOPELESS = 10_000  # Bad records in a row.
SAMPLE = 8
_NO_KEY = (
    "it names no session, so its group and web chat messages could be from a denied or incognito chat; "
    "name it with --session-key, add the file from `openclaw sessions --json`, or import the agent's database"
)


class Import:
    """`progress` hears what share of the files is stored. A dry run writes nothing."""

    def __init__(
        self,
        options: Options,
        *,
        actor: str = "import",
        key_names: Mapping[int, str] | None = None,
        dry_run: bool = False,
        progress: Callable[[float], object] = lambda share: None,
    ) -> None:
        self.options, self.dry_run, self.progress, self.report = options, dry_run, progress, Report()
        self.key_names = key_names or {}
        self.restorer = restore.Restorer(self.report, self.key_names, actor=actor, dry_run=dry_run)
        self.sample: list[Entry] = []  # The first new memories, for a preview.
        self._source: Source | None = None
        self._waiting: list[Entry] = []
        self._unwritten: dict[int, int] = {}
        self._chars, self._bytes_done, self._bytes = 0, 0, 1

    def files(self, paths: Iterable[Path]) -> Report:
        person = self.options.person
        if is_key(person) and person[4:].isdecimal() and int(person[4:]) not in self.key_names:
            # Or else whoever is given that number later would get these memories.
            self.report.problem(person, "there is no API key with this number; make the key first")
            return self.report
        sources = [Source(path, self.options) for path in expanded(paths)]
        self._bytes = sum(source.size for source in sources) or 1
        for self._source in sources:
            self.records(self._source.records(), self._source.path.name)
            self._bytes_done += self._source.size
        return self.report

    def records(self, records: Records, name: str = "") -> Report:
        self._messages, bad = Messages(self.options.person), 0
        unplaced = self.report.left_out[LeftOut.UNKNOWN_CHAT]
        try:
            for number, (place, record) in enumerate(replies.uncontested(records), 1):
                try:
                    self._take(record)
                    bad = 0
                except ValueError as error:
                    self.report.problem(", ".join(filter(None, (name, place))), Problem.of(error).cause)
                    self._messages.questions.doubt()
                    if (bad := bad + 1) == HOPELESS:
                        raise Unreadable(f"{HOPELESS:,} records in a row are bad, so the rest is not read") from None
                if number % BATCH == 0:
                    self._store()
        except Unreadable as refusal:
            self.report.problem(name, str(refusal), whole_file=True)
        if self.report.left_out[LeftOut.UNKNOWN_CHAT] > unplaced:
            self.report.problem(name, _NO_KEY, whole_file=True)
        if len(speakers := self._messages.speakers.values()) > 1:
            self.report.warnings.append(
                f"{name} has several speakers ({', '.join(speakers)}), and all their words go to "
                f"{self.options.person}. To keep people apart, give each message its sender_id, and leave out --person."
            )
        self._store()
        self.restorer.finish()
        return self.report

    def _take(self, record: Any) -> None:
        """Raises ValueError or Unreadable."""
        match record:
            case Message():
                self._add(self._messages.entry(record, self._digest))
            case Note():
                self._add(self._note(record))
            case Notebook():
                self._notebook(record)
            case ObservationLine():
                self._add(LeftOut.INCOGNITO if is_incognito(record.session_key) else self.restorer.entry(record))
            case LeftOut():
                self._add(record)
            case Notice():
                self.report.notice(record.text)
            case Problem():
                raise ValueError(record.cause)
            case _:
                self._store()  # An export's marks must not reach the memories above them.
                self.restorer.setting(record)

    def _note(self, note: Note) -> Entry | LeftOut:
        if isinstance(place := self._place_of(note), LeftOut):
            return place
        names = ("content", "type", "title", "project", "extra", "triggers", "external_id", "at")
        fields = {"topic_key": capture.clean(note.topic_key), "trusted": bool(note.triggers)}
        entry = Entry.of(place, fields | {name: getattr(note, name) for name in names}, self._digest)
        words = unicodedata.normalize("NFC", f"{entry.draft.title} {entry.draft.content}").split()
        entry.draft.key = f"n:{digest(note.identity) if note.identity else digest(*words, note.at)}"
        entry.updates = bool(note.identity and note.at)
        entry.owners_key = (note.session_id or places.NOTES_KEY) if place.chosen else ""
        if is_key(place.person):
            entry.session_extra = {name: capture.clean(text) for name, text in note.session.items()} or None
        return entry

    def _place_of(self, note: Note) -> Place | LeftOut:
        return places.of_note(note, self.options)

    def _notebook(self, book: Notebook) -> None:
        entries = []
        for note in book.notes:
            if isinstance(entry := self._note(note), Entry):
                entry.draft.key = notes.key_of(note, entry.draft.content)
                entries.append(entry)
        if gone := entries and edits.match(book.name, entries):
            self.report.notice(
                f"{book.name} no longer holds {counted(gone, 'note')} of an earlier import. "
                "Notes stay until they are erased on the Memories page."
            )
        for entry in entries:
            self._add(entry)

    @property
    def _digest(self) -> str:
        return self._source.digest if self._source else ""

    def _add(self, entry: Entry | LeftOut) -> None:
        if isinstance(entry, LeftOut):
            self.report.left_out[entry] += 1
        elif not (entry.restored or entry.draft.content or entry.draft.title):
            self.report.left_out[LeftOut.EMPTY] += 1
        else:
            self._waiting.append(entry)
            self._chars += len(entry.draft.content)
            if len(self._waiting) >= BATCH or self._chars >= BATCH_CHARS:
                self._store()

    def _store(self) -> None:
        entries, self._waiting, self._chars = self._waiting, [], 0
        if entries and self.dry_run:
            self._count(Batch(entries, self._unwritten).sort(dry_run=True))
        elif entries:
            try:
                self._count(Batch(entries, {}).store())
            except IntegrityError:  # On PostgreSQL, a gateway may store one of them between the look-up and the write.
                for entry in entries:
                    entry.draft.pk = None
                self._count(Batch(entries, {}).store())
        if source := self._source:
            self.report.formats |= {source.path.name: source.format} if source.format else {}
            self.progress(min((self._bytes_done + source.size * source.done) / self._bytes, 1))

    def _count(self, batch: Batch) -> None:
        report = self.report
        report.left_out += batch.left_out
        for agent in batch.sessions.agents:
            report.agents.setdefault(agent, Counts())
        others = {"repeats": batch.repeats, "updated": batch.updates.values(), "moved": batch.moves.values()}
        for what, entries in others.items():
            for entry in entries:
                report.add(entry.place.agent, what)
        for entry in batch.new:
            report.add(entry.place.agent, "messages" if entry.draft.is_message else "notes")
            report.postdated += entry.postdated
            if entry.draft.is_message:
                report.undated += entry.undated
                report.without_person += entry.place.private and not (entry.place.person or entry.restored)
        self.restorer.stored(batch.new)
        self.sample += batch.new[: SAMPLE - len(self.sample)]
