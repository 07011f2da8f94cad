"""Times as files spell them. A spelling that could mean two times is refused."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from dateutil import parser

_NUMBER = re.compile(r"\d{9,}(?:\.\d+)?")
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?")  # No Unix time after 1976.
_ZONE_NAME = re.compile(r"(?<=[+-]\d{4}) \(.{1,60}\)$|(?<=[+-]\d\d:\d\d)\[[\w/+-]{1,60}]$")  # After an offset.
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d:])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{2,4})")
_YEAR = re.compile(r"(?<![\d:+.])(?:19|2\d)\d\d(?!\d)|\.(?:19|2\d)\d\d(?!\d)")
_ADVICE = "write it like 2026-05-08T13:56:00Z"


def moment(value: Any) -> datetime | None:
    """The time in UTC, which is also the zone of one that names none. Raises ValueError."""
    if value is None or value == "":
        return None
    try:
        at = datetime.fromisoformat(value)
    except (ValueError, TypeError):
        at = _spelled_otherwise(_ZONE_NAME.sub("", str(value).strip()))
    if not 1899 <= at.year <= 2201:  # A time that was taken in one zone may be exported in another.
        raise ValueError(f"{value!r} does not lie between the years 1900 and 2200")
    return at if at.tzinfo is UTC else at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


def day_comes_first(text: str) -> bool | None:
    """What a date such as 13/05/2026 shows of the order in its column, if anything."""
    found = _DAY_OR_MONTH_FIRST.match(text)
    if not found or (int(found[1]) > 12) == (int(found[3]) > 12):
        return None
    # 26/05/13 may have the year first.
    return int(found[1]) > 12 if len(found[4]) == 4 or found[2] == "." or int(found[3]) > 12 else None


def year_first(text: str, *, day_first: bool) -> str:
    """A date from a column whose order is known, in a spelling that has one meaning."""
    if not (found := _DAY_OR_MONTH_FIRST.match(text)) or len(found[4]) == 3:
        return text
    day, month = (found[1], found[3]) if day_first else (found[3], found[1])
    year = found[4] if len(found[4]) == 4 else f"{19 if found[4] > '68' else 20}{found[4]}"  # As POSIX reads them.
    return f"{year}-{month:0>2}-{day:0>2}{text[found.end() :]}" if int(month) <= 12 else text


def from_serial(cell: str) -> str:
    """A spreadsheet's cell that has lost its date format holds the days since the end of 1899."""
    if not re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?", cell):
        return cell
    at = datetime(1899, 12, 30, tzinfo=UTC) + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    return f"{at:%Y-%m-%d %H:%M:%S}"


def _spelled_otherwise(text: str) -> datetime:
    shown = repr(text[:60])
    if _COMPACT.fullmatch(text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:8]}T{text[8:]:0<6}"
    elif _NUMBER.fullmatch(text[:60]):
        seconds = float(text[:60])
        while seconds > 1e10:  # Milliseconds, microseconds or nanoseconds.
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    if len(text) > 60 or not _YEAR.search(text):
        raise ValueError(f"{shown} is not a date with a four-digit year; {_ADVICE}")
    numeric = _DAY_OR_MONTH_FIRST.search(text)
    dotted = bool(numeric and numeric[2] == ".")  # Nobody who writes dots puts the month first.
    if numeric and not dotted and int(numeric[1]) != int(numeric[3]) and max(int(numeric[1]), int(numeric[3])) <= 12:
        raise ValueError(f"{shown} could have the day or the month first; {_ADVICE}")
    # dateutil reads GMT+2 as POSIX does, two hours behind.
    text = re.sub(r"(?i)(?:GMT|UTC)(?=[+-]\d)", "", text)
    try:
        first, second = (
            parser.parse(text, dayfirst=dotted, default=datetime(2000, n, n), tzinfos=_offset)  # noqa: DTZ001
            for n in (1, 2)
        )
        first.utcoffset()
    except LookupError:
        raise ValueError(f"{shown} names its zone by letters, which several zones share; {_ADVICE}") from None
    except (ValueError, ArithmeticError):
        raise ValueError(f"{shown} is not a date; {_ADVICE}") from None
    if first != second:
        raise ValueError(f"{shown} lacks a day or a month; {_ADVICE}")
    return first


def _offset(name: str | None, seconds: int | None) -> Any:
    if name and seconds is None:
        raise LookupError(name)
    return seconds
