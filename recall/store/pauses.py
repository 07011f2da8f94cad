"""Whether something was said while memory was off, for messages that arrive late or from a file."""

from datetime import datetime
from functools import cache

from policies import pauses
from policies.chats import ResolvedChat
from policies.models import Agent, Chat, Pause
from policies.people import identities
from policies.prepared import Prepared, given

_ANY = Prepared(Pause.objects.filter(agent=given("agent"), realm=given("realm")).values("pk"))
_OF = Prepared(Pause.objects.filter(agent=given("agent"), realm=given("realm"), digest=given("digest")))


class History:
    """One agent's pauses. It remembers what it has read, so make a new one for each transaction."""

    def __init__(self, agent_id: int, realm: str = "") -> None:
        self._agent, self._realm = Agent(pk=agent_id), realm
        self._any = bool(_ANY.rows(agent=agent_id, realm=realm, limit=1))
        self._pauses = cache(self._read)

    def __bool__(self) -> bool:
        return self._any

    def covers(self, session_key: str, chat: ResolvedChat, person: str, at: datetime | None) -> bool:
        """A message with no time may be from any pause that still lasts."""
        return self._any and any(
            (at is None or pause.since <= at) if pause.until is None else (at and pause.since <= at < pause.until)
            for pause in self._pauses(session_key, chat, person)
        )

    def _read(self, session_key: str, chat: ResolvedChat, person: str) -> list[Pause]:
        chats = [chat]
        if not person and (chat.private or not chat.chat_id):  # It may be from anybody on that key.
            sharing = Chat.objects.filter(agent=self._agent, realm=self._realm, sessions__key=session_key)
            chats += [each.resolved for each in sharing]
        people = {person, *(each.person for each in chats)} - {""}
        digests = {pauses.of_person(linked) for each in people for linked in identities(self._agent, each)}
        digests.update(map(pauses.of_chat, chats), (pauses.of_session(session_key, each) for each in chats))
        return [pause for each in digests for pause in _OF.all(agent=self._agent.pk, realm=self._realm, digest=each)]
