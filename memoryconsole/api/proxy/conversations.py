"""Finds a request's session and turn, for the protocol names neither.

A turn's id holds a fingerprint of its message and one of what came before, system prompts apart. So a request leads to
the turn of its previous message, and thereby to its session; and a repeat leads to its own turn.
"""

import hashlib
import json
import secrets
from datetime import timedelta
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from memoryconsole.api.proxy.call import Call, Exchange
from policies.chats import NOBODY, Address, sender_of
from recall.models import Turn
from recall.store import capture
from recall.store.caller import Caller, identify
from recall.text.commands import is_command
from recall.turn.record import Message

PART = 12  # Hexadecimal digits in each of an id's three parts: the message, what came before, and a random one.
LOOK_BACK = 3  # Earlier messages to try, since the latest may never have arrived.
REPEAT_WITHIN, LOOP_WITHIN = timedelta(hours=1), timedelta(days=1)
_FIELDS = ("pk", "key", "session__key", "message", "reply", "reply__content", "recorded_at", "policy_version")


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
        if (same := self._same()) and (not previous or same.session__key == previous.session__key):
            caller = identify(self._address(same.session__key))
            if previous or self._is_repeat(same, caller):
                return caller, self._message(same.key, history)
        key = previous.session__key if previous else self.named or self._key(secrets.token_hex(6))
        return identify(self._address(key)), self._message("", history)

    def _previous(self) -> Any:
        """The turn of the message before this one. Of several with its words, the one that got this reply."""
        if not self.earlier:
            return None
        if exact := self._with_ids(self._fingerprint(self.earlier)):
            return next((turn for turn in exact if len(exact) > 1 and _got(turn, self.earlier[-1])), exact[0])
        # The client has trimmed or rewritten its history.
        recent = {self._digest(each.text): each for each in self.earlier[-LOOK_BACK:]}
        alike = self._with_ids(*recent)
        return next((turn for turn in alike if not turn.reply or _got(turn, recent[turn.key[:PART]])), None)

    def _same(self) -> Any:
        if is_command(self.asked.text):  # It is carried out each time.
            return None
        found = self._with_ids(self.fingerprint) or (self.asked.steps and self._with_ids(self.fingerprint[:PART]))
        return found[0] if found else None

    def _is_repeat(self, turn: Any, caller: Caller) -> bool:
        """With no history to go by, the same words may also be a new question, which must get today's memories."""
        age = timezone.now() - turn.recorded_at
        if self.call.ui_chat and caller.chat.private:  # Open WebUI would have sent any history.
            return True
        if self.asked.steps and not turn.reply:
            return age < LOOP_WITHIN
        if not turn.message or age > REPEAT_WITHIN:
            return False
        return self.call.is_retry or not (
            turn.policy_version != caller.agent.version
            or self._turns().filter(pk__gt=turn.pk).exists()
            or caller.reach.observations().filter(pk__gt=turn.message).exclude(pk=turn.reply).exists()
        )

    def _turns(self) -> QuerySet[Turn]:
        return Turn.objects.filter(person=self.person, agent__name=self.agent, realm="", origin="user")

    def _with_ids(self, *starts: str) -> list[Any]:
        ranges = (Q(key__range=(each.ljust(3 * PART, "0"), each.ljust(3 * PART, "f"))) for each in starts)
        turns = self._turns().filter(reduce(or_, ranges), Q(session__key=self.named) if self.named else Q())
        return list(turns.order_by("-pk").values_list(*_FIELDS, named=True)[:20])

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


def _got(turn: Any, exchange: Exchange) -> bool:
    return bool(exchange.replies) and turn.reply__content == capture.clean(exchange.replies[-1], reply=True)


def _escaped(name: str) -> str:
    """The colons of a session key give its chat's type, which a name must not change."""
    return name.replace("%", "%25").replace(":", "%3A")
