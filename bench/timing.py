"""Ways to time hrexd and OpenMM, all by this process's wall clock. Rates are in µs per replica-step."""

import multiprocessing
import os
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import zmq

import peer
from cases import Case, Fields
from hrexd import Client, serve
from setting import Setting

STEPS = 625  # between exchanges: OpenFE's default
SECONDS = 4  # of a measurement
SEARCH_SECONDS = 2  # for a card to find its launch shapes; otherwise only a System's first run would pay for that


def next_progress(client: Client, job: int) -> tuple[float, float]:
    """When the job's progress next changes, and to what. Timing between two changes leaves no rounding."""
    old = client.watch(job)["progress"]
    while (progress := client.watch(job)["progress"]) == old:
        time.sleep(0.002)
    return time.perf_counter(), progress


def server_run(
    setting: Setting,
    case: Case,
    copies: int | None = None,
    steps: int = STEPS,
    search_seconds: float = SEARCH_SECONDS,
    **fields: Any,
) -> Fields:
    """A run as users get it: exchanges, samples and checkpoints go on, while a stretch of it is timed."""
    iterations, iteration = 200_000, steps * case.timestep
    lengths = {"time": iterations * iteration, "equilibrate": 0, "exchange_every": iteration}
    with serve(setting.target) as client:
        job = client.submit(case, replicas=copies, **{"minimize": len(case.ladder) > 1} | lengths | fields)
        filled = fields.get("switch_time", 0) / lengths["time"]  # the progress at which all switches are under way
        while (now := client.watch(job))["phase"] != "sampling" or now["progress"] < filled:
            time.sleep(0.02)
        time.sleep(0.1 * SECONDS * setting.scale if setting.platform == "CPU" else search_seconds)
        began, first = next_progress(client, job)
        time.sleep(SECONDS * setting.scale)
        ended, last = next_progress(client, job)
        memory = client.device()["bytes_in_use"]
        client.call("cancel", job=job)
        result = client.wait(job)
    replica_steps = (last - first) * iterations * steps * result["replicas"]
    return {
        "hrexd": 1e6 * (ended - began) / replica_steps,
        "atoms": case.atoms,
        "replicas": result["replicas"],
        "timestep": case.timestep,
        "memory_bytes": memory,
        "timings": result["timings"],
        "retries": len(result["retries"]),
    }


def openmm_run(setting: Setting, case: Case, copies: int = 1, steps: int = STEPS) -> float | None:
    if not setting.with_peer:
        return None
    precision, seconds = setting.target.precision or "mixed", SECONDS * setting.scale
    plan = peer.Plan(setting.platform, copies, precision, steps, warm_up=min(steps, 200), seconds=seconds)
    return 1e6 / sum(trace.steps_per_second for trace in peer.run(case, plan))


def prepared_replicas(client: Client, case: Case) -> list[int]:
    replicas = client.create_replicas(case, constrain=True)
    client.call("minimize", replicas=replicas)
    client.call("write_replicas", replicas=replicas, thermalize=True, constrain=True)
    client.call("step", replicas=replicas, steps=STEPS)
    return replicas


def one_client(setting: Setting, case: Case) -> float:
    with serve(setting.target) as client:
        replicas = prepared_replicas(client, case)
        began, iterations = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < SECONDS * setting.scale:
            client.call("step", replicas=replicas, steps=STEPS)
            client.call("exchange", replicas=replicas)
            iterations += 1
    return 1e6 * elapsed / (iterations * STEPS * len(replicas))


