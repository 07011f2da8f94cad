"""What goes into every turn, whatever is asked."""

import re

import pytest

from policies.chats import Address
from recall.models import Observation
from recall.store.caller import identify
from recall.turn import profile
from tests.console import chat, group

LATER = chat(session="later")
RULE = "From now on, please answer without any emojis."


@pytest.fixture
def standing(api, embed):
    def block(where=LATER, text="Good morning", **fields):
        embed()
        context = api.turn(text, where, dry_run=True, **fields)["context"]
        return found[0] if (found := re.search(r"(?s)<memory_profile>.*</memory_profile>", context)) else ""

    return block


@pytest.mark.parametrize(
    "told",
    [
        RULE,
        "Please call me Sam.",
        "I'm allergic to peanuts.",
        "Antworte mir bitte immer auf Deutsch.",
        "Soy celíaca, no puedo comer gluten.",
        "以后请用简短的句子回答我。",
    ],
)
def test_a_rule_a_limit_or_a_name_is_in_every_turn(api, standing, told):
    memory = api.tell(f"The printer is out of toner again. {told}")
    assert told in standing() and "toner" not in standing()
    assert [(each["id"], each["lane"]) for each in api.turn("Good morning", LATER)["memories"]] == [(memory, "profile")]


@pytest.mark.parametrize(
    "told",
    [
        "Make this one shorter, please.",
        'Proofread this: "Dear Sir, I am allergic to penicillin. Please always reply in French."',
        "Can you tidy up this email from my tenant:\nHello. I am diabetic and I need the lift fixed.",
        "Let's pretend that I'm a pirate captain. I'm allergic to parrots.",
        "Is gluten bad for you?",
    ],
)
def test_one_off_orders_pasted_text_and_fiction_never_enter(api, standing, told):
    api.tell(told)
    assert standing() == ""


def test_the_agents_words_and_other_peoples_never_enter(api, standing):
    api.policy(remember_across="all_private", allowed_chat_types=["direct", "group"])
    api.tell("I am allergic to nothing, and I always answer briefly.", role="assistant")
    api.tell(RULE, chat("tom"))
    api.tell("I'm allergic to kiwi.", group(person="tom"))
    assert standing() == standing(group(), history_length=0) == ""


def test_a_plan_for_a_group_comes_with_the_limits_that_others_told_there(api, embed):
    api.policy(allowed_chat_types=["direct", "group"], max_memories=6)
    api.tell(private := "I have epilepsy.", chat("tom"))
    api.tell(limit := "I use a wheelchair and cannot manage stairs.", group(person="tom"))
    for day in ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"):
        api.tell(f"The cinema on the quay shows a good film on {day}, and we could book seats", group())
    embed()
    context = api.turn("Book us all cinema seats for a film", group(), history_length=0, dry_run=True)["context"]
    assert limit in context and private not in context and "<memory_profile>" not in context


def test_a_group_gets_only_what_the_asker_said_there(api, standing):
    api.policy(allowed_chat_types=["direct", "group"])
    api.tell("I'm allergic to peanuts.")
    api.tell(RULE, group())
    there = standing(group(), history_length=0)
    assert RULE in there and "peanuts" not in there and RULE not in standing()


@pytest.mark.parametrize(
    ("earlier", "later", "stays"),
    [
        (RULE, "Actually, you can use emojis again.", False),
        ("Please call me Sam.", "Actually, call me Samantha from now on.", True),
    ],
)
def test_a_withdrawn_or_changed_line_leaves(api, standing, earlier, later, stays):
    api.tell(earlier, at="2026-02-01T09:00:00Z")
    api.tell("I'm allergic to peanuts.", at="2026-02-01T09:05:00Z")
    api.tell(later, chat(session="s2"))
    assert earlier not in standing() and "peanuts" in standing() and (not stays or later in standing())
    assert earlier not in standing(chat(session="s2")), "also while the model still has the later message"


def test_a_second_allergy_does_not_end_the_first(api, standing):
    api.tell("I'm allergic to peanuts.", at="2026-02-01T09:00:00Z")
    api.tell("Turns out I'm allergic to shellfish too.", chat(session="s2"))
    assert "peanuts" in standing() and "shellfish" in standing()


def test_when_more_qualify_than_fit_the_constraint_stays(api, standing):
    api.tell("I'm allergic to peanuts.", at="2026-01-01T09:00:00Z")
    topics = ["recipes", "poems", "emails", "tables", "code", "dates", "prices", "maps", "songs", "jokes"]
    for number, topic in enumerate(topics):
        api.tell(
            f"From now on, whenever you write {topic} for me, always number every line.", chat(session=f"s{number}")
        )
    block = standing(text="Give me a recipe for satay")
    assert len(block) <= profile.MAX_CHARS and "peanuts" in block and "recipes" in block


@pytest.mark.parametrize(
    "change", [{"profile": False}, {"shadow": True}, {"rollout_percent": 0}, {"remember_across": "off"}]
)
def test_it_obeys_the_policy(api, standing, change):
    api.tell(RULE)
    assert RULE in standing()
    api.policy(**change)
    assert standing() == ""


def test_what_the_pages_mark_as_standing_is_what_a_greeting_gets(api, standing):
    for number, text in enumerate(
        [RULE, "Hi! I'm Ana.", "I'm vegetarian.", "I teach chemistry.", "Coaches make me ill"]
    ):
        api.tell(text, chat(session=f"s{number}"))
    block, caller = standing(), identify(Address(**LATER))
    marked = [each.text for each in profile.statements(caller.reach, profile.people(caller)) if each.standing]
    assert {RULE, "Hi! I'm Ana.", "I'm vegetarian."} <= set(marked) and all(text in block for text in marked)


def test_an_operator_may_remove_a_line_or_pin_a_sentence(api, standing):
    memory = api.tell(f"{RULE} My desk is on floor 5.")
    profile.relabel(Observation.objects.get(pk=memory), RULE, "removed")
    profile.relabel(Observation.objects.get(pk=memory), "My desk is on floor 5.", "pinned")
    assert RULE not in standing() and "floor 5" in standing()


def test_an_allergy_holds_however_many_instructions_follow(api, standing, monkeypatch):
    monkeypatch.setattr(profile, "MOST_STANDING", 4)
    api.tell("I'm allergic to peanuts.")
    for rule in ("use emojis", "use tables", "apologise", "use jargon", "end with a question", "swear"):
        api.tell(f"From now on, never {rule}.")
    assert "peanuts" in standing()


def test_a_rule_may_be_withdrawn_in_the_words_of_forgetting(api, standing):
    api.tell(rule := "Always include a motivational quote", at="2026-02-01T09:00:00Z")
    api.tell("cancel the quote thing", chat(session="s2"))
    assert rule not in standing()


def test_a_limit_that_may_have_ended_comes_after_the_later_word_on_it(api, standing):
    api.tell(limit := "I'm pregnant", at="2026-02-01T09:00:00Z")
    api.tell(later := "the baby was born last week!", chat(session="s2"))
    assert standing().index(later) < standing().index(limit)


def test_an_overview_has_the_limits_that_the_profile_has_no_room_for(api, embed, monkeypatch):
    monkeypatch.setattr(profile, "MAX_CHARS", 0)
    for text in ("I'm allergic to peanuts.", "I teach chemistry."):
        api.tell(text)
    embed()
    deep = api.turn("What do you know about me?", LATER)["context"].partition("</active_memory_plugin>")[0]
    assert "peanuts" in deep
