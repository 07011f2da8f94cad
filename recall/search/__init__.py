"""Finding memories: a back end supplies candidates, and one ranker orders them."""

from datetime import datetime
from zoneinfo import ZoneInfo

from recall.scope import Scope
from recall.search.results import Ranking


def search(scope: Scope, query: str, *, at: datetime, zone: ZoneInfo, limit: int = 10, deep: bool = False) -> Ranking:
    return Ranking()
