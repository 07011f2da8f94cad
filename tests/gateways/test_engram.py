import json
import tracemalloc
from urllib.parse import quote

import pytest
from django.core.cache import cache
from django.test import AsyncRequestFactory
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryconsole.api import direct
from memoryconsole.models import ApiKey
from policies import people
from policies.agents import agent_named
from recall.engram import changes, totals
from recall.models import Observation, Recalled, Revision
from recall.store import capture
from recall.store.scope import key_person
from tests.console import chat, group
from tests.program import Program

GROUP = "agent:main:telegram:group:ops"
PEER = "agent:main:telegram:direct:ana"


class Engram:
    def __init__(self, role="gateway", agent="main"):
        self.key, token = ApiKey.issue("engram", role, agent)
        self.base = f"/engram/{token}"

    def send(self, method, path, body=None):
        return Program().generic(method, self.base + path, json.dumps(body) if body else "", "application/json")

    def __call__(self, path, body=None, method=None):
        response = self.send(method or ("POST" if body else "GET"), path, body)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def save(self, content, **fields):
        return self("/observations", {"session_id": "s1", "title": "A note", "content": content} | fields)["id"]

    def found(self, query, filters=""):
        return [row["content"] for row in self(f"/search?q={quote(query)}&{filters}") or []]

    def everything(self):
        """The text of every answer that lists memories."""
        lists = ["/observations/recent", "/prompts/recent", "/sessions/recent", "/context", "/export"]
        return json.dumps([self(path) for path in lists])


@pytest.fixture
def engram(db):
    return Engram()


def test_a_save_comes_back_whole_in_engrams_shape(engram):
    content = "We host on Hetzner. " * 200 + "<private>pin 4411</private>"
    memory_id = engram.save(content, type="decision", project="shop", topic_key="hosting", tool_name="chat")
    [row] = engram("/search?q=hetzner")
    assert row.pop("rank") < 0 and row == engram(f"/observations/{memory_id}")
    assert row["content"].endswith("Hetzner. [REDACTED]") and len(row["content"]) > 4000
    expected = {"session_id": "s1", "type": "decision", "project": "shop", "scope": "project", "tool_name": "chat"}
    assert row.items() >= (expected | {"revision_count": 1, "duplicate_count": 1, "topic_key": "hosting"}).items()
    assert {len(row[name]) for name in ("created_at", "updated_at", "last_seen_at")} == {len("2027-01-02 19:23:55")}
    assert engram("/search?q=zeppelin") is None


def test_a_topic_key_updates_within_its_project_and_scope(engram):
    first = engram.save("The desk is on floor two.", topic_key="desk")
    assert engram.save("The desk is on floor five.", topic_key="desk", session_id="s2") == first
    assert engram.found("desk floor") == ["The desk is on floor five."]
    assert engram(f"/observations/{first}")["revision_count"] == 2
    assert engram.save("At home.", topic_key="desk", scope="personal") != first
    assert engram.save("In the lab.", topic_key="desk", project="lab") != first
    assert engram(f"/observations/{first}")["content"] == "The desk is on floor five."


def test_the_same_save_again_is_only_counted(engram):
    first = engram.save("Use tabs.")
    assert engram.save("Use tabs.") == first
    assert engram(f"/observations/{first}")["duplicate_count"] == 2


def test_messages_under_one_topic_key_all_stay_searchable_until_it_is_deleted(engram):
    texts = ["Skip Coolify for now.", "I deploy on Fridays.", "My editor is Helix."]
    [memory_id] = {engram.save(text, type="prompt", topic_key="session/agent:main:main/user") for text in texts}
    assert [engram.found(word)[0] for word in ("coolify", "fridays", "helix")] == texts
    engram(f"/observations/{memory_id}", method="DELETE")
    assert engram.found("coolify helix") == []


