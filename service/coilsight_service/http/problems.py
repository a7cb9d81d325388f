"""HTTP errors, as RFC 9457 problem details."""

from http import HTTPStatus

from fastapi.responses import JSONResponse

from coilsight_service.core.refusals import Refusal

MEDIA_TYPE = "application/problem+json"
HEADERS = {
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
}
SCHEMA = {
    "type": "object",
    "required": ["title", "status", "detail"],
    "properties": {
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string", "description": "The cause and the mend."},
        "reason": {"type": "string", "description": "As in coilsight_rejections_total."},
    },
}


def problem(status: HTTPStatus, detail: str, **members: str) -> JSONResponse:
    body = {"type": "about:blank", "title": status.phrase, "status": status.value, "detail": detail, **members}
    return JSONResponse(body, status, HEADERS.get(status), MEDIA_TYPE)


def refused(refusal: Refusal) -> JSONResponse:
    return problem(refusal.reason.http, str(refusal), reason=refusal.reason.label)
