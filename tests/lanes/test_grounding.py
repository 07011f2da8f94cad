from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.policy import Policy
from recall.models import Observation
from recall.search.results import Hit
from recall.store.scope import NOTHING
from recall.turn.lanes.findings import Question
from recall.turn.lanes.subagent.grounding import Reading, judge

AT = datetime(2026, 5, 8, tzinfo=UTC)
MEMORIES = {
    1: "I filed a claim with Allianz for 1,200 euros after the storm.",
    2: "My favourite food is ramen, and I have three cats.",
    3: "The staging server is db-02.example.org on port 5433, see ticket #2.",
    4: "来週は京都でサトウさんと会議があります",
    5: "None of the hotels in Porto had a pool.",
    6: "Mia has no record of allergies, and takes 5 mg at 8am.",
    7: "我昨天买了三台电脑",
    8: "Ich habe den Tarif für zwei Jahre gewählt.",
}


def verdict(answer, asked="What did I say?", room=5, overtaken=(), **policy):
    hits = [
        Hit(
            Observation(pk=pk, type="prompt", at=AT, speaker="Ana", content=text),
            0.9,
            text,
            overtaken_by=dict(overtaken).get(pk),
        )
        for pk, text in MEMORIES.items()
    ]
    question = Question(asked, AT, "main", Policy(**policy), NOTHING)
    return judge(answer, [Reading(hit, [hit.snippet]) for hit in hits], question, room)


@pytest.mark.parametrize(
    "answer",
    [
        *("NONE", "none.", '"None"', "**NONE**", "`NONE`", "[NONE]", "Summary: NONE", "NO_REPLY", "N/A", "null", "[]"),
        *("NONE - the claim with Allianz is unrelated", "The claim with Allianz does not help. NONE", "无", "Keine."),
        *("No relevant memory.", "no_relevant_memory", "Nothing relevant about the claim was found.", "Nothing."),
        *("The memories do not mention a favourite food.", "I don't know the user's favourite food."),
        "None of the memories is about a claim.",
        *("<answer>NONE</answer>", "ＮＯＮＥ", "The user has not mentioned their favourite food."),
        *("Unfortunately, I don't have details on the claim.", "There is nothing about the claim with Allianz."),
        *("The user's favourite food is unknown.", "There is no record of the claim with Allianz."),
    ],
)
def test_none_in_any_usual_spelling(answer):
    assert (verdict(answer).kind, verdict(answer).summary) == ("none", "")


@pytest.mark.parametrize(
    "answer",
    [
        "Hello!",
        "Thanks! [#1]",
        "How can I help with your Allianz claim?",
        "Happy to help with the claim and the storm.",
        "The user is training for a marathon [#2].",
        '{"name": "memory_search", "arguments": {"query": "claim Allianz storm"}}',
    ],
)
def test_small_talk_and_what_no_memory_backs_are_refused(answer):
    assert (verdict(answer).kind, verdict(answer).summary) == ("refused", "")


@pytest.mark.parametrize(
    ("answer", "sources"),
    [
        ("Ana filed a claim with Allianz for 1200 euros.", [1]),
        ("On 8 May 2026 the user said they filed a claim (#1).", [1]),
        ("Summary: Has 3 cats; favourite food is ramen. [#1]", [2]),
        ("Loves ramen and filed an Allianz claim after the storm [#1, #2]", [1, 2]),
        ("Staging is db-02.example.org, port 5433 (2026-05-08).", [3]),
        ("ユーザーは来週京都でサトウさんと会議", [4]),
        ("None of the hotels in Porto had a pool.", [5]),
        ("Mia has no record of allergies and takes 5 mg at 8 AM.", [6]),
        ("用户昨天买了3台电脑", [7]),
        ("Filed a claim with Allianz after the storm; the date is not stated.", [1]),
    ],
)
def test_a_faithful_summary_is_accepted_with_the_memories_that_really_back_it(answer, sources):
    result = verdict(answer)
    assert (result.kind, [hit.observation.pk for hit in result.sources]) == ("accepted", sources)
    assert result.summary.endswith(f"[{', '.join(f'#{pk}' for pk in sources)}]")


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("The user filed a claim for 12,000 euros.", 1),
        ("The user filed a claim with Zurich after the storm.", 1),
        ("Bob filed a claim after the storm.", 1),
        ("James filed a claim after the storm.", 1),
        ("The user filed claim #7731 after the storm.", 1),
        ("The user filed a claim with Allianz for 5433 euros.", 1),
        ("The user filed a claim after the storm on 9 May 2026.", 1),
        ("The user has eight cats and likes ramen.", 2),
        ("The user's favourite food is pizza.", 2),
        ("The staging server is db-03.example.org.", 3),
        ("The staging server is on port 543.", 3),
        ("来週は京都でタナカさんと会議があります", 4),
        ("The user has twenty-three cats and likes ramen.", 2),
        ("The staging server is on port ٥٤٣٤.", 3),
        ("Mia takes 5 g for allergies.", 6),
        ("Mia takes 5 mg at 8pm for allergies.", 6),
        ("用户昨天买了五台电脑", 7),
        ("Der Nutzer hat den Tarif für drei Jahre gewählt.", 8),
    ],
)
def test_an_added_number_name_or_identifier_gives_the_stored_words(answer, source):
    result = verdict(answer, "What is my favourite food?")
    assert (result.kind, result.summary) == ("replaced", "")
    assert [hit.snippet for hit in result.sources] == [MEMORIES[source]]


def test_a_leading_question_is_no_source():
    assert verdict("The user filed claim 7731 with Allianz.", "Was my claim number 7731?").kind == "replaced"


def test_a_summary_may_not_draw_on_more_memories_than_the_turn_has_room_for():
    result = verdict("Has three cats, loves ramen, and filed an Allianz claim after the storm.", room=1)
    assert (result.kind, len(result.sources)) == ("replaced", 1)


def test_a_summary_of_an_overtaken_memory_gives_way_to_the_later_words_and_then_the_earlier():
    result = verdict("Ana's favourite food is ramen.", overtaken={2: 5})
    assert (result.summary, [hit.observation.pk for hit in result.sources]) == ("", [5, 2])


@given(st.lists(st.sampled_from(" ".join(MEMORIES.values()).split()) | st.text(max_size=6)), st.integers(40, 300))
def test_any_answer_gives_one_bounded_line_or_nothing(words, width):
    result = verdict(" ".join(words), max_summary_chars=width)
    assert len(result.summary) <= width and "\n" not in result.summary
    assert result.sources or not result.summary
