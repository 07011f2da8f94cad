"""What the console does when it is the gateway itself, in the proxy and the playground: recall, prompt, keep."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime

from memoryconsole.serving import workers
from recall import capacity, llm
from recall.store.caller import Caller, identify
from recall.turn.flow import take_turn
from recall.turn.intake import take_reply
from recall.turn.lanes.findings import Step
from recall.turn.record import Message, Record


@dataclass
class TurnLoop:
    prepare: Callable[[], tuple[Caller, Message]]  # It may use the database.
    dry_run: bool = False
    hurried: bool = False
    on_step: Callable[[Step], None] | None = None
    record: Record | None = None
    _stop: Future[None] = field(default_factory=Future)

    @property
    def stopped(self) -> bool:
        return self._stop.done()

    def stop(self) -> None:
        """End the sub-agent's call. The turn is still recorded, with whatever else recall has found."""
        if not self.stopped:
            self._stop.set_result(None)

    async def recall(self) -> Record:
        """Cancelling this stops it, and waits until `record` says what became of the message."""
        turn = asyncio.ensure_future(workers.run(capacity.hurried()(self.take) if self.hurried else self.take))
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.gather(turn, return_exceptions=True)
            raise

    def take(self) -> Record:
        self._caller, message = self.prepare()
        earlier = llm.stop.set(self._stop)
        try:
            self.record = take_turn(self._caller, message, dry_run=self.dry_run, on_step=self.on_step)
        finally:
            llm.stop.reset(earlier)
        return self.record

    async def keep(self, reply: str, at: datetime | None = None) -> None:
        """Store the reply, as far as it came. Cancelling this does not lose it."""
        if reply and self.record and self.record.turn.message_id:
            await asyncio.shield(workers.run(self._store, reply, self.record.turn.key, at))

    def _store(self, reply: str, turn_id: str, at: datetime | None) -> None:
        # The chat may have been paused or denied while the model wrote.
        then = self._caller
        take_reply(identify(then.address, realm=then.realm, chat=then.chat), reply, turn_id, at=at)


def with_context(message: llm.Message, context: str) -> llm.Message:
    """A user's message with the hidden context before it. Earlier messages stay as they are, for the prompt cache."""
    if not context:
        return message
    if isinstance(content := message["content"], str):
        return message | {"content": f"{context}\n\n{content}"}
    return message | {"content": [{"type": "text", "text": f"{context}\n\n"}, *content]}
