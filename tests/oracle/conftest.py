import zlib

import numpy as np
import pytest

from openmm_oracle import measure_errors


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that each test has its own system and keeps it."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def agree(hrex, tmp_path):
    """agree(sample, rows=...) fails unless hrex and OpenMM give the same energies and forces."""

    def check(sample, **options):
        errors = measure_errors(hrex, tmp_path, sample.system, sample.positions, sample.box, **options)
        assert all(share <= 1 for share in errors.values()), f"errors, as shares of what is allowed: {errors}"

    return check
