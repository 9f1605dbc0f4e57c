import tracemalloc

import numpy as np
import pytest
from openmm import unit

import hrex as library
from hrex import _batch
from springs import OWN, energy, frames, springs

SCALES = np.array([1, 0.5, 2])
TABLES = np.array([OWN, np.add(OWN, (0, 0.02)), OWN * 3])


@pytest.fixture
def ladder(exact_client):
    with exact_client.load_system(springs()).define_states({"scale": SCALES}, tables={"Springs": TABLES}) as defined:
        yield defined


@pytest.fixture(params=[4 << 20, 3000, 700, 1])
def any_request_size(request, monkeypatch):
    """A whole batch, some frames, some of a frame's states, or one result."""
    monkeypatch.setattr(_batch, "_REQUEST_BYTES", request.param)


def energies(x):
    return np.stack([energy(x, table, scale) for table, scale in zip(TABLES, SCALES, strict=True)], axis=-1)


def test_a_dense_batch_has_u_and_both_derivatives(ladder, any_request_size):
    x = frames(11)
    batch = ladder.evaluate_frames(x, du_dx=True, du_dp=["Springs", "scale"])
    stretch = np.linalg.norm(np.diff(x, axis=1), axis=2)[:, None] - TABLES[..., 1]
    by_row = SCALES[:, None, None] * np.stack([stretch**2 / 2, -TABLES[..., 0] * stretch], axis=-1)
    nudges = 1e-6 * np.eye(15).reshape(15, 1, 5, 3)
    by_x = np.moveaxis(energies(x + nudges) - energies(x - nudges), 0, -1) / 2e-6
    assert batch.u == pytest.approx(energies(x), abs=1e-6)
    assert batch.du_dp["scale"] == pytest.approx(energies(x) / SCALES, abs=1e-6)
    assert batch.du_dp["Springs"] == pytest.approx(by_row, abs=1e-6)
    assert batch.du_dx == pytest.approx(by_x.reshape(11, 3, 5, 3), abs=1e-3)


def test_pairs_come_back_in_their_own_order(ladder, any_request_size):
    x, pairs = frames(20), np.random.default_rng(2).integers(0, (20, 3), (25, 2))
    dense, sparse = (ladder.evaluate_frames(x, pairs=each, du_dx=True, du_dp=True) for each in (None, pairs))
    assert np.array_equal(sparse.u, dense.u[tuple(pairs.T)])
    assert np.array_equal(sparse.du_dx, dense.du_dx[tuple(pairs.T)])
    assert np.array_equal(sparse.du_dp["Springs"], dense.du_dp["Springs"][tuple(pairs.T)])


def test_positions_in_every_form(ladder):
    x = frames(4)
    for form in (x.tolist(), 10 * x * unit.angstrom, np.asfortranarray(x), x.astype(">f8"), x.repeat(2, 0)[::2]):
        assert ladder.evaluate_frames(form, states=[2, 0]).u == pytest.approx(energies(x)[:, [2, 0]], abs=1e-6)
    single = ladder.evaluate_frames(x[0].astype(np.float32), du_dx=True)
    assert (single.du_dx.shape, single.du_dx.dtype) == ((1, 3, 5, 3), np.float32)
    assert single.u == pytest.approx(energies(x[:1]), rel=1e-5)


def test_empty_batches(ladder):
    assert ladder.evaluate_frames(frames(0), du_dp=True).du_dp["Springs"].shape == (0, 3, 4, 2)
    assert ladder.evaluate_frames(frames(2), pairs=[]).u.shape == (0,)
    assert ladder.evaluate_frames(frames(2), states=[]).u.shape == (2, 0)


def test_a_frame_that_is_not_finite_spoils_no_other(ladder):
    x = frames(3)
    x[1, 2, 0] = np.nan
    assert np.isposinf(ladder.evaluate_frames(x).u).tolist() == [[False] * 3, [True] * 3, [False] * 3]


def test_each_frame_keeps_its_box(exact_client, any_request_size):
    system = springs()
    system.getForce(0).setUsesPeriodicBoundaryConditions(True)
    x, edges = frames(9), np.linspace(2, 3, 9)
    moved, boxes = x.copy(), edges[:, None, None] * np.eye(3)
    moved[:, 0, 0] += edges
    with exact_client.load_system(system).define_states() as ladder:
        for batches in (
            [ladder.evaluate_frames(moved, boxes)],
            ladder.stream_frames(moved, boxes),
            ladder.stream_frames(zip(moved, boxes, strict=True)),
        ):
            assert np.concatenate([batch.u[:, 0] for batch in batches]) == pytest.approx(energy(x), abs=1e-6)
        found = ladder.evaluate_frames(moved, boxes, pairs=[(7, 0), (2, 0)]).u
        assert found == pytest.approx(energy(x[[7, 2]]), abs=1e-6)
        boxes[7, 0, 1] = 1
        for attempt in (
            lambda: ladder.evaluate_frames(moved, boxes),
            lambda: ladder.evaluate_frames(moved, boxes, pairs=[(7, 0), (2, 0)]),
            lambda: list(ladder.stream_frames(moved, boxes)),
            lambda: list(ladder.stream_frames(zip(moved, boxes, strict=True))),
        ):
            with pytest.raises(library.BadInput, match="boxes: frame 7:") as refusal:
                attempt()
            assert (refusal.value.field, refusal.value.frame) == ("boxes", 7)


def test_a_stream_reads_only_a_little_ahead_and_may_be_left(ladder):
    read = []

    def endless():
        while True:
            read.append(frames(len(read) % 3))
            yield read[-1]

    for index, batch in zip(range(8), ladder.stream_frames(endless()), strict=False):
        assert batch.u == pytest.approx(energies(read[index]), abs=1e-6)
        assert len(read) <= index + 2 * _batch._UNDER_WAY
    assert ladder.evaluate_frames(frames(1)).u == pytest.approx(energies(frames(1)), abs=1e-6)


def test_a_large_array_is_never_copied_whole(exact_client, monkeypatch):
    monkeypatch.setattr(_batch, "_REQUEST_BYTES", 1 << 19)
    x = np.broadcast_to(np.random.default_rng(1).random((2000, 3)), (500, 2000, 3))
    with exact_client.load_system(library.free_particles(np.ones(2000), 3)).define_states() as ladder:
        tracemalloc.start()
        count = sum(len(batch.du_dx) for batch in ladder.stream_frames(x, du_dx=True))
        count += len(ladder.evaluate_frames(x).u)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert count == 1000
    assert peak < x.nbytes / 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"positions": np.zeros((2, 4, 3))}, r"5 atoms, 3\], but have the shape \(2, 4, 3\)"),
        ({"positions": "frames.dcd"}, "positions: "),
        ({"boxes": np.zeros((3, 3, 3))}, "boxes: must be"),
        ({"pairs": [(0, 0), (2, 0)]}, "row 1 names frame 2, but there are 2"),
        ({"pairs": [(0, 3)]}, "row 0 names state 3"),
        ({"pairs": [0, 1]}, "rows of a frame and a state"),
        ({"pairs": [(0, 0)], "states": [0]}, "leave out `states`"),
        ({"states": [3]}, "states"),
        ({"du_dp": "Spring"}, "the nearest name is 'Springs'"),
    ],
)
def test_bad_input_names_its_cause(ladder, options, words):
    with pytest.raises((library.BadInput, library.BadRequest), match=words):
        ladder.evaluate_frames(**{"positions": frames(2)} | options)
