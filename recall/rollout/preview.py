"""What publishing a policy would do to the chats that have been seen. The global switch is taken to be on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.agents import GATE_FIELDS
from policies.chats import ResolvedChat
from policies.edits import Difference, differences
from policies.gate import Reason, Verdict, rollout_bucket
from policies.models import Agent
from policies.policy import Policy
from recall.erasure import retention
from recall.erasure.retention import Expiring
from recall.rollout import roster
from recall.rollout.standing import Hold, Level, Standing
from recall.rollout.visibility import Exposure, Move, exposures

MOVES = {
    "lost": "Would lose memory",
    "gained": "Would gain memory",
    "narrowed": "Would no longer be searched",
    "widened": "Would be searched too",
    "lose_profile": "Would lose the profile",
    "gain_profile": "Would get the profile",
    "stop_capturing": "Would stop storing messages",
    "start_capturing": "Would start storing messages",
    "enter_shadow": "Would run in shadow",
    "leave_shadow": "Would no longer run in shadow",
}
_UNLISTED = (Reason.CHAT_ID_NOT_ALLOWED, Reason.CHAT_ID_UNKNOWN)


@dataclass
class Preview:
    before: Policy
    after: Policy
    differences: list[Difference]
    holds: dict[int, tuple[Hold, ...]] = field(default_factory=dict)
    chats: int = 0
    recalling: int = 0  # Afterwards.
    gained: list[Move] = field(default_factory=list)  # Memory would reach these, and does not now.
    lost: list[Move] = field(default_factory=list)
    start_capturing: list[Move] = field(default_factory=list)
    stop_capturing: list[Move] = field(default_factory=list)
    enter_shadow: list[Move] = field(default_factory=list)
    leave_shadow: list[Move] = field(default_factory=list)
    narrowed: list[Move] = field(default_factory=list)  # These would keep only trigger notes or the profile.
    widened: list[Move] = field(default_factory=list)
    lose_profile: list[Move] = field(default_factory=list)
    gain_profile: list[Move] = field(default_factory=list)
    shut_out: list[Move] = field(default_factory=list)  # By the allowlist, even if paused or only storing for now.
    visible: list[Exposure] = field(default_factory=list)
    hidden: list[Exposure] = field(default_factory=list)
    expiring: Expiring | None = None

    def standings(self, move: Move) -> tuple[Standing, Standing]:
        """Now, and then."""
        holds = self.holds.get(move.pk, ())
        return Standing(self.before, move.chat, move.before, holds), Standing(self.after, move.chat, move.after, holds)


def preview(agent: Agent, before: Policy, after: Policy) -> Preview:
    result = Preview(before, after, differences(before.model_dump(), after.model_dump()))
    if not agent.pk:
        return result
    changed = {each.field for each in result.differences}
    if changed & {"retention_days", "audit_days"} and (after.retention_days or after.audit_days):
        result.expiring = retention.count(agent, after)

    chats = roster.seen().filter(agent=agent)
    result.holds = roster.holds(chats)
    rows = chats.order_by("-last_seen").values_list("pk", "name", *ResolvedChat._fields)
    verdicts, moves = _Verdicts(agent.name, before, after), []
    for row in rows:
        chat = ResolvedChat._make(row[2:])
        old, new, effect = verdicts.of(chat, result.holds.get(row[0], ()))
        moves.append(move := Move(row[0], row[1], chat, old, new))
        result.recalling += effect.recalling
        for kind in effect.moves:
            getattr(result, kind).append(move)
    result.chats = len(moves)
    if changed & GATE_FIELDS:
        result.visible, result.hidden = exposures(agent, moves, before, after)
    return result


class _Effect(NamedTuple):
    recalling: bool
    moves: list[str]  # Names of a Preview's lists.


class _Verdicts:
    """The gate's verdicts under two policies. It is asked once for all the chats that it cannot tell apart."""

    def __init__(self, agent: str, before: Policy, after: Policy) -> None:
        self.agent, self.policies = agent, (before, after)
        self.lists = [each for policy in self.policies for each in (policy.allowed, policy.denied, policy.shadowed)]
        self.listed = frozenset().union(*self.lists)
        self.staged = min(before.rollout_percent, after.rollout_percent) < 100
        self.known: dict[tuple[object, ...], tuple[Verdict, Verdict, _Effect]] = {}

    def of(self, chat: ResolvedChat, holds: tuple[Hold, ...]) -> tuple[Verdict, Verdict, _Effect]:
        names = chat.names
        lists = self.listed.isdisjoint(names) or tuple([each.isdisjoint(names) for each in self.lists])
        bucket = self.staged and rollout_bucket(self.agent, chat)
        likeness = (chat.type, not chat.chat_id, chat.interactive, holds, lists, bucket)
        if likeness not in self.known:
            old, new = (Standing.of(policy, chat, agent=self.agent, holds=holds) for policy in self.policies)
            self.known[likeness] = old.verdict, new.verdict, _Effect(new.reached, [*_moves(old, new)])
        return self.known[likeness]


def _moves(old: Standing, new: Standing) -> Iterator[str]:
    if old.reached != new.reached:
        yield "gained" if new.reached else "lost"
    elif new.reached:
        if old.searched != new.searched:
            yield "widened" if new.searched else "narrowed"
        if old.profiled != new.profiled:
            yield "gain_profile" if new.profiled else "lose_profile"
    cause = next((each for each in new.verdict.failures if each not in (None, Reason.PAUSED)), None)
    if old.verdict.admitted_but_for_pauses and cause in _UNLISTED:
        yield "shut_out"
    if old.capturing != new.capturing:
        yield "start_capturing" if new.capturing else "stop_capturing"
    if (shadow := new.level == Level.SHADOW) != (old.level == Level.SHADOW):
        yield "enter_shadow" if shadow else "leave_shadow"
