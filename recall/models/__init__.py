from recall.models.endpoints import SavedEndpoint
from recall.models.erasures import Erasure, ErasureMark
from recall.models.memories import MESSAGE_TYPES, NOTES, SHARED, Observation, Revision, Session
from recall.models.passages import Passage
from recall.models.reviews import Correction, Review
from recall.models.tallies import Tally
from recall.models.turns import Lane, Outcome, Recalled, Turn

__all__ = [
    "MESSAGE_TYPES",
    "NOTES",
    "SHARED",
    "Correction",
    "Erasure",
    "ErasureMark",
    "Lane",
    "Observation",
    "Outcome",
    "Passage",
    "Recalled",
    "Review",
    "Revision",
    "SavedEndpoint",
    "Session",
    "Tally",
    "Turn",
]
