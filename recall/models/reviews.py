from django.db import models
from django.utils import timezone

from recall.models.memories import Observation
from recall.models.turns import Turn


class Review(models.Model):
    """One reviewer's verdict on what a turn recalled. Only their own later one replaces it."""

    class Verdict(models.TextChoices):
        HELPFUL = "helpful", "Helpful"
        IRRELEVANT = "irrelevant", "Irrelevant"
        OUTDATED = "outdated", "Outdated"
        MISSED = "missed", "Missed"
        PRIVACY = "privacy", "Privacy concern"

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="reviews", db_index=False)
    verdict = models.CharField(max_length=16, choices=Verdict)
    # The one memory that the verdict is about. Without it, it is about all that the turn recalled.
    memory = models.ForeignKey(Observation, models.SET_NULL, null=True, related_name="reviews")
    comment = models.TextField(default="")
    author = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "author"], name="one_review_per_author")]
        indexes = [models.Index(fields=["verdict", "at"], name="reviews_by_verdict")]


class Correction(models.Model):
    """An operator's change to where a memory is recalled. It lets "why not?" answer for the time before."""

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="corrections")
    before = models.JSONField()  # The earlier value of each field that changed.
    author = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)
