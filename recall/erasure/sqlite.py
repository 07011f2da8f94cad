"""Clears what SQLite keeps of deleted rows, even with `secure_delete`.

The log holds earlier versions of pages. And when rows move between pages, stale copies stay in the unused gap in the
middle of a page. Only VACUUM drops those, and it stops every writer for as long as it takes to copy the whole file.
So the gaps are zeroed in place, while no connection can write. See https://sqlite.org/fileformat2.html#b_tree_pages

This runs as a process of its own, because closing a file drops every lock that the process holds on it.
"""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # By a b-tree page's first byte.
# Any other page starts with a page number, whose first byte is below 2 up to this many pages: 128 GB.
MOST_PAGES = 2 << 24
PAGES_AT_ONCE = 2000


def flush(database: str | Path) -> None:
    subprocess.run([sys.executable, "-I", "-S", __file__, database], check=True)


def _main(path: str) -> None:
    # Writers are held up while a checkpoint waits for readers, so it waits briefly and often.
    with (
        Path(path).open("r+b", buffering=0) as file,
        closing(sqlite3.connect(path, timeout=0.1, isolation_level=None)) as log,
        closing(sqlite3.connect(path, timeout=600, isolation_level=None)) as writer,
    ):
        _empty(log)
        size, count = _pragma(writer, "page_size"), _pragma(writer, "page_count")
        if count >= MOST_PAGES or _pragma(writer, "auto_vacuum"):  # Its pages cannot be told apart by their first byte.
            writer.execute("VACUUM")
        elif stale := _stale_pages(file, size):
            for start in range(0, len(stale), PAGES_AT_ONCE):
                _lock(writer, log)
                locked = time.monotonic()
                _zero(file, size, stale[start : start + PAGES_AT_ONCE])
                # A commit makes every other connection drop its cache, from which it could write the old bytes back.
                writer.execute(f"PRAGMA user_version={_pragma(writer, 'user_version')}")
                writer.execute("COMMIT")
                time.sleep(time.monotonic() - locked)
            os.fsync(file.fileno())
        _empty(log)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _empty(log: sqlite3.Connection) -> None:
    while _pragma(log, "wal_checkpoint(TRUNCATE)"):
        time.sleep(0.1)


def _lock(writer: sqlite3.Connection, log: sqlite3.Connection) -> None:
    """Take the write lock with the whole log copied to the file, so that nothing else can write to the file."""
    while True:
        writer.execute("BEGIN IMMEDIATE")
        for _ in range(20):
            busy, frames, copied = log.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if not busy and frames == copied:
                return
            time.sleep(0.005)
        writer.execute("ROLLBACK")
        time.sleep(0.1)


def _stale_pages(file: BinaryIO, size: int) -> list[int]:
    """Where the pages start whose gap holds something. The first page has only the schema."""
    found, offset, zeros = [], file.seek(size), bytes(size)
    while block := file.read(256 * size):
        for start in range(0, len(block) - size + 1, size):
            low, high = _gap(block, start, size)
            if not block.startswith(zeros[: high - low], start + low):
                found.append(offset + start)
        offset += len(block)
    return found


def _zero(file: BinaryIO, size: int, offsets: list[int]) -> None:
    for offset in offsets:
        file.seek(offset)
        if len(page := file.read(size)) == size:
            low, high = _gap(page, 0, size)
            file.seek(offset + low)
            file.write(bytes(high - low))


def _gap(data: bytes, start: int, size: int) -> tuple[int, int]:
    """From the end of a page's cell pointers to the start of its cells."""
    if header := HEADER_SIZES.get(data[start]):
        low = header + 2 * (data[start + 3] << 8 | data[start + 4])
        high = (data[start + 5] << 8 | data[start + 6]) or 65536
        if low < high <= size:
            return low, high
    return 0, 0


if __name__ == "__main__":
    _main(sys.argv[1])
