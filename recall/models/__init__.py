from recall.models.endpoints import SavedEndpoint
from recall.models.erasures import ErasureMark
from recall.models.memories import MESSAGE_TYPES, SHARED, Observation, Revision, Session
from recall.models.turns import Lane, Outcome, Recalled, Turn

__all__ = [
    "MESSAGE_TYPES",
    "SHARED",
    "ErasureMark",
    "Lane",
    "Observation",
    "Outcome",
    "Recalled",
    "Revision",
    "SavedEndpoint",
    "Session",
    "Turn",
]
