"""The real client libraries."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openai import OpenAI
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from memoryconsole.api.proxy import recipes
from tests.console import Console
from tests.llama import llama  # noqa: F401
from tests.model_server import calls, fails
from tests.proxy.conftest import Proxied, messages

FACT, QUESTION = "My locker code at the climbing gym is 44-17.", "What is my locker code at the climbing gym?"


def opening_hours() -> str:
    """When the gym is open."""
    return "Until ten."


def check_one_turn(proxy, requests):
    prompts = {request["messages"][0]["content"] for request in proxy.model.requests[-requests:]}
    assert len(prompts) == 1 and "44-17" in prompts.pop()
    assert proxy.stored() == [FACT, "Noted.", QUESTION, "Go before ten."]


def test_the_openai_sdk_with_its_own_retries(proxy):
    proxy.model.script("Noted.", fails(500, retry_after_ms="1"), "Go before ten.")
    with OpenAI(base_url=proxy.url, api_key=proxy.key) as client:
        client.chat.completions.create(model="m", messages=messages(FACT), user=proxy.user)
        with client.chat.completions.stream(model="m", messages=messages(QUESTION), user=proxy.user) as stream:
            assert stream.get_final_completion().choices[0].message.content == "Go before ten."
    check_one_turn(proxy, 2)


@pytest.mark.parametrize("streaming", [False, True])
def test_langchain_with_a_tool(proxy, streaming):
    proxy.model.script("Noted.", calls("opening_hours", {}), "Go before ten.")
    chat = ChatOpenAI(base_url=proxy.url, api_key=proxy.key, model="m", streaming=streaming)
    chat = chat.bind_tools([hours := tool(opening_hours)])
    chat.invoke(FACT, user=proxy.user)
    said = [HumanMessage(QUESTION)]
    said.append(chat.invoke(said, user=proxy.user))
    said.append(hours.invoke(said[-1].tool_calls[0]))
    assert chat.invoke(said, user=proxy.user).content == "Go before ten."
    check_one_turn(proxy, 2)


def test_pydantic_ai_with_a_tool_and_a_refused_answer(proxy):
    proxy.model.script("Noted.", calls("opening_hours", {}), "Dunno.", "Go before ten.")
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=proxy.url, api_key=proxy.key))
    agent = Agent(model, tools=[opening_hours], model_settings={"openai_user": proxy.user})

    @agent.output_validator
    def helpful(text: str) -> str:
        if text == "Dunno.":
            raise ModelRetry("Be more helpful.")
        return text

    async def talk():
        async with agent:
            async with agent.run_stream(FACT) as streamed:
                await streamed.get_output()
            return (await agent.run(QUESTION)).output

    assert asyncio.run(talk()) == "Go before ten."
    check_one_turn(proxy, 3)


@pytest.mark.parametrize("client", ["OpenAI SDK", "LangChain", "Pydantic AI"])
def test_the_code_on_the_connect_page_runs(proxy, client):
    [code] = [each.settings for each in recipes.filled_in(proxy.console.url, proxy.key, "m") if each.client == client]
    with ThreadPoolExecutor(1) as own_loop:
        own_loop.submit(exec, code.replace('"ana"', repr(proxy.user)), {}).result()
    assert proxy.stored() == ["I row on Tuesdays.", "Noted."]


def test_a_real_model_server(llama, tmp_path):  # noqa: F811
    with Console(tmp_path / "data", MODEL_URL=llama.url, MODEL=llama.model) as console:
        console.api.policy(mode="off")
        key = console.run("key", "create", "app", "--role", "proxy", "--agent", "main").stdout.strip()
        proxy = Proxied(console, None, key)
        [model] = proxy.openai.models.list()
        options = {"model": model.id, "user": proxy.user, "max_tokens": 12, "temperature": 0}
        create = proxy.openai.chat.completions.create
        told = create(messages=messages(FACT), **options).choices[0].message.content
        chunks = list(
            create(messages=messages(QUESTION), stream=True, stream_options={"include_usage": True}, **options)
        )
        answer = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        assert proxy.stored() == [FACT, told.strip(), QUESTION, answer.strip()]
        bare = create(messages=messages(QUESTION), **options | {"user": "tom"})
        assert chunks[-1].usage.prompt_tokens > bare.usage.prompt_tokens
