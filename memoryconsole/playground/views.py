"""The playground's page, and the fragments that it fetches."""

from typing import Any, get_args

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.inspector import inspect
from memoryconsole.pages.rollout.wording import TYPES
from memoryconsole.playground import demo, prompt, realms
from memoryconsole.playground.exchange import Exchange, transcript, turns_in
from memoryconsole.playground.seat import Seat, count_action
from memoryconsole.playground.setup import DEMO, Refused, Setup
from policies.chats import Origin
from recall import llm
from recall.models import Lane

STORED_SHOWN = 300
MODES = ("escalate", "always", "off")


@requires(Role.GUEST)
def page(request: Request) -> HttpResponse:
    seat = Seat(request.user, request.role)
    if not (agents := list(seat.agents())):
        return render(request, "playground/closed.html")
    try:
        setup = _setup(request, seat, default=DEMO if any(each.name == DEMO for each in agents) else agents[0].name)
        real = seat.real_chat(setup.chat) if setup.chat else None
        agent = real.agent if real else seat.agent(setup.agent)
    except Refused as refusal:
        return render(request, "playground/closed.html", {"refusal": refusal}, status=400)
    demo_agent = demo.agents().first()
    if is_demo := agent == demo_agent and not real:
        demo.prepare(agent, seat.user)
    exchanges = [] if real else transcript(agent, seat.realm)
    endpoint = llm.configured()
    context = {
        "setup": setup,
        "agent": agent,
        "agents": agents,
        "real": real,
        "scenes": demo.SCENES.values() if is_demo else [],
        "people": demo.PEOPLE if is_demo else [],
        "no_demo": demo_agent is None,
        "exchanges": exchanges,
        "model": endpoint.model if endpoint else "",
        "types": TYPES,
        "origins": get_args(Origin),
        "modes": MODES,
    }
    return render(request, "playground/page.html", context | (shown(_retold(exchanges[-1])) if exchanges else {}))


@requires(Role.GUEST)
def panel(request: Request, pk: int) -> HttpResponse:
    seat = Seat(request.user, request.role)
    turn = get_object_or_404(turns_in(seat.realm), pk=pk, agent__in=seat.agents())
    return render(request, "playground/panel.html", shown(_retold(Exchange.of(turn))))


@requires(Role.GUEST)
def memory(request: Request, pk: int) -> HttpResponse:
    found = Seat(request.user, request.role).memories().select_related("session__chat").filter(pk=pk).first()
    return render(request, "playground/stored.html#memory", {"memory": found, "pk": pk}, status=200 if found else 404)


@requires(Role.GUEST)
def stored(request: Request, agent: str) -> HttpResponse:
    seat = Seat(request.user, request.role)
    own = seat.memories().filter(session__chat__realm=seat.realm, session__chat__agent__name=agent, muted=False)
    newest = own.select_related("session__chat").order_by("-at", "-pk")[:STORED_SHOWN]
    return render(request, "playground/stored.html#history", {"memories": list(newest)[::-1]})


@requires(Role.GUEST)
@require_POST
def reset(request: Request, agent: str) -> HttpResponse:
    seat = Seat(request.user, request.role)
    chosen = get_object_or_404(seat.agents(), name=agent)
    try:
        count_action(seat.user.pk)
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        realms.clear(seat.user, chosen)
        if seat.role >= Role.OPERATOR and chosen in demo.agents():
            demo.restore_policy(chosen, seat.user)
    return redirect(reverse("playground", query={"agent": chosen.name}))


@requires(Role.OPERATOR)
@require_POST
def load_demo(request: Request) -> HttpResponse:
    if demo.install():
        return redirect(reverse("playground", query={"agent": DEMO}))
    messages.error(request, demo.NAME_TAKEN)
    return redirect("playground")


def shown(exchange: Exchange, with_panel: bool = True) -> dict[str, Any]:
    """The context for an exchange's templates."""
    return {
        "exchange": exchange,
        "with_panel": with_panel,
        "inspector": inspect(exchange.record) if exchange.record and with_panel else None,
        "memory_url": f"{reverse('playground')}memories/",
    }


def _setup(request: Request, seat: Seat, default: str) -> Setup:
    """The controls in the URL. With at most an agent there, they carry on from the user's last message."""
    given = {name: value for name, value in request.GET.items() if value and name in Setup.model_fields}
    try:
        setup = Setup.model_validate({"agent": default} | given)
    except ValidationError as invalid:
        raise Refused.of(invalid) from None
    if given.keys() - {"agent"}:
        return setup
    agents = seat.agents().filter(name=setup.agent) if given else seat.agents()
    typed = turns_in(seat.realm).filter(chat__agent__in=agents).exclude(key__startswith=demo.SCENE_KEY)
    return Setup.of(last) if (last := typed.order_by("pk").last()) else setup


def _retold(exchange: Exchange) -> Exchange:
    """Put the prompt together again from the record, since no copy of it is kept."""
    if not (exchange.record and exchange.answers):
        return exchange
    record, turn = exchange.record, exchange.record.turn
    text = exchange.text or "[This message was not stored.]"
    said = prompt.build(
        turn, text, speaker=exchange.speaker, context=record.context, session=turn.session.observations.all()
    )
    opened = [each.observation for each in record.recalled if each.lane == Lane.FETCHED and each.observation]
    results = [{"role": "tool", "content": prompt.opened(each, each.text_at(turn.recorded_at))} for each in opened]
    exchange.answers[0].prompt = said + results
    return exchange


urlpatterns = [
    path("playground/", page, name="playground"),
    path("playground/load-demo/", load_demo, name="playground_load_demo"),
    path("playground/turns/<int:pk>/", panel, name="playground_turn"),
    path("playground/memories/<int:pk>/", memory, name="playground_memory"),
    path("playground/agents/<str:agent>/stored/", stored, name="playground_stored"),
    path("playground/agents/<str:agent>/reset/", reset, name="playground_reset"),
]
