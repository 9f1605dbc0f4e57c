"""Recorded variables, and the free-energy surfaces over them: against exact ones, and against pymbar's."""

import contextlib
from itertools import product

import numpy as np
import openmm as mm
import pymbar
import pytest

import hrex as library
from client_support import GAS_CONSTANT
from example_support import load_example, run_page
from harness import DEVICE, PRECISION, Daemon, case_files
from hrex.report import main as report_command

KT = GAS_CONSTANT * 300
FIELD = "12*(x^2 - 1)^2 + 10*(y - 0.4*x)^2 + 50*z^2"
QUICK = {"timestep": 0.02, "friction": 5, "exchange_every": 0.2, "frames_every": 0, "equilibrate": 4}


def field(x, y):
    return 12 * (x**2 - 1) ** 2 + 10 * (y - 0.4 * x) ** 2


def on_the_particle(energy):
    force = mm.CustomExternalForce(energy)
    force.addParticle(0)
    return force


def particle(*forces):
    system = mm.System()
    system.addParticle(2)
    for force in on_the_particle(FIELD), *forces:
        system.addForce(force)
    return system


def umbrellas(energy, **defaults):
    force = mm.CustomCVForce(energy)
    for name in "xy":
        force.addCollectiveVariable(name, on_the_particle(name))
    for name, value in defaults.items():
        force.addGlobalParameter(name, value)
    return force


def along_x(client, time, **options):
    system = particle(umbrellas("40*(x - x0)^2", x0=0))
    ladder = [{"temperature": 300, "x0": centre} for centre in np.linspace(-1.4, 1.4, 8)]
    return client.submit(system, np.zeros((1, 3)), ladder, time=time, **QUICK | options)


