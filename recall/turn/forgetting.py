"""Forgetting in a person's own words. It is a guess, so it only keeps memories from recall and asks an operator."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet

from recall.erasure.own import withhold
from recall.models import MESSAGE_TYPES, Lane, Observation
from recall.search import embedding, matching, requests, search, wants
from recall.search.query import Asker
from recall.store import echoes
from recall.store.caller import Caller
from recall.text import repeats, sentences
from recall.turn import own
from recall.turn.lines import Line

log = logging.getLogger(__name__)

FORGOTTEN = "The person asked you to forget something, and it is now out of your memory. Say so without repeating it."
THIS_ONLY = f"{FORGOTTEN} Only this message went. For anything said earlier, they can use /active-memory show."
NOT_FOUND = (
    "The person asked you to forget something, but no memory clearly matched, so only this message is out of your "
    "memory. Say so. They can list and erase memories with /active-memory show."
)

CLEAR = 0.36  # How well a memory must match the topic.
ALONE, AHEAD = 0.26, 0.04  # Less will do for one that is so far ahead of all others.
HINTED = 0.2  # The last message needs less.
NEARLY = 0.85  # The share of the best match that further ones need.
WORDS = 0.3  # What holding all of its words adds to a cosine.
READ = 12  # So many of a search's hits are compared with the topic.
RECENT = timedelta(hours=12)
MOST = 30


@dataclass
class Request:
    caller: Caller
    ids: list[int]  # What goes besides the request itself.
    found: bool = True

    @property
    def hidden(self) -> frozenset[int]:
        """What the turn that holds the request must not recall."""
        return frozenset({*self.ids, *echoes.of(self.ids)})

    @property
    def notice(self) -> Line:
        return Line(Lane.NOTICE, FORGOTTEN if self.ids else THIS_ONLY if self.found else NOT_FOUND)

    def carry_out(self, itself: Observation | None) -> None:
        """Call it in the transaction that stores the request. The reply to it follows as an echo."""
        if ids := self.ids + ([itself.pk] if itself and not itself.muted else []):
            withhold(self.caller, ids)


def hear(caller: Caller, text: str, at: datetime) -> Request | None:
    """What a message asks to have forgotten, if anything. Writes nothing."""
    try:
        asking = requests.to_forget(text) if caller.verdict.admitted else None
        return _request(caller, asking, at) if asking else None
    except Exception:  # Whatever fails, the reply goes on.
        log.exception("A request to forget could not be read")
        return None


def _request(caller: Caller, asking: requests.Asking, at: datetime) -> Request:
    theirs = own.everything(caller).filter(at__lte=at, trusted=False).exclude(type=MESSAGE_TYPES["assistant"])
    if asking.holds_secret:
        return Request(caller, [])
    last = _last(caller, theirs, at)
    ids = next(filter(None, (_about(caller, topic, theirs, at) for topic in asking.topics)), [])
    if last and not ids and (asking.looks_back or any(_match(each, last.content) >= HINTED for each in asking.topics)):
        ids = [last.pk, *_repeated_for(last, theirs)]
    return Request(caller, ids, found=bool(ids))


def _last(caller: Caller, theirs: QuerySet[Observation], at: datetime) -> Observation | None:
    """Their latest message here that is more than small talk. None if that has been forgotten already."""
    if not (session := caller.conversation):
        return None
    recent = session.observations.filter(session_key=session.key, agent=caller.agent, at__range=(at - RECENT, at))
    latest = recent.filter(type=MESSAGE_TYPES["user"]).order_by("-at", "-pk").values_list("pk", flat=True)
    for message in theirs.filter(pk__in=list(latest[:MOST])).order_by("-at", "-pk")[:3]:
        if message.muted or wants.read(message.content).chat < 0.7:
            return None if message.muted else message
    return None


def _repeated_for(question: Observation, theirs: QuerySet[Observation]) -> list[int]:
    """After "Where do I live?" and its answer, "that" is the memory that the answer came from."""
    turn = question.asked_in.exclude(reply=None).first()
    if not turn or wants.read(question.content).past < 0.5:
        return []
    drawn = theirs.filter(pk__in=turn.recalled.values("observation"), muted=False).values_list("pk", flat=True)
    return [pk for pk in drawn if turn.reply_id in echoes.of([pk])]


def _about(caller: Caller, topic: requests.Topic, theirs: QuerySet[Observation], at: datetime) -> list[int]:
    """Their memories that hold every word of the topic, and those that clearly match it."""
    hits = search(
        caller.reach, topic.words, at=at, zone=caller.policy.zone, limit=MOST, asker=Asker([caller.person])
    ).hits
    ours = set(theirs.filter(pk__in=[hit.observation.pk for hit in hits]).values_list("pk", flat=True))
    texts = {hit.observation.pk: hit.snippet for hit in hits if hit.observation.pk in ours}
    matches = {pk: _match(topic, text) for pk, text in list(texts.items())[:READ]}
    *_, second, best = sorted([0, 0, *matches.values()])
    enough = best if best >= max(ALONE, second + AHEAD) else max(CLEAR, NEARLY * best)
    return [pk for pk, text in texts.items() if matches.get(pk, 0) >= enough or topic.terms <= repeats.terms(text)]


def _match(topic: requests.Topic, text: str) -> float:
    """By the share of the topic's words that a text holds, and by the meaning of its nearest sentence."""
    held = len(topic.terms & repeats.terms(text)) / len(topic.terms)
    if not embedding.understands(topic.words):
        return held * 2 * CLEAR
    said = embedding.embed([text[start:stop] for start, stop in sentences.spans(text[:1000])])
    return WORDS * held + float(matching.bearing(embedding.read(topic.words), said).max())
