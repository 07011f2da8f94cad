"""JSON that is too large to hold. Its long lists are read an item at a time, and only once."""

from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import ijson

from recall.transfer.importers.records import NOT_UTF8, Unreadable

CHUNK = 2**17
MOST_VALUES, MOST_BYTES = 400_000, 64 * 2**20  # In one record. They bound the memory that it takes.
MOST_IN_AN_ITEM = 2_000_000  # Values in an item of a file that is one list, which may be a whole conversation.
_LONG_LISTS = {"sessions", "observations", "prompts", "results", "memories", "conversations", "list"}
_LONG_OBJECTS = {"chats", "left_chats"}


class Unfinished(dict[str, Any]):
    """An object's fields up to its first long one. `fields` goes on to the rest."""

    rest: Iterator[tuple[str, Any]]


def fields(value: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from value.items()
    yield from value.rest if isinstance(value, Unfinished) else ()


def is_list(value: Any) -> bool:
    return isinstance(value, list | Iterator)


class Stream:
    """The values in some UTF-8. Reading them, or any part of them, raises Unreadable."""

    def __init__(self, chunks: Iterator[bytes], line: int = 1) -> None:
        self._chunks, self._line, self._values, self._bytes = chunks, line, 0, 0
        self._skipping, self._events = 0, self._parsed()

    def __iter__(self) -> Iterator[Any]:
        for event, plain in self._events:
            self._values = self._bytes = 0
            yield (value := self._lazily(event, plain))
            self._skip(value)

    def read(self, size: int) -> bytes:
        chunk = next(self._chunks, b"") if size else b""
        self._line, self._bytes = self._line + chunk.count(b"\n"), self._bytes + len(chunk)
        if self._bytes > MOST_BYTES:
            raise Unreadable(f"one record holds more than {MOST_BYTES // 2**20} MB")
        return chunk

    def _parsed(self) -> Iterator[tuple[str, Any]]:
        try:
            yield from ijson.basic_parse(self, multiple_values=True, allow_comments=True)
        except UnicodeError:
            raise Unreadable(NOT_UTF8) from None
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # Its further lines quote the text.
            cause = str(error).partition("\n")[0].partition("\\n")[0].rpartition("error: ")[2].rstrip(".")
            raise Unreadable(f"it is not valid JSON at or shortly before line {self._line:,}: {cause}") from None

    def _lazily(self, event: str, plain: Any, name: str = "") -> Any:
        if event == "start_array":
            return self._items(name)
        if event != "start_map":
            return plain
        value = Unfinished()
        value.rest = self._fields(value, name)
        for key, field in value.rest:
            value[key] = field
            if isinstance(field, Unfinished | Iterator):
                return value
        return dict(value)

    def _items(self, name: str) -> Iterator[Any]:
        most = MOST_VALUES if name else MOST_IN_AN_ITEM
        for event, plain in self._events:
            if event == "end_array":
                return
            if not self._skipping:
                self._values = self._bytes = 0
            is_chat = name == "list" and event == "start_map"
            yield (item := self._lazily(event, plain, "chat") if is_chat else self._built(event, plain, most))
            self._skip(item)

    def _fields(self, head: dict[str, Any], within: str) -> Iterator[tuple[str, Any]]:
        for event, name in self._events:
            if event == "end_map":
                return
            event, plain = next(self._events)
            # Only a Telegram chat says whose its messages are before it lists them.
            listed = {"type", "id"} <= head.keys() if name == "messages" else name in _LONG_LISTS and within != "chat"
            long = listed if event == "start_array" else event == "start_map" and name in _LONG_OBJECTS and not within
            yield name, (field := self._lazily(event, plain, name) if long else self._built(event, plain, MOST_VALUES))
            self._skip(field)

    def _built(self, event: str, value: Any, most: int) -> Any:
        """One whole value. ijson's own builders cannot be told when to give up."""
        top: list[Any] = []
        around: list[Any] = []
        into: Any = top
        name, events, count = "", self._events, self._values
        while True:
            if event == "map_key":
                name = value
            elif event in ("end_map", "end_array"):
                into = around.pop()
            else:
                if (count := count + 1) > most:
                    raise Unreadable(f"one record holds more than {most:,} values")
                if opens := event in ("start_map", "start_array"):
                    value = {} if event == "start_map" else []
                elif type(value) is Decimal:
                    value = float(value)
                if type(into) is dict:
                    into[name] = value
                else:
                    into.append(value)
                if opens:
                    around.append(into)
                    into = value
            if into is top:
                self._values = count
                return top[0]
            event, value = next(events)

    def _skip(self, value: Any) -> None:
        """Pass over whatever its reader has left of it. All of that counts as one record."""
        self._skipping += 1
        deque(value.rest if isinstance(value, Unfinished) else value if isinstance(value, Iterator) else (), 0)
        self._skipping -= 1
