"""Tells open pages that there are new turns. The socket carries no data: a page fetches what its reader may see."""

import asyncio
import threading
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from django.dispatch import receiver

from memoryconsole.roles import Role, role_of
from recall.models import Turn
from recall.record import turn_recorded

GROUP = "turns"
_news = threading.Event()


@receiver(turn_recorded)
def _note_news(turn: Turn, **kwargs: Any) -> None:
    if not turn.realm:
        _news.set()


async def announce_forever() -> None:
    layer: Any = get_channel_layer()
    while True:
        await asyncio.sleep(1)
        if _news.is_set():
            _news.clear()
            await layer.group_send(GROUP, {"type": "news"})


class LiveConsumer(AsyncWebsocketConsumer):
    groups = [GROUP]

    async def connect(self) -> None:
        role = await database_sync_to_async(role_of)(self.scope["user"])
        await (self.accept() if role and role >= Role.SUPPORT else self.close())

    async def news(self, event: dict[str, Any]) -> None:
        await self.send("<!-- news -->")
