"""The web application: the API, its schema, and the one page that shows every screen."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from starlette.exceptions import HTTPException

from detectors.core.errors import NotFound, OutvoteError
from outvote.console.api import answers, health, problems, series  # noqa: F401 - each adds its routes
from outvote.console.api.routing import SCHEMAS, Refusal, json_response, router
from outvote.console.guard import PROBE, Guard
from outvote.console.state.deployment import Deployment, Unavailable
from training.report.bundle import asset, script_of, style_of

SCREENS = ("/", "/problems", "/problems/{id}", "/series", "/answers", "/health", "/docs")
SCRIPTS = (
    *("client.js", "forms.js", "explanation.js"),
    *("problems.js", "problem.js", "series.js", "answers.js", "health.js", "reference.js", "main.js"),
)
TAGS = ("problems", "series", "answers", "health")
DESCRIPTION = "The problems, series, mutes, feedback and health of one deployment. Times are in UTC."


def create_app(deployment: Deployment) -> Guard:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.deployment = deployment
    app.include_router(router)
    page, schema = asset(__package__, "console.html"), _schema(app)
    files = {
        **dict.fromkeys(SCREENS, (page, "text/html")),
        "/console.js": (script_of(__package__, *(f"scripts/{name}" for name in SCRIPTS)), "text/javascript"),
        "/console.css": (style_of(__package__, "console.css"), "text/css"),
        "/icon.svg": (asset(__package__, "icon.svg"), "image/svg+xml"),
        "/openapi.json": (bytes(json_response(schema).body).decode(), "application/json"),
        PROBE: ("ok\n", "text/plain"),
    }
    for path, (content, kind) in files.items():
        _add_file(app, path, content, kind)
    for error in OutvoteError, RequestValidationError, HTTPException:
        app.add_exception_handler(error, _refuse)
    return Guard(app, deployment.settings)


def _add_file(app: FastAPI, path: str, content: str, kind: str) -> None:
    async def serve(_: Request) -> Response:
        return Response(content, media_type=kind)

    app.add_route(path, serve)


def _schema(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(title="Outvote", version=version("outvote"), description=DESCRIPTION, routes=app.routes)
    schema["components"]["schemas"] |= SCHEMAS
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return schema | {"tags": [{"name": name} for name in TAGS], "security": [{}, {"token": []}]}


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            causes = (f"{'.'.join(map(str, each['loc'][1:])) or 'body'}: {each['msg']}" for each in error.errors()[:5])
            status, cause = 422, "; ".join(causes)
        case HTTPException():
            status, cause = error.status_code, f"{error.detail}: {request.method} {request.scope['path']}"
        case NotFound():
            status, cause = 404, str(error)
        case _:
            status, cause = 503 if isinstance(error, Unavailable) else 400, str(error)
    response = json_response(Refusal(cause[:2000].encode(errors="replace").decode()), status)
    response.headers.update(getattr(error, "headers", None) or {})
    return response
