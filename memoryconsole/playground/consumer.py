"""The playground's socket: JSON orders in, and HTML fragments out, which htmx swaps in by id."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Literal

from channels.generic.websocket import AsyncWebsocketConsumer
from django.template.loader import render_to_string
from django.utils import timezone
from pydantic import Field, ValidationError

from memoryconsole.access.roles import Role, role_of
from memoryconsole.pages.frame import reader_zone
from memoryconsole.playground import picture
from memoryconsole.playground.conversation import Queues, Run, scene_runs
from memoryconsole.playground.exchange import Exchange
from memoryconsole.playground.setup import Refused, Setup
from memoryconsole.playground.views import shown
from memoryconsole.playground.visitor import Visitor, count_action
from memoryconsole.serving import limits, outages, workers
from recall.capacity import Overloaded

log = logging.getLogger(__name__)

MAX_CHARS = 8000
MAX_FRAME = 16 * MAX_CHARS
MAX_WAITING = 4
PAINT_SECONDS = 0.04  # A fast model's tokens share a frame.
BEAT_SECONDS, MAX_BEATS = 0.9, 10  # Between a scene's lines, for the audience to follow.


class Order(Setup):
    action: Literal["say", "scene", "stop"]
    text: str = Field("", max_length=MAX_CHARS)
    scene: str = ""
    key: str = Field("", pattern=r"^([0-9a-f]{32})?$")  # Of an earlier message, to be answered again.


class PlaygroundConsumer(AsyncWebsocketConsumer):
    """`serving.sockets` checks the user before each message, and closes the socket once their access has changed."""

    channel_layer_alias = "none"  # It answers only its own socket, so it need not fail with Redis.

    def __init__(self) -> None:
        super().__init__()
        self.orders: dict[asyncio.Task[None], list[Run]] = {}
        self.queues = Queues()

    async def connect(self) -> None:
        user: Any = self.scope["user"]
        role = await workers.run(role_of, user)
        self.visitor = Visitor(user, role or Role.GUEST)
        await (self.accept() if role else self.close())

    async def disconnect(self, code: int) -> None:
        self._stop()
        await asyncio.gather(*self.orders, return_exceptions=True)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        async with self._explaining():
            order = _read(text_data)
            if order.action == "stop":
                return self._stop()
            if any(self._repeats(order, runs[0]) for runs in self.orders.values() if not runs[-1].exchange.done):
                return  # A double click.
            if len(self.orders) >= MAX_WAITING:
                raise Refused("Wait for the replies so far, or stop them.")
            count_action(self.visitor.user.pk)
            if order.action == "scene":
                if any(runs[0].exchange.scene and not runs[-1].exchange.done for runs in self.orders.values()):
                    raise Refused("Let this scene end first, or stop it.")
                runs = await workers.run(scene_runs, self.visitor, order.scene, order.compare)
            else:
                setup = Setup.model_validate(order.model_dump(include=set(Setup.model_fields)))
                runs = [await workers.run(Run.of, self.visitor, setup, order.text, key=order.key)]
            await self._show("begun", runs[0].exchange)
            task = asyncio.create_task(self._carry_out(runs))
            self.orders[task] = runs
            task.add_done_callback(self.orders.pop)

    @staticmethod
    def _repeats(order: Order, run: Run) -> bool:
        return order.key == run.exchange.key or bool(run.exchange.scene and run.exchange.scene.slug == order.scene)

    def _stop(self) -> None:
        for runs in self.orders.values():
            for run in runs:
                run.stop()

    @asynccontextmanager
    async def _explaining(self) -> AsyncIterator[None]:
        try:
            yield
        except Refused as refusal:
            await self.send(_notice(refusal))
        except Overloaded:
            await self.send(_notice(limits.OVERLOADED))
        except Exception as error:
            if not (cause := await asyncio.to_thread(outages.handle, error)):
                log.exception("A playground message failed")
            await self.send(_notice(cause or "Something went wrong on the server. Its log has the cause."))

    async def _carry_out(self, runs: list[Run]) -> None:
        async with self._explaining():
            first, *rest = runs
            if first.exchange.scene:
                await _learned(first)
            await self._play(first)
            for run in rest:
                await asyncio.sleep(BEAT_SECONDS)
                await _learned(run)
                if run.loop.stopped:
                    break
                await self._show("begun", run.exchange)
                await self._play(run)

    async def _play(self, run: Run) -> None:
        loop, news = asyncio.get_running_loop(), asyncio.Event()
        run.changed = lambda: loop.call_soon_threadsafe(news.set)
        painter = asyncio.create_task(self._paint(run.exchange, news))
        try:
            await run.play(self.queues)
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


async def _learned(run: Run) -> None:
    """Give the embedding model a while to read what came before a scene's line, as it would between typed ones."""
    for _ in range(MAX_BEATS):
        if run.loop.stopped or not await workers.run(picture.is_learning, run.visitor):
            break
        await asyncio.sleep(BEAT_SECONDS)


def _notice(text: object) -> str:
    return render_to_string("playground/frames.html#notice", {"notice": text})


def _read(frame: str | None) -> Order:
    if frame is None or len(frame) > MAX_FRAME:
        raise Refused(f"A message is text of at most {MAX_CHARS:,} characters.")
    try:
        return Order.model_validate_json(frame)
    except ValidationError as invalid:
        raise Refused.of(invalid) from None
