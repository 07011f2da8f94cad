import html
import re

import pytest

from policies import people
from policies.agents import agent_named
from policies.chats import Address
from recall import erasure
from recall.audit import corrections
from recall.erasure import own
from recall.models import Observation
from recall.search import hits
from recall.store import capture
from recall.store.caller import identify
from recall.store.passages import sentence_key
from recall.turn.lanes import deep
from recall.turn.lanes.findings import Deep
from recall.turn.record import Record
from tests.console import chat, group

FACT = "We rejected Coolify because its backups kept failing"  # No line of a profile.
QUESTION = "What did I say about why we rejected Coolify?"
ALLERGY, ASKED = "I have a severe peanut allergy", "What did I tell you about my peanut allergy?"
CAKE = "I'm allergic to peanuts. Can you suggest a cake?"
HOBBY = "We looked at the harbour hotel in Lisbon for the spring conference"


@pytest.fixture
def why(signed_in):
    """Asks on the turn's page, and gives the one cause with the text of the answer."""
    client = signed_in()

    def answer(turn, about):
        asked = f"#{about}" if isinstance(about, int) else about
        page = client.get(f"/turns/{turn.pk}/", {"why": asked}, headers={"HX-Request": "true", "HX-Target": "answers"})
        [cause] = re.findall(r'data-cause="(\w+)"', page.text)
        return cause, html.unescape(page.text)

    return answer


def memory(pk):
    return Observation.objects.get(pk=pk)


def test_it_was_recalled_after_all(api, ask, why):
    fact = api.tell(FACT)
    turn = ask(QUESTION)
    assert why(turn, fact)[0] == why(turn, "Coolify")[0] == "injected"


def test_one_cause_about_this_person_and_not_a_stranger(api, ask, why):
    api.tell("I have a shellfish allergy.", chat("tom"))
    ask(CAKE)
    cause, text = why(ask("Which nuts am I allergic to?"), "allergy")
    answer = text.partition("<details")[0]
    assert cause == "injected" and "I'm allergic to peanuts." in answer
    assert "shellfish" not in answer and "link" not in text


def test_words_out_of_reach_that_came_through_a_shared_note_were_recalled(api, ask, why):
    api.policy(allowed_chat_types=["direct", "group"])
    api.tell(FACT, group())
    note = capture.shared_note(agent_named("main"), type="note", content=FACT)
    cause, text = why(ask(QUESTION), "Coolify")
    assert cause == "injected" and f"#{note.pk}</a>" in text.partition("<details")[0]


def test_it_was_in_the_turns_own_message(ask, why):
    assert why(ask(CAKE), "allergy")[0] == "in_message"


@pytest.mark.parametrize(("told", "rule"), [(group(), "group"), (chat(agent="shop"), "agent shop")])
def test_they_said_it_in_a_group_or_to_another_agent(api, ask, why, told, rule):
    api.policy(allowed_chat_types=["direct", "group"])
    api.turn(CAKE, told)
    api.tell("I have a shellfish allergy.", chat("tom"))
    cause, text = why(ask(ASKED), "allergy")
    answer = text.partition("<details")[0]
    assert cause == "out_of_scope" and rule in answer and "allergic to peanuts" in answer


@pytest.mark.parametrize("complaint", ["You forgot my allergy", "Why don't you remember my allergy?"])
def test_a_later_complaint_does_not_pass_for_what_was_said_in_a_pause(api, ask, why, complaint):
    for text in ("/active-memory off", ALLERGY, "/active-memory on", complaint):
        last = ask(text, chat())
    for turn in (last, ask(ASKED)):
        cause, text = why(turn, "allergy")
        assert cause == "never_captured" and "paused" in text


def test_words_that_were_cut_from_a_recalled_memory_were_not_recalled(api, ask, why):
    filler = " ".join(f"Step {n} of the recipe takes a little while." for n in range(40))
    told = api.tell(f"{HOBBY}. {filler} The locker code is quokka.")
    turn = ask("Which harbour hotel in Lisbon did we look at?")
    assert why(turn, "quokka")[0] == "cut_off"
    cause, text = why(turn, told)
    assert cause == "injected" and "did not get the rest" in text and "quokka" not in text


