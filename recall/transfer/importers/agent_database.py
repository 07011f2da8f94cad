"""OpenClaw's `openclaw-agent.sqlite`."""

import io
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson
import zstandard

from recall.transfer.importers.openclaw import Conversations, Transcript
from recall.transfer.importers.records import Notice, Options, Problem, Records, Unreadable

MAX_EVENT = 64 * 2**20


def read(path: Path, options: Options, progress: Callable[[float], None]) -> Records:
    try:
        with _opened(path) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if not {"transcript_events", "session_windows"} <= tables:
                raise Unreadable("this SQLite file is not an OpenClaw agent database. For Engram, import its export")
            conversations = _conversations(database) if "conversations" in tables else {}
            if "session_transcript_archives" in tables:
                yield from _archives(database, options, conversations)
            yield from _sessions(database, options, conversations, progress)
            if "session_transcript_cold_archives" in tables:
                (cold,) = database.execute("SELECT count(*) FROM session_transcript_cold_archives").fetchone()
                if cold:
                    yield "", Notice(f"Sessions that OpenClaw has moved to cold storage are not read: {cold:,}.")
    except sqlite3.Error as error:
        raise Unreadable(f"SQLite cannot read it: {error}") from None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A private copy. Even read-only, SQLite writes beside a WAL database, and with `immutable` it misses rows."""
    source = path.resolve()
    files = [source, source.with_name(f"{source.name}-wal")]
    with tempfile.TemporaryDirectory(prefix="memoryconsole-") as folder:
        for _ in range(5):
            before = source.stat().st_mtime_ns
            for file, name in zip(files, ("copy", "copy-wal"), strict=True):
                Path(folder, name).unlink(missing_ok=True)
                if file.exists():
                    shutil.copyfile(file, Path(folder, name))
            if source.stat().st_mtime_ns == before:  # Or else a checkpoint fell between the two.
                break
        else:
            raise Unreadable("it keeps changing while it is read; stop OpenClaw for a moment")
        with closing(sqlite3.connect(Path(folder, "copy"))) as database:
            database.row_factory, database.text_factory = sqlite3.Row, lambda raw: raw.decode(errors="replace")
            yield database


def _conversations(database: sqlite3.Connection) -> Conversations:
    rows = database.execute("SELECT conversation_id, channel, kind, peer_id FROM conversations")
    return {reference: (channel, kind, str(peer)) for reference, channel, kind, peer in rows}


def _sessions(
    database: sqlite3.Connection, options: Options, conversations: Conversations, progress: Callable[[float], None]
) -> Records:
    (total,), done = database.execute("SELECT count(*) FROM transcript_events").fetchone(), 0
    windows = "SELECT session_id, session_key, channel, chat_type FROM session_windows ORDER BY rowid"
    for session_id, key, channel, chat_type in database.execute(windows):
        transcript = Transcript(
            options, session_id, key, channel=channel or "", chat_type=chat_type or "", conversations=conversations
        )
        for row in database.execute("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", [session_id]):
            place, done = f"session {session_id}, event {row['seq']}", done + 1
            progress(done / total)
            try:
                event = row["event_json"] or _unpacked(row["event_zstd"]).read(MAX_EVENT)
            except (zstandard.ZstdError, TypeError, IndexError):
                transcript.lose()
                yield place, Problem("it is empty, or its compression is damaged")
            else:
                yield from _event(transcript, place, event)
        yield from transcript.end()


def _archives(database: sqlite3.Connection, options: Options, conversations: Conversations) -> Records:
    """Conversations that ended in a reset. Those that somebody deleted stay out."""
    columns = "session_id, session_key, encoding, archive_blob"
    for session_id, key, encoding, blob in database.execute(
        f"SELECT {columns} FROM session_transcript_archives WHERE reason = 'reset' ORDER BY rowid"
    ):
        transcript = Transcript(options, session_id, key, conversations=conversations)
        try:
            stream = _unpacked(blob) if encoding == "zstd" else io.BytesIO(blob)
            for number, line in enumerate(iter(lambda s=stream: s.readline(MAX_EVENT), b""), 1):  # type: ignore[misc]
                if line.strip():
                    yield from _event(transcript, f"archive of session {session_id}, line {number}", line)
        except (zstandard.ZstdError, TypeError):
            yield f"archive of session {session_id}", Problem("its compression is damaged")
        yield from transcript.end()


def _unpacked(blob: bytes) -> Any:
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(blob, read_across_frames=True))


def _event(transcript: Transcript, place: str, event: str | bytes) -> Records:
    try:
        entry = orjson.loads(event)
    except orjson.JSONDecodeError:
        transcript.lose()
        yield place, Problem("it is not valid JSON")
    else:
        yield from transcript.entry(place, entry)
