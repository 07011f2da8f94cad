"""OpenClaw's workspace files: MEMORY.md, USER.md and the daily notes. Each list item or paragraph is one note."""

import re
import textwrap
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime

from markdown_it import MarkdownIt

from recall.store import capture
from recall.text.redaction import redact
from recall.transfer.importers.entries import digest
from recall.transfer.importers.records import Note, Notebook, Notice, Records

MAX_SIZE = 10 * 2**20
_DAY = re.compile(r"(?<!\d)(\d{4})[-/.](\d\d)[-/.](\d\d)(?!\d)")
_COMMENT = re.compile(r"<!--((?:(?!<!--).)*?)-->", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
_MARKER = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s+")
_blocks = MarkdownIt().disable(["inline", "code", "html_block", "reference"])


def day_of(name: str, text: str) -> datetime | None:
    """The day of a daily note, by its file's name or its first heading."""
    heading = re.match(r"\s*# +(\S+)", text)
    return _day(name) or (_day(heading[1]) if heading and name.lower() not in ("memory.md", "user.md") else None)


def read(name: str, text: str) -> Records:
    day = day_of(name, text)
    if not (entries := _entries(_without_private(text))):
        yield "", Notice(f"{name} holds no notes. Each list item or paragraph is one, but a heading is not.")
    found = []
    for heading, entry in entries:
        comments = [(k.strip().lower(), v) for k, _, v in (c.partition(":") for c in _COMMENT.findall(entry))]
        phrases = [p.strip() for k, v in comments if k in ("trigger", "triggers") for p in re.split("[,;，；、]", v)]
        content = "\n".join(map(str.rstrip, _COMMENT.sub("", entry).strip().split("\n")))
        if not any(map(str.isalnum, content)):
            continue
        if day and phrases:
            phrases = []
            yield "", Notice("Triggers in daily notes are ignored, as in OpenClaw.")
        note = Note(
            content,
            type="preference" if "preference" in heading.lower() or name.lower() == "user.md" else "general",
            title="" if _DAY.fullmatch(heading) else heading[:200],
            at=day or _day(heading),
            triggers="\n".join(dict.fromkeys(filter(None, phrases))),
            project=next((v.strip() for k, v in comments if k == "project"), ""),
        )
        found.append(note)
    yield "", Notebook(name, found)


def key_of(note: Note, content: str) -> str:
    """A note is known by its heading, its day and its words, however an editor has wrapped or spaced them."""
    # Stored notes and erasure marks hold this key, so how it is made cannot change.
    lead = note.title and textwrap.shorten(f"{note.title}: {redact(note.content)[:400]}", 160, placeholder="…")
    return f"n:{digest(*unicodedata.normalize('NFC', f'{capture.clean(lead)} {content}').split(), note.at)}"


def _without_private(text: str) -> str:
    """A private span or a key may run over several entries, each of which would look harmless alone."""
    return redact(text) if re.search(r"(?i)<private|private key", text) else text


def _entries(text: str) -> list[tuple[str, str]]:
    """The nearest heading and source text of each top-level list item and each other block."""
    text = _FRONT_MATTER.sub(lambda front: "\n" * front[0].count("\n"), text)
    text = _COMMENT.sub(_on_one_line, text)
    text = re.sub(r"(?m)^( {0,3})(?:•|-(?=\xa0))[ \xa0\t]", r"\1- ", text)
    lines, heading = text.split("\n"), ""
    entries: list[tuple[str, str]] = []
    tokens = _blocks.parse(text)
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            heading = _COMMENT.sub("", tokens[number + 1].content).strip()
            heading = "" if heading.lower().removesuffix(".md") in ("memory", "user") else heading
        elif token.map and (token.type, token.level) == ("list_item_open", 1):
            source = "\n".join(lines[slice(*token.map)])
            marker = _MARKER.match(source)
            entries.append((heading, source[marker.end() :] if marker else source))
        elif token.map and token.level == 0 and not token.type.endswith("list_open"):
            entries.append((heading, "\n".join(lines[slice(*token.map)])))
    return entries


def _on_one_line(comment: re.Match[str]) -> str:
    """So that a list which is commented out is not read as entries. Later lines keep their numbers."""
    return comment[0].replace("\n", " ") + "\n" * comment[0].count("\n")


def _day(text: str) -> datetime | None:
    if found := _DAY.search(text):
        with suppress(ValueError):
            # Noon is the same day in nearly every zone.
            return datetime(int(found[1]), int(found[2]), int(found[3]), 12, tzinfo=UTC)
    return None
