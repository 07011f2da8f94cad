import json

from django.test import AsyncRequestFactory

from memoryconsole.api import direct


class Program(AsyncRequestFactory):
    """Like Django's test client, but through the handler that serves the API, Engram's API and the probes."""

    def __init__(self, key=None):
        super().__init__()
        self.authorization = {"Authorization": f"Bearer {key}"} if key else {}

    def generic(self, *arguments, headers=None, **options):
        response = direct.respond(super().generic(*arguments, headers=self.authorization | (headers or {}), **options))
        response.json = lambda: json.loads(response.content)
        return response
