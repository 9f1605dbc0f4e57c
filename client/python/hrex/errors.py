"""One exception class for each error code of the protocol."""

from collections.abc import Mapping
from typing import Any

from hrex._printable import printable


class HrexError(Exception):
    """The base of them all, and the class of any code that this release does not know."""

    code = "unknown"
    field: str | None = None
    """The field of the request that was at fault, if one was."""
    frame: int | None = None
    """The index of the frame that was at fault, if one was."""


class BadRequest(HrexError):
    """A field of the wrong type, size or range."""

    code = "bad_request"


class BadInput(HrexError):
    """A System, State, ladder or number that is wrong."""

    code = "bad_input"


class Unsupported(HrexError):
    """Valid input that asks for something hrexd lacks."""

    code = "unsupported"


class LimitExceeded(HrexError):
    """Past one of the server's limits, which the message names."""

    code = "limit_exceeded"


class NotFound(HrexError):
    """No such system, ladder, replica or job."""

    code = "not_found"


class Forbidden(HrexError):
    """It belongs to another user, or the server does not know the key."""

    code = "forbidden"


class Conflict(HrexError):
    """Not possible in the object's present condition."""

    code = "conflict"


class NoDevice(HrexError):
    """The server lacks that device or precision."""

    code = "no_device"


class OutOfMemory(HrexError):
    """On the server's host or device."""

    code = "out_of_memory"


class BlownUp(HrexError):
    """A replica's positions, forces or energy left the finite range."""

    code = "blown_up"


class BoxTooSmall(HrexError):
    """A box is, or would become, narrower than twice the cutoff."""

    code = "box_too_small"


class ConstraintsFailed(HrexError):
    """The constraint solver did not converge."""

    code = "constraints_failed"


class Cancelled(HrexError):
    """The job was cancelled, the thing asked for was freed, or the server is stopping."""

    code = "cancelled"


class ReplicaLost(HrexError):
    """The replica dates from before the daemon last started."""

    code = "replica_lost"


class DeviceFailed(HrexError):
    """The card failed, and the daemon is restarting."""

    code = "device_failed"


class StorageFailed(HrexError):
    """The server's database cannot be read or written."""

    code = "storage_failed"


class Internal(HrexError):
    """A fault in hrexd."""

    code = "internal"


class Unreachable(HrexError):
    """No server answers, or the connection broke. The request may have been carried out; the next one reconnects."""

    code = "unreachable"


_CLASSES = {kind.code: kind for kind in HrexError.__subclasses__()}


def from_reply(error: Mapping[str, Any]) -> HrexError:
    """The exception for the `error` of a reply or of a job."""
    made = _CLASSES.get(error["code"], HrexError)(printable(error["message"]))
    made.code, made.field, made.frame = error["code"], error.get("field"), error.get("frame")
    return made
