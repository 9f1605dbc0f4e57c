"""The search for a tight cell, and what `hrex plan` does before it needs OpenFE."""

import importlib.util
import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from hrex.plan import _lattice, main


@pytest.fixture(autouse=True)
def fewer_starts(monkeypatch):
    monkeypatch.setattr(_lattice, "_STARTS", 20)
    monkeypatch.setattr(_lattice, "_FINALISTS", 3)


def checked_volume(points, gap, least_height=0.0):
    rotation, box = _lattice.tightest_cell(points, gap, least_height)
    assert rotation @ rotation.T == pytest.approx(np.eye(3), abs=1e-12)
    assert np.linalg.det(rotation) == pytest.approx(1)  # no mirror image of the protein
    assert not np.triu(box, 1).any() and np.diag(box).min() >= least_height - 1e-9
    assert all(2 * abs(box[row, by]) <= box[by, by] + 1e-9 for row, by in ((1, 0), (2, 0), (2, 1)))
    turned = points @ rotation
    images = [each for each in itertools.product(range(-6, 7), repeat=3) if any(each)]
    assert min(cdist(turned, turned + each @ box).min() for each in images) >= gap
    return np.linalg.det(box)


def test_a_point_gets_the_densest_packing_of_spheres():
    assert checked_volume(np.zeros((1, 3)), 1.5) == pytest.approx(1.5**3 / np.sqrt(2), rel=0.01)


def test_a_rod_gets_the_densest_packing_of_spherocylinders():
    """Hexagonal layers of rods, stacked as those of spheres are."""
    rod = Rotation.random(None, 1).apply(np.outer(np.linspace(0, 4, 81), [1, 0, 0]))
    assert checked_volume(rod, 1.5) == pytest.approx(1.5**3 / np.sqrt(2) + np.sqrt(3) / 2 * 1.5**2 * 4, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_crooked_chain_keeps_its_gap_and_the_cell_its_height(seed):
    chain = np.cumsum(np.random.default_rng(seed).normal(0, 0.2, (80, 3)), axis=0)
    assert checked_volume(chain, 1.2, 2.2) < np.prod(np.ptp(chain, axis=0) + 1.2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs --ligands"),
        ("--ligands none.sdf", "none.sdf"),
        ("--transformations t --protein p", "--protein does not go with --transformations"),
        ("--ligands l --cofactors c", "--cofactors needs a protein"),
        ("--ligands l --protein p --gap 15", "--gap must be from 1.0 to 5.0 nm"),
        ("--ligands l --protein p --gap nan", "--gap must be"),
        ("--ligands l --protein p --gap 2 --cell roomy", "--gap is for a tight cell"),
    ],
)
def test_options_that_do_not_fit_are_refused(words, cause, tmp_path, capsys):
    assert main([*words.split(), "--out", str(tmp_path / "plan")]) == 2
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_it_says_where_openfe_comes_from(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["--ligands", __file__, "--out", str(tmp_path / "plan")]) == 1
    assert "conda install -c conda-forge openfe" in capsys.readouterr().err
