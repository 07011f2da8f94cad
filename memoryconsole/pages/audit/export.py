"""The filtered turns as CSV or JSON Lines, a few hundred at a time."""

import io
from collections.abc import AsyncIterator, Callable
from datetime import tzinfo
from operator import attrgetter
from typing import Any

import orjson
from asgiref.sync import sync_to_async
from defusedcsv import csv
from django.db.models import Prefetch, QuerySet
from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.audit.filters import TurnFilters
from recall.audit import reviews
from recall.models import INJECTED, Recalled, Turn
from recall.turn.record import Record

Row = dict[str, Any]

IDS_AT_ONCE = 20_000
ROWS_AT_ONCE = 500
FIELDS = {
    "id": "pk",
    "time": "recorded_at",
    "agent": "agent.name",
    "provider": "chat.provider",
    "chat_type": "chat.type",
    "chat_id": "chat.chat_id",
    "person": "person",
    "session_key": "session.key",
    **{name: name for name in ("outcome", "reason", "shadow", "intent", "ms", "policy_version", "erased", "text")},
    "reply": "reply_text",
}
COLUMNS = [*FIELDS, "context", "verdict", "comment", "memories", "reviews"]
_fields_of = attrgetter(*FIELDS.values())


@requires(Role.OPERATOR)
def export_turns(request: Request, kind: str) -> HttpResponseBase:
    filters = TurnFilters(request.GET)
    if not filters.is_valid():
        return render(request, "audit/turns.html", {"filters": filters}, status=400)
    by = f", filtered by {', '.join(filters.given)}" if filters.given else ""  # The values may be somebody's words.
    Activity.log(request.user, "Exported turns", agent=filters.given.get("agent", ""), detail=f"As {kind}{by}")
    content_type, head, encode = {
        "csv": ("text/csv; charset=utf-8", "\ufeff".encode() + _lines([COLUMNS]), _csv),
        "jsonl": ("application/x-ndjson", b"", _json_lines),
    }[kind]
    chunks = _chunks(filters.found(by_id=True), timezone.get_current_timezone(), head, encode)
    headers = {"Content-Disposition": f'attachment; filename="turns.{kind}"'}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)


async def _chunks(
    turns: QuerySet[Turn], zone: tzinfo, head: bytes, encode: Callable[[list[Row]], bytes]
) -> AsyncIterator[bytes]:
    """No query stays open between chunks, so a slow download holds up no erasure."""
    yield head
    rest = turns.values_list("pk", flat=True)
    while ids := [pk async for pk in rest[:IDS_AT_ONCE]]:
        for start in range(0, len(ids), ROWS_AT_ONCE):
            yield await sync_to_async(lambda some: encode(_rows(some, zone)))(ids[start : start + ROWS_AT_ONCE])
        rest = turns.filter(pk__lt=ids[-1]).values_list("pk", flat=True)


def _rows(ids: list[int], zone: tzinfo) -> list[Row]:
    turns = Turn.objects.filter(pk__in=ids).order_by("-pk").select_related("message", "reply")
    given = Prefetch("reviews", reviews.gravest_first(), to_attr="verdicts")
    lines = Prefetch("recalled", Recalled.objects.filter(lane__in=INJECTED).select_related("observation"), "lines")
    return [_row(turn, zone) for turn in turns.prefetch_related("agent", "chat", "session", given, lines)]


def _row(turn: Any, zone: tzinfo) -> Row:
    record, gravest = Record(turn, turn.lines), next(iter(turn.verdicts), None)
    return dict(zip(FIELDS, _fields_of(turn), strict=True)) | {
        "time": turn.recorded_at.astimezone(zone).isoformat(timespec="seconds"),
        "context": record.rendered,
        "verdict": gravest and gravest.verdict,
        "comment": gravest and gravest.comment,
        "memories": [each.observation_id for each in record.used if each.observation_id],
        "reviews": [
            {"author": each.author, "verdict": each.verdict, "comment": each.comment} for each in turn.verdicts
        ],
    }


def _json_lines(rows: list[Row]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _csv(rows: list[Row]) -> bytes:
    for row in rows:
        row["memories"] = " ".join(map(str, row["memories"]))
        row["reviews"] = "\n".join("{author} ({verdict}) {comment}".format(**each).strip() for each in row["reviews"])
    return _lines([[*row.values()] for row in rows])


def _lines(rows: list[list[Any]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()
