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
from sqlite3 import Connection
from typing import BinaryIO

HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # By a b-tree page's first byte.
# Any other page starts with a page number, whose first byte is below 2 up to this many pages: 128 GB.
MOST_PAGES = 2 << 24
PAGES_AT_ONCE = 2000


def flush(database: str | Path) -> None:
    subprocess.run([sys.executable, "-I", "-S", __file__, database], check=True)


def _main(path: str) -> None:
    with (
        _connect(Path(path).with_name("erasure.lock"), 86_400) as turn,
        Path(path).open("r+b", buffering=0) as file,
        _connect(path, 0.1) as log,  # Writers are held up while a checkpoint waits, so it waits briefly and often.
        _connect(path, 600) as writer,
        _connect(path, 600) as reader,
    ):
        turn.execute("BEGIN EXCLUSIVE")  # Two at once would each wait for the other's reader.
        _empty(log)
        # In such a file, pages cannot be told apart by their first byte.
        if _pragma(writer, "page_count") >= MOST_PAGES or _pragma(writer, "auto_vacuum"):
            writer.execute("VACUUM")
        else:
            _clear_gaps(file, log, writer, reader)
            os.fsync(file.fileno())
        _empty(log)


def _clear_gaps(file: BinaryIO, log: Connection, writer: Connection, reader: Connection) -> None:
    """A write can give a page, gap and all, another number. So each page written since the scan is cleared too."""
    size = _pragma(writer, "page_size")
    _keep_log(reader)
    stale, written, done = _stale_pages(file, size), set[int](), False
    while not done:
        writer.execute("BEGIN IMMEDIATE")
        locked = time.monotonic()
        written |= _logged_pages(Path(f"{file.name}-wal"), size)
        reader.execute("ROLLBACK")
        if _copy_log(log):
            _zero(file, size, written.union(stale[:PAGES_AT_ONCE]))
            stale, written = stale[PAGES_AT_ONCE:], set()
            done = not stale
            # A commit makes every other connection drop its cache, from which it could write the old bytes back.
            writer.execute(f"PRAGMA user_version={_pragma(writer, 'user_version')}")
        if not done:
            _keep_log(reader)
        writer.execute("COMMIT")
        time.sleep(time.monotonic() - locked)


def _connect(path: str | Path, seconds: float) -> closing[Connection]:
    return closing(sqlite3.connect(path, timeout=seconds, isolation_level=None))


def _pragma(connection: Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _empty(log: Connection) -> None:
    while _pragma(log, "wal_checkpoint(TRUNCATE)"):
        time.sleep(0.1)


def _keep_log(reader: Connection) -> None:
    """While a read is open, whatever is written stays in the log."""
    reader.executescript("BEGIN; PRAGMA user_version")


def _copy_log(log: Connection) -> bool:
    """Whether the whole log is in the file. If so, nothing else can write to the file while we hold the write lock."""
    for _ in range(20):
        busy, frames, copied = log.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if not busy and frames == copied:
            return True
        time.sleep(0.005)
    return False


def _logged_pages(path: Path, size: int) -> set[int]:
    """Each frame starts with its page's number. See https://sqlite.org/fileformat2.html#wal_file_format"""
    with path.open("rb", buffering=0) as wal:
        return {int.from_bytes(_read(wal, start, 4)) for start in range(32, path.stat().st_size, 24 + size)}


def _stale_pages(file: BinaryIO, size: int) -> list[int]:
    """The numbers of the pages whose gap holds something. The first page has only the schema."""
    found, first, zeros = [], 2, bytes(size)
    while pages := len(block := _read(file, (first - 1) * size, 256 * size)) // size:
        for index in range(pages):
            low, high = _gap(block, index * size, size)
            if not block.startswith(zeros[: high - low], index * size + low):
                found.append(first + index)
        first += pages
    return found


def _zero(file: BinaryIO, size: int, numbers: set[int]) -> None:
    for offset in sorted((number - 1) * size for number in numbers if number > 1):
        if len(page := _read(file, offset, size)) == size:
            low, high = _gap(page, 0, size)
            if page[low:high] != (zeros := bytes(high - low)):
                file.seek(offset + low)
                file.write(zeros)


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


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
