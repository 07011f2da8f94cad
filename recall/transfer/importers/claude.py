"""The conversations of Claude's `conversations.json`."""

import re
from typing import Any

from recall.transfer.importers import branches
from recall.transfer.importers.lines import ROLES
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

_THINKING = re.compile(r"<antThinking>[^<]*</antThinking>\s*")


class _Block(Fields):
    type: Word = ""
    text: Text = ""


class _Said(Fields):
    uuid: Id = ""
    parent_message_uuid: Id = ""
    sender: Word
    text: Text = ""
    content: list[_Block] = []
    created_at: Moment = None

    @property
    def words(self) -> str:
        """`text` may hold only the first block, or the reasoning."""
        texts = [block.text.strip() for block in self.content if block.type == "text"]
        if not texts and (self.sender == "human" or not self.content):
            texts = [self.text]
        return _THINKING.sub("", "\n\n".join(texts))


class _Account(Fields):
    uuid: Id = ""


class _Conversation(Fields):
    uuid: Id
    chat_messages: list[Any]
    created_at: Moment = None
    account: _Account = _Account()
    current_leaf_message_uuid: Id = ""


def is_conversation(value: dict[str, Any]) -> bool:
    return "chat_messages" in value


class Reader:
    def __init__(self, options: Options) -> None:
        self.options, self.account = options, ""

    def read(self, place: str, value: dict[str, Any]) -> Records:
        """Raises ValueError or Unreadable."""
        talk = _Conversation.model_validate(value)
        self.account = self.account or talk.account.uuid
        if self.options.person and talk.account.uuid not in ("", self.account):
            raise ValueError("it is another account's than the first; give each person a file of their own")
        where, at = Where(self.options.required_agent, foreign_key("claude", talk.uuid)), talk.created_at
        rows = [checked(_Said, each) for each in talk.chat_messages]
        parents = {row.uuid: row.parent_message_uuid for row in rows if isinstance(row, _Said)}
        # Older exports name no parents, and a bad row would cut the branch short.
        whole = len(parents) == len(rows) and all(parents.values())
        replaced = set(branches.split(parents, talk.current_leaf_message_uuid)[1] if whole else ())
        for number, said in enumerate(rows, 1):
            record: Any
            if isinstance(said, Problem):
                record = said
            elif said.sender not in ROLES:
                record = Problem(f"sender: {said.sender[:40]!r} is neither human nor assistant")
            elif said.uuid in replaced:
                record = LeftOut.REPLACED
            else:
                record = Message(where, said.words, ROLES[said.sender], said.uuid, at=(at := said.created_at or at))
            yield f"{place}, message {number}", record
