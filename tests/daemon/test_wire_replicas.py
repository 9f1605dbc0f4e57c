"""Systems, ladders and replicas, as proto/README.md describes them."""

import hashlib
import json
import re

import msgpack
import numpy as np
import pytest
import zmq

from harness import DEVICE, ROOT, wait_until
from toy_systems import SPRING_POSITIONS, argon_run, spring_replicas, spring_xml
from wire_client import RefusedError, case_text, f64, i32

GAS_CONSTANT = 0.00831446261815324
BAR_NM3 = 0.0602214076  # in kJ/mol
FOR_EVER = 10**12


def test_every_request_and_limit_is_documented(client):
    hello = client.hello()
    assert hello["protocol"] == 1
    protocol = "".join(page.read_text() for page in (ROOT / "proto").glob("*.md"))
    requests = {op for heading in re.findall(r"^### ([a-z].*)", protocol, re.MULTILINE) for op in heading.split(", ")}
    assert requests | {"overrides", "nearby_states", "run_moves", "switch_time"} == set(hello["capabilities"])
    manual = (ROOT / "docs" / "server.md").read_text()
    assert [name for name in hello["limits"] if f"`{name}`" not in manual] == []


def test_a_req_socket_needs_no_id(daemon):
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.rcvtimeo = 60000
        socket.connect(daemon.address)
        socket.send(msgpack.packb({"op": "hello"}))
        reply = msgpack.unpackb(socket.recv())
    assert (reply["ok"], reply["id"]) == (True, None)


def test_a_system_is_uploaded_in_pieces_and_known_by_its_hash(client):
    xml = case_text("hydration-vacuum", "system.xml.gz")
    name = hashlib.sha256(xml).hexdigest()
    assert client.refusal("load_system", system=name).code == "not_found"
    upload = client.send_ahead(xml)
    loaded = client.load_system(xml=upload, fields=["masses", "molecules"])
    assert loaded["system"] == name
    assert len(f64(loaded["masses"])) == loaded["atoms"] == 13
    assert list(i32(loaded["molecules"])) == [0] * 13
    assert client.load_system(system=name)["forces"] == loaded["forces"]
    assert client.refusal("load_system", xml=upload).code == "not_found"
    client.free_system(system=name)
    assert name not in client.resident()["systems"]


def test_pieces_may_be_repeated_but_not_skipped(client):
    upload = client.upload(size=6, data=b"ab")["upload"]
    assert client.upload(upload=upload, offset=0, data=b"ab")["received"] == 2
    assert client.refusal("upload", upload=upload, offset=4, data=b"ef").field == "offset"
    assert client.refusal("upload", upload=upload, offset=2, data=b"cdefg").field == "data"
    assert "only 2 of 6 bytes" in client.refusal("load_system", xml={"upload": upload}).message


def test_energies_and_forces_are_openmms(client):
    expected = json.loads(case_text("rbfe-vacuum", "expected.json"))
    inputs = client.case_fields("rbfe-vacuum")
    ladder, replicas = client.case_replicas("rbfe-vacuum", states=[3])
    single = client.define_states(system=inputs["system"], frame=inputs["frame"], set=expected.get("parameters"))
    reply = client.evaluate(replicas=replicas, ladder=single["ladder"], states=[0], fields=["forces", "by_force"])
    forces = np.loadtxt(case_text("rbfe-vacuum", "forces.txt.gz").splitlines())
    assert f64(reply["energies"]) == pytest.approx([expected["energy"]], abs=0.02)
    assert f64(reply["by_force"]).sum() == pytest.approx(expected["energy"], abs=0.02)
    assert np.linalg.norm(f64(reply["forces"], -1, 3) - forces) < 1e-4 * np.linalg.norm(forces)
    assert f64(client.energy_matrix(replicas=replicas)["energies"]) == pytest.approx(expected["energies"], abs=0.02)
    pairs = client.evaluate(replicas=replicas * 2, states=[10, 0])["energies"]
    columns = client.energy_matrix(replicas=replicas, ladder=ladder, states=[10, 0])["energies"]
    for energies in pairs, columns:
        assert f64(energies) == pytest.approx([expected["energies"][10], expected["energies"][0]], abs=0.02)


