"""Search on SQLite: FTS5 finds keywords, and a catalogue in memory finds everything else.

Every write to the passages leaves a row in a log, by which each process keeps its catalogues up to date.
"""

import random
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Concat

from policies.models import Agent
from policies.prepared import driver
from recall.models import Observation, Passage
from recall.search import embedding
from recall.search.arrays import distinct
from recall.search.backends import Postings
from recall.search.backends.catalogue import COLUMNS, Catalogue, View
from recall.store import write_lock
from recall.store.passages import Row
from recall.store.scope import Scope

NEWEST = 1000  # How many of a common term's passages go to the ranker.
LOG_ROWS = 20_000  # A catalogue that falls further behind than this is read afresh.
MERGE_PAGES = 500
LARGE = 20_000  # An agent with this many passages is read when the server starts.


def _indexed(row: str) -> str:
    """A passage's terms, each led by its agent, so that no agent pays for another's."""
    return f"{row}.agent || '_' || replace({row}.terms, ' ', ' ' || {row}.agent || '_')"


_LOG = "INSERT INTO recall_passage_log (agent, first, last, nonce)"
_SCHEMA = [
    """CREATE VIRTUAL TABLE recall_passage_fts
       USING fts5(terms, content='', columnsize=0, detail=none, tokenize="ascii tokenchars '_'")""",
    # The nonce tells a row from one that had the same id and was rolled back.
    "CREATE TABLE recall_passage_log (id INTEGER PRIMARY KEY AUTOINCREMENT, agent, first, last, nonce)",
    "CREATE INDEX recall_passage_log_agent ON recall_passage_log (agent)",
    f"""CREATE TRIGGER recall_passage_deleted AFTER DELETE ON recall_passage BEGIN
        INSERT INTO recall_passage_fts (recall_passage_fts, rowid, terms) VALUES ('delete', old.id, {_indexed("old")});
        {_LOG} VALUES (old.agent, old.id, old.id, random());
        END""",
]


def install(cursor: Any) -> None:
    for statement in _SCHEMA:
        cursor.execute(statement)


def insert(rows: list[Row]) -> None:
    with transaction.atomic(savepoint=False), connection.wrap_database_errors:
        db = driver()
        db.executemany(f"INSERT INTO recall_passage ({', '.join(Row._fields)}) VALUES ({_marks(Row._fields)})", rows)
        [last] = db.execute("SELECT last_insert_rowid()").fetchone()
        first = last - len(rows) + 1
        new = f"SELECT id, {_indexed('p')} FROM recall_passage p WHERE id >= ?"
        db.execute(f"INSERT INTO recall_passage_fts (rowid, terms) {new}", [first])
        db.executemany(
            f"{_LOG} VALUES (?, ?, ?, random())", [(agent, first, last) for agent in {r.agent for r in rows}]
        )
        _trim_log(db)


def save_vectors(ids: list[int], vectors: np.ndarray, model: int) -> None:
    with write_lock.sole_writer(), transaction.atomic(), connection.wrap_database_errors:
        db = driver()
        rows = [(model, vector.tobytes(), pk) for pk, vector in zip(ids, embedding.quantise(vectors), strict=True)]
        db.executemany("UPDATE recall_passage SET model = ?, vector = ? WHERE id = ?", rows)
        db.executemany(f"{_LOG} SELECT agent, id, id, random() FROM recall_passage WHERE id = ?", zip(ids))
        _trim_log(db)


def _trim_log(db: sqlite3.Connection) -> None:
    """Now and then. Each agent's last old row stays, so that a quiet agent's catalogue still finds its place."""
    if random.random() < 0.002:
        [last] = db.execute("SELECT coalesce(max(id), 0) FROM recall_passage_log").fetchone()
        kept = "SELECT max(id) FROM recall_passage_log WHERE id < ?1 GROUP BY agent"
        db.execute(f"DELETE FROM recall_passage_log WHERE id < ?1 AND id NOT IN ({kept})", [last - LOG_ROWS])


