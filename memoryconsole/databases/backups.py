"""Whole stores in and out. A backup is always a SQLite file, and restores onto either database."""

import sqlite3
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
from django.utils import timezone

from memoryconsole import databases
from memoryconsole.access.withdrawals import Withdrawals
from memoryconsole.databases import scratch, sqlite, transfer
from memoryconsole.models import ApiKey, SignInLink
from policies.models import Agent
from recall.erasure import carry


class Unfit(Exception):
    """Says why a file or a store cannot be used."""


def back_up(file: Path) -> None:
    """Write the store as it stands at one moment. The file appears whole or not at all."""
    live = connections["default"]
    with scratch.file_in(file.parent) as partial:
        if live.vendor == "sqlite":
            sqlite.copy_file(live.settings_dict["NAME"], partial)
            if not sqlite.is_sound(partial):
                raise Unfit(f"the store is damaged, so no backup was written. {sqlite.REPAIR}")
        with _as_default(partial) as copy:
            if live.vendor != "sqlite":
                transfer.copy(live)
            Session.objects.all().delete()  # Whoever reads a backup must not find a signed-in browser's cookie in it.
            SignInLink.objects.update(expires_at=timezone.now())  # Or a restore would make a used one work again.
            copy.cursor().execute("PRAGMA journal_mode=DELETE")
        partial.replace(file)


def is_empty() -> bool:
    return not (Agent.objects.exists() or ApiKey.objects.exists() or User.objects.count() > 1)


def restore(file: Path, *, replace: bool) -> None:
    """Make the store what the file holds, less what was erased or withdrawn here. A failure changes nothing."""
    with closing(databases.current().Lock("schema")) as schema, stopped(databases.current()):
        schema.take(wait=True)  # No server starts meanwhile.
        if not (replace or is_empty()):
            raise Unfit("this store is not empty. Add --replace to discard all that it holds")
        _check(file)
        withdrawals, erasures = Withdrawals.read(), carry.read()
        with scratch.file_in(settings.DATA_DIR) as partial:
            sqlite.copy_file(file, partial)
            with _as_default(partial) as source:
                withdrawals.apply()
                carry.apply(erasures)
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
    except sqlite3.DatabaseError as error:
        raise Unfit(f"{file} is damaged, or is not a backup ({error}). For an export, use `import`") from None
    if not sqlite.is_sound(file):
        raise Unfit(f"{file} is damaged")
    if applied - MigrationLoader(None).disk_migrations.keys():
        raise Unfit(f"{file} was written by a newer version. Upgrade Memory Console first")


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
