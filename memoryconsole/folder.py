"""The data folder, which only its owner can read, and the secret that is kept in it."""

import secrets
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

DATABASE = "memory.sqlite3"


def prepare(setting: str) -> tuple[Path, str]:
    """The folder and its secret. Both are made if need be."""
    folder = Path(setting or platformdirs.user_data_dir("memoryconsole")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        secret = _secret(folder / "secret")
    except OSError as error:
        raise ImproperlyConfigured(
            f"MEMORYCONSOLE_DATA_DIR should be a folder that you can write to, but {folder} gave: {error.strerror}"
        ) from None
    with suppress(OSError):  # A mounted volume may belong to somebody else.
        _make_private(folder)
    return folder, secret


def _secret(file: Path) -> str:
    with FileLock(file.with_suffix(".lock"), mode=0o600):
        if not (file.exists() and file.read_text().strip()):
            file.touch(mode=0o600)
            file.write_text(secrets.token_urlsafe(48))
        return file.read_text().strip()


def _make_private(folder: Path) -> None:
    for file in [folder / "secret", *folder.glob(f"{DATABASE}*")]:
        file.chmod(0o600)
    # Somebody who names /tmp or /var/lib does not mean to lock everybody else out of it.
    mode = folder.stat().st_mode
    if mode & 0o077 and not mode & stat.S_ISVTX and not any(child.is_dir() for child in folder.iterdir()):
        folder.chmod(0o700)
