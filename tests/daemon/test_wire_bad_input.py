"""Bad requests get an error that names the cause, from a daemon that goes on serving."""

import msgpack
import numpy as np
import pytest

from harness import DEVICE
from toy_systems import SPRING_POSITIONS, argon_run, spring_replicas, spring_run, spring_xml
from wire_client import case_text

MALFORMED = {
    "empty": ([b""], "cut short"),
    "not MessagePack": ([b"\xc1"], "not MessagePack"),
    "text": ([b"hello"], "bytes follow"),
    "a list": ([msgpack.packb(["hello"])], "not a map"),
    "truncated": ([msgpack.packb({"op": "hello"})[:-1]], "cut short"),
    "a huge claim": ([b"\xdf\xff\xff\xff\xff"], "cut short"),
    "deep": ([b"\x91" * 100 + b"\x00"], "nested too deeply"),
    "two frames": ([msgpack.packb({"op": "hello"}), b"more"], "one frame"),
    "no op": ([msgpack.packb({})], "is not a request"),
    "an unknown op": ([msgpack.packb({"op": "fly"})], "'fly' is not a request"),
    "an op that is not UTF-8": ([b"\x81\xa2op\xa2\xff\xfe"], "'??' is not a request"),
    "an unknown field": ([msgpack.packb({"op": "watch", "job": 1, "wait": 2})], "no field 'wait'; it takes id, job"),
    "a repeated field": ([b"\x83\xa2op\xa5watch\xa3job\x01\xa3job\x02"], "job: given twice"),
    "a missing field": ([msgpack.packb({"op": "step", "replicas": [1]})], "steps: missing"),
    "a wrong type": ([msgpack.packb({"op": "watch", "job": "1"})], "job: must be an integer"),
    "NaN": ([msgpack.packb({"op": "extend", "job": 1, "time": np.nan})], "time: must be a finite number"),
}


@pytest.mark.parametrize(("frames", "cause"), MALFORMED.values(), ids=MALFORMED)
def test_malformed_messages(client, frames, cause):
    client.socket.send_multipart(frames)
    error = msgpack.unpackb(client.socket.recv())["error"]
    assert error["code"] == "bad_request"
    assert cause in error["message"]
    assert client.hello()["ok"]


def test_a_wrong_type_names_its_field(client):
    assert client.refusal("watch", job="1").field == "job"


def test_bad_systems(client):
    truncated = client.refusal("load_system", xml=spring_xml()[:-30])
    assert (truncated.code, truncated.field) == ("bad_input", "xml")
    unknown = client.refusal("load_system", xml=spring_xml().replace("CustomBondForce", "AmoebaVdwForce"))
    assert unknown.code == "unsupported"
    assert "AmoebaVdwForce" in unknown.message
    assert client.refusal("load_system", xml="").code == "bad_input"
    assert client.refusal("load_system").code == "bad_request"


BAD_RUNS = {
    "frame": ({"frame": case_text("alanine-vacuum", "state.xml.gz")}, "22 atoms, but the System has 2"),
    "positions": ({"positions": np.array([[0, 0, 0], [0, np.nan, 0]])}, "atom 1 of replica 0"),
    "velocities": ({"velocities": np.zeros(5)}, "has 40 bytes"),
    "table": ({"table": "kk\n1\n2\n"}, "kk"),
    "set": ({"set": {"lambda": 1}}, "lambda"),
    "values": ({"table": None, "columns": ["k"], "values": np.array([np.inf])}, "not finite"),
    "timestep": ({"timestep": 0}, "positive"),
    "time": ({"time": -1}, "positive"),
    "exchange_every": ({"exchange_every": 1e300}, "at most"),
    "precision": ({"precision": "half"}, "neither mixed nor double"),
    "device": ({"device": "cuda:99"}, "no 'cuda:99'"),
}


@pytest.mark.parametrize("field", BAD_RUNS)
def test_a_bad_run_is_refused_and_not_stored(client, field):
    fields, cause = BAD_RUNS[field]
    error = client.refusal("submit", **spring_run(client, time=1) | fields)
    assert error.field == field
    assert cause in error.message
    assert client.jobs()["jobs"] == []


def test_impossible_runs(client):
    assert "barostat" in client.refusal("submit", **spring_run(client, time=1, pressure=1)).message
    assert "one replica for each state" in client.refusal("submit", **spring_run(client, time=1, replicas=2)).message
    assert "1e12 steps" in client.refusal("submit", **spring_run(client, time=1e300)).message
    assert "atom 2" in client.refusal("submit", **spring_run(client, time=1, frame_atoms=[2])).message
    small_box = client.refusal("submit", **argon_run(client, time=1, boxes=0.9 * np.eye(3)))
    assert small_box.field == "boxes"
    assert "cutoff" in small_box.message
    if DEVICE == "cpu":
        assert client.refusal("submit", **spring_run(client, time=1, precision="mixed")).code == "no_device"


def test_bad_lists_of_replicas(client):
    ladder, replicas = spring_replicas(client)
    other_ladder, others = spring_replicas(client, length=0.4)
    for fields, cause in [
        ({"replicas": []}, "empty"),
        ({"replicas": replicas[:1] * 2}, "named twice"),
        ({"replicas": replicas + others}, "different ladders"),
        ({"replicas": [7]}, "no replica 7"),
        ({"replicas": replicas, "states": [3]}, "no state 3"),
        ({"replicas": replicas, "ladder": other_ladder}, "another system"),
    ]:
        assert cause in client.refusal("energy_matrix", **fields).message
    assert "no 'virial'" in client.refusal("evaluate", replicas=replicas, fields=["virial"]).message
    assert client.refusal("create_replicas", ladder=ladder).field == "positions"
    assert client.refusal("create_replicas", ladder=ladder, positions=SPRING_POSITIONS, streams=[1]).field == "streams"
    assert {held["ladder"]: held["replicas"] for held in client.resident()["ladders"]}[ladder] == replicas
    client.step(replicas=replicas, steps=1)
