"""One streamed chat completion, with the retries and allowances that real servers need."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any

import httpx2

from recall.llm.assembly import Assembly
from recall.llm.endpoint import Endpoint
from recall.llm.http import BROKE_OFF, Unreachable, request
from recall.llm.replies import Message, ModelError, Reply, Tool

RETRY_SECONDS = 0.2
QUIRK_SECONDS = 600
CHARS_PER_TOKEN = 1024  # On the wire, where each token has a chunk of its own. It stops a server that never ends.

NOT_THE_PROTOCOL = "The server's answer is not a chat completion. Check the base URL, which usually ends in /v1."
BY_STATUS = {
    401: "The model server did not accept the key",
    402: "The account at the model server is out of credit",
    403: "The key may not use this model",
    404: "The model server does not know this model or this URL",
    413: "The conversation is too long for the model",
    429: "The model server is rate-limited or out of quota",
}
BY_FINISH_REASON = {
    "content_filter": "The model server's content filter withheld the answer.",
    "error": BROKE_OFF,
    "insufficient_system_resource": BROKE_OFF,
}

# The words by which a server's error names a parameter that it does not take, and when each server last did so.
QUIRKS = {"max_completion_tokens": "max_tokens", "stream_options": "stream_options", "tool": "tools"}
_refused: dict[tuple[Endpoint, str], float] = {}
_USUAL_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}


async def stream(
    endpoint: Endpoint, messages: Sequence[Message], *, tools: Sequence[Tool] = (), max_tokens: int = 2048
) -> AsyncGenerator[str | Reply]:
    """Each piece of text as it arrives, then the whole Reply. Raises ModelError. Closing this ends the request."""
    assembly, size = Assembly(), 0
    async with AsyncExitStack() as stack:
        response = await _open(stack, endpoint, messages, tools, max_tokens)
        async for data in await stack.enter_async_context(aclosing(_chunks(response))):
            try:
                if (chunk := json.loads(data)).get("error"):
                    raise ModelError("The model server reported an error instead of an answer.", _said(data, endpoint))
                text = assembly.add(chunk)
            except (ValueError, TypeError, LookupError, AttributeError, RecursionError):  # It can send anything.
                raise ModelError(BROKE_OFF if size else NOT_THE_PROTOCOL) from None
            if text:
                yield text
            if (size := size + len(data)) > max_tokens * CHARS_PER_TOKEN and not assembly.finish_reason:
                assembly.finish_reason, assembly.reply.cut_short = "length", True
                break
    if not assembly.finish_reason:
        raise ModelError(BROKE_OFF if assembly.reply != Reply() else NOT_THE_PROTOCOL)
    if cause := BY_FINISH_REASON.get(str(assembly.finish_reason)):
        raise ModelError(cause)
    if assembly.reply.extra.get("refusal"):
        raise ModelError("The model refused to answer.")
    yield assembly.reply


async def _open(
    stack: AsyncExitStack, endpoint: Endpoint, messages: Sequence[Message], tools: Sequence[Tool], max_tokens: int
) -> httpx2.Response:
    """Start the answer. Leaves out what this server does not take, and tries once more after a passing fault."""
    now, retried = time.monotonic(), False
    dropped = {name for name in QUIRKS.values() if _refused.get((endpoint, name), 0) > now}
    learned: set[str] = set()
    while True:
        options = {"tools": list(tools), "max_tokens": max_tokens, "stream_options": {"include_usage": True}}
        sent: dict[str, Any] = {name: value for name, value in options.items() if value and name not in dropped}
        if "max_tokens" in dropped:
            sent["max_completion_tokens"] = max_tokens
        body = {"model": endpoint.model, "messages": list(messages), "stream": True, **sent}
        try:
            response = await stack.enter_async_context(request(endpoint, "POST", "/chat/completions", body))
        except Unreachable:
            if retried:
                raise
        else:
            if response.is_success:
                _refused.update({(endpoint, name): now + QUIRK_SECONDS for name in learned})
                return response
            await response.aread()
            status = response.status_code
            said = response.text.lower() if status not in (401, 403, 429) else ""
            # A few servers send a field in their message that they do not take back.
            if own := {name for message in messages for name in message.keys() - _USUAL_FIELDS if name in said}:
                messages = [{name: each[name] for name in each if name not in own} for each in messages]
                continue
            if named := {name for word, name in QUIRKS.items() if word in said and name in sent}:
                dropped, learned = dropped | named, learned | named
                continue
            if retried or not (status == 429 or status >= 500) or response.headers.get("retry-after", "0") != "0":
                raise _refusal(response, endpoint)
        retried = True
        await asyncio.sleep(RETRY_SECONDS)


async def _chunks(response: httpx2.Response) -> AsyncGenerator[str]:
    kind = response.headers.get("content-type", "").lower()
    if "application/json" in kind:  # A server that does not stream.
        await response.aread()
        yield response.text
    elif "text/event-stream" in kind:
        async for event in httpx2.EventSource(response):
            if event.data.strip() not in ("", "[DONE]"):
                yield event.data


def _refusal(response: httpx2.Response, endpoint: Endpoint) -> ModelError:
    status = response.status_code
    usual = "failed" if status >= 500 else "refused the request" if status >= 400 else "redirects to another URL"
    text = f"{BY_STATUS.get(status, f'The model server {usual}')} (HTTP {status})."
    # An answer to a wrong key often quotes a part of it.
    return ModelError(text, "" if status in (401, 403) else _said(response.text, endpoint))


def _said(body: str, endpoint: Endpoint) -> str:
    """The message in an error's body."""
    with suppress(ValueError, AttributeError, RecursionError):
        error = (parsed := json.loads(body)).get("error", parsed)
        said = error if isinstance(error, str) else str(error.get("message") or "")
        return (said.replace(endpoint.key, "…") if endpoint.key else said)[:300]
    return ""
