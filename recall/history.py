"""The messages that a gateway's model still has in front of it."""

from policies.prepared import Prepared, given
from recall.caller import Caller
from recall.models import MESSAGE_TYPES, Observation

_NEWEST = Prepared(
    Observation.objects.filter(session_key=given("key"), agent=given("agent"), realm=given("realm"))
    .filter(type__in=MESSAGE_TYPES.values(), pk__lt=given("before"))
    .order_by("-at", "-pk")
    .values("pk")
)


def newest(caller: Caller, count: int, *, before_id: int | None = None) -> frozenset[int]:
    """The ids of the last `count` messages under the caller's session key, whoever wrote them."""
    if not (count and caller.agent.pk):
        return frozenset()
    key, before = caller.address.session_key, before_id or 2**63 - 1
    rows = _NEWEST.rows(key=key, agent=caller.agent.pk, realm=caller.realm, before=before, limit=count)
    return frozenset(pk for (pk,) in rows)
