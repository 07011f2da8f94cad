import re
from html import unescape

import pytest

from memoryconsole.access.roles import Role


class Desk:
    """One signed-in user at the rollout pages of agent `main`."""

    def __init__(self, client):
        self.client = client

    def get(self, path, status=200, /, **query):
        response = self.client.get(path, query, follow=True)
        assert response.status_code == status
        return response

    def post(self, path, status=200, **data):
        response = self.client.post(path, data, follow=True)
        assert response.status_code == status, words(response)
        return response

    def edit(self, **values):
        """Submit the policy form as a browser would, with these fields changed."""
        return self.submit(self.form(), **values)

    def form(self):
        form = self.get("/agents/main/").context["form"]
        shown = {field.name: "" if field.value() is None else field.value() for field in form}
        return shown | {f"initial-{name}": value for name, value in shown.items()}

    def submit(self, form, status=200, **values):
        return self.post("/agents/main/", status, **form | values)

    def stamp(self):
        return self.get("/agents/main/draft/").context["stamp"]

    def publish(self, status=200, stamp=None, **data):
        return self.post("/agents/main/draft/", status, stamp=stamp or self.stamp(), **data)

    def replay(self, **data):
        """Every step's response."""
        steps = [self.post("/agents/main/draft/replay/", stamp=self.stamp(), **data)]
        while state := re.search(r'name="state" value="(.*?)"', steps[-1].text):
            steps.append(self.post("/agents/main/draft/replay/", state=state[1]))
        return steps


def words(response):
    """What a reader sees of a page."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@pytest.fixture
def desk(signed_in, api):
    api.policy()
    return Desk(signed_in(Role.OPERATOR, "olga"))


@pytest.fixture
def other_desk(signed_in):
    return Desk(signed_in(Role.OPERATOR, "omar"))


@pytest.fixture
def published(api):
    return lambda agent="main": api.call(f"/agents/{agent}/policy", method="GET")
