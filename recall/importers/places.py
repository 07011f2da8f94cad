"""Which chat and person an imported memory belongs to."""

import re
from collections import OrderedDict
from functools import lru_cache
from typing import Any

from policies.chats import WEBCHAT, Address, ResolvedChat, is_incognito, resolve, sender_of
from recall.caller import key_chat
from recall.importers.entries import Place
from recall.importers.records import LeftOut, Message, Note, Options, Unreadable, Where
from recall.scope import is_key

NOTES_KEY = "import:notes"
UNKNOWN_CHAT = "transcript"  # In the session key that is made up for a transcript which names none.
_REMEMBERED = 200_000


@lru_cache(maxsize=50_000)
def locate(where: Where, person: str = "") -> Place | LeftOut:
    """The place that a gateway's call would have had. `person` is for a private chat with none. Raises ValueError."""
    if is_incognito(where.session_key):
        return LeftOut.INCOGNITO
    address = Address(**{name: value for name, value in where._asdict().items() if value})
    chat = resolve(address)
    if chat.provider != WEBCHAT and not (where.provider and where.chat_id):
        # A gateway on a real channel always names both, and a file may leave them to the key.
        chat_id = chat.chat_id or where.sender_id or chat.provider
        address = address.model_copy(update={"provider": chat.provider, "chat_id": chat_id})
        chat = resolve(address)
    if not chat.interactive:
        return LeftOut.MACHINE
    place = Place.of(address.agent, address.session_key, chat, sender_of(address))
    if person and chat.private and not chat.person:
        unowned, place = place, Place.of(address.agent, address.session_key, chat._replace(person=person))
        place.unowned = unowned
    return place


def is_made_up(session_key: str) -> bool:
    return f":{UNKNOWN_CHAT}-" in session_key


def of_note(note: Note, options: Options) -> Place | LeftOut:
    """Raises Unreadable or ValueError."""
    agent, person = options.agent, options.person
    if not (person or options.shared):
        raise Unreadable("notes name no chat; give them to one person with --person, or to every chat with --shared")
    if not agent:
        raise Unreadable("notes do not say whose they are; choose an agent with --agent")
    for key in filter(None, (note.session_id, note.key_in_topic)):
        # What was saved from a group, a named peer or an incognito chat stays that chat's own.
        origin = locate(Where(agent, re.sub(r"(?i)^agent:[^:]+:", f"agent:{agent}:", key)))
        if origin == LeftOut.INCOGNITO or (isinstance(origin, Place) and origin.chat and origin.chat.chat_id):
            return origin
    if not person:
        return Place(agent)
    # A person's notes live in their direct chat, so that denying or erasing it covers them.
    provider, _, sender = person.partition(":")
    chat = key_chat(person) if is_key(person) else ResolvedChat(provider, "direct", sender.lower(), person=person)
    return Place.of(agent, note.session_id or NOTES_KEY, chat)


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
        if asked[2] != self.doubts and _is_shared(asked[0]):
            raise ValueError("this reply follows a bad record, so it is not clear whom it answers")
        return asked[:2]

    def _keep(self, names: list[tuple[str, ...]], asked: tuple[Where, str, int]) -> None:
        for name in names:
            self.latest[name] = asked
            self.latest.move_to_end(name)
        while len(self.latest) > _REMEMBERED:
            self.latest.popitem(last=False)


def _is_shared(where: Where) -> bool:
    """Whether its key is the one that OpenClaw puts everybody's direct messages on."""
    return bool(where.sender_id or where.chat_id) and where.session_key.lower() == f"agent:{where.agent}:main"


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