class _Mirror:
    """Keeps one agent's catalogue in step with the database."""

    def __init__(self, agent: int) -> None:
        self.agent, self.lock = agent, threading.Lock()
        self.catalogue = Catalogue(0)
        self.model = (0, 0)
        self.seen: tuple[int, ...] = ()  # The last row of the log that has been applied.
        self.policy: Any = None
        self.shelves_checked = 0

    def update(self, db: sqlite3.Connection) -> None:
        model = (embedding.model_code(), embedding.dimensions())
        log = "SELECT id, first, last, nonce FROM recall_passage_log WHERE agent = ?"
        changes = (
            db.execute(f"{log} AND id >= ? ORDER BY id", [self.agent, self.seen[0]]).fetchall() if self.seen else []
        )
        current = model == self.model and changes and changes[0] == self.seen
        self.seen = ()  # If anything below fails, the next search starts afresh.
        if current:
            for first, last in _merged([change[1:3] for change in changes[1:]]):
                self._read(db, first, last)
            self.seen = changes[-1]
        else:
            newest = db.execute(f"{log} ORDER BY id DESC LIMIT 1", [self.agent]).fetchone()
            [count] = db.execute("SELECT count(*) FROM recall_passage WHERE agent = ?", [self.agent]).fetchone()
            self.catalogue, self.model, self.shelves_checked = Catalogue(model[1], count), model, 0
            self._read(db, 0, 2**62)
            self.seen = newest or ()
        self._mark_denied(db)

    def _read(self, db: sqlite3.Connection, first: int, last: int) -> None:
        catalogue = self.catalogue
        start, stop = np.searchsorted(catalogue.ids[: catalogue.count], [first, last + 1])
        gone = np.ones(stop - start, bool)
        found = db.execute(
            f"SELECT {', '.join(COLUMNS)}, iif(model = ? AND length(vector) = ?, vector, NULL) FROM recall_passage "
            "WHERE agent = ? AND id BETWEEN ? AND ? ORDER BY id",
            [*self.model, self.agent, first, last],
        )
        while rows := found.fetchmany(10_000):
            *numbers, blobs = zip(*rows, strict=True)
            table = np.array(numbers, np.int64).T
            gone[catalogue.find(table[:, 0]) - start] = False
            if (new := table[:, 0] > (catalogue.ids[catalogue.count - 1] if catalogue.count else 0)).any():
                catalogue.append(table[new])
            if embedded := [number for number, blob in enumerate(blobs) if blob]:
                vectors = np.frombuffer(b"".join(filter(None, blobs)), np.int8).reshape(len(embedded), -1)
                catalogue.set_vectors(catalogue.find(table[embedded, 0]), vectors)
        if gone.any():
            catalogue.drop(start + np.flatnonzero(gone))

    def _mark_denied(self, db: sqlite3.Connection) -> None:
        """Chats are denied by the policy alone, so a shelf is checked when it is new and when the policy changes."""
        policy = db.execute("SELECT version, policy_digest FROM policies_agent WHERE id = ?", [self.agent]).fetchone()
        count = len(self.catalogue.members)
        shelves = self.catalogue.shelves[self.shelves_checked if policy == self.policy else 0 : count]
        if len(shelves):
            denied = db.execute(
                "SELECT s.id FROM json_each(?) CROSS JOIN recall_session s ON s.id = value "
                "CROSS JOIN policies_chat c ON c.id = s.chat_id WHERE c.denied",
                [str(shelves["session"].tolist())],
            )
            shelves["denied"] = np.isin(shelves["session"], [session for [session] in denied])
        self.policy, self.shelves_checked = policy, count


_mirrors: dict[int, _Mirror] = {}


def read(scope: Scope) -> View:
    agent = scope.agent_id or 0
    mirror = _mirrors.get(agent) or _mirrors.setdefault(agent, _Mirror(agent))
    with mirror.lock, connection.wrap_database_errors:
        mirror.update(driver())
        return View(mirror.catalogue, scope, _postings)


