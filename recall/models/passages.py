from django.db import models

from recall.models.memories import Observation


class Passage(models.Model):
    """What search knows about one stretch of an observation.

    All of it is derived, by `recall.store.index`. Names are kept as numbers, so that rows load straight into arrays.
    """

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="passages")
    agent = models.BigIntegerField(db_index=True)
    session = models.BigIntegerField()  # 0 for none.
    realm = models.BigIntegerField()
    pool = models.BigIntegerField()
    at = models.BigIntegerField()  # Seconds since 1970.
    speaker = models.BigIntegerField()
    traits = models.IntegerField()  # Bits of recall.store.passages.Trait.
    start = models.IntegerField()  # Where it lies in the observation's content.
    stop = models.IntegerField()
    length = models.IntegerField()  # How many terms it has.
    terms = models.TextField()  # Each once, with spaces between.
    person = models.BigIntegerField(db_default=0)
    version = models.IntegerField(db_default=0)  # Of the rules by which it was cut.
    model = models.BigIntegerField(db_default=0)  # Which embedding model made the vector; 0 or less while it waits.
    vector = models.BinaryField(null=True)
    label = models.IntegerField(db_default=0)  # Bits of recall.search.labels, saved with the vector.

    class Meta:
        indexes = [models.Index(fields=["version", "model", "agent", "pool", "id"], name="passages_waiting")]
