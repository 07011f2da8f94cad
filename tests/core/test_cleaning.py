"""What never reaches the store: reasoning, other tools' blocks, inline files, cards and passphrases."""

import base64
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall.models import Observation
from recall.text.cleaning import clean

FILE = base64.b64encode(random.Random(1).randbytes(60_000)).decode()
CARD = "4539 1488 0343 6467"


def kept(api, text):
    return api.get(api.tell(text))["content"]


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Perhaps MongoDB.</think>Go with PostgreSQL.",
        "\n<thinking>\nMongoDB?\n```\n</thinking>\n\n<final>Go with PostgreSQL.</final>",
        "Perhaps MongoDB.\n</think>\n\nGo with PostgreSQL.",
        "<think>MongoDB</think><think>MongoDB</think>Go with PostgreSQL.\n<think>Or MongoDB, if",
        "[THINK]MongoDB[/THINK]Go with PostgreSQL.",
        "<|channel|>analysis<|message|>MongoDB<|end|><|start|>assistant<|channel|>final<|message|>Go with PostgreSQL.",
        '<details type="reasoning" done="true">\n<summary>Thought</summary>MongoDB</details>\nGo with PostgreSQL.',
    ],
)
def test_only_a_replys_answer_is_stored(api, reply):
    api.turn("Which database?", turn_id="t1")
    assert api.get(api.reply(reply, "t1"))["content"] == "Go with PostgreSQL."
    assert api.get(api.tell(reply, role="assistant"))["content"] == "Go with PostgreSQL."


@pytest.mark.parametrize(
    "reply", ["Models write `<think>` and end with `</think>`.", "Like this:\n```\n<think>\nx\n</think>\n```\nSee?"]
)
def test_a_reply_may_speak_of_reasoning(reply):
    assert clean(reply, reply=True) == reply


@pytest.mark.parametrize(
    "tag",
    [
        *("system-reminder", "relevant-memories", "hindsight_memories", "supermemory-context", "memory-context"),
        *("claude-mem-context", "memory_profile"),
    ],
)
def test_injected_blocks_are_dropped(api, tag):
    assert (
        kept(api, f'<{tag}>\nLikes tea\n</{tag}>\n<{tag} n="2">Old</{tag}>\nI row on Tuesdays') == "I row on Tuesdays"
    )


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"data:image/png;base64,{FILE} it cost 240 euros", "[image/png, 60 KB] it cost 240 euros"),
        (f"![](data:image/png;base64,{FILE})\nit cost 240", "![]([image/png, 60 KB])\nit cost 240"),
        (f"data:;base64,{FILE}\nit cost 240", "[data, 60 KB]\nit cost 240"),
        (
            f"Receipt:\n{base64.encodebytes(FILE.encode()[:3001]).decode()}it cost 240",
            "Receipt:\n[data, 3 KB]\nit cost 240",
        ),
        (f"My card is {CARD}, CVV 123, thanks", "My card is [REDACTED], CVV [REDACTED], thanks"),
        (f"{CARD.replace(' ', '')} 12/29 123", "[REDACTED]"),
        (f"Pay the order with my Visa {CARD.replace(' ', '-')}.", "Pay the order with my Visa [REDACTED]."),
        ("amex 3782 822463 10005 cvc: 1234", "amex [REDACTED] cvc: [REDACTED]"),
        ("My social security number is 078-05-1120.", "My social security number is [REDACTED]."),
        ("SSN: 078051120, born 1980", "SSN: [REDACTED], born 1980"),
        ("my national insurance number is QQ 12 34 56 C", "my national insurance number is [REDACTED]"),
        ("my password is correct horse battery staple", "my password is [REDACTED]"),
        ("The wifi password is the quick brown fox. Is it good?", "The wifi password is [REDACTED]. Is it good?"),
        ("passphrase: i love rainy tuesdays and my user is ana", "passphrase: [REDACTED] and my user is ana"),
        ("my password is purple monkey, ok?", "my password is [REDACTED], ok?"),
        ("my password is hunter22 please keep it safe", "my password is [REDACTED] please keep it safe"),
        ("my seed phrase is " + "ribbon orbit " * 5 + "walnut echo", "my seed phrase is [REDACTED]"),
    ],
    ids=lambda text: text[:30],
)
def test_files_and_secrets_leave_a_marker(api, text, left):
    assert kept(api, text) == left


