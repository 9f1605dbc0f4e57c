"""What becomes of OpenFE's jobs when something stops or fails. .ci/openfe runs these."""

import os
import signal
import socket
import struct
import subprocess

import numpy as np
import pytest

pytest.importorskip("openfecli", reason="needs OpenFE from conda-forge: run .ci/openfe")

from gufe.protocols.errors import ExecutionInterrupt
from openfe.protocols.openmm_utils.multistate_analysis import MultistateEquilFEAnalysis
from openff.units import unit

import hrex.openfe
import openfe
from harness import wait_until
from hrex.openfe import _repeats, _storage
from openfe_lab import (
    WINDOWS,
    assert_energies_are_openmms,
    edge,
    environment,
    execute,
    fewer_bootstraps,
    open_files,
    read_results,
    shell,
    shorten,
    shorten_relative,
    shrink_box,
)

Protocol = hrex.openfe.RelativeHybridTopologyProtocol


@pytest.fixture(autouse=True)
def quick_analysis(monkeypatch):
    """OpenFE's thousand bootstraps and its plots take longer than the sampling."""
    estimate = MultistateEquilFEAnalysis._get_free_energy

    def quick(analyzer, u_ln, counts, bootstraps, units):
        return estimate(analyzer, u_ln, counts, min(5, bootstraps), units)

    monkeypatch.setattr(MultistateEquilFEAnalysis, "_get_free_energy", staticmethod(quick))
    monkeypatch.setattr(MultistateEquilFEAnalysis, "plot", lambda *arguments, **options: None)


def short(repeats=1, iterations=20):
    settings = shorten_relative(Protocol.default_settings(), iterations)
    settings.protocol_repeats = repeats
    return settings


def outputs_having(name, done):
    return [result.outputs for result in done.protocol_unit_results if name in result.outputs]


