"""Who is speaking, in which conversation, and what is stored and recalled."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.model_server import calls, fails

FACT, QUESTION = "My locker code at the climbing gym is 44-17.", "What is my locker code at the climbing gym?"
TITLE = "### Task:\nGenerate a title.\n### Chat History:\n<chat_history>\nUSER: I row on Tuesdays\n</chat_history>"


def system(text):
    return {"role": "system", "content": text}


def test_a_fact_comes_back_before_the_last_message_and_for_that_person_only(proxy):
    proxy.turn(FACT)
    turn = proxy.turn(system("Be brief."), "Hello", "Hi!", QUESTION)
    assert "44-17" in turn["context"]
    assert [each["content"] for each in proxy.model.requests[-1]["messages"]] == [
        *("Be brief.", "Hello", "Hi!"),
        f"{turn['context']}\n\n{QUESTION}",
    ]
    assert (turn["person"], turn["text"], turn["reply_text"]) == (f"webchat:{proxy.user}", QUESTION, "Noted.")
    for other in ("tom", proxy.user.upper(), f"{proxy.user}:thread:x"):
        proxy.turn(QUESTION, user=other)
        assert "44-17" not in proxy.prompt


def test_the_context_is_a_part_of_its_own_beside_an_image(proxy):
    proxy.turn(FACT)
    parts = [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 3_000_000}}]
    parts.append({"type": "text", "text": QUESTION})
    assert proxy.turn({"role": "user", "content": parts})["text"] == QUESTION
    assert "44-17" in proxy.prompt[0]["text"] and proxy.prompt[1:] == parts
    assert proxy.turn({"role": "user", "content": parts[:1]})["text"] is None


@pytest.mark.parametrize("where", ["X-Memory-User", "X-OpenWebUI-User-Id", "safety_identifier"])
def test_the_person_may_be_named_in_other_ways(proxy, where):
    name = f"josé-{proxy.user}"
    given = {"headers": {where: name.encode()}} if where.startswith("X-") else {where: name}
    assert proxy.turn(FACT, user=None, **given)["person"] == f"webchat:{name}"


@pytest.mark.parametrize("user", [None, " ", "{{USER_ID}}", {"id": 1}, "cli"])
def test_without_a_person_there_is_no_memory_and_the_record_says_why(proxy, user):
    proxy.turn(FACT, user=user, headers={"X-Memory-Session": "one"})
    turn = proxy.turn(QUESTION, user=user, headers={"X-Memory-Session": "one"})
    assert (turn["outcome"], turn["reason"], turn["text"], turn["reply_text"]) == ("skipped", "no_person", None, None)
    assert proxy.prompt == QUESTION


@pytest.mark.parametrize("name", ["a:group:b", "group", "a:incognito-b", "x:active-memory:y"])
def test_a_name_does_not_change_the_kind_of_chat(proxy, name):
    turn = proxy.turn(FACT, user=name, headers={"X-Memory-Session": name})
    assert (turn["chat_type"], turn["chat_id"], turn["text"]) == ("direct", name, FACT)


def test_the_policy_holds(proxy):
    proxy.turn(FACT)
    proxy.console.api.policy(shadow_chat_ids=[proxy.user])
    assert "44-17" in proxy.turn(QUESTION)["context"] and proxy.prompt == QUESTION
    proxy.console.api.policy(shadow_chat_ids=[], denied_chat_ids=[proxy.user])
    assert proxy.turn(QUESTION)["reason"] == "chat_denied" and proxy.prompt == QUESTION
    proxy.console.api.policy(denied_chat_ids=[])
    assert proxy.turn(QUESTION)["reason"] is None and "44-17" in proxy.prompt


@pytest.mark.parametrize("headers", [{}, {"X-Memory-Session": "one"}], ids=["unnamed", "named"])
def test_a_retry_or_a_regenerated_reply_stores_nothing_twice(proxy, headers):
    proxy.model.script(fails(500), "First.", "Second.", "Third.", "Fourth.", "Fifth.")
    failed = proxy.record(proxy.post(FACT, headers=headers))
    assert {proxy.turn(FACT, headers=headers)["id"] for _ in range(2)} == {failed["id"]}
    proxy.turn(FACT, "Second.", "I row.", headers=headers)
    proxy.turn(FACT, "Second.", "I row.", "Third.", "I row.", headers=headers)
    proxy.turn(FACT, "Second.", "I row.", headers=headers)
    assert proxy.stored() == [FACT, "Second.", "I row.", "Fifth.", "I row.", "Fourth."]


def test_copies_that_arrive_together_are_one_turn(proxy):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: proxy.turn(FACT)["id"], range(6)))) == 1
    assert proxy.stored() == [FACT, "Noted."]


def test_a_retry_that_says_so_is_known_after_other_messages(proxy):
    first = proxy.turn(FACT)
    proxy.turn("I row on Tuesdays.")
    assert proxy.turn(FACT, headers={"X-Stainless-Retry-Count": "1"})["id"] == first["id"]


@pytest.mark.parametrize("headers", [{}, {"X-Memory-Session": "one"}], ids=["unnamed", "named"])
def test_a_question_that_is_asked_again_gets_what_was_learned_since(proxy, headers):
    assert "44-17" not in proxy.turn(QUESTION, headers=headers)["context"]
    proxy.turn(FACT, headers=headers)
    assert "44-17" in proxy.turn(QUESTION, headers=headers)["context"]
    proxy.console.api.tell("My new locker code at the climbing gym is 90-52.", proxy.chat)
    assert "90-52" in proxy.turn(QUESTION, headers=headers)["context"]


def test_a_tool_loop_is_one_turn_with_one_context(proxy):
    proxy.turn(FACT)
    proxy.model.script(calls("look", {}), "It is open.")
    first = proxy.turn(QUESTION, stream=True)
    prompt = proxy.prompt
    proxy.console.api.tell("My locker code at the climbing gym may be 90-52.", proxy.chat)
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    steps = [
        {"role": "assistant", "content": "Let me look.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "the tool's words"},
        {"role": "user", "content": "Here are the images from the tool results above. Please analyze them."},
    ]
    last = proxy.turn(QUESTION, *steps, stream=True)
    assert (last["id"], first["reply_text"], last["reply_text"]) == (first["id"], None, "It is open.")
    assert proxy.model.requests[-1]["messages"] == [{"role": "user", "content": prompt}, *steps]


def test_a_continued_reply_is_stored_whole(proxy):
    proxy.model.script("Once upon", " a time.")
    proxy.turn("Tell a story.")
    proxy.turn("Tell a story.", {"role": "assistant", "content": "Once upon"})
    assert proxy.stored() == ["Tell a story.", "Once upon a time."]


def test_a_question_with_a_fixed_start_of_its_reply_is_no_endless_turn(proxy):
    start = {"role": "assistant", "content": "Answer:"}
    proxy.turn(QUESTION, start)
    proxy.turn(FACT)
    assert "44-17" in proxy.turn(QUESTION, start)["context"]


def test_a_conversation_outlasts_a_changed_system_prompt_and_a_sliding_window(proxy):
    said = ["One", "Noted.", "Two", "Noted.", "Three", "Noted.", "Four"]
    keys = {proxy.turn(system(f"It is {end}:00."), *said[max(end - 3, 0) : end])["session_key"] for end in (1, 3, 5, 7)}
    assert len(keys) == 1
    assert proxy.turn("One")["session_key"] not in keys


def test_conversations_that_open_alike_stay_apart(proxy):
    proxy.model.script("Hello!", "Noted.", "Good day!", "Noted.")
    first = proxy.turn("Hi")["session_key"]
    proxy.turn("Something else")
    second = proxy.turn("Hi")["session_key"]
    assert first != second
    assert [proxy.turn("Hi", reply, "Go on")["session_key"] for reply in ("Hello!", "Good day!")] == [first, second]


def test_what_the_history_holds_is_not_injected_until_it_is_trimmed_away(proxy):
    proxy.turn(FACT)
    assert "44-17" not in proxy.turn(FACT, "Noted.", QUESTION)["context"]
    assert "44-17" not in proxy.turn(FACT, "Noted.", QUESTION, headers={"X-Memory-Session": "a copy"})["context"]
    assert "44-17" in proxy.turn(QUESTION, "Noted.", "Tell me that climbing gym locker code.")["context"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_command_is_answered_with_no_model_and_holds_for_its_conversation(proxy, stream):
    asked = [{"role": "user", "content": "/active-memory off"}]
    answer = proxy.openai.chat.completions.create(model="m", messages=asked, user=proxy.user, stream=stream)
    text = (
        "".join(each.choices[0].delta.content or "" for each in answer) if stream else answer.choices[0].message.content
    )
    assert "off" in text and not proxy.model.requests
    assert proxy.turn("/active-memory off", text, FACT)["reason"] == "paused"
    assert proxy.turn("/active-memory off", text, FACT, "Noted.", "Never sent", "Noted.", "More")["reason"] == "paused"
    assert proxy.turn("I row on Tuesdays.")["reason"] is None
    assert proxy.stored() == ["I row on Tuesdays.", "Noted."]


def test_the_same_command_is_carried_out_each_time(proxy):
    named = {"X-Memory-Session": "one"}
    for word in ("off", "on", "off"):
        proxy.turn(f"/active-memory {word}", headers=named)
    assert proxy.turn(FACT, headers=named)["reason"] == "paused"


def test_a_command_from_nobody_is_told_why_nothing_happens(proxy):
    assert "names no person" in proxy.post("/active-memory off", user=None).json()["choices"][0]["message"]["content"]
    assert not proxy.model.requests


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        (TITLE, {}),
        ("Provide a concise, 5-word-or-less title for the conversation.\n\nConversation:\nUser: I row", {}),
        ("Generate a short title for this conversation:\nUser: I row", {}),
        ("Name this chat: I row", {"X-Memory-Task": "title"}),
    ],
)
def test_a_chat_interfaces_own_request_is_passed_on_and_is_no_memory(proxy, text, headers):
    first = proxy.turn(FACT)
    assert proxy.turn(text, headers=headers)["reason"] == "not_interactive" and proxy.prompt == text
    assert proxy.turn(FACT)["id"] == first["id"]
    assert proxy.stored() == [FACT, "Noted."]


@pytest.mark.parametrize("text", ["### Task:\nPlan my move to Leeds.", "Write a title for my essay on rowing.\nThanks"])
def test_a_person_may_set_a_task_too(proxy, text):
    assert proxy.turn(text, headers={"X-Memory-Task": ""})["text"] == text


def test_documents_around_a_message_reach_the_model_and_are_not_stored(proxy):
    text = f"### Task:\nRespond to the user query using the provided context.\n<context>\nA lease\n</context>\n\n{FACT}"
    assert proxy.turn(text)["text"] == FACT and proxy.prompt.endswith(text)


def test_open_webuis_temporary_chats_and_channels_get_no_private_memory(proxy):
    proxy.turn(FACT)
    assert "X-Memory-Turn" not in proxy.post(QUESTION, headers={"X-OpenWebUI-Chat-Id": "temporary:abc"}).headers
    assert proxy.prompt == QUESTION
    assert proxy.turn(QUESTION, headers={"X-OpenWebUI-Chat-Id": "channel:abc"})["chat_type"] == "channel"
    assert proxy.prompt == QUESTION
    assert proxy.stored() == [FACT, "Noted."]