def test_what_the_agent_found_by_its_own_search_was_given(api, ask, why):
    api.policy(mode="off", pointers=False)
    api.tell(HOBBY)
    turn = ask("Hello", chat(session="s2"))
    api.search("harbour hotel", chat(session="s2"))
    cause, text = why(turn, "Lisbon")
    assert cause == "injected" and "its own search" in text


def test_the_text_is_quoted_as_it_was_then(api, ask, why, operator):
    told = api.tell("The party is on 3 March", chat("tom"))
    turns = [ask("When did I say the party is?", chat(who, "s2")) for who in ("tom", "ana")]
    operator.post(f"/memories/{told}/edit/", {"content": "The party is on 13 April"})
    for turn in turns:
        text = why(turn, told)[1]
        assert "on 3 March" in text and "April" not in text


def test_forgotten_on_request_even_if_that_was_declined_since(api, ask, why):
    fact = api.tell(FACT)
    request = own.withhold(identify(Address(**chat())), [fact])
    turn = ask(QUESTION)
    assert why(turn, "Coolify")[0] == "forgotten"
    erasure.decline(request, by="op")
    assert (why(turn, "Coolify")[0], why(ask(QUESTION), "Coolify")[0]) == ("forgotten", "injected")


def test_shadow(api, ask, why):
    api.policy(shadow=True)
    fact = api.tell(FACT)
    assert why(ask(QUESTION), fact)[0] == "shadow"


def test_never_captured_because_the_session_was_paused(api, ask, why):
    api.turn("/active-memory off")
    api.turn(FACT)
    ask("What is Coolify?", chat(session="s2"), turn_id="t")
    api.reply("I have no record of Coolify.", "t", chat(session="s2"))
    cause, text = why(ask(QUESTION), "Coolify")
    assert cause == "never_captured" and "paused" in text


def test_never_captured_because_storing_was_off(api, ask, why):
    api.policy(capture=False)
    api.turn(FACT)
    api.policy(capture=True)
    cause, text = why(ask(QUESTION), "Coolify")
    assert cause == "never_captured" and "Store messages" in text


def test_never_captured_because_it_was_private(api, ask, why):
    api.turn(f"Between us: <private>{FACT}</private>")
    cause, text = why(ask(QUESTION), "Coolify")
    assert cause == "never_captured" and "private spans" in text


def test_never_captured_and_no_trace(api, ask, why):
    api.turn(FACT, chat(session_key="agent:main:incognito-1"))
    cause, text = why(ask(QUESTION), "Coolify")
    assert cause == "not_found" and "incognito" in text


def test_what_they_said_in_other_words_comes_before_a_strangers_words(api, ask, why, embed):
    api.tell("I cannot eat peanuts, they make my throat swell up.")
    api.tell("I have a shellfish allergy.", chat("tom"))
    embed()
    turn = ask("Write a haiku on the sea")
    cause, text = why(turn, "allergy")
    assert cause not in ("never_captured", "out_of_scope") and re.search("peanuts.*shellfish", text, re.DOTALL)
    assert "closest in meaning" in why(turn, "peanuts throat swollen")[1]


def test_erased(ask, erase, why):
    erase(memory_id=ask(FACT).message_id)
    assert why(ask(QUESTION), "Coolify")[0] == "erased"


def test_the_person_was_erased(ask, erase, why):
    ask(FACT)
    erase(person="telegram:ana")
    assert "This person was erased" in why(ask(QUESTION), "Coolify")[1]


def test_not_stored_yet(api, ask, why):
    turn = ask(QUESTION)
    fact = api.tell(FACT, at="2020-01-01T00:00:00Z")
    assert why(turn, fact)[0] == why(turn, "backups")[0] == "not_stored_yet"