def test_filters_find_a_memory_that_hundreds_of_others_outrank(engram):
    engram.save("Among many other things that we discussed at length was the backup.", project="home", type="config")
    rows = [{"session_id": "s1", "title": "Backup", "content": f"Backup {n}", "project": "work"} for n in range(230)]
    engram("/import", {"observations": rows})
    assert len(engram.found("backup", "project=home")) == len(engram.found("backup", "type=config&scope=project")) == 1
    assert len(engram.found("backup", "project=work&limit=30")) == 30
    assert engram.found("backup", "scope=personal") == []


def test_sessions_prompts_timeline_context_and_stats(engram):
    engram("/sessions", {"id": "a/b", "project": "shop", "directory": "/srv/shop"})
    ids = [engram.save(f"Step {number}.", session_id="a/b", project="shop") for number in range(4)]
    engram.save("Elsewhere.", project="lab")
    engram("/prompts", {"session_id": "s1", "content": "Which step is next?", "project": "shop"})
    engram("/sessions/a%2Fb/end", {"summary": "A first try."})
    engram("/sessions/a%2Fb/end", {"summary": "Did four steps."})
    assert engram("/sessions/s1/end", method="POST")["status"] == "completed"

    line = engram(f"/timeline?observation_id={ids[2]}&before=1&after=1")
    assert [row["id"] for row in [*line["before"], line["focus"], *line["after"]]] == ids[1:]
    assert line["session_info"]["directory"] == "/srv/shop"
    [session] = engram("/sessions/recent?project=shop")
    assert (session["summary"], session["observation_count"], "ended_at" in session) == ("Did four steps.", 4, True)
    assert [row["id"] for row in engram("/observations/recent?project=shop&limit=2")] == [ids[3], ids[2]]
    assert [row["content"] for row in engram("/prompts/search?q=step")] == ["Which step is next?"]
    context = engram("/context?project=shop")["context"]
    assert all(text in context for text in ("Did four steps.", "Which step", "Step 3.")) and "Elsewhere" not in context

    engram("/projects/migrate", {"old_project": "shop", "new_project": "store"})
    totals = {"total_sessions": 2, "total_observations": 5, "total_prompts": 1, "projects": ["lab", "store"]}
    assert engram("/stats") == totals and engram("/sessions/recent?project=store")


def test_stats_count_older_memories_once_and_still_follow_every_change(api, engram, monkeypatch):
    monkeypatch.setattr(totals, "ALWAYS_COUNTED", 1)
    cache.clear()
    api.policy(remember_across="all_private")
    people.link(agent_named("main"), key_person(engram.key.pk), "telegram:ana")
    api.tell("Hello there.")
    ids = [engram.save(f"Step {number}.") for number in range(4)]

    def counted():
        return [engram("/stats")[f"total_{name}"] for name in ("observations", "prompts")]

    assert counted() == [4, 1]
    engram.save("One more.")
    assert counted() == [5, 1]
    engram(f"/observations/{ids[0]}", method="DELETE")
    assert counted() == [4, 1]
    engram(f"/observations/{ids[1]}?hard=true", method="DELETE")
    assert counted() == [3, 1]
    api.policy(denied_chat_ids=["ana"])
    assert counted() == [3, 0]


@pytest.mark.parametrize(
    "path",
    [
        *("/search?q=hetzner", "/prompts/search?q=hetzner", "/observations/recent", "/prompts/recent", "/context"),
        *("/sessions/recent", "/export", "/observations/{id}", "/timeline?observation_id={id}"),
    ],
)
def test_whatever_a_call_shows_is_recorded_as_read(engram, path):
    note = engram.save("We host on Hetzner.")
    engram("/prompts", {"session_id": "s1", "content": "Why Hetzner?"})
    engram("/sessions/s1/end", {"summary": "Chose Hetzner."})
    answer = json.dumps(engram(path.format(id=note)))
    shown = {memory.pk for memory in Observation.objects.all() if memory.content in answer}
    assert shown and shown == set(Recalled.objects.values_list("observation", flat=True))


