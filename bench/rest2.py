"""Alanine dipeptide in water under `hrex prepare --rest`, and its populations against umbrella sampling's."""

import csv
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import estimators
from cases import GAS_CONSTANT, Array, Case
from checks import Line, Verdict, ready, within_three_errors
from hrexd import Client, hrex
from setting import Setting

SOLUTE_ATOMS = 22
BACKBONE = [4, 6, 8, 14, 16]  # φ has the first four, and ψ the last
THERMAL = GAS_CONSTANT * 300
REPEATS, BLOCKS = 4, 12


def heated(setting: Setting, *options: str) -> Case:
    """What the command writes for the peptide, up to 1000 K."""
    from hrex.prepare import main as prepare

    folder = setting.library.folder("alanine-water")
    with tempfile.TemporaryDirectory() as out, redirect_stdout(None):
        inputs = [str(folder / name) for name in ("system.xml.gz", "state.xml.gz")]
        if prepare([*inputs, "--rest", f"0-{SOLUTE_ATOMS - 1}", "--max-temperature", "1000", "--out", out, *options]):
            raise RuntimeError("hrex prepare --rest failed")
        system, table = (Path(out, name).read_text() for name in ("system.xml", "ladder.tsv"))
    rows = csv.DictReader(table.splitlines(), delimiter="\t")
    ladder = [{name: float(cell) for name, cell in row.items() if name != "label"} for row in rows]
    return replace(setting.library.load("alanine-water"), system=system, ladder=ladder)


def under_umbrellas(setting: Setting) -> tuple[Case, float]:
    """The unheated System with the windows along φ of the case in vacuum. Also returns their stiffness."""
    plain, vacuum = (setting.library.load(name) for name in ("alanine-water", "alanine-umbrella"))
    system = ElementTree.fromstring(plain.system)
    [umbrella] = ElementTree.fromstring(vacuum.system).findall("Forces/Force[@type='CustomTorsionForce']")
    system.findall("Forces")[0].append(umbrella)
    stiffness = float(umbrella.findall("GlobalParameters/Parameter[@name='k_phi']")[0].attrib["default"])
    return replace(plain, system=ElementTree.tostring(system, encoding="unicode"), ladder=vacuum.ladder), stiffness


def with_heavy_hydrogens(case: Case) -> Case:
    """For steps of 4 fs. Masses change no population."""
    system = ElementTree.fromstring(case.system)
    particles = system.findall("Particles/Particle")[:SOLUTE_ATOMS]
    masses = [float(particle.attrib["mass"]) for particle in particles]
    for constraint in system.iterfind("Constraints/Constraint"):
        if max(atoms := [int(constraint.attrib[end]) for end in ("p1", "p2")]) < SOLUTE_ATOMS:
            hydrogen, heavy = sorted(atoms, key=masses.__getitem__)
            masses[hydrogen] += 2
            masses[heavy] -= 2
    for particle, mass in zip(particles, masses, strict=True):
        particle.set("mass", repr(mass))
    return replace(case, system=ElementTree.tostring(system, encoding="unicode"), timestep=0.004)


def dihedral(positions: Array) -> Array:
    """Of [..., four atoms, axis]."""
    first, middle, last = np.moveaxis(np.diff(positions, axis=-2), -2, 0)
    near, far = np.cross(first, middle), np.cross(middle, last)
    angles: Array = np.arctan2(np.linalg.norm(middle, axis=-1) * (first * far).sum(-1), (near * far).sum(-1))
    return angles


def backbone_angles(job: hrex.Job, tracks: int) -> tuple[Array, Array]:
    """φ and ψ, as [sample, track]."""
    positions = np.stack([job.frames(track).positions for track in range(tracks)], axis=1).astype(np.float64)
    return dihedral(positions[..., :4, :]), dihedral(positions[..., 1:, :])


BASINS = ["β", "PPII", "αR", "φ > 0"]


def basins_of(phi: Array, psi: Array) -> Array:
    """Indices into BASINS."""
    degrees_phi, degrees_psi = np.degrees(phi), np.degrees(psi)
    conditions = [(degrees_phi > 0) & (degrees_phi < 125), abs(degrees_psi + 35) < 85, abs(degrees_phi + 55) < 55]
    return np.select(conditions, [3.0, 2.0, 1.0], 0.0)


