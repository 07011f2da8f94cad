"""Taking words out of turn records. A record keeps its outcome, its checks, its scores and its timings."""

import re
from collections import defaultdict
from collections.abc import Collection
from xml.sax.saxutils import escape
from zoneinfo import ZoneInfo

from django.db.models import Case, TextField, Value, When
from django.db.models.functions import Cast, Concat

from recall.erasure.subjects import NO_KEY
from recall.models import Lane, Recalled, Review, Turn
from recall.turn import context
from recall.turn.lines import Line

ERASED = "[erased]"

_FIXED_LINES = {
    *context.render([Line(lane, ERASED) for lane in Lane], ZoneInfo("UTC")).split("\n"),
    context.NO_INTENT_NOTE,
    context.UNAVAILABLE_NOTE,
}
_SOURCE = re.compile(r"#(\d+) .*|- .* \(Source: #(\d+)\)")


def scrub(turn_ids: Collection[int], gone: Collection[int] = (), *, whole: bool = False) -> None:
    """Take out the words of the memories in `gone`; or, if `whole`, everybody's words and who spoke."""
    turns = Turn.objects.filter(pk__in=turn_ids)
    locked = list(turns.select_for_update().only("message", "context", "detail").order_by("pk"))
    recalled = Recalled.objects.filter(turn__in=turn_ids)
    sources = defaultdict(list)
    for turn_id, memory_id, lane in recalled.values_list("turn_id", "observation_id", "lane"):
        sources[turn_id].append((memory_id, lane))
    for turn in locked:
        kept = set() if whole else {pk for pk, _ in sources[turn.pk] if pk and pk not in gone}
        summed_up = {pk for pk, lane in sources[turn.pk] if lane not in (Lane.POINTER, Lane.FETCHED)}
        message_gone = whole or turn.message_id in gone
        # A model's summary may repeat the question too.
        summary_gone = not summed_up <= kept or bool(message_gone and turn.detail.get("steps")) or whole
        blank: dict[str, object] = {"summary": "", "steps": []} if summary_gone else {}
        if message_gone:
            blank |= {"keywords": [], "intent": "", "steps": []}
        detail = turn.detail | {name: empty for name, empty in blank.items() if name in turn.detail}
        text = turn.context if whole else _context(turn, kept, summary_gone)
        if (detail, text) != (turn.detail, turn.context):
            Turn.objects.filter(pk=turn.pk).update(detail=detail, context=text)
    # A gateway may have made the turn's id from its text or its chat.
    no_key = Concat(Value(NO_KEY), Cast("pk", TextField()), output_field=TextField())
    if whole:
        turns.update(erased=True, key=no_key, person="", context="")
    else:
        turns.update(erased=True, key=Case(When(message__in=gone, then=no_key), default="key"))
    recalled.filter(observation__in=gone).update(text="", observation=None)
    if whole:
        recalled.update(text="")
    Review.objects.filter(turn__in=turn_ids).update(comment="")


def _context(turn: Turn, kept: set[int], summary_gone: bool) -> str:
    """Only the lines that are known to come from elsewhere stay."""
    summary = escape(" ".join(turn.detail.get("summary", "").split()))

    def stays(line: str) -> bool:
        if line == summary:
            return not summary_gone
        source = _SOURCE.fullmatch(line)
        return line in _FIXED_LINES or bool(source and int(source[1] or source[2]) in kept)

    return "\n".join(line if stays(line) else ERASED for line in turn.context.split("\n")) if turn.context else ""
