"""What a search finds, and in which order."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.console import chat

LATER = chat(session="later")
OTHERS = [
    "My dog is called Pretzel",
    "The boiler was serviced and needs a new valve",
    "I teach chemistry at a secondary school",
    "Our train to Basel leaves at noon",
]


def ids(rows):
    return [row["id"] for row in rows]


def answers(turn):
    return [each["id"] for each in turn["memories"] if each["lane"] == "deep"]


@pytest.fixture
def others(api):
    return [api.tell(text, chat(session=f"other{number}")) for number, text in enumerate(OTHERS)]


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("来週は京都で会議があります", "京都"),
        ("我养了一只猫", "猫"),
        ("我们决定用Kubernetes部署", "kubernetes"),
        ("다음 주에 서울에서 회의가 있어요", "서울"),
        ("ฉันชอบกินข้าวผัดมาก", "ข้าวผัด"),
        ("मुझे किताबें पसंद हैं", "किताबें"),
        ("Встреча в МОСКВЕ", "москве"),
        ("Lunch at the Café Zürich", "cafe ZURICH"),
        ("Wir wohnen in der Hauptstraße", "HAUPTSTRASSE"),
        ("ＡＢＣ１２３ is the booking", "abc123"),
        ("Ravi charges 90 an hour for C++", "what's Ravi's C++ rate, 50%? \"NOT"),
        ("I bought two kayaks", "buy kayak"),
    ],
)
def test_words_are_found_in_any_script_case_and_form(api, others, stored, query):
    told = api.tell(stored)
    assert ids(api.search(query, LATER))[:1] == [told]


def test_no_query_is_an_error(api, others, settle):
    settle()
    syntax = st.sampled_from(['"', "*", "NEAR(", " AND ", "^", "-", ":", "dog", "_s1", "31 February", "9999 years ago"])

    @settings(max_examples=40)
    @given(st.lists(syntax | st.text(st.characters(codec="utf-8"), max_size=8), min_size=1, max_size=8))
    def searches(pieces):
        assert set(ids(api.search("".join(pieces) or "x", LATER, deep=True))) <= set(others)

    searches()


def test_meaning_finds_what_shares_no_word(api, others, embed):
    told = api.tell("I have a severe shellfish allergy")
    embed()
    assert ids(api.search("Which seafood restaurant should we book?", LATER))[0] == told


def test_a_new_message_is_found_before_it_is_embedded(api, others, embed):
    embed()
    told = api.tell("The gate code is 8812")
    assert answers(api.turn("What is the gate code?", LATER)) == [told]


def test_an_answer_is_found_by_the_question_before_it(api, others, settle):
    api.tell("Which composer do you practise most on the piano?", role="assistant")
    answer = api.tell("Mostly Satie, since I was twelve.")
    settle()
    assert answer in ids(api.search("Which composer do I practise on the piano?", LATER))[:2]


def test_the_speaker_whom_a_question_names_comes_first(api, settle):
    api.policy(remember_across="all_private")
    told = {
        name: api.tell(f"I grow {crop} in my garden", chat(name, sender_name=name.title()))
        for name, crop in [("ines", "leeks"), ("tom", "beans")]
    }
    settle()
    for name, memory in told.items():
        assert ids(api.search(f"What does {name.title()} grow in the garden?", LATER))[0] == memory


@pytest.mark.parametrize("place", [0, 40, 80])
def test_a_long_message_is_found_by_any_part(api, others, place):
    lines = [f"Step {number} of the migration went through without trouble." for number in range(80)]
    lines.insert(place, "The archive lives on the Zanzibar cluster.")
    told = api.tell(" ".join(lines))
    [best, *rest] = api.search("Which cluster has the archive?", LATER)
    assert best["id"] == told and told not in ids(rest)
    assert "Zanzibar" in api.turn("Which cluster has the archive?", LATER)["context"]


@pytest.mark.parametrize("gap", ["\n", " "])
def test_a_question_after_half_a_megabyte_of_log_is_understood(api, others, settle, gap):
    settle()
    log = gap.join(f"2026-03-01 10:00:{n % 60:02} INFO boiler valve {n} is on the train" for n in range(8500))
    turn = api.turn(f"{log}{gap}What is my dog called?", LATER, dry_run=True)
    assert answers(turn) == [others[0]]


def test_a_note_is_found_by_its_title_before_a_passing_mention(api, others, settle):
    note = api.save("Nightly, to the second site.", title="Backup schedule")
    api.tell("The schedule for the backup singers is a mess", chat(session="band"))
    settle()
    assert ids(api.search("backup schedule", LATER))[0] == note


def test_only_the_new_text_of_a_replaced_note_is_recalled(api, settle):
    note = api.save("desk is on floor 2", topic_key="desk")
    settle()
    assert api.search("desk floor", LATER)
    api.save("desk is on floor 5", topic_key="desk")
    turn = api.turn("Which floor is my desk on?", LATER)
    assert ids(turn["memories"]) == [note]
    assert "floor 5" in turn["context"] and "floor 2" not in turn["context"]


def test_the_later_of_two_statements_comes_first(api, others, settle):
    first = api.tell("I like olives", at="2026-01-05T10:00:00Z")
    second = api.tell("I can't stand olives", chat(session="s2"), at="2026-03-09T10:00:00Z")
    settle()
    assert ids(api.search("olives", LATER))[:2] == [second, first]
    context = api.turn("Do I like olives?", LATER)["context"]
    assert context.index("2026-03-09") < context.index("2026-01-05")


def test_a_later_statement_on_another_subject_does_not(api, settle):
    sister = api.tell("My sister's birthday is in May", at="2026-01-05T10:00:00Z")
    api.tell("My brother's birthday is in May", chat(session="s2"), at="2026-03-09T10:00:00Z")
    settle()
    assert ids(api.search("When is my sister's birthday?", LATER))[0] == sister


def test_what_was_told_the_day_after_is_found_by_its_date(api, others, settle):
    told = api.tell("ran a 10k yesterday", at="2025-03-10T09:00:00Z")
    api.tell("painted the fence yesterday", chat(session="s2"), at="2025-04-20T09:00:00Z")
    settle()
    turn = api.turn("What happened on 9 March 2025?", LATER)
    assert ids(turn["memories"])[:1] == [told] and "2025-03-10" in turn["context"]


def test_yesterday_is_the_agents_yesterday(api, settle):
    api.policy(time_zone="Pacific/Auckland")
    api.tell("I cooked a lentil curry", at="2026-06-01T10:00:00Z")
    told = api.tell("I cooked a mushroom risotto", chat(session="s2"), at="2026-06-01T20:00:00Z")
    settle()
    assert ids(api.search("What did I cook yesterday?", LATER, at="2026-06-02T20:00:00Z"))[0] == told


def test_each_score_is_explained_by_a_few_named_signals(api, others, embed):
    embed()
    best = api.record(api.turn("What is my dog called?", LATER))["detail"]["candidates"][0]
    assert best["id"] == others[0]
    assert best["signals"]["Keywords"] > 0 and best["signals"]["Meaning"] > 0 and len(best["signals"]) <= 10
