"""Takes one message through the engine and on to a reply, as a gateway would."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from django.db import transaction

from memoryconsole.models import Activity
from memoryconsole.playground import demo, prompt
from memoryconsole.playground.exchange import Answer, Exchange
from memoryconsole.playground.setup import DEMO, Refused, Setup
from memoryconsole.playground.visitor import Visitor
from memoryconsole.serving import workers
from memoryconsole.turn_loop import TurnLoop
from recall import llm
from recall.models import Lane, Recalled, Turn
from recall.store import capture
from recall.store.caller import Caller
from recall.turn.lanes.findings import Step
from recall.turn.record import Message, Record

MAX_ROUNDS = 4  # The model gets no tool in the last one, so that it has to answer.
MAX_CALLS = 8  # In one round.


@dataclass
class Queues:
    """One page's messages are recalled in order and answered in order. None waits for a reply to be stored."""

    recall: asyncio.Lock = field(default_factory=asyncio.Lock)
    answer: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class Run:
    """One exchange under way. It calls `changed`, from any thread, whenever there is more to show."""

    visitor: Visitor
    exchange: Exchange
    endpoint: llm.Endpoint | None
    changed: Callable[[], object] = lambda: None
    _streams: list[asyncio.Task[None]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.loop = TurnLoop(self._message, dry_run=bool(self.exchange.setup.chat), on_step=self._hear)

    @classmethod
    def of(
        cls, visitor: Visitor, setup: Setup, text: str, *, key: str = "", scene: demo.Scene | None = None, line: int = 0
    ) -> "Run":
        """With an earlier exchange's key, it is that turn again. Raises Refused. The model too gets redacted text."""
        caller, endpoint = visitor.caller(setup), llm.configured()
        if not (text := capture.clean(text)):
            raise Refused("Write a message first.")
        exchange = Exchange(
            key=key or (demo.SCENE_KEY if scene else "") + uuid.uuid4().hex,
            text=text,
            setup=setup,
            speaker=caller.address.sender_name or "Somebody",
            chat=caller.chat,
            session_key=caller.address.session_key,
            model=endpoint.model if endpoint else "",
            scene=scene,
            line=line,
        )
        return cls(visitor, exchange, endpoint)

    async def play(self, queues: Queues) -> None:
        async with queues.recall:
            record = await workers.run(self.recall)
        async with queues.answer:
            await workers.run(self._build_prompts, record)
            if self.endpoint and self.exchange.answers:
                await self._answer(self.endpoint, record)

    def stop(self) -> None:
        """End every call to the model. The message is still taken, and what the model has written is kept."""
        self.loop.stop()
        for stream in self._streams:
            stream.cancel()

    def _caller(self) -> Caller:
        return self.visitor.caller(self.exchange.setup)

    def _message(self) -> tuple[Caller, Message]:
        exchange, caller = self.exchange, self._caller()
        if chat := exchange.setup.chat:
            Activity.log(self.visitor.user, "Posed as a chat", agent=caller.agent, detail=f"Chat {chat}")
        history_length = prompt.HISTORY_LENGTH if self.endpoint else 0
        return caller, Message(exchange.text or "", exchange.key, history_length=history_length)

    def recall(self) -> Record:
        record = self.loop.take()
        if (turn := record.turn).pk and not self.endpoint:
            given = Recalled.objects.filter(turn__session=turn.session_id, turn__lt=turn.pk, lane=Lane.PROFILE)
            self.exchange.heard = sorted(set(filter(None, given.values_list("observation", flat=True))))
        self.exchange.begin_answers(record)
        self._keep_notes()
        self.changed()
        return record

    def _build_prompts(self, record: Record) -> None:
        caller = self._caller()
        for answer in self.exchange.answers:
            answer.prompt = prompt.build(
                record.turn,
                self.exchange.text or "",
                speaker=self.exchange.speaker,
                context=record.context if answer.with_memory else "",
                session=caller.reach.observations().filter(session=caller.session),
            )

    async def _answer(self, endpoint: llm.Endpoint, record: Record) -> None:
        answers = self.exchange.answers
        async with asyncio.TaskGroup() as group:
            self._streams = [group.create_task(self._stream(endpoint, answer, record)) for answer in answers]
            if self.loop.stopped:
                self.stop()
        for answer, stream in zip(answers, self._streams, strict=True):
            answer.stopped = stream.cancelled()
        # Only the reply with memory is the agent's. It is dated as its message, since the next may be stored already.
        await self.loop.keep(answers[0].text, record.turn.at)
        await workers.run(self._keep_notes, finished=True)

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
            elif not answer.words:
                answer.problem = "The model gave an empty reply."
        except llm.ModelError as error:
            answer.problem = str(error)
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
        if not (memory := self._caller().scope.observations().filter(pk=int(wanted)).first()):
            return f"There is no memory {wanted}."
        if not any(each.lane == Lane.FETCHED and each.observation_id == memory.pk for each in record.recalled):
            fetch = Recalled.of(memory, Lane.FETCHED, memory.content, turn=record.turn)
            if Turn.objects.filter(pk=record.turn.pk).exists():
                fetch.save()
            record.recalled.append(fetch)
        return prompt.opened(memory)

    def _keep_notes(self, finished: bool = False) -> None:
        if not (self.exchange.record and self.exchange.record.turn.pk):
            return
        with transaction.atomic():  # Read afresh, or words that were erased meanwhile would be written back.
            for turn in Turn.objects.select_for_update().filter(pk=self.exchange.record.turn.pk):
                turn.detail.playground = self.exchange.notes(finished)
                turn.save(update_fields=["detail"])


def scene_runs(visitor: Visitor, slug: str, compare: bool = False) -> list[Run]:
    """A scene's lines, ready to be played in a session of their own."""
    if not ((scene := demo.SCENES.get(slug)) and (agent := demo.agents().first())):
        raise Refused("There is no such scene.")
    demo.set_stage(agent, visitor.user)
    setup, runs = Setup(agent=DEMO, compare=compare), []
    for index, line in enumerate(scene.lines):
        setup = Setup(agent=DEMO, compare=compare) if line.new_session else setup
        own = Setup.model_validate(setup.model_dump() | line.setup)
        runs.append(Run.of(visitor, own, line.text, scene=scene, line=index))
    return runs
