"""All that the sub-agent can read, and the record of what it did read."""

import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

from recall import llm
from recall.models import MESSAGE_TYPES
from recall.search import search
from recall.search.results import Cut, Hit, Ranking
from recall.text import sentences
from recall.turn.lanes.findings import Deep, Question, Step
from recall.turn.lanes.subagent import prompts
from recall.turn.lanes.subagent.grounding import Reading, shortened

TOOLS = [
    llm.tool("memory_search", "Search the stored memories.", query=("string", "A few keywords or a short question")),
    llm.tool("memory_get", "Read one memory in full.", id=("integer", "The number after its #")),
]
HITS = 8
QUERY_CHARS = 500
MEMORY_CHARS = 4000
TOOL_CHARS = 20_000  # Once tools have returned this much, they return no more.
FULL_MESSAGES, FULL_CHARS = 100, 16_000  # The most that the query mode `full` reads, from the newest message back.
RECORDED_CHARS = 160
_DOUBTFUL = (Cut.LOW_SCORE, Cut.QUIET, Cut.NO_ROOM)  # These are the model's to judge. Every other cut holds for it too.


@dataclass
class Toolbox:
    question: Question
    deep: Deep = field(default_factory=Deep)
    read: dict[int, Reading] = field(default_factory=dict)  # By id. A summary may draw on these alone.
    returned_chars: int = 0

    def note(self, kind: str, **facts: Any) -> Step:
        step = {"kind": kind, **facts}
        self.deep.steps.append(step)
        if self.question.on_step:
            self.question.on_step(step)
        return step

    def failed(self, why: str) -> Deep:
        self.note("failure", why=why)
        self.deep.failure = why
        return self.deep

    def conversation(self) -> list[str]:
        """The asking session's latest messages, oldest first, as far as the query mode allows."""
        policy, scope = self.question.policy, self.question.scope
        if policy.query_mode == "message" or scope.session_id is None:
            return []
        newest = scope.observations(few=True).filter(session_id=scope.session_id).order_by("-at", "-pk")
        if policy.query_mode == "full":
            parts = [(list(MESSAGE_TYPES.values()), FULL_MESSAGES, MEMORY_CHARS)]
        else:
            parts = [
                ([MESSAGE_TYPES["user"]], policy.recent_user_turns, policy.recent_user_chars),
                ([MESSAGE_TYPES["assistant"]], policy.recent_assistant_turns, policy.recent_assistant_chars),
            ]
        lines, room = {}, FULL_CHARS
        for types, count, chars in parts:
            for memory in map(self.question.past.rewound, newest.filter(type__in=types)[:count]):
                text = shortened(memory.content, chars)
                if (room := room - len(text)) < 0:
                    break
                lines[memory.at, memory.pk] = prompts.message_line(memory, text)
                # The model may repeat these words in a query or an answer, where erasure has to find them.
                self.deep.consulted.append(Hit(memory, 0, ""))
        return [lines[key] for key in sorted(lines)]

    def first_hits(self) -> str:
        """The turn's own search. The model reads every would-be pointer, since its NONE keeps them away."""
        ranking = self.question.ranking
        return self._listed(ranking, max(HITS, self.question.policy.max_memories), query=None, ms=0.0)

    def run(self, call: llm.ToolCall) -> str:
        """What the model is told in answer to its call."""
        arguments = call.arguments or {}
        if call.name not in ("memory_search", "memory_get"):
            why = "Only memory_search and memory_get are allowed."
        elif self.returned_chars >= TOOL_CHARS:
            why = "Enough has been read for one recall."
        elif call.name == "memory_search":
            if isinstance(query := arguments.get("query"), str) and query.strip():
                query = query[:QUERY_CHARS].replace("\0", " ").encode(errors="replace").decode()
                return self._counted(self._search(query))
            why = 'The arguments must be JSON like {"query": "some words"}.'
        elif number := re.fullmatch(r"#?([0-9]{1,18})", str(arguments.get("id"))):
            return self._counted(self._get(int(number[1])))
        else:
            why = 'The arguments must be JSON like {"id": 12}.'
        self.note("refused_tool", tool=call.name[:64], why=why)
        return f"Refused. {why}"

    def _search(self, query: str) -> str:
        start, question = time.monotonic(), self.question
        asker = replace(question.asker, exchange=())  # The model's query stands by itself.
        ranking = search(
            question.scope, query, at=question.at, zone=question.policy.zone, deep=True, asker=asker, past=question.past
        )
        return self._listed(ranking, HITS, query=query, ms=elapsed_ms(start))

    def _listed(self, ranking: Ranking, most: int, *, query: str | None, ms: float) -> str:
        hits = [*ranking.worthy, *(hit for hit in ranking.hits if hit.cut in _DOUBTFUL)][:most]
        lines = [self._show(hit, hit.snippet) for hit in hits]
        results = [
            {"id": hit.observation.pk, "score": round(hit.score, 2), "text": shortened(hit.snippet, RECORDED_CHARS)}
            for hit in hits
        ]
        self.note("search", query=query, results=results, ms=ms)
        return "\n".join(lines) or "Nothing was found."

    def _get(self, memory_id: int) -> str:
        if not (memory := self.question.scope.observations().filter(pk=memory_id).first()):
            self.note("get", id=memory_id, found=False)
            return "There is no such memory."
        content, known = self.question.past.rewound(memory).content, self.read.get(memory_id)
        hit = known.hit if known else Hit(memory, 0, sentences.opening(content, RECORDED_CHARS))
        # Of a very long memory, it gets the part around what the search matched.
        begin = max(0, min(content.find(hit.snippet[:40]) - MEMORY_CHARS // 4, len(content) - MEMORY_CHARS))
        line = self._show(hit, content[begin : begin + MEMORY_CHARS])
        self.note("get", id=memory_id, found=True)
        return line

    def _show(self, hit: Hit, text: str) -> str:
        memory = hit.observation
        if memory.pk not in self.read:
            self.read[memory.pk] = Reading(hit, [])
            self.deep.consulted.append(hit)
        self.read[memory.pk].texts.append(text)
        if memory.title and not text.startswith(memory.title):
            text = f"{memory.title[:200]}: {text}"
        if hit.overtaken_by:
            text = f"(changed later by #{hit.overtaken_by}) {text}"
        return prompts.memory_line(memory, text, self.question.policy.zone)

    def _counted(self, result: str) -> str:
        self.returned_chars += len(result)
        return result


def elapsed_ms(start: float) -> float:
    return round((time.monotonic() - start) * 1000, 1)
