import pytest

from campaign_support import write_network
from hrex import BadInput
from hrex.campaign._network import read_network

HEADER, ROW = "ligand_a\tligand_b\tcomplex\tsolvent", "a\tb\tb/complex\tb/solvent"


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path, {"b": 2})


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeff{HEADER}\r\n{ROW}\r\n".encode(),
        f"{HEADER}\r{ROW}".encode("utf-16"),
        f'TYK2, "first try\n\n# {HEADER}\n\t\t\t\n# left out\n{ROW}\n{HEADER}\n'.encode(),
        b'sep=;\nSolvent;"Ligand A";LIGAND-B; Complex ;Notes;\nb/solvent;a;"b"; b/complex ;"two;\nlines";\n',
        b",from,to,complex,solvent,time\n0,a,b,b/complex/,./b/solvent,\n",
        b"  ligand_a  ligand_b  complex    solvent  \n  a         b         b/complex  b/solvent \n",
    ],
)
def test_a_file_as_users_save_it_gives_the_same_edges(content, network):
    clean = read_network(network)
    network.write_bytes(content)
    assert read_network(network) == clean


def test_an_edge_has_its_own_time_and_kind(network):
    network.write_text("from,to,complex,solvent,vacuum,time\n007,1e5\xa0x,,b/complex,b/solvent,2 ns\n")
    (edge,) = read_network(network)
    assert (edge.ligand_a, edge.ligand_b, edge.time) == ("007", "1e5\xa0x", 2000)
    assert [leg.name for leg in edge.legs] == ["solvent", "vacuum"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line is a header"),
        (f"{HEADER}\n", "no edge"),
        (f"{HEADER}\ttiem\n{ROW}\t1ns\n", "line 1: the column 'tiem' .* the nearest is time"),
        (f"{HEADER}\tComplex\n", "complex is there twice"),
        (f"{HEADER}\ttime\n{ROW}\t5\n", "line 2: time: .* needs a unit"),
        (f"title\n{HEADER}\n{ROW}\n{ROW}\n", "line 4: a to b is there twice"),
        (f"{HEADER}\n{ROW}\tmore\n", "5 cells"),
        (f"{HEADER}\na\tb\tb/complex\n", "needs complex and solvent"),
        (f"{HEADER}\na\t\tb/complex\tb/solvent\n", "ligand_b is empty"),
        (f"{HEADER}\n\x1b{ROW}\n", "no control characters"),
        (f"{HEADER}\na\tb\tb/complex\tb/complex\n", "the same folder"),
        (f"{HEADER}\na\tb\tb/complex\tb/absent\n", "no folder .*absent"),
        (f"{HEADER}\na\tb\tb/complex\tb\n", "holds no system.xml"),
        (f"{HEADER}\n\xe9{ROW}\n", "save it as UTF-8"),
    ],
)
def test_a_fault_is_named(text, cause, network):
    network.write_bytes(text.encode("latin-1"))
    with pytest.raises(BadInput, match=cause):
        read_network(network)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1, "options": {"time_step": 0.004}}', "nearest name is 'timestep'"),
        ('{"format": 1, "options": {"seed": 1}}', "seed is not an option of a leg"),
        ('{"format": 1, "options": {"timestep": "4"}}', "needs a unit"),
        ('{"format": 1, "options": {"timest', "Unterminated"),
        ('{"format": 2, "options": {}}', "later release"),
    ],
)
def test_unsound_settings_of_a_leg_are_refused(text, cause, network, tmp_path):
    (tmp_path / "b/complex/settings.json").write_text(text)
    with pytest.raises(BadInput, match=f"complex/settings.json: .*{cause}"):
        read_network(network)
