"""The queue of recalls to judge, and the verdicts given."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import any_agent, choice, row_id
from memoryconsole.pages.audit.rows import turn_rows
from memoryconsole.pages.paging import paginate
from recall.audit import reviews as verdicts
from recall.models import Lane, Observation, Review, Turn


class ReviewForm(forms.Form):
    verdict = forms.ChoiceField(choices=Review.Verdict.choices)
    comment = forms.CharField(required=False, max_length=2000, widget=forms.Textarea({"rows": 2, "data-key": "c"}))
    memory = forms.RegexField(
        r"^#?\d{1,18}\Z",
        strip=True,
        required=False,
        label="About one memory",
        help_text="For a missed one, say which.",
        error_messages={"invalid": "Enter a memory’s number, such as #12."},
        widget=forms.TextInput({"placeholder": "#id, or leave empty"}),
    )

    def __init__(self, turn: Turn, author: str, data: QueryDict | None = None) -> None:
        given = {each.author: each for each in verdicts.gravest_first().filter(turn=turn)}
        self.turn, self.own, self.others = turn, given.pop(author, None), list(given.values())
        super().__init__(data, initial={"comment": self.own.comment, "memory": self.own.memory_id} if self.own else {})

    def clean_memory(self) -> Observation | None:
        if not (number := self.cleaned_data["memory"].removeprefix("#")):
            return None
        if not (memory := Observation.objects.filter(pk=number, agent=self.turn.agent_id).first()):
            raise forms.ValidationError(f"This agent has no memory #{number}.")
        return memory


class QueueFilters(forms.Form):
    verdict = choice("Verdict", Review.Verdict.choices)
    agent = any_agent()
    before = row_id()
    after = row_id()


@requires(Role.SUPPORT)
def reviews(request: Request) -> HttpResponse:
    filters = QueueFilters(request.GET)
    valid, asked = filters.is_valid(), filters.cleaned_data
    given = Review.objects.filter(turn__realm="", **({"turn__agent": asked["agent"]} if asked.get("agent") else {}))
    counts = dict(given.values_list("verdict").annotate(Count("pk")))
    context: dict[str, Any] = {"filters": filters, "tabs": [(each, counts.get(each, 0)) for each in Review.Verdict]}
    if asked.get("verdict"):
        page = context["page"] = paginate(request, given.filter(verdict=asked["verdict"]).order_by("-at"))
        turns = turn_rows(Turn.objects.all()).in_bulk({each.turn_id for each in page.rows})
        page.rows = [(each, turns[each.turn_id]) for each in page.rows if each.turn_id in turns]
    elif valid and (turn := verdicts.next_up(asked["agent"], before=asked["before"], after=asked["after"])):
        context |= _card(ReviewForm(turn, request.user.username)) | {"queue": True}
    return render(request, "audit/reviews.html", context, status=200 if valid else 400)


@requires(Role.SUPPORT)
@require_POST
def review(request: Request, pk: int) -> HttpResponse:
    turn = get_object_or_404(Turn, pk=pk)
    form = ReviewForm(turn, request.user.username, request.POST)
    if not form.is_valid():
        return render(request, "audit/reviews.html", _card(form) | {"queue": "queue" in request.GET}, status=400)
    given = verdicts.give(turn, author=request.user.username, **form.cleaned_data)
    messages.success(request, f"Turn {pk} is marked “{given.get_verdict_display()}”.")
    for other in form.others:
        if other.verdict != given.verdict:
            messages.info(request, f"{other.author} marked it “{other.get_verdict_display()}”. Both verdicts are kept.")
    if "queue" in request.GET:
        return redirect(reverse("reviews", query={"agent": request.GET.get("agent", ""), "before": pk}))
    return redirect("turn", pk)


def _card(form: ReviewForm) -> dict[str, Any]:
    return {
        "turn": form.turn,
        "recalled": form.turn.recalled.exclude(lane=Lane.CONSULTED).select_related("observation__session__chat"),
        "review": form,
    }
