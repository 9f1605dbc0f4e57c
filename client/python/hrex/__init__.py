"""The Python client of hrexd, the replica-exchange daemon.

Plain numbers and arrays are in OpenMM's units: nm, ps, kJ/mol, K and bar.
"""

from importlib import metadata as _metadata

from hrex._batch import Batch
from hrex._choice import ChosenLadder
from hrex._client import Client, choose_ladder, connect, run
from hrex._connection import Pending
from hrex._jobs import Job, JobStatus
from hrex._load import load
from hrex._neighbours import Clusters, Neighbours
from hrex._particles import free_particles
from hrex._replicas import Evaluation, Ladder, Minimization, Replicas, Snapshot, Stepped, SteppedLocally, WaterExchange
from hrex._results import Frames, LastFrame, Result, Samples, State
from hrex._surface import Surface
from hrex._system import System
from hrex._tables import Override, ParameterTable
from hrex._work import Work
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
    "Batch",
    "BlownUp",
    "BoxTooSmall",
    "Cancelled",
    "ChosenLadder",
    "Client",
    "Clusters",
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
    "Neighbours",
    "NoDevice",
    "NotFound",
    "OutOfMemory",
    "Override",
    "ParameterTable",
    "Pending",
    "ReplicaLost",
    "Replicas",
    "Result",
    "Samples",
    "Snapshot",
    "State",
    "Stepped",
    "SteppedLocally",
    "StorageFailed",
    "Surface",
    "System",
    "Unreachable",
    "Unsupported",
    "WaterExchange",
    "Work",
    "choose_ladder",
    "connect",
    "free_particles",
    "load",
    "run",
]

try:
    __version__ = _metadata.version("hrex")
except _metadata.PackageNotFoundError:  # it runs from a checkout
    __version__ = "unknown"
