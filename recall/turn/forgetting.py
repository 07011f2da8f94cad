"""Forgetting in a person's own words. It is a guess, so it only keeps memories from recall and asks an operator."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile, zip_longest

from django.db.models import QuerySet

from recall.erasure.own import withhold
from recall.models import MESSAGE_TYPES, Lane, Observation
from recall.search import requests, search, targets, wants
from recall.search.query import Asker
from recall.search.results import Cut, Hit
from recall.store import capture, echoes
from recall.store.caller import Caller
from recall.text import repeats
from recall.turn import own
from recall.turn.lines import Line

log = logging.getLogger(__name__)

FORGOTTEN = "The person asked you to forget something, and it is now out of your memory. Say so without repeating it."
THIS_ONLY = f"{FORGOTTEN} Only this message went. For anything said earlier, they can use /active-memory show."
NOT_FOUND = (
    "The person asked you to forget something, but no memory clearly matched, so only this message is out of your "
    "memory. Say so. They can list and erase memories with /active-memory show."
)
NOT_ALL = (
    "The person may want you to forget all about them. That has not been done, so do not say that it has. They can "
    "erase everything with /active-memory forget all."
)

READ = 10  # So many of a search's hits are compared with the request.
BACK, BESIDE = 5, 2  # So are that many of their last messages, and on each side of the one that is meant.
RECENT = timedelta(hours=12)
MOST = 30
# For "forget everything about me". Between these chances, or above this many, the model points to the command.
PERHAPS_ALL, SURELY_ALL, MOST_AT_ONCE = 0.5, 0.85, 10_000


@dataclass
class Request:
    caller: Caller
    ids: list[int]  # What goes besides the request itself.
    told: str = FORGOTTEN

    @property
    def hidden(self) -> frozenset[int]:
        """What the turn that holds the request must not recall."""
        return frozenset({*self.ids, *echoes.of(self.ids)})

    @property
    def notice(self) -> Line:
        return Line(Lane.NOTICE, self.told)

    def carry_out(self, itself: Observation | None) -> None:
        """Call it in the transaction that stores the request. The reply to it follows as an echo."""
        if ids := self.ids + ([itself.pk] if itself and not itself.muted else []):
            withhold(self.caller, ids)


def hear(caller: Caller, text: str, at: datetime, *, promised: bool = False) -> Request | None:
    """What a message asks to have forgotten, if anything. Writes nothing."""
    try:
        asking = requests.to_forget(text, promised=promised) if caller.verdict.admitted else None
        return _request(caller, asking, text, at) if asking else None
    except Exception:  # Whatever fails, the reply goes on.
        log.exception("A request to forget could not be read")
        return None


def keep_promise(caller: Caller, turn_id: str, reply: Observation) -> None:
    """A model understands more requests than we do. What it has said is forgotten must not come back."""
    if not reply.muted and requests.promises(reply.content) and (found := capture.asked(caller, turn_id)):
        asker, message = found
        if request := hear(asker, message.content, message.at, promised=True):
            request.carry_out(message)


def _request(caller: Caller, asking: requests.Asking, text: str, at: datetime) -> Request:
    theirs = own.everything(caller).filter(at__lte=at, trusted=False).exclude(at=at, content=text)
    if (all_of_it := requests.means_everything(asking)) >= SURELY_ALL:
        ids = list(theirs.filter(muted=False).values_list("pk", flat=True)[: MOST_AT_ONCE + 1])
        return Request(caller, ids) if len(ids) <= MOST_AT_ONCE else Request(caller, [], NOT_ALL)
    wish = targets.Wish(asking)
    ids = _meant(caller, asking, wish, theirs.exclude(type=MESSAGE_TYPES["assistant"]), at)
    if all_of_it >= PERHAPS_ALL:
        return Request(caller, ids, NOT_ALL)
    return Request(caller, ids, FORGOTTEN if ids else THIS_ONLY if wish.holds_secret else NOT_FOUND)


def _meant(
    caller: Caller, asking: requests.Asking, wish: targets.Wish, theirs: QuerySet[Observation], at: datetime
) -> list[int]:
    recent, waiting, hits = _recent(caller, theirs, at), _waiting(wish, theirs), _hits(caller, asking, theirs, at)
    answers = [hit.observation for hit in hits if hit.cut != Cut.SAME_QUESTION]
    read = {each: targets.read(each.content) for each in dict.fromkeys([*recent, *waiting, *answers[:READ]])}
    back = [recent.index(each) + 1 if each in recent else 0 for each in read]
    meant = [list(read)[place] for place in targets.meant(wish, list(read.values()), back)]
    if meant:
        first, beside = read[meant[0]], _beside(meant[0], theirs)
        read |= {each: targets.read(each.content) for each in beside.keys() - read.keys()}
        meant += [each for each, said in read.items() if targets.goes_too(wish, first, said, beside.get(each, 0))]
        meant += [hit.observation for hit in hits if wish.named and wish.named <= repeats.terms(hit.snippet)]
    ids = [each.pk for each in meant] + (_repeated_for(meant[0], theirs) if meant else [])
    return list(dict.fromkeys(ids))


def _recent(caller: Caller, theirs: QuerySet[Observation], at: datetime) -> list[Observation]:
    """Their latest messages here, newest first, as far back as one that has been forgotten already."""
    if not (session := caller.conversation):
        return []
    recent = session.observations.filter(session_key=session.key, agent=caller.agent, at__range=(at - RECENT, at))
    latest = recent.filter(type=MESSAGE_TYPES["user"]).order_by("-at", "-pk").values_list("pk", flat=True)
    found = theirs.filter(pk__in=list(latest[:MOST])).order_by("-at", "-pk")[:BACK]
    return list(takewhile(lambda each: not each.muted, found))


def _waiting(wish: targets.Wish, theirs: QuerySet[Observation]) -> list[Observation]:
    """The closest of their newest messages that have no vector yet, which a search finds only by their words."""
    newest = list(theirs.order_by("-pk").values_list("pk", flat=True)[: MOST * (wish.vectors is not None)])
    found = {each.content: each for each in theirs.filter(pk__in=newest, muted=False, passages__model__lte=0)}
    return [found[text] for text in wish.nearest(found)[: READ // 2]]


def _hits(caller: Caller, asking: requests.Asking, theirs: QuerySet[Observation], at: datetime) -> list[Hit]:
    """A reason beside the topic leads a search astray. But the topic may also stand apart: "About Tom? Forget it"."""
    find = partial(search, caller.reach, at=at, zone=caller.policy.zone, limit=MOST, asker=Asker([caller.person]))
    rankings = [find(text).hits for text in dict.fromkeys(asking)]
    hits = {hit.observation.pk: hit for rank in zip_longest(*rankings) for hit in rank if hit}
    ours = set(theirs.filter(pk__in=hits).values_list("pk", flat=True))
    return [hit for pk, hit in hits.items() if pk in ours]


def _beside(message: Observation, theirs: QuerySet[Observation]) -> dict[Observation, int]:
    """Their messages around this one, each with how many of theirs later it came."""
    near = theirs.filter(session=message.session_id, session_key=message.session_key, muted=False)
    before = near.filter(pk__lt=message.pk, at__range=(message.at - RECENT, message.at)).order_by("-at", "-pk")
    after = near.filter(pk__gt=message.pk, at__range=(message.at, message.at + RECENT)).order_by("at", "pk")
    return {each: sign * n for sign, some in ((-1, before), (1, after)) for n, each in enumerate(some[:BESIDE], 1)}


def _repeated_for(question: Observation, theirs: QuerySet[Observation]) -> list[int]:
    """After "Where do I live?" and its answer, "that" is the memory that the answer came from."""
    turn = question.asked_in.exclude(reply=None).first()
    if not turn or wants.read(question.content).past < 0.5:
        return []
    drawn = theirs.filter(pk__in=turn.recalled.values("observation"), muted=False).values_list("pk", flat=True)
    return [pk for pk in drawn if turn.reply_id in echoes.of([pk])]
