"""Copies every table from one kind of database to the other, with its ids, and rebuilds the search index."""

import json
from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connections, transaction
from django.db.models import JSONField, Model
from tqdm import tqdm

from memoryconsole import databases
from policies.batches import batches
from recall.search.backends import backend

BATCH = 2000


def copy(source: Any) -> None:
    """Replace all that the default database holds with what `source` holds, in one transaction."""
    target = connections["default"]
    connections["source"] = source
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    with databases.of(source).snapshot(source), transaction.atomic(), databases.of(target).loading():
        target.ops.execute_sql_flush(target.ops.sql_flush(no_style(), [model._meta.db_table for model in models]))
        total = sum(model._base_manager.using("source").count() for model in models)
        with tqdm(total=total, unit=" rows", disable=None, leave=False) as progress:
            for model in models:
                for count in _copy_table(model, target):
                    progress.update(count)
        backend().adopt()
        # The id of something erased is never given out again.
        tables = {model._meta.db_table for model in models}
        last_ids = databases.of(source).last_ids(source)
        databases.of(target).continue_from({table: last_ids[table] for table in tables & last_ids.keys()})


def _copy_table(model: type[Model], target: Any) -> Iterator[int]:
    fields = model._meta.concrete_fields
    columns = ", ".join(target.ops.quote_name(str(field.column)) for field in fields)
    statement = f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    for batch in _batches(model, [field.attname for field in fields]):
        rows = [[_prepared(field, value, target) for field, value in zip(fields, row, strict=True)] for row in batch]
        with target.cursor() as cursor:
            cursor.executemany(statement, rows)
        yield len(rows)


def _prepared(field: Any, value: Any, target: Any) -> Any:
    """The value for the target, less the NUL character, which SQLite stores and PostgreSQL cannot."""
    if isinstance(value, str):
        value = value.replace("\x00", "")
    elif isinstance(field, JSONField) and "\\u0000" in (text := json.dumps(value)):
        value = json.loads("\\\\".join(part.replace("\\u0000", "") for part in text.split("\\\\")))
    return field.get_db_prep_save(value, target)


def _batches(model: type[Model], names: list[str]) -> Iterator[list[Any]]:
    rows = model._base_manager.using("source").order_by("pk").values_list(*names).iterator(BATCH)
    return batches(rows, BATCH)
