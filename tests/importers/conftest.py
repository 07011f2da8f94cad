import json

import pytest

from memoryconsole.models import ApiKey
from recall.models import Observation
from recall.transfer import export
from recall.transfer.importers.records import Options
from recall.transfer.importers.run import Import
from tests.importers.samples import jsonl


@pytest.fixture
def load(db, tmp_path):
    """Imports a path, a text, bytes or a list of lines, and gives the report."""

    def run(content, name="file", dry_run=False, **options):
        path = tmp_path / name
        if isinstance(content, list):
            content = jsonl(*content)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        return Import(Options.checked(**options), key_names=ApiKey.portable_names(), dry_run=dry_run).files([path])

    return run


@pytest.fixture
def stored(db):
    """Fields of every observation, in the order that they were stored."""

    def values(*fields):
        return list(Observation.objects.order_by("pk").values_list(*fields or ["content"], flat=len(fields) < 2))

    return values


@pytest.fixture
def exported(db):
    def lines(**options):
        text = b"".join(export.lines(key_names=ApiKey.portable_names(), **options))
        return list(map(json.loads, text.splitlines()))

    return lines