def test_learnings_are_taken_from_under_their_heading(engram):
    body = {
        "session_id": "s1",
        "content": "- Not this\r\n## Key Learnings:\r\n1. Warm the cache\r\n* Pin it\r\n# End\n- No",
    }
    assert engram("/observations/passive", body) == {"extracted": 2, "saved": 2, "duplicates": 0}
    assert engram("/observations/passive", body) == {"extracted": 2, "saved": 0, "duplicates": 2}


@given(
    st.lists(st.from_regex(r"[a-z][a-z ]{0,20}[a-z]", fullmatch=True), max_size=5), st.sampled_from(["-", "*", "2."])
)
@settings(max_examples=30)
def test_any_list_of_learnings_is_read_back(items, bullet):
    assert changes.learnings("### Learnings\n" + "\n".join(f"  {bullet} {item}" for item in items)) == items


def test_a_soft_delete_hides_and_a_hard_one_erases(engram):
    memory_id = engram.save("The safe is behind the atlas.")
    assert (
        engram(f"/observations/{memory_id}", {"content": "The safe is in the attic."}, "PATCH")["revision_count"] == 2
    )
    assert engram(f"/observations/{memory_id}", method="DELETE")["hard_delete"] is False
    assert engram.send("GET", f"/observations/{memory_id}").status_code == 404 and engram.found("safe") == []
    assert "deleted_at" in engram("/export")["observations"][0]
    assert engram(f"/observations/{memory_id}?hard=true", method="DELETE")["hard_delete"] is True
    assert not Observation.objects.exists() and not Revision.objects.exists()


def test_an_export_moves_to_another_key_once_and_adds_nothing_to_its_own(engram):
    capture.shared_note(agent_named("main"), type="config", title="Hours", content="We open at nine.")
    engram("/sessions", {"id": "s1", "project": "shop"})
    engram.save("We host on Hetzner.", topic_key="hosting", project="shop")
    engram("/prompts", {"session_id": "s1", "content": "Where do we host?"})
    engram("/sessions/s1/end", {"summary": "Chose a host."})
    export, other = engram("/export"), Engram()
    counts = ("sessions_imported", "observations_imported", "prompts_imported")
    assert [engram("/import", export)[name] for name in counts] == [0, 0, 0]

    export["observations"] = [
        row | {"id": 900, "updated_at": "2025-03-10 08:00:00"} for row in export["observations"][1:]
    ]
    export["observations"] += [{"title": "No content"}]
    export["sessions"] = export["sessions"][:1]
    first = other("/import", export)
    assert [first[name] for name in counts] == [1, 1, 1] and first["problems"] == ["observation 2: content is missing"]
    assert [other("/import", export)[name] for name in counts] == [0, 0, 0]
    assert other("/search?q=hetzner")[0]["created_at"] == "2025-03-10 08:00:00"
    assert other("/sessions/recent")[0]["summary"] == "Chose a host."


@pytest.mark.parametrize("table", ["sessions", "observations", "prompts"])
def test_a_large_import_is_read_as_a_stream_and_given_up_when_its_rows_are_all_bad(engram, table):
    body = b'{"%s": [%s{"id": "s", "content": "Too late."}]}' % (table.encode(), b"{}," * 15_000_000)
    request = AsyncRequestFactory().post(f"{engram.base}/import", body, "application/json")
    tracemalloc.start()
    try:
        response = direct.respond(request)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100_000_000 and "the rest is not read" in json.loads(response.content)["problems"][-1]
    assert not Observation.objects.exists()


def test_the_rows_before_a_break_in_a_large_import_are_kept(engram):
    body = '{"prompts": [{"content": "Kept."},' + " " * 5_000_000 + "oops"
    answer = Program().post(f"{engram.base}/import", body, "application/json").json()
    assert answer["prompts_imported"] == 1 and "not valid JSON" in answer["problems"][0]


def test_an_import_updates_its_own_rows_until_an_operator_trusts_them(engram):
    def bring_in(content, day):
        row = {"id": 7, "session_id": "s1", "title": "Hours", "created_at": "2026-01-01 09:00:00", "content": content}
        engram("/import", {"observations": [row | {"updated_at": f"2026-01-0{day} 09:00:00"}]})
        return engram.found("open")

    assert bring_in("We open at eight.", 1) == ["We open at eight."]
    assert bring_in("We open at nine.", 2) == ["We open at nine."]
    capture.revise(Observation.objects.get(), trusted=True)
    assert bring_in("We never open.", 3) == ["We open at nine."]


def test_a_key_reads_changes_and_deletes_nothing_outside_its_scope(api, engram):
    api.policy(allowed_chat_types=["direct", "group"], remember_across="all_private")
    outside = [
        api.save("The walrus is Ana's.", chat(), project="p"),
        api.tell("The walrus is the group's.", group()),
        Engram().save("The walrus is another key's.", project="p", topic_key="t"),
        Engram(agent="shop").save("The walrus is another agent's.", project="p"),
    ]
    before = list(Observation.objects.values())
    for memory_id in outside:
        path = f"/observations/{memory_id}"
        calls = [("GET", path), ("DELETE", path), ("DELETE", f"{path}?hard=true"), ("PATCH", path, {"title": "x"})]
        calls.append(("GET", f"/timeline?observation_id={memory_id}"))
        assert {engram.send(*call).status_code for call in calls} == {404}
    engram("/projects/migrate", {"old_project": "p", "new_project": "q"})
    engram.save("Mine.", project="p", topic_key="t")
    assert "walrus" not in engram.everything() + str(engram.found("walrus"))
    assert list(Observation.objects.filter(pk__in=outside).values()) == before


def test_shared_notes_and_a_tied_persons_chats_are_read_but_never_changed(api, engram):
    shared = capture.shared_note(agent_named("main"), type="config", content="We open at nine.", topic_key="hours").pk
    anas = api.save("Ana likes olives.", chat())
    people.link(agent_named("main"), key_person(engram.key.pk), "telegram:ana")
    for path in (f"/observations/{shared}", f"/observations/{anas}"):
        assert engram(path)["content"]
        assert engram.send("PATCH", path, {"content": "x"}).status_code == 404
        assert engram.send("DELETE", f"{path}?hard=true").status_code == 404
    assert engram.save("We open at ten.", topic_key="hours") != shared


@pytest.mark.parametrize("way", ["session", "topic", "import", "summary"])
@pytest.mark.parametrize(("session_key", "owner"), [(GROUP, group()), (PEER, chat())])
def test_a_save_from_a_group_or_a_named_peer_is_that_chats_own(api, engram, session_key, owner, way):
    api.policy(allowed_chat_types=["direct", "group"])
    text = "The walrus sleeps at noon."
    if way == "import":
        engram("/import", {"observations": [{"session_id": session_key, "title": "t", "content": text}]})
    elif way == "summary":
        engram(f"/sessions/{session_key}/end", {"summary": text})
    else:
        engram.save(
            text, **{"session_id": session_key} if way == "session" else {"topic_key": f"session/{session_key}/user"}
        )
    assert [hit["snippet"] for hit in api.search("walrus", owner)] == [text]
    assert "walrus" not in engram.everything() + str(engram.found("walrus") + api.search("walrus", chat("tom")))


def test_a_save_into_a_peers_chat_overwrites_none_of_their_notes(api, engram):
    anas = api.save("Ana likes olives.", chat(), topic_key="food")
    engram.save("Ana hates olives.", session_id=PEER, topic_key="food")
    assert api.get(anas)["content"] == "Ana likes olives."


@pytest.mark.parametrize(
    "session_key",
    ["agent:main:dashboard:incognito-1", "agent:main:explicit:portal-1", "agent:main:telegram:direct:tom", GROUP],
)
def test_incognito_denied_and_untargeted_chats_store_nothing(api, engram, session_key):
    api.policy(denied_chat_ids=["portal-1", "telegram:tom"])
    row = {"session_id": session_key, "title": "t", "content": "The walrus sleeps."}
    engram("/sessions", {"id": session_key, "project": "p"})
    assert engram("/observations", row)["status"] == engram("/prompts", row)["status"] == "skipped"
    engram(f"/sessions/{session_key}/end", {"summary": "The walrus slept."})
    assert engram("/import", {"observations": [row]})["left_out"] == 1
    assert not Observation.objects.exists() and engram("/sessions/recent") is None


def test_in_shadow_saves_go_on_and_nothing_is_shown(api, engram):
    api.policy(shadow=True)
    memory_id = engram.save("The walrus sleeps.")
    patched = engram(f"/observations/{memory_id}", {"title": "Zoo"}, "PATCH")
    assert "walrus" not in engram.everything() + str([engram.found("walrus"), patched])
    api.policy(shadow=False, capture=False)
    assert engram.found("walrus") == ["The walrus sleeps."]
    assert engram.save("A message.", type="prompt") is None


def test_only_a_live_gateway_key_for_one_agent_is_let_in(engram):
    assert Engram(agent="").send("GET", "/health").status_code == 403
    assert Engram("admin").send("GET", "/health").status_code == 403
    assert engram("/health")["status"] == "ok"
    ApiKey.objects.update(revoked_at=engram.key.created_at)
    assert engram.send("GET", "/health").status_code == 401


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("GET", "/search?q=", None, 400, "q"),
        ("GET", "/search?q=a&limit=many", None, 400, "limit"),
        ("GET", "/search?q=a&project=%00", None, 400, "project"),
        ("GET", f"/observations/{10**30}", None, 400, "id"),
        ("GET", "/timeline", None, 400, "observation_id"),
        ("GET", "/nowhere", None, 404, "path"),
        ("PATCH", "/observations/1", {"title": ""}, 400, "at least one"),
        ("POST", "/observations", {"session_id": "s", "title": "t", "content": " "}, 400, "content"),
        ("POST", "/observations", ["a list"], 400, "body"),
        ("POST", "/observations", {"session_id": "agent:shop:main", "title": "t", "content": "c"}, 403, "another"),
        ("POST", "/sessions/%20/end", {"summary": "s"}, 400, "session_id"),
        ("POST", "/import", {"something": "else"}, 400, "not an Engram export"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(engram, method, path, body, status, named):
    response = engram.send(method, path, body)
    assert response.status_code == status and named in response.json()["error"]


def test_a_title_that_was_cut_in_the_middle_of_an_emoji_is_saved(engram):
    engram.save("The launch went well", title="Launch \ud83d")
    assert engram("/import", {"prompts": [{"content": "The launch \ud83d"}]})["prompts_imported"] == 1
    assert len(engram.found("launch")) == 2
    broken = Program().post(f"{engram.base}/observations", "{oops", "application/json")
    assert broken.status_code == 400 and "not valid JSON" in broken.json()["error"]


def test_a_topic_key_is_the_same_in_any_case_and_spacing(engram):
    assert engram.save("Sessions", topic_key="auth/login-model") == engram.save("JWT", topic_key="Auth/Login  Model")


def test_a_repeat_with_a_secret_in_it_is_a_repeat_and_keeps_its_other_words(engram):
    [memory_id] = {engram.save('{"password": "a b","user":"bob"}') for _ in range(2)}
    assert engram(f"/observations/{memory_id}")["content"] == '{"password": [REDACTED],"user":"bob"}'


def test_an_update_that_holds_only_injected_memory_changes_nothing(engram):
    path = f"/observations/{engram.save('We use Swarm')}"
    assert engram(path, {"content": "<engram-memory>x</engram-memory>"}, "PATCH")["status"] == "skipped"
    assert engram(path)["content"] == "We use Swarm"
