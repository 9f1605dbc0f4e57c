"""The order in which jobs start, and their turns in a device's memory."""

from harness import wait_until
from test_scheduling import ENDLESS, measure
from test_users import Campus
from toy_systems import spring_replicas, spring_run, spring_xml


def large_run(client, **fields):
    """Only one of these fits in `room_for_one`."""
    return spring_run(client, table=None, replicas=100, **fields)


def room_for_one(lab):
    context, replica = measure(lab)
    return context + 150 * replica


def test_endless_runs_make_room_for_another_users_job_and_for_a_request(lab):
    campus = Campus(lab, device="cpu", server={"device_bytes": room_for_one(lab), "wait_seconds": 0.6})
    ada, ben = campus.connect("ada"), campus.connect("ben")
    endless = [ada.submit(**large_run(ada, time=1e5))["job"] for _ in range(3)]
    ben.finish(ben.submit(**large_run(ben, time=0.1))["job"])
    ben.step(replicas=spring_replicas(ben, states=[0] * 100)[1], steps=1)
    for job in endless:
        before = ada.watch(job=job)["progress"]
        wait_until(lambda job=job, before=before: ada.watch(job=job)["progress"] > before, "each to get another turn")


def test_taking_turns_changes_no_bit(lab):
    server = {"device_bytes": room_for_one(lab), "wait_seconds": 0.3}
    daemon, client = lab.start(rig={"step_microseconds": 10000}, server=server)
    jobs = [client.submit(**large_run(client, time=0.3, seed=seed))["job"] for seed in (1, 2)]
    outcomes = [client.outcome(job) for job in jobs]
    assert all(daemon.log().count(f"job {job} is running") > 1 for job in jobs)
    _, client = lab.start(device="cpu")
    assert outcomes == [client.outcome(client.submit(**large_run(client, time=0.3, seed=s))["job"]) for s in (1, 2)]


def test_a_job_that_is_slow_to_read_back_holds_up_no_other_user_and_no_cancel(lab, tmp_path):
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    campus = Campus(lab, rig={"parser_gate": gate, "trace": trace}, limits={"running_jobs": 1})
    ada, ben, eve = (campus.connect(name) for name in ("ada", "ben", "eve"))
    firsts = [client.submit(**spring_run(client, time=ENDLESS))["job"] for client in (ada, ben)]
    gated = ada.load_system(xml=spring_xml().replace('"spring"', '"gated"'))["system"]
    stuck = ada.submit(**spring_run(ada, time=1, system=gated))["job"]
    ada.free_system(system=gated)
    adas, bens = (client.submit(**spring_run(client, time=1))["job"] for client in (ada, ben))
    gate.touch()
    try:
        eve.cancel(job=firsts[0])
        wait_until(lambda: trace.read_text().count("parse") == 2, "the job to be read back")
        eve.cancel(job=firsts[1])
        ben.finish(bens)
        assert eve.cancel(job=stuck)["status"] == "cancelled"
    finally:
        gate.unlink()
    ada.finish(adas)
    assert ada.watch(job=stuck)["status"] == "cancelled"
    ada.resume(job=stuck)
    ada.finish(stuck)


def test_a_queue_keeps_the_order_of_submission(lab):
    _, client = lab.start(limits={"running_jobs": 1})
    first = client.submit(**spring_run(client, time=ENDLESS))["job"]
    fields = spring_run(client, time=0.1)
    jobs = [client.submit(**fields)["job"] for _ in range(12)]
    for index in 11, 0, 5, 6, 2:
        client.pause(job=jobs[index])
    client.cancel(job=jobs[9])
    for index in 6, 9, 0, 11, 5, 2:
        client.resume(job=jobs[index])
    assert [line["job"] for line in client.status()["jobs"]] == [first, *jobs]
    client.cancel(job=first)
    starts = [client.wait(job)["started"] for job in jobs]
    assert starts == sorted(starts)
