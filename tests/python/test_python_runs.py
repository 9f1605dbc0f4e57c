import _thread
import concurrent.futures
import gc
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from openmm import unit

import hrex as library
from client_support import GAS_CONSTANT, STIFFNESSES, spring_free_energies, write_spring
from harness import DEVICE, wait_until

KT = GAS_CONSTANT * 300


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    return *write_spring(tmp_path_factory.mktemp("spring"))[:2], {"k": STIFFNESSES}


@pytest.fixture(scope="module")
def result(spring):
    return library.run(*spring, time=0.1 * unit.nanosecond, exchange_every="100 fs", timestep="10fs", friction=10,
                       seed=1, device=DEVICE)  # fmt: skip


def test_a_private_run_finds_the_exact_free_energies(result):
    assert np.all(np.abs(result.free_energies - spring_free_energies()) <= 4 * result.free_energy_errors)
    assert (result.status, result.seed, len(result.samples)) == ("done", 1, 1000)
    assert result.samples.times[[0, -1]] == pytest.approx([10.1, 110])
    assert result.overlap.sum(axis=1) == pytest.approx(1)


def test_samples_go_into_pymbar(result):
    import pymbar

    u_kn, counts = result.samples.for_pymbar()
    assert u_kn[0, :1000] * KT == pytest.approx(result.samples.potential_energies[result.samples.states == 0], rel=1e-5)
    assert pymbar.MBAR(u_kn, counts).f_k * KT == pytest.approx(result.free_energies, abs=1e-5)


def test_samples_go_into_alchemlyb(result):
    from alchemlyb.estimators import MBAR
    from alchemlyb.postprocessors.units import to_kJmol

    found = to_kJmol(MBAR().fit(result.samples.for_alchemlyb()).delta_f_)
    assert found.loc[STIFFNESSES[0], STIFFNESSES[-1]] == pytest.approx(result.delta_g, abs=1e-4)


def test_jobs_on_a_server(daemon, spring, tmp_path, capsys):
    with library.connect(daemon.address) as client:
        job = client.submit(*spring, time="4ps", frames_every="2ps", frame_atoms=np.array([1]), name="mine")
        assert len(job.wait(progress=True).samples) == 4
        assert "100%" in capsys.readouterr().err
        job.extend("2ps")
        result = client.job(job.id).wait()
        frames = job.frames(1)
        assert (list(frames.samples), frames.positions.shape) == ([1, 3, 5], (3, 1, 3))
        assert np.array_equal(job.frames(1, 1, 2).positions, frames.positions[1:2])
        assert job.last_frame(1).state == 1
        assert job.input("system") == spring[0].read_bytes()
        job.save(tmp_path)
        assert np.array_equal(np.load(tmp_path / "reduced_energies.npy"), result.samples.reduced_energies)
        assert (client.jobs()[0].name, client.jobs()[0].is_final) == ("mine", True)
        job.delete()
        with pytest.raises(library.NotFound):
            job.save(tmp_path)


def test_a_job_without_samples_has_an_empty_result(daemon, spring):
    with library.connect(daemon.address) as client:
        job = client.submit(*spring, time="1us", frames_every=0)
        assert job.pause().status == "paused"
        result = job.result()
        assert (result.delta_g, result.samples.reduced_energies.shape) == (None, (0, 3, 3))
        job.resume()
        job.cancel()
        with pytest.raises(library.Cancelled):
            job.wait()


def test_a_failed_job_raises_its_error(daemon, tmp_path):
    with pytest.raises(library.BlownUp, match="replica"):
        library.run(*write_spring(tmp_path, "-k*r^4")[:2], time="10ps", minimize=False, server=daemon.address)


def interrupt_a_run(*arguments, **options):
    wait = library.Job.wait

    def wait_for_ctrl_c(job, **how):
        threading.Timer(0.05, _thread.interrupt_main).start()
        return wait(job, **how)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(library.Job, "wait", wait_for_ctrl_c)
        library.run(*arguments, time="1us", frames_every=0, device=DEVICE, **options)


def test_ctrl_c_cancels_a_run_on_a_server(daemon, spring):
    interrupt_a_run(*spring, server=daemon.address)
    with library.connect(daemon.address) as client:
        assert client.jobs()[0].status == "cancelled"


def test_the_same_call_takes_up_a_private_run_and_another_sets_it_aside(spring, tmp_path):
    interrupt_a_run(*spring, out=tmp_path)
    interrupt_a_run(*spring, out=tmp_path)
    other = library.run(*spring, time="2ps", out=tmp_path, device=DEVICE)
    assert json.loads((tmp_path / "result.json").read_text())["digest"] == other.digest
    with library.connect(folder=tmp_path, device=DEVICE), library.connect(folder=tmp_path) as guest:
        assert [(job.job, job.status) for job in guest.jobs()] == [(2, "done"), (1, "paused")]
        with pytest.raises(library.Conflict, match="in progress"):
            library.run(*spring, time="2ps", out=tmp_path)


def test_a_private_daemon_lives_as_long_as_it_is_used(spring):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        client = pool.submit(library.connect, device=DEVICE).result()
    socket = Path(client.address.removeprefix("ipc://"))
    system = client.load_system(spring[0])
    del client, pool
    gc.collect()
    assert len(system.define_states()) == 1
    del system
    gc.collect()
    wait_until(lambda: not socket.parent.exists(), "the daemon's folder to go")


def test_a_private_daemon_that_cannot_start_says_why():
    with pytest.raises(library.NoDevice, match=r"private daemon did not start: ."):
        library.connect(device="cuda:99")
