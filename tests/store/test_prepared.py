"""Prepared statements and plain inserts give what the ORM gives."""

from django.db.models import Exists

from policies import prepared
from policies.prepared import Prepared, given
from recall.models import Observation, Turn


def fields(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


def test_models_come_back_as_the_orm_makes_them(api, django_assert_num_queries):
    api.turn("100% of the herons?")
    Observation.objects.update(extra={"a": [1]})
    for model in (Observation, Turn):
        expected = model.objects.get()
        query = Prepared(model.objects.filter(pk=given("pk")).annotate(any=Exists(Turn.objects.all())))
        assert query.first(pk=0) is None
        with django_assert_num_queries(1):
            found = query.first(pk=expected.pk)
        assert fields(found) == fields(expected) and found.any


def test_inserted_rows_get_their_own_ids(api, monkeypatch):
    monkeypatch.setattr(prepared, "ROWS", 2)
    agent = Observation.objects.get(pk=api.tell("A heron")).agent
    rows = [Observation(agent=agent, content=f"{n}%s", extra={"n": n} if n else None) for n in range(5)]
    prepared.insert(rows)
    assert [fields(Observation.objects.get(pk=row.pk)) for row in rows] == list(map(fields, rows))