def test_quickrun_resumes_after_both_sides_are_killed(tmp_path, start_daemon):
    """Another job holds the only place on the device, so that OpenFE's cannot end before the kills."""
    (tmp_path / "hrexd.conf").write_text("[limits]\nrunning_jobs = 1\n")
    daemon = start_daemon("--config", tmp_path / "hrexd.conf")
    edge(Protocol(short())).to_json(tmp_path / "a.json")
    command = "openfe quickrun a.json -d work -o a-results.json"
    with hrex.connect(daemon.address) as client:
        blocker = client.submit(hrex.free_particles([1.0], 1.0), np.zeros((1, 3)), time="1000ns", exchange_every="1ns")
        env = environment() | {"HREX_SERVER": daemon.address}
        with subprocess.Popen(command.split(), cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as first:
            try:
                wait_until(lambda: first.poll() is not None or len(client.jobs()) == 2, "the job", timeout=300)
            finally:
                first.kill()
        assert client.jobs()[0].status == "queued"
    daemon.kill()
    with hrex.connect(daemon.start().address) as client:
        client.job(blocker.id).cancel()
        ended = client.job(client.jobs()[0].job).wait()
        set_up = {path: path.stat().st_mtime_ns for path in tmp_path.glob("work/shared_*Setup*/*")}
        printed = shell(f"{fewer_bootstraps(tmp_path)} {command} --resume", tmp_path)  # with no word of the server
        assert len(client.jobs()) == 2
    assert printed.count(f"hrex jobs --server {daemon.address}") == 1
    assert set_up and set_up == {path: path.stat().st_mtime_ns for path in tmp_path.glob("work/shared_*Setup*/*")}
    with open_files(*read_results(tmp_path / "a-results.json"), tmp_path) as files:
        assert (files.read_energies()[0][1:] == ended.samples.reduced_energies).all()


def kill_daemon_of(client):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(client.address.removeprefix("ipc://"))
        process, _, _ = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    os.kill(process, signal.SIGKILL)


def before_looks(monkeypatch, *mishaps):
    """Each happens to a job in turn, when it is next looked at."""
    look, to_come = _repeats._Watch.look, list(mishaps)

    def troubled(watch, seconds):
        if to_come:
            to_come.pop(0)(watch)
        return look(watch, seconds)

    monkeypatch.setattr(_repeats._Watch, "look", troubled)
    return to_come


def press_ctrl_c(*_):
    raise KeyboardInterrupt


def test_a_private_job_outlives_its_daemon_ctrl_c_and_a_full_disk(tmp_path, monkeypatch):
    to_come = before_looks(monkeypatch, lambda watch: kill_daemon_of(watch._client), press_ctrl_c)
    dag = edge(Protocol(short(iterations=400))).create()
    with pytest.raises(KeyboardInterrupt):
        execute(dag, tmp_path)
    assert not to_come

    def fill_disk(*_):
        raise RuntimeError("NetCDF: HDF error")

    with monkeypatch.context() as patch, pytest.raises(ExecutionInterrupt, match=r"HDF error.*--resume"):
        patch.setattr(_storage.MultiStateReporter, "write_last_iteration", fill_disk)
        execute(dag, tmp_path)
    (outputs,) = outputs_having("unit_estimate", execute(dag, tmp_path))
    with hrex.connect(folder=outputs["trajectory"].parent.parent) as client:
        assert [job.status for job in client.jobs()] == ["done"]
    with open_files(outputs) as files:
        assert_energies_are_openmms(files, [0, 400])


def test_a_wrong_address_ctrl_c_a_killed_server_and_a_cancelled_job_lose_nothing(tmp_path, monkeypatch, daemon):
    settings = short()
    shorten(settings.simulation_settings, settings.output_settings, 0.2, 10_000_000)
    settings.simulation_settings.equilibration_length = 1 * unit.picosecond
    settings.simulation_settings.real_time_analysis_minimum_time = 10_000 * unit.picosecond
    settings.simulation_settings.early_termination_target_error = 0.5 * unit.kilocalorie_per_mole
    dag = edge(Protocol(settings)).create()
    monkeypatch.setenv("HREX_SERVER", f"ipc://{daemon.folder}/nobody")
    with pytest.raises(ExecutionInterrupt, match="nobody"):
        execute(dag, tmp_path)
    monkeypatch.setenv("HREX_SERVER", daemon.address)
    before_looks(monkeypatch, press_ctrl_c, lambda _: (daemon.kill(), daemon.start()), lambda watch: watch.job.cancel())
    with hrex.connect() as client:
        with pytest.raises(KeyboardInterrupt):
            execute(dag, tmp_path)
        assert [job.status for job in client.jobs()] == ["cancelled"]
        with pytest.raises(ExecutionInterrupt, match="job 1 was cancelled"):
            execute(dag, tmp_path)
    with hrex.connect() as client:
        (job,) = client.jobs()
        details = client.job(job.job).result(estimate=False).details
    assert (details["until_error"], details["min_time"]) == pytest.approx((0.5 * 4.184, 10_000))


def test_a_failed_repeat_is_sampled_again_alone(tmp_path, monkeypatch):
    submit, timesteps = _storage.Simulation.submit, [{"timestep": 0.2}]
    monkeypatch.setattr(
        _storage.Simulation, "submit", lambda self, options: submit(self, options | (timesteps or [{}]).pop())
    )
    settings = short(repeats=2)
    settings.simulation_settings.sampler_method = "independent"
    settings.output_settings.positions_write_frequency = None
    analyses = outputs_having("unit_estimate", execute(edge(Protocol(settings)).create(), tmp_path))
    makers = sorted(outputs["trajectory"].relative_to(tmp_path).parts[0].split("-")[0] for outputs in analyses)
    assert makers == ["shared_RepeatUnit", "shared_SamplingUnit"]
    for outputs in analyses:
        with open_files(outputs) as files:
            assert (files.read_replica_thermodynamic_states() == np.tile(range(WINDOWS), (21, 1))).all()


def test_a_job_that_reaches_its_error_bar_has_shorter_files(tmp_path):
    settings = short(iterations=4000)
    settings.simulation_settings.sampler_method = "independent"  # else the slow torsion must converge first
    settings.simulation_settings.equilibration_length = 2 * unit.picosecond
    settings.simulation_settings.real_time_analysis_minimum_time = 30 * unit.picosecond
    settings.simulation_settings.early_termination_target_error = 1 * unit.kilocalorie_per_mole
    settings.output_settings.output_indices = "none"
    (outputs,) = outputs_having("unit_estimate", execute(edge(Protocol(settings)).create(), tmp_path))
    with open_files(outputs) as files:
        assert 150 <= files.read_last_iteration() < 4000
        assert_energies_are_openmms(files, [files.read_last_iteration()])


def test_a_solvated_edge_has_its_frames_in_the_box(tmp_path):
    settings = short()
    settings.forcefield_settings.nonbonded_method = "pme"
    settings.output_settings.output_indices = "not water or resid 5 to 30"
    shrink_box(settings.solvation_settings, settings.forcefield_settings)
    shorten(settings.simulation_settings, settings.output_settings, 0.02, 20)
    done = execute(edge(Protocol(settings), solvent=openfe.SolventComponent()).create(), tmp_path)
    (outputs,) = outputs_having("unit_estimate", done)
    with open_files(outputs) as files:
        assert_energies_are_openmms(files, [20])
        for frame in files.read_sampler_states(15, analysis_particles_only=True):
            fractions = frame.positions._value / np.diag(frame.box_vectors._value)
            assert len(fractions) > 26 * 3 and np.abs(fractions - 0.5).max() < 0.7
