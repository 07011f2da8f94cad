from django.db import models

from policies.models import Chat


class Alias(models.Model):
    """A name under which a person was seen in a real chat, or the chat's own. See `recall.store.aliases`."""

    digest = models.CharField(max_length=32, unique=True)  # Of the next three, which are too long for one index.
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="aliases")
    person = models.TextField(db_index=True)  # Empty for the name of a chat that is nobody's own.
    name = models.TextField()
    folded = models.TextField()  # The name and the person's id, without case or accents.
    last_seen = models.DateTimeField(db_index=True)
