"""Deep recall by a model that can search and read the asking chat's memories, and nothing else."""

import time

from recall import llm
from recall.turn.lanes.findings import Deep, Question
from recall.turn.lanes.subagent import breaker, grounding, prompts
from recall.turn.lanes.subagent.toolbox import TOOLS, Toolbox, elapsed_ms

MAX_MODEL_CALLS = 4
MAX_TOOL_CALLS = 4  # For each model call.
MAX_TOKENS = 1024  # For each model call. It leaves room for a model that thinks aloud first.
ANSWER_CHARS = 2000


class GaveUp(Exception):
    """Its text goes on the record, so it holds nobody's words."""


def recall(question: Question, room: int, endpoint: llm.Endpoint) -> Deep:
    toolbox, fuse = Toolbox(question), breaker.of(question, endpoint)
    try:
        if seconds := fuse.rest_left():
            raise GaveUp(f"The model timed out too often in a row, and is left alone for another {seconds} s.")
        answer = _converse(toolbox, endpoint)
    except TimeoutError:
        fuse.timed_out()
        return toolbox.failed(f"The model did not answer within the deadline of {question.policy.timeout_ms} ms.")
    except (GaveUp, llm.ModelError) as error:
        return toolbox.failed(str(error))
    fuse.answered()
    verdict = grounding.judge(answer, list(toolbox.read.values()), question, room)
    sources = [hit.observation.pk for hit in verdict.sources]
    toolbox.note("answer", text=answer, verdict=verdict.kind, why=verdict.why, sources=sources)
    toolbox.deep.summary, toolbox.deep.sources = verdict.summary, verdict.sources
    toolbox.deep.declined = verdict.kind == "none"
    return toolbox.deep


def _converse(toolbox: Toolbox, endpoint: llm.Endpoint) -> str:
    """The model's final words. It starts with the best hits in hand, so that one call is usually enough."""
    question = toolbox.question
    deadline = question.started + question.policy.timeout_ms / 1000
    messages = prompts.opening(question, toolbox.conversation(), toolbox.first_hits())
    for calls_left in reversed(range(MAX_MODEL_CALLS)):
        start = time.monotonic()
        if start >= deadline:  # Not the model's fault, so it does not count towards the breaker.
            raise GaveUp(f"The deadline of {question.policy.timeout_ms} ms passed before the model could be asked.")
        step = toolbox.note("model", model=endpoint.model, ms=None, prompt_tokens=None, completion_tokens=None)
        try:
            reply = llm.ask(endpoint, messages, tools=TOOLS, max_tokens=MAX_TOKENS, seconds=deadline - start)
        finally:
            step["ms"] = elapsed_ms(start)
        step.update(prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens)
        if not reply.tool_calls:
            if not reply.answer:
                empty = f"used up its {MAX_TOKENS} tokens without an" if reply.cut_short else "gave an empty"
                raise GaveUp(f"The model {empty} answer.")
            return reply.answer[:ANSWER_CHARS]
        if calls_left:
            results = [toolbox.run(call) for call in reply.tool_calls[:MAX_TOOL_CALLS]]
            results += [prompts.TOO_MANY_CALLS] * (len(reply.tool_calls) - len(results))
            closing = prompts.LAST_CALL if calls_left == 1 else ""
            messages.append(reply.message())
            messages += [call.result(text + closing) for call, text in zip(reply.tool_calls, results, strict=True)]
    raise GaveUp(f"The model was still calling tools after {MAX_MODEL_CALLS} calls.")
