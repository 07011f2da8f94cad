"""The messages that a gateway's model still has in front of it."""

from datetime import UTC, datetime, timedelta

from policies.prepared import Prepared, given
from recall.models import MESSAGE_TYPES, Observation
from recall.store.caller import Caller

_NEWEST = Prepared(
    Observation.objects.filter(session_key=given("key"), agent=given("agent"), realm=given("realm"))
    .filter(type__in=MESSAGE_TYPES.values(), pk__lt=given("before"))
    .order_by("-at", "-pk")
    .values("pk", "at")
)


def newest(caller: Caller, count: int | None, at: datetime, *, before_id: int | None = None) -> frozenset[int]:
    """The last `count` messages under the caller's session key, whoever wrote them; by default, the last hour's."""
    if count == 0 or not caller.agent.pk:
        return frozenset()
    key, before = caller.address.session_key, before_id or 2**63 - 1
    rows = _NEWEST.rows(key=key, agent=caller.agent.pk, realm=caller.realm, before=before, limit=count or 20)
    return frozenset(pk for pk, said in rows if count or said.replace(tzinfo=UTC) > at - timedelta(hours=1))
