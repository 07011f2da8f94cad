"""Lists of chat ids as people paste, type and save them. What could be read in two ways is refused."""

import io
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pydantic
import pyjson5
from defusedcsv import csv

from policies.policy import MAX_LIST_ENTRIES, ChatId

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # Lines.
MAX_LABEL = 200

_OF = r"(?:allowed|denied|shadow)?(?:telegram|tg|slack|discord|whatsapp|signal|matrix|teams)?"
# The most telling first: beside any of the others, a bare "id" is often the number of the row.
_ID_HEADS = (
    re.compile(rf"{_OF}(?:group)?chatids?"),
    re.compile(rf"{_OF}(?:group|channel|conversation|room|peer)ids?"),
    re.compile(rf"{_OF}(?:user|sender|member|person|contact)ids?"),
    re.compile(rf"(?!id){_OF}ids?"),
    re.compile(r"ids?|entry"),
)
_OWN_HEADS = {"", "addedby", "addedat"}
_COLUMN_NAME = re.compile(r"(?i:[a-z_-]+[_-]ids?)|[a-z]+I[Dd]s?")
_VAGUE_ID_HEAD = re.compile(r"(?:allowed|denied)?(?:chat|group|channel)s?|allowed|denied|(?:allow|deny)list")
_LABEL_HEADS = (re.compile(r"labels?"), re.compile(r"(?:chat|group|channel)?(?:name|title)|note|comment|description"))
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\u2060"))
_QUOTED = re.compile(r"""=?"(.*)"|'(.*)'|[“„](.*)[”“]|‘(.*)’""")
_NUMBER = re.compile(r"[-+]?\d+")
_FORMATTED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*(?:[.,]0+)?|[-+]?\d+[.,]0+|\(\d[\d,.]*\)|\d+-")
_CUT_SHORT = re.compile(r"-?\d{15}0{2,}")  # A spreadsheet keeps 15 digits.
_chat_id: pydantic.TypeAdapter[str] = pydantic.TypeAdapter(ChatId)


class Unreadable(ValueError):
    """The message names the cause and the fix."""


class Entry(NamedTuple):
    id: str
    label: str = ""


class _Row(NamedTuple):
    line: int
    id: str
    label: str = ""


