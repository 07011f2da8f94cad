"""An import, from files to stored memories."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import IntegrityError
from django.utils import timezone

from policies.chats import is_incognito
from recall import capture, commands
from recall.importers import places, restore
from recall.importers.batch import Batch
from recall.importers.entries import Entry, Place
from recall.importers.files import Source, expanded
from recall.importers.records import LeftOut, Message, Note, Notice, Options, Problem, Records, Unreadable
from recall.importers.report import Report
from recall.models import MESSAGE_TYPES
from recall.scope import is_key

# What one transaction takes. A running server's turns wait for it, so it has to be short.
BATCH_ROWS = 1000
BATCH_CHARS = 1_000_000


class Import:
    """`progress` hears, after each transaction, what share of the files is read. A dry run writes nothing."""

    def __init__(
        self,
        options: Options,
        *,
        actor: str = "import",
        key_names: Mapping[int, str] | None = None,
        dry_run: bool = False,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.options, self.dry_run, self.progress, self.report = options, dry_run, progress, Report()
        self.restorer = restore.Restorer(self.report, key_names or {}, actor=actor, dry_run=dry_run)
        self.sample: list[Entry] = []  # The first new memories, for a preview.
        self._entries: list[Entry] = []
        self._chars, self._now = 0, timezone.now()
        self._share: Callable[[], float] = lambda: 0

    def files(self, paths: Iterable[Path]) -> Report:
        sizes = {path: path.stat().st_size if path.is_file() else 0 for path in expanded(paths)}
        done, total = 0, sum(sizes.values()) or 1
        for path, size in sizes.items():
            source = Source(path, self.options)
            self._share = lambda: (done + size * source.done) / total  # noqa: B023
            self.records(source.records(), path.name)
            if source.format:
                self.report.formats[path.name] = source.format
            done += size
        self.progress(1)
        return self.report

    def records(self, records: Records, name: str = "") -> Report:
        self._questions = places.Questions()
        try:
            for place, record in records:
                try:
                    self._take(record)
                except ValueError as error:
                    self.report.problem(", ".join(filter(None, (name, place))), Problem.of(error).cause)
                    self._questions.doubt()
                if len(self._entries) >= BATCH_ROWS or self._chars >= BATCH_CHARS:
                    self._flush()
        except Unreadable as refusal:
            self.report.problem(name, str(refusal))
        self._flush()
        return self.report

    def _take(self, record: Any) -> None:
        outcome: Entry | LeftOut
        match record:
            case Message():
                outcome = self._message(record)
            case Note():
                outcome = self._note(record)
            case LeftOut():
                outcome = record
            case restore.ObservationLine():
                outcome = LeftOut.INCOGNITO if is_incognito(record.session_key) else self.restorer.entry(record)
            case Problem():
                raise ValueError(record.cause)
            case Notice():
                return self.report.notice(record.text)
            case _:
                self._flush()
                return self.restorer.setting(record)
        if isinstance(outcome, LeftOut):
            self.report.left_out[outcome] += 1
        elif outcome.draft.content or outcome.draft.title or outcome.restored:
            self._entries.append(outcome)
            self._chars += len(outcome.draft.content)
        else:
            self.report.left_out[LeftOut.EMPTY] += 1

    def _message(self, message: Message) -> Entry | LeftOut:
        where, asked, role = message.where, "", message.role
        if role == "user":
            self._questions.note(message)
        elif not message.entry_id:
            where, asked = self._questions.answered_by(message)
        if isinstance(place := places.locate(where, self.options.person), LeftOut):
            return place
        if message.text.startswith("/active") and commands.is_command(message.text):
            return LeftOut.NO_CONVERSATION
        fields = {"type": MESSAGE_TYPES[role], "speaker": message.speaker, "content": message.text}
        entry = self._entry(place, message.at, fields | {"external_id": message.entry_id or message.id})
        draft = entry.draft
        draft.key = capture.message_key(role, message.id or f"#{_digest(draft.content, message.at)}")
        if asked and asked != message.id:
            entry.alias = capture.message_key(role, asked)
        if message.at and (message.entry_id or not (message.id and place.person)):
            entry.twin_by = "external_id" if message.entry_id else "session_key"
        if role == "user" and place.chat and place.chat.person:
            entry.chat_name = message.speaker
        return entry

    def _note(self, note: Note) -> Entry | LeftOut:
        if isinstance(place := self._place_of(note), LeftOut):
            return place
        fields = {name: getattr(note, name) for name in ("content", "type", "title", "project", "extra")}
        fields["topic_key"] = capture.clean(note.topic_key)
        fields |= {"external_id": note.external_id, "triggers": note.triggers, "trusted": bool(note.triggers)}
        entry = self._entry(place, note.at, fields)
        entry.draft.key = f"n:{_digest(note.identity or (entry.draft.title, entry.draft.content, note.at))}"
        entry.undated, entry.updates = False, bool(note.identity and note.at)
        if place.chat and is_key(place.person):
            entry.session_extra = {name: capture.clean(text) for name, text in note.session.items()} or None
        return entry

    def _place_of(self, note: Note) -> Place | LeftOut:
        return places.of_note(note, self.options)

    def _entry(self, place: Place, at: datetime | None, fields: dict[str, Any]) -> Entry:
        fields["at"], fields["stored_at"] = at or timezone.now(), self._now
        fields["session_key"], fields["person"], fields["pool"] = place.session_key, place.person, place.pool
        fields["private"] = place.private
        return Entry(place, capture.bare_draft(fields), undated=not at)

    def _flush(self) -> None:
        entries, self._entries, self._chars = self._entries, [], 0
        if not entries:
            return
        try:
            result = Batch(entries).store(dry_run=self.dry_run)
        except IntegrityError:  # On PostgreSQL, a gateway may store one of them between the look-up and the write.
            result = Batch(entries).store(dry_run=self.dry_run)
        report, self._now = self.report, timezone.now()
        report.repeats += result.repeats
        report.updated += len(result.updates)
        report.moved += len(result.moves)
        report.left_out += result.left_out
        report.agents |= {entry.place.agent for entry in entries}
        messages = [entry for entry in result.new if entry.draft.type in MESSAGE_TYPES.values()]
        report.messages += len(messages)
        report.notes += len(result.new) - len(messages)
        report.undated += sum(entry.undated for entry in messages)
        report.without_person += sum(e.place.private and not (e.place.person or e.restored) for e in messages)
        self.sample += result.new[: 8 - len(self.sample)]
        self.progress(self._share())


def _digest(*parts: object) -> str:
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=12).hexdigest()
