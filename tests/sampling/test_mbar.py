"""The server's MBAR against pymbar, on the same reduced energies."""

import subprocess

import numpy as np
import pymbar
import pytest

from harness import BIN


def ours(energies, sampled):
    """`energies` is [iteration][sampled state][state]; the replicas are shuffled here."""
    iterations, _, count = energies.shape
    states = np.random.default_rng(0).permuted(np.tile(np.arange(sampled), (iterations, 1)), axis=1)
    by_replica = np.take_along_axis(energies, states[:, :, None], axis=1)
    counts = np.array([iterations, sampled, count, sampled], dtype=np.int64)
    request = counts.tobytes() + states.astype(np.int32).tobytes() + by_replica.tobytes()
    done = subprocess.run([BIN.parent / "tests" / "estimate_stdin"], input=request, stdout=subprocess.PIPE, check=True)
    values = np.frombuffer(done.stdout)
    return values[:count], values[count : 2 * count], values[2 * count :].reshape(count, count)


def theirs(energies, sampled):
    iterations, _, count = energies.shape
    counts = [iterations] * sampled + [0] * (count - sampled)
    mbar = pymbar.MBAR(energies.transpose(2, 1, 0).reshape(count, -1), counts, solver_protocol="robust")
    result = mbar.compute_free_energy_differences()
    return result["Delta_f"][0], result["dDelta_f"][0], mbar.compute_overlap()["matrix"]


def harmonic(random, centres, widths, sampled, iterations=300):
    x = centres[:sampled] + widths[:sampled] * random.standard_normal((iterations, sampled))
    return 0.5 * ((x[:, :, None] - centres) / widths) ** 2


def random_ladder(random):
    count = random.integers(2, 12)
    centres = np.cumsum(random.uniform(0, 1.5, count))
    return harmonic(random, centres, random.uniform(0.6, 1.5, count), count) + random.normal(0, 5, count), count


def unordered_ladder(random):
    return harmonic(random, random.permutation(8) * 2.5, np.ones(8), 8), 8


def unsampled_ends(random):
    return harmonic(random, np.array([0, 1, 2, -0.5, 2.4]), np.array([1, 1, 1, 0.8, 0.7]), 3), 3


def hard_walls(random):
    """Uniform states in nested intervals: most samples have an infinite energy in the narrow ones."""
    lengths = 0.4 ** np.arange(5)
    x = lengths * random.random((300, 5))
    return np.where(x[:, :, None] < lengths, 0, np.inf), 5


def temperatures(random):
    """A system of 3,000 harmonic degrees of freedom, far below zero in energy."""
    thermal = 2.5 * 1.03 ** np.arange(6)
    return (thermal * random.gamma(1500, size=(300, 6)) - 3000)[:, :, None] / thermal, 6


@pytest.mark.parametrize("make", [random_ladder, unordered_ladder, unsampled_ends, hard_walls, temperatures])
def test_agrees_with_pymbar(make):
    ratios = []
    for seed in range(31):
        energies, sampled = make(np.random.default_rng(seed))
        free_energies, errors, overlap = ours(energies, sampled)
        expected, expected_errors, expected_overlap = theirs(energies, sampled)
        np.testing.assert_allclose(free_energies, expected, atol=1e-6)
        np.testing.assert_allclose(overlap, expected_overlap, atol=1e-4)
        assert (errors[1:sampled] > 0.999 * expected_errors[1:sampled]).all()
        ratios.append(errors[-1] / expected_errors[-1])
    # These samples are independent. Looking for correlation makes one error bar noisy, but not the typical one wider.
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
