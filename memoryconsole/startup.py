"""What every command does first."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection

from memoryconsole import databases
from memoryconsole.commands import Refusal
from memoryconsole.databases import scratch, sqlite
from memoryconsole.serving import outages


@contextmanager
def prepared(*, restoring: bool = False) -> Iterator[None]:
    """Load the settings and bring the database up to date. What an operator can mend ends as a Refusal."""
    os.umask(0o077)
    try:
        django.setup()
        _migrate(restoring)
        scratch.remove_abandoned()
        with closing(connection):
            yield
    except ImproperlyConfigured as problem:
        raise Refusal(problem) from None
    except Exception as error:
        if cause := outages.cause_of(error):
            raise Refusal(cause) from None
        raise


def _check_sqlite(restoring: bool) -> None:
    if sqlite3.sqlite_version_info < sqlite.OLDEST:
        raise Refusal(
            f"this Python has SQLite {sqlite3.sqlite_version}, and {'.'.join(map(str, sqlite.OLDEST))} or later is "
            "needed. Install a newer Python, for example with `uv python install`"
        )
    # SQLite takes an empty file for a new database.
    file = connection.settings_dict["NAME"]
    if file.exists() and file.stat().st_size < 512 and not restoring:
        raise Refusal(f"{file} is empty, so its store is lost. `restore` a backup, or delete the file to start anew")


def _migrate(restoring: bool) -> None:
    database = databases.current()
    try:
        with closing(database.Lock("schema")) as lock:
            lock.take(wait=True)
            if database is sqlite:
                _check_sqlite(restoring)
            call_command("migrate", verbosity=0, skip_checks=True)
            settings.SECRET_KEY = settings.ENV.SECRET_KEY or database.shared_secret(settings.SECRET_KEY)
    except DatabaseError as error:
        said = str(error).strip().partition("\n")[0]
        if connection.vendor == "sqlite":
            name = connection.settings_dict["NAME"]
            fix = "Check MEMORYCONSOLE_DATA_DIR and its disk. If it is damaged, move it away and `restore` a backup"
            raise Refusal(f"{name} cannot be used ({said}). {fix}") from None
        raise Refusal(
            f"the database at MEMORYCONSOLE_DATABASE_URL cannot be used ({said}). Check that PostgreSQL is running, "
            "that the database exists and belongs to this user, and that CREATE EXTENSION vector has been run in it"
        ) from None
