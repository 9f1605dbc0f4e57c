"""The gap between a solute and its images. Solutes are massless, so they stay where they are put."""

import itertools

import numpy as np
import pytest

import hrex
from client_support import background, state_xml
from harness import DEVICE, case_files
from hrex import campaign

CUTOFF = 0.9
CUBE = 4 * np.eye(3)
ONE_ITERATION = {"time": "2fs", "minimize": False, "equilibrate": 0, "device": DEVICE}


def write_case(folder, molecules, box=CUBE, gas=2):
    """The molecules are chains of exclusions. Nothing interacts, and only the atoms of the gas move."""
    positions = np.concatenate([*molecules, np.random.default_rng(0).uniform(0, 2, (gas, 3))])
    fixed, starts = len(positions) - gas, np.cumsum([0, *map(len, molecules)])
    vectors = "".join(f'<{name} x="{x}" y="{y}" z="{z}"/>' for name, (x, y, z) in zip("ABC", box, strict=True))
    links = "".join(
        f'<Exception p1="{i - 1}" p2="{i}" q="0" sig="1" eps="0"/>' for i in range(fixed) if i not in starts
    )
    masses = "".join(f'<Particle mass="{0 if i < fixed else 40}"/>' for i in range(len(positions)))
    charges = '<Particle q="0" sig="0.3" eps="0"/>' * len(positions)
    folder.mkdir(exist_ok=True)
    (folder / "system.xml").write_text(f"""<System type="System" version="1">
        <PeriodicBoxVectors>{vectors}</PeriodicBoxVectors><Particles>{masses}</Particles><Constraints/>
        <Forces><Force type="NonbondedForce" version="4" method="2" cutoff="{CUTOFF}" dispersionCorrection="0"
            rfDielectric="78.3" useSwitchingFunction="0" switchingDistance="-1" ewaldTolerance="5e-4" alpha="0"
            nx="0" ny="0" nz="0" exceptionsUsePeriodic="1"><GlobalParameters/><ParticleOffsets/><ExceptionOffsets/>
            <Particles>{charges}</Particles><Exceptions>{links}</Exceptions></Force></Forces></System>""")
    start, rest = state_xml(positions).split("<PeriodicBoxVectors>")
    (folder / "state.xml").write_text(f"{start}<PeriodicBoxVectors>{vectors}{rest[rest.index('</PeriodicBox') :]}")
    return folder / "system.xml", folder / "state.xml"


def rod(start, end, atoms=20):
    return np.linspace((start, 1, 1), (end, 1, 1), atoms)


@pytest.fixture
def run(daemon, tmp_path):
    def result_of(molecules, box=CUBE, gas=2, **options):
        case = write_case(tmp_path, molecules, box, gas)
        return hrex.run(*case, server=daemon.address, **ONE_ITERATION | options)

    return result_of


@pytest.mark.parametrize("seed", range(5))
def test_the_gap_is_the_least_of_all_pairs_and_images(seed, run):
    generator = np.random.default_rng(seed)
    box = np.diag(edges := generator.uniform(2.5, 5, 3)) + np.tril(generator.uniform(-0.5, 0.5, (3, 3)) * edges, -1)
    chain = np.cumsum(generator.normal(0, 0.07, (generator.integers(4, 300), 3)), axis=0) + generator.normal(0, 20, 3)
    shifts = np.array([each for each in itertools.product(range(-2, 3), repeat=3) if each > (0, 0, 0)]) @ box
    distances = np.min([np.linalg.norm(chain[:, None] - chain + shift, axis=2) for shift in shifts], axis=0)
    gap = run([chain], box).details["image_gap"]
    assert gap["least"] == gap["mean"] == pytest.approx(distances.min(), abs=0.001)
    assert sorted(gap["atoms"]) == sorted(np.unravel_index(distances.argmin(), distances.shape))


@pytest.mark.parametrize("boxes_away", [0, -7])
def test_a_complex_has_the_gap_of_its_whole_wherever_its_chains_lie(boxes_away, run):
    chains = [rod(0, 1), rod(1.2, 2, 21) + boxes_away * CUBE[0], rod(2.3, 2.8, 22) - boxes_away * CUBE[1]]
    free_ligand = rod(3.2, 3.6, 4)
    result = run([*chains, free_ligand])
    assert result.details["image_gap"]["least"] == pytest.approx(1.2)
    assert result.details["image_gap"]["atoms"] == [0, 62]
    assert result.warnings == []


@pytest.mark.parametrize(
    "molecules",
    [
        pytest.param([rod(0, 0.2, 3), rod(1, 1.2, 3)], id="water"),
        pytest.param([rod(x, x + 0.3, 50) for x in np.arange(0, 4, 0.5)], id="lipids"),
        pytest.param([rod(0, 1.8), rod(2, 3.8)], id="crystal"),
        pytest.param([np.roll(rod(0, 3.9, 40) + np.arange(40)[:, None] * (1e-4, 0, 0), 7, axis=0)], id="endless"),
    ],
)
def test_what_has_no_solute_has_no_gap(molecules, run):
    result = run(molecules)
    assert (result.details["image_gap"], result.warnings) == (None, [])


def test_replicas_take_turns_and_an_extension_counts_on(daemon, tmp_path):
    with hrex.connect(daemon.address) as client:
        case = write_case(tmp_path, [rod(0, 2.5)])
        job = client.submit(*case, replicas=32, **ONE_ITERATION | {"time": "2ps", "exchange_every": "0.2ps"})
        assert job.wait().details["image_gap"]["checks"] == 2 * 2
        job.extend("1ps")
        assert job.wait().details["image_gap"] == {
            **{"least": 1.5, "mean": 1.5, "atoms": [19, 0]},
            **{"checks": 3 * 2, "within_cutoff": 0, "warning": None},
        }


def test_too_small_a_gap_is_said_while_the_run_goes_on(private_hrex, tmp_path):
    case = write_case(tmp_path, [rod(0, 3.3)])
    with background(private_hrex, tmp_path, "run", *case, "--time", "1us", "--device", DEVICE) as process:
        process.await_words("warning: the solute came within 0.70 nm of its own periodic image (atoms 19 and 0)")
        assert process.poll() is None


def test_a_campaign_distrusts_an_edge_with_too_small_a_gap(daemon, tmp_path):
    for leg, length in {"complex": 3.7, "solvent": 1}.items():
        write_case(tmp_path / leg, [rod(0, length)])
        (tmp_path / leg / "ladder.tsv").write_text("temperature\n300\n300\n")
    (tmp_path / "network.tsv").write_text("from to complex solvent\na b complex solvent\n")
    (edge,) = campaign.run(tmp_path, out=tmp_path / "out", server=daemon.address, repeats=1, **ONE_ITERATION)
    (doubt,) = (each for each in hrex.load(tmp_path / "out").doubts(edge) if "image" in each)
    assert doubt.startswith("complex-1: the solute came within 0.30 nm") and "0.9 nm in 100% of the checks" in doubt


def test_a_ligand_in_water_is_its_solute(private_hrex):
    gap = private_hrex.json("run", *case_files("hydration"), "--time", "2fs", "--no-minimize")["image_gap"]
    assert 1.5 < gap["least"] < 4 and gap["warning"] is None
