"""What a call can be refused with."""

from collections.abc import Sequence
from http import HTTPStatus

from msgspec import Struct

from filterd.core.errors import FilterdError
from filterd.core.limits import quote


class Fault(Struct, omit_defaults=True):
    """What is wrong with one key. `position` counts a rule's characters from 1."""

    key: str
    reason: str
    position: int | None = None


class Problem(FilterdError):
    def __init__(self, status: HTTPStatus, message: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.status, self.faults = status, list(faults)


def invalid(*faults: Fault) -> Problem:
    message = "; ".join(f"{fault.key}: {fault.reason}" if fault.key else fault.reason for fault in faults)
    return Problem(HTTPStatus.UNPROCESSABLE_ENTITY, message, faults)


def not_found(message: str) -> Problem:
    return Problem(HTTPStatus.NOT_FOUND, message)


def no_profile(name: str) -> Problem:
    return not_found(f"there is no profile {quote(name)}")


def unavailable(message: str) -> Problem:
    return Problem(HTTPStatus.SERVICE_UNAVAILABLE, message)