def a_client_each(setting: Setting, case: Case) -> float:
    """Each steps its own replica over its own connection; they meet to exchange."""
    size = len(case.ladder)
    matrix, states, random = np.zeros((size, size)), list(range(size)), np.random.default_rng(1)
    meetings: list[float] = []

    def meet() -> None:
        peer.exchange(matrix, states, random)
        meetings.append(time.perf_counter())

    def drive(index: int) -> None:
        with first.another() as client:
            try:
                while len(meetings) < 2 or meetings[-1] - meetings[0] < SECONDS * setting.scale:
                    client.call("write_replicas", replicas=[replicas[index]], states=[states[index]])
                    reply = client.call("step", replicas=[replicas[index]], steps=STEPS, fields=["energy_matrix"])
                    matrix[index] = np.frombuffer(reply["reduced_energies"])
                    barrier.wait()
            except threading.BrokenBarrierError:
                pass  # the client that broke it raises the cause
            except Exception:
                barrier.abort()
                raise

    barrier = threading.Barrier(size, meet)
    with serve(setting.target) as first, ThreadPoolExecutor(size) as pool:
        replicas = prepared_replicas(first, case)
        list(pool.map(drive, range(size)))
    return 1e6 * (meetings[-1] - meetings[0]) / ((len(meetings) - 1) * STEPS * size)


def jobs_together_and_in_turn(setting: Setting, cases: list[Case]) -> tuple[float, float]:
    """Seconds for one whole run of each case."""
    with serve(setting.target) as client:

        def submit(seed: int, case: Case, picoseconds: float) -> int:
            return client.submit(case, seed=seed, time=picoseconds, exchange_every=STEPS * case.timestep)

        for case in cases[:2]:  # compiles the kernels
            client.run(case, time=case.timestep)
        began = time.perf_counter()
        for job in [submit(seed, case, 10 * setting.scale) for seed, case in enumerate(cases)]:
            client.wait(job)
        between = time.perf_counter()
        for seed, case in enumerate(cases):
            client.wait(submit(seed, case, 10 * setting.scale))
        return between - began, time.perf_counter() - between


def echo(address: str) -> None:
    socket: zmq.Socket[bytes] = zmq.Context().socket(zmq.ROUTER)
    socket.bind(address)
    zmq.proxy(socket, socket)  # in libzmq's own loop


def round_trip(socket: zmq.Socket[bytes], request: bytes, seconds: float) -> float:
    """The median, in µs."""
    socket.setsockopt(zmq.RCVTIMEO, 30_000)
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    for trip in count():
        began = time.perf_counter()
        if began > deadline and trip > 100:
            break
        socket.send(request)
        socket.recv()
        times.append(time.perf_counter() - began)
    return 1e6 * statistics.median(times)


def forces_and_bare_round_trips(setting: Setting, case: Case) -> tuple[float, float]:
    with serve(setting.target) as client:
        fields = {"replicas": client.create_replicas(case), "fields": ["forces"]}
        client.call("evaluate", **fields)
        request = msgpack.packb({"op": "evaluate", **fields})
        forces = round_trip(client.socket, request, setting.scale)
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    with tempfile.TemporaryDirectory() as folder, socket:
        server = multiprocessing.get_context("spawn").Process(target=echo, args=[f"ipc://{folder}/echo"], daemon=True)
        server.start()
        socket.connect(f"ipc://{folder}/echo")
        socket.send(request)
        socket.recv()
        bare = round_trip(socket, request, setting.scale)
        server.terminate()
    return forces, bare


def cold_and_warm_start(setting: Setting, name: str) -> tuple[float, float]:
    """Seconds for the whole of a command that takes one step of each state, with a private daemon."""
    folder = setting.library.folder(name)
    command: list[str | Path] = [
        setting.target.programs / "hrex",
        "run",
        folder / "system.xml.gz",
        folder / "state.xml.gz",
    ]
    command += ["--ladder", folder / "states.tsv", "--server", "private", "--device", setting.target.device]
    command += ["--time", "0.01fs", "--timestep", "0.01fs", "--equilibrate", "0ps", "--no-minimize"]
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began = time.perf_counter()
            environment = os.environ | {"XDG_CACHE_HOME": cache, "CUDA_CACHE_PATH": cache}
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            seconds.append(time.perf_counter() - began)
            if done.returncode:
                raise RuntimeError(done.stderr.strip().splitlines()[-1])
    return seconds[0], seconds[1]


def on_cpu(setting: Setting) -> Setting:
    return replace(setting, target=replace(setting.target, device="cpu", precision=None))
