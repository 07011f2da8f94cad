"""Opens a file, a folder or a zip, and tells from the content what kind of text it holds."""

import base64
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from recall.text.redaction import redact
from recall.transfer.importers import agent_database, notes, tables, unread, values
from recall.transfer.importers.documents import Documents
from recall.transfer.importers.entries import digest
from recall.transfer.importers.records import NOT_UTF8, Notice, Options, Records, Unreadable

HEAD, MAX_PAGE = 2**16, 200 * 2**20
_JSON = re.compile(r'\s*(?:\{|\[\s*[{[\]])|(?:(?!```)[^\n]*\n){1,5}\{[^\n]*"(?:session_key|type|kind|sessionKey|role)"')
_JSON_FIRST = re.compile(r'[\s[]*\{\s*"')
_HTML = re.compile(r"\s*(?:<!--.{0,500}?-->\s*)?<(?:!doctype|html|head|script)", re.IGNORECASE | re.DOTALL)
_MARKDOWN = re.compile(r"(?m)^ {0,3}(?:#{1,6}|[-*+•])\s")
_SESSION_DATA = re.compile(r"""<script[^<>]{0,200}\bid=["']?session-data\b[^<>]{0,200}>([^<]*)""", re.IGNORECASE)
_IN_A_ZIP = re.compile(r"(?:.*/)?(?:conversations(?:-\d+)?|result)\.json")
# A folder stands for the files of the first of these that it has.
_IN_A_FOLDER = (
    ("events.jsonl",),
    ("MEMORY.md", "USER.md", "memory/*.md"),
    ("openclaw-agent.sqlite", "agent/openclaw-agent.sqlite"),
    ("conversations.json", "conversations-*.json", "result.json"),
    ("*.jsonl", "*.csv", "????-??-??*.md"),
)


def expanded(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder stands for what can be imported from it. A database's side files are read with the database."""
    for path in paths:
        if path.is_dir():
            groups = ([file for pattern in group for file in sorted(path.glob(pattern))] for group in _IN_A_FOLDER)
            yield from next(filter(None, groups), [path])
        elif not (path.name.endswith(("-wal", "-shm")) and path.with_name(path.name[:-4]).exists()):
            yield path


class Source:
    """One file. `format`, `digest` and `done`, the share of it that is read, fill in as its records are taken."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.size = path.stat().st_size if path.is_file() else 0
        self.digest = ""  # Of its beginning, which tells it from another person's file.
        self._format, self._share = "", 0.0
        self._documents = Documents(path, options)
        self._file: IO[bytes] | None = None

    @property
    def format(self) -> str:
        return self._format or self._documents.format

    @property
    def done(self) -> float:
        if self._file and self._file.closed:
            return 1
        return self._file.tell() / self.size if self._file and self.size else self._share

    def records(self) -> Records:
        """Raises Unreadable."""
        try:
            with io.BufferedReader(io.FileIO(self.path), HEAD) as file:
                if (start := file.peek()).startswith(b"SQLite format 3\0"):
                    self._format, self.digest = "OpenClaw agent database", digest(start)
                    yield from agent_database.read(self.path, self.options, lambda n: setattr(self, "_share", n))
                else:
                    self._file = file
                    yield from self._zip(file) if start.startswith(b"PK\x03\x04") else self._text(file)
        except IsADirectoryError:
            unread.check_members([child.name for child in self.path.iterdir()])
            raise Unreadable("this folder holds no notes, transcripts, tables, export or agent database") from None
        except OSError as error:
            raise Unreadable((error.strerror or "it cannot be read").lower()) from None
        except UnicodeError:
            raise Unreadable(NOT_UTF8) from None

    def _zip(self, file: IO[bytes]) -> Records:
        try:
            with zipfile.ZipFile(file) as archive:
                if not (members := [each for each in archive.infolist() if _IN_A_ZIP.fullmatch(each.filename)]):
                    unread.check_members(archive.namelist())
                    raise Unreadable("this zip holds no export of ChatGPT, Claude or Telegram; unpack it first")
                for member in members:
                    if member.flag_bits & 1:
                        raise Unreadable("this zip has a password; unpack it first")
                    with io.BufferedReader(archive.open(member), HEAD) as inner:  # type: ignore[type-var]
                        for place, record in self._text(inner):
                            yield f"{member.filename}, {place}".rstrip(", "), record
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise Unreadable("this zip is damaged or cut short; download it again") from None
        except NotImplementedError:
            raise Unreadable("this zip is compressed in an unusual way; unpack it first") from None

    def _text(self, file: Any) -> Records:
        unread.check_bytes(start := file.peek())
        name, encoding = self.path.name, json.detect_encoding(start)
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        head = re.sub("\r\n?", "\n", start.decode(encoding, "ignore"))
        self.digest = digest(redact(head))
        markdown, table = name.lower().endswith((".md", ".markdown")), name.lower().endswith((".csv", ".tsv"))
        header = None if markdown else tables.header_in(head, alone=table)
        if not head.strip() and len(head) < 1000:
            yield "", Notice(f"{name} is empty.")
        elif _JSON_FIRST.match(head) if markdown or table else _JSON.match(head := values.from_first_value(head)):
            yield from self._documents.records(values.read(text, head))
        elif _HTML.match(head):
            unread.check_page(head)
            yield from self._documents.records(_embedded(values.whole(text, MAX_PAGE)))
        elif header:
            self._format = "CSV"
            yield from tables.read(text if file.seekable() else io.StringIO(text.read()), header, self.options)
        elif table:
            raise Unreadable("no row names a column “text”, “message” or “content”; add a header such as at,role,text")
        else:
            if not markdown:
                unread.check_text(head)
            if not (markdown or ("\0" not in head and _MARKDOWN.search(head))):
                raise Unreadable(unread.UNKNOWN)
            content = values.whole(text, notes.MAX_SIZE)
            self._format = "Daily notes" if notes.day_of(name, content) else "Markdown notes"
            yield from notes.read(name, content)


def _embedded(page: str) -> Records:
    """The data of the page that `/export-session` writes."""
    if not (script := _SESSION_DATA.search(page)):
        raise Unreadable("this web page is not an OpenClaw session export")
    try:
        yield "session data", json.loads(base64.b64decode(script[1]))
    except (ValueError, RecursionError):
        raise Unreadable("the session data in this page is damaged") from None
