"""Finds the smallest periodic cell that keeps a rigid solute a given gap away from its images. Lengths are in nm, and
a cell's vectors are the rows of a matrix.

The solute meets its image at v if v is the difference of two of its atoms' positions. So the gap to that image is the
distance from v to the set of all differences, and the task is to keep every lattice vector clear of that set. Many
random starts are refined on a grid of those distances, and the best few on the atoms themselves.
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import ndimage, optimize, signal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hrex._inputs import Reals

_STARTS, _FINALISTS = 100, 10
_ITERATIONS, _LONGEST_STEP = 15, 0.15  # of one refinement; the step is a part of the cell's width
_GRID_POINTS = 40  # across the solute
_FACE_CENTRED = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]]) / np.sqrt(2)  # the densest packing of unit spheres

Gaps = Callable[[Reals], tuple[Reals, Reals]]
"""For each of some lattice vectors, the gap to the image there, and its gradient."""


def volume(cell: Reals) -> float:
    return abs(float(np.linalg.det(cell)))


def _indices_within(cell: Reals, radius: float) -> Reals:
    """Of the lattice vectors up to that length, one of each opposite pair. The cell's own are always among them."""
    bounds = np.maximum(radius * np.linalg.norm(np.linalg.inv(cell), axis=0), 1).astype(int)
    indices = np.indices(2 * bounds + 1).reshape(3, -1).T - bounds
    indices = indices[len(indices) // 2 + 1 :]
    return np.array(indices[(np.linalg.norm(indices @ cell, axis=1) <= radius) | (np.abs(indices).sum(axis=1) == 1)])


def _diameter(points: Reals) -> float:
    """An upper bound."""
    return 2 * float(np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1).max())


def _exact_gaps(points: Reals, reach: float) -> Gaps:
    """Gaps beyond `reach` count as `reach`."""
    tree = KDTree(points)

    def gaps(vectors: Reals) -> tuple[Reals, Reals]:
        values, slopes = np.full(len(vectors), float(reach)), np.zeros_like(vectors)
        for row, vector in enumerate(vectors):
            along = points @ vector / np.linalg.norm(vector)
            image = points[along + np.linalg.norm(vector) < along.max() + reach] + vector
            distances, partners = tree.query(image, distance_upper_bound=reach)
            if len(image) and distances[atom := distances.argmin()] < reach:
                values[row] = distances[atom]
                slopes[row] = (image[atom] - points[partners[atom]]) / max(distances[atom], 1e-9)
        return values, slopes

    return gaps


def _gridded_gaps(points: Reals, reach: float) -> Gaps:
    """Negative where the image overlaps, so that an optimiser finds its way out."""
    spacing = (np.ptp(points, axis=0).max() + reach) / _GRID_POINTS
    voxels = np.rint((points - points.min(axis=0)) / spacing).astype(int)
    solute = np.zeros(voxels.max(axis=0) + 1)
    solute[tuple(voxels.T)] = 1
    overlaps = np.pad(signal.correlate(solute, solute, method="fft") > 0.5, int(reach / spacing) + 1)
    field = spacing * (ndimage.distance_transform_edt(~overlaps) - ndimage.distance_transform_edt(overlaps))
    centre, offsets = np.array(field.shape) // 2, 0.5 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])

    def gaps(vectors: Reals) -> tuple[Reals, Reals]:
        values = ndimage.map_coordinates(
            field, (vectors / spacing + centre + offsets[:, None]).T, order=1, mode="nearest"
        )
        return values[:, 0], (values[:, 1:4] - values[:, 4:]) / spacing

    return gaps


def _shorten(cell: Reals) -> Reals:
    """The same lattice, by its shortest vectors."""
    cell, choices = cell.copy(), np.array(list(itertools.product((-1, 0, 1), repeat=3)))
    while True:
        cell = cell[np.argsort(np.linalg.norm(cell, axis=1))]
        before = np.sum(cell**2)
        for row in range(3):
            candidates = choices[choices[:, row] == 1] @ cell
            cell[row] = candidates[np.linalg.norm(candidates, axis=1).argmin()]
        if np.sum(cell**2) > before - 1e-9:
            return cell


