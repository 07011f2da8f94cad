"""Tells a full disk, or a lost or damaged database, from a fault in the code, and answers them with a 503."""

import errno
import logging
import sqlite3
import time

from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from memoryconsole import databases
from memoryconsole.databases import sqlite
from memoryconsole.serving import limits

log = logging.getLogger(__name__)

FULL = "storage: the disk is full. Free some space; nothing that was stored is lost"
BUSY = "database: too busy just now. Try again"
LOST = "database: it cannot be reached just now. Try again"
DAMAGED = f"storage: the store is damaged. {sqlite.REPAIR}"
_SQLITE = {
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: "storage: the disk is full or failing, and could not be written to",
    sqlite3.SQLITE_CANTOPEN: "storage: the database file cannot be opened",
    sqlite3.SQLITE_READONLY: "storage: the database file is read-only",
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_LOCKED: BUSY,
}
_POSTGRES = {"53100": FULL, "53": BUSY, "40": BUSY, "55P03": BUSY, "08": LOST, "57": LOST, "58": LOST, "28": LOST}
_last_logged: dict[str, float] = {}


def cause_of(error: BaseException) -> str | None:
    if isinstance(error, OSError):
        return FULL if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else None
    driver = error.__cause__ if isinstance(error, DatabaseError) else error
    if isinstance(driver, sqlite3.Error):
        return _SQLITE.get(getattr(driver, "sqlite_errorcode", 0) & 0xFF)
    if not isinstance(error, OperationalError | InterfaceError):
        return None
    state = getattr(driver, "sqlstate", None) or "08"  # Without a state, the server did not answer.
    return _POSTGRES.get(state) or _POSTGRES.get(state[:2])


def handle(error: BaseException) -> str | None:
    """If this is an outage, drop the connections that it may have broken, and give its cause."""
    if cause := cause_of(error):
        databases.current().recover()
        _report(cause)
    return cause


def look_for_damage() -> None:
    """A bad page would otherwise go unnoticed until somebody needs it."""
    if not databases.current().intact():
        _report(DAMAGED)


def damaged() -> bool:
    """Unlike an outage, damage does not pass."""
    return DAMAGED in _last_logged


def _report(cause: str) -> None:
    if time.monotonic() > _last_logged.get(cause, 0):
        _last_logged[cause] = time.monotonic() + 10
        log.error("%s", cause)


class Middleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return answer(request, error)


def answer(request: HttpRequest, error: Exception) -> HttpResponse | None:
    cause = handle(error)
    return limits.refusal(503, cause, retry_after=2, accept=request.headers.get("Accept", "")) if cause else None
