"""Template tags that every page can use."""

from datetime import datetime

from django import template
from django.template.defaultfilters import capfirst, date
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html

from recall.models import Outcome, Review, Turn
from recall.store.passages import sentence_key

register = template.Library()
register.filter(sentence_key)

TONES = {
    Outcome.DEEP_HIT: "good",
    Outcome.TRIGGER_HIT: "accent",
    Outcome.NO_INTENT: "info",
    Outcome.DEEP_OFF: "info",
    Outcome.NONE: "warn",
    Outcome.UNAVAILABLE: "bad",
}


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name)


@register.filter
def turn_badge(turn: Turn) -> str:
    """What the model got. Finding nothing in depth is no warning when it got related memories all the same."""
    given = turn.outcome == Outcome.NONE and (turn.pointers or turn.profile_lines)
    tone = "info" if given else TONES.get(Outcome(turn.outcome), "")
    return format_html('<span class="badge dot {}">{}</span>', tone, turn.label)


@register.filter
def verdict_badge(value: str) -> str:
    tone = {Review.Verdict.HELPFUL: "good", Review.Verdict.PRIVACY: "bad"}.get(verdict := Review.Verdict(value), "warn")
    return format_html('<span class="badge {}">{}</span>', tone, verdict.label)


@register.filter
def when(moment: datetime | None) -> str:
    """A short time in the reader's zone, with the exact one on hover."""
    if not moment:
        return ""
    local = timezone.localtime(moment)
    short = date(local, "j M, H:i" if local.year == timezone.localdate().year else "j M Y, H:i")
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(), date(local, "r"), short)


@register.filter
def origin_label(origin: str) -> str:
    return {"cron": "Scheduled job", "inter_session": "Other session"}.get(origin) or capfirst(origin.replace("_", " "))
