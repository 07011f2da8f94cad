"""The native API, with one shape for every error."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson
import pydantic
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import BaseRenderer

from memoryconsole.api import admin, erasures, gateway, rollout
from recall.search import backlog, embedding
from recall.transfer.importers import values

TOO_LARGE = f"body: larger than the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MB"


class JsonParser(Parser):
    """It takes half of an emoji too, which is what a JavaScript client sends when it cuts a text."""

    def parse_body(self, request: HttpRequest) -> Any:
        return values.parse(request.body)


class JsonRenderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_UTC_Z)


api = NinjaAPI(title="Memory Console", version="1", docs_url=None, parser=JsonParser(), renderer=JsonRenderer())
api.add_router("", gateway.router)
api.add_router("", admin.router)
api.add_router("", erasures.router)
api.add_router("", rollout.router)


def error(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status)


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Each field with its cause. The rejected value is left out, since it may be private."""
    lines = []
    for each in list(errors)[:10]:
        place = each["loc"][2:] if each["loc"][:1] == ("body",) else each["loc"]
        lines.append(f"{'.'.join(map(str, place)) or 'body'}: {each['msg'].removeprefix('Value error, ')}")
    return "; ".join(lines)


@api.exception_handler(ValidationError)
def _invalid_request(request: HttpRequest, problem: ValidationError) -> HttpResponse:
    return error(422, describe(problem.errors))


@api.exception_handler(pydantic.ValidationError)
def _invalid_policy(request: HttpRequest, problem: pydantic.ValidationError) -> HttpResponse:
    return error(422, describe(problem.errors()))


@api.exception_handler(AuthenticationError)
def _no_key(request: HttpRequest, problem: AuthenticationError) -> HttpResponse:
    return error(401, "Authorization: send a valid key as 'Bearer KEY'")


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, problem: RequestDataTooBig) -> HttpResponse:
    return error(413, TOO_LARGE)


@api.exception_handler(HttpError)
def _refused(request: HttpRequest, problem: HttpError) -> HttpResponse:
    if problem.status_code == 400 and isinstance(problem.__cause__, ValueError):
        return error(422, f"body: {problem.__cause__}")
    return error(problem.status_code, problem.message)


def health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok", "semantic": embedding.status(), "pending_embeddings": backlog.pending()})
