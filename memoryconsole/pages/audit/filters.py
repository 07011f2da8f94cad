"""The filters of the lists, as they stand in the URL."""

from datetime import datetime
from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from policies.gate import Reason
from policies.models import DEFAULTS, Agent, Chat
from policies.people import identities
from recall.audit import directory
from recall.models import INJECTED, NOTES, SHARED, Lane, Observation, Outcome, Recalled, Review, Session, Turn
from recall.store import index, statistics
from recall.store.planner import unindexed


def agent_field(**options: Any) -> forms.ModelChoiceField:
    agents = Agent.objects.exclude(name=DEFAULTS).order_by("name")
    unknown = {"invalid_choice": "There is no agent of that name."}
    return forms.ModelChoiceField(agents, to_field_name="name", error_messages=unknown, **options)


def row_id() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=2**62, widget=forms.HiddenInput)


def choice(label: str, choices: list[Any]) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[("", f"Any {label.lower()}"), *choices], required=False, widget=_select(label))


def any_agent() -> forms.ModelChoiceField:
    return agent_field(required=False, empty_label="Any agent", widget=_select("Agent"))


def _select(label: str) -> forms.Select:
    return forms.Select({"aria-label": label, "data-autosubmit": True})


class Moment(forms.DateTimeField):
    """Any ISO time in the URL, shown in the reader's zone."""

    widget = forms.DateTimeInput({"type": "datetime-local", "step": "1"}, "%Y-%m-%dT%H:%M:%S")

    def validate(self, value: datetime | None) -> None:
        if value and not 1900 <= value.year <= 2200:
            raise forms.ValidationError("Enter a time between the years 1900 and 2200.")

    def bound_data(self, data: Any, initial: Any) -> Any:
        try:
            return self.clean(data)
        except forms.ValidationError:
            return data


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=500, label="Search")
    agent = any_agent()
    person = forms.CharField(required=False, max_length=600, widget=forms.HiddenInput)
    chat = row_id()

    @property
    def given(self) -> dict[str, Any]:
        self.is_valid()
        return {
            name: value for name, value in self.cleaned_data.items() if value not in (None, "") and value is not False
        }

    def chips(self) -> list[tuple[str, str, str]]:
        """The filters that came with a link and have no control: a label, and the query without it."""
        found = []
        for field in self.hidden_fields():
            if (value := self.given.get(field.name)) is not None:
                rest = self.data.copy()  # type: ignore[attr-defined]
                for name in (field.name, "page"):
                    rest.pop(name, None)
                shown = (Chat.objects.filter(pk=value).first() or value) if field.name == "chat" else value
                found.append((str(field.label), "" if value is True else str(shown), rest.urlencode()))
        return found

    def _people(self) -> list[str]:
        given = self.given
        return identities(given["agent"], given["person"]) if "agent" in given else [given["person"]]

    def _real(self) -> Q:
        return unindexed(realm="", **({"agent": self.given["agent"]} if "agent" in self.given else {}))


