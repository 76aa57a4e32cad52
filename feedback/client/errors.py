"""Errors, as the desk raises them and as the client raises them again from a problem document."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, ClassVar, Self

from feedback.client.documents import plain_text

PROBLEM_TYPE_PREFIX = "urn:feedback-desk:problem:"
_MOST_FAULTS_NAMED = 20


class DeskError(Exception):
    """The base of every error that the desk or its client raises."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal"
    title: ClassVar[str] = "The desk failed"

    def __init__(self, detail: str, **extensions: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.extensions = extensions

    def as_problem(self) -> dict[str, Any]:
        """This error as an RFC 9457 problem document."""
        return {
            "type": PROBLEM_TYPE_PREFIX + self.code,
            "title": self.title,
            "status": self.status,
            "detail": self.detail,
            **self.extensions,
        }


class Malformed(DeskError):
    status, code, title = 400, "malformed", "The body is not JSON"


class Invalid(DeskError, ValueError):
    """Input that breaks a rule. `errors` holds a `field` and a `cause` for each fault."""

    status, code, title = 422, "invalid", "The input is not valid"

    @classmethod
    def field(cls, field: str, cause: str) -> Self:
        return cls.fields([(field, cause)])

    @classmethod
    def fields(cls, faults: Iterable[tuple[str, str]]) -> Self:
        """Names and causes may quote the input, so they are cut to what can be sent back."""
        errors = [
            {"field": plain_text(field, longest=300), "cause": plain_text(cause, longest=500)}
            for field, cause in islice(faults, _MOST_FAULTS_NAMED)
        ]
        return cls("; ".join(f"{e['field']}: {e['cause']}" for e in errors), errors=errors)

    @property
    def errors(self) -> list[dict[str, str]]:
        return list(self.extensions.get("errors", []))

    def under(self, parent: str) -> Self:
        """The same faults, named from one level further out."""
        return self.fields((f"{parent}.{e['field']}", e["cause"]) for e in self.errors)


class Forbidden(DeskError):
    status, code, title = 403, "forbidden", "Not allowed"


class Unauthorized(Forbidden):
    status, code, title = 401, "unauthorized", "The key is missing, wrong or revoked"


class NotFound(DeskError):
    status, code, title = 404, "not-found", "Not found"


class MethodNotAllowed(DeskError):
    status, code, title = 405, "method-not-allowed", "The route does not take this method"


class Conflict(DeskError):
    status, code, title = 409, "conflict", "The change conflicts with the record"


class IllegalMove(Conflict):
    code, title = "illegal-move", "The lifecycle does not allow this move"


class AlreadyClosed(Conflict):
    code, title = "already-closed", "The request is closed"


class AlreadyErased(Conflict):
    code, title = "already-erased", "It is covered by an erasure"


class StaleDigest(Conflict):
    code, title = "stale-digest", "The request is not what was shown"


class ThreadBusy(Conflict):
    code, title = "thread-busy", "Another process is running this thread"


class ThreadPaused(Conflict):
    code, title = "thread-paused", "The thread is waiting for an answer"

    @property
    def requests(self) -> list[Any]:
        """The thread's `ReviewRequest`s that are still to be decided, oldest first."""
        return list(self.extensions.get("requests", []))


class LeaseLost(Conflict):
    code, title = "lease-lost", "The lease has lapsed"


class _AboutACall(Conflict):
    @property
    def request(self) -> Any:
        """The call's `ReviewRequest`."""
        return self.extensions.get("request")


class Rejected(_AboutACall):
    """A tool call was not approved, so the tool did not run. Its text is the reviewer's message."""

    code, title = "rejected", "The call was not approved"

    @property
    def reason(self) -> str:
        """`rejected`, `expired`, `cancelled`, `lapsed`, `withdrawn`, `erased`, or from `guarded`
        also `timeout` or `unusable_edit`.
        """
        return str(self.extensions.get("reason", "rejected"))


class AlreadyRun(_AboutACall):
    """Another caller with the same key used the approval. `request.delivery` has the result."""

    code, title = "already-run", "Another caller has used the approval"


class OutcomeUnknown(_AboutACall):
    """Whoever collected the approval went silent, so the tool may or may not have run."""

    code, title = "outcome-unknown", "Nobody knows whether the tool ran"


class PreconditionFailed(Conflict):
    status, code, title = 412, "precondition-failed", "The object is not as the caller read it"


class TooLarge(DeskError):
    status, code, title = 413, "too-large", "The input is too large"


class Unavailable(DeskError):
    """The desk could not be reached, or asks to be tried again later."""

    status, code, title = 503, "unavailable", "The desk is unavailable"


class RateLimited(Unavailable):
    status, code, title = 429, "rate-limited", "Too many requests"


class Misconfigured(DeskError):
    """Something in the caller's own set-up has to change; the message says what."""

    code, title = "misconfigured", "The set-up is incomplete"


def error_from_problem(status: int, problem: Mapping[str, Any]) -> DeskError:
    """The error for a problem document. An unknown `type` is matched by its status instead."""
    code = str(problem.get("type", "")).removeprefix(PROBLEM_TYPE_PREFIX)
    kinds = _family(DeskError)
    matches = [k for k in kinds if k.code == code] or [k for k in kinds if k.status == status]
    extensions = {
        k: v for k, v in problem.items() if k not in {"type", "title", "status", "detail"}
    }
    kind = matches[0] if matches else DeskError
    return kind(str(problem.get("detail") or f"The desk answered {status}."), **extensions)


def _family(kind: type[DeskError]) -> list[type[DeskError]]:
    return [kind, *(relative for child in kind.__subclasses__() for relative in _family(child))]


def describe_error(error: BaseException) -> str:
    """Any exception as short, storable text."""
    said = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return plain_text(said, longest=2000)
