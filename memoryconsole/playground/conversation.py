"""Takes one message through the engine and on to a reply, as a gateway would."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from django.db import transaction

from memoryconsole.models import Activity
from memoryconsole.playground import demo, prompt
from memoryconsole.playground.exchange import Answer, Exchange
from memoryconsole.playground.seat import Seat
from memoryconsole.playground.setup import DEMO, Refused, Setup
from memoryconsole.serving import workers
from recall import llm
from recall.models import Lane, Recalled, Turn
from recall.store import capture
from recall.turn.flow import take_turn
from recall.turn.lanes.findings import Step
from recall.turn.record import Message, Record

MAX_ROUNDS = 4  # The model gets no tool in the last one, so that it has to answer.
MAX_CALLS = 8  # In one round.


@dataclass
class Run:
    """One exchange under way. It calls `changed`, from any thread, whenever there is more to show."""

    seat: Seat
    setup: Setup
    exchange: Exchange
    endpoint: llm.Endpoint | None
    changed: Callable[[], object] = lambda: None

    @classmethod
    def of(cls, seat: Seat, setup: Setup, text: str, scene: demo.Scene | None = None, line: int = 0) -> "Run":
        """Raises Refused. From here on there is only the redacted text, for the model too."""
        caller, endpoint = seat.caller(setup), llm.configured()
        if not (text := capture.clean(text)):
            raise Refused("Write a message first.")
        exchange = Exchange(
            key=(demo.SCENE_KEY if scene else "") + uuid.uuid4().hex,
            text=text,
            speaker=caller.address.sender_name or "Somebody",
            chat=caller.chat,
            session_key=caller.address.session_key,
            origin=setup.origin,
            model=endpoint.model if endpoint else "",
            compare=setup.compare,
            scene=scene,
            line=line,
        )
        return cls(seat, setup, exchange, endpoint)

    async def play(self) -> None:
        """Cancel it to stop. What the model has written by then is kept."""
        try:
            record = await workers.run(self.recall)
            if self.endpoint:
                async with asyncio.TaskGroup() as group:
                    for answer in self.exchange.answers:
                        group.create_task(self._stream(self.endpoint, answer, record))
        finally:
            if self.endpoint:
                await asyncio.shield(workers.run(self._keep_reply))

    def recall(self) -> Record:
        exchange, caller = self.exchange, self.seat.caller(self.setup)
        if self.setup.chat:
            Activity.log(self.seat.user, "Posed as a chat", agent=caller.agent, detail=f"Chat {self.setup.chat}")
        message = Message(
            exchange.text or "", exchange.key, history_length=prompt.HISTORY_LENGTH if self.endpoint else 0
        )
        record = take_turn(caller, message, dry_run=bool(self.setup.chat), on_step=self._hear)
        exchange.begin_answers(record)
        for answer in exchange.answers:
            answer.prompt = prompt.build(
                record.turn,
                message.text,
                speaker=exchange.speaker,
                context=record.context if answer.with_memory else "",
                session=caller.reach.observations().filter(session=caller.session),
            )
        self._keep_notes()
        self.changed()
        return record

    def _hear(self, step: Step) -> None:
        self.exchange.steps.append(step)
        self.changed()

    async def _stream(self, endpoint: llm.Endpoint, answer: Answer, record: Record) -> None:
        may_open = answer.with_memory and bool(record.memories)
        try:
            for rounds_left in reversed(range(MAX_ROUNDS)):
                tools = [prompt.MEMORY_GET] if may_open and rounds_left else []
                reply = await self._round(endpoint, answer, tools)
                if not (tools and reply.tool_calls):
                    break
                del reply.tool_calls[MAX_CALLS:]
                results = [call.result(await workers.run(self._open, call, record)) for call in reply.tool_calls]
                answer.prompt += [reply.message(), *results]
                answer.text += "\n\n" if reply.text else ""
                self.changed()
            if reply.cut_short:
                answer.problem = "The reply reached its length limit."
            elif not answer.text.strip():
                answer.problem = "The model gave an empty reply."
        except llm.ModelError as error:
            answer.problem = str(error)
        except asyncio.CancelledError:
            answer.stopped = True
            raise
        self.changed()

    async def _round(self, endpoint: llm.Endpoint, answer: Answer, tools: list[llm.Tool]) -> llm.Reply:
        async with aclosing(llm.stream(endpoint, answer.prompt, tools=tools)) as pieces:
            async for piece in pieces:
                if isinstance(piece, llm.Reply):
                    reply = piece
                else:
                    answer.text += piece
                    self.changed()
        return reply

    def _open(self, call: llm.ToolCall, record: Record) -> str:
        """Answer a tool call. The fetch goes on this turn's own record, and so in a dry run nowhere."""
        if call.name != "memory_get":
            return "There is no such tool. The only one is memory_get."
        wanted = str((call.arguments or {}).get("id", "")).lstrip("#")
        if not (wanted.isdecimal() and len(wanted) < 19):
            return 'Give the number in a pointer, as in {"id": 12}.'
        if not (memory := self.seat.caller(self.setup).scope.observations().filter(pk=int(wanted)).first()):
            return f"There is no memory {wanted}."
        if not any(each.lane == Lane.FETCHED and each.observation_id == memory.pk for each in record.recalled):
            fetch = Recalled(turn=record.turn, observation=memory, lane=Lane.FETCHED)
            if Turn.objects.filter(pk=record.turn.pk).exists():
                fetch.save()
            record.recalled.append(fetch)
        return prompt.opened(memory, memory.content)

    def _keep_reply(self) -> None:
        """Only the reply with memory is the agent's. The other is there to compare, and becomes no memory."""
        if self.exchange.answers and not self.setup.chat:
            capture.reply(self.seat.caller(self.setup), self.exchange.answers[0].text, self.exchange.key)
            self._keep_notes()

    def _keep_notes(self) -> None:
        if not (self.exchange.record and self.exchange.record.turn.pk):
            return
        with transaction.atomic():  # Read afresh, or words that were erased meanwhile would be written back.
            for turn in Turn.objects.select_for_update().filter(pk=self.exchange.record.turn.pk):
                turn.detail["playground"] = self.exchange.notes()
                turn.save(update_fields=["detail"])


def scene_runs(seat: Seat, slug: str, compare: bool = False) -> list[Run]:
    """A scene's lines, ready to be played in a session of their own."""
    if not ((scene := demo.SCENES.get(slug)) and (agent := demo.agents().first())):
        raise Refused("There is no such scene.")
    demo.set_stage(agent, seat.user)
    shared = Setup(agent=DEMO, compare=compare).model_dump()
    return [
        Run.of(seat, Setup.model_validate(shared | line.setup), line.text, scene, index)
        for index, line in enumerate(scene.lines)
    ]
