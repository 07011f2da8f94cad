"""An erasure's line in the activity log, and the log's part in an erasure."""

import re
from typing import Any

from django.dispatch import receiver

from memoryconsole.models import Activity
from policies.models import Agent
from recall.erasure.identifiers import names_erased
from recall.erasure.records import ERASED
from recall.models import Erasure


def log(actor: object, action: str, erasure: Erasure) -> None:
    Activity.log(
        actor, action, agent=erasure.agent, detail=f"Erasure {erasure.pk}, of a {erasure.get_kind_display().lower()}"
    )


@receiver(names_erased)
def _forget_names(agent: Agent, names: set[str], **kwargs: Any) -> None:
    # A very short name or a small number is more likely to stand for something else, such as a version.
    telling = sorted((name for name in names if len(name) > (3 if name.isdecimal() else 2)), key=len, reverse=True)
    if not telling:
        return
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, telling))})(?![\w-])", re.IGNORECASE)
    for pk, detail in list(Activity.objects.filter(agent=agent.name).values_list("pk", "detail")):
        if pattern.search(detail):
            Activity.objects.filter(pk=pk).update(detail=pattern.sub(ERASED, detail))
