"""Turns the messages of one file into entries."""

from collections import Counter, OrderedDict
from datetime import time

from recall.models import MESSAGE_TYPES
from recall.store import capture
from recall.text import commands
from recall.transfer.importers import places
from recall.transfer.importers.entries import Entry, Place, digest
from recall.transfer.importers.records import LeftOut, Message
from recall.transfer.importers.replies import Questions

MOST_SPEAKERS, OPEN_SESSIONS, LAST_CHARS = 6, 20_000, 500


class Messages:
    def __init__(self, person: str) -> None:
        self.person, self.questions = person, Questions()
        self.speakers: dict[str, str] = {}  # The names on what goes to `person`.
        self._times_said: Counter[int] = Counter()
        self._last: OrderedDict[object, str] = OrderedDict()  # By session. It may have asked for a secret.
        self._paused: set[object] = set()
        self._run = object()  # Keeps its conversations apart from those of an earlier reading of the same file.

    def entry(self, message: Message, source: str) -> Entry | LeftOut:
        """Raises ValueError."""
        where, asked, role = message.where, "", message.role
        if role == "user":
            self.questions.note(message)
        elif not message.entry_id:
            where, asked = self.questions.answered_by(message)
        if isinstance(place := places.locate(where, self.person), LeftOut):
            return place
        before, conversation = self._last.get(_session(place), ""), (self._run, _session(place))
        text = capture.Cleaned(message.text, reply=role == "assistant", after=before, conversation=conversation)
        if (command := commands.parse(text)) and role == "user":
            self._obey(command, place)
        if command or message.is_command:
            return LeftOut.NO_CONVERSATION
        if not self._paused.isdisjoint((_session(place), _person(place))):
            return LeftOut.PAUSED
        self._remember(place, text)
        fields = {"type": MESSAGE_TYPES[role], "speaker": message.speaker, "content": text, "at": message.at}
        entry = Entry.of(place, fields | {"external_id": message.entry_id or message.id}, source)
        name = f"{message.id}#{digest(text)}" if message.numbered else message.id or self._name(message, entry)
        entry.draft.key = capture.message_key(role, name)
        if asked and asked != message.id:
            entry.alias = capture.message_key(role, asked)
        if message.entry_id and message.at:
            entry.twin_by = "external_id"
        elif message.maybe_captured and message.at:
            entry.twin_by = "chat"
        elif message.at and not (message.id and place.person) and not _is_day(message):
            entry.twin_by = "session_key"
        speaker = message.speaker if role == "user" else ""
        entry.chat_name = message.chat_name or (speaker if place.private and place.person else "")
        if speaker and place.chosen and len(self.speakers) < MOST_SPEAKERS:
            self.speakers.setdefault(speaker.casefold(), speaker)
        return entry

    def _obey(self, command: commands.Command, place: Place) -> None:
        """A pause in the file holds, whether or not the console heard of it at the time."""
        match command.words:
            case ["off", *_]:
                self._paused.add(_session(place))
            case ["never", *_]:
                self._paused.add(_person(place))
            case ["on"]:
                self._paused -= {_session(place), _person(place)}

    def _remember(self, place: Place, text: str) -> None:
        self._last[_session(place)] = text[-LAST_CHARS:]
        self._last.move_to_end(_session(place))
        if len(self._last) > OPEN_SESSIONS:
            self._last.popitem(last=False)

    def _name(self, message: Message, entry: Entry) -> str:
        """For one with no id: its text and time. With no time of day, a second "yes" is told by being the second."""
        parts: list[object] = [entry.draft.content, message.at]
        if not message.at or _is_day(message):
            said = hash((entry.place, message.role, *parts))
            parts += [self._times_said[said]] if said in self._times_said else []
            self._times_said[said] += 1
        return f"#{digest(*parts)}"


def _session(place: Place) -> object:
    return place.agent, place.session_key, place.chat


def _person(place: Place) -> object:
    return (place.agent, place.person) if place.person else _session(place)


def _is_day(message: Message) -> bool:
    return bool(message.at and message.at.time() == time.min)
