"""Faults that users of other memory systems have met. Each question is asked in a new session."""

import pytest

from tests.console import chat, group

LATER = chat(session="later")
OTHERS = [
    "My dog is scared of the hoover",
    "The boiler was serviced and needs a new valve",
    "Can you make this paragraph a bit more formal?",
    "Our train to Basel leaves at noon",
    "I started learning the accordion in spring",
    "My locker number is 212",
]


@pytest.fixture
def ask(api, embed):
    """Gives the rows of the context that a question gets, in a store that holds other things too."""
    for number, text in enumerate(OTHERS):
        api.tell(text, chat(session=f"other{number}"), at="2026-01-01T09:00:00Z")

    def rows(question, where=LATER, **fields):
        embed()
        context = api.turn(question, where, dry_run=True, **fields)["context"]
        return [row for row in context.split("\n") if row.startswith("#")]

    return rows


def say(api, *texts, session="s1"):
    """The person's messages. A pair is a message with the agent's reply."""
    for number, text in enumerate(texts):
        said, reply = text if isinstance(text, tuple) else (text, None)
        api.turn(said, chat(session=session), turn_id=f"t{number}")
        if reply:
            api.reply(reply, f"t{number}", chat(session=session))


def place(rows, words):
    return next(number for number, row in enumerate(rows) if words in row)


def test_echoes_do_not_bury_a_change(api, ask):
    say(api, "I live in Leeds")
    for number in range(3):
        say(api, ("Where do I live?", "You live in Leeds."), session=f"again{number}")
    say(api, "I moved to Bristol", session="moved")
    rows = ask("Where do I live?")
    assert "Bristol" in rows[0] and not any("You live" in row for row in rows)


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("I work at Google", "I quit and joined Stripe", "Where do I work?"),
        ("Launch date is February 3", "we're pushing to March 10", "When is our launch?"),
        ("I like olives", "I can't stand olives", "Do I like olives?"),
        ("Ich wohne in Bonn", "Wir sind letzte Woche nach Graz gezogen", "Wo wohne ich?"),
    ],
)
def test_a_change_in_other_words_comes_first(api, ask, earlier, later, question):
    api.tell(earlier, at="2026-02-01T09:00:00Z")
    api.tell(later, chat(session="s2"), at="2026-03-01T09:00:00Z")
    rows = ask(question)
    assert place(rows, later) < place(rows, earlier)


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("My favourite colour is blue", "Sorry, I meant green", "What is my favourite colour?"),
        ("My daughter is 6", "No wait, she's 7", "How old is my daughter?"),
    ],
)
def test_a_correction_comes_first_and_is_plainly_later(api, ask, earlier, later, question):
    api.tell(earlier, at="2026-02-01T09:00:00Z")
    api.tell(later, at="2026-02-01T09:01:00Z")
    rows = ask(question)
    assert "2026-02-01 09:01" in rows[0] and later in rows[0] and "2026-02-01 09:00" in rows[place(rows, earlier)]


def test_a_change_comes_with_the_old_fact_although_it_does_not_match_the_request(api, ask):
    say(api, "I live in Cardiff, near the castle.")
    say(api, "Guess what, we moved to Swansea on Saturday!", session="moved")
    rows = ask("Is there a bakery near the castle?")
    assert place(rows, "Swansea") < place(rows, "Cardiff")


def test_a_reply_that_the_person_objected_to_is_never_given(api, ask):
    say(api, "My dog is called Biscuit")
    say(api, ("What is my dog called?", "Your dog is called Pepper."), "No, that's wrong", session="s2")
    rows = ask("What's my dog's name?")
    assert "Biscuit" in rows[0] and not any("Pepper" in row for row in rows)


