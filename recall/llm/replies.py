"""What a model answers, in types of our own, so that no caller needs the SDK."""

import json
from dataclasses import dataclass, field
from typing import Any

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
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}}


@dataclass
class Reply:
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    cut_short: bool = False  # It ran into the token limit.
    prompt_tokens: int | None = None  # None if the server does not count.
    completion_tokens: int | None = None

    def message(self) -> Message:
        """This reply as part of the next request."""
        calls = {"tool_calls": [call.echo() for call in self.tool_calls]} if self.tool_calls else {}
        return {"role": "assistant", "content": self.text, **calls}


def tool(name: str, description: str, /, **parameters: tuple[str, str]) -> Tool:
    """A function for the model to call. Each parameter is required, and given as its JSON type and its meaning."""
    properties = {key: {"type": kind, "description": meaning} for key, (kind, meaning) in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
