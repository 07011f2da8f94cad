"""Engram's export, brought in with a key: every row goes where a save with that key would have put it."""

from functools import cache
from typing import Any

from django.db.models import Q

from recall.engram import Holder, changes, sessions
from recall.models import SHARED, Observation
from recall.transfer.importers import engram
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.records import LeftOut, Note, Options, Records
from recall.transfer.importers.run import Import


class KeyImport(Import):
    def __init__(self, holder: Holder) -> None:
        super().__init__(Options(agent=holder.agent))
        self.holder, self.writer = holder, cache(holder.writer)
        vouched = Observation.objects.filter(Q(trusted=True) | Q(pool=SHARED), agent__name=holder.agent)
        self.read_only = set(vouched.values_list("key", flat=True))

    def bring_in(self, export: dict[str, Any]) -> dict[str, int]:
        """Import a parsed export, and count what is new as Engram does."""
        changes.check_stores(self.holder.caller)
        before = sessions.own(self.holder).count()
        records = list(self._not_here(list(engram.read(export))))
        counts = {}
        for row in ("observation", "prompt", "session"):
            added = self.report.messages + self.report.notes
            self.records(each for each in records if each[0].startswith(row))
            counts[f"{row}s_imported"] = self.report.messages + self.report.notes - added
        return counts | {"sessions_imported": sessions.own(self.holder).count() - before}

    def _not_here(self, records: list[tuple[str, Any]]) -> Records:
        """Leaves out the rows of this console's own export that it still holds, shared notes among them."""
        here = self.holder.caller.reach.observations()
        names = [note.external_id for _, note in records if isinstance(note, Note)]
        ids = [int(name) for name in names if name.isdecimal() and len(name) < 18]
        known = {(str(pk), memory.content) for pk, memory in here.only("content").in_bulk(ids).items()}
        summaries = set(here.filter(sessions.SUMMARIES).values_list("session_key", "content"))
        for place, note in records:
            if isinstance(note, Note) and (
                (note.external_id, note.content) in known or (note.session_id, note.content) in summaries
            ):
                self.report.repeats += 1
            else:
                yield place, note

    def _note(self, note: Note) -> Entry | LeftOut:
        entry = super()._note(note)
        if isinstance(entry, Entry) and entry.draft.key in self.read_only:
            entry.updates = False  # No key changes what an operator has shared or trusted.
        return entry

    def _place_of(self, note: Note) -> Place | LeftOut:
        caller = self.writer(note.session_id, note.topic_key if note.key_in_topic else "")
        try:
            changes.check_stores(caller, note.type)
        except changes.NotStored:
            return LeftOut.DENIED
        note.topic_key = changes.own_name(self.holder, caller, note.topic_key)
        note.identity = changes.own_name(self.holder, caller, note.identity)
        return Place.of(self.holder.agent, caller.address.session_key, caller.chat)
