"""From a campaign's edges to its ligands, its cycles and its report."""

import csv
import html
import json
import math
import re
import shutil
from urllib.parse import unquote

import numpy as np
import pytest
import scipy.stats

import hrex
from campaign_support import QUICK, exact_ddg, local_client, write_leg
from hrex import campaign, report
from hrex.campaign import EdgeResult, Estimate
from hrex.campaign._ligands import analyze, closure_warnings
from hrex.report import _agreement
from hrex.report._experiment import read_experiment

# OpenFE 1.0's ΔΔG for TYK2 in kcal/mol, rounded, from github.com/OpenFreeEnergy/IndustryBenchmarks2024 (MIT licence),
# and what stats.mle of cinnabar 0.2.3 makes of them.
TYK2_EDGES = """
ejm_55 ejm_54 -0.303 0.23
ejm_42 ejm_54 -0.923 0.108
ejm_47 ejm_50 0.117 0.205
jmc_23 jmc_28 0.755 0.082
ejm_49 ejm_50 -1.078 0.136
ejm_31 ejm_45 0.271 0.112
jmc_30 ejm_46 0.527 0.118
ejm_43 ejm_42 -1.959 0.151
jmc_23 jmc_27 -0.019 0.137
ejm_44 ejm_43 -1.268 0.097
jmc_28 jmc_30 -1.005 0.051
jmc_23 ejm_31 1.243 0.043
ejm_47 ejm_31 -0.103 0.375
jmc_27 ejm_46 0.185 0.057
ejm_50 ejm_48 0.564 0.145
ejm_31 ejm_42 0.545 0.052
ejm_50 ejm_55 -0.819 0.166
ejm_31 ejm_48 0.649 0.188
ejm_50 ejm_42 -0.058 0.243
ejm_31 ejm_46 -1.377 0.119
ejm_49 ejm_31 -0.843 0.135
ejm_31 ejm_44 2.706 0.256
"""
TYK2_BY_CINNABAR = """
ejm_31 -0.082158 0.044155
ejm_42 0.402517 0.053977
ejm_43 2.126926 0.125001
ejm_44 3.298120 0.137936
ejm_45 0.188842 0.113691
ejm_46 -1.275660 0.079422
ejm_47 -0.021352 0.181728
ejm_48 0.617126 0.120673
ejm_49 0.959464 0.099925
ejm_50 0.083038 0.092485
ejm_54 -0.586131 0.102841
ejm_55 -0.580868 0.142935
jmc_23 -1.349117 0.053286
jmc_27 -1.447004 0.085941
jmc_28 -0.652985 0.078477
jmc_30 -1.680757 0.083797
"""
ODD = "=<i>#$\\x$%"
METHANOL = "\n\n\n  2  1  0  0  0  0  0  0  0  0999 V2000\n{}{}  1  2  1  0\nM  END\n$$$$\n".format(
    *(f"{x:10.4f}    0.0000    0.0000 {element}   0  0\n" for x, element in ((0, "C"), (1.4, "O")))
)


def edge(a, b, value=None, error=1, legs=("complex", "solvent"), **more):
    ddg = None if value is None else Estimate(float(value), float(error))
    return EdgeResult(a, b, ddg, dict.fromkeys(legs), [], [], **more)


def values(result):
    return {each.name: (each.dg.value, each.dg.error) for each in result.ligands if each.dg}


def test_the_fit_agrees_with_cinnabar():
    result = analyze([edge(*line.split()) for line in TYK2_EDGES.strip().splitlines()])
    expected = {name: numbers for name, *numbers in map(str.split, TYK2_BY_CINNABAR.strip().splitlines())}
    assert values(result) == {name: pytest.approx(list(map(float, each)), abs=1e-6) for name, each in expected.items()}
    assert len(result.cycles) == len(result.edges) - len(result.ligands) + 1


