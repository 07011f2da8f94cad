"""The JSON values in a text, whether it has one a line or an editor has spread them over many."""

import codecs
import json
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, count
from typing import IO, Any, TextIO

import orjson

from recall.transfer.importers.records import NOT_UTF8, Problem, Records, Unreadable
from recall.transfer.importers.streams import CHUNK, Stream

AT_ONCE = 2**20  # Characters. More is streamed, which takes little memory but forgives fewer slips.

RAW_BYTE = re.compile("[\udc80-\udcff]")
_GAP = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:```|//|#)[^\n]*)*+")  # With comments, and the fence of pasted code.


def from_first_value(head: str) -> str:
    rest = head[_after_gap(head, 0) :]
    return rest if re.match(r'\[?\s*\{\s*"', rest) else head


def whole(text: TextIO, limit: int) -> str:
    content = text.read(limit + 1)
    if len(content) > limit:
        raise Unreadable(f"it holds more than {limit // 2**20} MB; split it")
    _check_encoding(content)
    return content


def _check_encoding(content: str) -> None:
    if raw := RAW_BYTE.search(content):
        raise Unreadable(f"line {content.count(chr(10), 0, raw.start()) + 1}: {NOT_UTF8}")


def read(text: TextIO, head: str) -> Records:
    """Lists come whole, or as iterators. Raises Unreadable."""
    first, _, rest = head.strip().partition("\n")
    # Spread-out JSON has a first line that stays open. So has a broken first line, but a whole object follows that.
    spread = first.rstrip().endswith(("{", "[", ",")) and (first[0] == "[" or not first.rstrip().endswith("},"))
    if not (spread and rest) or (first[0] == "{" and rest.startswith('{"')):
        return _lines(text)
    if len(start := text.read(AT_ONCE)) < AT_ONCE:
        return _spread(start)
    return _streamed(start, iter(partial(text.read, CHUNK), ""), "", 1)


def document(file: IO[bytes]) -> Any:
    """The one value in a request's body. It, and reading its long lists, raise Unreadable."""
    start = file.read(AT_ONCE).removeprefix(codecs.BOM_UTF8)
    if more := file.read(CHUNK):
        return next(iter(Stream(chain(_pieces(start), [more], iter(partial(file.read, CHUNK), b"")))), None)
    if isinstance(value := _leniently(start.decode(errors="surrogateescape")), Problem):
        raise Unreadable(value.cause)
    return value


def _lines(text: TextIO) -> Records:
    for number in count(1):
        if not (line := text.readline(AT_ONCE)):
            return
        if len(line) == AT_ONCE and not line.endswith("\n"):
            rest = _rest_of_line(text)
            try:
                yield from _streamed(line, rest, f"line {number}", number)
            except Unreadable as refusal:
                yield f"line {number}", Problem(str(refusal))
            deque(rest, 0)
            continue
        try:
            yield f"line {number}", orjson.loads(line)
        except orjson.JSONDecodeError:
            if line := line[_after_gap(line, 0) :].rstrip().rstrip(",\x1a"):
                yield f"line {number}", _leniently(line)


def _rest_of_line(text: TextIO) -> Iterator[str]:
    while piece := text.readline(CHUNK):
        yield piece.removesuffix("\n") or " "
        if piece.endswith("\n"):
            return


def _streamed(start: str, rest: Iterator[str], place: str, line: int) -> Records:
    gap = _after_gap(start, 0)
    chunks = map(str.encode, chain(_pieces(start[gap:]), rest))
    return ((place, value) for value in Stream(chunks, line + start.count("\n", 0, gap)))


def _pieces(whole: Any) -> Iterator[Any]:
    """The parser holds all the events of a piece at once."""
    return (whole[start : start + CHUNK] for start in range(0, len(whole), CHUNK))


def _leniently(line: str) -> Any:
    if RAW_BYTE.search(line):
        return Problem(NOT_UTF8)
    try:
        return _decoded(line, 0, whole_text=True)[0]
    except json.JSONDecodeError as error:
        return Problem(f"it is not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.pos + 1}")


def _spread(content: str) -> Records:
    _check_encoding(content)
    start, line, counted = 0, 1, 0
    while (start := _after_gap(content, start)) < len(content):
        line, counted = line + content.count("\n", counted, start), start
        try:
            value, start = _decoded(content, start)
        except json.JSONDecodeError as error:
            raise Unreadable(f"line {error.lineno}: it is not valid JSON: {error.msg.lower()}") from None
        yield "" if isinstance(value, list) else f"line {line}", value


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


def _after_gap(text: str, start: int) -> int:
    return gap.end() if (gap := _GAP.match(text, start)) else start
