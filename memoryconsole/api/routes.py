"""The native API, with one shape for every error."""

import pydantic
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from memoryconsole.api import admin, erasures, gateway, links, rollout
from memoryconsole.api.bodies import JsonParser, JsonRenderer, describe
from memoryconsole.serving import outages
from recall.search import backlog, embedding

api = NinjaAPI(title="Memory Console", version="1", docs_url=None, parser=JsonParser(), renderer=JsonRenderer())
api.add_router("", gateway.router)
api.add_router("", admin.router)
api.add_router("", erasures.router)
api.add_router("", links.router)
api.add_router("", rollout.router)


def error(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status)


@api.exception_handler(ValidationError)
def _invalid_request(request: HttpRequest, problem: ValidationError) -> HttpResponse:
    return error(422, describe(problem.errors))


@api.exception_handler(pydantic.ValidationError)
def _invalid_policy(request: HttpRequest, problem: pydantic.ValidationError) -> HttpResponse:
    return error(422, describe(problem.errors()))


@api.exception_handler(AuthenticationError)
def _no_key(request: HttpRequest, problem: AuthenticationError) -> HttpResponse:
    return error(401, "Authorization: send a valid key as 'Bearer KEY'")


@api.exception_handler(HttpError)
def _refused(request: HttpRequest, problem: HttpError) -> HttpResponse:
    if problem.status_code == 400 and isinstance(problem.__cause__, ValueError):
        return error(422, f"body: {problem.__cause__}")
    return error(problem.status_code, problem.message)


def health(request: HttpRequest) -> HttpResponse:
    if outages.damaged():
        return error(503, outages.DAMAGED)
    return JsonResponse({"status": "ok", "semantic": embedding.status(), "pending_embeddings": backlog.pending()})
