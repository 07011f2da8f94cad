"""Puts a reply together from the chunks of a chat completion, as servers really send them."""

import json
from dataclasses import dataclass, field
from typing import Any

from recall.llm.replies import Reply, ToolCall

Json = dict[str, Any]


@dataclass
class Assembly:
    reply: Reply = field(default_factory=Reply)
    finish_reason: str = ""
    _open_calls: dict[object, ToolCall] = field(default_factory=dict)  # The latest one at each index.

    def add(self, chunk: Json) -> str:
        """Take in a chunk, or a whole completion, and give the text that is new."""
        if usage := chunk.get("usage"):
            self.reply.prompt_tokens = int(usage.get("prompt_tokens") or 0)
            self.reply.completion_tokens = int(usage.get("completion_tokens") or 0)
        if not (choice := next((each for each in chunk.get("choices") or () if not each.get("index")), None)):
            return ""
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        self.reply.cut_short = self.finish_reason == "length"
        delta = choice.get("delta") or choice.get("message") or {}
        for part in delta.get("tool_calls") or ():
            self._add_call(part)
        _extend(self.reply.extra, delta, but=("role", "content", "tool_calls"))
        content = delta.get("content") or []
        return "".join(map(self._add_part, [{"type": "text", "text": content}] if type(content) is str else content))

    def _add_part(self, part: Json) -> str:
        parts = self.reply.parts
        if not parts or parts[-1]["type"] != part["type"]:
            parts.append({"type": part["type"]})
        _extend(parts[-1], part, but=("type",))
        text = _storable(part.get("text")) if part["type"] == "text" else ""
        self.reply.text += text
        return text

    def _add_call(self, part: Json) -> None:
        function, calls = part.get("function") or {}, self.reply.tool_calls
        id, name, piece = _storable(part.get("id")), _storable(function.get("name")), function.get("arguments")
        piece = json.dumps(piece) if isinstance(piece, dict) else _storable(piece)
        index = part.get("index")
        call = next((each for each in reversed(calls) if each.id == id and not name), self._open_calls.get(index))
        # Some servers give every call the index 0, or none. A name then opens the next one, unless it is only repeated.
        if not call or (name and call.name and (id not in ("", call.id) or (piece and call.arguments is not None))):
            calls.append(call := ToolCall(f"call_{len(calls)}"))
        self._open_calls[index] = call
        call.id, call.name = id or call.id, name or call.name
        call.raw_arguments += piece
        _extend(call.extra, part, but=("index", "id", "type", "function"))


def _extend(whole: Json, piece: Json, *, but: tuple[str, ...]) -> None:
    """Text and lists come in pieces. Anything else comes whole."""
    for name, value in piece.items():
        if name in but or value is None:
            continue
        if isinstance(value, str):
            whole[name] = whole.get(name, "") + _storable(value)
        elif isinstance(value, list):
            whole.setdefault(name, []).extend(value)
        else:
            whole[name] = value


def _storable(text: str | None) -> str:
    """JSON can carry a NUL or half a surrogate pair, which no database takes."""
    return (text or "").replace("\0", "").encode(errors="replace").decode()
