"""Whole stores in and out. A backup is always a SQLite file, and restores onto either database."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection, connections
from django.db.migrations.loader import MigrationLoader
from django.db.utils import ConnectionHandler

from memoryconsole import databases
from memoryconsole.databases import sqlite, transfer
from memoryconsole.models import ApiKey
from policies.models import Agent


class Unfit(Exception):
    """Says why a file or a store cannot be used."""


def back_up(file: Path) -> None:
    """Write the store as it stands at one moment. The file appears whole or not at all."""
    live = connections["default"]
    with _scratch(file.parent) as partial:
        if live.vendor == "sqlite":
            sqlite.copy_file(live.settings_dict["NAME"], partial)
        with _as_default(partial) as copy:
            if live.vendor != "sqlite":
                transfer.copy(live)
            Session.objects.all().delete()  # Whoever reads a backup must not find a signed-in browser's cookie in it.
            copy.cursor().execute("PRAGMA journal_mode=DELETE")
        partial.replace(file)


def restore(file: Path, *, replace: bool) -> None:
    """Make the store what the file holds. If that fails, the store stays as it was."""
    with closing(databases.current().Lock("schema")) as schema, stopped(databases.current()):
        schema.take(wait=True)  # No server starts meanwhile.
        if not replace and (Agent.objects.exists() or ApiKey.objects.exists() or User.objects.count() > 1):
            raise Unfit("this store is not empty. Add --replace to discard all that it holds")
        _check(file)
        with _scratch(settings.DATA_DIR) as partial:
            sqlite.copy_file(file, partial)
            with _as_default(partial) as source:
                pass  # That brought an older version's file up to date.
            if connection.vendor == "sqlite":
                sqlite.copy_file(partial, connection.settings_dict["NAME"])
                sqlite.finish()
            else:
                with closing(source):
                    transfer.copy(source)


@contextmanager
def stopped(database: Any) -> Iterator[None]:
    with closing(database.Lock("jobs")) as jobs:
        if not jobs.take():
            raise Unfit("a server is running on this store. Stop it first")
        yield


def _check(file: Path) -> None:
    if not file.is_file():
        raise Unfit(f"there is no file {file}")
    try:
        with closing(sqlite3.connect(file)) as db:
            applied = set(db.execute("SELECT app, name FROM django_migrations WHERE app != 'admin'"))  # It has left.
            db.execute("SELECT 1 FROM recall_observation LIMIT 1")
            sound = db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        raise Unfit(f"{file} is damaged, or is not a backup ({error}). For an export, use `import`") from None
    if not sound:
        raise Unfit(f"{file} is damaged")
    if applied - MigrationLoader(None).disk_migrations.keys():
        raise Unfit(f"{file} was written by a newer version. Upgrade Memory Console first")


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="memoryconsole-partial-", dir=folder))
    try:
        yield scratch / "copy.sqlite3"
    finally:
        shutil.rmtree(scratch)


@contextmanager
def _as_default(file: Path) -> Iterator[Any]:
    """Make a migrated SQLite file the database for a while: migrations and the index know only the default one."""
    live = connections["default"]
    connections["default"] = other = ConnectionHandler({"default": settings.SQLITE | {"NAME": file}})["default"]
    try:
        call_command("migrate", verbosity=0, skip_checks=True)
        yield other
    finally:
        other.close()
        connections["default"] = live