def test_the_words_were_edited_away_or_came_with_a_later_edit(api, ask, why):
    note = api.save("My desk is in the attic", topic_key="desk")
    api.save("My desk is in the cellar", topic_key="desk")
    turn = ask("What did I say about my desk?")
    capture.revise(memory(note), content="My desk is in the garage")
    assert (why(turn, "attic")[0], why(turn, "garage")[0]) == ("edited", "not_stored_yet")


def test_the_turn_was_skipped(api, ask, why):
    fact = api.tell(FACT)
    api.policy(enabled=False)
    cause, text = why(ask(QUESTION), fact)
    assert cause == "skipped" and "switched off" in text


@pytest.mark.parametrize(
    ("told", "asked", "policy", "rule"),
    [
        (chat("tom"), chat(), {}, "That is telegram:tom"),
        (chat(agent="shop"), chat(), {}, "agent shop"),
        (group(), chat(), {}, "never recalls a group"),
        (chat(), group(), {}, "from a private chat"),
        (group("one"), group("two"), {}, "another group"),
        (chat(), chat(session="s2"), {"remember_across": "off"}, "across private chats was off"),
        (chat(chat_id="old", session_key="old", type="direct"), chat(), {"denied_chat_ids": ["old"]}, "was denied"),
        ({"agent": "main", "session_key": "agent:main:explicit:a"}, chat(), {}, "names no person"),
    ],
)
def test_out_of_scope_names_the_rule_of_that_moment(api, ask, why, told, asked, policy, rule):
    api.policy(allowed_chat_types=["direct", "group"])
    fact = api.tell(FACT, told)
    api.policy(**policy)
    turn = ask(QUESTION, asked)
    api.policy(remember_across="all_private", denied_chat_ids=[])
    cause, text = why(turn, fact)
    assert cause == "out_of_scope" and rule in text


def test_words_find_what_was_said_under_another_identity_that_was_linked_later(api, ask, why):
    api.tell(FACT, chat("ana2"))
    turn = ask(QUESTION)
    other = re.search(r"why=%23(\d+)\+Coolify", why(turn, "Coolify")[1])[1]
    assert "link them" in why(turn, f"#{other} Coolify")[1]
    people.link(agent_named("main"), "telegram:ana", "telegram:ana2")
    assert "only after this turn" in why(turn, "Coolify")[1]


def test_muted_then_even_if_not_now(api, ask, why):
    fact = api.tell(FACT)
    corrections.correct(memory(fact), by="op", muted=True)
    turn = ask(QUESTION)
    assert why(turn, "Coolify")[0] == "muted"
    corrections.correct(memory(fact), by="op", muted=False)
    assert why(turn, fact)[0] == "muted"


def test_a_reply_was_kept_from_recall_with_the_memory_that_it_repeats(api, ask, why, operator):
    fact, told = api.tell(ALLERGY), ask(ASKED, chat(session="s2"), turn_id="t")
    echo = api.reply("You have a severe peanut allergy.", told.key, chat(session="s2"))
    before = ask("Write a haiku on the sea")
    operator.post(f"/memories/{fact}/mute/")
    cause, text = why(ask(ASKED), echo)
    assert cause == "muted" and f"#{fact}</a>" in text
    assert why(before, echo)[0] != "muted"


def test_still_in_the_models_history(api, ask, why):
    fact = api.tell(FACT)
    assert why(ask(QUESTION, chat()), fact)[0] == "in_history"


def test_no_intent(api, ask, why):
    api.policy(pointers=False)
    fact = api.tell(FACT)
    assert why(ask("Write a haiku on the sea"), fact)[0] == "no_intent"


def test_deep_recall_was_off(api, ask, why):
    api.policy(mode="off", pointers=False)
    fact = api.tell(FACT)
    assert why(ask(QUESTION), fact)[0] == "deep_off"


