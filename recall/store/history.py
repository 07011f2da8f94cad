"""The messages that a gateway's model still has in front of it."""

from datetime import UTC, datetime, timedelta

from policies.prepared import Prepared, given
from recall.models import MESSAGE_TYPES, Observation
from recall.store.caller import Caller
from recall.store.scope import Scope

_NEWEST = Prepared(
    Observation.objects.filter(session_key=given("key"), agent=given("agent"), realm=given("realm"))
    .filter(type__in=MESSAGE_TYPES.values(), pk__lt=given("before"))
    .order_by("-at", "-pk")
    .values("pk", "at")
)
_LAST = Prepared(
    Observation.objects.filter(session_key=given("key"), agent=given("agent"), session=given("session"))
    .filter(type__in=MESSAGE_TYPES.values(), pk__lt=given("before"))
    .order_by("-at", "-pk")
    .values("pk")
)


def newest(caller: Caller, count: int | None, at: datetime, *, before_id: int | None = None) -> frozenset[int]:
    """The last `count` messages under the caller's session key, whoever wrote them; by default, the last hour's."""
    if count == 0 or not caller.agent.pk:
        return frozenset()
    key, before = caller.address.session_key, before_id or 2**63 - 1
    rows = _NEWEST.rows(key=key, agent=caller.agent.pk, realm=caller.realm, before=before, limit=count or 20)
    return frozenset(pk for pk, said in rows if count or said.replace(tzinfo=UTC) > at - timedelta(hours=1))


def last_exchange(caller: Caller, scope: Scope, at: datetime) -> list[Observation]:
    """The session's last message from a person, and the reply to it, unless they are too old to be leaned on."""
    if not (session := caller.conversation):
        return []
    rows = _LAST.rows(
        key=caller.address.session_key,
        agent=scope.agent_id,
        session=session.pk,
        before=scope.before_id or 2**63 - 1,
        limit=2,
    )
    found = sorted(scope.among(pk for [pk] in rows).values(), key=lambda each: (each.at, each.pk))
    return [each for each in found if at - each.at < timedelta(hours=12)]