def exact(surface, thermal_energy=KT, bias=lambda x: 0):
    """By the midpoint rule within each bin. The first variable is x."""
    edges = (*surface.edges, np.linspace(-4, 4, 11))[:2]
    x, y = (np.linspace(each[0], each[-1], 40 * (len(each) - 1) + 1) for each in edges)
    x, y = np.meshgrid((x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2, indexing="ij")
    weights = np.exp(-(field(x, y) + bias(x)) / thermal_energy).reshape(len(edges[0]) - 1, 40, -1, 40).sum((1, 3))
    values = -thermal_energy * np.log(weights if len(surface.edges) == 2 else weights.sum(1))
    return values - values[surface.reference]


def deviations(surface, **ensemble):
    """In standard errors, of the bins with enough samples."""
    chosen = (surface.counts >= 30) & (surface.errors > 0)
    return (surface.free_energies - exact(surface, **ensemble))[chosen] / surface.errors[chosen]


def assert_exact(surface, least_bins, **ensemble):
    found = deviations(surface, **ensemble)
    assert len(found) >= least_bins
    assert np.abs(found).max() < 4


@pytest.fixture(scope="module")
def grid():
    """A finished job with windows over x and y."""
    system = particle(umbrellas("25*(x - x0)^2 + 15*(y - y0)^2", x0=0, y0=0))
    ladder = [{"temperature": 300, "x0": x, "y0": y} for x, y in product(np.linspace(-1.3, 1.3, 5), (-0.7, 0, 0.7))]
    with (
        contextlib.closing(Daemon()) as daemon,
        library.connect(daemon.start().address, device=DEVICE, precision=PRECISION) as client,
    ):
        job = client.submit(system, np.zeros((1, 3)), ladder, time=120, seed=1, **QUICK)
        job.wait()
        yield job


def test_two_dimensions_are_exact(grid):
    surface = grid.surface("x", "y", bins=(12, 8), ranges={"x": (-1.5, 1.5), "y": (-1.2, 1.2)})
    assert surface.state is None
    assert_exact(surface, 50)
    assert np.median(surface.errors[surface.counts >= 30]) < 0.6
    assert [each.variables for each in grid.result().surfaces] == [("x",), ("y",), ("x", "y")]
    assert_exact(grid.result().surface("x"), 40)


@pytest.mark.parametrize("names", ["x", "xy"])
def test_pymbar_agrees(grid, names):
    surface, samples = grid.surface(*names, bins=6), grid.result().samples
    by_state = np.argsort(samples.states.ravel(), kind="stable")
    points = np.column_stack([samples.variables[name].ravel()[by_state] for name in names])
    x, y = (samples.variables[name].ravel()[by_state] for name in "xy")
    x0, y0 = np.array([list(state.parameters.values()) for state in samples.ladder])[np.sort(samples.states, None)].T
    unbiased = (samples.potential_energies.ravel()[by_state] - 25 * (x - x0) ** 2 - 15 * (y - y0) ** 2) / KT
    np.testing.assert_allclose(samples.unbiased_energies.ravel()[by_state], unbiased, atol=1e-9)

    # pymbar's bins lack their upper edges.
    edges = [each + np.linspace(-1e-12, 1e-12, len(each)) for each in surface.edges]
    theirs = pymbar.FES(*samples.for_pymbar())
    theirs.generate_fes(unbiased, points, histogram_parameters={"bin_edges": edges})
    filled = surface.counts > 0
    centres = np.stack(np.meshgrid(*surface.centres, indexing="ij"), -1)
    lowest = centres[surface.reference].tolist()
    expected = theirs.get_fes(
        centres[filled],
        reference_point="from-specified",
        fes_reference=lowest if len(names) > 1 else lowest[0],
        uncertainty_method="analytical",
    )
    np.testing.assert_allclose(surface.free_energies[filled], KT * expected["f_i"], atol=1e-5)
    assert np.isnan(surface.free_energies[~filled]).all()
    # pymbar takes the samples to be independent, which gives the least error that a bin may have.
    chosen = surface.errors[filled] > 0
    ratios = surface.errors[filled][chosen] / (KT * expected["df_i"][chosen])
    assert 0.999 < ratios.min() < 1.1


def test_errors_allow_for_correlation(client):
    """Samples are a tenth of the time apart that they take to decorrelate."""
    jobs = [along_x(client, 16, seed=seed, exchange_every=0.04) for seed in range(8)]
    for job in jobs:
        job.wait()
    found = np.concatenate([deviations(job.surface("x", bins=10, ranges={"x": (-1.3, 1.3)})) for job in jobs])
    assert 0.6 < np.sqrt(np.mean(found**2)) < 1.4


def test_windows_may_be_rows_of_a_table_at_several_temperatures(client):
    """The same force holds a term that is no umbrella, and stays."""
    springs = mm.CustomExternalForce("k*(x - x0)^2")
    for name in "k", "x0":
        springs.addPerParticleParameter(name)
    springs.addParticle(0, [3, 1])
    springs.addParticle(0, [40, 0])
    springs.setName("springs")
    windows = library.Override(np.linspace(-1.4, 1.4, 8)[:, None], rows=[1], column="x0")
    ladder = [{"temperature": kelvin} for kelvin in np.linspace(350, 280, 8)]
    system = particle(springs, umbrellas("0"))
    job = client.submit(system, np.zeros((1, 3)), ladder, tables={"springs": windows}, time=80, seed=2, **QUICK)
    assert_exact(job.wait().surface("x"), 30, thermal_energy=GAS_CONSTANT * 350, bias=lambda x: 3 * (x - 1) ** 2)


def test_a_ladder_of_temperatures_gives_each_state_s_surface(client):
    ladder = [{"temperature": kelvin} for kelvin in (300, 550, 1000)]
    job = client.submit(particle(umbrellas("0")), np.zeros((1, 3)), ladder, time=120, repeats=2, seed=3, **QUICK)
    assert job.wait().samples.unbiased_energies is None
    assert job.result().surface("x").state == 0
    assert_exact(job.surface("x", bins=16), 10)
    assert_exact(job.surface("x", bins=16, state=2), 10, thermal_energy=GAS_CONSTANT * 1000)


def dihedral(a, b, c, d):
    first, axis, last = b - a, c - b, d - c
    normal, next_normal = np.cross(first, axis), np.cross(axis, last)
    return np.arctan2(np.linalg.norm(axis, axis=-1) * np.sum(first * next_normal, -1), np.sum(normal * next_normal, -1))


def test_atoms_are_measured_in_each_sample_s_frame(client):
    ladder = [{"phi0": centre} for centre in (-2.6, -2.4, -2.2)]
    record = ["phi=4-6-8-14", "1-18", "bend=6-8-14"]
    options = {"time": 0.4, "exchange_every": 0.02, "frames_every": 0.02, "seed": 4}
    job = client.submit(*case_files("alanine-umbrella"), ladder, record=record, **options)
    result = job.wait()
    assert result.samples.swaps_accepted.any()
    for state in range(3):
        x = job.frames(state).positions.swapaxes(0, 1)
        found = {name: values[result.samples.states == state] for name, values in result.samples.variables.items()}
        np.testing.assert_allclose(found["phi"], dihedral(*x[[4, 6, 8, 14]]), atol=1e-4)
        np.testing.assert_allclose(found["1-18"], np.linalg.norm(x[1] - x[18], axis=1), atol=1e-5)
        arms = [(x[end] - x[8]) / np.linalg.norm(x[end] - x[8], axis=1, keepdims=True) for end in (6, 14)]
        np.testing.assert_allclose(np.cos(found["bend"]), np.sum(arms[0] * arms[1], 1), atol=1e-4)
    surface = result.surface("phi", "1-18")
    assert (surface.units, surface.state, surface.edges[0][-1]) == (("rad", "nm"), None, np.pi)


def test_replicas_that_pass_through_hidden_states_keep_their_values(client):
    stiffening = on_the_particle("k*x^2")
    stiffening.addGlobalParameter("k", 0)
    options = QUICK | {"timestep": 0.01, "frames_every": 0.2, "equilibrate": 10, "repeats": 2, "seed": 6}
    job = client.submit(
        particle(stiffening, umbrellas("0")), np.zeros((1, 3)), [{"k": 0}, {"k": 2000}], time=60, **options
    )
    result = job.wait()
    assert result.details["hidden_states"]["bridges"] > 0
    states, found = result.samples.states[:, 2:], result.samples.variables["x"][:, 2:]
    for state in 0, 1:
        np.testing.assert_allclose(found[states == state], job.frames(2 + state).positions[:, 0, 0], atol=1e-6)
    assert_exact(job.surface("x", bins=8, ranges={"x": (-1.4, 1.4)}), 4)


def test_only_atoms_that_nothing_joins_take_the_nearest_image(client):
    system = mm.System()
    system.setDefaultPeriodicBoxVectors(*2 * np.eye(3))
    tether, loose = mm.HarmonicBondForce(), mm.CustomBondForce("0")
    for _ in range(3):
        system.addParticle(1e6)
    tether.addBond(0, 1, 1.5, 10)
    loose.addBond(0, 2)
    loose.setUsesPeriodicBoundaryConditions(True)
    system.addForce(tether)
    system.addForce(loose)
    positions = np.array([[0, 0, 0], [1.5, 0, 0], [0, 1.5, 0]])
    job = client.submit(system, positions, record=["0-1", "0-2"], time=0.002, minimize=False)
    assert [values.item() for values in job.wait().samples.variables.values()] == pytest.approx([1.5, 0.5], abs=1e-4)


def test_a_resumed_run_records_the_same(client):
    whole, parts = (along_x(client, time, seed=5) for time in (4, 2))
    parts.wait()
    parts.extend(2)
    expected, found = whole.wait(), parts.wait()
    np.testing.assert_array_equal(found.samples.variables["x"], expected.samples.variables["x"])
    np.testing.assert_array_equal(found.surface("x").errors, expected.surface("x").errors)


def test_the_files_and_the_report_have_them(grid, tmp_path):
    grid.save(tmp_path)
    expected, found = grid.result(), library.load(tmp_path)
    header = (tmp_path / "samples.tsv").read_text().partition("\n")[0]
    assert header.endswith("\tvolume\tx\ty\tunbiased_reduced_energy")
    np.testing.assert_allclose(found.samples.variables["y"], expected.samples.variables["y"], rtol=1e-11)
    np.testing.assert_allclose(found.samples.unbiased_energies, expected.samples.unbiased_energies, rtol=1e-11)
    np.testing.assert_array_equal(found.surface("x", "y").errors, expected.surface("x", "y").errors)
    assert report_command([str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert all(title in page for title in ("Free energy over x and y", "Free energy along y", "Without the umbrellas"))


def test_the_command_line_records(hrex, tmp_path):
    flags = "--record", "phi=4-6-8-14", "--record", "state=1-18", "--time", "0.1ps", "--exchange-every", "0.02ps"
    hrex("run", *case_files("alanine-vacuum"), *flags, "--out", tmp_path)
    samples = library.load(tmp_path).samples
    assert list(samples.variables) == ["phi", "state"]
    assert not samples.states.any()
    assert (samples.variables["state"] > 0.3).all()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (["z"], "no collective variable z; it has x#1, y#1, x#2, y#2"),
        (["x#1", "x#1=y#2"], "x#1 is given twice"),
        (["0-1"], "there is no atom 1"),
        (["0-0"], "has atom 0 twice"),
        (["a b=x#1"], "neither a collective variable's name nor two to four atoms"),
        (["0-1-2-3-4"], "neither"),
        (["x" * 80], "under 80 bytes"),
        ([f"a{k}=x#1" for k in range(17)], "past the limit of 16"),
    ],
)
def test_bad_records_are_refused(client, record, message):
    with pytest.raises((library.BadInput, library.LimitExceeded), match=message):
        client.submit(particle(umbrellas("0"), umbrellas("0")), np.zeros((1, 3)), record=record, time=1)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("z", {}, "did not record z"),
        ("", {}, "one or two"),
        ("xx", {}, "given twice"),
        ("xy", {"bins": 201}, "from 1 to 40000"),
        ("x", {"bins": 0}, "from 1 to 40000"),
        ("x", {"bins": (3, 3)}, "a number for each variable"),
        ("x", {"ranges": {"x": (1, 1)}}, "is empty"),
        ("x", {"ranges": {"x": (-1e308, 1e308)}}, "too wide"),
        ("x", {"ranges": {"x": 3}}, "its lower and its upper end"),
        ("x", {"ranges": {"y": (0, 1)}}, "not among the variables"),
        ("x", {"state": 15}, "0 to 14"),
    ],
)
def test_bad_surfaces_are_refused(grid, names, options, message):
    with pytest.raises(library.BadInput, match=message):
        grid.surface(*names, **options)


