"""A reply that repeats a memory is out of recall whenever that memory is."""

import json
from itertools import count

import pytest

from recall.models import Observation
from recall.store import capture, echoes
from tests.console import chat, group
from tests.core.test_cost import steps

FACT = "My dentist appointment is on 3 March with Dr Okafor"
_turns = count()


def exchange(api, question, answer, where=None, drawing_on=None):
    """The ids of a question and its answer, for which the agent may have opened a memory."""
    where, turn_id = where or chat(session=f"n{next(_turns)}"), f"t{next(_turns)}"
    api.turn(question, where, turn_id=turn_id)
    if drawing_on:
        assert api.get(drawing_on, where)
    return api.tell(question, where, message_id=turn_id), api.reply(answer, turn_id, where)


def change(pk, **fields):
    capture.revise(Observation.objects.get(pk=pk), by="operator", **fields)


def muted():
    return set(Observation.objects.filter(muted=True).values_list("pk", flat=True))


def readable(api, question="When is my dentist appointment?"):
    return api.turn(question, chat(session="new"), dry_run=True)["context"] + json.dumps(api.search(question))


@pytest.mark.parametrize(
    ("fact", "question", "answer", "repeats"),
    [
        ("I live in Leeds", "Where do I live?", "You live in Leeds.", True),
        ("I live in Leeds", "Any tips for tonight?", "There is a jazz night in Leeds, and a quiz at most pubs.", True),
        ("I live in Leeds", "Any tips for tonight?", "Live music is always a safe bet, or else a comedy club.", False),
        ("I live in Leeds", "How big is Leeds?", "Leeds has about 800,000 people.", False),
        (FACT, "When is the dentist?", "On 3 March.", True),
        (FACT, "How often should I see a dentist?", "Most people see a dentist twice a year.", False),
        (FACT, "What is 15% of 80?", "12", False),
        ("my diagnosis is lupus", "Plan my beach day", "Given your lupus, stay in the shade around noon.", True),
        ("The locker code is 4471", "I am at the gym", "Enjoy the workout! You will need 4471 at the door.", True),
        ("Hi! I teach chemistry in Cork. We have two kids.", "What is my job?", "You teach chemistry.", True),
        ("How do I sort a list in Python?", "And a dict?", "In Python, pass its items to sorted().", False),
        ("Thanks, that is great!", "Bye", "Great, thanks! Bye.", False),
        ("Ich wohne in Graz", "Wo wohne ich?", "Du wohnst in Graz.", True),
        ("我对花生过敏", "我不能吃什么？", "你对花生过敏。", True),
        ("我对花生过敏", "今天天气怎么样？", "今天是晴天，适合出去散步。", False),
    ],
)
def test_a_reply_that_drew_on_a_memory_is_its_echo_only_if_it_repeats_it(api, fact, question, answer, repeats):
    source = api.tell(fact)
    _, reply = exchange(api, question, answer, drawing_on=source)
    assert echoes.of([source]) == ({reply: source} if repeats else {})


def test_echoes_are_muted_and_come_back_with_their_source(api):
    source, answer = exchange(api, FACT, "Noted.")
    _, echo = exchange(api, "When is the dentist?", "It is on 3 March.", drawing_on=source)
    _, echo_of_echo = exchange(api, "Am I free soon?", "Not on 3 March.", drawing_on=echo)
    exchange(api, "What is 15% of 80?", "12", drawing_on=source)
    change(source, muted=True)
    assert muted() == {source, answer, echo, echo_of_echo} and "March" not in readable(api)
    change(source, muted=False)
    assert muted() == set() and echo in [hit["id"] for hit in api.search("March")]


def test_an_edit_takes_the_old_fact_out_of_recall_for_good(api):
    source = api.tell(FACT)
    _, echo = exchange(api, "When is the dentist?", "It is on 3 March.", drawing_on=source)
    change(source, content=FACT.replace("3", "13"))
    _, later = exchange(api, "When is the dentist?", "It is on 13 March.", drawing_on=source)
    assert muted() == {echo} and "13 March" in readable(api) and " 3 March" not in readable(api)
    change(source, muted=True)
    assert muted() == {source, echo, later}
    change(source, muted=False)
    assert muted() == {echo}


def test_an_answer_outlasts_the_edit_of_a_typing_mistake(api):
    question, _ = exchange(api, "which hosting provder is cheap", "Hetzner starts at four euros a month.")
    change(question, content="which hosting provider is cheap")
    assert muted() == set()


