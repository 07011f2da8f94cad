"""Verdicts on recalls, and what they say about a draft policy."""

from collections.abc import Set
from typing import Literal

from django.db import transaction
from django.db.models import Case, QuerySet, When
from django.utils import timezone

from policies.models import Agent
from recall.models import INJECTED, Lane, Observation, Recalled, Review, Turn
from recall.store.capture import clean
from recall.store.planner import unindexed


def give(turn: Turn, verdict: str, *, author: str, comment: str = "", memory: Observation | None = None) -> Review:
    with transaction.atomic():
        # A comment may quote the turn. If that was erased while the reviewer typed, the quote must not come back.
        erased = Turn.objects.select_for_update().filter(pk=turn.pk, erased=True).exists()
        values = {
            "verdict": verdict,
            "comment": "" if erased else clean(comment),
            "memory": memory,
            "at": timezone.now(),
        }
        return Review.objects.update_or_create(turn=turn, author=author, defaults=values)[0]


def check(review: Review, before: Set[int | None], after: Set[int | None]) -> Literal["lost", "mended"] | None:
    """What it means that the reviewed turn would inject the memories `after` where it injected those `before`."""
    named = {review.memory_id} if review.memory_id else None
    if review.verdict == Review.Verdict.MISSED:
        return "mended" if (named & after if named else after - before) else None
    judged = (named or before) - {None}
    if review.verdict == Review.Verdict.HELPFUL:
        return "lost" if judged - after else None
    return "mended" if judged and judged.isdisjoint(after) else None


def next_up(agent: Agent | None, *, before: int | None = None, after: int | None = None) -> Turn | None:
    """The newest recall that has no verdict, older than turn `before`. Or, to step back, the recall after `after`."""
    whose = {"turn__agent": agent} if agent else {}
    lanes = [lane for lane in INJECTED if lane != Lane.PROFILE]  # The profile alone would line up every turn.
    recalls = Recalled.objects.filter(unindexed(lane__in=lanes, turn__realm="", turn__erased=False, **whose))
    if after is not None:
        found = recalls.filter(turn__gt=after).order_by("turn_id").first()
    else:
        found = recalls.filter(turn__lt=before or 2**62, turn__reviews=None).order_by("-turn_id").first()
    return found.turn if found else None


def gravest_first() -> QuerySet[Review]:
    """Where reviewers differ, a concern must not hide behind praise."""
    gravity = Case(
        When(verdict=Review.Verdict.PRIVACY, then=0), When(verdict=Review.Verdict.HELPFUL, then=2), default=1
    )
    return Review.objects.order_by(gravity, "-at")


def gravest(turn: Turn) -> Review | None:
    return gravest_first().filter(turn=turn).first()
