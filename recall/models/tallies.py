from django.db import models

from policies.models import Agent


class Tally(models.Model):
    """The counts of some of one agent's turns in one hour. It holds no text. See recall.store.statistics."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="tallies", db_index=False)
    hour = models.BigIntegerField()  # Since 1970.
    after_turn = models.BigIntegerField()  # The batch of turns that it was counted from, by their ids.
    last_turn = models.BigIntegerField(db_index=True)
    counts = models.JSONField()
    memories = models.JSONField()  # How often each of the most recalled was, by id.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "hour", "after_turn"], name="counted_once")]
