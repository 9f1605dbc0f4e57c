"""No user's text can steer another's terminal, or the log's reader's."""

import pytest

from daemon_lab import query
from toy_systems import spring_run, spring_xml

CONTROLS = "\x1b\x07\x7f\x85\x90\x9b\x9d\u061c\u200e\u200f\u2028\u2029\u202a\u202d\u202e\u2066\u2067\u2068\u2069"


def assert_harmless(*texts):
    assert not set("".join(texts)) & set(CONTROLS + "\r")


@pytest.mark.parametrize("field", ["name", "key"])
def test_a_job_is_not_named_with_controls(client, field):
    for control in CONTROLS + "\n\r\t":
        refusal = client.refusal("submit", **spring_run(client, time=1), **{field: f"a{control}2Jb"})
        assert (refusal.code, refusal.field) == ("bad_request", field)


def test_a_name_may_be_in_any_script(client):
    name = "\u03bb \u2192 1, \u8d64, \u05d0\u05d1, \u0645\u06cc\u200c\u0631\u0648\u0645, \U0001f469\u200d\U0001f52c"
    assert client.submit(**spring_run(client, time=0.1, name=name))["name"] == name


def test_stored_controls_reach_nobody(lab):
    daemon, client = lab.start()
    job = client.submit(**spring_run(client, time=1e6))["job"]
    client.pause(job=job)
    daemon.stop()
    text = f"a\u009b2J\u202eb\r\n{CONTROLS}"
    query(daemon, "UPDATE jobs SET name = ?1, key = ?1, error_code = 'bad_input', error_message = ?1", text)
    client = lab.start_again(daemon)
    for line in client.status()["jobs"][0], client.jobs(all=True)["jobs"][0], client.result(job=job):
        assert line["name"].startswith("a??2J???b  ")
        assert_harmless(line["name"], line["key"], line["error"]["message"])
    client.cancel(job=job)
    assert f"job {job} is cancelled" in daemon.log()
    assert_harmless(daemon.log())
    assert query(daemon, "SELECT name FROM jobs") == [(text,)]


def test_quoted_input_has_no_controls(client):
    xml = spring_xml().replace('name="spring"', 'name="a\u009b2J\u202eb"')
    assert client.load_system(xml=xml)["forces"][0]["name"] == "a??2J???b"
    message = client.refusal("load_system", xml=xml.replace("CustomBondForce", "A\u009b2J\u202eForce")).message
    assert "A??2J???Force" in message


def test_the_log_has_no_controls(lab):
    daemon = lab.prepare()
    daemon.command += ["--listen", f"ipc://{daemon.folder}/a\u009b2J\u202eb"]
    lab.connect(daemon.start().address).hello()
    assert "/a??2J???b" in daemon.log()
