import tracemalloc

import pytest

from policies.agents import LISTS


@pytest.mark.parametrize("field", [*LISTS, "allowed_chat_types", "intent_phrases"])
def test_a_huge_list_of_bad_entries_is_refused_at_the_first(api, field):
    api.policy()
    body = {field: [[]] * 400_000}
    tracemalloc.start()
    refused = api.send("PATCH", "/api/v1/agents/main/policy", body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert refused.status_code == 422 and refused.text.count(field) == 1
    assert peak < 100e6
