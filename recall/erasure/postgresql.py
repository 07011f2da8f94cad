"""Clearing what PostgreSQL keeps of deleted rows: the words in a GIN index, and the planner's samples."""

from django.apps import apps
from django.db import connection

_GIN_INDEXES = """SELECT indexrelid::regclass::text, indisvalid FROM pg_index
    JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_am ON pg_am.oid = relam
    WHERE amname = 'gin' AND indrelid = ANY(%s::regclass[]) ORDER BY indisvalid"""
_SAMPLED_TEXT = """SELECT quote_ident(attname), format_type(atttypid, atttypmod) FROM pg_stats
    JOIN pg_attribute USING (attname) WHERE schemaname = current_schema() AND tablename = %s
    AND attrelid = %s::regclass AND atttypid = ANY('{text,varchar,jsonb,bytea}'::regtype[]) AND attgenerated = ''"""


def size() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_database_size(current_database())")
        return cursor.fetchone()[0]


def clear() -> None:
    if connection.in_atomic_block:
        return
    models = [model for model in apps.get_models() if not model._meta.proxy]
    tables = [model._meta.db_table for model in models]
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM (ANALYZE, INDEX_CLEANUP ON, TRUNCATE false) {', '.join(tables)}")
        # ANALYZE leaves an empty table's samples as they were. Setting a column's type drops them.
        for table in (model._meta.db_table for model in models if not model._base_manager.exists()):
            cursor.execute(_SAMPLED_TEXT, [table, table])
            if changes := [f"ALTER {column} TYPE {kind}" for column, kind in cursor.fetchall()]:
                cursor.execute(f"ALTER TABLE {table} {', '.join(changes)}")
        # A GIN index never drops a word. An invalid one is what a rebuild left when it was cut short.
        cursor.execute(_GIN_INDEXES, [tables])
        for name, valid in cursor.fetchall():
            cursor.execute(f"{'REINDEX' if valid else 'DROP'} INDEX CONCURRENTLY {name}")
