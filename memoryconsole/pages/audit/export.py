"""The filtered turns as CSV or JSON Lines, a few hundred at a time."""

import io
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from datetime import tzinfo
from typing import Any

import orjson
from asgiref.sync import sync_to_async
from defusedcsv import csv
from django.db.models import QuerySet
from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.audit.filters import TurnFilters
from recall.models import Recalled, Turn
from recall.turn.record import INJECTED

Row = dict[str, Any]

IDS_AT_ONCE = 20_000
ROWS_AT_ONCE = 500
COLUMNS = {
    "id": "pk",
    "time": "recorded_at",
    "agent": "agent__name",
    "provider": "chat__provider",
    "chat_type": "chat__type",
    "chat_id": "chat__chat_id",
    "person": "person",
    "session_key": "session__key",
    **{name: name for name in ("outcome", "reason", "shadow", "intent", "ms", "policy_version", "erased")},
    "text": "message__content",
    "reply": "reply__content",
    "context": "context",
    "verdict": "review__verdict",
    "comment": "review__comment",
}


@requires(Role.OPERATOR)
def export_turns(request: Request, kind: str) -> HttpResponseBase:
    filters = TurnFilters(request.GET)
    if not filters.is_valid():
        return render(request, "audit/turns.html", {"filters": filters}, status=400)
    by = f", filtered by {', '.join(filters.given)}" if filters.given else ""  # The values may be somebody's words.
    Activity.log(request.user, "Exported turns", agent=filters.given.get("agent", ""), detail=f"As {kind}{by}")
    content_type, head, encode = {
        "csv": ("text/csv; charset=utf-8", "\ufeff".encode() + _lines([[*COLUMNS, "memories"]]), _csv),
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
    memories = defaultdict(list)
    for turn, memory, lane in Recalled.objects.filter(turn__in=ids).values_list("turn", "observation", "lane"):
        if memory and lane in INJECTED:
            memories[turn].append(memory)
    turns = Turn.objects.filter(pk__in=ids)
    edited = turns.filter(message__edited_at__isnull=False).select_related("message")
    as_sent = {turn.pk: turn.text for turn in edited}
    rows = [dict(zip(COLUMNS, values, strict=True)) for values in turns.order_by("-pk").values_list(*COLUMNS.values())]
    for row in rows:
        row["time"] = row["time"].astimezone(zone).isoformat(timespec="seconds")
        row["text"] = as_sent.get(row["id"], row["text"])
        row["memories"] = memories[row["id"]]
    return rows


def _json_lines(rows: list[Row]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _csv(rows: list[Row]) -> bytes:
    return _lines([[*(row | {"memories": " ".join(map(str, row["memories"]))}).values()] for row in rows])


def _lines(rows: list[list[Any]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()
