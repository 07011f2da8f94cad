import html
import re

from django.template.loader import render_to_string
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from memoryconsole.pages.inspector import context_parts, inspect
from policies.gate import CHECKS
from recall.models import Lane, Observation, Turn
from recall.search.results import Ranking
from recall.store import capture
from recall.turn.lines import Line
from recall.turn.record import Record
from tests.audit.traces import traced
from tests.console import chat

FACT, QUESTION = "My locker code is 44-17 & <b>rising</b>.", "What did I tell you about my locker code?"


def inspected(answer):
    inspector = inspect(Record.of(Turn.objects.get(pk=answer["id"])))
    return inspector, render_to_string("inspector/turn.html", {"inspector": inspector, "memory_url": "/memories/"})


def lit(inspector):
    return [stage.name for stage in inspector["flow"] if stage.note]


def test_a_hit_shows_the_exact_context_every_check_and_the_words_as_they_were(api):
    memory = api.tell(FACT)
    answer = api.turn(QUESTION, chat(session="s2"))
    capture.revise(Observation.objects.get(pk=memory), content="My locker code is 90-52.")
    inspector, page = inspected(answer)
    assert html.unescape(strip_tags(re.search(r"(?s)<pre class.*?</pre>", page)[0])) == answer["context"]
    assert lit(inspector) == ["Gate", "Trigger notes", "Mode", "Intent", "Deep recall"]
    assert all(name in page for name in CHECKS)
    assert inspector["used"][0].signals[0]["name"] in page
    assert "90-52" not in page
    assert "<b>rising" not in page


def test_the_path_ends_where_the_turn_did(api):
    assert lit(inspected(api.turn("Write a haiku."))[0])[-1] == "Intent"
    api.policy(mode="off")
    assert lit(inspected(api.turn(QUESTION))[0])[-1] == "Mode"
    api.policy(denied_chat_ids=["ana"])
    inspector, _ = inspected(api.turn(QUESTION))
    assert lit(inspector) == ["Gate"]
    assert inspector["sentence"] == "The chat is denied, so nothing was recalled or stored."


def test_a_shadow_turn_says_that_nothing_reached_the_model(api):
    api.tell(FACT)
    api.policy(shadow=True)
    _, page = inspected(api.turn(QUESTION, chat(session="s2")))
    assert all(words in page for words in ("would have got", "What would have been injected", "44-17"))


def test_the_profile_a_follow_up_and_a_change_are_explained(api):
    texts = ("Call me Sam.", "I live in Porto.", "I moved to Braga.", "Plan my commute.")
    name, old, new, before = (Observation.objects.get(pk=api.tell(text)) for text in texts)
    lines = [
        Line(Lane.PROFILE, name.content, name),
        Line(Lane.POINTER, new.content, new),
        Line(Lane.POINTER, old.content, old, overtaken_by=new.pk),
    ]
    inspector, page = inspected({"id": traced(lines, ranking=Ranking(read_with=[before.pk])).turn.pk})
    assert inspector["sentence"].endswith("The model got 1 line of this person’s profile and 2 related memories.")
    shown = " ".join(strip_tags(page).split())
    assert shown.startswith("Profile and 2 related memories")
    assert re.search(r"Read as a follow-up.*Plan my commute\..*Profile.*Call me Sam\.", shown)
    assert re.search(rf"I live in Porto\. Changed by #{new.pk} on [^#]+: I moved to Braga\.", shown)


def test_what_the_agent_searched_for_itself_is_shown(api):
    api.tell(FACT)
    answer = api.turn("hello", chat(session="s2"))
    api.search("locker", chat(session="s2"))
    [read] = inspected(answer)[0]["read"]
    assert (read.label, read.text) == (Lane.SEARCHED.label, FACT)


def test_an_erased_memory_leaves_the_outcome_and_no_words(api):
    memory = api.tell(FACT)
    answer = api.turn(QUESTION, chat(session="s2"))
    api.call("/erasures", {"agent": "main", "memory_id": memory})
    _, page = inspected(answer)
    assert 'data-outcome="deep_hit"' in page
    assert "has since been erased" in page
    assert "44-17" not in page


@given(st.lists(st.sampled_from(["#", "1", "2", "<", ">", "/", "memory_pointers", " ", "\n"])).map("".join))
def test_the_contexts_parts_add_up_to_its_text(text):
    assert "".join(piece for _, piece in context_parts(text, {1, 12})) == text
