import csv
import io
import json

import pytest

from memoryconsole.access.roles import Role
from recall.audit import reviews
from recall.models import Review
from tests.audit.desk import QUESTION, download, listed


def test_the_queue_moves_on_with_each_verdict(ask, hit, support):
    newer = ask(QUESTION)
    assert support.get("/reviews/").context["turn"] == newer
    assert support.post(f"/turns/{newer.pk}/review/", {"verdict": "missed", "memory": "#99999"}).status_code == 400
    page = support.post(f"/turns/{newer.pk}/review/?queue=1", {"verdict": "outdated", "comment": "Old"}, follow=True)
    assert page.context["turn"] == hit
    assert support.get(f"/reviews/?after={hit.pk}").context["turn"] == newer
    assert listed(support.get("/reviews/?verdict=outdated")) == [newer.pk]


@pytest.mark.parametrize(
    ("verdict", "named", "after", "result"),
    [
        ("helpful", None, {1, 2, 3}, None),
        ("helpful", None, {1}, "lost"),
        ("helpful", 1, {1}, None),
        ("privacy", None, {2}, None),
        ("irrelevant", None, {3}, "mended"),
        ("outdated", 1, {2}, "mended"),
        ("missed", 4, {1, 2, 3}, None),
        ("missed", 4, {4}, "mended"),
        ("missed", None, {1, 3}, "mended"),
    ],
)
def test_a_verdict_is_a_check_on_a_replay(verdict, named, after, result):
    assert reviews.check(Review(verdict=verdict, memory_id=named), {1, 2}, after) == result


def test_a_second_reviewer_adds_to_the_first(hit, signed_in, operator):
    sam, kim = (signed_in(Role.SUPPORT, name) for name in ("sam", "kim"))
    url = f"/turns/{hit.pk}/review/"
    sam.post(url, {"verdict": "privacy", "comment": "It gave away her health"})
    assert "sam marked it “Privacy concern”" in kim.post(url, {"verdict": "outdated"}, follow=True).text
    page = kim.post(url, {"verdict": "helpful", "comment": "Spot on"}, follow=True)

    assert set(hit.reviews.values_list("author", "verdict")) == {("sam", "privacy"), ("kim", "helpful")}
    assert "It gave away her health" in page.text and page.context["review"]["comment"].value() == "Spot on"
    for verdict in ("privacy", "helpful"):
        assert listed(kim.get("/reviews/", {"verdict": verdict})) == [hit.pk]
        assert listed(page := kim.get("/turns/", {"verdict": verdict})) == [hit.pk]
        assert 'class="badge bad">Privacy concern' in page.text
    newest = json.loads(download(operator.get("/turns/export.jsonl")).splitlines()[0])
    assert (newest["verdict"], [each["author"] for each in newest["reviews"]]) == ("privacy", ["sam", "kim"])
    cell = next(csv.DictReader(io.StringIO(download(operator.get("/turns/export.csv")))))["reviews"]
    assert cell == "sam (privacy) It gave away her health\nkim (helpful) Spot on"
