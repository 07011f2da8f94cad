"""Replaying a draft in short steps. The page carries what is left to do, so the server keeps nothing."""

import time
from collections import Counter
from typing import Any

from django.core import signing
from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.rollout.workspace import Workspace, typed, whole_number
from policies import drafts
from recall.models import Turn
from recall.rollout.replay import Replayed, replay, replayable

SIZES = (100, 1000, 5000)
STEP_TURNS = 100
STEP_SECONDS = 1.0


@requires(Role.OPERATOR)
@require_POST
def step(request: Request, name: str) -> HttpResponse:
    space = Workspace.open(request, name)
    stamp = drafts.stamp_of(space.draft) if space.draft else None
    state = _resumed(request) if "state" in request.POST else _begun(space)
    if state["stamp"] != stamp:
        return render(request, "rollout/replay.html#stale")
    counts, shifts, results = Counter(state["counts"]), Counter(state["shifts"]), []
    batch, deadline = state["left"][:STEP_TURNS], time.monotonic() + STEP_SECONDS
    last = min(batch, default=0)
    for result in replay(space.agent, space.policy, batch, use_model=state["use_model"]):
        results.append(result)
        counts[_kind(result)] += 1
        counts[result.check or "unjudged"] += 1
        if result.new and (shift := (_label(result.old.turn), _label(result.new.turn)))[0] != shift[1]:
            shifts["|".join(shift)] += 1
        if time.monotonic() > deadline:
            last = result.old.turn.pk
            break
    state |= {"left": [pk for pk in state["left"] if pk < last], "counts": counts, "shifts": shifts}
    context = {
        "agent": space.agent,
        "first": "state" not in request.POST,
        "state": signing.dumps(state, salt=__name__, compress=True) if state["left"] else "",
        "total": state["total"],
        "done": state["total"] - len(state["left"]),
        "counts": dict(counts),
        "shifts": [(*shift.split("|"), times) for shift, times in shifts.most_common()],
        "checked": [result for result in results if result.check],
        "differing": [result for result in results if result.differs and not result.check and _ran(result)],
        "unrun": [result.old.turn for result in results if result.new is None],
    }
    return render(request, "rollout/replay.html#step", context)


def _begun(space: Workspace) -> dict[str, Any]:
    size = min(whole_number(typed(space.request, "turns")) or SIZES[0], SIZES[-1])
    ids = sorted(replayable(space.agent).order_by("-recorded_at").values_list("pk", flat=True)[:size], reverse=True)
    options = {"stamp": typed(space.request, "stamp"), "use_model": "use_model" in space.request.POST}
    return options | {"left": ids, "total": len(ids), "counts": {}, "shifts": {}}


def _resumed(request: Request) -> dict[str, Any]:
    try:
        return signing.loads(request.POST["state"], salt=__name__)
    except signing.BadSignature:
        raise BadRequest("This replay cannot go on. Start it again.") from None


def _kind(result: Replayed) -> str:
    return "unrun" if result.new is None else "differing" if result.differs else "same"


def _ran(result: Replayed) -> bool:
    """A turn that is skipped either way has no context to compare, and forty of those would bury the rest."""
    return not (result.old.turn.reason and result.new and result.new.turn.reason)


def _label(turn: Turn) -> str:
    if turn.reason:
        return f"Skipped: {turn.get_reason_display().lower()}"
    return turn.label + (", in shadow" if turn.shadow else "")
