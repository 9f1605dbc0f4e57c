"""A chain of six atoms in GROMACS's files, as sections that a test can replace."""

import math

POSITIONS = [(1, 1, 1), (1.153, 1, 1), (1.21, 1.142, 1), (1.15, 1.23, 1.11), (1.2, 1.37, 1.12), (1.33, 1.39, 1.2)]
CHARGES = [0.3, -0.3, 0.1, -0.2, 0.3, -0.2]
ATOMS = "".join(f"{i} {'CA' if i % 3 else 'CB'} 1 HEX C{i} {i} {charge}\n" for i, charge in enumerate(CHARGES, 1))
_ORDER = (
    "preamble defaults atomtypes nonbond_params pairtypes bondtypes dihedraltypes cmaptypes moleculetype atoms bonds "
    "pairs angles dihedrals more system molecules end"
)


def along(count, parameters):
    """A line for each `count` atoms in a row."""
    return "".join(f"{' '.join(map(str, range(i, i + count)))} {parameters}\n" for i in range(1, 8 - count))


def cmap(types, scale):
    values = (
        scale * (math.sin(i * math.pi / 12) + 2 * math.cos(j * math.pi / 12)) for i in range(24) for j in range(24)
    )
    return f"{types} 1 24 24\\\n" + "\\\n".join(f"{value:.6f}" for value in values) + "\n"


_CHAIN = {
    "defaults": "1 2 yes 0.5 0.8333",
    "atomtypes": "CA 6 14.027 0.0 A 0.395 0.382\nCB 6 13.019 0.0 A 0.32 0.6\nMW 0 0 0 V 0 0",
    "moleculetype": "HEX 3",
    "atoms": ATOMS,
    "bonds": along(2, "1 0.154 200000"),
    "pairs": "1 4 1\n2 5 1\n3 6 1",
    "angles": along(3, "1 114 520"),
    "dihedrals": along(4, "9 0 5 3"),
    "system": "chain",
    "molecules": "HEX 1",
}


def gro(positions, box="10 10 10", decimals=3):
    rows = (
        f"{1:5}HEX  {f'C{i}':>5}{i:5}" + "".join(f"{x:{decimals + 5}.{decimals}f}" for x in position) + "\n"
        for i, position in enumerate(positions, 1)
    )
    return f"chain\n{len(positions)}\n{''.join(rows)}{box}\n"


def write_chain(folder, site=None, **changes):
    """`preamble`, `more` and `end` are text as it stands. `site` is the section and line that make a seventh atom."""
    sections = _CHAIN | changes
    if site:
        sections["atoms"] += "7 MW 1 HEX C7 7 0.5\n"
        sections["more"] = f"[ virtual_sites{site[0]} ]\n{site[1]}\n[ exclusions ]\n7 1 2 3"
    parts = (
        sections[name] if name in ("preamble", "more", "end") else f"[ {name} ]\n{sections[name]}"
        for name in _ORDER.split()
        if sections.get(name)
    )
    (folder / "chain.top").write_text("".join(part.rstrip("\n") + "\n" for part in parts))
    (folder / "chain.gro").write_text(gro(POSITIONS + [(1.1, 1.1, 1.1)] * bool(site)))
    (folder / "reference.gro").write_text(gro([(x + 0.1, y + 0.2, z - 0.1) for x, y, z in POSITIONS]))
    return [folder / "chain.top", folder / "chain.gro"]
