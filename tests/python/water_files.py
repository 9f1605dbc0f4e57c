"""Two flexible TIP3P waters in the files of Amber, CHARMM and GROMACS, and their energy from the formulas."""

import itertools

import numpy as np

ANGSTROMS = np.array(
    [[1.0, 1.0, 1.0], [1.97, 1.0, 1.0], [0.75, 1.93, 1.0], [3.9, 1.2, 1.1], [4.2, 2.1, 1.3], [4.3, 0.6, 1.8]]
)
CHARGES, MASSES = [-0.834, 0.417, 0.417] * 2, [15.9994, 1.008, 1.008] * 2
RMIN, EPSILON = 3.5364, 0.1521  # Å and kcal/mol, as all of these
BOND_K, BOND, ANGLE_K, DEGREES = 450.0, 0.9572, 55.0, 104.52


def vacuum_energy():
    def distance(i, j):
        return np.linalg.norm(ANGSTROMS[i] - ANGSTROMS[j])

    kcal = EPSILON * ((RMIN / distance(0, 3)) ** 12 - 2 * (RMIN / distance(0, 3)) ** 6)
    for o in (0, 3):
        arms = ANGSTROMS[o + 1 : o + 3] - ANGSTROMS[o]
        lengths = np.linalg.norm(arms, axis=1)
        kcal += BOND_K * np.sum((lengths - BOND) ** 2)
        kcal += ANGLE_K * (np.arccos(arms[0] @ arms[1] / lengths.prod()) - np.radians(DEGREES)) ** 2
    pairs = itertools.product(range(3), range(3, 6))
    return 4.184 * kcal + sum(1389.35458 * CHARGES[i] * CHARGES[j] / distance(i, j) for i, j in pairs)


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [folder / name for name in texts]


def prmtop_section(flag, values):
    formats = {str: ("20a4", 20, "<4"), int: ("10I8", 10, "8d"), float: ("5E16.8", 5, "16.8E")}
    name, count, layout = formats[type(values[0]) if values else int]
    cells = [format(value, layout) for value in values]
    lines = ["".join(cells[first : first + count]) for first in range(0, len(cells), count)]
    return f"%FLAG {flag}\n%FORMAT({name})\n" + "\n".join(lines) + "\n"


def amber(folder, edge=None):
    empty = "DIHEDRAL_FORCE_CONSTANT DIHEDRAL_PERIODICITY DIHEDRAL_PHASE BONDS_WITHOUT_HYDROGEN"
    empty += " ANGLES_WITHOUT_HYDROGEN DIHEDRALS_INC_HYDROGEN DIHEDRALS_WITHOUT_HYDROGEN HBOND_ACOEF HBOND_BCOEF"
    sections = {
        "POINTERS": [6, 2, 4, 0, 2, 0, 0, 0, 0, 0, 8, 2, 0, 0, 0, 1, 1, 0, 2, *[0] * 8, int(bool(edge)), 3, 0, 0],
        "ATOM_NAME": ["O", "H1", "H2"] * 2,
        "CHARGE": [charge * 18.2223 for charge in CHARGES],
        "ATOMIC_NUMBER": [8, 1, 1] * 2,
        "MASS": MASSES,
        "ATOM_TYPE_INDEX": [1, 2, 2] * 2,
        "NUMBER_EXCLUDED_ATOMS": [2, 1, 1] * 2,
        "NONBONDED_PARM_INDEX": [1, 2, 2, 3],
        "RESIDUE_LABEL": ["WAT"] * 2,
        "RESIDUE_POINTER": [1, 4],
        "BOND_FORCE_CONSTANT": [BOND_K],
        "BOND_EQUIL_VALUE": [BOND],
        "ANGLE_FORCE_CONSTANT": [ANGLE_K],
        "ANGLE_EQUIL_VALUE": [float(np.radians(DEGREES))],
        "LENNARD_JONES_ACOEF": [EPSILON * RMIN**12, 0, 0],
        "LENNARD_JONES_BCOEF": [2 * EPSILON * RMIN**6, 0, 0],
        "BONDS_INC_HYDROGEN": [0, 3, 1, 0, 6, 1, 9, 12, 1, 9, 15, 1],
        "ANGLES_INC_HYDROGEN": [3, 0, 6, 1, 12, 9, 15, 1],
        "EXCLUDED_ATOMS_LIST": [2, 3, 3, 0, 5, 6, 6, 0],
        "AMBER_ATOM_TYPE": ["OW", "HW", "HW"] * 2,
        "RADII": [1.5, 1.2, 1.2] * 2,
        "SCREEN": [0.85] * 6,
        **{flag: [] for flag in empty.split()},
        **({"BOX_DIMENSIONS": [90.0, 50, 50, 50]} if edge else {}),  # the coordinates' box must win
    }
    rows = [*ANGSTROMS.reshape(-1, 6), *([[edge] * 3 + [90] * 3] if edge else [])]
    return write(
        folder,
        {
            "water.prmtop": "%VERSION  VERSION_STAMP = V0001.000\n"
            + "".join(itertools.starmap(prmtop_section, sections.items())),
            "water.inpcrd": "water\n    6\n" + "".join("".join(f"{x:12.7f}" for x in row) + "\n" for row in rows),
        },
    )