def decode(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise Unreadable("This is not UTF-8 text. Save it as “CSV UTF-8” or as UTF-8 text, and try again.") from None


def unwrapped(text: str) -> str:
    """Without the marks that editors put around a file, or the fences of a block copied from a chat."""
    return re.sub(r"(?m)^```\w*(?=\r?$)", "", text.removeprefix("\ufeff").rstrip("\x1a"))


def read(text: str) -> list[Entry]:
    """The entries, once each. Raises Unreadable."""
    text = unwrapped(text)
    if "\x00" in text:
        raise Unreadable("This is not a text file. Save it as “CSV UTF-8” or as UTF-8 text, and try again.")
    lines = io.StringIO(text, newline=None).readlines()
    try:
        rows = _table(lines)
        if rows is None:
            rows = _array(text) if re.match(r"""\s*\[\s*[-\d"'\]/]""", text) else _loose(lines)
    except csv.Error as error:
        raise Unreadable(f"The quotation marks do not pair up ({error}).") from None
    if len(rows) > MAX_LIST_ENTRIES:
        raise Unreadable(f"A list holds at most {MAX_LIST_ENTRIES:,} ids, and this has {len(rows):,}.")
    _refuse_cut_short(rows)
    entries: dict[str, Entry] = {}
    for row in rows:
        entry = Entry(_id(row), _undefused(row.label.strip())[:MAX_LABEL])
        if not (known := entries.get(entry.id.lower())) or (entry.label and not known.label):
            entries[entry.id.lower()] = entry
    return list(entries.values())


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose first column holds ids, in a form that `read` gives back exactly."""
    out = io.StringIO()
    csv.writer(out).writerows([header, *([_spelled(str(entry)), *rest] for entry, *rest in rows)])
    return out.getvalue()


def as_text(ids: Sequence[str]) -> str:
    """One id a line, unless one of them would be misread that way."""
    text = "".join(f"{entry}\n" for entry in ids)
    with suppress(Unreadable):
        if read(text) == [Entry(entry) for entry in ids]:
            return text
    return as_csv(["id"], ([entry] for entry in ids))


def _table(lines: list[str]) -> list[_Row] | None:
    """The rows under a header that names an id column, if there is one. A vague name counts on the first line only."""
    for patterns, within in ((_ID_HEADS, HEADER_WITHIN), ([_VAGUE_ID_HEAD], 1)):
        for start, line in enumerate(lines[:within]):
            delimiter, heads = _heads(line)
            if not (found := _columns(heads, patterns)) or (len(heads) == 1 and line.startswith(("#", "@"))):
                continue
            if sum(map(bool, heads)) == 1 and any(map(_is_wide_header, lines[start + 1 : within])):
                continue  # A title, such as "Chat IDs".
            if len(found) > 1:
                raise Unreadable(f"Line {start + 1} names several columns of ids. Call the right one “chat_id”.")
            _refuse_ids_above(lines[:start], one_column=len(heads) == 1)
            rows = _body(lines, start, delimiter, heads, found[0])
            _refuse_row_numbers(rows, heads, found[0])
            return rows
    return None


def _heads(line: str) -> tuple[str, list[str]]:
    delimiter = max(DELIMITERS, key=line.count)
    return delimiter, [re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(delimiter)]


def _is_wide_header(line: str) -> bool:
    heads = _heads(line)[1]
    return bool(_columns(heads, _ID_HEADS) and _columns(heads, _LABEL_HEADS))


def _columns(heads: list[str], patterns: Sequence[re.Pattern[str]]) -> list[int]:
    """Those that match the first pattern that any does."""
    matches = ([at for at, head in enumerate(heads) if pattern.fullmatch(head)] for pattern in patterns)
    return next(filter(None, matches), [])


def _refuse_row_numbers(rows: list[_Row], heads: list[str], id_at: int) -> None:
    """Small numbers under a bare "id", where another column may hold the chats."""
    known = {id_at, *_columns(heads, _LABEL_HEADS)}
    others = {head for at, head in enumerate(heads) if at not in known} - _OWN_HEADS
    small = all(re.fullmatch(r"\d{1,5}", row.id.strip()) for row in rows)
    if others and rows and small and heads[id_at] == "id" and min(int(row.id) for row in rows) < 100:
        raise Unreadable("The “id” column looks like row numbers. Call the column of chat ids “chat_id”.")


def _refuse_ids_above(titles: list[str], *, one_column: bool) -> None:
    for number, line in enumerate(titles, 1):
        if re.match(r"-?\d{5,}\b", line) or (one_column and re.fullmatch(r"(?!sep=|#|//)[^\s\"]+", line.strip())):
            raise Unreadable(f"Line {number} looks like an id, but it stands above the header. Move the header up.")


def _body(lines: list[str], start: int, delimiter: str, heads: list[str], id_at: int) -> list[_Row]:
    label_at, rows = next(iter(_columns(heads, _LABEL_HEADS)), None), []
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = next(reader)
    line = start + 2
    for cells in reader:
        here, line = line, start + reader.line_num + 1
        if not any(map(str.strip, cells)) or cells == header:
            continue
        # A name may start like a remark, and then its row still has an id.
        if _is_comment(cells[0]) and not (id_at and "".join(cells[id_at : id_at + 1]).strip()):
            continue
        if any("\n" in cell for cell in cells) and "".join(lines[here - 1 : line - 1]).count('"') % 2:
            raise Unreadable(f"Line {here} opens a quotation mark that is never closed.")
        if any(map(str.strip, cells[len(heads) :])):
            raise Unreadable(f"Line {here} has more cells than the header. Put quotes around text with “{delimiter}”.")
        cells += [""] * len(heads)
        if not cells[id_at].strip():
            raise Unreadable(f"Line {here} has no id. Fill it in, or remove the line.")
        rows.append(_Row(here, cells[id_at], "" if label_at is None else cells[label_at]))
    return rows


def _array(text: str) -> list[_Row]:
    """A list copied from openclaw.json."""
    try:
        items = pyjson5.decode(text.strip().rstrip(","), maxdepth=1)
    except pyjson5.Json5Exception:
        raise Unreadable("This starts like a JSON list, but is not a valid, flat one.") from None
    if not all(type(item) in (str, int) for item in items):
        raise Unreadable("This list holds something that is no exact id, such as a rounded number. Quote each id.")
    return [_Row(1, json.dumps(str(item))) for item in items if str(item).strip()]


def _loose(lines: list[str]) -> list[_Row]:
    """With no header: ids alone, each with an optional `# label`, or two columns that can only be id and label."""
    split = []
    for number, line in enumerate(lines, 1):
        if _is_comment(line) or line.lower().startswith("sep="):
            continue
        ids, label = [*re.split(r"(?<=\s)(?:#|//)\s", re.sub(r"^\s*[-*•]\s+(?=\S)(?!\d)", "", line), maxsplit=1), ""][
            :2
        ]
        ids = ids.strip()
        # A comma inside a number is a spreadsheet's doing. `_id` says so.
        whole = _FORMATTED.fullmatch(ids) or re.fullmatch(r"-?\d,\d+E\+?\d+", ids, re.IGNORECASE)
        cells = (
            [ids] if whole else next(csv.reader([ids], delimiter=max(DELIMITERS, key=ids.count), skipinitialspace=True))
        )
        if cells := [cell.strip() for cell in cells if cell.strip()]:
            split.append((number, cells, label))
    if split and _COLUMN_NAME.fullmatch(name := split[0][1][0]):
        raise Unreadable(
            f"Line {split[0][0]}: “{name}” looks like a header. If its column holds chat ids, call it “id”."
        )
    wide = [(number, cells) for number, cells, _ in split if len(cells) > 1]
    numeric = {bool(_NUMBER.fullmatch(cell)) for _, cells in wide for cell in cells}
    spaced = any(" " in cell for _, cells in wide for cell in cells[1:])
    if not wide or (len(split) == 1 and not spaced and (len(numeric) == 1 or len(wide[0][1]) > 2)):
        return [_Row(number, cell, label) for number, cells, label in split for cell in cells]
    if all(re.fullmatch(r"-?\d{5,}", cell) for _, cells in wide for cell in cells):
        return [_Row(number, cell, label) for number, cells, label in split for cell in cells]
    paired = all(len(cells) == 2 and not _NUMBER.fullmatch(cells[1]) for _, cells in wide)
    if paired and (spaced or all(_NUMBER.fullmatch(cells[0]) for _, cells, _ in split)):
        return [_Row(number, *cells) for number, cells, _ in split]
    raise Unreadable(
        f"Line {wide[0][0]} has several cells, and it is not clear which are ids. "
        "Put one id on each line, or add the header line “id,label”."
    )


def _is_comment(line: str) -> bool:
    """`#general` is a channel, and `# general` is a remark."""
    return bool(re.match(r"\s*(?:#+(?:\s|$)|//)", line))


def _id(row: _Row) -> str:
    cell = row.id.strip()
    with suppress(ValueError):
        if cell.startswith('"') and (exact := json.loads(cell).strip()):
            exact.encode()  # Half a surrogate pair cannot be stored.
            return _checked(exact, row.line)
    cell = cell.translate(_INVISIBLE).strip()
    if quoted := _QUOTED.fullmatch(cell):
        cell = quoted[quoted.lastindex or 0].strip()
    cell = re.sub(r"^[−–](?=\d)", "-", _undefused(cell).removeprefix("'"))
    if _FORMATTED.fullmatch(cell):
        raise Unreadable(
            f"Line {row.line}: “{cell}” is a formatted number, not a chat id. "
            "Format the column as text and enter the ids again."
        )
    if not cell or re.search(r'[\s"]', cell):
        raise Unreadable(
            f"Line {row.line}: “{cell[:60]}” is not one id. Put one id on each line, and “ # ” before a label or title."
        )
    return _checked(cell, row.line)


def _checked(entry: str, line: int) -> str:
    try:
        return _chat_id.validate_python(entry)
    except pydantic.ValidationError as error:
        raise Unreadable(f"Line {line}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def _refuse_cut_short(rows: list[_Row]) -> None:
    long = [row for row in rows if re.fullmatch(r"-?\d{17,}", row.id.strip())]
    if long and all(_CUT_SHORT.fullmatch(row.id.strip()) for row in long):
        first = long[0].id.strip()
        raise Unreadable(
            f"Line {long[0].line}: {first} has only zeros after 15 digits, as when a spreadsheet rounds a long id. "
            f"Format the column as text and enter the ids again. If it is exact, write it as '{first}."
        )


def _undefused(cell: str) -> str:
    """Take back what keeps a spreadsheet from running a cell as a formula."""
    return cell[1:].replace("\\|", "|") if re.match(r"'[-@+=|%]", cell) else cell


def _spelled(entry: str) -> str:
    """The id itself if it is plain, and else a JSON string, which is read exactly."""
    plain = re.fullmatch(r"[-+@!#]?\w[\w:.@=+/-]*", entry) and entry != "id"
    return entry if plain and not (_FORMATTED.fullmatch(entry) or _CUT_SHORT.fullmatch(entry)) else json.dumps(entry)