def _shrink(cell: Reals, gaps: Gaps, gap: float, span: float) -> Reals:
    """Goes towards a local minimum of the volume. The result may fall short of the gap. No image beyond `span` is
    within the gap."""
    near = _indices_within(cell, (1 + _LONGEST_STEP) * span)
    known: dict[bytes, tuple[Reals, Reals]] = {}

    def at(flat: Reals) -> tuple[Reals, Reals]:
        if flat.tobytes() not in known:
            known[flat.tobytes()] = gaps(near @ flat.reshape(3, 3))
        return known[flat.tobytes()]

    weight = np.sum(cell**2) / 9  # makes the first steps about as long as the cell's vectors allow

    def cost(flat: Reals) -> tuple[float, Reals]:
        trial = flat.reshape(3, 3)
        return weight * np.log(volume(trial) + 1e-9), weight * np.linalg.pinv(trial).T.ravel()

    clear = {
        "type": "ineq",
        "fun": lambda flat: at(flat)[0] - gap,
        "jac": lambda flat: (near[:, :, None] * at(flat)[1][:, None, :]).reshape(-1, 9),
    }
    limit = _LONGEST_STEP * volume(cell) ** (1 / 3)
    bounds = [(each - limit, each + limit) for each in cell.ravel()]
    found = optimize.minimize(
        cost, cell.ravel(), jac=True, method="SLSQP", bounds=bounds, constraints=clear, options={"maxiter": _ITERATIONS}
    )
    return _shorten(found.x.reshape(3, 3))


def _widen(cell: Reals, gaps: Gaps, gap: float, span: float) -> Reals:
    """Scales the cell up until it has the gap."""
    while (lack := gap - gaps(_indices_within(cell, span) @ cell)[0].min()) > 0:
        cell = cell * (1 + (lack + 1e-3) / span)
    return cell


def _upright(cell: Reals) -> tuple[Reals, Reals]:
    """A rotation, and the rotated cell in OpenMM's reduced form, with its least height as great as can be."""
    choices = []
    for order in itertools.permutations(range(3)):
        basis = cell[list(order)]
        axes, triangle = np.linalg.qr((basis * np.sign(np.linalg.det(basis))).T)
        signs = np.sign(np.diag(triangle))
        choices.append((axes * signs, triangle.T * signs))
    rotation, box = max(choices, key=lambda choice: np.diag(choice[1]).min())
    for row, by in ((2, 1), (2, 0), (1, 0)):
        box[row] -= box[by] * np.round(box[row, by] / box[by, by])
    return rotation, np.tril(box)


def least_gap(points: Reals, cell: Reals, reach: float) -> float:
    """Between the points and any of their images, or `reach` if that is less."""
    return float(_exact_gaps(points, reach)(_indices_within(cell, _diameter(points) + reach) @ cell)[0].min())


def tightest_cell(points: Reals, gap: float, least_height: float) -> tuple[Reals, Reals]:
    """A proper rotation, and the cell in OpenMM's reduced form that suits `points @ rotation`."""
    reach, span = gap + 0.5, _diameter(points) + gap
    rough, exact = _gridded_gaps(points, reach), _exact_gaps(points, reach)
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    ellipsoid = (np.ptp(centred @ axes, axis=0) + gap)[:, None] * axes.T
    cells = []
    for turn in Rotation.random(_STARTS, np.random.default_rng(0)).as_matrix():
        cell = _shorten(_FACE_CENTRED @ turn @ ellipsoid)
        cells.append(_widen(_shrink(_shrink(cell, rough, gap, span), rough, gap, span), rough, gap, span))
    finalists = [_widen(cell, exact, gap, span) for cell in sorted(cells, key=volume)[:_FINALISTS]]
    finalists += [_widen(_shrink(cell, exact, gap, span), exact, gap, span) for cell in finalists]
    upright = [_upright(cell) for cell in finalists]
    high = [(turn, box * max(1, least_height / np.diag(box).min())) for turn, box in upright]
    return min(high, key=lambda choice: volume(choice[1]))
