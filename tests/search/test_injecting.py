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
    others = [api.turn(other, LATER, dry_run=True)["outcome"] for other in FACTS if other != question]
    assert "deep_hit" not in others


def test_the_fact_that_was_asked_for_is_the_answer(api, settle):
    told = {question: api.tell(fact) for question, fact in FACTS.items()}
    settle()
    turns = {question: api.turn(question, LATER, dry_run=True)["memories"] for question in FACTS}
    assert {q: [each["id"] for each in turn if each["lane"] == "deep"] for q, turn in turns.items()} == {
        question: [memory] for question, memory in told.items()
    }


@pytest.mark.parametrize("text", ["what is 12 times 9", "thanks, bye!", "Write a sonnet about glaciers"])
def test_nothing_is_injected_for_what_plainly_needs_no_memory(api, settle, text):
    for fact in FACTS.values():
        api.tell(fact)
    settle()
    assert injected(api, text) == []


def test_a_question_that_was_asked_before_is_still_answered(api, settle):
    for fact in FACTS.values():
        api.tell(fact)
    for number in range(3):
        settle()
        assert api.turn("Why did we reject Coolify?", chat(session=f"ask{number}"))["outcome"] == "deep_hit"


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


def test_deep_recall_gives_whole_sentences_with_their_date(api):
    api.policy(mode="always")
    api.tell(
        "So much to report from the week. " * 6 + "Coolify lost our volumes. " + "More later on. " * 9,
        at="2026-02-03T10:00:00Z",
    )
    [row] = [row for row in api.turn("What went wrong with Coolify?", LATER)["context"].split("\n") if row[0] == "#"]
    assert " 2026-02-03 user: " in row and " Coolify lost our volumes." in row and row.endswith(".")


@pytest.mark.parametrize(
    ("fact", "asked", "near_miss"),
    [
        ("My dog is called Pretzel", "What is my dog called?", "What is my cat called?"),
        ("My brother lives in Ghent", "Where does my brother live?", "What is my shoe size?"),
    ],
)
def test_a_near_miss_is_not_claimed_as_an_answer(api, settle, fact, asked, near_miss):
    told = api.tell(fact)
    settle()
    assert api.turn(near_miss, LATER, dry_run=True)["outcome"] == "none"
    assert injected(api, asked) == [told]


def test_a_word_for_any_relative_may_mean_the_one_asked_about(api, settle):
    told = api.tell("My parents and my sister live in Ghent")
    settle()
    assert injected(api, "Does my mother live in Ghent?") == [told]


def test_a_terse_preference_leads_for_a_request_that_it_bears_on(api, embed):
    api.policy(profile=False)
    bearing = {"Suggest a dinner recipe": "I'm vegan", "Pick a film for tonight": "no horror for me"}
    api.tell("My sister lives in Ghent")
    told = {request: api.tell(preference) for request, preference in bearing.items()}
    api.tell("The boiler needs a new valve")
    embed()
    assert {request: injected(api, request)[:1] for request in bearing} == {r: [memory] for r, memory in told.items()}
