"""The working copy of a backup or a restore. No erasure reaches it, so it must not outlive a killed command."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from memoryconsole.databases.sqlite import Lock

_PREFIX = "memoryconsole-partial-"


@contextmanager
def file_in(parent: Path) -> Iterator[Path]:
    folder = parent / f"{_PREFIX}{secrets.token_hex(4)}"
    with closing(Lock("copy")) as lock:
        lock.take(wait=True)
        try:
            if parent != settings.DATA_DIR:
                with suppress(OSError):  # The store's own disk may be full, which is a good time for a backup.
                    (settings.DATA_DIR / folder.name).write_bytes(bytes(folder))
            folder.mkdir(mode=0o700)
            yield folder / "copy.sqlite3"
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _remove_all()


def remove_abandoned() -> None:
    if any(settings.DATA_DIR.glob(f"{_PREFIX}*")):
        with closing(Lock("copy")) as lock:
            if lock.take():
                _remove_all()


def _remove_all() -> None:
    """The data folder holds each copy itself, or a file of the same name that says where it is."""
    for entry in settings.DATA_DIR.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is tried again.
            folder = entry if entry.is_dir() else Path(os.fsdecode(entry.read_bytes()))
            if folder.name == entry.name and folder.exists():
                shutil.rmtree(folder)
            entry.unlink(missing_ok=True)
