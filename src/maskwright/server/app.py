"""The routes."""

import time
from typing import Final

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse

import maskwright
from maskwright.runtime.llm import LLM
from maskwright.server.api.bodies import read_body
from maskwright.server.api.chat import ChatWriter
from maskwright.server.api.chat_fields import ChatBody
from maskwright.server.api.completions import CompletionBody, CompletionWriter
from maskwright.server.api.fields import Fields
from maskwright.server.api.response_fields import ResponseBody
from maskwright.server.api.responses import ResponseWriter
from maskwright.server.api.writer import Json
from maskwright.server.errors import ApiError, ErrorBody, server_fault
from maskwright.server.gate import Gate, too_large
from maskwright.server.playground.routes import add_playground
from maskwright.server.reply import Reply, error_response, json_response
from maskwright.server.service import Job, Service, shutting_down
from maskwright.server.settings import ServerSettings

_SCHEMA_ADDRESS: Final = "#/components/schemas/{model}"


def create_app(llm: LLM, settings: ServerSettings) -> FastAPI:
    app = FastAPI(
        title="maskwright",
        version=maskwright.__version__,
        docs_url=None,  # the two pages of API docs would load their scripts from other hosts
        redoc_url=None,
        responses={status: {"model": ErrorBody} for status in ("4XX", "5XX")},
    )
    service = app.state.service = Service(llm, settings)
    # Inside the gate, and so left with chunked bodies: to a declared length it would answer in plain text.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.max_body_bytes)
    app.add_middleware(Gate, settings=settings)
    _add_generation_routes(app, service)
    _add_status_routes(app, service)
    add_playground(app, service)
    _add_error_handlers(app, service, settings)
    _document_bodies(app)
    return app


def _add_generation_routes(app: FastAPI, service: Service) -> None:
    name, chat, llm = service.model_names[0], service.chat, service.llm

    @app.post("/v1/chat/completions", openapi_extra=_taking(ChatBody))
    async def create_chat_completion(request: Request) -> Response:
        body = await read_body(request, ChatBody)
        return Reply(service, Job(body, body.stream, body.n, lambda: ChatWriter(body, chat, name)))

    @app.post("/v1/completions", openapi_extra=_taking(CompletionBody))
    async def create_completion(request: Request) -> Response:
        body = await read_body(request, CompletionBody)
        sequences = body.n * len(body.prompts)
        return Reply(service, Job(body, body.stream, sequences, lambda: CompletionWriter(body, llm, name)))

    @app.post("/v1/responses", openapi_extra=_taking(ResponseBody))
    async def create_response(request: Request) -> Response:
        body = await read_body(request, ResponseBody)
        return Reply(service, Job(body, body.stream, 1, lambda: ResponseWriter(body, chat, name)))


def _taking(kind: type[Fields]) -> Json:
    schema = {"$ref": _SCHEMA_ADDRESS.format(model=kind.__name__)}
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        "responses": {"200": {"content": {"text/event-stream": {}}}},
    }


def _document_bodies(app: FastAPI) -> None:
    kinds = (ChatBody, CompletionBody, ResponseBody)
    _, schemas = models_json_schema([(kind, "validation") for kind in kinds], ref_template=_SCHEMA_ADDRESS)
    app.openapi()["components"]["schemas"] |= schemas["$defs"]  # FastAPI keeps the document that it has built


def _add_status_routes(app: FastAPI, service: Service) -> None:
    created = int(time.time())

    def describe(name: str) -> Json:
        details = {"owned_by": "maskwright", "max_model_len": service.llm.max_model_len}
        return {"id": name, "object": "model", "created": created} | details

    @app.get("/v1/models")
    async def list_models() -> Response:
        return json_response({"object": "list", "data": [describe(name) for name in service.model_names]})

    @app.get("/v1/models/{name:path}")
    async def retrieve_model(name: str) -> Response:
        service.check_model(name)
        return json_response(describe(name or service.model_names[0]))

    @app.get("/health")
    async def check_health() -> Response:
        if not service.llm.is_alive:
            raise shutting_down()
        return json_response({"status": "ok"})

    @app.get("/metrics", response_class=PlainTextResponse)
    async def read_metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_error_handlers(app: FastAPI, service: Service, settings: ServerSettings) -> None:
    @app.exception_handler(ApiError)
    async def report(request: Request, error: ApiError) -> Response:
        service.metrics.requests.labels(request.scope["route"].path, error.status).inc()
        return error_response(error)

    @app.exception_handler(Exception)
    async def report_fault(request: Request, error: Exception) -> Response:
        return error_response(server_fault(error))  # Starlette raises it again, for the log

    @app.exception_handler(ClientDisconnect)
    async def forget(request: Request, error: ClientDisconnect) -> Response:
        return error_response(ApiError("the body ended early"))

    @app.exception_handler(HTTPException)
    async def report_bad_http(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.scope['path']}"
        refusal = too_large(settings) if error.status_code == 413 else ApiError(message, status=error.status_code)
        response = error_response(refusal)
        response.headers.update(error.headers or {})
        return response