def test_a_reply_from_the_history_is_an_echo(api):
    source, answer = exchange(api, FACT, "Noted.", chat())
    _, echo = exchange(api, "Write a note for my boss", "Dear Sue, I will be out on 3 March.", chat())
    change(source, muted=True)
    _, after = exchange(api, "And one for the team", "Hi all, I am seeing Dr Okafor, so start without me.", chat())
    exchange(api, "What is 15% of 80?", "12", chat())
    assert muted() == {source, answer, echo, after}


@pytest.mark.parametrize("correction", [{"muted": True}, {"content": "My dentist appointment is on 9 May"}])
def test_a_reply_that_arrives_after_the_correction_follows_it(api, correction):
    source, where = api.tell(FACT), chat(session="s2")
    api.turn("When is the dentist?", where, turn_id="t1")
    api.get(source, where)
    change(source, **correction)
    assert api.reply("It is on 3 March.", "t1", where) in muted()


def test_what_the_agent_read_outside_a_turn_was_in_view(api):
    source, where = api.tell(FACT), chat(session="s2")
    api.get(source, where)
    api.tell("Am I free soon?", where, message_id="m1")
    echo = api.reply("Apart from seeing Dr Okafor, you are free all spring.", "m1", where)
    assert echoes.of([source]) == {echo: source}


@pytest.mark.parametrize("muted_first", [False, True])
def test_an_imported_reply_is_an_echo_if_it_says_the_same(api, muted_first):
    def imported(session, *texts):
        api.save("A note", chat(session=session))
        session = Observation.objects.latest("pk").session
        fields = [{"key": f"{n}:x{n}", "external_id": f"x{n}", "content": text} for n, text in enumerate(texts)]
        types = ["prompt", "conversation"]
        drafts = [capture.draft(session, person="telegram:ana", type=types[n], **f) for n, f in enumerate(fields)]
        capture.store(drafts)
        return [each.pk for each in drafts]

    source, answer = imported("a", "I live in Leeds", "Lovely.")
    change(source, muted=muted_first)
    _, echo = imported("b", "Where do I live?", "You live in Leeds.")
    imported("c", "Name some northern cities", "Manchester, Leeds, Sheffield and York are the largest.")
    change(source, muted=True)
    assert muted() == {source, answer, echo}


def test_an_echo_of_two_memories_waits_for_both(api):
    first, second = api.tell("I live in Leeds"), api.tell("My dog is called Biscuit")
    _, echo = exchange(api, "Sum me up", "You live in Leeds with Biscuit.", chat())
    for source in (first, second):
        change(source, muted=True)
    change(first, muted=False)
    assert muted() == {second, echo}
    change(second, muted=False)
    assert muted() == set()


def test_an_operators_word_on_a_reply_stands(api):
    source, answer = exchange(api, FACT, "Noted.")
    change(answer, muted=True)
    change(source, muted=True)
    change(source, muted=False)
    assert muted() == {answer}


def test_another_persons_own_fact_is_no_echo(api):
    api.policy(allowed_chat_types=["group"])
    source, answer = exchange(api, "I live in Leeds", "Noted.", group())
    exchange(api, "I live in Leeds too", "So you live in Leeds.", group(person="tom"))
    assert echoes.of([source]) == {answer: source}


@pytest.mark.parametrize("embedded_first", [True, False])
def test_a_repeat_in_other_words_is_an_echo(api, embed, embedded_first):
    source = api.tell("I was fired from my job last week and I am broke")
    _, echo = exchange(api, "Sum me up", "You recently lost your employment and have no money.", drawing_on=source)
    exchange(api, "Name a soup", "Minestrone is a hearty Italian vegetable soup.", drawing_on=source)
    if embedded_first:
        embed()
    change(source, muted=True)
    embed()
    assert muted() == {source, echo}


@pytest.mark.sqlite_only
def test_following_echoes_does_not_read_a_persons_every_message(api):
    def talk_and_mute():
        source = api.tell(FACT, message_id=(turn_id := f"t{next(_turns)}"))
        api.reply("Noted.", turn_id)
        change(source, muted=True)
        change(source, muted=False)

    before, many = steps(talk_and_mute), 6000
    said = {"session": Observation.objects.first().session, "person": "telegram:ana", "type": "conversation"}
    capture.store([capture.draft(key=str(n), content=f"Parcel {n}", **said) for n in range(many)])
    assert steps(talk_and_mute) - before < 2 * many
