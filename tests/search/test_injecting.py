"""When a turn speaks, and when it says nothing."""

import pytest

from tests.console import chat

LATER = chat(session="later")
FACTS = {
    "What is my parrot called?": "My parrot is called Admiral",
    "Which gym do I go to?": "I joined the Ironworks gym near the harbour",
    "Why did we reject Coolify?": "We rejected Coolify because upgrades broke the proxy twice",
    "我住在哪个城市?": "我住在成都这个城市",
}


def injected(api, text, **fields):
    return [memory["id"] for memory in api.turn(text, LATER, dry_run=True, **fields)["memories"]]


@pytest.mark.parametrize("question", FACTS)
def test_the_only_message_in_a_store_is_injected_when_asked_for(api, settle, question):
    told = api.tell(FACTS[question])
    settle()
    assert injected(api, question) == [told]
    assert not any(injected(api, other) for other in FACTS if other != question)


def test_only_the_fact_that_was_asked_for_is_injected(api, settle):
    told = {question: api.tell(fact) for question, fact in FACTS.items()}
    settle()
    assert {question: injected(api, question) for question in FACTS} == {q: [memory] for q, memory in told.items()}


@pytest.mark.parametrize(
    "text", ["what is 12 times 9", "thanks, bye!", "Write a sonnet about glaciers", "What is my shoe size?"]
)
def test_nothing_is_injected_for_what_the_store_knows_nothing_of(api, settle, text):
    for fact in FACTS.values():
        api.tell(fact)
    settle()
    assert injected(api, text) == []


def test_small_talk_is_stored_and_never_injected(api, settle):
    junk = [api.tell("ok thx"), api.tell("Happy to help!", role="assistant"), api.tell("谢谢")]
    settle()
    api.policy(mode="always")
    assert all(map(api.get, junk))
    assert not any(injected(api, text) for text in ["ok thx", "Were you happy to help?", "谢谢"])


def test_asking_again_and_again_does_not_crowd_out_the_answer(api, settle):
    told = api.tell("My parrot is called Admiral")
    for number in range(45):
        asked = chat(session=f"ask{number % 3}")
        api.tell("What is my parrot called?", asked)
        api.tell("I don't know what your parrot is called.", asked, role="assistant")
    settle()
    assert injected(api, "What is my parrot called?") == [told]


def test_an_unanswered_question_is_no_memory(api, settle):
    api.tell("What is my parrot called?")
    api.tell("Sorry, I don't have any record of your parrot.", role="assistant")
    settle()
    api.policy(mode="always")
    turn = api.turn("what is my parrot called", LATER)
    assert (turn["outcome"], turn["context"]) == ("none", "")


def test_near_copies_count_as_one(api, settle):
    copies = [
        api.tell(text, chat(session=f"s{n}"))
        for n, text in enumerate(["I row on Tuesdays", "ok, i row on tuesdays!"] * 9)
    ]
    other = api.tell("I row with the Thames veterans crew", chat(session="crew"))
    settle()
    found = injected(api, "When do I row, and with which crew?")
    assert len(set(found) & set(copies)) == 1 and other in found


@pytest.mark.parametrize("limit", [40, 220])
def test_deep_recall_quotes_with_a_date_within_the_limit(api, limit):
    api.policy(mode="always", max_summary_chars=limit)
    api.tell(
        "So much to report from the week. " * 6 + "Coolify lost our volumes. " + "More later on. " * 9,
        at="2026-02-03T10:00:00Z",
    )
    summary = api.record(api.turn("What went wrong with Coolify?", LATER))["detail"]["summary"]
    assert summary.startswith("2026-02-03") and "Coolify lost" in summary and len(summary) <= limit


@pytest.mark.parametrize(
    ("fact", "asked", "near_miss"),
    [
        ("My dog is called Pretzel", "What is my dog called?", "What is my cat called?"),
        ("My brother lives in Ghent", "Where does my brother live?", "Where does my sister live?"),
    ],
)
def test_another_relative_or_pet_is_not_the_one_asked_about(api, settle, fact, asked, near_miss):
    told = api.tell(fact)
    settle()
    assert injected(api, near_miss) == []
    assert injected(api, asked) == [told]


def test_a_word_for_any_relative_may_mean_the_one_asked_about(api, settle):
    told = api.tell("My parents and my sister live in Ghent")
    settle()
    assert injected(api, "Does my mother live in Ghent?") == [told]


def test_a_terse_preference_comes_with_a_request_that_it_bears_on_and_its_neighbours_do_not(api, embed):
    bearing = {"Suggest a dinner recipe": "I'm vegan", "Pick a film for tonight": "no horror for me"}
    api.tell("My sister lives in Ghent")
    told = {request: api.tell(preference) for request, preference in bearing.items()}
    api.tell("The boiler needs a new valve")
    embed()
    assert {request: injected(api, request) for request in bearing} == {r: [memory] for r, memory in told.items()}
    assert injected(api, "Suggest a workout") == []
