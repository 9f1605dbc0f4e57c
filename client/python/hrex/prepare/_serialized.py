"""Takes a System and a State that are in OpenMM's XML already, with perhaps a PDB file for the atoms' names."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from hrex._inputs import read_file
from hrex.errors import BadInput
from hrex.prepare._files import STATE, SYSTEM, TOPOLOGY, Prepared, reading

_ROLES = {"System": SYSTEM, "State": STATE}


def _suffixes(path: Path) -> list[str]:
    return [suffix.lower() for suffix in path.suffixes[-2:]]


def are_given(paths: Sequence[Path]) -> bool:
    return any(".xml" in _suffixes(path) for path in paths)


def convert(paths: Sequence[Path]) -> Prepared:
    files, roots = {}, {}
    for path in paths:
        with reading(path):
            content, name = read_file(path), TOPOLOGY
            if ".pdb" not in _suffixes(path):
                root = ElementTree.fromstring(content)
                if root.tag not in _ROLES:
                    raise BadInput(f"{path} holds a <{root.tag}>, and not OpenMM's System or State")
                name = _ROLES[root.tag]
                roots[name] = root
        if name in files:
            raise BadInput(f"{path} is a second {name.partition('.')[0]}: give one System, one State and perhaps a PDB")
        files[name] = content
    if lacking := [tag for tag, name in _ROLES.items() if name not in files]:
        raise BadInput(f"needs the XML of a System and of a State, and there is no {lacking[0]}")
    atoms, positions = len(roots[SYSTEM].findall("Particles/Particle")), len(roots[STATE].findall("Positions/Position"))
    if atoms != positions:
        raise BadInput(f"the State has {positions} positions, but the System has {atoms} atoms")
    timestep = "1fs" if roots[SYSTEM].find("Constraints/Constraint") is None else "2fs"
    return Prepared(files, paths, f"--time 1ns --timestep {timestep}")
