"""What waits to be embedded or cut again is served fairly, and recall goes on meanwhile."""

import pytest

from recall.models import Observation, Passage, Session
from recall.search import backlog, caches, embedding
from recall.search.embedding.files import GRANITE, LIGHT
from recall.store import capture, index
from tests.console import chat

LATER = chat(session="later")


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(backlog, "BATCH", 4)
    monkeypatch.setattr(backlog, "SECONDS", 3600)


@pytest.fixture
def use_model(settings):
    def use(name):
        settings.EMBEDDING_MODEL = str(name)
        embedding.load()

    yield use
    embedding.unload()


def found(api, query):
    return [row["id"] for row in api.search(query, LATER)]


def import_many(api, where, count):
    """As an import stores them."""
    session = Session.objects.get(observations=api.tell("Hello there", where))
    fields = {"person": session.chat.person, "type": "prompt"}
    drafts = [capture.draft(session, key=str(n), content=f"Parcel number {n}", **fields) for n in range(count)]
    capture.store(drafts)
    return [draft.pk for draft in drafts]


def embedded(ids):
    return Passage.objects.filter(observation__in=ids, model=embedding.model_code()).count()


def test_a_fresh_message_goes_before_an_import_of_the_same_person(api, embed):
    fresh = api.tell("I am allergic to shellfish")
    import_many(api, chat(session="imported"), 30)
    backlog.catch_up()
    assert embedded([fresh]) == 1 and backlog.pending() > 20


def test_a_large_paste_holds_nobody_else_up(api, embed, monkeypatch):
    monkeypatch.setattr(index, "FRESH_PASSAGES", 2)
    fresh = api.tell("I am allergic to shellfish", chat("tom"))
    api.tell("".join(f"Line {n} of the log says that nothing at all has happened yet. " for n in range(300)))
    backlog.catch_up()
    assert embedded([fresh]) == 1 and backlog.pending() > 20


def test_agents_take_turns_and_so_do_the_people_of_each(api, embed):
    crowd = [import_many(api, chat(name), 12) for name in ("ana", "tom", "eve")]
    shop = import_many(api, chat(agent="shop"), 20)
    for _ in range(6):
        backlog.catch_up()
    assert ([embedded(ids) for ids in crowd], embedded(shop)) == ([4, 4, 4], 12)


def test_a_turn_s_message_is_embedded_once_and_as_any_other_is(api, embed, monkeypatch):
    text = "The heron took two of the goldfish!"
    api.tell(text, chat(session="s0"))
    embed()
    api.turn(text)
    monkeypatch.setattr(embedding._model, "read", lambda text: pytest.fail("It was embedded again"))
    embed()
    told, asked = map(bytes, Passage.objects.values_list("vector", flat=True))
    assert told == asked


def test_another_model_embeds_again_while_recall_goes_on(api, embed, use_model, settings, tmp_path):
    told = api.tell("I have a severe shellfish allergy")
    embed()
    use_model(LIGHT if settings.EMBEDDING_MODEL == GRANITE else GRANITE)
    assert (backlog.pending(), found(api, "shellfish")) == (1, [told])
    embed()
    assert (backlog.pending(), found(api, "Which seafood can I eat?")) == (0, [told])

    use_model(tmp_path)
    assert (embedding.status(), backlog.embed_some(), found(api, "shellfish")) == ("unavailable", 0, [told])


def test_what_an_earlier_release_cut_is_cut_again_step_by_step(api, embed):
    told = [api.tell("I have a severe shellfish allergy"), *import_many(api, chat(session="imported"), 9)]
    embed()
    columns = ("observation", "start", "stop", "terms", "person", "version", "model", "label", "vector")
    expected = list(Passage.objects.order_by("pk").values_list(*columns))
    Passage.objects.update(version=0, person=0, label=0)
    assert api.send("GET", "/healthz", None).json()["pending_embeddings"] == len(expected)
    while backlog.embed_some():
        assert found(api, "shellfish")[0] == told[0] and set(found(api, "parcel")) >= set(told[1:])
        caches.reset()  # As a restart would.
    assert backlog.pending() == 0
    assert list(Passage.objects.order_by("pk").values_list(*columns)) == expected


def test_muting_and_unmuting_keep_the_vector(api, embed):
    told = api.tell("I have a severe shellfish allergy")
    embed()
    for muted in (True, False):
        Observation.objects.filter(pk=told).update(muted=muted)
        index.set_muted([told], muted)
        assert (backlog.pending(), found(api, "Which seafood can I eat?")) == (0, [] if muted else [told])


@pytest.mark.sqlite_only
def test_the_log_of_changes_stays_short_without_a_catalogue_being_read_afresh(api, embed, monkeypatch):
    from policies.prepared import fetch
    from recall.search.backends import sqlite

    monkeypatch.setattr(sqlite, "LOG_ROWS", 8)
    told = api.tell("I have a severe shellfish allergy")
    assert found(api, "shellfish") == [told]
    monkeypatch.setattr(sqlite, "Catalogue", lambda *arguments: pytest.fail("It was read afresh"))
    import_many(api, chat(session="imported"), 40)
    embed()
    assert found(api, "Which seafood can I eat?")[0] == told
    sqlite.keep_up()
    # Emptying the database between tests leaves the log, where each earlier agent keeps a row.
    agent = Observation.objects.get(pk=told).agent_id
    assert fetch("SELECT count(*) FROM recall_passage_log WHERE agent = %s", [agent])[0][0] < 20
