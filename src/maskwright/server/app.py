"""The routes."""

import time

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

import maskwright
from maskwright.runtime.llm import LLM
from maskwright.server.api.chat import ChatWriter
from maskwright.server.api.chat_fields import ChatBody
from maskwright.server.api.completions import CompletionBody, CompletionWriter
from maskwright.server.api.response_fields import ResponseBody
from maskwright.server.api.responses import ResponseWriter
from maskwright.server.api.validation import validation_refusal
from maskwright.server.api.writer import Json
from maskwright.server.errors import ApiError
from maskwright.server.gate import Gate, too_large
from maskwright.server.reply import Reply, error_response, json_response
from maskwright.server.service import Job, Service, shutting_down
from maskwright.server.settings import ServerSettings


def create_app(llm: LLM, settings: ServerSettings) -> FastAPI:
    app = FastAPI(
        title="maskwright",
        version=maskwright.__version__,
        docs_url=None,  # the two pages of API docs would load their scripts from other hosts
        redoc_url=None,
        max_body_size=settings.max_body_bytes,  # the gate answers for a declared length, and this for a chunked body
    )
    service = app.state.service = Service(llm, settings)
    app.add_middleware(Gate, settings=settings)
    _add_generation_routes(app, service)
    _add_status_routes(app, service)
    _add_error_handlers(app, service, settings)
    return app


def _add_generation_routes(app: FastAPI, service: Service) -> None:
    name, chat, llm = service.model_names[0], service.chat, service.llm

    @app.post("/v1/chat/completions")
    async def create_chat_completion(body: ChatBody) -> Response:
        return Reply(service, Job(body.model, body.stream, body.n, lambda: ChatWriter(body, chat, name)))

    @app.post("/v1/completions")
    async def create_completion(body: CompletionBody) -> Response:
        sequences = body.n * len(body.prompts)
        return Reply(service, Job(body.model, body.stream, sequences, lambda: CompletionWriter(body, llm, name)))

    @app.post("/v1/responses")
    async def create_response(body: ResponseBody) -> Response:
        return Reply(service, Job(body.model, body.stream, 1, lambda: ResponseWriter(body, chat, name)))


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

    @app.get("/metrics")
    async def read_metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_error_handlers(app: FastAPI, service: Service, settings: ServerSettings) -> None:
    @app.exception_handler(ApiError)
    async def report(request: Request, error: ApiError) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def report_bad_body(request: Request, error: RequestValidationError) -> Response:
        service.metrics.requests.labels(request.scope["path"], 400).inc()
        return error_response(validation_refusal(error.errors(), error.body))

    @app.exception_handler(HTTPException)
    async def report_bad_http(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.scope['path']}"
        refusal = too_large(settings) if error.status_code == 413 else ApiError(message, status=error.status_code)
        response = error_response(refusal)
        response.headers.update(error.headers or {})
        return response