def test_a_triangle_shares_its_miss_equally():
    result = analyze([edge("a", "b", 1, 0.3), edge("c", "b", -1, 0.3), edge("c", "a", 1, 0.3), edge("c", "d")])
    assert values(result) == {name: pytest.approx((0, 0.3 * math.sqrt(2) / 3)) for name in "abc"}
    assert closure_warnings(result) == ["Warning: the cycle a → b → c → a misses closure by 3.00 ± 0.52 kJ/mol"]
    assert [len(result.doubts(each)) for each in result.edges] == [1, 1, 1, 0]


def test_parts_unfinished_edges_and_solvation_stay_apart():
    edges = [edge("x", "y", 4, 2), edge("a", "b", 3, 0), edge("b", "c", -6), edge("c", "x"), edge("c", "lone")]
    result = analyze([*edges, edge("a", "c", 10, legs=("solvent", "vacuum"))])
    assert [(each.name, each.part, each.dg and round(each.dg.value, 6)) for each in result.ligands] == [
        *[("c", 1, -3), ("a", 1, 0), ("b", 1, 3), ("x", 2, -2), ("y", 2, 2)],
        *[("a", 3, -5), ("c", 3, 5), ("lone", None, None)],
    ]
    assert values(result)["x"][1] == pytest.approx(1)
    assert result.cycles == []


def test_an_edge_in_both_directions_and_one_to_itself_are_cycles():
    result = analyze([edge("a", "b", 1, 1), edge("b", "a", -6, 2), edge("a", "a", 9)])
    assert [(each.path, each.closure.value, each.closes) for each in result.cycles] == [
        ("a → a", 9, False),
        ("a → b → a", -5, True),
    ]
    assert values(result)["b"] == pytest.approx((1, 0.5 / math.sqrt(1.25)))


def test_the_cycles_of_a_grid_are_its_squares():
    steps = [((x, y), end) for x in range(4) for y in range(4) for end in ((x + 1, y), (x, y + 1)) if max(end) < 4]
    cycles = analyze([edge(str(a), str(b), b[0] * b[1] - a[0] * a[1]) for a, b in steps]).cycles
    assert [(len(each.ligands), each.closure.value) for each in cycles] == [(4, 0)] * 9


def test_repeats_that_disagree_are_a_doubt():
    repeats = {"complex": [Estimate(1, 0.1), Estimate(2, 0.1)], "solvent": [Estimate(1, 0.1), Estimate(1.3, 0.1)]}
    result = analyze([edge("a", "b", 1, repeats=repeats)])
    assert result.doubts(result.edges[0]) == [
        "the repeats of the complex leg disagree: 1.00 ± 0.10, 2.00 ± 0.10 kJ/mol"
    ]


def test_statistics_and_their_intervals():
    generator = np.random.default_rng(1)
    measured = generator.normal(0, 2, 200).round()
    calculated = measured + 7 + generator.normal(0, 1, 200)
    assert _agreement.kendall_tau(calculated, measured) == pytest.approx(
        scipy.stats.kendalltau(calculated, measured)[0]
    )
    assert _agreement.r_squared(calculated, measured) == pytest.approx(np.corrcoef(calculated, measured)[0, 1] ** 2)
    assert _agreement.mue(np.array([1, -3]), np.zeros(2)) == 2
    value, low, high = _agreement.bootstrap(_agreement.centred(_agreement.rmse), calculated, measured)
    assert value == pytest.approx(np.std(calculated - measured))
    assert high - low == pytest.approx(2 * 1.96 * value / math.sqrt(2 * 200), rel=0.25)


