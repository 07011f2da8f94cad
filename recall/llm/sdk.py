"""One streamed chat completion through the openai SDK. Importing this takes a second; `recall.llm` does it lazily."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import lru_cache
from typing import Any

import openai
import openai.resources.chat  # The SDK would load this during the first call.

from recall.llm.endpoint import Endpoint
from recall.llm.replies import Message, ModelError, Reply, Tool, ToolCall

SILENCE_SECONDS = 120
RETRY_SECONDS = 0.2
QUIRK_SECONDS = 600
CHARS_PER_TOKEN = 16  # Generous. It stops a server that ignores the token limit.

BROKE_OFF = "The model's answer broke off before it was complete."
NOT_THE_PROTOCOL = "The server's answer is not a chat completion. Check the base URL, which usually ends in /v1."
BY_STATUS = {
    401: "The model server did not accept the key",
    402: "The account at the model server is out of credit",
    403: "The key may not use this model",
    404: "The model server does not know this model or this URL",
    413: "The conversation is too long for the model",
    429: "The model server is rate-limited or out of quota",
}

# The words by which a server's error names a parameter that it does not take, and when each server last did so.
QUIRKS = {"max_completion_tokens": "max_tokens", "stream_options": "stream_options", "tool": "tools"}
_refused: dict[tuple[Endpoint, str], float] = {}


async def stream(
    endpoint: Endpoint, messages: Sequence[Message], tools: Sequence[Tool], max_tokens: int
) -> AsyncGenerator[str | Reply]:
    reply, finished, size = Reply(), False, 0
    calls: dict[object, ToolCall] = {}
    try:
        async with await _open(endpoint, messages, tools, max_tokens) as response:
            async for chunk in _chunks(response):
                if chunk.usage:
                    reply.prompt_tokens = int(chunk.usage.prompt_tokens or 0)
                    reply.completion_tokens = int(chunk.usage.completion_tokens or 0)
                for choice in chunk.choices or ():
                    if choice.finish_reason:
                        finished, reply.cut_short = True, choice.finish_reason == "length"
                    if delta := getattr(choice, "delta", None) or getattr(choice, "message", None):
                        size += 1 + _gather(calls, delta.tool_calls or ())
                        if text := _storable(delta.content):
                            reply.text += text
                            size += len(text)
                            yield text
                if size > max_tokens * CHARS_PER_TOKEN:
                    finished = reply.cut_short = True
                    break
    except ModelError:
        raise
    except Exception as error:  # A server can send anything, and the SDK does not check it.
        raise _explained(error, endpoint, begun=size > 0) from None
    if not finished:
        raise ModelError(BROKE_OFF if size else NOT_THE_PROTOCOL)
    reply.tool_calls = list(calls.values())
    yield reply


async def _open(endpoint: Endpoint, messages: Sequence[Message], tools: Sequence[Tool], max_tokens: int) -> Any:
    """Start the answer. Leaves out what this server does not take, and tries once more after a passing fault."""
    client = client_for(asyncio.get_running_loop(), endpoint.url, endpoint.key)
    now, retried = time.monotonic(), False
    dropped = {name for name in QUIRKS.values() if _refused.get((endpoint, name), 0) > now}
    learned: set[str] = set()
    while True:
        options = {"tools": list(tools), "max_tokens": max_tokens, "stream_options": {"include_usage": True}}
        sent: dict[str, Any] = {name: value for name, value in options.items() if value and name not in dropped}
        if "max_tokens" in dropped:
            sent["max_completion_tokens"] = max_tokens
        try:
            # As extra_body, the messages skip the SDK's slow walk through its type annotations.
            response = await client.chat.completions.create(
                model=endpoint.model, messages=[], stream=True, extra_body={"messages": list(messages), **sent}
            )
        except openai.APIStatusError as error:
            said = error.message.lower() if error.status_code not in (401, 403, 429) else ""
            if named := {name for word, name in QUIRKS.items() if word in said and name in sent}:
                dropped, learned = dropped | named, learned | named
                continue
            passing = error.status_code == 429 or error.status_code >= 500
            if retried or not passing or error.response.headers.get("retry-after", "0") != "0":
                raise
        except openai.APIConnectionError as error:
            if retried or isinstance(error, openai.APITimeoutError):
                raise
        else:
            _refused.update({(endpoint, name): now + QUIRK_SECONDS for name in learned})
            return response
        retried = True
        await asyncio.sleep(RETRY_SECONDS)


@lru_cache(maxsize=8)
def client_for(loop: asyncio.AbstractEventLoop, url: str, key: str) -> openai.AsyncOpenAI:
    """Connections belong to the loop that opened them. A redirect would carry memories to a host that nobody chose."""
    return openai.AsyncOpenAI(
        base_url=url,
        api_key=key or "none",  # Left empty, the SDK would send the machine's OPENAI_API_KEY.
        max_retries=0,
        timeout=openai.Timeout(SILENCE_SECONDS, connect=10),
        http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
    )


async def _chunks(response: Any) -> AsyncIterator[Any]:
    if "application/json" in response.response.headers.get("content-type", ""):  # A server that does not stream.
        await response.response.aread()
        yield openai.types.chat.ChatCompletion.construct(**response.response.json())
    else:
        async for chunk in response:
            yield chunk


def _gather(calls: dict[object, ToolCall], parts: Sequence[Any]) -> int:
    """Add the pieces of tool calls that one chunk holds, and give their size."""
    size = 0
    for part in parts:
        index = getattr(part, "index", None)
        call = calls.setdefault(part.id if index is None else index, ToolCall(f"call_{len(calls)}"))
        call.id = _storable(part.id) or call.id
        if part.function:
            call.name = _storable(part.function.name) or call.name
            call.raw_arguments += (piece := _storable(part.function.arguments))
            size += len(piece) + CHARS_PER_TOKEN // 4
    return size


def _storable(text: str | None) -> str:
    """JSON can carry a NUL or half a surrogate pair, which no database takes."""
    return (text or "").replace("\0", "").encode(errors="replace").decode()


def _explained(error: Exception, endpoint: Endpoint, *, begun: bool) -> ModelError:
    if isinstance(error, openai.APIStatusError):
        status = error.status_code
        usual = "failed" if status >= 500 else "refused the request" if status >= 400 else "redirects to another URL"
        text = f"{BY_STATUS.get(status, f'The model server {usual}')} (HTTP {status})."
        # An answer to a wrong key often quotes a part of it.
        said = error.body.get("message") if isinstance(error.body, dict) and status not in (401, 403) else ""
        detail = str(said or "")
        return ModelError(text, (detail.replace(endpoint.key, "…") if endpoint.key else detail)[:300])
    if isinstance(error, openai.APITimeoutError):
        return ModelError("The model server did not answer in time.")
    if begun:
        return ModelError(BROKE_OFF)
    if isinstance(error, openai.APIConnectionError):
        return ModelError("The model server could not be reached. Check that it is running, and its URL.")
    if isinstance(error, openai.APIError):
        return ModelError("The model server reported an error instead of an answer.")
    return ModelError(NOT_THE_PROTOCOL)