def reweighted_populations(reduced: Array, basins: Array, blocks: Array) -> Array:
    """[0] is from all samples, and [1 + b] from all but block b. `reduced` is [sample, state sampled, state], less
    the energy in the state whose populations are wanted. `blocks` is [block, index of a sample]."""
    choices = [blocks.ravel(), *(np.delete(blocks, block, axis=0).ravel() for block in range(len(blocks)))]
    populations = []
    for samples in (choice.astype(int) for choice in choices):
        weights = estimators.mbar_weights(reduced[samples].reshape(-1, reduced.shape[-1]))
        populations.append(np.bincount(basins[samples].ravel().astype(int), weights, len(BASINS)))
    return np.array(populations)


def with_error(estimates: Array) -> estimators.Measured:
    """From all samples, and then without each block."""
    return estimators.Measured(float(estimates[0]), float(np.sqrt((len(estimates) - 2) * np.var(estimates[1:]))))


def left_handed_free_energy(populations: Array) -> estimators.Measured:
    return with_error(-THERMAL * np.log(populations[:, 3] / (1 - populations[:, 3])))


def in_blocks(samples: int, repeats: int) -> Array:
    """The samples of the repeats follow each other, and no block spans two repeats."""
    series = np.arange(samples * repeats, dtype=np.float64).reshape(repeats, samples)
    return np.concatenate([estimators.blocks(each, BLOCKS // repeats) for each in series])


def umbrella_populations(job: hrex.Job, case: Case, stiffness: float) -> Array:
    phi, psi = backbone_angles(job, len(case.ladder))
    gaps = (phi[..., None] - [row["phi0"] for row in case.ladder] + np.pi) % (2 * np.pi) - np.pi
    return reweighted_populations(stiffness / 2 * gaps**2 / THERMAL, basins_of(phi, psi), in_blocks(len(phi), 1))


def compare(job: hrex.Job, states: int, expected: Array) -> list[Line]:
    result = job.result()
    order = np.argsort(result.samples.states.reshape(-1, REPEATS, states), axis=2)
    reduced = np.take_along_axis(result.samples.reduced_energies.reshape(*order.shape, states), order[..., None], 2)
    reduced = reduced.swapaxes(0, 1).reshape(-1, states, states)
    basins = basins_of(*backbone_angles(job, REPEATS * states)).reshape(order.shape).swapaxes(0, 1).reshape(-1, states)
    blocks = in_blocks(len(order), REPEATS)
    first_state = basins[blocks.astype(int), 0]
    line = partial(within_three_errors, source="(umbrella sampling)")
    lines = [
        line(
            f"alanine in water, REST2's first state: {name}, %",
            estimators.mean_of(100 * (first_state == index).mean(axis=1)),
            with_error(100 * expected[:, index]),
        )
        for index, name in enumerate(BASINS)
    ]
    found = left_handed_free_energy(reweighted_populations(reduced - reduced[..., :1], basins, blocks))
    what = f"alanine in water, all {states} states of REST2 reweighted: φ > 0, kJ/mol"
    lines.append(line(what, found, left_handed_free_energy(expected)))
    assert result.acceptance is not None
    least, most = result.acceptance.min(), result.acceptance.max()
    is_even = bool(least >= 0.2 and most <= 0.6)
    return [*lines, Line("alanine in water, REST2: acceptance", f"{least:.2f} to {most:.2f}", "0.2 to 0.6", is_even)]


def populations(setting: Setting, client: Client) -> Verdict:
    def submit(case: Case, picoseconds: float, repeats: int) -> int:
        time, every = picoseconds * setting.scale, min(setting.scale, 1)
        lengths = {"time": time, "equilibrate": time / 8, "exchange_every": every, "frames_every": every}
        return client.submit(with_heavy_hydrogens(case), repeats=repeats, frame_atoms=BACKBONE, **lengths)

    rest, (windows, stiffness) = heated(setting), under_umbrellas(setting)
    jobs = submit(rest, 1300, REPEATS), submit(windows, 720, 1)
    for job in jobs:
        client.wait(job)
    with hrex.connect(client.address) as connection:
        expected = umbrella_populations(connection.job(jobs[1]), windows, stiffness)
        return ready(*compare(connection.job(jobs[0]), len(rest.ladder), expected))
