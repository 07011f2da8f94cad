"""One conversation of ChatGPT's `conversations.json`."""

import re
from typing import Any

from recall.transfer.importers import branches
from recall.transfer.importers.entries import digest
from recall.transfer.importers.places import foreign_key
from recall.transfer.importers.records import (
    Fields,
    Id,
    LeftOut,
    Message,
    Moment,
    Options,
    Problem,
    Records,
    Text,
    Where,
    Word,
    checked,
)

# A name that it links keeps its words. Every other mark stands for a source or a widget.
_ENTITY = re.compile(r'\ue200entity\ue202\[\s*"[^"]{0,99}",\s*"([^"]{0,300})"[^\ue200\ue201]*\ue201')
_MARKS = re.compile(
    r" ?(?:\ue200[^\ue200\ue201]*\ue201|【[^【】]{0,40}(?:†|oaicite)[^【】]*】"
    r"|:contentReference\[[\w:]{0,40}]\{index=\d+})"
    r"|[\ue200-\ue206]"
)


class _Author(Fields):
    role: Word


class _Part(Fields):
    text: Text = ""  # What was said aloud. An image has none.


class _Content(Fields):
    content_type: Word = "text"
    parts: list[Text | _Part | None] = []


class _Metadata(Fields):
    is_visually_hidden_from_conversation: bool = False


class _Said(Fields):
    author: _Author
    content: _Content
    create_time: Moment = None
    recipient: Word = "all"
    channel: Word = "final"
    metadata: _Metadata = _Metadata()

    @property
    def is_shown(self) -> bool:
        spoken = self.author.role in ("user", "assistant") and self.content.content_type in ("text", "multimodal_text")
        hidden = self.metadata.is_visually_hidden_from_conversation
        return spoken and not hidden and self.recipient in ("all", "") and self.channel in ("final", "")

    @property
    def text(self) -> str:
        parts = (part if isinstance(part, str) else part.text for part in self.content.parts if part)
        text = "\n\n".join(filter(None, parts))
        return _MARKS.sub("", _ENTITY.sub(r"\1", text)) if self.author.role == "assistant" else text


class _Node(Fields):
    parent: Id = ""
    message: Any = None


class _Conversation(Fields):
    mapping: dict[Id, _Node]
    id: Id = ""
    conversation_id: Id = ""
    current_node: Id = ""
    create_time: Moment = None
    is_do_not_remember: bool = False


def is_conversation(value: dict[str, Any]) -> bool:
    return "mapping" in value


def read(place: str, value: dict[str, Any], options: Options) -> Records:
    """Raises ValueError or Unreadable."""
    talk = _Conversation.model_validate(value)
    name = talk.id or talk.conversation_id or digest(min(talk.mapping, default=""), talk.create_time)
    where, at = Where(options.required_agent, foreign_key("chatgpt", name)), talk.create_time
    shown, replaced = branches.split({id: node.parent for id, node in talk.mapping.items()}, talk.current_node)
    yield from ((place, LeftOut.REPLACED) for id in replaced if talk.mapping[id].message)
    for number, id in enumerate((id for id in shown if talk.mapping[id].message), 1):
        record: Any
        if talk.is_do_not_remember:
            record = LeftOut.NOT_TO_REMEMBER
        elif isinstance(said := checked(_Said, talk.mapping[id].message), Problem):
            record = said
        elif said.is_shown:
            record = Message(where, said.text, said.author.role, id, at=(at := said.create_time or at))
        else:
            record = LeftOut.NO_CONVERSATION
        yield f"{place}, message {number}", record
