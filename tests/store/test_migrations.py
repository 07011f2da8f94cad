"""Migrations depend on no code that may change, and cannot lose the word index."""

import ast
import hashlib
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader

from policies.prepared import fetch
from recall.models import Observation, Passage

ROOT = Path(__file__).parents[2]
APPS = ("memoryconsole", "policies", "recall")
RELEASED = {
    "memoryconsole/migrations/0001_initial.py": "323d2f21a1c0192a",
    "policies/migrations/0001_initial.py": "a33ba07a0514a913",
    "recall/migrations/0001_initial.py": "7dede44a20d036c7",
    "recall/migrations/0002_search_index.py": "8843d7a9785c2936",
}


def test_released_migrations_are_unchanged():
    assert {name: hashlib.sha256((ROOT / name).read_bytes()).hexdigest()[:16] for name in RELEASED} == RELEASED


def test_no_migration_that_runs_imports_the_project():
    for key, migration in MigrationLoader(None).graph.nodes.items():
        if key[0] in APPS:
            tree = ast.parse((ROOT / f"{migration.__module__.replace('.', '/')}.py").read_text())
            names = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
            names += [each.name for node in ast.walk(tree) if isinstance(node, ast.Import) for each in node.names]
            assert not [name for name in names if name is None or name.partition(".")[0] in APPS], key


@pytest.mark.sqlite_only
def test_rebuilding_the_table_of_passages_loses_neither_triggers_nor_words(transactional_db, api):
    def indexed(word):
        return len(fetch("SELECT rowid FROM recall_passage_fts(%s)", [f'"{agent}_{word}"']))

    heron, walrus = api.tell("A heron"), api.tell("A walrus")
    agent, field = Observation.objects.get(pk=heron).agent_id, models.IntegerField(default=0)
    field.set_attributes_from_name("added")
    with connection.schema_editor() as editor:
        editor.add_field(Passage, field)
    with connection.schema_editor() as editor:
        editor.remove_field(Passage, field)
    assert fetch("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'recall_passage'") == []
    Observation.objects.filter(pk=walrus).delete()  # As a later migration might.

    call_command("migrate", verbosity=0)
    assert (indexed("heron"), indexed("walrus")) == (1, 0)
    Observation.objects.filter(pk=heron).delete()
    kite = api.tell("A kite")
    assert (indexed("heron"), [hit["id"] for hit in api.search("kite")]) == (0, [kite])
