"""The messages that a gateway's model still has in front of it."""

from recall.caller import Caller
from recall.models import MESSAGE_TYPES, Observation


def newest(caller: Caller, count: int, *, before_id: int | None = None) -> frozenset[int]:
    """The ids of the last `count` messages under the caller's session key, whoever wrote them."""
    if not (count and caller.agent.pk):
        return frozenset()
    messages = Observation.objects.filter(
        session_key=caller.address.session_key, agent=caller.agent, realm=caller.realm, type__in=MESSAGE_TYPES.values()
    )
    if before_id is not None:
        messages = messages.filter(pk__lt=before_id)
    return frozenset(messages.order_by("-at", "-pk").values_list("pk", flat=True)[:count])
