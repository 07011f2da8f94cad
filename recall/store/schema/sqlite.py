"""On SQLite, triggers keep an FTS5 index of the passages' terms, and a log of changes that readers follow."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from django.db import connection, connections, transaction
from django.db.models import Exists, OuterRef, Q, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Concat

from policies.models import Agent
from policies.prepared import fetch, insert
from recall.models import Passage
from recall.store.passages import Trait
from recall.store.schema import Embedded

# Room for a vector, its model and its label. A row that grew later would split its page and leave it part empty.
UNEMBEDDED = bytes(384 + 12)
COMMON = 20_000  # A term with more matches than this is quicker to look for in the rows than to list.


def _indexed(row: str) -> str:
    """A passage's id and terms. Each term is led by its agent, so that no agent pays for another's."""
    return f"{row}.id, {row}.agent || '_' || replace({row}.terms, ' ', ' ' || {row}.agent || '_')"


def _logged(row: str) -> str:
    """The nonce tells a row of the log from one that had the same id and was rolled back."""
    return f"INSERT INTO {_LOG} VALUES ({row}.agent, {row}.id, {row}.id, random());"


_LOG = "recall_passage_log (agent, first, last, nonce)"
_ADD = "INSERT INTO recall_passage_fts (rowid, terms)"
_REMOVE = "INSERT INTO recall_passage_fts (recall_passage_fts, rowid, terms)"
_TRIGGERS = {
    name: f"CREATE TRIGGER {name} AFTER {event} ON recall_passage BEGIN {steps} END"
    for name, event, steps in [
        ("recall_passage_added", "INSERT", f"{_ADD} VALUES ({_indexed('new')}); {_logged('new')}"),
        ("recall_passage_embedded", "UPDATE OF vector", _logged("new")),
        ("recall_passage_deleted", "DELETE", f"{_REMOVE} VALUES ('delete', {_indexed('old')}); {_logged('old')}"),
    ]
}


def install_triggers(using: str, **signal: Any) -> None:
    """Runs after migrations, since Django alters a table by building it anew, which drops its triggers."""
    database = connections[using]
    if database.vendor != "sqlite" or "recall_passage_fts" not in database.introspection.table_names():
        return
    with database.cursor() as cursor:
        cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'recall_passage'")
        if (found := dict(cursor.fetchall())) == _TRIGGERS:
            return
        with transaction.atomic(using):
            if not found:  # Passages may have come and gone since, unknown to the index.
                cursor.execute("INSERT INTO recall_passage_fts (recall_passage_fts) VALUES ('delete-all')")
                cursor.execute(f"{_ADD} SELECT {_indexed('p')} FROM recall_passage p")
                cursor.execute("UPDATE recall_passage_log SET nonce = random()")
            for statement in [*(f"DROP TRIGGER {name}" for name in found), *_TRIGGERS.values()]:
                cursor.execute(statement)


def set_muted(observation_ids: Sequence[int], muted: bool) -> None:
    """By copies, because a reader of the log takes a passage's traits for fixed."""
    old = list(Passage.objects.filter(observation__in=observation_ids).order_by("pk"))
    Passage.objects.filter(observation__in=observation_ids).delete()
    for passage in old:
        passage.traits = passage.traits & ~Trait.MUTED | Trait.MUTED * muted
    insert(old)


def save(embedded: Embedded) -> None:
    ids, model, vectors, _, labels = embedded
    rows = zip([model] * len(ids), map(bytes, vectors), labels.tolist(), ids, strict=True)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.executemany("UPDATE recall_passage SET model = %s, vector = %s, label = %s WHERE id = %s", list(rows))


def holding(terms: Collection[str]) -> dict[str, Q]:
    if not terms:
        return {}
    agents = [0, *Agent.objects.values_list("pk", flat=True)]
    spelled = {term: " OR ".join(f'"{agent}_{term}"' for agent in agents) for term in terms}
    matches = "SELECT rowid FROM recall_passage_fts WHERE recall_passage_fts MATCH"
    counted = f"SELECT key FROM json_each(%s) WHERE ({matches} value LIMIT 1 OFFSET {COMMON}) IS NOT NULL"
    common = {term for (term,) in fetch(counted, [json.dumps(spelled)])}
    spaced = Passage.objects.alias(spaced=Concat(Value(" "), "terms", Value(" "), output_field=TextField()))
    listed = f"SELECT observation_id FROM recall_passage WHERE id IN ({matches} %s)"
    return {
        term: Q(Exists(spaced.filter(observation=OuterRef("pk"), spaced__contains=f" {term} ")))
        if term in common
        else Q(pk__in=RawSQL(listed, [expression]))
        for term, expression in spelled.items()
    }
