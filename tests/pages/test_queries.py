from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.pages.store import fill


def test_no_page_makes_more_queries_for_more_rows(api, signed_in):
    client = signed_in()

    def post(path, **form):
        response = client.post(path, form)
        assert response.status_code < 400, path
        return response.get("Location")

    def queries(url):
        client.get(url, follow=True)  # The first visit may fill a cache.
        with CaptureQueriesContext(connection) as made:
            assert client.get(url, follow=True).status_code == 200, url
        return len(made)

    pages = fill(api, post, ["ben", "cleo"])
    few = {url: queries(url) for url in pages}
    # An erasure's count follows each of its memories to the replies that had it in view.
    assert {url: made for url, made in few.items() if made > 90} == {}
    fill(api, post, ["dmitri", "eve", "fiona", "gus"])
    assert {url: (few[url], many) for url in pages if (many := queries(url)) > few[url]} == {}
