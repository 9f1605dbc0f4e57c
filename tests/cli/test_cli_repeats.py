"""The options of the default sampling, and the files of a run with repeats."""

import numpy as np
import pytest

import hrex as library
from client_support import STIFFNESSES, files_of, ladder_arguments, write_spring

STATES = len(STIFFNESSES)


def frames_of(path):
    """[frame, atom, axis] of a DCD file of the spring, which has no box."""
    frame = np.dtype([("axes", [("size", "<i4"), ("values", "<f4", 2), ("end", "<i4")], 3)])
    content = path.read_bytes()
    count = int(np.frombuffer(content, "<i4", 1, 8)[0])
    return np.frombuffer(content[-count * frame.itemsize :], frame)["axes"]["values"].transpose(0, 2, 1)


def test_each_repeat_has_its_files(hrex, daemon, tmp_path):
    out = tmp_path / "out"
    result = hrex.json("run", *write_spring(tmp_path), "--time", "20ps", "--repeats", 2, "--seed", 1, "--out", out)
    prefixes = ("", "repeat-1-")
    tracks = [f"{prefix}state-{state:02}" for prefix in prefixes for state in range(STATES)]
    assert {name for name in files_of(out) if "state-" in name} == {f"{t}.{e}" for t in tracks for e in ("dcd", "xml")}
    assert (result["repeats"], result["replicas"]) == (2, 2 * STATES)
    assert len({(out / f"{track}.xml").read_text() for track in tracks}) == len(tracks)

    # Each frame must give the energy that its sample has, for the replica that was then in that state of that repeat.
    hrex("results", result["job"], "--frames-by", "replica", "--out", out)
    with library.connect(daemon.address) as client:
        samples = client.job(result["job"]).result().samples
    np.testing.assert_array_equal(np.load(out / "reduced_energies.npy"), samples.reduced_energies)
    by_state = np.array([frames_of(out / f"{track}.dcd") for track in tracks])
    for replica in range(2 * STATES):
        frames, states = frames_of(out / f"replica-{replica:02}.dcd"), samples.states[:, replica]
        squares = ((frames[:, 0] - frames[:, 1]) ** 2).sum(axis=1) / 100  # from Å
        energies = 0.5 * np.array(STIFFNESSES)[states] * squares
        np.testing.assert_allclose(energies, samples.potential_energies[:, replica], rtol=1e-2, atol=1e-3)
        np.testing.assert_array_equal(frames, by_state[replica // STATES * STATES + states, np.arange(len(states))])

    hrex("run", *write_spring(tmp_path), "--time", "1ps", "--out", out)
    assert not list(out.glob("repeat-*"))


def test_named_torsions_are_recorded(hrex):
    flags = ("--time", "0.01ps", "--no-minimize", "--torsion", "0-1-2-3", "--torsion", "1,2,3,4")
    assert hrex.json("run", *ladder_arguments("hydration-vacuum"), *flags)["torsions"] == [[0, 1, 2, 3], [1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sampling fast", "--sampling: 'fast' is not one of auto|plain|independent"),
        ("--repeats 0", "--repeats: '0' is not a whole number from 1"),
        ("--replicas 6", "--replicas: a run with a ladder has one replica for each state"),
        ("--torsion 0-1-2", "--torsion: '0-1-2' is not four atoms"),
        ("--torsion 0-1-2-3-4", "is not four atoms"),
        ("--torsion 0-1-2-3", "--torsion: there is no atom 2"),
        ("--torsion 0-1-0-1", "--torsion: one has atom 0 twice"),
        ("--torsion 0-1-2-3 --sampling plain", "--torsion: plain sampling does nothing"),
    ],
)
def test_bad_options_are_named(hrex, tmp_path, flags, words):
    assert words in hrex("run", *write_spring(tmp_path), "--time", "1ps", *flags.split(), status=2).stderr


@pytest.mark.parametrize(("flag", "value"), [("--repeats", 2), ("--torsion", "0-1-2-3")])
def test_options_that_need_a_ladder(hrex, tmp_path, flag, value):
    assert f"{flag}: it needs a ladder" in hrex("run", *write_spring(tmp_path)[:2], flag, value, status=2).stderr
