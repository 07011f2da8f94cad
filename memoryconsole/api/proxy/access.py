"""Whose call it is, and where it goes. A key that was just in use keeps working while the database is away."""

import time
from typing import NamedTuple

from ninja.errors import HttpError

from memoryconsole.api import keys
from memoryconsole.models import ApiKey, digest_of
from memoryconsole.serving import limits, outages, workers
from recall import llm
from recall.capacity import Overloaded, hurried

GRACE_SECONDS = 3600
NO_MODEL = "model: the console has no model server yet. Set one on its Model page, or in MEMORYCONSOLE_MODEL_URL"


class Access(NamedTuple):
    key: ApiKey
    endpoint: llm.Endpoint | None
    checked_at: float
    has_memory: bool = True

    def model_server(self) -> llm.Endpoint:
        if not self.endpoint:
            raise HttpError(503, NO_MODEL)
        return self.endpoint


_last: dict[str, Access] = {}


async def check(authorization: bytes) -> Access:
    """Raises HttpError."""
    scheme, _, token = authorization.decode("latin-1").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    digest = digest_of(token)
    try:
        _last[digest] = access = await workers.run(_look_up, token)
    except (HttpError, Overloaded) as refusal:
        problem = refusal if isinstance(refusal, HttpError) else HttpError(503, limits.OVERLOADED)
        if problem.status_code != 503:
            _last.pop(digest, None)
        if not (known := _last.get(digest)) or time.monotonic() - known.checked_at > GRACE_SECONDS:
            raise problem from None
        return known._replace(has_memory=False)
    return access


@hurried()
def _look_up(token: str) -> Access:
    try:
        key, endpoint = keys.accept(token), llm.configured()
    except Exception as error:
        if cause := outages.handle(error):
            raise HttpError(503, cause) from None
        raise
    if not key:
        raise HttpError(401, "Authorization: send a valid key as 'Bearer KEY'")
    if key.role != ApiKey.Role.PROXY:
        raise HttpError(403, "key: make one with `memoryconsole key create NAME --role proxy --agent AGENT`")
    return Access(key, endpoint, time.monotonic())