@pytest.mark.parametrize(
    ("told", "question"),
    [
        ("I teach chemistry", "What's my job?"),
        ("I grew up in Porto", "Where am I from?"),
        ("my boss is called Derek", "who do i report to"),
        ("Mia is my daughter", "Who is Mia?"),
        ("The rounding bug was inside applyLoyaltyDiscount", "What was the problem with the loyalty discount?"),
        ("My physiotherapist is Hannah Birtles", "whos my phisiotherapsit"),
        ("My sister lives in Ghent", "¿Dónde vive mi hermana?"),
        ("我对花生过敏", "What am I allergic to?"),
    ],
)
def test_a_fact_is_found_by_other_words(api, ask, told, question):
    api.tell(told)
    api.policy(profile=False, max_memories=4)
    assert any(told in row for row in ask(question))


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("What's my name?", ["Kim"]),
        ("Where are we going on holiday?", ["Lanzarote"]),
        ("What is my job and where do I live?", ["chemistry", "Cork"]),
        ("What do you know about me?", ["Kim", "chemistry", "two kids", "accordion"]),
    ],
)
def test_each_part_of_an_introduction_is_found(api, ask, question, wanted):
    api.tell("Hi! I'm Kim, I'm 34, I teach chemistry in Cork and I've got two kids. We're off to Lanzarote in June.")
    context = "\n".join(ask(question))
    assert [word for word in wanted if word not in context] == []


def test_no_sentence_is_cut(api, ask):
    told = [
        "For dinner I usually like something quick, a stir fry or pasta with whatever is left in the fridge.",
        "At weekends I don't mind spending an hour on a curry or a roast with all the trimmings.",
        "I'm not keen on puddings, though I will never say no to a bit of cheese afterwards.",
        "Oh and I have a peanut allergy.",
    ]
    api.tell(" ".join(told))
    rows = ask("What did I tell you I like for dinner?")
    assert all(any(sentence in row for row in rows) for sentence in (told[0], told[-1]))
    assert all(row.endswith(".") for row in rows if any(sentence[:20] in row for sentence in told))


def test_in_a_group_i_means_the_asker(api, ask):
    api.policy(allowed_chat_types=["direct", "group"], profile=False)
    foods = {
        "Ana": "peanuts",
        "Bo": "shellfish",
        "Cy": "kiwi",
        "Di": "sesame",
        "Ed": "eggs",
        "Flo": "soy",
        "Gus": "celery",
    }
    for name, food in foods.items():
        api.tell(f"I'm allergic to {food}", group(person=name, sender_name=name))
    for name, food in foods.items():
        rows = ask("What am I allergic to?", group(person=name, sender_name=name), history_length=0)
        assert rows[0].endswith(f"{name}: I'm allergic to {food}")


def test_a_sender_may_be_named_like_a_word(api, ask):
    api.tell("The bill for the roof came to 900 pounds", chat(sender_name="Bill"))
    api.tell("I repainted the hallway last week", chat(sender_name="Bill"))
    for question in ("What did I say about the bill?", "what did i say about the bill"):
        assert "900 pounds" in ask(question, LATER | {"sender_name": "Bill"})[0]


@pytest.mark.parametrize(
    ("told", "question"),
    [
        (["Tom owes Ana 20 euros", "Ana owes Tom 20 euros"], "Who owes whom 20 euros?"),
        (["I take the blue pill before dinner", "I take the blue pill after dinner"], "When do I take the blue pill?"),
    ],
)
def test_the_same_words_in_another_order_are_no_copy(api, ask, told, question):
    say(api, *told)
    context = "\n".join(ask(question))
    assert all(each in context for each in told)


@pytest.mark.parametrize(
    ("exact", "other", "question"),
    [
        ("Order A-48213 was sent to the depot", "Order A-48231 was sent to the depot", "any news on 48213"),
        ("Order A-48231 is the walnut desk", "Order A-48213 is the floor lamp", "A-48231"),
        ("The billing service is written in C#", "The renderer is written in C++", "What did I write in C#?"),
    ],
)
def test_the_exact_code_comes_first(api, ask, exact, other, question):
    api.tell(exact, at="2026-02-01T09:00:00Z")
    api.tell(other, chat(session="s2"), at="2026-03-01T09:00:00Z")
    assert exact in ask(question)[0]


def test_a_bare_answer_comes_with_its_question(api, ask):
    say(api, ("whats 37 times 12?", "444"))
    context = "\n".join(ask("what was 37 times 12 again?"))
    assert "37 times 12" in context and "444" in context


