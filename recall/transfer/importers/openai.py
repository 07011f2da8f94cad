"""Messages as OpenAI's API takes them: a `role` and a `content` each, mostly with no id and no time."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from recall.text.cleaning import clean
from recall.transfer.importers import columns, lines
from recall.transfer.importers.entries import digest
from recall.transfer.importers.records import LeftOut, Message, Options, Problem, Records

_OF_A_CONVERSATION = {"sender_id", "session_key", "conversation", "chat_id", "group_id", "provider", "agent", "at"}
_TEXT_PARTS = ("text", "input_text", "output_text")


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("tool_calls" in value or {"role", "text"} <= columns.fields_of(value).keys())


def is_conversation(value: dict[str, Any]) -> bool:
    return isinstance(value.get("messages"), list) and any(map(is_message, value["messages"][:20]))


class Reader:
    """A message is known by all that was said up to it, so a log that repeats the history adds only what is new."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._ends: dict[str, str] = {}  # The name of each conversation, by the id of its last message.
        self._openings: Counter[str] = Counter()
        self._loose: dict[str, str] = {}  # The id of the last message that stood alone, by session key.
        self._file = ""

    def conversation(self, place: str, messages: Iterable[Any], around: dict[str, Any]) -> Records:
        """Raises Unreadable."""
        common = {field: value for field, value in _named(around).items() if field in _OF_A_CONVERSATION}
        rows, said, name = [_row(each) for each in messages], [""], ""
        for row in rows:
            if isinstance(row, dict):
                said.append(_next_id(said[-1], row))
                row.setdefault("id", said[-1])
                name = self._ends.get(said[-1], name)
        if not name and said[1:]:
            # Many conversations open with "Hi".
            name = f"{said[1]}-{self._openings[said[1]]}"
            self._openings[said[1]] += 1
        self._ends[said[-1]] = name
        for number, row in enumerate(rows, 1):
            record = self._message({"conversation": name} | common | row) if isinstance(row, dict) else row
            yield f"{place}{place and ', '}message {number}", record

    def message(self, value: dict[str, Any]) -> Any:
        """One that stands alone. Unless they name their conversations, a file's are all one. Raises Unreadable."""
        if not isinstance(row := _row(value), dict):
            return row
        self._file = self._file or f"{_next_id('', row)}-0"
        if isinstance(message := self._message({"conversation": self._file} | row), Message):
            key = message.where.session_key
            self._loose[key] = _next_id(self._loose.get(key, ""), row)
            message.id = message.id or ("" if message.at else self._loose[key])
        return message

    def _message(self, row: dict[str, Any]) -> Any:
        try:
            return columns.message(row, self.options, "messages")
        except ValueError as error:
            return Problem.of(error)


def _named(value: dict[str, Any]) -> dict[str, Any]:
    given = {name: field for name, field in value.items() if field is not None}
    values = list(given.values())
    return {field: values[number] for field, number in columns.fields_of(given).items()}


def _row(value: Any) -> dict[str, Any] | LeftOut | Problem:
    if not isinstance(value, dict):
        return Problem("it is not a JSON object")
    row = _named(value)
    if value.get("tool_calls") or value.get("function_call") or columns.role_of(row) in lines.NO_CONVERSATION:
        return LeftOut.NO_CONVERSATION
    if "role" not in row:
        return LeftOut.NO_CONVERSATION if "type" in row else Problem("role is missing")
    content = row.get("text", "")
    texts = [_text(part) for part in (content if isinstance(content, list) else [content])]
    if not all(isinstance(text, str | int | float) for text in texts):
        return Problem("content is neither a text nor a list of parts")
    timed = {"at": row["time"]} if "time" in row else {}
    return timed | row | {"text": "\n\n".join(str(text) for text in texts if text != "")}


def _text(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return part.get("text") if part.get("type", "text") in _TEXT_PARTS else ""


def _next_id(before: str, row: dict[str, Any]) -> str:
    return digest(before, columns.role_of(row), clean(row["text"]))
