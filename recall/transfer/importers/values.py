"""The JSON values in a text, whether it has one a line or an editor has spread them over many."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, TextIO

import orjson

from recall.transfer.importers.records import Problem, Records, Unreadable

MAX_DOCUMENT = 200 * 2**20  # Characters in whatever has to be read whole: a line, or a file that is not in lines.
NOT_UTF8 = "it is not UTF-8; save the file as UTF-8"

_RAW_BYTE = re.compile("[\udc80-\udcff]")
_GAP = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:```|//|#)[^\n]*)*+")  # With comments, and the fence of pasted code.


def from_first_value(head: str) -> str:
    rest = head[_after_gap(head, 0) :]
    return rest if re.match(r'\[?\s*\{\s*"', rest) else head


def whole(text: TextIO, limit: int = MAX_DOCUMENT) -> str:
    content = text.read(limit + 1)
    if len(content) > limit:
        raise Unreadable(_too_large(limit))
    if raw := _RAW_BYTE.search(content):
        raise Unreadable(f"line {content.count(chr(10), 0, raw.start()) + 1}: {NOT_UTF8}")
    return content


def read(text: TextIO, head: str) -> Records:
    first, _, rest = head.strip().partition("\n")
    # Spread-out JSON has a first line that stays open. So has a broken first line, but a whole object follows that.
    spread = first.rstrip().endswith(("{", "[", ",")) and (first[0] == "[" or not first.rstrip().endswith("},"))
    return _spread(whole(text)) if spread and rest and not (first[0] == "{" and rest.startswith('{"')) else _lines(text)


def _lines(text: TextIO) -> Records:
    loads = orjson.loads
    for number, line in enumerate(iter(partial(text.readline, MAX_DOCUMENT + 1), ""), 1):
        if len(line) > MAX_DOCUMENT:
            raise Unreadable(f"line {number}: {_too_large(MAX_DOCUMENT)}")
        try:
            value = loads(line)
        except orjson.JSONDecodeError:
            if not (line := line[_after_gap(line, 0) :].rstrip().rstrip(",\x1a")):
                continue
            value = _leniently(line)
        if type(value) is list:
            yield from _items(f"line {number}, ", value)
        else:
            yield f"line {number}", value


def parse(raw: bytes) -> Any:
    """One value, read as tolerantly as a file's. Raises ValueError."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        if isinstance(value := _leniently(raw.decode("utf-8-sig", "surrogateescape")), Problem):
            raise ValueError(value.cause) from None
        return value


def _leniently(line: str) -> Any:
    if _RAW_BYTE.search(line):
        return Problem(NOT_UTF8)
    try:
        return _decoded(line, 0, whole_text=True)[0]
    except json.JSONDecodeError as error:
        return Problem(f"it is not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.pos + 1}")


def _spread(content: str) -> Records:
    start, line, counted = 0, 1, 0
    while (start := _after_gap(content, start)) < len(content):
        line, counted = line + content.count("\n", counted, start), start
        try:
            value, start = _decoded(content, start)
        except json.JSONDecodeError as error:
            raise Unreadable(f"line {error.lineno}: it is not valid JSON: {error.msg.lower()}") from None
        yield from _items("", value) if isinstance(value, list) else [(f"line {line}", value)]


def _decoded(content: str, start: int, *, whole_text: bool = False) -> tuple[Any, int]:
    """Takes what orjson refuses but programs write: NaN for nothing, raw tabs, half of an emoji."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
    try:
        value, end = (decoder.decode(content), 0) if whole_text else decoder.raw_decode(content, start)
        if re.search(r"(?i)\\ud[89a-f]", content[start : end or None]):
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError):
        raise json.JSONDecodeError("Too deep or too long a value", content, start) from None
    return value, end


def _too_large(limit: int) -> str:
    return f"it holds more than {limit // 2**20} MB in one piece; split it, or use JSON Lines"


def _after_gap(text: str, start: int) -> int:
    return gap.end() if (gap := _GAP.match(text, start)) else start


def _items(prefix: str, values: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{prefix}item {number}", value) for number, value in enumerate(values, 1))
