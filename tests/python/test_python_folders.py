"""The Python client keeps users' files by the rules of the command line."""

import json

import pytest

import hrex as library
from client_support import damaged_copies, files_of, tie_to_space, write_spring
from harness import DEVICE, wait_until
from hrex._output import write_file


@pytest.fixture
def spring(tmp_path):
    system, state, _, ladder = write_spring(tmp_path)
    return system, state, ladder


@pytest.mark.parametrize("name", ["result.json", "samples.tsv", "state-02.xml"])
def test_a_run_is_refused_at_once_if_a_file_is_in_the_way(daemon, client, spring, tmp_path, name):
    (tmp_path / name).write_text('{"files": ["ladder.tsv"]}')
    before = files_of(tmp_path)
    with pytest.raises(library.BadInput, match=f"{name} is in the way"):
        library.run(*spring, time="1us", out=tmp_path, server=daemon.address)
    assert files_of(tmp_path) == before
    assert client.status()["jobs"] == []


def test_a_run_does_not_replace_the_state_that_it_started_from(daemon, client, spring, tmp_path):
    system, _, ladder = spring
    library.run(*spring, time="1ps", out=tmp_path, server=daemon.address)
    before = files_of(tmp_path)
    with pytest.raises(library.BadInput, match="is an input"):
        library.run(system, tmp_path / "state-01.xml", ladder, time="1ps", out=tmp_path, server=daemon.address)
    job = client.submit(system, str(tmp_path / "state-01.xml"), time="1ps")
    job.wait()
    with pytest.raises(library.BadInput, match="is an input"):
        job.save(tmp_path)
    assert files_of(tmp_path) == before


def test_a_job_without_samples_saves_nothing(daemon, client, spring, tmp_path, caplog):
    library.run(*spring, time="1ps", out=tmp_path, server=daemon.address)
    before = files_of(tmp_path)
    job = client.submit(*spring, time="1ps", equilibrate="1us")
    job.cancel()
    job.save(tmp_path)
    assert files_of(tmp_path) == before
    assert "no samples" in caplog.text


def test_a_private_run_wins_over_the_exported_server(daemon, spring, tmp_path, monkeypatch):
    library.run(*spring, time="1ps", out=tmp_path, name="private", device=DEVICE)
    monkeypatch.setenv("HREX_SERVER", daemon.address)
    with library.connect(folder=tmp_path, device=DEVICE) as client:
        assert [job.name for job in client.jobs()] == ["private"]
    with library.connect(folder=tmp_path / "new") as client:
        assert client.address == daemon.address


def test_a_private_daemon_is_not_led_elsewhere_by_a_link(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "hrexd").symlink_to("elsewhere")
    with pytest.raises(library.BadInput, match="in the way"):
        library.connect(folder=tmp_path)
    assert not any((tmp_path / "elsewhere").iterdir())


def test_single_files_follow_the_same_rule(tmp_path):
    ours = tmp_path / "ours.tsv"
    write_file(ours, "k\n1\n")
    write_file(ours, "k\n2\n")
    (tmp_path / "link.tsv").symlink_to(ours)
    with pytest.raises(library.BadInput, match="symbolic link"):
        write_file(tmp_path / "link.tsv", "k\n3\n")
    with pytest.raises(library.BadInput, match="is an input"):
        write_file(ours, "k\n3\n", inputs=[tmp_path / "link.tsv"])
    assert ours.read_text() == "k\n2\n"
    ours.write_text("k\n2\n# mine\n")
    with pytest.raises(library.BadInput, match="in the way"):
        write_file(ours, "k\n3\n")


def test_damaged_compressed_files_are_refused(client, spring, tmp_path):
    for _, content in damaged_copies(spring[0].read_bytes()):
        (tmp_path / "packed").write_bytes(content)
        with pytest.raises(library.BadInput, match="packed: the file is damaged"):
            client.load_system(tmp_path / "packed")


def test_a_run_says_its_conditions_notes_and_warnings(daemon, spring, capsys, caplog):
    tie_to_space(spring[0])
    result = library.run(*spring, time="2ps", temperature=310, progress=True, server=daemon.address)
    assert "Temperature: 310 K; pressure: none" in capsys.readouterr().err
    assert "centre of mass" in result.notes[0]
    assert result.warnings
    assert caplog.messages == [*result.notes, *result.warnings]


def test_samples_come_without_an_estimate(client, spring, tmp_path):
    job = client.submit(*spring, time="3ps")
    wait_until(lambda: job.status().is_final, "the job")
    result = job.result(estimate=False)
    assert (result.delta_g, len(result.samples)) == (None, 3)
    job.save(tmp_path, estimate=False)
    assert json.loads((tmp_path / "result.json").read_text())["samples"] == len(result.samples)
