"""Who may call the API."""

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from memoryconsole.models import ApiKey


class KeyedRequest(HttpRequest):
    auth: ApiKey


class GatewayKey(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        return ApiKey.accept(token)


class AdminKey(GatewayKey):
    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        key = super().authenticate(request, token)
        if key and key.role != ApiKey.Role.ADMIN:
            raise HttpError(403, "Authorization: this call needs an admin key")
        return key


def check_agent(request: KeyedRequest, agent: str) -> None:
    if request.auth.agent not in ("", agent):
        raise HttpError(403, f"agent: this key is for agent {request.auth.agent!r} only")
