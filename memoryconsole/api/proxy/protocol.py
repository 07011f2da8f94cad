"""What the proxy itself says, in the shapes of OpenAI's protocol."""

import json
import time
import uuid
from typing import Any

from django.http import HttpResponse, JsonResponse

EVENT_STREAM = "text/event-stream"
DONE = b"[DONE]"
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error(status: int, detail: str) -> HttpResponse:
    return JsonResponse(_problem(status, detail), status=status)


def error_event(detail: str) -> bytes:
    """Ends a stream whose status has been sent. Clients raise it. The blank line closes an event that was cut."""
    return b"\n\n" + _event(_problem(502, detail))


def completion(text: str, request: dict[str, Any]) -> HttpResponse:
    """`text` as the assistant's answer to a request."""
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.get("model", "")}
    said, usage = (
        {"role": "assistant", "content": text},
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    )
    if not request.get("stream"):
        choice = {"index": 0, "message": said, "finish_reason": "stop"}
        return JsonResponse(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": said, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if isinstance(options := request.get("stream_options"), dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = b"".join(_event(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks)
    return HttpResponse(events + b"data: %s\n\n" % DONE, EVENT_STREAM)


def _problem(status: int, detail: str) -> dict[str, Any]:
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": detail, "type": kind, "param": None, "code": None}}


def _event(data: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()
