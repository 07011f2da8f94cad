"""One chat completion with memory. Whatever goes wrong with memory, the call goes on."""

import asyncio
import logging
from typing import Any
from weakref import WeakValueDictionary

from django.conf import settings
from ninja.errors import HttpError

from memoryconsole.api.proxy import protocol
from memoryconsole.api.proxy.access import Access
from memoryconsole.api.proxy.call import Call
from memoryconsole.api.proxy.conversations import Conversation
from memoryconsole.api.proxy.relay import Relay
from memoryconsole.serving import admission, outages
from memoryconsole.turn_loop import TurnLoop
from recall.text.commands import is_command
from recall.turn.record import Record

log = logging.getLogger(__name__)

STORE_SECONDS = 2  # How long the end of an answer waits for its reply to be stored.
_under_way: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def complete(access: Access, call: Call, headers: dict[bytes, bytes], send: Any) -> None:
    """Raises HttpError before anything is sent."""
    asked = call.exchanges[-1].text if call.exchanges else ""
    command = is_command(asked)
    endpoint = None if command else access.model_server()
    remembers = access.has_memory and call.exchanges and len(asked) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    loop = await _recall(Conversation(call, access.key.agent, access.key.pk)) if remembers else None
    record = loop.record if loop else None

    async def send_with_turn(event: dict[str, Any]) -> None:
        if "headers" in event and record and record.turn.pk:
            event["headers"].append((b"x-memory-turn", b"%d" % record.turn.pk))
        await send(event)

    async def keep(reply: str) -> None:
        try:
            if loop:
                await asyncio.wait_for(loop.keep(call.prefill + reply), STORE_SECONDS)
        except TimeoutError:
            pass  # It is stored once the database is free.
        except Exception as error:
            await _report(error)

    if endpoint:
        body = call.forwarded(record.context if record else "")
        await Relay(endpoint, headers, send_with_turn, keep).run("POST", "/chat/completions", body)
    else:
        await admission.answer(protocol.completion(_command_reply(record), call.body), send_with_turn)


async def _recall(conversation: Conversation) -> TurnLoop:
    loop = TurnLoop(conversation.locate, hurried=True)
    try:
        # A retry that overtakes the first attempt must find its turn.
        async with _under_way.setdefault(conversation.fingerprint, asyncio.Lock()):
            await loop.recall()
    except Exception as error:
        await _report(error)
    return loop


def _command_reply(record: Record | None) -> str:
    if not record:
        raise HttpError(503, "memory: it cannot be reached just now, so the command was not carried out. Try again")
    turn = record.turn
    return turn.detail.command_reply or f"Memory is off here, so nothing was done. {turn.get_reason_display()}."


async def _report(error: Exception) -> None:
    if not await asyncio.to_thread(outages.handle, error):
        log.error("Memory failed, and a proxied call went on without it", exc_info=error)
