import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_policy_field_is_documented_with_its_default(api):
    policy = api.call("/agents/main/policy", method="GET")
    table = dict(
        re.findall(
            r"^\| `(\w+)` \| `([^`]+)` \|",
            (ROOT / "docs/recall.md").read_text().split("## The policy")[1],
            re.MULTILINE,
        )
    )
    assert {name: json.loads(default) for name, default in table.items()}.items() <= policy.items()
    assert all(f"`{name}`" in (ROOT / "docs/models.md").read_text() for name in policy.keys() - table.keys())
