"""Engram's export, brought in with a key: every row goes where a save with that key would have put it."""

from collections import Counter
from functools import cache
from typing import Any

from django.db.models import Max, Q

from policies.batches import batches
from recall.engram import Holder, changes, sessions
from recall.models import MESSAGE_TYPES, SHARED, Observation
from recall.transfer.importers import engram
from recall.transfer.importers.batch import Batch
from recall.transfer.importers.entries import Entry, Place
from recall.transfer.importers.records import LeftOut, Note, Options, Problem, Records, Unreadable
from recall.transfer.importers.run import BATCH, Import


class KeyImport(Import):
    def __init__(self, holder: Holder) -> None:
        super().__init__(Options(agent=holder.agent))
        self.holder, self.writer = holder, cache(holder.writer)
        self.new: Counter[str] = Counter()
        vouched = Observation.objects.filter(Q(trusted=True) | Q(pool=SHARED), agent__name=holder.agent)
        self.read_only = set(vouched.values_list("key", flat=True))

    def bring_in(self, export: dict[str, Any]) -> dict[str, int]:
        """Import an export in one pass, and count what is new as Engram does."""
        changes.check_stores(self.holder.caller)
        before = sessions.own(self.holder).count()
        self.records(self._not_here(_up_to_a_break(export)))
        return {
            "observations_imported": self.new["observation"],
            "prompts_imported": self.new[MESSAGE_TYPES["user"]],
            "sessions_imported": sessions.own(self.holder).count() - before,
        }

    def _not_here(self, records: Records) -> Records:
        """Leaves out the rows of this console's own export that it still holds, shared notes among them."""
        last = Observation.objects.aggregate(last=Max("pk"))["last"] or 0
        here = self.holder.caller.reach.observations(few=True).filter(pk__lte=last)
        summaries = set(
            self.holder.caller.reach.observations().filter(sessions.SUMMARIES).values_list("session_key", "content")
        )
        for batch in batches(records, BATCH):
            names = [note.external_id for _, note in batch if isinstance(note, Note)]
            ids = [int(name) for name in names if name.isdecimal() and len(name) < 18]
            known = {(str(pk), content) for pk, content in here.filter(pk__in=ids).values_list("pk", "content")}
            for place, note in batch:
                if isinstance(note, Note) and (
                    (note.external_id, note.content) in known or (note.session_id, note.content) in summaries
                ):
                    self.report.add(self.holder.agent, "repeats")
                else:
                    yield place, note

    def _count(self, batch: Batch) -> None:
        super()._count(batch)
        for draft in (entry.draft for entry in batch.new):
            apart = not draft.title and draft.type in (MESSAGE_TYPES["user"], sessions.SUMMARY)
            self.new[draft.type if apart else "observation"] += 1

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


def _up_to_a_break(export: dict[str, Any]) -> Records:
    """The break comes as a record, so that the rows in its batch are still stored."""
    try:
        yield from engram.read(export)
    except Unreadable as refusal:
        yield "body", Problem(str(refusal))
