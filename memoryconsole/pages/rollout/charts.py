"""Bar charts over time, as SVG. Every bar links to the turns behind it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import mark_safe

from policies.gate import Reason
from policies.models import Agent
from recall.models import Outcome
from recall.store.statistics import Period, Series

REASONS = [reason for reason in Reason if reason != Reason.INCOGNITO]


class Layer(NamedTuple):
    """One colour of a chart."""

    name: str  # Its class in the stylesheet.
    label: str
    value: Callable[[Period], int | None]
    filters: Callable[[int], dict[str, Any]]  # For the list of turns, given the value.


@dataclass
class Plot:
    series: Series
    agent: Agent
    filters: dict[str, Any]

    def outcomes(self) -> dict[str, Any]:
        """What was found in shadow never reached a model, so it is not drawn as a recall."""
        hits = (Outcome.DEEP_HIT, Outcome.TRIGGER_HIT)
        layers = [
            *(_hit(each, "injected", each, each.label) for each in hits),
            *(_hit(each, "shadow", f"{each}-shadow", f"{each.label}, in shadow") for each in hits),
            *(_counted("outcome", each, each.label) for each in Outcome if each not in hits),
        ]
        return self._chart("Outcomes of deep recall and triggers", layers)

    def reasons(self) -> dict[str, Any]:
        return self._chart("Why turns were skipped", [_counted("reason", each, each.label) for each in REASONS])

    def latency(self) -> dict[str, Any]:
        layers = [
            Layer("p95", "95% under", lambda period: period.ms(0.95), lambda ms: {"slower": ms}),
            Layer("p50", "Half under", lambda period: period.ms(0.5), lambda ms: {"slower": ms}),
        ]
        return self._chart("Time taken, in milliseconds", layers, unit=" ms", stacked=False)

    def size(self) -> dict[str, Any]:
        layer = Layer("size", "Mean", lambda period: period.mean_chars, lambda _: {"injected": 1})
        return self._chart("Characters injected", [layer], unit=" characters")

    def link(self, period: Period, **filters: Any) -> str:
        span = {"since": period.since.isoformat(), "until": period.until.isoformat()}
        return f"{self._turns}?{urlencode(self.filters | span | filters)}"

    @cached_property
    def _turns(self) -> str:
        return reverse("turns")

    @cached_property
    def _names(self) -> list[str]:
        # The middle of a period is on the right day in every time zone.
        hourly = (self.series.periods[0].until - self.series.periods[0].since).total_seconds() <= 3600
        return [
            f"{timezone.localtime(period.since):%H:%M}"
            if hourly
            else f"{timezone.localtime(period.since + (period.until - period.since) / 2):%d %b}".lstrip("0")
            for period in self.series.periods
        ]

    @cached_property
    def _versions(self) -> list[dict[str, Any]]:
        """The policy's versions. Those too close together to be told apart are shown as the last of them."""
        whole, marks = self.series.whole, {}
        rows = self.agent.versions.filter(created_at__gte=whole.since, created_at__lt=whole.until).order_by("number")
        for number, at, author in rows.values_list("number", "created_at", "author"):
            x = 100 * (at - whole.since) / (whole.until - whole.since)
            marks[round(x / 8)] = {"number": number, "at": at, "author": author, "x": f"{x:.2f}%"}
        return list(marks.values())

    def _chart(self, title: str, layers: list[Layer], *, unit: str = "", stacked: bool = True) -> dict[str, Any]:
        whole, periods = self.series.whole, self.series.periods
        totals = [(layer, total) for layer in layers if (total := layer.value(whole))]
        columns = [[(layer, layer.value(period) or 0) for layer, _ in totals] for period in periods]
        top = _round_up(max((sum if stacked else max)([0, *(value for _, value in column)]) for column in columns))
        every = math.ceil(len(periods) / 5)
        return {
            "title": title,
            "agent": self.agent,
            "bars": mark_safe("".join(self._bars(columns, top, unit, stacked))),
            "levels": [(f"{100 - share}%", f"{top * share // 100:,}") for share in (0, 50, 100)],
            "times": [
                (f"{100 * (at + 0.5) / len(periods):.2f}%", self._names[at])
                for at in range(every // 2, len(periods), every)
            ],
            "versions": self._versions,
            "legend": [
                (layer.name, layer.label, f"{total:,}{unit}", self.link(whole, **layer.filters(total)))
                for layer, total in totals
            ],
        }

    def _bars(self, columns: list[list[tuple[Layer, int]]], top: int, unit: str, stacked: bool) -> Iterator[str]:
        """Written out here, since a template takes too long over a thousand of them."""
        width = 100 / len(columns)
        for at, (period, column) in enumerate(zip(self.series.periods, columns, strict=True)):
            base, link = 0, self.link(period)
            for layer, value in column:
                if value:
                    base = value + base * stacked
                    href = escape(f"{link}&{urlencode(layer.filters(value))}")
                    words = escape(f"{self._names[at]} · {layer.label}: {value:,}{unit}")
                    yield (
                        f'<a href="{href}" tabindex="-1"><title>{words}</title><rect class="hue-{layer.name}" '
                        f'x="{(at + 0.14) * width:.2f}%" width="{0.72 * width:.2f}%" '
                        f'y="{100 - 100 * base / top:.2f}%" height="{100 * value / top:.2f}%"/></a>'
                    )


def _counted(field: str, name: str, label: str) -> Layer:
    return Layer(name, label, lambda period: period.counts[name], lambda _: {field: name})


def _hit(outcome: str, how: str, name: str, label: str) -> Layer:
    return Layer(name, label, lambda period: period.counts[f"{how}:{outcome}"], lambda _: {how: 1, "outcome": outcome})


def _round_up(highest: int) -> int:
    """A round number that halves evenly."""
    power = 10 ** max(len(str(highest)) - 2, 0)
    return next(step * power for step in (2, 4, 6, 10, 16, 20, 30, 40, 60, 80, 100) if step * power >= highest)