@pytest.mark.parametrize(
    "text",
    [
        "ligand\tdG (kcal/mol)\nlig_a\t-9.548\nb\tn.d.\nother\t-1\n",
        "\ufeffAssay 3\r\n\r\nName;ΔG [kJ/mol]\r\nLIG-A;−39,95\r\n;\r\n",
        "Ligand name,Pred. dG (kcal/mol),Exp. dG (kcal/mol)\nlig_a,-1,-9.548\n",
        "ligand   Ki (µM)\nlig_a   0.1\nb  >10\n",
        "Ligand,Ki (N M)\nlig_a,100\n",
        "ligand,Delta G (kJ/mol),ddG (kJ/mol)\nlig_a,-39.95,3\n",
        "compound,pIC50\nlig_a,7\n",
        '{"lig-a": {"dg": {"magnitude": -9.548, "unit": "kilocalories_per_mole"}, "inchikey": "X"}, "b": {"dg": null}}',
        '\ufeff{\r\n "lig_a": {"dg": {"magnitude": -39.95, "unit": "kilojoule / mole"}, "uncertainty": null}}',
    ],
)
def test_an_experiment_as_users_write_it(text, tmp_path):
    (tmp_path / "file").write_text(text)
    assert read_experiment(tmp_path / "file", ["lig_a", "b"]).values == {
        "lig_a": Estimate(pytest.approx(-39.95, abs=0.01), 0)
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ligand,dG\na,-9\n", "needs its unit"),
        ("a,-9\n", "no line is a header"),
        ("ligand,dG (kJ/mol),Ki (nM)\na,-9,1\n", "could be meant"),
        ("ligand,dG (kJ/mol)\na,-9,5\n", "line 2: the row has 3 cells"),
        ("ligand;Ki (nM)\na;1,200\n", "thousands or decimals"),
        ("ligand\tKi (nM)\nb\t2,5\na\t1.200\n", "thousands or decimals"),
        ("ligand,-log Ki (M)\na,7\n", "no line is a header"),
        ("ligand,pKi\n,7\n", "has no name"),
        ("ligand name pKi error\na 7 0.1\n", "the row has 3 cells, but the header has 4"),
        ("ligand,Ki (nM)\na,0\n", "must be positive"),
        ("ligand,pKi\na,inf\n", "not a number"),
        ("ligand,pKi\na,7\nA,8\n", "twice"),
        ('{"a": {"dg": {"magnitude": -9, "unit": "nanomolar"}}}', "'nanomolar' is neither"),
        ('{"a": -9}', 'a needs a "dg"'),
        ('{"a": {"dg": ', "Expecting value"),
        ("ligand,pKi\nz,7\n", "none of the campaign's ligands"),
    ],
)
def test_an_unclear_experiment_is_refused(text, cause, tmp_path):
    (tmp_path / "file").write_text(text)
    with pytest.raises(hrex.BadInput, match=cause):
        read_experiment(tmp_path / "file", ["a"])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A triangle of springs that cannot close, with what its folder showed before any run."""
    folder = tmp_path_factory.mktemp("triangle")
    for name, ratio in {"stiff": 8, "solvent": 2}.items():
        write_leg(folder / name, ratio)
    rows = "".join(f"{a}\t{b}\tstiff\tsolvent\n" for a, b in (("a", "b"), ("b", ODD), ("a", ODD)))
    (folder / "network.tsv").write_text(f"from\tto\tcomplex\tsolvent\n{rows}")
    (folder / "ligands.sdf").write_text(f"a{METHANOL}b{METHANOL}")
    carry_out = campaign.Cards.carry_out

    def look_first(*arguments):
        shutil.copytree(folder / "out", folder / "begun")
        return carry_out(*arguments)

    with local_client(1, processes=False) as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr(campaign.Cards, "carry_out", look_first)
        settings = {"time": "40ps", "repeats": 1, "seed": 1, "ligands": folder / "ligands.sdf", **QUICK}
        return folder, campaign.run(folder / "network.tsv", client, out=folder / "out", **settings)


def test_a_campaign_ranks_its_ligands(finished):
    folder, edges = finished
    with (folder / "out/ligands.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert [row["ligand"] for row in rows] == ["a", "b", f"'{ODD}"]
    expected = exact_ddg(8) * np.array([-2 / 3, 0, 2 / 3])
    assert [float(row["dg_kj_mol"]) for row in rows] == pytest.approx(expected, abs=0.5)
    assert "edges to distrust: a → b" in rows[0]["notes"]
    assert hrex.load(folder / "out").edges == edges


def test_a_folder_without_an_outline_loads(finished, tmp_path):
    out = shutil.copytree(
        finished[0] / "out", tmp_path / "out", ignore=shutil.ignore_patterns("outline.json", "daemons")
    )
    assert values(hrex.load(out)) == {k: pytest.approx(v) for k, v in values(analyze(finished[1])).items()}


def test_a_run_loads(tmp_path):
    write_leg(leg := tmp_path / "leg", 2)
    ran = hrex.run(leg / "system.xml", leg / "state.xml", leg / "ladder.tsv", time="2ps", out=tmp_path / "out", **QUICK)
    loaded = hrex.load(tmp_path / "out")
    assert (loaded.delta_g, loaded.digest, loaded.states) == (ran.delta_g, ran.digest, ran.states)
    for name in ("times", "reduced_energies", "states", "potential_energies", "kinetic_energies", "volumes"):
        assert getattr(loaded.samples, name) == pytest.approx(getattr(ran.samples, name), rel=1e-5)
    with pytest.raises(hrex.BadInput, match="neither a run nor a campaign"):
        hrex.load(leg)


def test_the_report(finished, tmp_path, capsys, monkeypatch):
    out = finished[0] / "out"
    monkeypatch.setattr(report, "write_page", lambda run: f"the page of {run.result['name']}")  # they take seconds
    (tmp_path / "measured.csv").write_text(f"ligand,dG (kcal/mol)\na,-9\nb,-8\n{ODD},-7\n<u>,-1\n")
    assert report.main([str(out), "--experiment", str(tmp_path / "measured.csv")]) == 0
    assert "misses closure by" in capsys.readouterr().err
    page = (out / "report.html").read_text()
    assert "<i>" not in page and "<u>" not in page and html.escape(ODD) in page
    assert "Edges to distrust: 3" in page
    assert re.search(r"Kendall&#x27;s τ</td>\s*<td>1.00<", page)
    assert "install RDKit" in page or 'alt="a"' in page
    links = [out / unquote(html.unescape(address)) for address in re.findall(r'href="(.*?)"', page)]
    assert len(links) == 6
    assert links[2].read_text() == f"the page of b {ODD} complex"
    (out / "report.html").write_text("mine")
    assert report.main([str(out)]) == 2
    assert (out / "report.html").read_text() == "mine"


def test_the_report_of_a_campaign_in_progress(finished):
    begun = finished[0] / "begun"
    assert json.loads((begun / "outline.json").read_text())["structures"].keys() == {"a", "b"}
    assert report.main([str(begun)]) == 0
    assert "0 of 3 edges have a ΔΔG. Runs still to finish: 6." in (begun / "report.html").read_text()
    shutil.copytree(finished[0] / "out/runs/a,b", begun / "runs/a,b")
    result = hrex.load(begun)
    assert [each.part for each in result.ligands] == [1, 1, None]
    assert (result.edges[1].unfinished, result.edges[1].failures) == (["complex-1", "solvent-1"], [])


@pytest.mark.parametrize("name", ["ligands.tsv", "outline.json"])
def test_a_campaign_replaces_no_file_of_the_user(finished, name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(hrex.BadInput, match=f"{name} is in the way"):
        campaign.run(finished[0] / "network.tsv", "no cluster is needed", out=tmp_path, time="1ps")
    assert (tmp_path / name).read_text() == "mine"


def test_the_terminal_names_a_cycle_that_does_not_close(finished, monkeypatch, capsys):
    monkeypatch.setattr(campaign, "run", lambda **_: finished[1])
    assert campaign.main(["network.tsv", "--out", "out", "--time", "1ps"]) == 0
    miss = re.search(r"Warning: the cycle a → b → .* → a misses closure by (\S+)", capsys.readouterr().out)
    assert float(miss[1]) == pytest.approx(exact_ddg(8), abs=1.5)
