"""Who may call the API."""

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from memoryconsole.models import ApiKey
from memoryconsole.serving import limits
from recall.engram import Holder


class KeyedRequest(HttpRequest):
    auth: ApiKey


def accept(token: str) -> ApiKey | None:
    """The live key with this secret. Each has a rate of its own, and all wrong ones share one."""
    key = ApiKey.accept(token)
    if limits.rate.exceeded_by(key and key.pk):
        raise HttpError(429, limits.too_often())
    return key


class GatewayKey(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        key = accept(token)
        if key and key.role == ApiKey.Role.PROXY:
            raise HttpError(403, "Authorization: a proxy key works only under /v1/")
        return key


class AdminKey(GatewayKey):
    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        key = super().authenticate(request, token)
        if key and key.role != ApiKey.Role.ADMIN:
            raise HttpError(403, "Authorization: this call needs an admin key")
        return key


def check_agent(request: KeyedRequest, agent: str) -> None:
    if request.auth.agent not in ("", agent):
        raise HttpError(403, f"agent: this key is for agent {request.auth.agent!r} only")


def holder_of(token: str) -> Holder:
    """Who is behind an Engram or MCP call, which names no agent and no chat."""
    if not (key := accept(token)):
        raise HttpError(401, "key: not a valid key")
    if not key.can_be_tied:
        raise HttpError(403, "key: make one with `memoryconsole key create NAME --role gateway --agent AGENT`")
    return Holder(key.agent, key.pk, key.name)
