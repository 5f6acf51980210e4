"""A gRPC status, in HTTP's words."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeAlias

from grpc import StatusCode

from tokenwell_server.rpc.status import Status

Describe: TypeAlias = Callable[[Status], dict[str, Any]]
"""Gives the JSON of a failure."""

_CODES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
    StatusCode.ALREADY_EXISTS: HTTPStatus.CONFLICT,
    StatusCode.ABORTED: HTTPStatus.CONFLICT,
    StatusCode.FAILED_PRECONDITION: HTTPStatus.PRECONDITION_FAILED,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}


def http_status(status: Status) -> HTTPStatus:
    if status.detail and status.detail.overloaded:
        return HTTPStatus.TOO_MANY_REQUESTS
    return _CODES.get(status.code, HTTPStatus.INTERNAL_SERVER_ERROR)


def describe(status: Status) -> dict[str, Any]:
    error = {
        "code": http_status(status),
        "status": status.code.name,
        "message": status.details,
        "request_id": status.request_id,
    }
    if detail := status.detail:
        error |= {field.name: value for field, value in detail.ListFields()}
        if detail.field:
            error["index"] = detail.index
    return {"error": error}
