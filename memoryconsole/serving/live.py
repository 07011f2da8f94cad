"""Tells open pages that there are new turns. The socket carries no data: a page fetches what its reader may see."""

import asyncio
import logging
import math
import threading
import time
from contextlib import suppress
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from django.dispatch import receiver

from memoryconsole.access.roles import Role, role_of
from memoryconsole.serving import admission, metrics
from recall.models import Turn
from recall.turn.record import turn_recorded

log = logging.getLogger(__name__)

GROUP = "turns"
# Each page that is told fetches itself again. So they are told one by one, and more slowly while turns are queued.
GAP_SECONDS, BUSY_GAP_SECONDS, BUSY_REQUESTS = 0.2, 0.7, 8
_news_for_pages, _news_for_others = threading.Event(), threading.Event()
_pages: set["LiveConsumer"] = set()


@receiver(turn_recorded)
def _note_news(turn: Turn, **kwargs: Any) -> None:
    if not turn.realm:
        _news_for_pages.set()
        _news_for_others.set()


class LiveConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = "none"  # The process listens for all of its pages, so they outlive Redis.

    async def connect(self) -> None:
        role = await database_sync_to_async(role_of)(self.scope["user"])  # type: ignore[arg-type]
        if not role or role < Role.SUPPORT:
            return await self.close()
        await self.accept()
        _pages.add(self)

    async def disconnect(self, code: int) -> None:
        _pages.discard(self)


async def announce_forever() -> None:
    while True:
        await asyncio.sleep(0.8)
        if _news_for_pages.is_set():
            _news_for_pages.clear()
            for page in list(_pages):
                with suppress(Exception):  # It closed a moment ago.
                    await page.send("<!-- news -->")
                queued = admission.in_flight.total() - admission.in_flight["proxy"]  # Open streams are no load.
                await asyncio.sleep(BUSY_GAP_SECONDS if queued > BUSY_REQUESTS else GAP_SECONDS)


async def exchange_forever() -> None:
    """Trade news with the other processes, through the channel layer."""
    warned = -math.inf
    while True:
        try:
            await _exchange(get_channel_layer())
        except Exception as error:
            metrics.channel_layer_up.set(0)
            if time.monotonic() - warned > 60:
                warned = time.monotonic()
                log.warning("Check MEMORYCONSOLE_REDIS_URL (%s). Live pages miss other processes' turns for now", error)
            await asyncio.sleep(1)


async def _exchange(layer: Any) -> None:
    channel = await layer.new_channel()

    async def listen() -> None:
        while True:
            if (await layer.receive(channel))["from"] != channel:
                _news_for_pages.set()

    listener = asyncio.ensure_future(listen())
    try:
        while not (await asyncio.wait([listener], timeout=0.5))[0]:
            await layer.group_add(GROUP, channel)  # Again and again, for Redis may have restarted empty.
            metrics.channel_layer_up.set(1)
            if _news_for_others.is_set():
                _news_for_others.clear()
                await layer.group_send(GROUP, {"type": "news", "from": channel})
        listener.result()
    finally:
        listener.cancel()