def test_a_range_without_samples_is_empty(grid):
    surface = grid.surface("x", ranges={"x": (50, 60)})
    assert surface.reference is None
    assert np.isnan(surface.free_energies).all()


def test_windows_that_nothing_ties_have_no_error_bar(client):
    ladder = [{"x0": -1}, {"x0": 1}]
    system = particle(umbrellas("2000*(x - x0)^2", x0=0))
    options = QUICK | {"timestep": 0.005, "exchange_every": 0.05, "equilibrate": 1}
    surface = client.submit(system, np.zeros((1, 3)), ladder, time=4, sampling="plain", **options).wait().surface("x")
    is_beside_reference = (surface.centres[0] > 0) == (surface.centres[0][surface.reference] > 0)
    assert np.isfinite(surface.errors).tolist() == (is_beside_reference & (surface.counts > 0)).tolist()


def test_nearby_states_record_but_give_no_surface(client):
    job = along_x(client, 2, nearby_states=1)
    assert job.wait().surfaces == []
    assert job.result().samples.variables["x"].shape == (10, 8)
    with pytest.raises(library.Unsupported, match="nearby_states"):
        job.surface("x")


def test_the_example_runs(daemon):
    options = {"time": 0.1, "exchange_every": 0.02, "sampling": "plain", "minimize": False}
    surface = load_example("umbrellas").sample(2, server=daemon.address, **options).surface("phi", "psi")
    assert surface.state is None
    assert surface.counts.sum() > 0


def test_the_page_runs(tmp_path):
    assert "[" in run_page("collective-variables.md", tmp_path)


def test_there_is_no_derivative_by_an_umbrella_s_centre(client):
    ladder = client.load_system(particle(umbrellas("(x - x0)^2", x0=0))).define_states()
    with pytest.raises(library.Unsupported, match="no derivative by x0"):
        ladder.evaluate_frames(np.zeros((1, 1, 3)), du_dp=["x0"])