def _postings(view: View, terms: Sequence[str]) -> list[Postings]:
    with connection.wrap_database_errors:
        db = driver()
        lists = [_holders(db, view, term) for term in terms]
    if view.listed:
        lists = [_both(*sorted((view.places, places), key=len)) for places in lists]
    # A common term gives its newest passages, and those older ones that a rarer term brings in anyway.
    rare = [places for places in lists if 0 < len(places) <= NEWEST]
    common = sorted((places for places in lists if len(places) > NEWEST), key=len)
    if len(common) > 1:
        rare.append(_both(common[0][-20 * NEWEST :], common[1])[-NEWEST:])
    others = distinct(np.concatenate(rare)) if rare and common else np.empty(0, np.int32)
    found = []
    for places in lists:
        kept = places[-NEWEST:]
        if len(places) > NEWEST:
            kept = np.concatenate([_both(others[others < kept[0]], places), kept])
        seen = kept.astype(np.int64) if view.listed else view.visible(kept.astype(np.int64))
        found.append(Postings(seen, len(places) * len(seen) / max(len(kept), 1)))
    return found


def _both(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    return few[many.take(many.searchsorted(few), mode="clip") == few]


def _holders(db: sqlite3.Connection, view: View, term: str) -> np.ndarray:
    """The places of the agent's passages that hold a term, in order. A long list is kept, and only its new end read."""
    catalogue, newest = view.catalogue, int(view.catalogue.ids[view.count - 1])
    after, known = catalogue.holders.get(hash(term), (0, np.empty(0, np.int32)))
    if after >= newest:
        return known[: known.searchsorted(np.int32(view.count))]
    matches = "SELECT group_concat(rowid) FROM recall_passage_fts(?) WHERE rowid > ? AND rowid <= ?"
    [ids] = db.execute(matches, [f'"{view.scope.agent_id}_{term}"', after, newest]).fetchone()
    if ids:
        known = np.concatenate([known, catalogue.find(np.fromstring(ids, np.int64, sep=",")).astype(np.int32)])
    if len(known) > NEWEST // 8:
        catalogue.holders[hash(term)] = newest, known
    return known


def holding(observations: QuerySet[Observation], term: str) -> QuerySet[Observation]:
    expression = " OR ".join(f'"{agent}_{term}"' for agent in [0, *Agent.objects.values_list("pk", flat=True)])
    matches = "SELECT rowid FROM recall_passage_fts WHERE recall_passage_fts MATCH %s"
    with connection.cursor() as cursor:
        cursor.execute(f"{matches} LIMIT 1 OFFSET {LARGE}", [expression])
        common = cursor.fetchone()
    if common:  # Reading rows until a page is full is then quicker than listing every match.
        spaced = Passage.objects.alias(spaced=Concat(Value(" "), "terms", Value(" "), output_field=TextField()))
        return observations.filter(Exists(spaced.filter(observation=OuterRef("pk"), spaced__contains=f" {term} ")))
    return observations.filter(
        pk__in=Passage.objects.filter(pk__in=RawSQL(matches, [expression])).values("observation")
    )


def warm() -> None:
    db, large = driver(), "SELECT agent FROM recall_passage GROUP BY agent HAVING count(*) >= ?"
    for [agent] in db.execute(large, [LARGE]).fetchall():
        view = read(Scope(agent, all_private=True))
        if view.size >= LARGE:  # The commonest terms have the longest lists to read.
            some = str(view.catalogue.ids[view.sample(5000)].tolist())
            rows = db.execute("SELECT terms FROM json_each(?) CROSS JOIN recall_passage p ON p.id = value", [some])
            for term, _ in Counter(term for [terms] in rows for term in terms.split()).most_common(2000):
                _holders(db, view, term)


def purge() -> None:
    """FTS5 keeps a deleted word until all its segments are merged. Others write between the steps of that."""
    db, pages = driver(), -MERGE_PAGES  # A negative number starts a merge of everything, and a positive one goes on.
    with connection.wrap_database_errors:
        while True:
            before, start = db.total_changes, time.monotonic()
            db.execute("INSERT INTO recall_passage_fts (recall_passage_fts, rank) VALUES ('merge', ?)", [pages])
            if db.total_changes - before < 2:
                break
            pages = MERGE_PAGES
            time.sleep(min(time.monotonic() - start, 0.1))
    for agent in list(_mirrors):
        read(Scope(agent))


def reset() -> None:
    _mirrors.clear()


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def _merged(ranges: list[tuple[int, int]]) -> list[list[int]]:
    merged: list[list[int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 8:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged
