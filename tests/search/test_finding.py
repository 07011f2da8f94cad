from tests.console import chat


def test_a_message_is_found_by_keyword_at_once(api):
    told = api.tell("We rejected Coolify because its backups were unreliable")
    api.tell("The dentist is on Friday")
    assert [hit["id"] for hit in api.search("Why did we reject Coolify?", chat(session="s2"))] == [told]


def test_embeds(api, embed):
    told = api.tell("We rejected Coolify because its backups were unreliable")
    embed()
    assert api.turn("Why did we reject Coolify?", chat(session="s2"))["memories"][0]["id"] == told
