"""Systems so small that a test spends its time in the daemon, not in the physics."""

import itertools

import numpy as np


def system_xml(masses, forces, edge=2, constraints=""):
    box = f'<A x="{edge}" y="0" z="0"/><B x="0" y="{edge}" z="0"/><C x="0" y="0" z="{edge}"/>'
    particles = "".join(f'<Particle mass="{mass}"/>' for mass in masses)
    return (
        f'<?xml version="1.0" ?><System openmmVersion="8.2" type="System" version="1">'
        f"<PeriodicBoxVectors>{box}</PeriodicBoxVectors><Particles>{particles}</Particles>"
        f"<Constraints>{constraints}</Constraints><Forces>{forces}</Forces></System>"
    )


def spring_xml(length=0.3):
    """Two atoms, with a stiffness `k`. Each length gives another system."""
    return system_xml(
        [40] * 2,
        f'<Force energy="0.5*k*(r-{length})^2" forceGroup="0" name="spring" type="CustomBondForce" usesPeriodic="0"'
        ' version="3"><PerBondParameters/><GlobalParameters><Parameter default="1000" name="k"/></GlobalParameters>'
        '<EnergyParameterDerivatives/><Bonds><Bond p1="0" p2="1"/></Bonds></Force>',
    )


SPRING_POSITIONS = np.array([[0.0, 0, 0], [0.32, 0, 0]])
SPRING_TABLE = "k\n1000\n1500\n2000\n"


def spring_run(client, length=0.3, **fields):
    """The fields of a submit request."""
    system = client.load_system(xml=spring_xml(length))["system"]
    inputs = {"system": system, "positions": SPRING_POSITIONS, "table": SPRING_TABLE}
    settings = {"seed": 1, "exchange_every": 0.1, "equilibrate": 0, "minimize": False, "sampling": "plain"}
    return inputs | settings | fields


def spring_replicas(client, length=0.3, **fields):
    system = client.load_system(xml=spring_xml(length))["system"]
    ladder = client.define_states(system=system, table=SPRING_TABLE)["ladder"]
    return ladder, client.create_replicas(ladder=ladder, positions=SPRING_POSITIONS, **fields)["replicas"]


def nonbonded_xml(particles, exceptions, cutoff):
    return (
        f'<Force alpha="0" cutoff="{cutoff}" dispersionCorrection="1" ewaldTolerance=".0005" exceptionsUsePeriodic="0"'
        ' forceGroup="0" includeDirectSpace="1" ljAlpha="0" ljnx="0" ljny="0" ljnz="0" method="2" name="pairs" nx="0"'
        ' ny="0" nz="0" recipForceGroup="-1" rfDielectric="78.3" switchingDistance="-1" type="NonbondedForce"'
        ' useSwitchingFunction="0" version="4"><GlobalParameters/><ParticleOffsets/><ExceptionOffsets/>'
        f"<Particles>{particles}</Particles><Exceptions>{exceptions}</Exceptions></Force>"
    )


def argon_run(client, **fields):
    """Exchange in temperature and pressure between boxes of 27 atoms of a dense gas."""
    xml = system_xml(
        [40] * 27,
        nonbonded_xml('<Particle eps="1" q="0" sig=".34"/>' * 27, "", cutoff=0.5)
        + '<Force forceGroup="0" frequency="5" name="barostat" pressure="200" randomSeed="0" temperature="300"'
        ' type="MonteCarloBarostat" version="1"/>',
        edge=1.8,
    )
    inputs = {
        "system": client.load_system(xml=xml)["system"],
        "positions": 0.6 * np.array(list(itertools.product(range(3), repeat=3)), dtype=float),
        "table": "temperature pressure\n300 200\n320 210\n340 220\n",
    }
    return inputs | {"seed": 1, "timestep": 0.004, "exchange_every": 0.2} | fields


BEAD_BONDS = np.array([[0.3, 1000.0], [0.25, 800.0], [0.35, 1200.0]])  # length and k
BEAD_POSITIONS = np.array([[0.0, 0, 0], [0.32, 0, 0], [0.32, 0.22, 0], [0.32, 0.22, 0.37]])


def beads_xml():
    """Four atoms in a chain. Its table `bonds` is BEAD_BONDS, and a global `scale` multiplies the energy."""
    bonds = "".join(
        f'<Bond p1="{i}" p2="{i + 1}" param1="{length}" param2="{k}"/>' for i, (length, k) in enumerate(BEAD_BONDS)
    )
    return system_xml(
        [40] * 4,
        '<Force energy="0.5*scale*k*(r-length)^2" forceGroup="0" name="bonds" type="CustomBondForce" usesPeriodic="0"'
        ' version="3"><PerBondParameters><Parameter name="length"/><Parameter name="k"/></PerBondParameters>'
        '<GlobalParameters><Parameter default="1" name="scale"/></GlobalParameters>'
        f"<EnergyParameterDerivatives/><Bonds>{bonds}</Bonds></Force>",
    )


def bead_energy(positions, bonds):
    lengths = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    return np.sum(0.5 * bonds[:, 1] * (lengths - bonds[:, 0]) ** 2)


def bead_tables(count):
    """For so many states, in which the middle bond stiffens."""
    tables = np.tile(BEAD_BONDS, (count, 1, 1))
    tables[:, 1, 1] += 150 * np.arange(count)
    return tables


def bead_states(client, tables):
    """Fields of define_states or submit."""
    system = client.load_system(xml=beads_xml())["system"]
    return {"system": system, "overrides": [{"table": "bonds"}], "override_values": tables}


def water_inputs(client):
    """The system and positions of an uncharged solute, atom 0, in a gas of seven rigid waters."""
    corners = 0.25 + 0.8 * np.array(list(itertools.product(range(2), repeat=3)), dtype=float)
    shape = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]])
    oxygens = range(1, 22, 3)
    sides = (0, 1, 0.1), (0, 2, 0.1), (1, 2, 0.1 * 2**0.5)
    pairs = [(f'p1="{o + a}" p2="{o + b}"', length) for o in oxygens for a, b, length in sides]
    water = '<Particle eps=".6" q="-.4" sig=".32"/>' + '<Particle eps="0" q=".2" sig=".1"/>' * 2
    exceptions = "".join(f'<Exception eps="0" {atoms} q="0" sig="1"/>' for atoms, _ in pairs)
    force = nonbonded_xml('<Particle eps="1" q="0" sig=".34"/>' + water * 7, exceptions, cutoff=0.7)
    constraints = "".join(f'<Constraint d="{length}" {atoms}/>' for atoms, length in pairs)
    xml = system_xml([40] + [16, 1, 1] * 7, force, edge=1.6, constraints=constraints)
    positions = np.concatenate([corners[:1], *(corner + shape for corner in corners[1:])])
    return {"system": client.load_system(xml=xml)["system"], "positions": positions}
