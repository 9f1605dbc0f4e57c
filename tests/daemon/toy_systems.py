"""Systems so small that a test spends its time in the daemon, not in the physics."""

import itertools

import numpy as np


def system_xml(atoms, forces, edge=2):
    box = f'<A x="{edge}" y="0" z="0"/><B x="0" y="{edge}" z="0"/><C x="0" y="0" z="{edge}"/>'
    particles = '<Particle mass="40"/>' * atoms
    return (
        f'<?xml version="1.0" ?><System openmmVersion="8.2" type="System" version="1">'
        f"<PeriodicBoxVectors>{box}</PeriodicBoxVectors><Particles>{particles}</Particles>"
        f"<Constraints/><Forces>{forces}</Forces></System>"
    )


def spring_xml(length=0.3):
    """Two atoms, with a stiffness `k`. Each length gives another system."""
    return system_xml(
        2,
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
    return inputs | {"seed": 1, "exchange_every": 0.1, "equilibrate": 0, "minimize": False} | fields


def spring_replicas(client, length=0.3, **fields):
    system = client.load_system(xml=spring_xml(length))["system"]
    ladder = client.define_states(system=system, table=SPRING_TABLE)["ladder"]
    return ladder, client.create_replicas(ladder=ladder, positions=SPRING_POSITIONS, **fields)["replicas"]


def argon_run(client, **fields):
    """Exchange in temperature and pressure between boxes of 27 atoms of a dense gas."""
    particles = '<Particle eps="1" q="0" sig=".34"/>' * 27
    xml = system_xml(
        27,
        '<Force alpha="0" cutoff=".5" dispersionCorrection="1" ewaldTolerance=".0005" exceptionsUsePeriodic="0"'
        ' forceGroup="0" includeDirectSpace="1" ljAlpha="0" ljnx="0" ljny="0" ljnz="0" method="2" name="argon" nx="0"'
        ' ny="0" nz="0" recipForceGroup="-1" rfDielectric="78.3" switchingDistance="-1" type="NonbondedForce"'
        ' useSwitchingFunction="0" version="4"><GlobalParameters/><ParticleOffsets/><ExceptionOffsets/>'
        f"<Particles>{particles}</Particles><Exceptions/></Force>"
        '<Force forceGroup="0" frequency="5" name="barostat" pressure="200" randomSeed="0" temperature="300"'
        ' type="MonteCarloBarostat" version="1"/>',
        edge=1.8,
    )
    inputs = {
        "system": client.load_system(xml=xml)["system"],
        "positions": 0.6 * np.array(list(itertools.product(range(3), repeat=3)), dtype=float),
        "table": "temperature pressure\n300 200\n320 210\n340 220\n",
    }
    return inputs | {"seed": 1, "timestep": 0.004, "exchange_every": 0.2} | fields
