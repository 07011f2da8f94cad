"""Which chat and person an imported memory belongs to."""

import re
from functools import lru_cache

from policies.chats import WEBCHAT, Address, ResolvedChat, is_incognito, resolve, sender_of
from recall.store.caller import key_chat
from recall.store.scope import is_key
from recall.transfer.importers.entries import Place
from recall.transfer.importers.records import LeftOut, Note, Options, Unreadable, Where

FOREIGN = "import:"  # Begins the session keys of what no gateway has seen.
NOTES_KEY = f"{FOREIGN}notes"
UNKNOWN_CHAT = "transcript"  # In the session key that is made up for a transcript which names none.


@lru_cache(maxsize=20_000)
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
    if person and chat.private and not chat.person:
        chat = _own_chat(person) if address.session_key.startswith(FOREIGN) else chat._replace(person=person)
        return Place.of(address.agent, address.session_key, chat, chosen=True)
    return Place.of(address.agent, address.session_key, chat, sender_of(address))


def foreign_key(product: str, name: str) -> str:
    """A session key for another product's conversation. A colon in its name could make it pass for a group."""
    return f"{FOREIGN}{product}-{name.replace(':', '%3A')}"


def is_made_up(session_key: str) -> bool:
    return f":{UNKNOWN_CHAT}-" in session_key


def of_note(note: Note, options: Options) -> Place | LeftOut:
    """Raises Unreadable or ValueError."""
    agent, person = options.agent, note.person or options.person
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
        return Place(agent, chosen=True)
    return Place.of(agent, note.session_id or NOTES_KEY, _own_chat(person), chosen=True)


def _own_chat(person: str) -> ResolvedChat:
    """What names no chat lives in its person's direct one, so that denying, pausing or erasing that covers it."""
    provider, _, sender = person.partition(":")
    return key_chat(person) if is_key(person) else ResolvedChat(provider, "direct", sender.lower(), person=person)
