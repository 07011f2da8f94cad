"""Whom each reply in a file of messages answers."""

from collections import OrderedDict, defaultdict, deque
from typing import Any

from recall.importers.entries import Place
from recall.importers.places import locate
from recall.importers.records import AFTER_BAD_RECORD, Message, Problem, Records, Where

_REMEMBERED = 200_000
_CONTESTED = Problem("several people are waiting for this reply; say whom it answers with reply_to or sender_id")


class Questions:
    """The latest messages that people wrote in a file, so that each reply can join the one that it answers."""

    def __init__(self) -> None:
        self.latest: OrderedDict[tuple[Any, ...], tuple[Where, str, int]] = OrderedDict()
        self.doubts = 0

    def note(self, message: Message) -> None:
        where = message.where
        names: list[tuple[str, ...]] = [where[:2]]
        if where.sender_id or where.chat_id:
            names += [
                (where.agent, where.session_key, kind, value)
                for kind, value in (("id", message.id), ("sender", where.sender_id), ("chat", where.chat_id))
                if value
            ]
        self._keep(names, (where, message.id, self.doubts))

    def doubt(self) -> None:
        """After a record that could not be read, the nearest message may not be the one that a reply answers."""
        self.doubts += 1

    def answered_by(self, reply: Message) -> tuple[Where, str]:
        """The chat and id of the message that `reply` names, or else of the nearest before it. Raises ValueError."""
        where, get = reply.where, self.latest.get
        session = where[:2]
        for name in (("id", reply.reply_to or reply.id), ("sender", where.sender_id), ("chat", where.chat_id)):
            if name[1] and (asked := get(session + name)) and _may_answer(where, asked[0]):
                return asked[:2]
        if not ((asked := get(session)) and _may_answer(where, asked[0])):
            return where, ""
        if asked[2] != self.doubts and (asked[0].sender_id or asked[0].chat_id) and _on_main_key(where):
            raise ValueError(AFTER_BAD_RECORD)
        return asked[:2]

    def _keep(self, names: list[tuple[str, ...]], asked: tuple[Where, str, int]) -> None:
        for name in names:
            self.latest[name] = asked
            self.latest.move_to_end(name)
        while len(self.latest) > _REMEMBERED:
            self.latest.popitem(last=False)


def _may_answer(reply: Where, asked: Where) -> bool:
    """A reply that names another chat than the message before it answers somebody else."""
    if reply == asked:
        return True
    if reply.provider and reply.provider.lower() != (asked.provider.lower() or reply.provider.lower()):
        return False
    if reply.chat_id and asked.chat_id and reply.chat_id != asked.chat_id:
        return False
    if (reply.sender_id or reply.chat_id) in ("", asked.sender_id, asked.chat_id):
        return True
    # The sender is then the agent itself, unless only the sender tells this chat from the others on its key.
    place = locate(asked._replace(sender_id="", chat_id=reply.chat_id))
    return isinstance(place, Place) and bool(place.chat and place.chat.chat_id not in ("", place.chat.provider))


def uncontested(records: Records) -> Records:
    """On the main key, two people's messages and then two replies could pair either way. Such replies are refused."""
    askers: dict[str, deque[Message]] = defaultdict(lambda: deque(maxlen=100))
    replies: dict[str, int] = defaultdict(int)
    held: dict[str, tuple[str, Message]] = {}  # A lone reply goes to the nearest message, so the first has to wait.
    for place, message in records:
        if type(message) is not Message or message.entry_id or not _on_main_key(message.where):
            yield place, message
            continue
        waiting = askers[agent := message.where.agent]
        if message.role == "user":
            if agent in held:
                yield held.pop(agent)
            if replies.pop(agent, 0):
                waiting.clear()
            waiting.append(message)
            yield place, message
            continue
        replies[agent] += 1
        named = message.reply_to or message.where.sender_id or message.where.chat_id
        if named or len({each.where for each in waiting}) < 2 or any(m.id and m.id == message.id for m in waiting):
            yield place, message
        elif replies[agent] == 1:
            held[agent] = place, message
        else:
            if agent in held:
                yield held.pop(agent)[0], _CONTESTED
            yield place, _CONTESTED
    yield from held.values()


def _on_main_key(where: Where) -> bool:
    """OpenClaw puts everybody's direct messages on it."""
    return where.session_key[-5:].lower() == ":main" and where.session_key.count(":") == 2
