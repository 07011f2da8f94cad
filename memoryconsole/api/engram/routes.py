"""Engram's calls. Like Engram, a list with nothing in it is `null`, and an error is `{"error": ...}`."""

from collections.abc import Iterator
from contextlib import closing
from typing import IO, Annotated, Any, cast

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from ninja import NinjaAPI, Path, Query, Status
from ninja.errors import HttpError, ValidationError

from memoryconsole.api.bodies import JsonParser, JsonRenderer, describe
from memoryconsole.api.engram import shapes
from memoryconsole.api.keys import holder_of
from memoryconsole.api.schemas import RowId
from memoryconsole.models import Activity
from policies.batches import batches
from recall import capacity
from recall.engram import Holder, OtherAgent, changes, having, sessions, totals
from recall.engram.imports import KeyImport
from recall.engram.sessions import OBSERVATIONS, PROMPTS
from recall.models import Observation
from recall.search.results import Hit
from recall.transfer.importers import values
from recall.transfer.importers.records import Unreadable
from recall.turn import lookup

VERSION = "0.1.0"  # Of Engram's API.
MAX_LEARNINGS = 200
NOT_FOUND = "observation not found"
SAVED: Any = {200: Any, 201: Any}

Json = dict[str, Any]
MemoryId = Annotated[RowId, Path()]


class Request(HttpRequest):
    auth: Holder


def _holder(request: Any) -> Holder:
    return holder_of(request.resolver_match.kwargs["key"])


api = NinjaAPI(urls_namespace="engram", openapi_url=None, auth=_holder, parser=JsonParser(), renderer=JsonRenderer())


@api.exception_handler(HttpError)
def _refused(request: HttpRequest, problem: HttpError) -> HttpResponse:
    message = f"body: {problem.__cause__}" if isinstance(problem.__cause__, ValueError) else problem.message
    return JsonResponse({"error": message}, status=problem.status_code)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, problem: ValidationError) -> HttpResponse:
    return _refused(request, HttpError(400, describe(problem.errors)))


@api.exception_handler(OtherAgent)
def _other_agent(request: HttpRequest, problem: OtherAgent) -> HttpResponse:
    return _refused(request, HttpError(403, f"session_id: {problem}"))


@api.exception_handler(changes.NotStored)
def _not_stored(request: HttpRequest, problem: changes.NotStored) -> HttpResponse:
    return JsonResponse({"id": None, "status": "skipped", "reason": str(problem)})


@api.get("/health")
def health(request: Request) -> Json:
    return {"service": "engram", "status": "ok", "version": VERSION}


@api.post("/sessions", response=SAVED)
def start_session(request: Request, body: shapes.SessionIn) -> Status:
    sessions.start(request.auth, body.id, project=body.project, directory=body.directory)
    return Status(201, {"id": body.id, "status": "created"})


@api.post("/sessions/{path:session_id}/end")
def end_session(request: Request, session_id: Path[shapes.RequiredName], body: shapes.EndIn | None = None) -> Json:
    sessions.end(request.auth, session_id, body.summary if body else "")
    return {"id": session_id, "status": "completed"}


@api.get("/sessions/recent")
def recent_sessions(request: Request, only: Query[shapes.Filters]) -> list[Json] | None:
    return list(map(shapes.listed, sessions.recent(request.auth, project=only.project, limit=only.at_most(5)))) or None


@api.post("/observations", response=SAVED)
def save(request: Request, body: shapes.ObservationIn) -> Status:
    return Status(201, {"id": changes.save(request.auth, **body.model_dump()).memory.pk, "status": "saved"})


@api.post("/observations/passive")
def save_learnings(request: Request, body: shapes.PromptIn) -> Json:
    if len(items := changes.learnings(body.content)) > MAX_LEARNINGS:
        raise HttpError(400, f"content: holds more than {MAX_LEARNINGS} learnings")
    common: Json = {"session_id": body.session_id, "type": "passive", "project": body.project}
    saves = [changes.save(request.auth, title=sessions.shortened(item, 60), content=item, **common) for item in items]
    repeats = sum(each.repeat for each in saves)
    return {"extracted": len(items), "saved": len(items) - repeats, "duplicates": repeats}


@api.get("/observations/recent")
def recent(request: Request, only: Query[shapes.Filters]) -> list[Json] | None:
    memories = lookup.recent(request.auth.caller, OBSERVATIONS & _having(only), limit=only.at_most(20))
    return list(map(shapes.observation, memories)) or None


@api.get("/observations/{id}")
def get(request: Request, id: MemoryId) -> Json:
    if not (memory := lookup.fetch(request.auth.caller, id)):
        raise HttpError(404, NOT_FOUND)
    return shapes.observation(memory)


@api.patch("/observations/{id}")
def update(request: Request, id: MemoryId, body: shapes.ChangesIn) -> Json:
    if not (fields := body.model_dump(exclude_none=True)):
        raise HttpError(400, "at least one field is required")
    if not (memory := changes.update(request.auth, id, **fields)):
        raise HttpError(404, NOT_FOUND)
    shown = lookup.fetch(request.auth.caller, memory.pk)
    return shapes.observation(shown) if shown else {"id": id, "status": "saved"}


