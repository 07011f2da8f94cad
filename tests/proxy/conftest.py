import json
import secrets
from contextlib import closing
from http.client import HTTPConnection

import httpx
import openai
import pytest

from recall.llm import Assembly
from tests.console import Console
from tests.model_server import ModelServer, Wire, sends


class ProxiedWire(Wire):
    """It lists its models, and streams only when it is asked to."""

    def stream(self, deltas, finish, pause=0, hold=None):
        if self.body.get("stream"):
            return super().stream(deltas, finish, pause, hold)
        whole = Assembly()
        for delta in deltas:
            whole.add({"choices": [{"delta": delta}]})
        choice = {"index": 0, "message": whole.reply.message(), "finish_reason": finish}
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": self.body["model"]}
        self.answer(sends(json.dumps(head | {"choices": [choice]})))

    def do_GET(self):
        self.answer(sends(json.dumps({"object": "list", "data": [{"id": "scripted"}] * (self.path == "/v1/models")})))


class Proxied:
    """A console in front of a scripted model, and a person who is new to it."""

    def __init__(self, console, model, key):
        self.console, self.model, self.key = console, model, key
        self.user, self.url = f"ana-{secrets.token_hex(4)}", f"{console.url}/v1"
        self.openai = openai.OpenAI(base_url=self.url, api_key=key, max_retries=0)
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=120)

    def post(self, *said, headers=None, **fields):
        """Strings take turns as the user's and the assistant's messages, and end with the user's."""
        return self.http.post("/chat/completions", content=self._body(said, fields), headers=headers)

    def dial(self, *said, **fields):
        """Send a request and read nothing. Leaving the result as a context hangs up."""
        line = HTTPConnection(self.console.url.removeprefix("http://"))
        line.request("POST", "/v1/chat/completions", self._body(said, fields), {"Authorization": f"Bearer {self.key}"})
        return closing(line)

    def _body(self, said, fields):
        return json.dumps({"model": "m", "messages": messages(*said), "user": self.user} | fields)

    def turn(self, *said, **fields):
        """Send a request, and give its turn's record."""
        response = self.post(*said, **fields)
        assert response.status_code == 200, response.text
        return self.record(response)

    def record(self, response):
        return self.console.api.record({"id": response.headers["X-Memory-Turn"]})

    @property
    def prompt(self):
        """The last user message that the model got."""
        return [each for each in self.model.requests[-1]["messages"] if each["role"] == "user"][-1]["content"]

    @property
    def chat(self):
        return {"agent": "main", "session_key": "agent:main:other", "chat_id": self.user, "sender_id": self.user}

    def stored(self):
        """The person's memories, oldest first."""
        listed = self.console.api.call("/memories/list", {"chat": self.chat})["memories"]
        return [each["content"] for each in reversed(listed)]


def messages(*said):
    left = sum(isinstance(each, str) for each in said)
    return [
        {"role": "assistant" if (left := left - 1) % 2 else "user", "content": each} if isinstance(each, str) else each
        for each in said
    ]


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    with ModelServer() as model, ModelServer() as elsewhere:
        model.RequestHandlerClass = ProxiedWire
        console = Console(tmp_path_factory.mktemp("proxy") / "data", MODEL_URL=model.url, MODEL_KEY="upstream-key")
        console.env |= {
            "OPENAI_API_KEY": "sk-machine",
            "OPENAI_ORG_ID": "org-machine",
            "OPENAI_BASE_URL": elsewhere.url,
        }
        console.env |= {"http_proxy": elsewhere.url.removesuffix("/v1"), "no_proxy": "", "NO_PROXY": ""}
        with console:
            console.api.policy(mode="off")  # This keeps the sub-agent from the script, and still gives pointers.
            console.settle()
            yield (
                console,
                model,
                console.run("key", "create", "app", "--role", "proxy", "--agent", "main").stdout.strip(),
            )


@pytest.fixture
def proxy(served):
    made = Proxied(*served)
    made.model.script("Noted.")
    with made.http, made.openai:
        yield made
