"""How large a request may be and how often one may come, and the answer when it is refused."""

import threading
import time
from collections import Counter

from django.conf import settings
from django.http import HttpResponse, JsonResponse
from django.template.loader import render_to_string

from memoryconsole.serving import headers

MB = 2**20
OVERLOADED = "server: it has more work than it can take. Try again"


def is_upload(path: str) -> bool:
    """Whether its body may wait on disk. A message must touch none before it is redacted."""
    return body_limit(path) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and not path.startswith("/v1/")


def body_limit(path: str) -> int:
    if path.startswith("/v1/"):
        return 32 * MB  # With images.
    if path.startswith("/import"):
        return settings.MAX_UPLOAD_MB * MB
    if path.startswith("/engram/") and path.endswith("/import"):
        return 50 * MB  # As in Engram.
    if path.startswith("/agents/") and "/lists/" in path:
        return 16 * MB  # The longest list, with its labels.
    return settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def too_large(limit: int) -> str:
    return f"body: larger than the limit of {limit // MB} MB"


def too_often() -> str:
    return f"rate: more than the limit of {settings.RATE_LIMIT:,} requests a minute"


def refusal(status: int, detail: str, *, retry_after: int = 0, accept: str = "", path: str = "") -> HttpResponse:
    """The API's shape of error, or a page for a browser. It needs no database."""
    if "text/html" in accept:
        subject, _, cause = detail.partition(": ")
        page = render_to_string("refused.html", {"status": status, "subject": subject, "cause": cause})
        response = HttpResponse(page, status=status, headers={"Content-Security-Policy": headers.POLICY})
    elif path.startswith("/v1/"):  # OpenAI's clients look for it here.
        response = JsonResponse({"error": {"message": detail}}, status=status)
    else:
        response = JsonResponse({"detail": detail}, status=status)
    if retry_after:
        response["Retry-After"] = retry_after
    return response


class Rate:
    """Counts each caller's requests in the current minute."""

    def __init__(self) -> None:
        self._counts: Counter[object] = Counter()
        self._until, self._guard = 0.0, threading.Lock()

    def exceeded_by(self, caller: object) -> bool:
        """Count one more, and say whether it is one too many."""
        with self._guard:
            if (now := time.monotonic()) >= self._until:
                self._counts, self._until = Counter(), now + 60
            self._counts[caller] += 1
            return self._counts[caller] > settings.RATE_LIMIT

    def seconds_left(self) -> int:
        return max(int(self._until - time.monotonic()), 0) + 1


rate = Rate()
