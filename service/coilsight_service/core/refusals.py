"""Why a frame got no verdict, and how each protocol says so."""

from enum import Enum
from http import HTTPStatus

from grpc import StatusCode

from coilsight.errors import InputError, TooLargeError


class Reason(Enum):
    """Two reasons may share their statuses, so each has a value of its own."""

    BAD_INPUT = HTTPStatus.BAD_REQUEST, StatusCode.INVALID_ARGUMENT
    UNAUTHENTICATED = HTTPStatus.UNAUTHORIZED, StatusCode.UNAUTHENTICATED
    FOREIGN_ORIGIN = HTTPStatus.FORBIDDEN, StatusCode.PERMISSION_DENIED
    NOT_ALLOWED = HTTPStatus.FORBIDDEN, StatusCode.PERMISSION_DENIED  # noqa: PIE796
    UNKNOWN_RECIPE = HTTPStatus.NOT_FOUND, StatusCode.NOT_FOUND
    SLOW_UPLOAD = HTTPStatus.REQUEST_TIMEOUT, StatusCode.DEADLINE_EXCEEDED
    TOO_LARGE = HTTPStatus.REQUEST_ENTITY_TOO_LARGE, StatusCode.INVALID_ARGUMENT
    FAILED = HTTPStatus.INTERNAL_SERVER_ERROR, StatusCode.INTERNAL
    OVERLOADED = HTTPStatus.SERVICE_UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED
    NOT_READY = HTTPStatus.SERVICE_UNAVAILABLE, StatusCode.UNAVAILABLE
    DEADLINE = HTTPStatus.GATEWAY_TIMEOUT, StatusCode.DEADLINE_EXCEEDED
    WITHDRAWN = HTTPStatus.REQUEST_TIMEOUT, StatusCode.CANCELLED

    http: HTTPStatus
    grpc: StatusCode

    def __new__(cls, http: HTTPStatus, grpc: StatusCode) -> "Reason":
        reason = object.__new__(cls)
        reason._value_, reason.http, reason.grpc = len(cls.__members__), http, grpc
        return reason

    @property
    def label(self) -> str:
        return self.name.lower()


class Refusal(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.reported = False  # to the sinks

    def bare(self) -> "Refusal":
        """The same, without the tracebacks that it has gathered."""
        bare = Refusal(self.reason, str(self))
        bare.reported = self.reported
        return bare

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, InputError):
            return cls(Reason.TOO_LARGE if isinstance(error, TooLargeError) else Reason.BAD_INPUT, str(error))
        return cls(Reason.FAILED, f"inspection failed with {type(error).__name__}: see the server's log")
