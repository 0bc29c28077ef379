"""The server's application: the page and both APIs, in front of one queue."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse

from parlai_kg.serve.access import Access
from parlai_kg.serve.batching import Batcher
from parlai_kg.serve.model import Served
from parlai_kg.serve.openai_api import openai_api
from parlai_kg.serve.refusals import malformed, render
from parlai_kg.serve.visitors import visitors_api
from parlai_kg.web.serving import Policy, new_app

STATIC = Path(__file__).parent / "static"


def chat_app(served: Served, batcher: Batcher, access: Access) -> FastAPI:
    app = new_app(STATIC, Policy(access.admit, render, batcher.limits.max_body_bytes))
    app.include_router(visitors_api(served, batcher, batcher.limits))
    app.include_router(openai_api(served, batcher, batcher.limits))

    @app.exception_handler(RequestValidationError)
    async def refuse(request: Request, error: RequestValidationError) -> Response:
        return render(malformed(error))

    @app.api_route("/", methods=["GET", "HEAD"])
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    return app
