"""Why words are in no memory: the earlier messages of a turn's person or chat that were not kept."""

from collections.abc import Iterator
from urllib.parse import urlencode

from django.db.models import Count, Q, QuerySet

from policies.gate import Reason
from recall.audit.why_not.causes import Answer, Cause
from recall.models import Erasure, Observation, Outcome, Turn
from recall.store.planner import unindexed
from recall.text.redaction import REDACTED


def gaps(turn: Turn, people: list[str], theirs: QuerySet[Observation]) -> Iterator[Answer]:
    whose = Q(person__in=people) if people else Q(chat=turn.chat_id)
    earlier = Turn.objects.filter(whose, unindexed(agent=turn.agent_id, realm=turn.realm, pk__lt=turn.pk, message=None))
    link = urlencode({"agent": turn.agent.name} | ({"person": turn.person} if people else {"chat": turn.chat_id}))
    kinds = earlier.exclude(outcome=Outcome.COMMAND).filter(origin="user").values_list("erased", "reason")
    for erased, reason, count in kinds.annotate(count=Count("pk")).order_by("-count"):
        some = f"{count:,} earlier messages of theirs were" if count > 1 else "One earlier message of theirs was"
        if erased:
            yield Answer(Cause.ERASED, f"{some} erased, or expired. It may have been among them.", turns=link)
        elif reason and reason != Reason.ROLLOUT_HOLDOUT:
            why = f"{some} not stored. The reason then: {Reason(reason).label.lower()}."
            yield Answer(Cause.NEVER_CAPTURED, why, turns=f"{link}&reason={reason}")
        else:
            why = f"{some} not stored, because “Store messages” was off in the policy or there was no text."
            yield Answer(Cause.NEVER_CAPTURED, why, turns=link)
    prints = [Erasure.fingerprint_of(person) for person in people]
    if done := turn.agent.erasures.filter(fingerprint__in=prints, state=Erasure.State.DONE).last():
        yield Answer(Cause.ERASED, f"This person was erased on {done.finished_at:%-d %B %Y}, with all they had said.")
    if days := turn.agent.policy.retention_days:
        yield Answer(Cause.ERASED, f"This agent keeps messages for {days:,} day{'s' * (days > 1)} only.")
    if redacted := theirs.filter(content__contains=REDACTED).order_by("pk").last():
        why = "Secrets and private spans are taken out before a message is stored. This one lost some words."
        yield Answer(Cause.NEVER_CAPTURED, why, memory=redacted)


NO_TRACE = Answer(
    Cause.NEVER_CAPTURED,
    "No statement of theirs holds these words, and every earlier message of theirs on record was stored. "
    "They may have said it in other words, under another id, in incognito, or before the gateway was connected.",
    "Try one word, or read their sessions.",
)