def test_states_may_be_given_as_columns(client):
    system = client.load_system(xml=spring_xml())["system"]
    values = np.array([[300, 500], [600, 2000]])
    ladder = client.define_states(system=system, columns=["temperature", "k"], values=values)
    assert ladder["states"][1] == {"temperature": 600, "pressure": None, "parameters": {"k": 2000}}
    replicas = client.create_replicas(ladder=ladder["ladder"], positions=SPRING_POSITIONS)["replicas"]
    reduced = f64(client.energy_matrix(replicas=replicas)["reduced_energies"], 2, 2)
    assert reduced[1] == pytest.approx(0.5 * values[:, 1] * 0.02**2 / (GAS_CONSTANT * values[:, 0]), rel=1e-4)


def test_reduced_energies_include_the_pressure(client):
    run = argon_run(client)
    ladder = client.define_states(system=run["system"], table=run["table"])["ladder"]
    replicas = client.create_replicas(ladder=ladder, positions=run["positions"], seed=1)["replicas"]
    reply = client.step(replicas=replicas, steps=50, fields=["energy_matrix"])
    enthalpies = f64(reply["energies"], 3, 3) + BAR_NM3 * np.outer(f64(reply["volumes"]), [200, 210, 220])
    assert f64(reply["reduced_energies"], 3, 3) == pytest.approx(enthalpies / GAS_CONSTANT / [300, 320, 340])
    boxes = f64(client.read_replicas(replicas=replicas)["boxes"], 3, 3, 3)
    assert np.linalg.det(boxes) == pytest.approx(f64(reply["volumes"]))
    assert len(set(f64(reply["volumes"]))) == 3


def test_replicas_outlive_the_connection(daemon, lab):
    first, second = lab.connect(daemon.address), lab.connect(daemon.address)
    ladder, replicas = spring_replicas(first)
    first.step(replicas=replicas, steps=7)
    first.close()
    assert replicas in [held["replicas"] for held in second.resident()["ladders"]]
    assert list(np.frombuffer(second.read_replicas(replicas=replicas)["steps"], "<i8")) == [7, 7, 7]
    second.free_replicas(replicas=replicas[:1])
    assert second.refusal("step", replicas=replicas, steps=1).code == "not_found"
    second.step(replicas=replicas[1:], steps=1)
    second.free_states(ladder=ladder)
    assert second.refusal("step", replicas=replicas[1:], steps=1).code == "not_found"


def test_a_write_changes_only_what_is_given(client):
    _, replicas = spring_replicas(client, seed=1)
    client.step(replicas=replicas, steps=5)
    before = client.read_replicas(replicas=replicas)
    positions = np.arange(18).reshape(3, 2, 3) / 64
    client.write_replicas(replicas=replicas, positions=positions, states=[2, 2, 0])
    after = client.read_replicas(replicas=replicas)
    assert (f64(after["positions"], 3, 2, 3) == positions).all()
    assert list(i32(after["states"])) == [2, 2, 0]
    assert (after["velocities"], after["steps"]) == (before["velocities"], before["steps"])
    client.write_replicas(replicas=replicas[:1], velocities=np.zeros((2, 3)), steps=[100])
    last = client.read_replicas(replicas=replicas[:1])
    assert (f64(last["positions"], 2, 3) == positions[0]).all()
    assert (list(f64(last["kinetic_energies"])), list(np.frombuffer(last["steps"], "<i8"))) == ([0], [100])


def test_drawn_velocities_have_the_states_temperature(client):
    _, replicas = spring_replicas(client, states=[0] * 500, thermalize=True, seed=1)
    energies = f64(client.read_replicas(replicas=replicas, fields=[])["kinetic_energies"])
    thermal = GAS_CONSTANT * 300
    assert energies.mean() == pytest.approx(3 * thermal, abs=4 * np.sqrt(3 / 500) * thermal)
    client.free_replicas(replicas=replicas)


