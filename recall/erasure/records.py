"""Taking words out of turn records. A record keeps its outcome, its checks, its scores and its timings."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Case, TextField, Value, When
from django.db.models.functions import Cast, Concat

from recall.erasure.subjects import NO_KEY
from recall.models import Detail, Lane, Read, Recalled, Review, Turn

ERASED = "[erased]"
NO_WORDS = {"text": "", "start": 0, "stop": 0, "stood": None}

_SEEN_BY_SUBAGENT = {Lane.DEEP, Lane.CONSULTED}
_QUOTED = {*_SEEN_BY_SUBAGENT, Lane.LISTED}  # The lanes whose words a detail may hold.


def scrub(turn_ids: Collection[int], gone: Collection[int] = (), *, whole: bool = False) -> None:
    """Drop the lines of the memories in `gone`; or, if `whole`, everybody's words and who spoke."""
    turns = Turn.objects.filter(pk__in=turn_ids)
    messages = dict(turns.select_for_update().order_by("pk").values_list("pk", "message"))
    recalled = Recalled.objects.filter(turn__in=turn_ids)
    dropped = recalled if whole else recalled.filter(observation__in=gone)
    lanes = defaultdict(set)
    for turn_id, lane in dropped.values_list("turn_id", "lane"):
        lanes[turn_id].add(lane)
    asked = {pk for pk, message in messages.items() if whole or message in gone}
    reworded = set(asked if whole else lanes)
    for turn in turns.filter(pk__in=asked | {pk for pk in lanes if lanes[pk] & _QUOTED}).only("detail"):
        detail = _without(turn.detail, lanes[turn.pk], message=turn.pk in asked, whole=whole)
        if detail != turn.detail:
            Turn.objects.filter(pk=turn.pk).update(detail=detail)
        if detail.summary != turn.detail.summary:
            reworded.add(turn.pk)
    # An old turn has its context as one text. Without that, it shows the lines that are left.
    turns.filter(pk__in=reworded).update(old_context="")
    # A gateway may have made the turn's id from its text or its chat.
    no_key = Concat(Value(NO_KEY), Cast("pk", TextField()), output_field=TextField())
    if whole:
        turns.update(erased=True, key=no_key, person="")
        dropped.update(**NO_WORDS)
    else:
        turns.update(erased=True, key=Case(When(message__in=gone, then=no_key), default="key"))
        dropped.update(observation=None, **NO_WORDS)
    Review.objects.filter(turn__in=turn_ids).update(comment="")


def scrub_reads(read_ids: Collection[int]) -> None:
    """Take out who read, and which words. That the memories were read stays on record."""
    Read.objects.filter(pk__in=read_ids).update(person="")
    Recalled.objects.filter(read__in=read_ids).update(**NO_WORDS)


def _without(detail: Detail, lanes: set[str], *, message: bool, whole: bool) -> Detail:
    """`detail` less what may repeat the turn's message, if that goes, or a memory that came by one of `lanes`."""
    detail = detail.model_copy()
    if message or lanes & _SEEN_BY_SUBAGENT:  # A model's summary may repeat the question too.
        detail.summary, detail.steps = detail.summary and "", []
        detail.remarks = [each for each in detail.remarks if each[1] != Lane.SUMMARY and not whole]
    if message:
        detail.keywords, detail.intent = [], ""
    if Lane.LISTED in lanes:
        detail.command_reply = detail.command_reply and ERASED
    return detail
