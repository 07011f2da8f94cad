"""A policy's values, edits and previews in plain words."""

from collections.abc import Iterable
from typing import Any

from policies.edits import Difference
from recall.rollout.preview import MOVES, Preview
from recall.rollout.visibility import Exposure

CHOICES = {
    "remember_across": {
        "off": "Never: each session stands alone",
        "same_person": "The same person's only",
        "all_private": "All of them: the agent has one owner",
    },
    "mode": {"escalate": "When a message asks about the past", "always": "On every message", "off": "Never"},
    "query_mode": {"message": "The latest message", "recent": "Recent messages too", "full": "The whole conversation"},
    "allowed_chat_types": {"direct": "Direct", "group": "Group", "channel": "Channel", "explicit": "Named session"},
}
TYPES = CHOICES["allowed_chat_types"]
SHOWN = 100  # Of a long list. A download has them all.


def value(field: str, given: Any) -> str:
    if isinstance(given, bool):
        return "On" if given else "Off"
    if isinstance(given, list | tuple):
        more = f" and {len(given) - 20:,} more" if len(given) > 20 else ""
        return ", ".join(value(field, each) for each in given[:20]) + more or "None"
    if given in (None, ""):
        return "Not set"
    if isinstance(given, int):
        return f"{given:,}{'%' * (field == 'rollout_percent')}"
    return CHOICES.get(field, {}).get(given, given)


def changes(differences: Iterable[Difference], most: int = 12) -> list[dict[str, Any]]:
    """For `rollout/changes.html`."""
    rows = []
    for each in differences:
        row: dict[str, Any] = {"field": each.field, "title": each.title}
        for side, entries in (("added", each.added), ("removed", each.removed)):
            row[side] = [value(each.field, entry) for entry in entries[:most]]
            row[f"more_{side}"] = max(len(entries) - most, 0)
        if not (each.added or each.removed):
            row |= {"before": value(each.field, each.before), "after": value(each.field, each.after)}
        rows.append(row)
    return rows


def effects(result: Preview) -> dict[str, Any]:
    """For `rollout/effects.html`."""
    groups = [
        {
            "name": name,
            "title": title,
            "count": len(moves),
            "rows": [(move, *result.standings(move)) for move in moves[:SHOWN]],
        }
        for name, title in MOVES.items()
        if (moves := getattr(result, name))
    ]
    return {
        "result": result,
        "changes": changes(result.differences, SHOWN),
        "groups": groups,
        "shut_out": len(result.shut_out),
        "first_allowed": any(each.field == "allowed_chat_ids" and not each.before for each in result.differences),
        "last_allowed": any(each.field == "allowed_chat_ids" and not each.after for each in result.differences),
        "sights": [
            {"title": title, "rows": [*map(_sight, exposures[:20])], "more": max(len(exposures) - 20, 0), "new": new}
            for title, exposures, new in (
                ("Would become visible", result.visible, True),
                ("Would no longer be visible", result.hidden, False),
            )
            if exposures
        ],
    }


def _sight(exposure: Exposure) -> dict[str, Any]:
    sides = [{"first": moves[:4], "more": max(len(moves) - 4, 0)} for moves in (exposure.sources, exposure.readers)]
    return {"sides": sides, "across_people": exposure.across_people}
