"""The queue of recalls to judge, and the verdicts given."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import agent_field, choice, row_id
from memoryconsole.pages.paging import paginate
from recall.audit import reviews as verdicts
from recall.models import Observation, Review, Turn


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

    def __init__(self, turn: Turn, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.turn = turn

    @classmethod
    def showing(cls, turn: Turn) -> "ReviewForm":
        last = getattr(turn, "review", None)
        return cls(turn, initial={"comment": last.comment, "memory": last.memory_id} if last else {})

    def clean_memory(self) -> Observation | None:
        if not (number := self.cleaned_data["memory"].removeprefix("#")):
            return None
        if not (memory := Observation.objects.filter(pk=number, agent=self.turn.agent_id).first()):
            raise forms.ValidationError(f"This agent has no memory #{number}.")
        return memory


class QueueFilters(forms.Form):
    verdict = choice("Verdict", Review.Verdict.choices)
    agent = agent_field(required=False, empty_label="Any agent", widget=forms.Select({"aria-label": "Agent"}))
    before = row_id()
    after = row_id()


@requires(Role.SUPPORT)
def reviews(request: Request) -> HttpResponse:
    filters = QueueFilters(request.GET)
    valid, asked = filters.is_valid(), filters.cleaned_data
    given = Review.objects.filter(turn__realm="", **({"turn__agent": asked["agent"]} if asked.get("agent") else {}))
    counts = dict(given.values_list("verdict").annotate(Count("pk")))
    context = {"filters": filters, "tabs": [(each, counts.get(each, 0)) for each in Review.Verdict]}
    if asked.get("verdict"):
        listed = given.filter(verdict=asked["verdict"]).select_related("turn__message", "turn__chat").order_by("-at")
        context["page"] = paginate(request, listed)
    elif valid and (turn := verdicts.next_up(asked["agent"], before=asked["before"], after=asked["after"])):
        context |= _card(ReviewForm.showing(turn))
    return render(request, "audit/reviews.html", context, status=200 if valid else 400)


@requires(Role.SUPPORT)
@require_POST
def review(request: Request, pk: int) -> HttpResponse:
    turn = get_object_or_404(Turn, pk=pk)
    form = ReviewForm(turn, request.POST)
    if not form.is_valid():
        return render(request, "audit/reviews.html", _card(form), status=400)
    given = verdicts.give(turn, author=request.user.username, **form.cleaned_data)
    messages.success(request, f"Turn {pk} is marked “{given.get_verdict_display()}”.")
    if "queue" in request.GET:
        return redirect(reverse("reviews", query={"agent": request.GET.get("agent", ""), "before": pk}))
    return redirect("turn", pk)


def _card(form: ReviewForm) -> dict[str, Any]:
    return {
        "turn": form.turn,
        "recalled": form.turn.recalled.select_related("observation__session__chat"),
        "review": form,
    }
