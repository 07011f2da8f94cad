"""A table of messages, as a spreadsheet saves it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from recall.transfer.importers import columns, dates, lines
from recall.transfer.importers.records import MAX_TEXT, Notice, Options, Problem, Records, Unreadable
from recall.transfer.importers.values import RAW_BYTE

DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # Lines.
_IDS = ("id", "sender_id", "chat_id", "group_id", "conversation", "reply_to")
_AS_TEXT = re.compile(r"""="(.*)"|'([-+]?\d+)""")  # How a spreadsheet is kept from taking an id for a number.
_FORMATTED = re.compile(r"([-+]?[1-9]\d{0,2}([,.'’\s])\d{3}(?:\2\d{3})*|[-+]?\d+)(?:[.,]00?)?")
_ROUNDED = re.compile(r"-?\d(?:[.,]\d+)?E\+\d+|-?\d{15}0{3,}", re.IGNORECASE)
_MIDNIGHT = re.compile(r"[ T]00:00(?::00)?$")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_TEXT))

Row = dict[str, str]


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    fields: dict[str, int]


def header_in(head: str, *, alone: bool) -> Header | None:
    """The first row that names a column of text and another that is known. With `alone`, the text's is enough."""
    found = []
    for number, line in enumerate(islice(io.StringIO(head), HEADER_WITHIN), 1):
        for delimiter in DELIMITERS:
            names = next(csv.reader([line[:5000].replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
            if "text" in (fields := columns.fields_of(names)):
                found.append(Header(number, delimiter, names, fields))
        if found and len((best := max(found, key=lambda each: (len(each.fields), len(each.names)))).fields) > 1:
            return best
    return max(found, key=lambda each: len(each.names)) if found and alone else None


def read(text: TextIO, header: Header, options: Options) -> Records:
    """Reads it twice: only all rows together show the order of day and month, and which chats are groups."""
    orders, members = set[bool | None](), defaultdict[str, set[str]](set)
    for _, row in _rows(text, header):
        if isinstance(row, dict):
            orders.add(dates.day_comes_first(row["at"]))
            if row.get("sender_id") and columns.role_of(row) == "user":
                members[row.get("chat_id", "")].add(row["sender_id"])
    if not orders:
        yield "", Notice("The table holds no messages.")
    orders.discard(None)
    people = set().union(*members.values())
    if unread := [
        name.strip() for n, name in enumerate(header.names) if name.strip() and n not in header.fields.values()
    ]:
        yield "", Notice(f"Columns that are not read: {', '.join(unread)[:200]}.")
    for place, row in _rows(text, header):
        if isinstance(row, Problem):
            yield place, row
            continue
        if len(orders) == 1:
            row["at"] = dates.year_first(row["at"], day_first=True in orders)
        if row.get("sender_id") not in people and columns.role_of(row) != "user":
            row["sender_id"] = ""  # It is the agent's own.
        if not (row.get("session_key") or row.get("conversation", "").startswith("agent:")):
            _place(row, len(members.get(row.get("chat_id", ""), ())))
        try:
            yield place, columns.message(row, options, "table")
        except ValueError as error:
            yield place, Problem.of(error)


def _place(row: Row, senders: int) -> None:
    """Say what a session key would: which conversation it is, and of what type."""
    chat = row.get("group_id") or row.get("chat_id", "")
    row["conversation"] = row.get("conversation") or chat
    if row.get("type", "").lower() not in lines.TYPES:
        row["type"] = "group" if chat and (senders > 1 or re.fullmatch(r"-\d+|.*@g\.us", chat)) else "direct"


def _rows(text: TextIO, header: Header) -> Iterator[tuple[str, Row | Problem]]:
    text.seek(0)
    body = (line.rstrip("\x1a") for line in islice(text, header.line, None))
    if len(header.names) == 1:
        header = header._replace(delimiter="\0")
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line, names = header.line + 1, [name.strip() for name in header.names]
    try:
        for cells in reader:
            here, line = line, header.line + reader.line_num + 1
            if any(map(RAW_BYTE.search, cells)):
                raise Unreadable(f"line {here}: it is not UTF-8; save the table as “CSV UTF-8”")
            cells = [cell.strip().lstrip("\ufeff") for cell in cells]
            if any(cells) and cells != names and cells != ["```"]:
                yield f"line {here}", _row(cells, header)
    except csv.Error:
        # What follows could be other people's rows, taken for part of one message.
        raise Unreadable(f"line {line}: its quotation marks do not pair up; double those inside a cell") from None


def _row(cells: list[str], header: Header) -> Row | Problem:
    if any(cells[len(header.names) :]):
        return Problem(f"it has more cells than the header; put quotes around text with {header.delimiter!r}")
    if len(cells) <= header.fields["text"]:
        return Problem("it has fewer cells than the header; put quotes around text with a line break")
    row = {field: cells[number] for field, number in header.fields.items() if number < len(cells)}
    for field in row.keys() & _IDS:
        if as_text := _AS_TEXT.fullmatch(cell := row[field]):
            row[field] = as_text[1] or as_text[2] or ""
        elif _ROUNDED.fullmatch(cell):
            name = header.names[header.fields[field]].strip()
            return Problem(
                f"{name}: {cell} is a rounded number, not an id; format the column as text and save it again"
            )
        elif number := _FORMATTED.fullmatch(cell):
            row[field] = number[1].replace(number[2] or " ", "")
    day, time = (dates.from_serial(row.get(field, "")) for field in ("at", "time"))
    day = _MIDNIGHT.sub("", day) if time else day
    return row | {"at": day if ":" in day else f"{day} {time}".strip()}
