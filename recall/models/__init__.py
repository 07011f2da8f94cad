from recall.models.aliases import Alias
from recall.models.details import Candidate, Detail
from recall.models.endpoints import SavedEndpoint
from recall.models.erasures import Erasure, ErasureMark, Requested
from recall.models.memories import MESSAGE_TYPES, NOTES, SHARED, Observation, Revision, Session
from recall.models.passages import Passage
from recall.models.reviews import Correction, Review
from recall.models.tallies import Tally
from recall.models.turns import INJECTED, Lane, Outcome, Read, Recalled, Turn

__all__ = [
    "INJECTED",
    "MESSAGE_TYPES",
    "NOTES",
    "SHARED",
    "Alias",
    "Candidate",
    "Correction",
    "Detail",
    "Erasure",
    "ErasureMark",
    "Lane",
    "Observation",
    "Outcome",
    "Passage",
    "Read",
    "Recalled",
    "Requested",
    "Review",
    "Revision",
    "SavedEndpoint",
    "Session",
    "Tally",
    "Turn",
]
