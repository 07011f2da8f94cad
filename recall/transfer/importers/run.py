"""An import, from files to stored memories."""

import gc
import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from django.db import IntegrityError
from django.utils import timezone

from policies.chats import is_incognito
from recall.models import MESSAGE_TYPES
from recall.store import bulk, capture
from recall.store.scope import is_key
from recall.text import commands
from recall.transfer.importers import ahead, places, replies, restore
from recall.transfer.importers.batch import Batch
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.files import Source, expanded
from recall.transfer.importers.pace import Pace
from recall.transfer.importers.records import LeftOut, Message, Note, Notice, Options, Problem, Records, Unreadable
from recall.transfer.importers.report import Report

BATCH = 6000  # Passages in a parcel. The more, the less often each of many interleaved sessions is looked up.
LARGE_FILES = 2 * 10**6
SAMPLE = 8


@dataclass
class Parcel:
    """What has been read and cleaned, and waits to be stored."""

    entries: list[Entry] = field(default_factory=list)
    others: list[Any] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)
    share: float = 0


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

    def files(self, paths: Iterable[Path], *, own_process: bool = False) -> Report:
        """With a process of its own, a large import tunes it and forks it."""
        person = self.options.person
        if is_key(person) and person[4:].isdecimal() and int(person[4:]) not in self.key_names:
            # Or else whoever is given that number later would get these memories.
            self.report.problem(person, "there is no API key with this number; make the key first")
            return self.report
        sizes = {path: path.stat().st_size if path.is_file() else 0 for path in expanded(paths)}
        parcels = self._read_files(sizes)
        if own_process and sum(sizes.values()) > LARGE_FILES:
            bulk.make_room()
            gc.set_threshold(100_000)
            parcels = ahead.ahead(parcels) if ahead.POSSIBLE else parcels
        return self._store(parcels)

    def records(self, records: Records, name: str = "") -> Report:
        return self._store(self._read(records, name))

    # Reading, which touches neither the database nor the report.

    def _read_files(self, sizes: dict[Path, int]) -> Iterator[Parcel]:
        done, total = 0, sum(sizes.values()) or 1
        for path, size in sizes.items():
            source = Source(path, self.options)
            for parcel in self._read(source.records(), path.name):
                parcel.share = min((done + size * source.done) / total, 1)
                parcel.formats = {path.name: source.format} if source.format else {}
                yield parcel
            done += size

    def _read(self, records: Records, name: str) -> Iterator[Parcel]:
        self._questions, self._now, parcel, size = replies.Questions(), timezone.now(), Parcel(), 0
        try:
            for place, record in _in_runs(replies.uncontested(records)):
                try:
                    outcome = self._outcome(record)
                except ValueError as error:
                    outcome = ", ".join(filter(None, (name, place))), Problem.of(error).cause
                    self._questions.doubt()
                if type(outcome) is Entry:
                    parcel.entries.append(outcome)
                    size += outcome.size
                else:
                    parcel.others.append(outcome)
                    size += BATCH if isinstance(outcome, restore.Setting) else 1
                if size >= BATCH:
                    yield self._cut(parcel)
                    self._now, parcel, size = timezone.now(), Parcel(), 0
        except Unreadable as refusal:
            parcel.others.append((name, str(refusal)))
        yield self._cut(parcel)

    def _cut(self, parcel: Parcel) -> Parcel:
        for entry in () if self.dry_run else parcel.entries:
            capture.cut(entry.draft)
        return parcel

    def _outcome(self, record: Any) -> Any:
        """Raises ValueError."""
        match record:
            case Message():
                outcome = self._message(record)
            case Note():
                outcome = self._note(record)
            case restore.ObservationLine():
                return LeftOut.INCOGNITO if is_incognito(record.session_key) else self.restorer.entry(record)
            case Problem():
                raise ValueError(record.cause)
            case _:
                return record
        empty = type(outcome) is Entry and not (outcome.draft.content or outcome.draft.title)
        return LeftOut.EMPTY if empty else outcome

    def _message(self, message: Message) -> Entry | LeftOut:
        where, asked, role = message.where, "", message.role
        if role == "user":
            self._questions.note(message)
        elif not message.entry_id:
            where, asked = self._questions.answered_by(message)
        if isinstance(place := places.locate(where, self.options.person), LeftOut):
            return place
        if message.text.startswith("/") and commands.is_command(message.text):
            return LeftOut.NO_CONVERSATION
        name = message.entry_id or message.id
        fields = {"type": MESSAGE_TYPES[role], "speaker": message.speaker, "content": message.text, "external_id": name}
        entry = self._entry(place, message.at, fields)
        draft = entry.draft
        draft.key = capture.message_key(role, message.id or f"#{_digest(draft.content, message.at)}")
        if asked and asked != message.id:
            entry.alias = capture.message_key(role, asked)
        if not message.at:
            entry.undated = True
        elif message.entry_id or not (message.id and place.person):
            entry.twin_by = "external_id" if message.entry_id else "session_key"
        if message.speaker and role == "user" and place.private and place.person:
            entry.chat_name = message.speaker
        return entry

    def _note(self, note: Note) -> Entry | LeftOut:
        if isinstance(place := self._place_of(note), LeftOut):
            return place
        fields = {name: getattr(note, name) for name in ("content", "type", "title", "project", "extra", "triggers")}
        fields |= {"external_id": note.external_id, "topic_key": capture.clean(note.topic_key)}
        entry = self._entry(place, note.at, fields | {"trusted": bool(note.triggers)})
        # An editor may wrap or space the same words otherwise.
        words = unicodedata.normalize("NFC", f"{entry.draft.title} {entry.draft.content}").split()
        entry.draft.key = f"n:{_digest(note.identity) if note.identity else _digest(*words, note.at)}"
        entry.updates = bool(note.identity and note.at)
        if is_key(place.person):
            entry.session_extra = {name: capture.clean(text) for name, text in note.session.items()} or None
        return entry

    def _place_of(self, note: Note) -> Place | LeftOut:
        return places.of_note(note, self.options)

    def _entry(self, place: Place, at: datetime | None, fields: dict[str, Any]) -> Entry:
        fields["at"], fields["stored_at"], fields["private"] = at or timezone.now(), self._now, place.private
        fields["session_key"], fields["person"], fields["pool"] = place.session_key, place.person, place.pool
        return Entry(place, capture.light_draft(fields))

    # Storing.

    def _store(self, parcels: Iterator[Parcel]) -> Report:
        pace = Pace()
        for parcel in parcels:
            if parcel.entries:
                self._store_entries(parcel.entries, pace)
            for other in parcel.others:
                if isinstance(other, LeftOut):
                    self.report.left_out[other] += 1
                elif isinstance(other, Notice):
                    self.report.notice(other.text)
                elif isinstance(other, tuple):
                    self.report.problem(*other)
                else:
                    self.restorer.setting(other)
            self.report.formats |= parcel.formats
            self.progress(parcel.share)
        return self.report

    def _store_entries(self, entries: list[Entry], pace: Pace) -> None:
        start, size = 0, sum(entry.size for entry in entries)
        while start < len(entries):
            room = None if self.dry_run else pace.room()
            step = max(len(entries) * room // size, 1) if room else len(entries)
            some, start = entries[start : start + step], start + step
            try:
                batch = Batch(some).store(dry_run=self.dry_run)
            except IntegrityError:  # On PostgreSQL, a gateway may store one of them between the look-up and the write.
                batch = Batch(some).store(dry_run=self.dry_run)
            self._count(batch)
            pace.wrote([] if self.dry_run else [entry.draft.pk for entry in batch.new])

    def _count(self, batch: Batch) -> None:
        report = self.report
        report.repeats += batch.repeats
        report.updated += len(batch.updates)
        report.moved += len(batch.moves)
        report.left_out += batch.left_out
        report.agents.update(batch.sessions.agents)
        kinds = set(MESSAGE_TYPES.values())
        messages = [entry for entry in batch.new if entry.draft.type in kinds]
        report.messages += len(messages)
        report.notes += len(batch.new) - len(messages)
        report.undated += sum([entry.undated for entry in messages])
        report.without_person += sum([e.place.private and not (e.place.person or e.restored) for e in messages])
        self.sample += batch.new[: SAMPLE - len(self.sample)]


def _in_runs(records: Records) -> Records:
    """The same records, read some dozens at a time. One step over many is faster than every step over each."""
    while True:
        run: list[Any] = []
        try:
            run.extend(islice(records, 32))
        except Unreadable:
            yield from run
            raise
        if not run:
            return
        yield from run


def _digest(*parts: object) -> str:
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=12).hexdigest()
