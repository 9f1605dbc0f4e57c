"""The absolute binding free energy of the host-guest case, by double decoupling and by alchemical transfer."""

import statistics
from dataclasses import replace
from xml.etree import ElementTree

import method_transfer
from cases import Case, Fields
from checks import Line, Verdict, delta_g, ready, within_three_errors
from estimators import Measured
from hrexd import Client
from setting import Setting

HOST_ATOMS = 126
RELEASE_TO_STANDARD_STATE = -42.00  # kJ/mol: of the decoupled guest, from the case's Boresch restraint to 1 mol/L
REPEATS = 3

# On AToM's usual schedule the water gives way to the guest between two states, which then seldom swap, so
# repeats of 800 ps differ by up to 16 kJ/mol. Here Uh slides through that change like an umbrella.
TRANSFER_LEG: method_transfer.Leg = [
    *((0, second, 140) for second in (0, 0.1, 0.2, 0.35)),
    *((0, 0.5, turn) for turn in (137, 128, 121, 112, 92, 70)),
    *((first, 0.5, 70) for first in (0.04, 0.1, 0.2, 0.33, 0.5)),
]


def solvent_leg(complex_leg: Case) -> Case:
    """The host stays, as a ghost with neither charges nor Lennard-Jones, and the guest is never tied to it."""
    system = ElementTree.fromstring(complex_leg.system)
    for kind, names in ("NonbondedForce", ("q", "eps")), ("CustomNonbondedForce", ("param2",)):
        for particles in system.findall(f"Forces/Force[@type='{kind}']/Particles"):
            for particle in particles[:HOST_ATOMS]:
                particle.attrib.update(dict.fromkeys(names, "0"))
    ladder = [row | {"lambda_restraints": 0.0} for row in complex_leg.ladder if row["lambda_restraints"] == 1]
    return replace(complex_leg, system=ElementTree.tostring(system, encoding="unicode"), ladder=ladder)


def repeats_agree(leg: str, result: Fields) -> Line:
    """The stated error grows with the repeats' spread, so it cannot be their yardstick."""
    values = result["repeat_delta_g"]
    found = ", ".join(f"{value:.1f}" for value in values) + f"; together {delta_g(result)}"
    passed = statistics.stdev(values) <= method_transfer.KCAL
    return Line(f"host and guest: the repeats of the {leg} leg, kJ/mol", found, "a spread under 1 kcal/mol", passed)


def transfer_agrees(setting: Setting, client: Client) -> Verdict:
    """On both routes the bound state is the guest under the case's Boresch restraint, so both take the same term for
    the standard state. Releasing that restraint in the host would add one and the same term again."""
    bound = setting.library.load("host-guest")
    restrained = replace(bound, ladder=[row for row in bound.ladder if row["lambda_restraints"] == 1])
    fields = {"repeats": REPEATS, "frames_every": 0}
    with_atm = method_transfer.host_and_guest(setting)
    with_atm = replace(with_atm, ladder=method_transfer.both_legs(TRANSFER_LEG, with_atm.ladder[0]))
    runs = (method_transfer.half_way(setting, client, with_atm), 600), (restrained, 600), (solvent_leg(bound), 300)
    jobs = [client.submit(case, time=time * setting.scale, **fields) for case, time in runs]
    transfer, in_complex, in_water = (client.wait(job) for job in jobs)
    standard = Measured(-RELEASE_TO_STANDARD_STATE)
    by_decoupling = standard.minus(delta_g(in_complex).minus(delta_g(in_water)))
    what = "host and restrained guest: binding by alchemical transfer, kJ/mol"
    return ready(
        repeats_agree("transfer", transfer),
        within_three_errors(what, standard.minus(delta_g(transfer)), by_decoupling, "by double decoupling"),
    )


def double_decoupling(setting: Setting, client: Client) -> Verdict:
    bound = setting.library.load("host-guest")
    fields = {"sampling": "auto", "repeats": REPEATS, "frames_every": 0}
    jobs = [
        client.submit(case, time=time * setting.scale, **fields)
        for case, time in ((bound, 400), (solvent_leg(bound), 200))
    ]
    in_complex, in_water = (client.wait(job) for job in jobs)
    binding = delta_g(in_water).minus(delta_g(in_complex)).minus(Measured(RELEASE_TO_STANDARD_STATE))
    return ready(
        repeats_agree("complex", in_complex),
        repeats_agree("solvent", in_water),
        Line("host and guest: binding free energy of one pose, kJ/mol", str(binding), "", None),
    )
