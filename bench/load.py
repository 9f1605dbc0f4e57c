"""hrexd under load, on the loopback interface with CURVE: many clients, cycles of loading, latency and fair shares.

It exits with 1 if a reply is wrong or lost. The other figures are only reported.
"""

import argparse
import collections
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgpack
import numpy as np
import zmq

from cases import SHIPPED, Case, Fields, Library
from hrexd import Client, Target
from setting import BUILD

USERS = 10
PIPELINE = 4  # requests that each client keeps in flight
FOR_EVER = 1e7  # ps
Check = Callable[[Fields], bool]


@dataclass
class Lab:
    target: Target
    daemon: subprocess.Popen[bytes]
    address: str
    server_key: bytes
    keys: list[tuple[bytes, bytes]]

    def connect(self, user: int) -> Client:
        """Sockets take their keys from the context as they are made."""
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        context.setsockopt(zmq.CURVE_SERVERKEY, self.server_key)
        context.setsockopt(zmq.CURVE_PUBLICKEY, self.keys[user][0])
        context.setsockopt(zmq.CURVE_SECRETKEY, self.keys[user][1])
        return Client(self.address, self.target, self.daemon)

    def host_bytes(self) -> int:
        return int(Path(f"/proc/{self.daemon.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@contextmanager
def serve_lab(target: Target) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory(prefix="hrexd-") as name:
        folder, keys = Path(name), [zmq.curve_keypair() for _ in range(USERS)]
        (folder / "authorized_keys").write_text("".join(f"{key.decode()} user{i}\n" for i, (key, _) in enumerate(keys)))
        options = ["--listen", "tcp://127.0.0.1:*", "--data", name, "--device", target.device, "--ready-fd", "1"]
        with (folder / "log").open("wb") as log:
            daemon = subprocess.Popen([target.programs / "hrexd", *options], stdout=subprocess.PIPE, stderr=log)
        try:
            assert daemon.stdout
            daemon.stdout.read()
            address = re.search(r"listening on (\S+)", (folder / "log").read_text())
            if address:
                yield Lab(target, daemon, address[1], (folder / "server.pub").read_bytes().strip(), keys)
        finally:
            daemon.terminate()
            if daemon.wait() != 0:
                sys.exit(f"hrexd exited with status {daemon.returncode}:\n{(folder / 'log').read_text()[-4000:]}")


class Visitor:
    """A client with a replica of its own, which knows the right reply to each of its requests."""

    def __init__(self, lab: Lab, user: int, case: Case, frames: list[tuple[bytes, bytes]], dice: random.Random) -> None:
        self.client, self.user, self.frames, self.dice = lab.connect(user), user, frames, dice
        self.replicas = self.client.create_replicas(case, positions=frames[0][0])
        self.frame: int | None = 0  # None once it has stepped away from one
        self.steps = 0
        self.sent = 0
        self.checks: dict[int, Check] = {}

    def choose(self) -> tuple[Fields, Check]:
        own = {"replicas": self.replicas}
        kind = self.dice.choice(["hello", "status", "mistake", "step", "write", *["read", "evaluate"] * 3])
        if kind == "hello":
            return {"op": "hello"}, lambda reply: reply["user"] == f"user{self.user}"
        if kind == "status":
            return {"op": "status"}, lambda reply: bool(reply["devices"])
        if kind == "mistake":
            return {"op": "step", "replicas": [1], "steps": 1}, lambda reply: reply["error"]["code"] == "not_found"
        if kind == "step":
            self.frame, self.steps = None, self.steps + 3
            steps = np.int64(self.steps).tobytes()
            return {"op": "step", "steps": 3} | own, lambda reply: reply["steps"] == steps
        if kind == "write" or self.frame is None:
            self.frame = self.dice.randrange(len(self.frames))
            fields = {"positions": self.frames[self.frame][0], "velocities": bytes(len(self.frames[0][0]))}
            return {"op": "write_replicas"} | fields | own, lambda reply: reply["ok"]
        positions, forces = self.frames[self.frame]
        if kind == "read":
            return {"op": "read_replicas"} | own, lambda reply: reply["positions"] == positions
        return {"op": "evaluate", "fields": ["forces"]} | own, lambda reply: reply["forces"] == forces

    def send(self) -> None:
        request, check = self.choose()
        self.sent += 1
        self.checks[self.sent] = check
        self.client.socket.send(msgpack.packb(request | {"id": self.sent}))

    def receive(self) -> bool:
        reply = msgpack.unpackb(self.client.socket.recv())
        try:
            return self.checks.pop(reply["id"])(reply)
        except KeyError:
            return False


def known_frames(lab: Lab, case: Case) -> list[tuple[bytes, bytes]]:
    """Positions that the device holds exactly (mixed precision keeps 48 bits), and an idle daemon's forces for them."""
    frames = []
    with lab.connect(0) as client:
        for stretch in np.linspace(0.99, 1.01, 8):
            replicas = client.create_replicas(case, positions=(stretch * case.positions).tobytes())
            positions = client.call("read_replicas", replicas=replicas)["positions"]
            frames.append((positions, client.call("evaluate", replicas=replicas, fields=["forces"])["forces"]))
    return frames


def crowd(lab: Lab, case: Case, clients: int, requests: int) -> Fields:
    """One client in twenty never reads. Every thousand replies, a client vanishes in mid-request and another comes."""
    dice, frames = random.Random(1), known_frames(lab, case)
    poller = zmq.Poller()
    readers: dict[zmq.Socket[bytes], Visitor] = {}
    deaf = [Visitor(lab, i % USERS, case, frames, dice) for i in range(clients // 20)]
    counts: collections.Counter[str] = collections.Counter()

    def arrive() -> None:
        visitor = Visitor(lab, dice.randrange(USERS), case, frames, dice)
        readers[visitor.client.socket] = visitor
        poller.register(visitor.client.socket, zmq.POLLIN)
        for _ in range(PIPELINE):
            visitor.send()

    for _ in range(clients - len(deaf)):
        arrive()
    began = time.perf_counter()
    while any(visitor.checks for visitor in readers.values()) and (ready := poller.poll(60000)):
        thousands = counts["replies"] // 1000
        for socket, _ in ready:
            counts["replies"] += 1
            counts["wrong"] += not readers[socket].receive()
            if counts["replies"] < requests:
                readers[socket].send()
            if deaf and counts["replies"] % 5 == 0:
                dice.choice(deaf).send()
        if counts["replies"] // 1000 > thousands:
            leaver = readers.pop(dice.choice(list(readers))).client.socket
            poller.unregister(leaver)
            leaver.close()
            counts["vanished"] += 1
            arrive()
    seconds = time.perf_counter() - began
    for visitor in *readers.values(), *deaf:
        visitor.client.socket.close()
    counts["unread"] = sum(len(visitor.checks) for visitor in deaf)
    return {"clients": clients, "lost": sum(len(v.checks) for v in readers.values()), "seconds": seconds} | counts


def cycles(lab: Lab, case: Case, count: int) -> Fields:
    """Memory after a tenth of the cycles, when the allocators have settled, and after them all."""
    marks = []
    with lab.connect(0) as client:
        for cycle in range(count):
            client.call("step", replicas=client.create_replicas(case), steps=1)
            (ladder,) = client.call("resident")["ladders"]
            client.call("free_states", ladder=ladder["ladder"])
            client.call("free_system", system=ladder["system"])
            if cycle in (count // 10, count - 1):
                time.sleep(1.5)
                marks.append({"host": lab.host_bytes(), "device": client.device()["bytes_in_use"]})
    return {"cycles": count, "early_bytes": marks[0], "late_bytes": marks[-1]}


def sharing(lab: Lab, small: Case, large: Case, seconds: float) -> Fields:
    """One user has four runs and another has one. A third asks for forces, of the runs' System and of a small one."""
    with lab.connect(0) as many, lab.connect(1) as one, lab.connect(2) as asker:
        jobs = [(client, client.submit(large, time=FOR_EVER, minimize=False)) for client in [many] * 4 + [one]]
        replicas = [asker.create_replicas(case.at()) for case in (small, large)]

        def work_done() -> list[float]:
            progress = [client.watch(job)["progress"] for client, job in jobs]
            charged = [client.call("result", job=job)["device_seconds"] for client, job in jobs]
            return [sum(charged[:-1]), charged[-1], sum(progress[:-1]), progress[-1]]

        time.sleep(seconds / 5)
        before, end = work_done(), time.perf_counter() + seconds
        waits: list[list[float]] = [[], []]
        while time.perf_counter() < end:
            for ids, times in zip(replicas, waits, strict=True):
                time.sleep(random.uniform(0, 0.02))
                began = time.perf_counter()
                asker.call("evaluate", replicas=ids[:1], fields=["forces"])
                times.append(1e3 * (time.perf_counter() - began))
        done = np.subtract(work_done(), before)
    return {
        "share_of_time": done[0] / (done[0] + done[1]),
        "share_of_steps": done[2] / (done[2] + done[3]),
        "force_requests": len(waits[0]),
        "small_ms_99th_percentile": np.percentile(waits[0], 99),
        "same_system_ms_99th_percentile": np.percentile(waits[1], 99),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hrex", type=Path, default=Path(os.environ.get("HREX_BIN", BUILD / "bin")) / "hrex")
    parser.add_argument("--cases", type=Path, default=os.environ.get("HREX_CASES", SHIPPED))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--runs", default="rbfe-solvent", help="the case whose runs fill the device")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the length of every measurement")
    parser.add_argument("--only", action="append", choices=("crowd", "cycles", "sharing"), help="run just this part")
    options = parser.parse_args()
    target = Target(options.hrex.resolve().parent, options.device, None)
    library = Library([options.cases, SHIPPED])
    small = library.load("alanine-vacuum").at()
    parts: dict[str, Callable[[Lab], Fields]] = {
        "crowd": lambda lab: crowd(lab, small, 200, round(100_000 * options.scale)),
        "cycles": lambda lab: cycles(lab, small, round(1000 * options.scale)),
        "sharing": lambda lab: sharing(lab, small, library.load(options.runs), 20 * options.scale),
    }
    results = {}
    for name in options.only or parts:
        with serve_lab(target) as lab:
            results[name] = parts[name](lab)
        print(name, json.dumps(results[name]), flush=True)
    sys.exit(any(result.get("wrong") or result.get("lost") for result in results.values()))


if __name__ == "__main__":
    main()
