"""Why words are in no memory: the earlier messages of a turn's person or chat that were not kept."""

from urllib.parse import urlencode

from django.db.models import Count, Max, Q, QuerySet

from policies import pauses
from policies.gate import Reason
from recall.audit.why_not.causes import Answer, Cause, day
from recall.models import Erasure, Observation, Outcome, Turn
from recall.store.planner import unindexed
from recall.text.redaction import REDACTED

_ERASED = (Erasure.State.PURGING, Erasure.State.DONE)
NO_STATEMENT = "No stored statement of theirs holds these words."


def on_record(turn: Turn, people: list[str]) -> Answer | None:
    """The likeliest place where the words were lost: in this chat before any other, then the latest."""
    if turn.recalled.filter(observation=None).exists() or turn.erased:
        why = "Some of what this turn held has been erased since, so the record no longer shows what the model got."
        return Answer(Cause.ERASED, f"{NO_STATEMENT} {why}")
    whose = Q(person__in=people) if people else Q(chat=turn.chat_id)
    earlier = Turn.objects.filter(whose, unindexed(agent=turn.agent_id, realm=turn.realm, pk__lt=turn.pk, message=None))
    kinds = earlier.exclude(outcome=Outcome.COMMAND).filter(origin="user").values_list("erased", "reason")
    here = Max("pk", filter=Q(chat=turn.chat_id), default=0)
    found = list(kinds.annotate(count=Count("pk"), here=here, last=Max("pk")).order_by("-here", "-last"))
    if not found:
        prints = [Erasure.fingerprint_of(person) for person in people]
        done = turn.agent.erasures.filter(fingerprint__in=prints, state__in=_ERASED, requested_at__lt=turn.recorded_at)
        if last := done.last():
            return Answer(Cause.ERASED, f"This person was erased, as asked on {day(last.requested_at)}.")
        return None
    (erased, reason, count, *_), rest = found[0], sum(row[2] for row in found[1:])
    some = f"{count:,} earlier messages of theirs were" if count > 1 else "One earlier message of theirs was"
    link: dict[str, object] = {"agent": turn.agent.name} | (
        {"person": turn.person} if people else {"chat": turn.chat_id}
    )
    if erased:
        what = "erased, or expired."
    elif reason and reason != Reason.ROLLOUT_HOLDOUT:
        what, link["reason"] = f"not stored. The reason then: {Reason(reason).label.lower()}.", reason
    else:
        what = "not stored, because “Store messages” was off in the policy or there was no text."
    more = f" So is that of {rest:,} more, for other reasons." if rest else ""
    doubt = f"The text is gone, so this is where it can have been said, and no proof that it was.{more}"
    cause = Cause.ERASED if erased else Cause.NEVER_CAPTURED
    return Answer(cause, f"{NO_STATEMENT} {some} {what}", doubt, turns=urlencode(link))


def without_trace(turn: Turn, theirs: QuerySet[Observation]) -> Answer:
    """Where the words can have gone when no earlier turn of theirs lacks its text."""
    chat = turn.chat.resolved
    digests = [pauses.of_person(turn.person), pauses.of_chat(chat), pauses.of_session(turn.session.key, chat)]
    theirs_off = turn.agent.pauses.filter(realm=turn.realm, digest__in=digests, since__lt=turn.recorded_at)
    if pause := theirs_off.order_by("since").last():
        why = f"{NO_STATEMENT} Memory was paused on {day(pause.since)}, and what is said in a pause is never stored."
        return Answer(Cause.NEVER_CAPTURED, why, "The pause holds no turn, but a late or imported message leaves none.")
    if redacted := theirs.filter(content__contains=REDACTED, stored_at__lte=turn.recorded_at).order_by("pk").last():
        why = f"{NO_STATEMENT} Secrets and private spans are taken out of a message, and this one lost some words."
        return Answer(Cause.NEVER_CAPTURED, why, memory=redacted, quote=redacted.text_at(turn.recorded_at))
    if days := turn.agent.policy.retention_days:
        return Answer(
            Cause.ERASED, f"{NO_STATEMENT} This agent keeps messages for {days:,} day{'s' * (days > 1)} only."
        )
    where = "They may have said it in other words, under another id, in incognito, or before the gateway was connected."
    why = f"{NO_STATEMENT} Every earlier message of theirs on record was stored. {where}"
    return Answer(Cause.NOT_FOUND, why, "Try another word, or read their sessions.")
