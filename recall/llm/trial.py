"""Tries an endpoint as deep recall will use it: a tool call, its result, and then an answer."""

import time
from typing import NamedTuple

from recall.llm import Endpoint, Message, ModelError, ask, tool

SECONDS = 30
MAX_TOKENS = 1024  # It leaves room for a model that thinks aloud first.
_TOOL = tool("memory_search", "Search the stored memories.", query=("string", "A few keywords"))
_TASK = "Call memory_search to find out what my cat is called. Then tell me its name, in one word."


class Trial(NamedTuple):
    used_tool: bool
    seconds: float


def run(endpoint: Endpoint) -> Trial:
    """Raises ModelError unless the model ends with an answer in words."""
    start = time.monotonic()
    messages: list[Message] = [{"role": "user", "content": _TASK}]
    for number in range(3):
        try:
            left = start + SECONDS - time.monotonic()
            reply = ask(endpoint, messages, tools=[_TOOL], max_tokens=MAX_TOKENS, seconds=left)
        except TimeoutError:
            raise ModelError(f"No answer came within {SECONDS} s. A local model may still be loading.") from None
        except ModelError as error:
            raise ModelError(f"It failed after a tool call. {error}", error.detail) if number else error from None
        if reply.tool_calls:
            messages += [reply.message(), *(call.result("The cat is called Miso.") for call in reply.tool_calls)]
        elif reply.answer:
            return Trial(used_tool=number > 0, seconds=time.monotonic() - start)
        else:
            raise ModelError("The model gave an empty answer.")
    raise ModelError("The model kept calling the tool, and gave no answer.")
