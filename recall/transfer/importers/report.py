"""What an import did, or would do."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from recall.transfer.importers.records import LeftOut

MAX_LISTED = 100


@dataclass
class Counts:
    messages: int = 0
    notes: int = 0
    repeats: int = 0
    updated: int = 0
    moved: int = 0

    @property
    def summary(self) -> str:
        others = [f"{count:,} {what}" for count, what in ((self.updated, "updated"), (self.moved, "moved")) if count]
        rest = ", ".join([*others, f"{self.repeats:,} already stored"])
        return f"{counted(self.messages, 'message')} and {counted(self.notes, 'note')}; {rest}"


@dataclass
class Report(Counts):
    formats: dict[str, str] = field(default_factory=dict)  # By file name.
    agents: defaultdict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    settings: int = 0  # An export's lines that are no memories.
    without_person: int = 0
    undated: int = 0
    postdated: int = 0
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    bad: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)  # The first places and causes.
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # What should make the operator think again.

    def add(self, agent: str, what: str) -> None:
        for counts in (self, self.agents[agent]):
            setattr(counts, what, getattr(counts, what) + 1)

    def problem(self, place: str, cause: str, *, whole_file: bool = False) -> None:
        self.bad += 1
        if whole_file or len(self.problems) < MAX_LISTED:
            self.problems.append((place, cause))

    def notice(self, text: str) -> None:
        if len(self.notices) < MAX_LISTED and text not in self.notices:
            self.notices.append(text)

    @property
    def remarks(self) -> list[str]:
        """Plain sentences on all but the new memories, the repeats and the bad records."""
        reasons = ", ".join(f"{count:,} {reason.value}" for reason, count in self.left_out.most_common())
        sentences = [
            (self.left_out.total(), f"Left out: {reasons}."),
            (self.settings, f"Policies, person links, pauses, erasure requests and marks: {self.settings:,}."),
            (self.updated, f"{counted(self.updated, 'note')} updated. The earlier text is kept as a revision."),
            (
                self.moved,
                f"{counted(self.moved, 'memory', 'memories')} moved to the person or chat now given.",
            ),
            (
                self.without_person,
                f"{counted(self.without_person, 'message')} with no person. Other sessions recall these only if the "
                "agent has one owner. To give them a person, import again with --person.",
            ),
            (self.undated, f"{counted(self.undated, 'message')} with no time, dated at the time of the import."),
            (self.postdated, f"Dated in the future, and so at the time of the import: {self.postdated:,}."),
        ]
        return [sentence for count, sentence in sentences if count] + self.notices


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
