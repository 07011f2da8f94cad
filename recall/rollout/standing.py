"""Does memory reach this chat? Passing the gate is only the start of the answer, and every page gives this one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import TextChoices

from policies import gate
from policies.agents import LISTS, standing_of
from policies.chats import ResolvedChat
from policies.gate import Reason, Verdict
from policies.policy import Policy
from recall.store.scope import reach_of


class Hold(TextChoices):
    """Who has paused memory in a chat."""

    OPERATOR = "operator", "Paused by an operator"
    PERSON = "person", "The person has sent /active-memory never"
    SESSION = "session", "Paused with /active-memory off"
    SOME_SESSIONS = "some_sessions", "Paused in some sessions, with /active-memory off"
    SOME_PEOPLE = "some_people", "Off for members who have sent /active-memory never"


WHOLE_HOLDS = (Hold.OPERATOR, Hold.PERSON, Hold.SESSION)


class Level(TextChoices):
    FULL = "live", "Recalling"
    PART = "limited", "Limited"
    SHADOW = "shadow", "In shadow"
    NONE = "off", "Not recalling"


@dataclass(frozen=True)
class Standing:
    """What a person's next message in a chat would get."""

    policy: Policy
    chat: ResolvedChat
    verdict: Verdict
    holds: tuple[Hold, ...] = ()

    @classmethod
    def of(
        cls,
        policy: Policy,
        chat: ResolvedChat,
        *,
        agent: str,
        holds: tuple[Hold, ...] = (),
        switched_on: bool = True,
        incognito: bool = False,
    ) -> "Standing":
        paused = any(each in WHOLE_HOLDS for each in holds)
        verdict = gate.decide(policy, chat, agent=agent, switched_on=switched_on, paused=paused, incognito=incognito)
        return cls(policy, chat, verdict, holds)

    @classmethod
    def at_best(cls, policy: Policy, kind: str) -> "Standing":
        """For a chat of this type that no switch, list, percentage or pause holds back."""
        let_in: dict[str, Any] = dict.fromkeys(LISTS, ()) | {"enabled": True, "shadow": False, "rollout_percent": 100}
        return cls.of(Policy.model_construct(**(dict(policy) | let_in)), ResolvedChat("", kind, ""), agent="")

    @property
    def capturing(self) -> bool:
        return self.verdict.admitted and self.policy.capture

    @property
    def targeted(self) -> bool:
        """Whether a turn goes on beyond the trigger notes."""
        return self.verdict.paths not in ((), ("trigger",))

    @property
    def searched(self) -> bool:
        return self.targeted and (self.policy.mode != "off" or self.policy.pointers)

    @property
    def profiled(self) -> bool:
        return self.targeted and self.policy.profile

    @property
    def alone(self) -> bool:
        """Whether each session recalls only itself, and the shared notes."""
        reach = reach_of(self.policy, self.chat, ())
        return not (reach.pools or reach.all_private)

    @cached_property
    def gets(self) -> list[str]:
        lanes = {
            "deep recall": self.targeted and self.policy.mode != "off",
            "pointers": self.targeted and self.policy.pointers,
            "the profile": self.profiled,
            "trigger notes": "trigger" in self.verdict.paths,
        }
        return [name for name, runs in lanes.items() if runs]

    @cached_property
    def level(self) -> Level:
        if not self.gets:
            return Level.NONE
        if self.verdict.shadow:
            return Level.SHADOW
        return Level.FULL if self.searched and self.capturing and not self.holds else Level.PART

    @property
    def reached(self) -> bool:
        """Whether anything at all goes to the model."""
        return self.level in (Level.FULL, Level.PART)

    @property
    def code(self) -> str:
        return standing_of(self.verdict) if self.verdict.reason or self.gets else "nothing_injected"

    @cached_property
    def limits(self) -> list[str]:
        """All that keeps memory from the chat, or narrows it, in words."""
        reason, holds = self.verdict.reason, [each.label for each in self.holds]
        if reason:
            return holds[:1] if reason == Reason.PAUSED and holds else [gate.cause(reason, self.chat)]
        if not self.gets:
            return ["Nothing is injected: deep recall, pointers and the profile are off"]
        limits = {
            "Recall is recorded, but not injected": self.verdict.shadow,
            f"{' and '.join(self.gets).capitalize()} only": not self.searched,
            "New messages are not stored": not self.capturing,
            "Each session recalls only itself": self.searched and self.alone,
        }
        return [words for words, holding in limits.items() if holding] + holds

    @property
    def words(self) -> str:
        return ". ".join(self.limits) or "Passes every check"

    def __str__(self) -> str:
        if not self.reached:
            return self.level.label if self.level == Level.SHADOW else self.words
        return ". ".join(
            [*(self.limits or [Level.FULL.label]), *["No profile"] * (self.searched and not self.profiled)]
        )