def test_requests_sent_without_waiting_keep_their_order(client):
    frame = case_text("alanine-vacuum", "state.xml.gz")
    _, whole = client.case_replicas("alanine-vacuum", states=[0], seed=5)
    _, split = client.case_replicas("alanine-vacuum", states=[0], seed=5)
    client.step(replicas=whole, steps=60)
    client.step(replicas=split, steps=9)
    slow_to_parse = frame + b" " * 300_000
    client.send("write_replicas", replicas=split, frame=slow_to_parse, velocities=np.zeros((22, 3)), steps=[0])
    client.write_replicas(replicas=whole, frame=frame, velocities=np.zeros((22, 3)), steps=[0])
    for steps in 1, 20, 39:
        client.send("step", replicas=split, steps=steps)
    read = client.send("read_replicas", replicas=split)
    client.step(replicas=whole, steps=60)
    assert client.receive(read)["positions"] == client.read_replicas(replicas=whole)["positions"]


def test_a_gpu_profiles_its_steps_without_changing_them(client):
    profiled, plain = (client.case_replicas("lj-switch", seed=1)[1] for _ in range(2))
    if DEVICE == "cpu":
        assert client.refusal("profile", replicas=profiled, steps=60).code == "unsupported"
        return
    reply = client.profile(replicas=profiled, steps=60)
    assert reply["kinetic_energies"] == client.step(replicas=plain, steps=60)["kinetic_energies"]
    assert 0 < reply["pairs_inside"] <= reply["pairs_evaluated"]


def test_minimising_finds_the_springs_length(client):
    _, replicas = spring_replicas(client)
    reply = client.minimize(replicas=replicas, tolerance=0.01)
    positions = f64(client.read_replicas(replicas=replicas)["positions"], 3, 2, 3)
    assert np.linalg.norm(positions[:, 0] - positions[:, 1], axis=1) == pytest.approx(0.3, abs=1e-4)
    assert (f64(reply["rms_forces"]) <= 0.01).all()
    assert f64(reply["energies"]) == pytest.approx(0, abs=1e-5)


def test_exchanges_permute_the_states_and_move_nothing(client):
    _, replicas = spring_replicas(client, seed=1)
    before = client.read_replicas(replicas=replicas)
    orders = [tuple(i32(client.exchange(replicas=replicas)["states"])) for _ in range(60)]
    after = client.read_replicas(replicas=replicas)
    assert {tuple(sorted(order)) for order in orders} == {(0, 1, 2)}
    assert len(set(orders)) == 6
    assert (after["positions"], tuple(i32(after["states"]))) == (before["positions"], orders[-1])


def test_a_replica_that_blows_up_fails_alone_and_can_be_rewritten(client):
    _, sound = spring_replicas(client, states=[0])
    _, doomed = spring_replicas(client, states=[0], timestep=10.0)
    requests = [client.send("step", replicas=replicas, steps=2000) for replicas in (sound, doomed)]
    client.receive(requests[0])
    with pytest.raises(RefusedError, match=rf"blown_up: replica {doomed[0]} blew up at step \d+, atom [01]"):
        client.receive(requests[1])
    assert client.refusal("evaluate", replicas=doomed).code == "blown_up"
    client.write_replicas(replicas=doomed, positions=SPRING_POSITIONS, timestep=0.002)
    assert np.isfinite(f64(client.step(replicas=doomed, steps=100)["kinetic_energies"])).all()


def test_a_busy_device_still_answers_and_freeing_cancels_steps(client):
    _, replicas = spring_replicas(client)
    busy = client.status()["devices"][0]["busy_seconds"]
    endless = client.send("step", replicas=replicas[:2], steps=FOR_EVER)
    wait_until(lambda: client.status()["devices"][0]["busy_seconds"] > busy + 0.05, "the device to work")
    assert f64(client.evaluate(replicas=replicas[2:])["energies"]) == pytest.approx([0.4], rel=1e-4)
    client.free_replicas(replicas=replicas[:1])
    with pytest.raises(RefusedError, match="cancelled"):
        client.receive(endless)
    client.step(replicas=replicas[1:], steps=1)