class TurnFilters(Filters):
    who = forms.CharField(required=False, max_length=600, label="Person or chat")
    session = row_id()
    memory = row_id()
    slower = forms.FloatField(required=False, min_value=0, label="Slower than (ms)", widget=forms.HiddenInput)
    injected = forms.BooleanField(required=False, label="Injected something", widget=forms.HiddenInput)
    found_by_recall = forms.BooleanField(required=False, label="Found by recall", widget=forms.HiddenInput)
    outcome = choice("Outcome", Outcome.choices)
    reason = choice("Reason", Reason.choices)
    lane = choice("Kind of recall", [each for each in Lane.choices if each[0] not in (Lane.SUMMARY, Lane.NOTICE)])
    verdict = choice("Verdict", Review.Verdict.choices)
    since = Moment(required=False, label="From")
    until = Moment(required=False, label="To")
    shadow = forms.BooleanField(required=False, label="In shadow")

    def found(self, *, by_id: bool = False) -> QuerySet[Turn]:
        """Newest first."""
        if not self.is_valid():
            return Turn.objects.none()
        given = self.given
        lookups = {"since": "recorded_at__gte", "until": "recorded_at__lt", "slower": "ms__gte"}
        lookups |= {name: name for name in ("outcome", "reason", "shadow")}
        broad = Q(**{lookup: given[name] for name, lookup in lookups.items() if name in given})
        if "injected" in given:
            broad &= Q(context_chars__gt=0, shadow=False)
        turns = Turn.objects.filter(self._real())
        if not (narrow := self._narrow()) and not by_id:
            return turns.filter(broad).order_by("-recorded_at")
        return turns.filter(*narrow[:1], unindexed(*narrow[1:], broad)).order_by("-pk")

    def _narrow(self) -> list[Q]:
        """The conditions that have an index of their own, the narrowest first."""
        given = self.given
        found = [Q(**{name: given[name]}) for name in ("session", "chat") if name in given]
        if "person" in given:
            found.append(Q(person__in=self._people()))
        if "who" in given:
            people, chats = directory.named(given["who"])
            found.append(Q(chat__in=chats) | Q(person__in=people))
        if "verdict" in given:
            found.append(Q(pk__in=Review.objects.filter(verdict=given["verdict"]).values("turn")))
        if "memory" in given:
            recalled = Recalled.objects.filter(observation=given["memory"])
            lane = unindexed(lane=given["lane"]) if "lane" in given else Q()
            lane &= unindexed(lane__in=statistics.FOUND) if "found_by_recall" in given else Q()
            found.append(Q(pk__in=recalled.filter(lane).values("turn")))
        if "q" in given:
            holding = index.containing(Observation.objects.all(), given["q"])
            found.append(Q(pk__in=holding.values(turn=Coalesce("asked_in", "replied_in"))))
        if "lane" in given and "memory" not in given:
            found.append(_with_lane(given["lane"]))
        return found


def _with_lane(lane: str) -> Q:
    """Lines are too many to index by lane, so each lane goes by what marks its turns."""
    lines = Recalled.objects.filter(lane=lane)
    if lane in (Lane.SEARCHED, Lane.FETCHED):
        return Q(pk__in=lines.filter(read__isnull=False).values("turn"))
    counted: dict[str, Q] = {Lane.POINTER: Q(pointers__gt=0), Lane.PROFILE: Q(profile_lines__gt=0)}
    hit = Q(outcome__in=[Outcome.TRIGGER_HIT, Outcome.DEEP_HIT]) if lane in INJECTED else Q()
    return counted.get(lane) or hit & Q(Exists(lines.filter(turn=OuterRef("pk"))))


KINDS = {
    "messages": ("Messages", ~NOTES),
    "notes": ("Notes", NOTES),
    "shared": ("Shared notes", NOTES & Q(pool=SHARED)),
    "trusted": ("Trusted notes", NOTES & unindexed(trusted=True)),
    "muted": ("Kept from recall", Q(muted=True)),
}


class MemoryFilters(Filters):
    kind = choice("Kind", [(name, label) for name, (label, _) in KINDS.items()])

    def found(self) -> QuerySet[Observation]:
        if not self.is_valid():
            return Observation.objects.none()
        given = self.given
        memories = Observation.objects.filter(self._real()).order_by("-pk")
        if "agent" in given and given.keys() <= {"agent", "kind"} and given.get("kind") in (None, "messages"):
            memories = memories.filter(agent=given["agent"]).order_by("-at")
        if "person" in given:
            memories = memories.filter(person__in=self._people()).exclude(person="")
        if "chat" in given:
            memories = memories.filter(session__chat=given["chat"])
        if "kind" in given:
            memories = memories.filter(KINDS[given["kind"]][1])
        return index.containing(memories, given["q"]) if "q" in given else memories


class SessionFilters(Filters):
    def found(self) -> QuerySet[Session]:
        if not self.is_valid():
            return Session.objects.none()
        given = self.given
        lookups = {f"chat__{name}": given[name] for name in ["agent"] if name in given}
        sessions = Session.objects.filter(unindexed(chat__realm="", **lookups)).order_by("-pk")
        if "chat" in given:
            sessions = sessions.filter(chat=given["chat"])
        if "person" in given:
            sessions = sessions.filter(chat__person__in=self._people())
        if text := given.get("q"):
            sessions = sessions.filter(Q(key__icontains=text) | Q(chat__in=directory.matching(text).values("chat")))
        return sessions
