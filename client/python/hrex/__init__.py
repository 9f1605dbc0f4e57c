"""The Python client of hrexd, the replica-exchange daemon.

Plain numbers and arrays are in OpenMM's units: nm, ps, kJ/mol, K and bar.
"""

from hrex._client import Client, connect, run
from hrex._connection import Pending
from hrex._jobs import Job, JobStatus
from hrex._replicas import Evaluation, Ladder, Minimization, Replicas, Snapshot, Stepped, System
from hrex._results import Frames, LastFrame, Result, Samples, State
from hrex.errors import (
    BadInput,
    BadRequest,
    BlownUp,
    BoxTooSmall,
    Cancelled,
    Conflict,
    ConstraintsFailed,
    DeviceFailed,
    Forbidden,
    HrexError,
    Internal,
    LimitExceeded,
    NoDevice,
    NotFound,
    OutOfMemory,
    ReplicaLost,
    StorageFailed,
    Unreachable,
    Unsupported,
)

__all__ = [
    "BadInput",
    "BadRequest",
    "BlownUp",
    "BoxTooSmall",
    "Cancelled",
    "Client",
    "Conflict",
    "ConstraintsFailed",
    "DeviceFailed",
    "Evaluation",
    "Forbidden",
    "Frames",
    "HrexError",
    "Internal",
    "Job",
    "JobStatus",
    "Ladder",
    "LastFrame",
    "LimitExceeded",
    "Minimization",
    "NoDevice",
    "NotFound",
    "OutOfMemory",
    "Pending",
    "ReplicaLost",
    "Replicas",
    "Result",
    "Samples",
    "Snapshot",
    "State",
    "Stepped",
    "StorageFailed",
    "System",
    "Unreachable",
    "Unsupported",
    "connect",
    "run",
]
