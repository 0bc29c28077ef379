"""How the server says no. Both APIs use the shape of OpenAI's errors."""

from typing import Annotated

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import AfterValidator
from starlette.exceptions import HTTPException

TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
CODES = {404: "not_found", 405: "method_not_allowed", 413: "request_too_large"}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}


class Refusal(HTTPException):
    def __init__(self, status: int, code: str, reason: str, param: str | None = None) -> None:
        """`code` is for programs, and `param` names the field at fault."""
        super().__init__(status, reason, HEADERS.get(status))
        self.code, self.param = code, param


def render(error: HTTPException) -> Response:
    status = error.status_code
    fields = {
        "message": error.detail,
        "type": TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error"),
        "param": getattr(error, "param", None),
        "code": getattr(error, "code", CODES.get(status)),
    }
    return JSONResponse({"error": fields}, status, error.headers)


def malformed(error: RequestValidationError) -> Refusal:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return Refusal(400, "invalid_json", f"Send a JSON object. This breaks off at character {first['loc'][-1] + 1}.")
    if len(first["loc"]) == 1:
        return Refusal(400, "invalid_json", "Send a JSON object, with the header Content-Type: application/json.")
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"][1:]).lstrip(".")
    return Refusal(400, "invalid_value", f"{param}: {first['msg'].removeprefix('Value error, ')}.", param)


def check_length(text: str, limit: int, what: str, param: str) -> None:
    if len(text) > limit:
        reason = f"{what} has {len(text):,} characters; the limit is {limit:,}."
        raise Refusal(400, "string_above_max_length", reason, param)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no tokenizer reads and no response can hold."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"Character {error.start + 1} is half of a surrogate pair") from None
    return text


Text = Annotated[str, AfterValidator(_encodable)]