@api.delete("/observations/{id}")
def delete(request: Request, id: MemoryId, hard: bool = False) -> Json:
    if not (changes.erase if hard else changes.hide)(request.auth, id):
        raise HttpError(404, NOT_FOUND)
    return {"id": id, "status": "deleted", "hard_delete": hard}


@api.get("/search")
def search(request: Request, only: Query[shapes.Search]) -> list[Json] | None:
    return list(map(shapes.found, _search(request, only, _having(only)))) or None


@api.get("/timeline")
def timeline(request: Request, observation_id: RowId, before: shapes.Count = 5, after: shapes.Count = 5) -> Json:
    line = lookup.timeline(request.auth.caller, observation_id, before=min(before, 200), after=min(after, 200))
    if line is None:
        raise HttpError(404, NOT_FOUND)
    return {
        "focus": shapes.observation(line.focus),
        "before": [shapes.observation(each) | {"is_focus": False} for each in line.before],
        "after": [shapes.observation(each) | {"is_focus": False} for each in line.after],
        "session_info": line.focus.session and shapes.session(line.focus.session),
        "total_in_range": line.total,
    }


@api.post("/prompts", response=SAVED)
def save_prompt(request: Request, body: shapes.PromptIn) -> Status:
    saved = changes.save(request.auth, type="prompt", title="", **body.model_dump())
    return Status(201, {"id": saved.memory.pk, "status": "saved"})


@api.get("/prompts/recent")
def recent_prompts(request: Request, only: Query[shapes.Filters]) -> list[Json] | None:
    memories = lookup.recent(request.auth.caller, PROMPTS & _having(only), limit=only.at_most(20))
    return list(map(shapes.prompt, memories)) or None


@api.get("/prompts/search")
def search_prompts(request: Request, only: Query[shapes.Search]) -> list[Json] | None:
    return [shapes.prompt(hit.observation) for hit in _search(request, only, PROMPTS & _having(only))] or None


@api.get("/context")
def context(request: Request, only: Query[shapes.Filters]) -> Json:
    return {"context": sessions.digest(request.auth, project=only.project, scope=only.scope)}


@api.get("/stats")
def stats(request: Request) -> Json:
    return totals.of(request.auth)._asdict()


@api.post("/projects/migrate")
def migrate(request: Request, body: shapes.MigrationIn) -> Json:
    moved = sessions.rename_project(request.auth, body.old_project, body.new_project)
    return {"status": "migrated", **body.model_dump(), "observations": moved}


@api.get("/export")
def export(request: Request) -> Json:
    scope = request.auth.caller.scope
    memories = (scope.observations() | scope.observations(muted=True).filter(changes.HIDDEN)).order_by("at", "pk")
    Activity.log(f"key {request.auth.name}"[:200], "Exported in Engram's format", agent=request.auth.agent)
    with capacity.waiting():
        return {
            "version": VERSION,
            "exported_at": shapes.stamp(timezone.now()),
            "sessions": list(map(shapes.listed, reversed(sessions.recent(request.auth)))),
            "observations": list(map(shapes.observation, _read(request, memories.filter(OBSERVATIONS)))),
            "prompts": list(map(shapes.prompt, _read(request, memories.filter(PROMPTS, muted=False)))),
        }


@api.post("/import")
def bring_in(request: Request) -> Json:
    with closing(request):  # Or the body would stay in memory until the collector finds the reader's cycles.
        return _imported(request)


def _imported(request: Request) -> Json:
    try:
        export = values.document(cast(IO[bytes], request))  # `body` has the API's lower limit.
    except Unreadable as error:
        raise HttpError(400, f"body: {error}") from None
    if not (isinstance(export, dict) and export.keys() & {"sessions", "observations", "prompts"}):
        raise HttpError(400, "body: not an Engram export, which has sessions, observations and prompts")
    job = KeyImport(request.auth)
    with capacity.waiting():  # It may take minutes, and must not keep a turn's place.
        counts, report = job.bring_in(export), job.report
    Activity.log(f"key {request.auth.name}"[:200], "Imported", agent=request.auth.agent, detail=report.summary)
    problems = [f"{place or 'body'}: {cause}" for place, cause in report.problems]
    return counts | {"repeats": report.repeats, "left_out": report.left_out.total(), "problems": problems}


@api.api_operation(["GET", "POST", "PUT", "PATCH", "DELETE"], "/{path:rest}")
def unknown(request: Request, rest: str) -> Json:
    raise HttpError(404, "path: Engram's API has no such call")


def _read(request: Request, memories: QuerySet[Observation]) -> Iterator[Observation]:
    for ids in batches(list(memories.values_list("pk", flat=True)), 500):
        yield from lookup.note_read(request.auth.caller, memories.filter(pk__in=ids))


def _having(only: shapes.Filters) -> Q:
    return having(type=only.type, project=only.project, scope=only.scope)


def _search(request: Request, only: shapes.Search, among: Q) -> list[Hit]:
    return lookup.find_among(request.auth.caller, only.q, among, limit=only.at_most(10))
