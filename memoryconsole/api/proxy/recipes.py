"""The settings that point well-known clients at the proxy, as text to paste."""

import json
from string import Template
from typing import NamedTuple


class Recipe(NamedTuple):
    client: str
    advice: str
    settings: str


_RECIPES = [
    Recipe(
        "OpenAI SDK",
        "Change the base URL and the key, and say who is speaking.",
        """\
from openai import OpenAI

client = OpenAI(base_url="$url", api_key="$key")
messages = [{"role": "user", "content": "I row on Tuesdays."}]
reply = client.chat.completions.create(model=$model, messages=messages, user="ana")""",
    ),
    Recipe(
        "LangChain",
        "Pass the person with each call.",
        """\
from langchain_openai import ChatOpenAI

chat = ChatOpenAI(base_url="$url", api_key="$key", model=$model, use_responses_api=False)
reply = chat.invoke("I row on Tuesdays.", user="ana")""",
    ),
    Recipe(
        "Pydantic AI",
        "Use the chat model, and pass the person with each run.",
        """\
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = OpenAIProvider(base_url="$url", api_key="$key")
agent = Agent(OpenAIChatModel($model, provider=provider))
reply = agent.run_sync("I row on Tuesdays.", model_settings={"openai_user": "ana"})""",
    ),
    Recipe(
        "Open WebUI",
        "Start it with these variables. One that has run before takes the first three from its admin settings, under "
        "Connections. In Docker, the address must be one that its container can reach.",
        """\
OPENAI_API_BASE_URL=$url
OPENAI_API_KEY=$key
OPENAI_API_CONFIGS='{"0": {"headers": {"X-Memory-Task": "{{TASK}}"}}}'
ENABLE_FORWARD_USER_INFO_HEADERS=true""",
    ),
    Recipe(
        "LibreChat",
        "Add this to librechat.yaml, and restart it. In Docker, the address must be one that its container can reach.",
        """\
endpoints:
  custom:
    - name: "Memory Console"
      baseURL: "$url"
      apiKey: "$key"
      models: {default: [$model], fetch: true}
      titleConvo: true
      titleModel: "current_model"
      headers:
        X-Memory-User: "{{LIBRECHAT_USER_ID}}"
        X-Memory-Session: "{{LIBRECHAT_BODY_CONVERSATIONID}}\"""",
    ),
    Recipe(
        "n8n",
        "Make an OpenAI credential with these values, and switch “Use Responses API” off in the OpenAI Chat Model "
        "node. Change the expression to whatever tells your users apart.",
        """\
API Key: $key
Base URL: $url
Add Custom Header: on
Header Name: X-Memory-User
Header Value: {{ $$json.userId }}""",
    ),
]


def filled_in(url: str, key: str, model: str) -> list[Recipe]:
    values = {"url": f"{url}/v1", "key": key, "model": json.dumps(model, ensure_ascii=False)}
    return [each._replace(settings=Template(each.settings).substitute(values)) for each in _RECIPES]