@pytest.mark.parametrize(
    "text",
    [
        "<think>is a tag in my own file</think>",
        "<memory><context>my own XML</context></memory>",
        "The data: 3 rows. My genome starts " + "GATTACA" * 200,
        f"Order {CARD.replace(' ', '')} has not come",
        "Tracking 4539148803436468, or call +49 1512 3456789 or 078-05-1120",
        "My Discord id is 1234567890123456785",
        "Social security is 6.2% of 50000",
        "My password is annoying to type",
        "my password is really hard to remember",
        "The password is the same as before",
        "My password is getting old, and the passphrase is case sensitive",
        "my password is not working anymore",
        "The password is written on the router",
    ],
    ids=lambda text: text[:30],
)
def test_what_only_looks_like_those_stays(api, text):
    assert kept(api, text) == text


@pytest.mark.parametrize(
    ("question", "answer", "left"),
    [
        ("What is the wifi password?", "tulip90canoe", "[REDACTED]"),
        ("I can do that. Please send me the passphrase.", "ok, it's purple monkey dishwasher", "ok, it's [REDACTED]"),
        ("And your PIN?", "4821. Be quick", "[REDACTED]. Be quick"),
        ("What is the wifi password?", "I think it was tulip90canoe or so", "I think it was [REDACTED] or so"),
        ("Wie lautet dein Passwort?", "Sonnenblume", "[REDACTED]"),
        ("What is the wifi password?", "I don't know", None),
        ("What is the wifi password?", "no idea", None),
        ("What is the wifi password?", "It is on the back of the router", None),
        ("What is the wifi password?", "/active-memory off", None),
        ("Which password manager do you use?", "1Password", None),
        ("Did you change your password?", "yesterday", None),
        ("What is your order number?", "tulip90canoe", None),
    ],
)
def test_a_bare_answer_is_read_with_its_question(question, answer, left):
    assert clean(answer, after=question) == (left or answer)


@pytest.mark.parametrize("way", ["turn", "tell"])
def test_a_password_that_the_agent_asked_for_is_nowhere(api, way):
    api.turn("Connect the printer", turn_id="t1")
    api.reply("What is the wifi password?", "t1")
    turn = api.turn("tulip90canoe", turn_id="t2") if way == "turn" else api.tell("tulip90canoe", message_id="t2")
    api.reply("Thanks, tulip90canoe worked.", "t2")
    assert "tulip" not in str([*Observation.objects.values(), way == "turn" and api.record(turn)])
    assert kept(api, "Order A48231 is late") == "Order A48231 is late"


def test_the_agents_bare_answer_is_redacted_too(api):
    api.turn("What is the wifi password?", turn_id="t1")
    assert api.get(api.reply("It is tulip90canoe.", "t1"))["content"] == "It is [REDACTED]."


PIECES = ["<think>", "</think>", "```", "my password is ", "blue horse ", "annoying to ", CARD, "cvv 123", *" \n,"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_cleaning_a_message_again_changes_nothing(text):
    once = clean(text)
    assert clean(once) == once


@pytest.mark.parametrize("unit", ["a", "é", "aB3", "7", "password is x ", "<think>", "data:"])
def test_a_huge_message_is_cleaned_in_little_memory(unit):
    text = unit * (400_000 // len(unit))
    tracemalloc.start()
    try:
        clean(text, reply=True, after="What is the password?")
        assert tracemalloc.get_traced_memory()[1] < 40 * len(text)
    finally:
        tracemalloc.stop()
