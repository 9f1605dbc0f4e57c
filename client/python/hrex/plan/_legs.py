"""One leg of an edge: what it is made from, and its files."""

import gzip
import io
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import gufe
import numpy as np
import openmm
from openmm import app, unit

from hrex._inputs import Fields, Reals
from hrex.plan import _cell, _openfe
from hrex.plan._folder import Pair, digest
from hrex.plan._lattice import volume
from hrex.plan._settings import for_hrexd, force_field_checksums, force_fields

_FORMAT = 1
_DECIMALS = 6  # of a position in nm


@dataclass(frozen=True, eq=False)
class Leg:
    """A gufe Transformation, in parts that can be replaced."""

    surroundings: dict[str, Any]
    """The components other than the ligand, by their labels."""
    mapping: Any
    settings: Any
    """Those of OpenFE's protocol."""
    gap: float | None = None
    """Between images, if the leg is to have a tight cell."""

    def components(self, kind: type) -> list[Any]:
        return [each for each in self.surroundings.values() if isinstance(each, kind)]

    @property
    def pair(self) -> Pair:
        return self.mapping.componentA.name, self.mapping.componentB.name

    @property
    def ligands(self) -> tuple[Any, Any]:
        return self.mapping.componentA, self.mapping.componentB

    @property
    def name(self) -> str:
        if self.components(gufe.ProteinComponent):
            return "complex"
        return "solvent" if self.components(gufe.BaseSolventComponent) else "vacuum"

    @property
    def key(self) -> str:
        molecules = [*sorted(each.key for each in self.surroundings.values()), *(each.key for each in self.ligands)]
        atom_map = sorted(self.mapping.componentA_to_componentB.items())
        return digest(molecules, atom_map, repr(self.settings), self.gap, *force_field_checksums(self.settings))

    def with_molecules(self, change: Callable[[Any], Any]) -> "Leg":
        """Applies `change` to every component that has atoms."""
        surroundings = {
            label: each if isinstance(each, gufe.SolventComponent) else change(each)
            for label, each in self.surroundings.items()
        }
        mapping = gufe.LigandAtomMapping(*map(change, self.ligands), self.mapping.componentA_to_componentB)
        return replace(self, surroundings=surroundings, mapping=mapping)


def _state_xml(box: Reals, positions: Reals) -> str:
    def element(name: str, vector: list[float]) -> str:
        return '\t\t<{} x="{!r}" y="{!r}" z="{!r}"/>\n'.format(name, *vector)

    vectors = "".join(map(element, "ABC", box.tolist()))
    atoms = "".join(element("Position", row) for row in positions.tolist())
    return (
        '<?xml version="1.0" ?>\n<State time="0" type="State" version="1">\n'
        f"\t<PeriodicBoxVectors>\n{vectors}\t</PeriodicBoxVectors>\n\t<Positions>\n{atoms}\t</Positions>\n</State>\n"
    )


def _ladder(settings: Any) -> str:
    schedule = _openfe.schedule(settings)
    temperature = settings.thermo_settings.temperature.m_as("kelvin")
    rows = ([f"{value:.12g}" for value in (temperature, *window)] for window in zip(*schedule.values(), strict=True))
    return "".join("\t".join(row) + "\n" for row in (["temperature", *schedule], *rows))


def _pdb(topology: Any, positions: Reals, box: Reals | None) -> str:
    text = io.StringIO()
    topology.setPeriodicBoxVectors(None if box is None else box * unit.nanometer)
    app.PDBFile.writeFile(topology, 10 * positions, text, keepIds=True)
    return text.getvalue().partition("\n")[2]  # the first line has the date


def build(leg: Leg, cell: Fields) -> tuple[dict[str, bytes], Fields]:
    """A leg's files and its settings.json. `cell` is from `choose_cell`, or empty."""
    key, settings = leg.key, leg.settings
    random.seed(key)  # OpenMM draws the ions' places, and the barostat's seed
    np.random.seed(int(key[:8], 16))
    if cell:
        leg = leg.with_molecules(lambda each: _cell.turned(each, np.array(cell["rotation"])))
        settings = _cell.in_cell(settings, np.array(cell["box"]))
    state_a, state_b = (gufe.ChemicalSystem({**leg.surroundings, "alchemical": each}) for each in leg.ligands)
    hybrid = _openfe.set_up(state_a, state_b, leg.mapping, settings)
    positions = hybrid.positions
    box = np.array([vector / unit.nanometer for vector in hybrid.system.getDefaultPeriodicBoxVectors()])
    if cell:
        positions, box = _cell.squeeze(hybrid, box, cell["scale"])
        hybrid.system.setDefaultPeriodicBoxVectors(*box.tolist())
        _cell.restrain_orientation(hybrid.system, hybrid.topology, positions)
        about_cell = {"kind": "tight", "gap": leg.gap, "volume": round(volume(box), 1)}
    elif leg.name == "vacuum":
        about_cell = {"kind": "none"}
    else:
        about_cell = {"kind": "roomy" if leg.components(gufe.SolventComponent) else "given"}
        about_cell["volume"] = round(volume(box), 1)
    large = {
        "system.xml.gz": openmm.XmlSerializer.serialize(hybrid.system),
        "state.xml.gz": _state_xml(box, positions.round(_DECIMALS)),
        "topology.pdb.gz": _pdb(hybrid.topology, positions, None if leg.name == "vacuum" else box),
    }
    files = {name: gzip.compress(text.encode(), 6, mtime=0) for name, text in large.items()}
    for_runs = for_hrexd(settings)
    if leg.name != "vacuum":  # nearly all of a leg's length lies in the few windows where a group displaces water
        for_runs["options"]["spacing"] = "even"
    return files | {"ladder.tsv": _ladder(settings).encode()}, {
        "format": _FORMAT,
        **for_runs,
        "charge_change": leg.ligands[1].total_charge - leg.ligands[0].total_charge,
        "raw_pocket": leg.name == "complex",
        "cell": about_cell,
        "atoms": len(positions),
        "ligand_atoms": hybrid.ligand_atoms,
        "atom_map_a_to_b": sorted(leg.mapping.componentA_to_componentB.items()),
        "force_fields": force_fields(settings),
        "key": key,
    }
