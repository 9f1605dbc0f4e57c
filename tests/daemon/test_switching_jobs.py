"""A job that switches: its twins, and what is stored of it."""

import contextlib

import numpy as np
import pytest

from harness import wait_until
from test_hidden_states import chain_run, exact, solvated_run
from wire_client import RefusedError


def work_of(client, job):
    return client.fetch_samples(job=job)["series"]["reduced_work"]


def test_twins_turn_a_slow_torsion_in_the_end_states(client):
    """A run that stays in its first well is 4 kJ/mol off."""
    result = client.finish(client.submit(**chain_run(client, time=100, switch_time=0.2, switch_every=0.2))["job"])
    assert result["hidden_states"]["twins"] > 0
    assert result["hidden_states"]["bridges"] == 0
    assert result["motions"][0]["transitions"] > 20
    assert result["delta_g_error"] < 0.6
    assert result["delta_g"] == pytest.approx(exact(2)[0] - exact(-2)[0], abs=3 * result["delta_g_error"])


def test_extending_killing_and_pausing_change_no_bit(lab):
    """With twins, on a ladder of tables."""
    daemon, client = lab.start(server={"checkpoint_seconds": 0.005})
    fields = {"switch_time": 0.5, "switch_every": 0.2, "switch_hold": 10, "equilibrate": 1}
    unbroken = client.finish(client.submit(**solvated_run(client, time=40, **fields))["job"])
    assert unbroken["hidden_states"]["twins"] > 0
    assert np.isfinite(np.frombuffer(work_of(client, unbroken["job"]))).sum() == 2 * 197

    job = client.submit(**solvated_run(client, time=20, **fields))["job"]
    client.finish(job)
    client.extend(job=job, time=19)
    wait_until(lambda: client.watch(job=job)["samples"] > 200, "a checkpoint")
    daemon.kill()
    client = lab.start_again(daemon)
    client.extend(job=job, time=1)
    with contextlib.suppress(RefusedError):  # it may be done already
        client.pause(job=job)
        client.resume(job=job)
    result = client.finish(job)
    assert (result["digest"], result["delta_g"]) == (unbroken["digest"], unbroken["delta_g"])
    assert work_of(client, job) == work_of(client, unbroken["job"])
