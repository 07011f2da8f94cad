"""Prometheus metrics of this process. No label holds anything that a caller chose."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import DatabaseError
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Gauge, Histogram, generate_latest

from memoryconsole.models import ApiKey
from memoryconsole.serving import limits
from recall.models import Turn
from recall.search import backlog, embedding
from recall.turn.record import turn_recorded

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)

requests = Counter("memoryconsole_requests", "HTTP requests answered.", ["door", "status"])
request_seconds = Histogram(
    "memoryconsole_request_seconds", "Time to answer, with queueing.", ["door"], buckets=_SECONDS
)
in_flight = Gauge("memoryconsole_requests_in_flight", "Requests being answered or waiting.")
sockets = Gauge("memoryconsole_open_sockets", "Open websockets.")
turns = Counter("memoryconsole_turns", "Turns of real chats.", ["outcome"])
turn_seconds = Histogram("memoryconsole_turn_seconds", "Time that recall took for a turn.", buckets=_SECONDS)
job_failures = Counter("memoryconsole_job_failures", "Runs of a background job that failed.", ["job"])
runs_jobs = Gauge("memoryconsole_runs_jobs", "1 in the one process that runs the background jobs.")
channel_layer_up = Gauge("memoryconsole_channel_layer_up", "0 while Redis cannot be reached.")
pending = Gauge("memoryconsole_pending_embeddings", "Passages that wait to be embedded.")
semantic = Gauge("memoryconsole_semantic_ready", "1 if the embedding model is loaded.")
semantic.set_function(lambda: embedding.status() == "ready")


@receiver(turn_recorded)
def _count_turn(turn: Turn, **kwargs: Any) -> None:
    if not turn.realm:
        turns.labels(turn.outcome).inc()
        turn_seconds.observe(turn.ms / 1000)


def show(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and token and constant_time_compare(token, settings.METRICS_KEY)):
        if not (key := ApiKey.accept(token) if scheme.lower() == "bearer" else None):
            return limits.refusal(401, "Authorization: send the metrics key or an admin key as 'Bearer KEY'")
        if key.role != ApiKey.Role.ADMIN or key.agent:
            return limits.refusal(403, "Authorization: this call needs an admin key for every agent")
    with suppress(DatabaseError):  # The other numbers matter most when the database is gone.
        pending.set(backlog.pending())
    return HttpResponse(generate_latest(), CONTENT_TYPE_PLAIN_0_0_4)
