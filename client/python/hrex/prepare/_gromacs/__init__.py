"""GROMACS topologies, converted from a list of what is known to give GROMACS's energy. All else is refused.

OpenMM's own reader skips the sections it does not know, and makes up exclusions and pairs from the bonds.
"""

from hrex.prepare._gromacs._gro import read_gro
from hrex.prepare._gromacs._system import GromacsTopology

__all__ = ["GromacsTopology", "read_gro"]
