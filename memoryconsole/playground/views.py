"""The playground's page, and the fragments that it fetches."""

from typing import Any, get_args

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.inspector import inspect
from memoryconsole.pages.rollout.wording import TYPES
from memoryconsole.playground import demo, picture, prompt, realms
from memoryconsole.playground.exchange import Exchange, transcript, turns_in
from memoryconsole.playground.setup import DEMO, Refused, Setup
from memoryconsole.playground.visitor import Visitor, count_action
from policies.chats import Origin
from policies.models import Agent
from recall import llm
from recall.models import Lane

STORED_SHOWN = 300
MODES = ("escalate", "always", "off")


@requires(Role.GUEST)
def page(request: Request) -> HttpResponse:
    visitor = Visitor(request.user, request.role)
    if not (agents := list(visitor.agents())):
        return render(request, "playground/closed.html")
    try:
        setup = _setup(request, visitor, default=DEMO if any(each.name == DEMO for each in agents) else agents[0].name)
        real = visitor.real_chat(setup.chat) if setup.chat else None
        agent = real.agent if real else visitor.agent(setup.agent)
    except Refused as refusal:
        return render(request, "playground/closed.html", {"refusal": refusal}, status=400)
    demo_agent = demo.agents().first()
    if is_demo := agent == demo_agent and not real:
        demo.prepare(agent, visitor.user)
    exchanges = [] if real else transcript(agent, visitor.realm)
    endpoint = llm.configured()
    context = {
        "setup": setup,
        "agent": agent,
        "agents": agents,
        "real": real,
        "scenes": demo.SCENES.values() if is_demo else [],
        "people": demo.PEOPLE if is_demo else [],
        "resets_policy": _resets_policy(visitor, agent),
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
    visitor = Visitor(request.user, request.role)
    turn = get_object_or_404(turns_in(visitor.realm), pk=pk, agent__in=visitor.agents())
    return render(request, "playground/panel.html", shown(_retold(Exchange.of(turn))))


@requires(Role.GUEST)
def known(request: Request) -> HttpResponse:
    visitor = Visitor(request.user, request.role)
    try:
        return render(request, "playground/picture.html", picture.of(visitor, _given(request, DEMO)))
    except Refused as refusal:
        raise Http404 from refusal


@requires(Role.GUEST)
def memory(request: Request, pk: int) -> HttpResponse:
    found = Visitor(request.user, request.role).memories().select_related("session__chat").filter(pk=pk).first()
    return render(request, "playground/stored.html#memory", {"memory": found, "pk": pk}, status=200 if found else 404)


@requires(Role.GUEST)
def stored(request: Request, agent: str) -> HttpResponse:
    visitor = Visitor(request.user, request.role)
    own = visitor.memories().filter(session__chat__realm=visitor.realm, session__chat__agent__name=agent, muted=False)
    newest = own.select_related("session__chat").order_by("-at", "-pk")[:STORED_SHOWN]
    return render(request, "playground/stored.html#history", {"memories": list(newest)[::-1]})


@requires(Role.GUEST)
@require_POST
def reset(request: Request, agent: str) -> HttpResponse:
    visitor = Visitor(request.user, request.role)
    chosen = get_object_or_404(visitor.agents(), name=agent)
    try:
        count_action(visitor.user.pk)
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        realms.clear(visitor.user, chosen)
        if _resets_policy(visitor, chosen):
            demo.restore_policy(visitor.user)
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


def _resets_policy(visitor: Visitor, agent: Agent) -> bool:
    return visitor.role >= Role.OPERATOR and demo.can_restore_policy(agent)


def _given(request: Request, agent: str) -> Setup:
    """The controls in the URL."""
    try:
        return Setup.model_validate({"agent": agent} | _controls(request))
    except ValidationError as invalid:
        raise Refused.of(invalid) from None


def _controls(request: Request) -> dict[str, str]:
    return {name: value for name in Setup.model_fields if (value := request.GET.get(name, "").strip())}


def _setup(request: Request, visitor: Visitor, default: str) -> Setup:
    """With at most an agent in the URL, the controls carry on from the user's last message."""
    setup, given = _given(request, default), _controls(request)
    if given.keys() - {"agent"}:
        return setup
    agents = visitor.agents().filter(name=setup.agent) if given else visitor.agents()
    typed = turns_in(visitor.realm).filter(chat__agent__in=agents).exclude(key__startswith=demo.SCENE_KEY)
    return Setup.of(last).model_copy(update={"origin": "user"}) if (last := typed.order_by("pk").last()) else setup


def _retold(exchange: Exchange) -> Exchange:
    """Put the prompt together again from the record, since no copy of it is kept."""
    if not (exchange.record and exchange.answers):
        return exchange
    record, turn = exchange.record, exchange.record.turn
    text = exchange.text or "[This message was not stored.]"
    said = prompt.build(
        turn, text, speaker=exchange.speaker, context=record.context, session=turn.session.observations.all()
    )
    opened = [memory for each in record.recalled if each.lane == Lane.FETCHED and (memory := each.memory)]
    results = [{"role": "tool", "content": prompt.opened(each)} for each in opened]
    exchange.answers[0].prompt = said + results
    return exchange


urlpatterns = [
    path("playground/", page, name="playground"),
    path("playground/load-demo/", load_demo, name="playground_load_demo"),
    path("playground/turns/<int:pk>/", panel, name="playground_turn"),
    path("playground/known/", known, name="playground_picture"),
    path("playground/memories/<int:pk>/", memory, name="playground_memory"),
    path("playground/agents/<str:agent>/stored/", stored, name="playground_stored"),
    path("playground/agents/<str:agent>/reset/", reset, name="playground_reset"),
]
