from django.db import models


class SavedEndpoint(models.Model):
    """The model endpoint that an admin entered. There is at most one; read it through `recall.llm`."""

    url = models.TextField()
    model = models.TextField()
    sealed_key = models.TextField(default="")  # Encrypted, so that a copy of the database alone does not hold it.
