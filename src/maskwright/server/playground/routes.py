"""The playground's routes. They are the page's own, and stay out of the OpenAPI document."""

from fastapi import FastAPI, Request, Response

from maskwright.server.api.bodies import read_body
from maskwright.server.playground.check import CheckBody, CheckWriter
from maskwright.server.playground.files import PAGE_FILES, page_file
from maskwright.server.playground.generate import TracedBody, TraceWriter
from maskwright.server.reply import Reply
from maskwright.server.service import Job, Service


def add_playground(app: FastAPI, service: Service) -> None:
    name = service.model_names[0]

    def read_file(request: Request) -> Response:
        return page_file(request.scope["route"].path)

    for path in PAGE_FILES:
        app.add_api_route(path, read_file, methods=["GET", "HEAD"], include_in_schema=False)

    @app.post("/playground/generate", include_in_schema=False)
    async def generate(request: Request) -> Response:
        body = await read_body(request, TracedBody)
        return Reply(service, Job(body, True, body.n, lambda: TraceWriter(body, service.chat, name)))

    @app.post("/playground/check", include_in_schema=False)
    async def check(request: Request) -> Response:
        body = await read_body(request, CheckBody)
        return Reply(service, Job(body, False, 1, lambda: CheckWriter(body, service.llm.compiler, name)))
