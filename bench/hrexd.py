"""Starts a daemon, and speaks its protocol with as little in between as possible."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import zmq

from cases import Array, Case, Fields

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "client" / "python"))  # the checkout's own package
import hrex as hrex

PIECE_BYTES = 4 << 20
FINAL = ("done", "failed", "cancelled")


class ServerError(Exception):
    pass


@dataclass(frozen=True)
class Target:
    programs: Path  # the folder with hrex and hrexd
    device: str
    precision: str | None  # None: the device's own


class Client:
    """One connection, for one thread."""

    def __init__(self, address: str, target: Target, daemon: subprocess.Popen[bytes]) -> None:
        self.address, self.target, self.daemon = address, target, daemon
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.setsockopt(zmq.LINGER, 0)
        self.socket.setsockopt(zmq.RECONNECT_IVL, 10)
        self.socket.connect(address)

    def another(self) -> "Client":
        return Client(self.address, self.target, self.daemon)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def call(self, op: str, **fields: Any) -> Fields:
        self.socket.send(msgpack.packb({"op": op, **fields}))
        for _ in range(300):
            if self.socket.poll(1000):
                reply: Fields = msgpack.unpackb(self.socket.recv())
                if not reply["ok"]:
                    raise ServerError(f"{op}: {reply['error']['message']}")
                return reply
            if self.daemon.poll() is not None:
                raise ServerError(f"hrexd exited with status {self.daemon.returncode}")
        raise ServerError(f"{op}: no reply")

    def upload(self, data: bytes) -> Fields:
        upload = self.call("upload", data=data[:PIECE_BYTES], size=len(data))["upload"]
        for offset in range(PIECE_BYTES, len(data), PIECE_BYTES):
            self.call("upload", data=data[offset : offset + PIECE_BYTES], upload=upload, offset=offset)
        return {"upload": upload}

    def states_of(self, case: Case) -> Fields:
        return {
            "system": self.call("load_system", xml=self.upload(case.system.encode()))["system"],
            "columns": list(case.ladder[0]),
            "values": np.array([list(row.values()) for row in case.ladder], dtype=np.float64).tobytes(),
            "device": self.target.device,
            "precision": self.target.precision,
        }

    def start_of(self, case: Case) -> Fields:
        positions = self.upload(case.positions.tobytes())
        return {"positions": positions, "boxes": case.box.tobytes(), "timestep": case.timestep, "seed": 1}

    def create_replicas(self, case: Case, **fields: Any) -> list[int]:
        ladder = self.call("define_states", **self.states_of(case))["ladder"]
        return list(self.call("create_replicas", ladder=ladder, **self.start_of(case) | fields)["replicas"])

    def submit(self, case: Case, **fields: Any) -> int:
        """Plain sampling, unless `fields` say otherwise: that is what OpenMM is compared with."""
        fields = self.states_of(case) | self.start_of(case) | {"sampling": "plain"} | fields
        return int(self.call("submit", **fields)["job"])

    def watch(self, job: int, timeout: float = 0) -> Fields:
        reply = self.call("watch", job=job, timeout=timeout)
        if reply["status"] == "failed":
            raise ServerError(reply["error"]["message"])
        return reply

    def wait(self, job: int) -> Fields:
        while self.watch(job, timeout=30)["status"] not in FINAL:
            pass
        return self.call("result", job=job)

    def run(self, case: Case, **fields: Any) -> Fields:
        return self.wait(self.submit(case, frames_every=0, **fields))

    def samples(self, result: Fields) -> dict[str, Array]:
        """Potential and kinetic energies and volumes, as [sample][state], or [sample][copy] in plain dynamics."""
        pages = [self.call("fetch_samples", job=result["job"])]
        while (start := pages[-1]["start"] + pages[-1]["count"]) < pages[-1]["total"]:
            pages.append(self.call("fetch_samples", job=result["job"], start=start))

        def column(name: str, kind: str) -> Array:
            return np.frombuffer(b"".join(page[name] for page in pages), kind).reshape(-1, result["replicas"])

        order = np.argsort(column("states", "<i4"), axis=1, kind="stable")
        names = "potential_energies", "kinetic_energies", "volumes"
        return {name: np.take_along_axis(column(name, "<f8"), order, axis=1) for name in names}

    def device(self) -> Fields:
        """Its line of the daemon's status."""
        return dict(self.call("status")["devices"][0])


@contextmanager
def serve(target: Target) -> Iterator[Client]:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hrexd"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="hrexd-") as folder:
        address, log = f"ipc://{folder}/socket", Path(folder) / "log"
        options = ["--listen", address, "--data", f"{folder}/data", "--device", target.device, "--cache", str(cache)]
        with log.open("wb") as stream:
            daemon = subprocess.Popen([target.programs / "hrexd", *options], stdout=stream, stderr=stream)
        try:
            with Client(address, target, daemon) as client:
                client.call("hello")
                yield client
        finally:
            daemon.terminate()
            if daemon.wait() != 0:
                print(f"hrexd exited with status {daemon.returncode}:\n{log.read_text()[-2000:]}")


@contextmanager
def connect(target: Target) -> Iterator[hrex.Client]:
    """The same through the Python package, for what is measured as its users get it."""
    with serve(target) as bare, hrex.connect(bare.address, device=target.device, precision=target.precision) as client:
        yield client