def test_a_trigger_note_answered_first(api, ask, why):
    api.policy(pointers=False)
    fact = api.tell(FACT)
    capture.shared_note(
        agent_named("main"), type="note", content="Be careful", trusted=True, triggers="rejected Coolify"
    )
    assert why(ask(QUESTION), fact)[0] == "trigger_first"


@pytest.mark.parametrize(("found", "cause"), [(Deep(failure="Timed out"), "unavailable"), (Deep(), "passed_over")])
def test_deep_recall_failed_or_answered_none(api, ask, why, monkeypatch, found, cause):
    api.policy(pointers=False)
    monkeypatch.setattr(deep, "recall", lambda *given: found)
    fact = api.tell(FACT)
    assert why(ask(QUESTION), fact)[0] == cause


def test_a_near_copy(api, ask, why):
    copies = {api.tell(FACT), api.tell(f"{FACT}!", chat(session="s2"))}
    turn = ask(QUESTION)
    (used,) = turn.recalled.values_list("observation", flat=True)
    cause, text = why(turn, (copies - {used}).pop())
    assert cause == "near_copy" and f"#{used}</a>" in text


def test_small_talk(api, ask, why):
    thanks = api.tell("ok thanks")
    assert why(ask("Do you remember when I said ok thanks?"), thanks)[0] == "small_talk"


def test_no_room(api, ask, why):
    api.policy(max_memories=1)
    both = {api.tell(FACT), api.tell("We rejected Coolify again in March, for its price", chat(session="s2"))}
    turn = ask(QUESTION)
    assert why(turn, (both - {turn.recalled.get().observation_id}).pop())[0] == "no_room"


def test_ranked_too_low_gives_the_score_and_the_cut(api, ask, why, monkeypatch):
    monkeypatch.setattr(hits, "THRESHOLD", 0.99)  # So that the test outlives a refit of the ranker.
    monkeypatch.setattr(hits, "RUNNERS_UP", 999)
    api.tell("We chose the harbour hotel in Lisbon for the spring conference")
    weak = api.tell("My cousin once worked nights at a hotel and hated it", chat(session="s2"))
    turn = ask("Which harbour hotel in Lisbon did we choose for the spring conference?")
    cause, text = why(turn, weak)
    score, cut = map(float, re.search(r"It scored (0\.\d+) against a cut of (0\.\d+)", text).groups())
    assert cause == "low_score" and score < cut == pytest.approx(turn.detail.threshold, abs=0.005)


def test_the_search_missed_it_then(api, ask, why):
    fact = api.tell(FACT)
    Observation.objects.filter(pk=fact).update(muted=True)
    turn = ask(QUESTION)
    Observation.objects.filter(pk=fact).update(muted=False)
    assert why(turn, fact)[0] == "not_found_then"


def test_a_line_of_the_profile_was_given_or_says_why_not(api, ask, why, embed, operator):
    told = api.tell(ALLERGY)
    embed()
    cause, text = why(ask("Good morning"), "allergy")
    assert cause == "injected" and "in their profile" in text
    api.policy(profile=False, pointers=False)
    off = ask("Good morning")
    api.policy(profile=True)
    line = {"sentence": sentence_key(ALLERGY)}
    operator.post(f"/memories/{told}/label/", line | {"label": "removed"})
    removed = ask("Good morning")
    operator.post(f"/memories/{told}/label/", line)
    embed()
    assert (why(off, "allergy")[0], why(removed, "allergy")[0]) == ("profile_off", "removed")


def test_the_profile_was_full(api, ask, why, embed):
    api.policy(pointers=False)
    rules = {f"zone{n}": f"Deliveries for zone{n} must always be confirmed twice and in writing." for n in range(12)}
    for rule in rules.values():
        api.save(rule, pinned=True)
    embed()
    turn = ask("Good morning")
    given = Record.of(turn).context
    causes = {word: why(turn, word)[0] for word in list(rules)[2:10]}
    assert causes == {word: "injected" if rules[word] in given else "profile_full" for word in causes}
    assert "profile_full" in causes.values()
