"""The playground's socket: JSON orders in, and HTML fragments out, which htmx swaps in by id."""

import asyncio
import logging
from typing import Any, Literal

from channels.generic.websocket import AsyncWebsocketConsumer
from django.template.loader import render_to_string
from django.utils import timezone
from pydantic import Field, ValidationError

from memoryconsole.access.roles import Role, role_of
from memoryconsole.pages.frame import reader_zone
from memoryconsole.playground.conversation import Run, scene_runs
from memoryconsole.playground.exchange import Exchange
from memoryconsole.playground.seat import Seat, count_action
from memoryconsole.playground.setup import Refused, Setup
from memoryconsole.playground.views import shown
from memoryconsole.serving import limits, outages, workers
from recall.llm.capacity import Overloaded

log = logging.getLogger(__name__)

MAX_CHARS = 8000
MAX_FRAME = 16 * MAX_CHARS
MAX_WAITING = 4
PAINT_SECONDS = 0.04  # A fast model's tokens share a frame.
BEAT_SECONDS = 0.7  # Between a scene's lines, for the audience to follow.


class Order(Setup):
    action: Literal["say", "scene", "stop"]
    text: str = Field("", max_length=MAX_CHARS)
    scene: str = ""


class PlaygroundConsumer(AsyncWebsocketConsumer):
    """`serving.sockets` checks the user before each message, and closes the socket once their seat is stale."""

    channel_layer_alias = "none"  # It answers only its own socket, so it need not fail with Redis.

    def __init__(self) -> None:
        super().__init__()
        self.orders: set[asyncio.Task[None]] = set()
        self.one_at_a_time = asyncio.Lock()

    async def connect(self) -> None:
        user: Any = self.scope["user"]
        role = await workers.run(role_of, user)
        self.seat = Seat(user, role or Role.GUEST)
        await (self.accept() if role else self.close())

    async def disconnect(self, code: int) -> None:
        await self._stop()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            order = _read(text_data)
            if order.action == "stop" and self.orders:
                return await self._stop()
            if len(self.orders) >= MAX_WAITING:
                raise Refused("Wait for the replies so far, or stop them.")
            count_action(self.seat.user.pk)
        except Refused as refusal:
            return await self.send(_notice(refusal))
        task = asyncio.create_task(self._carry_out(order))
        self.orders.add(task)
        task.add_done_callback(self.orders.discard)

    async def _stop(self) -> None:
        for task in self.orders:
            task.cancel()
        await asyncio.gather(*self.orders, return_exceptions=True)

    async def _carry_out(self, order: Order) -> None:
        try:
            async with self.one_at_a_time:
                if order.action == "say":
                    await self._play(await workers.run(Run.of, self.seat, order, order.text))
                elif order.action == "scene":
                    runs = await workers.run(scene_runs, self.seat, order.scene, order.compare)
                    for index, run in enumerate(runs):
                        await asyncio.sleep(BEAT_SECONDS if index else 0)
                        await self._play(run)
        except Refused as refusal:
            await self.send(_notice(refusal))
        except Overloaded:
            await self.send(_notice(limits.OVERLOADED))
        except Exception as error:
            if not (cause := await asyncio.to_thread(outages.handle, error)):
                log.exception("A playground message failed")
            await self.send(_notice(cause or "Something went wrong on the server. Its log has the cause."))

    async def _play(self, run: Run) -> None:
        loop, news = asyncio.get_running_loop(), asyncio.Event()
        run.changed = lambda: loop.call_soon_threadsafe(news.set)
        await self._show("begun", run.exchange)
        painter = asyncio.create_task(self._paint(run.exchange, news))
        try:
            await run.play()
        finally:
            painter.cancel()
            run.exchange.done = True
            await self._show("progress", run.exchange)

    async def _paint(self, exchange: Exchange, news: asyncio.Event) -> None:
        painted = None
        while await news.wait():
            news.clear()
            # Tokens leave the inspector alone, so that it can be read while they arrive.
            state = (len(exchange.steps), exchange.record and len(exchange.record.recalled))
            await self._show("progress", exchange, with_panel=state != painted)
            painted = state
            await asyncio.sleep(PAINT_SECONDS)

    async def _show(self, part: str, exchange: Exchange, with_panel: bool = True) -> None:
        def render() -> str:
            with timezone.override(reader_zone(self.scope["cookies"])):
                return render_to_string(f"playground/frames.html#{part}", shown(exchange, with_panel))

        await self.send(await workers.run(render))


def _notice(text: object) -> str:
    return render_to_string("playground/frames.html#notice", {"notice": text})


def _read(frame: str | None) -> Order:
    if frame is None or len(frame) > MAX_FRAME:
        raise Refused(f"A message is text of at most {MAX_CHARS:,} characters.")
    try:
        return Order.model_validate_json(frame)
    except ValidationError as invalid:
        raise Refused.of(invalid) from None
