"""What publishing a policy would do to the chats that have been seen. The global switch is taken to be on."""

from dataclasses import dataclass, field

from policies.agents import GATE_FIELDS
from policies.chats import ResolvedChat
from policies.edits import Difference, differences
from policies.gate import decide
from policies.models import Agent
from policies.policy import Policy
from recall import retention, roster
from recall.retention import Expiring
from recall.visibility import Exposure, Move, exposures

MOVES = {
    "lost": "Would lose memory",
    "gained": "Would gain memory",
    "narrowed": "Would be left with trigger notes only",
    "widened": "Would get search as well as trigger notes",
    "stop_capturing": "Would stop storing messages",
    "start_capturing": "Would start storing messages",
    "enter_shadow": "Would run in shadow",
    "leave_shadow": "Would no longer run in shadow",
}


@dataclass
class Preview:
    differences: list[Difference]
    chats: int = 0
    recalling: int = 0  # Afterwards.
    gained: list[Move] = field(default_factory=list)  # Memory would reach these, and does not now.
    lost: list[Move] = field(default_factory=list)
    start_capturing: list[Move] = field(default_factory=list)
    stop_capturing: list[Move] = field(default_factory=list)
    enter_shadow: list[Move] = field(default_factory=list)
    leave_shadow: list[Move] = field(default_factory=list)
    narrowed: list[Move] = field(default_factory=list)  # These would keep trigger notes, but lose search.
    widened: list[Move] = field(default_factory=list)
    visible: list[Exposure] = field(default_factory=list)
    hidden: list[Exposure] = field(default_factory=list)
    expiring: Expiring | None = None


def preview(agent: Agent, before: Policy, after: Policy) -> Preview:
    result = Preview(differences(before.model_dump(), after.model_dump()))
    if not agent.pk:
        return result
    changed = {each.field for each in result.differences}
    if changed & {"retention_days", "audit_days"} and (after.retention_days or after.audit_days):
        result.expiring = retention.count(agent, after)

    chats = roster.seen().filter(agent=agent)
    paused = set(chats.filter(roster.paused()).values_list("pk", flat=True))
    regated, moves, anything_moved = bool(changed & GATE_FIELDS), [], False
    for pk, name, *fields in chats.order_by("-last_seen").values_list("pk", "name", *ResolvedChat._fields):
        chat = ResolvedChat(*fields)
        old = decide(before, chat, agent=agent.name, paused=pk in paused)
        new = decide(after, chat, agent=agent.name, paused=pk in paused) if regated else old
        moves.append(move := Move(pk, name, chat, old, new))
        result.recalling += new.recalling
        if old != new or "capture" in changed:
            anything_moved = True
            _sort_in(result, move, before, after)
    result.chats = len(moves)
    if anything_moved or "remember_across" in changed:
        result.visible, result.hidden = exposures(agent, moves, before, after)
    return result


def _sort_in(result: Preview, move: Move, before: Policy, after: Policy) -> None:
    old, new = move.before, move.after
    if old.recalling != new.recalling:
        (result.gained if new.recalling else result.lost).append(move)
    elif new.recalling and (old.paths == ("trigger",)) != (new.paths == ("trigger",)):
        (result.narrowed if new.paths == ("trigger",) else result.widened).append(move)
    if (capturing := new.admitted and after.capture) != (old.admitted and before.capture):
        (result.start_capturing if capturing else result.stop_capturing).append(move)
    if (shadow := new.shadow and not new.reason) != (old.shadow and not old.reason):
        (result.enter_shadow if shadow else result.leave_shadow).append(move)
