"""OpenFE's own set-up. This is the one file of a plan that reaches past OpenFE's documented classes."""

import pkgutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import gufe
import numpy as np
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol

import openfe
from hrex._inputs import Reals
from hrex.errors import BadInput, Unsupported


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"openfe.protocols.{name}")
    except (ImportError, AttributeError):
        raise Unsupported(
            f"OpenFE {openfe.__version__} lacks openfe.protocols.{name}. Install OpenFE 1.13, which has it"
        ) from None


_UNITS = _find("openmm_rfe.hybridtop_units")
_SetupUnit = _find("openmm_rfe.HybridTopologySetupUnit")
_LambdaProtocol = _find("openmm_rfe._rfe_utils.lambdaprotocol.LambdaProtocol")
_get_system_generator = _find("openmm_utils.system_creation.get_system_generator")
_get_modeller = _find("openmm_utils.system_creation.get_omm_modeller")
_assign_charges = _find("openmm_utils.charge_generation.assign_offmol_partial_charges")


@dataclass(frozen=True)
class Hybrid:
    system: Any
    topology: Any
    """OpenMM's, with the System's atoms in its order."""
    positions: Reals
    ligand_atoms: list[int]


def system_generator(settings: Any) -> Any:
    return _get_system_generator(
        forcefield_settings=settings.forcefield_settings,
        thermo_settings=settings.thermo_settings,
        integrator_settings=settings.integrator_settings,
        cache=None,
        has_solvent=False,
    )


def parametrize(ligand: Any, settings: Any, generator: Any) -> list[float]:
    """Returns its partial charges: its own, if it has any. Raises if the force field does not cover it."""
    molecule, wanted = ligand.to_openff(), settings.partial_charge_settings
    try:
        _assign_charges(
            offmol=molecule,
            overwrite=False,
            method=wanted.partial_charge_method,
            toolkit_backend=wanted.off_toolkit_backend,
            generate_n_conformers=wanted.number_of_conformers,
            nagl_model=wanted.nagl_model,
        )
    except Exception as error:
        raise BadInput(f"it brings no partial charges, and {wanted.partial_charge_method} failed: {error}") from error
    try:
        generator.create_system(molecule.to_topology().to_openmm(), molecules=[molecule])
    except Exception as error:
        raise BadInput(f"{settings.forcefield_settings.small_molecule_forcefield} cannot take it: {error}") from error
    return list(molecule.partial_charges.m_as("elementary_charge").tolist())


def assemble(protein: Any, solvent: Any, molecules: list[Any], settings: Any) -> Any:
    """The topology that OpenFE would make of these components. Raises if the force field lacks a residue."""
    generator, small = system_generator(settings), {each: each.to_openff() for each in molecules}
    generator.add_molecules(list(small.values()))
    modeller, _ = _get_modeller(
        protein_comp=protein,
        solvent_comp=solvent,
        small_mols=small,
        omm_forcefield=generator.forcefield,
        solvent_settings=settings.solvation_settings,
    )
    if solvent is None:
        generator.forcefield.getMatchingTemplates(modeller.topology)
    return modeller.topology


def schedule(settings: Any) -> dict[str, list[float]]:
    """Each lambda parameter's value in each window."""
    ladder = _LambdaProtocol(settings.lambda_settings.lambda_functions, settings.lambda_settings.lambda_windows)
    return {name: [float(function(x)) for x in ladder.lambda_schedule] for name, function in ladder.functions.items()}


def set_up(state_a: gufe.ChemicalSystem, state_b: gufe.ChemicalSystem, mapping: Any, settings: Any) -> Hybrid:
    """Runs OpenFE's set-up unit, but without its files: to compress its System takes a third of its time."""
    settings = settings.unfrozen_copy()
    settings.protocol_repeats = 1
    settings.output_settings.output_indices, settings.output_settings.forcefield_cache = "none", None
    units = RelativeHybridTopologyProtocol(settings).create(stateA=state_a, stateB=state_b, mapping=mapping)
    (unit,) = (each for each in units.protocol_units if isinstance(each, _SetupUnit))
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(_UNITS, "serialize", create=True):
        made = unit.run(dry=True, verbose=False, scratch_basepath=Path(scratch), shared_basepath=Path(scratch))
    factory = made["hybrid_factory"]
    topology, old_atoms = factory.omm_hybrid_topology, len(factory.old_to_hybrid_atom_map)
    ligand_atoms = [
        atom.index
        for atom in topology.atoms()
        if atom.index >= old_atoms or atom.residue.name in made["alchemical_resnames"]
    ]
    positions = factory.hybrid_positions
    return Hybrid(factory.hybrid_system, topology, np.array(positions / positions.unit), ligand_atoms)
