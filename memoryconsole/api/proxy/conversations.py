"""Finds a request's session and turn, for the protocol names neither.

A turn's id holds a fingerprint of its message and one of what came before, system prompts apart. So a request leads to
the turn of its previous message, and thereby to its session; and a repeat leads to its own turn.
"""

import hashlib
import json
import secrets
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone
from django.utils.crypto import salted_hmac

from memoryconsole.api.proxy.call import Call, Exchange
from policies.chats import NOBODY, Address, sender_of
from policies.prepared import Prepared, given
from recall.models import Turn
from recall.store import capture
from recall.store.caller import Caller, identify
from recall.text.commands import is_command
from recall.turn.record import Message

PART = 12  # Hexadecimal digits in each of an id's three parts: the message, what came before, and a random one.
LOOK_BACK = 3  # Earlier messages to try, since the latest may never have arrived.
REPEAT_WITHIN, LOOP_WITHIN = timedelta(hours=1), timedelta(days=1)


class Known(NamedTuple):
    """An earlier turn."""

    pk: int
    key: str
    session_key: str
    message: int | None
    reply: int | None
    reply_text: str | None
    recorded_at: datetime
    policy_version: int


_THEIRS = Turn.objects.filter(person=given("person"), agent__name=given("agent"), realm="", origin="user")
_SINCE = Prepared(_THEIRS.filter(pk__gt=given("turn")).values("pk"))
_BY_ID = (
    _THEIRS.filter(key__gte=given("first"), key__lte=given("last"))
    .order_by("-pk")
    .values("pk", "key", "session__key", "message", "reply", "reply__content", "recorded_at", "policy_version")
)
_ANYWHERE, _IN_SESSION = Prepared(_BY_ID), Prepared(_BY_ID.filter(session__key=given("session")))


class Conversation:
    def __init__(self, call: Call, agent: str, api_key: int) -> None:
        self.call, self.agent, self.api_key = call, agent, api_key
        *self.earlier, self.asked = call.exchanges
        self.fingerprint = self._fingerprint(call.exchanges)
        self.named = self._named_key()
        self.person = sender_of(self._address(self._key("")))

    def locate(self) -> tuple[Caller, Message]:
        """The caller, and the message under the id that it had before if this is a repeat or a tool loop's step."""
        if not self.person:
            address = Address(agent=self.agent, session_key=self._key("nobody"), chat_name="Requests without a user")
            return identify(address, chat=NOBODY), self._message()
        if self.call.is_task:
            address = self._address(self.named or self._key("tasks"))
            return identify(address.model_copy(update={"origin": "internal"})), self._message()

        previous = self._previous()
        history = sum(1 + bool(each.replies) for each in self.earlier if not is_command(each.text)) if previous else 0
        if (same := self._same()) and (not previous or same.session_key == previous.session_key):
            caller = identify(self._address(same.session_key))
            if previous or self._is_repeat(same, caller):
                return caller, self._message(same.key, history)
        key = previous.session_key if previous else self.named or self._key(secrets.token_hex(6))
        return identify(self._address(key)), self._message("", history)

    def _previous(self) -> Known | None:
        """The turn of the message before this one. Of several with its words, the one that got this reply."""
        if not self.earlier:
            return None
        if exact := self._with_id(self._fingerprint(self.earlier)):
            return next((turn for turn in exact if len(exact) > 1 and _got(turn, self.earlier[-1])), exact[0])
        # The client has trimmed or rewritten its history.
        for exchange in reversed(self.earlier[-LOOK_BACK:]):
            for turn in self._with_id(self._digest(exchange.text)):
                if not turn.reply or _got(turn, exchange):
                    return turn
        return None

    def _same(self) -> Known | None:
        if is_command(self.asked.text):  # It is carried out each time.
            return None
        found = self._with_id(self.fingerprint)
        if not found and self.asked.steps:  # A long tool loop may have had its history trimmed.
            found = self._with_id(self.fingerprint[:PART])
        return found[0] if found else None

    def _is_repeat(self, turn: Known, caller: Caller) -> bool:
        """With no history to go by, the same words may also be a new question, which must get today's memories."""
        age = timezone.now() - turn.recorded_at.replace(tzinfo=UTC)
        if self.call.ui_chat and caller.chat.private:  # Open WebUI would have sent any history.
            return True
        if self.asked.steps and not turn.reply:
            return age < LOOP_WITHIN
        if not turn.message or age > REPEAT_WITHIN:
            return False
        return self.call.is_retry or not (
            turn.policy_version != caller.agent.version
            or _SINCE.rows(person=self.person, agent=self.agent, turn=turn.pk, limit=1)
            or caller.reach.observations().filter(pk__gt=turn.message).exclude(replied_in=turn.pk).exists()
        )

    def _with_id(self, start: str) -> list[Known]:
        """The newest turns whose id begins so."""
        within = {"first": start.ljust(3 * PART, "0"), "last": start.ljust(3 * PART, "f"), "session": self.named}
        turns = _IN_SESSION if self.named else _ANYWHERE
        return list(map(Known._make, turns.rows(person=self.person, agent=self.agent, limit=20, **within)))

    def _message(self, turn_id: str = "", history: int = 0) -> Message:
        return Message(
            self.asked.text,
            turn_id or self.fingerprint + secrets.token_hex(PART // 2),
            history_length=history,
            api_key=self.api_key,
            in_view="\n".join(text for each in self.earlier for text in (each.text, *each.replies)),
        )

    def _fingerprint(self, exchanges: list[Exchange]) -> str:
        *earlier, last = exchanges
        before = [[each.text, *each.replies] for each in earlier]
        return self._digest(last.text) + self._digest(json.dumps([last.text, last.attachments, before]))

    def _digest(self, text: str) -> str:
        """Keyed, since an id outlives erasure and is kept for skipped turns, and a short message can be guessed."""
        signed = salted_hmac("proxy turn", f"{self.agent}\0{self.call.user}\0{text}", algorithm="sha256")
        return signed.hexdigest()[:PART]

    def _named_key(self) -> str:
        kind, _, name = self.call.ui_chat.partition(":")
        if name and kind in ("temporary", "local"):
            return f"agent:{self.agent}:incognito-proxy"
        if name and kind == "channel":  # Everybody in it reads the reply.
            return f"agent:{self.agent}:webchat:channel:{_escaped(name)}"
        name = self.call.session or self.call.ui_chat
        return name and self._key(name)

    def _key(self, name: str) -> str:
        """Each person has keys of their own, since a turn's history is counted by the key."""
        owner = hashlib.sha256(self.call.user.encode()).hexdigest()[:8]
        return f"agent:{self.agent}:proxy-{owner}-{_escaped(name)}"

    def _address(self, key: str) -> Address:
        user = self.call.user
        return Address(agent=self.agent, session_key=key, chat_id=user, sender_id=user, sender_name=self.call.user_name)


def _got(turn: Known, exchange: Exchange) -> bool:
    return bool(exchange.replies) and turn.reply_text == capture.clean(exchange.replies[-1], reply=True)


def _escaped(name: str) -> str:
    """The colons of a session key give its chat's type, which a name must not change."""
    return name.replace("%", "%25").replace(":", "%3A")