def psf_section(title, count, numbers=()):
    lines = ("".join(f"{n:8d}" for n in numbers[first : first + 9]) + "\n" for first in range(0, len(numbers), 9))
    return f"{count:8d} !{title}\n" + ("".join(lines) or "\n") + "\n"


def charmm(folder, edge=None):
    atoms = list(enumerate(zip(["OH2", "H1", "H2"] * 2, ["OT", "HT", "HT"] * 2, CHARGES, MASSES, strict=True)))
    psf = "PSF\n\n       1 !NTITLE\n* water\n\n       6 !NATOM\n"
    psf += "".join(f"{i + 1:8d} W    {i // 3 + 1}    TIP3 {n:4} {t:4} {q} {m} 0\n" for i, (n, t, q, m) in atoms) + "\n"
    psf += psf_section("NBOND: bonds", 4, [1, 2, 1, 3, 4, 5, 4, 6]) + psf_section(
        "NTHETA: angles", 2, [2, 1, 3, 5, 4, 6]
    )
    psf += "".join(psf_section(title, 0) for title in ("NPHI", "NIMPHI", "NDON", "NACC"))
    psf += psf_section("NNB", 0, [0] * 6) + "       1       0 !NGRP NST2\n       0       0       0\n\n"
    crd = "* water\n*\n    6\n" + "".join(
        f"{i + 1:5d}{i // 3 + 1:5d} TIP3 {atom[0]:4}{x:10.5f}{y:10.5f}{z:10.5f} W    {i // 3 + 1}      0.00000\n"
        for (i, atom), (x, y, z) in zip(atoms, ANGSTROMS, strict=True)
    )
    parameters = f"""* water
*
ATOMS
MASS 1 HT 1.008
MASS 2 OT 15.9994
BONDS
OT HT {BOND_K} {BOND}
ANGLES
HT OT HT {ANGLE_K} {DEGREES}
NONBONDED
HT 0.0 0.0 0.2
OT 0.0 -{EPSILON} {RMIN / 2}
END
"""
    paths = write(folder, {"water.psf": psf, "water.crd": crd, "water.prm": parameters})
    return [*paths, *(["--box", *[edge / 10] * 3] if edge else [])]


def gromacs(folder, edge=None, angstroms=ANGSTROMS):
    (folder / "share").mkdir(exist_ok=True)
    (folder / "share" / "forcefield.itp").write_text(f"""[ defaults ]
1 2 yes 0.5 0.8333
[ atomtypes ]
OW 8 15.9994 0.0 A {RMIN / 10 / 2 ** (1 / 6)} {EPSILON * 4.184}
HW 1 1.008 0.0 A 0.1 0
""")
    top = f"""#include "forcefield.itp"
[ moleculetype ]
SOL 2
[ atoms ]
1 OW 1 SOL OW 1 -0.834 15.9994
2 HW 1 SOL HW1 1 0.417 1.008
3 HW 1 SOL HW2 1 0.417 1.008
[ bonds ]
1 2 1 {BOND / 10} {BOND_K * 836.8}
1 3 1 {BOND / 10} {BOND_K * 836.8}
[ angles ]
2 1 3 1 {DEGREES} {ANGLE_K * 8.368}
[ system ]
water
[ molecules ]
SOL 2
"""
    gro = "water\n6\n" + "".join(
        f"{i // 3 + 1:5d}SOL  {name:>5}{i + 1:5d}{x:8.3f}{y:8.3f}{z:8.3f}\n"
        for i, (name, (x, y, z)) in enumerate(zip(["OW", "HW1", "HW2"] * 2, angstroms / 10, strict=True))
    )
    gro += f"{(edge or 0) / 10:10.5f}" * 3 + "\n"
    return [*write(folder, {"water.top": top, "water.gro": gro}), "--include", folder / "share"]
