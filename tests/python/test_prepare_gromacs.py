"""Each GROMACS file gives GROMACS's energy, or is refused with its line, section and cause."""

import pytest

from gromacs_files import ATOMS, POSITIONS, along, cmap, gro, write_chain

VACUUM = ["--nonbonded", "vacuum", "--constraints", "none"]
RULE_1 = {"defaults": "1 1 yes 0.5 0.5", "atomtypes": "CA 14.027 0 A 6e-3 2e-5\nCB 13.019 0 A 3e-3 4e-6"}
IMPROPERS = {
    "dihedraltypes": "CB CA CA CA 4 180 9 2\nX X CA CB 4 180 4 2",
    "dihedrals": "6 1 2 4 4\n6 5 4 1 4\n2 1 5 3 4",
}

# In kJ/mol, from step 0 of GROMACS 2026.3, with a plain cutoff beyond all pairs and no modifiers.
ENERGIES = {
    "plain": ({}, 1.7384),
    "no pairs": ({"pairs": None}, 38.6070),
    "nrexcl 2": ({"moleculetype": "HEX 2", "pairs": None}, 10.3704),
    "pairs that are not excluded": ({"moleculetype": "HEX 2"}, -26.4982),
    "nrexcl 4": ({"moleculetype": "HEX 4"}, -43.8157),
    "a pair twice, and one with parameters": ({"pairs": "1 4 1\n1 4 1\n2 5 1 0.3 0.2"}, 5.3717),
    "pairs with charges": ({"pairs": "1 4 2 0.5 0.1 0.7 0.3 0.2"}, 55.1228),
    "pair types": ({"pairtypes": "CA CA 1 0.3 0.9"}, -18.7628),
    "exclusions": ({"more": "[ exclusions ]\n1 5 6"}, -11.1416),
    "combination rule 1": (RULE_1, 21.9833),
    "combination rule 3": ({"defaults": "1 3 yes 0.5 0.5"}, 24.5002),
    "nonbond_params": ({"nonbond_params": "CA CB 1 0.45 1.5\nCA CA 1 0.3 1"}, -20.6381),
    "short atom types": ({"atomtypes": "CA 6 14.027 0 A 0.395 0.382\nCB CA 13 0 A 0.32 0.6"}, 1.7384),
    "GROMOS bonds and angles": ({"bonds": along(2, "2 0.15 7e6"), "angles": along(3, "2 109 520")}, 13.9339),
    "Morse bonds": ({"bonds": along(2, "3 0.15 400 20")}, 5.6123),
    "connections and springs": ({"bonds": along(2, "5") + "1 6 6 0.4 1000"}, 10.0051),
    "bond types": ({"bondtypes": "CA CA 1 0.15 1e5\nCB CA 1 0.16 2e5", "bonds": along(2, "1")}, 12.7448),
    "Urey-Bradley": ({"angles": along(3, "5 114 520 0.24 9000")}, 6.3160),
    "restricted angles": ({"angles": along(3, "10 130 50")}, 6.5105),
    "phases": ({"dihedrals": "1 2 3 4 1 40 5 2\n2 3 4 5 4 -70 3 1\n3 4 5 6 9 30 2 0"}, 10.7525),
    "harmonic impropers": ({"dihedrals": along(4, "2 -170 40")}, 160.9564),
    "Ryckaert-Bellemans": ({"dihedrals": along(4, "3 1 2 3 4 5 6")}, 19.7108),
    "Fourier": ({"dihedrals": along(4, "5 1 2 3 4")}, 7.5110),
    "dihedral types": (
        {
            "dihedraltypes": "X CA CB X 9 0 1 3\nCA CA 9 0 7 1\nCA CB CA CA 9 20 2 1\nCA CB CA CA 9 0 3 2",
            "dihedrals": along(4, "9"),
        },
        17.6995,
    ),
    "impropers": (IMPROPERS, 2.2752),
    "impropers in LEaP's order": (IMPROPERS | {"preamble": "#define _FF_AMBER_LEAP_ATOM_REORDERING"}, 10.0366),
    "a map": ({"cmaptypes": cmap("CA CA CB CA CA", 3), "more": "[ cmap ]\n1 2 3 4 5 1"}, 5.4001),
    "a map for each residue": (
        {
            "cmaptypes": cmap("CA-* CA-ALA CB-ALA CA-ALA CA-*", 3) + cmap("CA-* CA-HEX CB-HEX CA-HEX CA-*", 5),
            "more": "[ cmap ]\n1 2 3 4 5 1",
        },
        7.8412,
    ),
    "dihedral restraints": ({"more": "[ dihedral_restraints ]\n1 2 3 4 1 180 0 100\n2 3 4 5 1 -100 20 50"}, 282.5613),
    "position restraints": ({"more": "[ position_restraints ]\n1 1 1000 1000 1000\n4 1 0 300 50"}, 37.9884),
    "macros": (
        {
            "preamble": "#define B 0.15 1e5\n#ifdef NO\n#error no\n#else\n#define K 9\n#endif",
            "bonds": along(2, "1 B"),
            "angles": along(3, "1 100 K"),
        },
        0.7244,
    ),
    "a site on a line": ({"site": (2, "7 1 2 1 0.3")}, -25.5017),
    "a site in a plane": ({"site": (3, "7 1 2 3 1 0.3 0.2")}, -30.6864),
    "a site at a distance": ({"site": (3, "7 2 1 3 2 0.4 -0.05")}, -25.5194),
    "a site at an angle": ({"site": (3, "7 1 2 3 3 120 0.1")}, -23.6671),
    "a site out of plane": ({"site": (3, "7 1 2 3 4 0.3 0.2 4")}, -36.9110),
}