def test_the_note_that_bears_on_a_request_comes_first(api, ask):
    api.save("Ana prefers aisle seats on long flights", type="preference")
    api.save(
        "Ana's train to the office is the 7:42, and she books it a week ahead with her railcard", type="preference"
    )
    assert "aisle" in ask("Book Ana a flight, with the seat she prefers")[0]


def test_a_follow_up_is_read_with_the_exchange_before_it_and_a_new_topic_is_not(api, ask):
    api.tell("My flight number is LH 441", at="2026-01-01T08:00:00Z")
    say(api, ("I need to check in for my flight", "Sure, you can do that online."), session="later")
    assert "LH 441" in ask("what's the number again?")[0]
    assert "212" in ask("What is my locker number?")[0]


def test_always_gives_at_least_what_the_default_mode_gives(api, ask):
    api.tell("I have a peanut allergy")
    api.policy(profile=False)
    usual = ask("What should I order at the Thai place?")
    api.policy(mode="always")
    assert any("peanut" in row for row in usual) and set(usual) <= set(ask("What should I order at the Thai place?"))


def test_an_unclear_date_favours_both_readings(api, ask):
    days = {
        "2025-03-09": "I repotted the fig tree",
        "2025-09-03": "I bought a tandem",
        "2025-06-15": "I sold the piano",
    }
    for day, text in days.items():
        api.tell(text, chat(session=day), at=f"{day}T12:00:00Z")
    api.policy(max_memories=2)
    assert {row.split()[1] for row in ask("What did I do on 3/9/2025?")} == {"2025-03-09", "2025-09-03"}


@pytest.mark.parametrize("question", ["Where did we leave off?", "Wo waren wir stehen geblieben?"])
def test_resuming_gets_the_end_of_the_last_conversation(api, ask, question):
    say(
        api, ("Help me plan a shed, 8 by 6", "Start with a level base."), "Got to run, let's do the roof felt next time"
    )
    say(api, "hi", session="hello")
    assert "roof felt" in ask(question)[0]


def test_a_list_is_given_whole(api, ask):
    books = ["I just finished reading Middlemarch", "My book club is doing Piranesi", "I gave up on the novel Dune"]
    for number, text in enumerate(books):
        api.tell(text, chat(session=f"b{number}"))
    context = "\n".join(ask("Which books have I mentioned?"))
    assert all(text in context for text in books)


@pytest.mark.parametrize("limit", [450, 700, 2400])
def test_the_context_keeps_within_its_limit(api, embed, limit):
    api.policy(max_context_chars=limit)
    for number in range(30):
        api.tell(
            f"My bike number {number} is a <red> & gold tourer with {number} gears. " * 4, chat(session=f"s{number}")
        )
    api.tell("From now on, answer in short sentences.")
    embed()
    context = api.turn("What did I tell you about my bikes?", LATER)["context"]
    assert "tourer" in context and len(context) <= limit


def test_a_name_in_the_possessive_picks_its_speaker(api, embed):
    api.policy(allowed_chat_types=["group"])
    told = {
        name: api.tell(f"My favourite film is {film}", group(person=name, sender_name=name))
        for name, film in (("Nate", "Alien"), ("Joan", "Amelie"), ("Omar", "Heat"))
    }
    embed()
    for name, memory in told.items():
        assert api.search(f"What is {name}'s favourite film?", group(person="eve"))[0]["id"] == memory


def test_a_reference_that_only_the_agent_gave_is_recalled(api, ask):
    say(api, ("The kettle leaks, I want to send it back", "Your case number is RT-5520. A label is on its way."))
    assert any("RT-5520" in row for row in ask("What was my case number?"))


def test_a_pasted_letter_does_not_say_where_the_asker_lives(api, ask):
    api.tell('Is this a scam? "Dear friend, I live in Monaco and I wish to leave you my fortune."')
    assert not any("Monaco" in row for row in ask("Where do I live?"))
    assert any("Monaco" in row for row in ask("What did that scam I pasted say?"))
