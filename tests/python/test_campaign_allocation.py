"""How a campaign in rounds shares its time, on networks whose variances are known."""

import dataclasses
import math

import numpy as np
import pytest

from hrex import BadInput
from hrex.campaign import EdgeResult, Estimate
from hrex.campaign._allocation import Offer, budget_of, cost_of, largest_error, share, spent_on
from hrex.campaign._goal import Goal, duration_text, read_goal
from hrex.campaign._ligands import analyze
from hrex.campaign._table import combine, difference
from synthetic_campaign import PACES, PAIRS, Campaign, Leg

SEEDS = range(40)


def edge(a, b, rates, time=1.0):
    legs = {name: Estimate(0, math.sqrt(rate / time)) for name, rate in zip(PACES, rates, strict=True)}
    return EdgeResult(a, b, difference(*legs.values()), legs, [], [], times=dict.fromkeys(legs, time))


def test_the_legs_of_an_edge_get_times_as_the_roots_of_variance_over_cost():
    offers = {(0, "complex"): Offer(4, 0, 1, True), (0, "solvent"): Offer(1, 0, 1, True)}
    times = share([edge("a", "b", (36, 1))], offers, None, 1300)
    assert times == pytest.approx({(0, "complex"): 300, (0, "solvent"): 100}, rel=0.1)
    for_target = share([edge("a", "b", (36, 1))], offers, math.sqrt(0.13) / 2, math.inf)
    assert cost_of(for_target, offers) == pytest.approx(1300, rel=0.1)


def test_the_shares_of_a_network_are_the_optimum():
    campaign, seconds = Campaign(1), 1e5
    ends = np.array([np.eye(16)[int(a, 16)] - np.eye(16)[int(b, 16)] for a, b in PAIRS])
    rates = np.array([[campaign.legs[i, name].rate for name in PACES] for i in range(len(PAIRS))])
    per_second = np.sqrt(rates * list(PACES.values())).sum(axis=1) ** 2  # of an edge whose legs share at their best
    shares = np.ones(len(PAIRS))
    for _ in range(500):  # the multiplicative algorithm for the least trace
        covariance = np.linalg.pinv(ends.T * (shares / per_second) @ ends, 1e-12)
        shares *= np.linalg.norm(covariance @ ends.T, axis=0) / np.sqrt(per_second)
        shares *= seconds / shares.sum()
    least = np.linalg.pinv(ends.T * (shares / per_second) @ ends, 1e-12).trace()
    edges = [edge(a, b, each, 100.0) for (a, b), each in zip(PAIRS, rates, strict=True)]
    added = share(edges, campaign.offers, None, seconds - 100 * len(PAIRS) * sum(PACES.values()))
    assert (
        least <= campaign.true_variances({key: 100 + added.get(key, 0) for key in campaign.legs}).sum() < 1.02 * least
    )


def test_a_new_run_is_started_only_where_it_repays_its_fixed_cost():
    edges = [edge("a", "b", (100, 0), 10), edge("x", "y", (100, 0), 10)]
    offers = {(0, "complex"): Offer(1, 50, 10, True), (1, "complex"): Offer(1, 50, 10, False)}
    assert share(edges, offers, None, 15).keys() == {(0, "complex")}
    times = share(edges, offers, None, 1000)
    assert times[0, "complex"] == pytest.approx(times[1, "complex"], rel=0.15)
    assert 950 < sum(times.values()) + 50 <= 1000


def test_the_time_that_is_left_out_lowers_no_variance():
    """Half the error takes four times the 10 ps that count, and a new run leaves out 8 ps again."""
    relaxed = dataclasses.replace(
        edge("a", "b", (10, 0), 10), times={"complex": 18, "solvent": 10}, left_out={"complex": 8}
    )
    for can_extend, needed in [(True, 30), (False, 38)]:
        offers = {(0, "complex"): Offer(1, 0, 18, can_extend, 8), (0, "solvent"): Offer(1, 0, 10, True)}
        assert needed <= share([relaxed], offers, 0.25, math.inf)[0, "complex"] < needed + 4
    assert budget_of(Goal(), offers) == pytest.approx(8 + 1.8 * 20)