@pytest.fixture
def energy(prepare, out, hrex):
    def of(*words):
        prepare(*words)
        return hrex.json("energy", out / "system.xml", out / "state.xml")["energy"]

    return of


@pytest.mark.parametrize("name", ENERGIES)
def test_the_energy_is_that_of_gromacs(name, energy, tmp_path):
    changes, expected = ENERGIES[name]
    reference = ["--reference", tmp_path / "reference.gro"] * (name == "position restraints")
    assert energy(*write_chain(tmp_path, **changes), *reference, *VACUUM) == pytest.approx(expected, abs=2e-3)


def test_files_as_editors_save_them(energy, tmp_path):
    top, coordinates = write_chain(tmp_path)
    text = "A title, in Å\n" + top.read_text().replace("[ bonds ]", "\n[BONDS] ; ai aj").replace(" 1 ", "\t1\t")
    top.write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    coordinates.write_bytes(gro(POSITIONS, decimals=5).replace("\n", "\r\n").encode("utf-8-sig"))
    assert energy(top, coordinates, *VACUUM) == pytest.approx(ENERGIES["plain"][1], abs=2e-3)


def test_define_turns_restraints_on(energy, tmp_path):
    changes, expected = ENERGIES["position restraints"]
    files = write_chain(tmp_path, more=f"#ifdef POSRES\n{changes['more']}\n#endif")
    assert energy(*files, *VACUUM) == pytest.approx(ENERGIES["plain"][1], abs=2e-3)
    restrained = ["--define", "POSRES", "--reference", tmp_path / "reference.gro", "--overwrite"]
    assert energy(*files, *restrained, *VACUUM) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("changes", "section", "line", "cause"),
    [
        ({"more": "[ position_restraints ]\n1 1 9 9 9"}, "position_restraints", "1 1 9 9 9", "--reference"),
        ({"more": "[ position_restraints ]\n1 2 1 0.5 9"}, "position_restraints", "1 2 1 0.5 9", "function type 2"),
        (
            {"more": "[ distance_restraints ]\n1 6 1 0 1 0 1 2 1"},
            "distance_restraints",
            "1 6 1 0 1 0 1 2 1",
            "not supported",
        ),
        ({"more": "[ angle_restraints ]\n1 2 3 4 1 0 9 1"}, "angle_restraints", "1 2 3 4 1 0 9 1", "not supported"),
        ({"more": "[ pairs_nb ]\n1 6 1 1 1 0.3 1"}, "pairs_nb", "1 6 1 1 1 0.3 1", "not supported"),
        ({"more": "[ bond ]\n1 6 1 0.3 9"}, "bond", "1 6 1 0.3 9", "not supported"),
        (
            {"end": "[ intermolecular_interactions ]"},
            "intermolecular_interactions",
            "[ intermolecular_interactions ]",
            "not supported",
        ),
        ({"defaults": "2 1"}, "defaults", "2 1", "Lennard-Jones"),
        ({"bonds": "1 2 8 0 9"}, "bonds", "1 2 8 0 9", "function type 8"),
        ({"bonds": "1 2 1 0.15 9 0.16 9"}, "bonds", "1 2 1 0.15 9 0.16 9", "state B"),
        (
            {"atoms": ATOMS.replace("1 0.3\n", "1 0.3 14 CB 0 14\n")},
            "atoms",
            "1 CA 1 HEX C1 1 0.3 14 CB 0 14",
            "state B",
        ),
        ({"bonds": "1 2 1"}, "bonds", "1 2 1", "none for CA CA"),
        ({"bonds": "1 9 1 0.15 9"}, "bonds", "1 9 1 0.15 9", "no atom 9"),
        ({"bonds": "1 2 1 0,15 9"}, "bonds", "1 2 1 0,15 9", "'0,15'"),
        ({"molecules": "PEP 1"}, "molecules", "PEP 1", "no molecule type PEP"),
    ],
)
def test_what_would_be_dropped_is_refused(changes, section, line, cause, prepare, out, tmp_path):
    top, coordinates = write_chain(tmp_path, **changes)
    said = prepare(top, coordinates, *VACUUM, status=2).err
    assert f"chain.top, line {top.read_text().splitlines().index(line) + 1}, [ {section} ]: " in said
    assert cause in said
    assert not out.exists()


def test_a_molecule_that_is_bonded_to_its_image_is_refused(prepare, tmp_path):
    top, coordinates = write_chain(tmp_path, bonds=along(2, "1 0.4 9") + "6 1 1 0.4 9")
    coordinates.write_text(gro([(0.4 * atom, 1, 1 + atom % 2 / 10) for atom in range(6)], box="2.4 2.4 2.4"))
    said = prepare(top, coordinates, status=2).err
    assert "[ bonds ]" in said and "periodic molecules" in said


def test_every_way_to_cut_a_file_short_gives_a_message(prepare, tmp_path):
    for file in write_chain(tmp_path):
        whole = file.read_text()
        for length in range(0, len(whole) - 4, 11):
            file.write_text(whole[:length])
            said = prepare(tmp_path / "chain.top", tmp_path / "chain.gro", status=2).err
            assert file.name in said and "Error" not in said
        file.write_text(whole)
