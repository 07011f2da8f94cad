"""The demo agent: its policy, each user's own copy of its history, and its scenes. demo.toml has the words."""

import tomllib
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memoryconsole.models import Activity
from memoryconsole.playground.realms import realm_of
from memoryconsole.playground.setup import DEMO, Setup
from policies.agents import locked, publish
from policies.models import Agent, PolicyVersion
from policies.policy import Policy
from recall.models import MESSAGE_TYPES, Observation
from recall.store import capture
from recall.store.caller import identify
from recall.turn.record import Record

AUTHOR = "The demo"
NAME_TAKEN = f"The demo cannot be loaded, because a real agent is called “{DEMO}”."
SCENE_KEY = "scene-"  # Begins the id of a scene's turn.
_HISTORY_KEY = "demo:"
_SCRIPT = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
POLICY = Policy(**_SCRIPT["policy"]).model_dump()


@dataclass(frozen=True)
class Line:
    text: str
    outcome: str = ""
    given: str = ""  # Words that the model is expected to get,
    withheld: str = ""  # and not to get.
    new_session: bool = False
    setup: dict[str, Any] = field(default_factory=dict)

    def holds_in(self, record: Record) -> bool:
        leaked = self.withheld and self.withheld in record.context
        return self.outcome in ("", record.turn.outcome) and self.given in record.context and not leaked


@dataclass(frozen=True)
class Scene:
    slug: str
    title: str
    point: str
    lines: list[Line]


SCENES = {
    scene["slug"]: Scene(**scene | {"lines": [Line(**line) for line in scene["lines"]]}) for scene in _SCRIPT["scenes"]
}
PEOPLE = sorted({speaker for talk in _SCRIPT["conversations"] for speaker, _ in talk["lines"]} - {""})


def agents() -> QuerySet[Agent]:
    """The demo agent, if it is loaded. A real agent that happens to have its name is not open to guests."""
    return Agent.objects.filter(pk__in=PolicyVersion.objects.filter(agent__name=DEMO, author=AUTHOR).values("agent"))


def install() -> Agent | None:
    """Load the demo agent. None if a real agent has its name."""
    with transaction.atomic():
        if not Agent.objects.filter(name=DEMO).exists():
            agent = publish(DEMO, POLICY, author=AUTHOR, note="The demo’s policy")
            Agent.objects.filter(pk=agent.pk).update(ownership_asked=True)
    return agents().first()


def can_restore_policy(agent: Agent) -> bool:
    """Whether a presenter has changed the demo's policy, and no real chat has come to depend on it."""
    return agent in agents() and agent.policy.model_dump() != POLICY and not agent.chats.filter(realm="").exists()


def restore_policy(user: User) -> None:
    version = publish(DEMO, POLICY, author=user.username, note="Reset the demo").version
    Activity.log(user, "Changed the policy", agent=DEMO, detail=f"Version {version}")


def prepare(agent: Agent, user: User) -> None:
    """Give the user a copy of the history, or move theirs along so that it still ends yesterday."""
    realm, zone = realm_of(user), agent.policy.zone
    noon = timezone.now().astimezone(zone).replace(hour=12, minute=0, second=0, microsecond=0)
    history = Observation.objects.filter(
        session__chat__in=agent.chats.filter(realm=realm), key__startswith=_HISTORY_KEY
    ).order_by("at")

    def days_behind() -> int | None:
        newest = history.last()
        return (noon.date() - newest.at.astimezone(zone).date()).days - 1 if newest else None

    if days_behind() == 0:
        return
    with transaction.atomic():
        locked(agent)  # Two tabs may open at once.
        if (days := days_behind()) is None:
            capture.store(_history(realm, noon))
        elif days:
            for memory in history:
                capture.revise(memory, at=memory.at + timedelta(days=days))


def set_stage(agent: Agent, user: User) -> None:
    """Mute what earlier scenes said, so that each plays the same however often and in whatever order."""
    prepare(agent, user)
    turns = agent.turns.filter(chat__in=agent.chats.filter(realm=realm_of(user)), key__startswith=SCENE_KEY)
    said = {pk for pair in turns.filter(message__muted=False).values_list("message", "reply") for pk in pair}
    for memory in Observation.objects.filter(pk__in=said - {None}):
        capture.revise(memory, muted=True)


def _history(realm: str, noon: datetime) -> list[Observation]:
    drafts: list[Observation] = []

    def add(setup: Setup, at: datetime, **fields: Any) -> None:
        caller = identify(setup.address, realm=realm)
        key = f"{_HISTORY_KEY}{len(drafts)}"
        drafts.append(capture.draft(caller.open_session(), person=caller.person, key=key, at=at, **fields))

    for number, talk in enumerate(_SCRIPT["conversations"]):
        place = {"type": "group", "chat_id": talk["group"]} if "group" in talk else {}
        person = ""
        for minute, (speaker, text) in enumerate(talk["lines"]):
            person = speaker or person
            add(
                Setup.model_validate(place | {"person": person, "session": f"history-{number}"}),
                noon - timedelta(days=talk["days_ago"], minutes=-minute),
                type=MESSAGE_TYPES["user" if speaker else "assistant"],
                speaker=speaker,
                content=text,
            )
    for note in _SCRIPT["notes"]:
        fields = {name: note[name] for name in ("type", "title", "content", "triggers")}
        at = noon - timedelta(days=note["days_ago"])
        add(Setup(person=note["person"], session="history-notes"), at, trusted=True, **fields)
    return drafts
