"""Which atoms are hot."""

import re
import tempfile
import warnings
from pathlib import Path
from xml.etree.ElementTree import Element

from hrex.errors import BadInput
from hrex.prepare._files import read_lines, reading

_EXAMPLES = "such as 0-21,30 or 'protein' or 'resname LIG'"


def _listed(text: str, count: int) -> set[int]:
    atoms: set[int] = set()
    for item in filter(None, re.split(r"[\s,;]+", re.sub(r"(?<=\d)[ \t]*-[ \t]*(?=\d)", "-", text))):
        if not (ends := re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", item)):
            raise BadInput(f"--rest: {item[:40]!r} is not an atom's number or a range of them, such as 0-21")
        first, last = int(ends[1]), int(ends[2] or ends[1])
        if last < first:
            raise BadInput(f"--rest: the range {item} runs backwards")
        if last >= count:
            raise BadInput(f"--rest: there is no atom {last}; the System has {count}, numbered from 0")
        atoms.update(range(first, last + 1))
    return atoms


def _named(selection: str, pdb: bytes | None, count: int) -> set[int]:
    if pdb is None:
        raise BadInput(
            f"--rest: a System has no names, so {selection!r} needs its PDB file too; or list atoms, as 0-21"
        )
    import mdtraj

    with tempfile.TemporaryDirectory() as folder, reading(Path("the PDB file")), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of serial numbers that repeat, and the like
        (path := Path(folder, "topology.pdb")).write_bytes(pdb)
        topology = mdtraj.load_pdb(str(path), frame=0, no_boxchk=True, standard_names=False).topology
    if topology.n_atoms != count:
        raise BadInput(f"--rest: the PDB file has {topology.n_atoms} atoms, but the System has {count}")
    try:
        atoms = set(topology.select(selection).tolist())
    except (ValueError, TypeError, SyntaxError, RecursionError, re.error) as error:
        raise BadInput(f"--rest: {selection!r} is no list of atoms or selection of MDTraj's, {_EXAMPLES}") from error
    if not atoms:
        names = list(dict.fromkeys(residue.name for residue in topology.residues))
        raise BadInput(f"--rest: {selection!r} selects no atom; the residues are {', '.join(names[:40])}")
    return atoms


def select(selection: str, system: Element, pdb: bytes | None) -> set[int]:
    """A virtual site is hot with its first parent, the atom whose charge it carries."""
    particles = system.findall("Particles/Particle")
    if selection.startswith("@"):
        atoms = _listed("\n".join(line.partition("#")[0] for line in read_lines(Path(selection[1:]))), len(particles))
    elif re.search(r"[A-Za-z]", selection):
        atoms = _named(selection, pdb, len(particles))
    else:
        atoms = _listed(selection, len(particles))
    if not atoms:
        raise BadInput(f"--rest names no atom: give some, {_EXAMPLES}")
    sites = {index for index, particle in enumerate(particles) for site in particle if int(site.attrib["p1"]) in atoms}
    return atoms | sites
