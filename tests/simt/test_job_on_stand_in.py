"""A whole job through hrex, the daemon and the CUDA engine, with the stand-in for a card."""

import numpy as np
import pytest

import harness


@pytest.mark.usefixtures("needs_stand_in")
def test_a_job_gives_the_samples_of_the_cpu_engine(start_daemon, tmp_path):
    """Both engines draw the same noise, so in double precision they minimise, step and exchange alike."""
    rows = (harness.CASES / "alanine-umbrella" / "states.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "ladder.tsv").write_text("".join(rows[:4]))
    words = ["run", *harness.case_files("alanine-umbrella"), "--ladder", tmp_path / "ladder.tsv", "--seed", 1]
    words += ["--time", "0.16ps", "--equilibrate", "0.04ps", "--exchange-every", "0.02ps", "--precision", "double"]
    results = {}
    for device in "cpu", "cuda":
        daemon = start_daemon(device=device, env=harness.stand_in_host(shuffle=1))
        results[device] = harness.Hrex(daemon.address).json(*words, "--device", device, "--out", tmp_path / device)
    assert (results["cuda"]["status"], results["cuda"]["device"], results["cuda"]["samples"]) == ("done", "cuda:0", 8)
    card, cpu = (np.load(tmp_path / device / "reduced_energies.npy") for device in ("cuda", "cpu"))
    np.testing.assert_allclose(card, cpu, atol=1e-4)
    assert (tmp_path / "cuda/replica_states.tsv").read_text() == (tmp_path / "cpu/replica_states.tsv").read_text()
    assert results["cuda"]["free_energies"] == pytest.approx(results["cpu"]["free_energies"], abs=1e-3)


@pytest.mark.usefixtures("needs_stand_in")
def test_switches_do_the_work_of_the_cpu_engine(start_daemon, tmp_path):
    rows = (harness.CASES / "alanine-umbrella" / "states.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "ladder.tsv").write_text("".join(rows[:4]))
    words = ["run", *harness.case_files("alanine-umbrella"), "--ladder", tmp_path / "ladder.tsv", "--seed", 1]
    words += ["--time", "0.1ps", "--exchange-every", "0.02ps", "--switch-time", "0.04ps", "--switch-hold", 3]
    for device in "cpu", "cuda":
        run = harness.Hrex(start_daemon(device=device, env=harness.stand_in_host(shuffle=1)).address)
        run(*words, "--no-minimize", "--precision", "double", "--device", device, "--out", tmp_path / device)
    card, cpu = (np.loadtxt(tmp_path / device / "work.tsv", skiprows=1) for device in ("cuda", "cpu"))
    assert card.shape == (2, 4)
    np.testing.assert_allclose(card, cpu, atol=1e-4)
