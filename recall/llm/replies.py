"""What a model answers, in types of our own."""

import json
from dataclasses import dataclass, field
from typing import Any

from recall.text.reasoning import without_reasoning

Message = dict[str, Any]
Tool = dict[str, Any]


class ModelError(Exception):
    """Its text is in plain words, and safe to show and record."""

    def __init__(self, text: str, detail: str = "") -> None:
        super().__init__(text)
        self.detail = detail  # The server's own words, which may repeat the prompt. Never store them.


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    raw_arguments: str = ""
    extra: dict[str, Any] = field(default_factory=dict)  # The server's own fields, such as a thought's signature.

    @property
    def arguments(self) -> dict[str, Any] | None:
        """None if the model did not send a JSON object."""
        try:
            arguments = json.loads(self.raw_arguments)
        except (ValueError, RecursionError):
            return None
        return arguments if isinstance(arguments, dict) else None

    def result(self, content: str) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": content}

    def echo(self) -> dict[str, Any]:
        # Servers parse the arguments in the history again, and refuse the whole request if they cannot.
        arguments = "{}" if self.arguments is None else self.raw_arguments
        function = {"name": self.name, "arguments": arguments}
        return {"id": self.id, "type": "function", "function": function, **self.extra}


@dataclass
class Reply:
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    cut_short: bool = False  # It ran into the token limit.
    prompt_tokens: int | None = None  # None if the server does not count.
    completion_tokens: int | None = None
    parts: list[dict[str, Any]] = field(default_factory=list)  # The content, with any that is not text.
    extra: dict[str, Any] = field(default_factory=dict)  # The server's own fields, such as `reasoning_content`.

    @property
    def answer(self) -> str:
        """The text without what the model thought aloud."""
        return without_reasoning(self.text).strip()

    def message(self) -> Message:
        """This reply as it came, for the next request. Reasoning models refuse to go on without their own fields."""
        content = self.parts if any(part["type"] != "text" for part in self.parts) else self.text
        calls = {"tool_calls": [call.echo() for call in self.tool_calls]} if self.tool_calls else {}
        return {"role": "assistant", "content": content, **calls, **self.extra}


def tool(name: str, description: str, /, **parameters: tuple[str, str]) -> Tool:
    """A function for the model to call. Each parameter is required, and given as its JSON type and its meaning."""
    properties = {key: {"type": kind, "description": meaning} for key, (kind, meaning) in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
