"""One message with its replies, as the chat shows it: live from the socket, or read back from the turn's record."""

import json
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from memoryconsole.playground import responder
from memoryconsole.playground.demo import SCENES, Line, Scene
from memoryconsole.playground.setup import Setup
from policies.chats import ResolvedChat
from policies.models import Agent
from recall import llm
from recall.models import Outcome, Recalled, Turn
from recall.text.reasoning import without_reasoning
from recall.turn.lanes.findings import Step
from recall.turn.record import Record

SHOWN = 60  # Turns on a reload.

# Raw HTML stays text. An image would tell its server what the model put into the URL, so there are none.
_markdown = MarkdownIt("js-default", {"breaks": True}).disable("image")


@dataclass
class Answer:
    """A reply, as far as it has come."""

    with_memory: bool = True
    text: str = ""  # A model's, in Markdown.
    response: responder.Response | None = None  # The built-in responder's.
    problem: str = ""  # Why it ended early.
    stopped: bool = False
    prompt: list[llm.Message] = field(default_factory=list)

    @property
    def words(self) -> str:
        return without_reasoning(self.text).strip()

    @property
    def html(self) -> SafeString:
        return mark_safe(
            _markdown.render(self.words).replace("<a href=", '<a target="_blank" rel="noopener noreferrer" href=')
        )


@dataclass
class Exchange:
    key: str  # The turn's id.
    text: str | None  # None if the engine did not keep it.
    setup: Setup
    speaker: str
    chat: ResolvedChat
    session_key: str
    model: str = ""  # Empty for the built-in responder.
    scene: Scene | None = None
    line: int = 0  # Of the scene.
    record: Record | None = None
    steps: list[Step] = field(default_factory=list)  # The sub-agent's, until the record has them.
    answers: list[Answer] = field(default_factory=list)
    heard: list[int] = field(default_factory=list)  # See `responder.respond`.
    done: bool = False
    cut_off: bool = False  # Read back before its end was noted: the reply is still being written, or never was.

    @property
    def again(self) -> str:
        """The order that asks for another reply to this very message, whatever the controls say by then."""
        return json.dumps(self.setup.model_dump() | {"action": "say", "key": self.key, "text": self.text})

    @property
    def picture_url(self) -> str:
        return reverse("playground_picture", query=self.setup.values)

    @property
    def scripted(self) -> Line | None:
        return self.scene.lines[self.line] if self.scene and self.line < len(self.scene.lines) else None

    @property
    def off_script(self) -> bool:
        return bool(self.scripted and self.record and not self.scripted.holds_in(self.record))

    def begin_answers(self, record: Record) -> None:
        """Take the turn's record. The built-in responder's replies follow from it, so they need not be stored."""
        self.record = record
        if record.turn.outcome == Outcome.COMMAND:
            return
        self.answers = [Answer(), Answer(with_memory=False)] if self.setup.compare else [Answer()]
        for answer in [] if self.model else self.answers:
            answer.response = responder.respond(record, self.heard) if answer.with_memory else responder.WITHOUT_MEMORY

    def notes(self, finished: bool) -> dict[str, Any]:
        """What a reload needs beyond the engine's record, to be kept in it. It holds nobody's words."""
        first = self.answers[0] if self.answers else Answer()
        return {
            "model": self.model,
            "compare": self.setup.compare and not self.model,
            "heard": self.heard,
            "cut_off": bool(self.model and self.answers) and not finished,
            "scene": self.scene.slug if self.scene else "",
            "line": self.line,
            "problem": first.problem,
            "stopped": first.stopped,
        }

    @classmethod
    def of(cls, turn: Turn) -> "Exchange":
        notes, setup = turn.detail.playground, Setup.of(turn)
        exchange = cls(
            key=turn.key,
            text=turn.text,
            setup=setup,
            speaker=setup.person,
            chat=turn.chat.resolved,
            session_key=turn.session.key,
            model=notes.get("model", ""),
            heard=notes.get("heard", []),
            cut_off=notes.get("cut_off", False),
            scene=SCENES.get(notes.get("scene", "")),
            line=notes.get("line", 0),
            done=True,
        )
        if exchange.text is None and exchange.scripted:
            exchange.text = exchange.scripted.text
        exchange.begin_answers(Record(turn, list(turn.recalled.all())))
        for answer in exchange.answers[:1]:
            answer.text = turn.reply_text or ""
            answer.problem, answer.stopped = notes.get("problem", ""), notes.get("stopped", False)
        return exchange


def turns_in(realm: str) -> QuerySet[Turn]:
    recalled = Prefetch("recalled", Recalled.objects.select_related("observation"))
    turns = Turn.objects.filter(chat__realm=realm).select_related("agent", "chat", "session", "message", "reply")
    return turns.prefetch_related(recalled)


def transcript(agent: Agent, realm: str) -> list[Exchange]:
    """The latest exchanges with one agent, over all pretend chats and sessions, oldest first."""
    return [Exchange.of(turn) for turn in turns_in(realm).filter(chat__agent=agent).order_by("-pk")[:SHOWN]][::-1]