def test_a_ligand_that_a_failed_leg_keeps_from_the_target_draws_no_time():
    edges = [edge("a", "b", (4, 4)), edge("a", "c", (1, 1)), edge("a", "d", (1, 1))]
    offers = {(index, name): Offer(1, 0, 1, True) for index in range(3) for name in PACES}
    del offers[0, "complex"]
    assert 0 < cost_of(share(edges, offers, 0.8, 1e6), offers) < 20


def misses(edges):
    return [abs(ligand.dg.value) / ligand.dg.error for ligand in analyze(edges).ligands]


def test_a_budget_is_kept_and_gains_on_even_shares():
    gains, all_misses = [], []
    for campaign in map(Campaign, SEEDS):
        edges = campaign.run(Goal(None, 3600))
        assert 3500 < spent_on(edges) <= 3600 and campaign.rounds <= 6
        times = {key: leg.time for key, leg in campaign.legs.items()}
        assert min(times.values()) >= 500
        even, shared = (campaign.true_variances(each) for each in (campaign.even_times(spent_on(edges)), times))
        gains.append((even.mean() / shared.mean(), even.max() / shared.max()))
        all_misses += misses(edges)
    assert all(np.mean(gains, axis=0) > (1.2, 1.4))
    assert np.mean(np.less(all_misses, 2)) == pytest.approx(0.954, abs=0.025)


def test_errors_at_a_target_are_honest_only_when_moderated():
    within = {}
    for is_moderated in (False, True):
        ends = [Campaign(seed).run(Goal(0.8, 1e5), is_moderated) for seed in SEEDS]
        assert all(0.65 < largest_error(edges) <= 0.8 for edges in ends)
        within[is_moderated] = np.mean(np.less([misses(edges) for edges in ends], 2))
    assert within[False] < 0.91 and within[True] == pytest.approx(0.954, abs=0.025)


def test_the_usual_budget_ends_a_hopeless_campaign_and_buys_the_same_on_a_slow_card():
    times = []
    for slowness in (1, 5):
        campaign = Campaign(1)
        for key, leg in campaign.legs.items():
            leg.rate *= 100
            leg.offer = dataclasses.replace(leg.offer, pace=slowness * leg.offer.pace, start=slowness * leg.offer.start)
            leg.looks, campaign.offers[key] = [], leg.offer
            leg.extend(1)
        edges = campaign.run(Goal())
        assert largest_error(edges) > Goal().error
        budget = budget_of(Goal(), campaign.offers)
        assert budget == pytest.approx(slowness * len(PAIRS) * (2 * 2 + (100 + 1.8 * 500) * sum(PACES.values())))
        assert 0.95 * budget < spent_on(edges) <= budget
        times.append([leg.time for leg in campaign.legs.values()])
    assert times[0] == pytest.approx(times[1])


def test_a_new_edge_gets_its_least_time_after_a_larger_budget():
    campaign = Campaign(1)
    campaign.run(Goal(None, 8000))
    new = campaign.legs[0, "complex"] = Leg(PAIRS[0], "complex", np.random.default_rng(0), 0)
    campaign.run(Goal(None, 7000))
    assert new.time == 150
    campaign.run(Goal())
    assert new.time == 500


def test_runs_count_by_their_times():
    assert combine([Estimate(0, 2), Estimate(1, 2 / 3**0.5)], [100, 300]) == Estimate(0.75, pytest.approx(1))


def test_a_goal_is_read_with_its_units():
    assert read_goal(None, None) == Goal(pytest.approx(1.046), None)
    assert read_goal("0.5 KCAL/mol", "1.5h") == Goal(2.092, 5400)
    assert read_goal(2, None) == read_goal("2kJ", None)
    assert [read_goal(None, duration_text(each)) for each in (90, 2700, 36000)] == [
        Goal(None, each) for each in (90, 2700, 36000)
    ]
    for error, budget in [("0.25", None), (None, "60"), (None, "5ns"), (None, "0s"), (-1, None), (None, math.nan)]:
        with pytest.raises(BadInput, match=r"one of the units|must be positive"):
            read_goal(error, budget)
