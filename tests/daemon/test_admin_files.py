"""The settings and the authorised keys, as admins really save them: each means what was meant, or is refused."""

import re
import subprocess

import pytest
import zmq

from campus import Campus
from harness import ROOT

NBSP, BOM = "\u00a0", "\ufeff"


def with_settings(lab, text):
    daemon = lab.prepare()
    (daemon.folder / "hrexd.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
    return daemon


def admins_of(daemon):
    return re.findall(r"hrexd: (.*) is an admin", daemon.log())


@pytest.mark.parametrize(
    "text",
    [
        "[server]\nadmins = ada cy  # bob left\n[limits]\nstates = 7 # was 9\n",
        "[server] # us\nadmins = ada, cy,#bob\n[limits] ; theirs\nstates = 7\t; 9",
        "[server]\nadmins = ada cy ;bob\n#admins = bob\n  ; admins = bob\n[limits]\nstates = 7\n",
        "# the lab\r[server]\radmins = ada cy\r# bob\r[limits]\rstates = 7\r",
        f"{BOM}[server]\r\nadmins = ada cy\r\n\r\n{BOM}[limits]\r\nstates = 7\r\n",
        f"[server]\n{NBSP}admins{NBSP}={NBSP}ada{NBSP}cy{NBSP}#{NBSP}bob\n[limits]\nstates =\u202f7\u3000\n",
        "[Server]\nthreads = 1\n    Admins: \"ada\" 'cy'\n\t[ LIMITS ]\n    STATES=7\n",
        f"[server]\n# {'x' * 197} admins = bob\nadmins = ada {' ' * 300} cy\n[limits]\nstates = 7\n",
        "[server]\nadmins = ada cy # caf\xe9\n[limits]\nstates = 7\n".encode("latin-1"),
    ],
    ids=["hash", "after-comma", "semicolon", "cr", "bom", "wide-spaces", "indented", "long-lines", "latin-1-comment"],
)
def test_settings_mean_what_the_admin_meant(lab, text):
    daemon = with_settings(lab, text).start()
    assert lab.connect(daemon.address).hello()["limits"]["states"] == 7
    assert admins_of(daemon) == ["ada", "cy"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("admins = ada# bob left", "'ada#' is not a user's name"),
        ("admins = ada; bob", "'ada;' is not a user's name"),
        ("admins = ada // bob left", "'//' is not a user's name"),
        ("admins = ada (bob left)", "'(bob' is not a user's name"),
        ("admins = ada \u2014 bob left", "is not a user's name"),
        ("admins = ada \uff03 bob left", "is not a user's name"),
        ("admins = ada -bob", "'-bob' is not a user's name"),
        ("admins = @staff", "'@staff' is not a user's name"),
        ("admins = \u201cada\u201d", "is not a user's name"),
        ('admins = "ada bob"', "'ada bob' is not a user's name"),
        ("admins = ada\u200b", "invisible character U+200B"),
        ("admins = ada \u202ebob #", "control character U+202E"),
        ("# bob left\u2028admins = ada", "control character U+2028"),
        ("admins = ada\nadmins = bob", "line 2 has set it already"),
        ("admins = ada\n    bob left", "expected [section] or key = value"),
        ("checkpoint_seconds = 1,5", "must be a positive number"),
        ("total_host_bytes = 4 000 000", "must be a whole number"),
        ("cache = ~/kernels", "does not look like a path"),
        (f"cache = /var/my{NBSP}cache", "unusual space U+00A0"),
    ],
)
def test_doubtful_settings_are_refused(lab, line, cause):
    done = subprocess.run(with_settings(lab, f"[server]\n{line}\n").command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert f"line {2 + line.count(chr(10))}: " in done.stderr
    assert cause in done.stderr


def test_settings_in_utf16_are_refused(lab):
    daemon = with_settings(lab, "[server]\nadmins = ada\n".encode("utf-16"))
    done = subprocess.run(daemon.command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "save the file as UTF-8" in done.stderr


@pytest.mark.parametrize(("value", "name"), [("{} # was b", "a"), ('"{}" # was b', "a #1"), ("{}", "my keys#1")])
def test_a_path_ends_at_its_comment(lab, tmp_path, value, name):
    path = tmp_path / name
    path.write_text(f"{zmq.curve_keypair()[0].decode()} ada\n")
    daemon = with_settings(lab, f"[server]\nauthorized_keys = {value.format(path)}\n")
    daemon.command += ["--listen", "tcp://127.0.0.1:*"]
    lab.connect(daemon.start().address).hello()
    assert "authorised keys: 1" in daemon.log()


def test_the_packaged_settings_show_the_defaults(lab):
    text = re.sub(r"^#(\w+ =)", r"\1", (ROOT / "systemd" / "hrexd.conf").read_text(), flags=re.MULTILINE)
    daemon = with_settings(lab, re.sub(r"^cache = .*", "", text, flags=re.MULTILINE)).start()
    assert lab.connect(daemon.address).hello()["limits"] == lab.start()[1].hello()["limits"]
    assert admins_of(daemon) == []


def users_under(campus, text):
    """Who ada's and ben's keys are, or None, when the keys' file is this text with theirs in it."""
    keys = {name: public.decode() for name, (public, _) in campus.keys.items()}
    (campus.daemon.data / "authorized_keys").write_bytes(text.format(**keys).encode())
    campus.reread_keys()
    return [
        campus.connect(name).hello()["user"]
        if campus.handshake(**campus.curve_options(name)) == zmq.EVENT_HANDSHAKE_SUCCEEDED
        else None
        for name in ("ada", "ben")
    ]


def test_keys_mean_what_the_admin_meant(lab):
    campus = Campus(lab)
    for text in (
        "{ada} ada # laptop\n{ben}\tben;\n{ben} ben ; desk",
        "# the lab\r{ada} ada\r{ben} ben\r",
        BOM + "{ada} ada\r\n" + BOM + "{ben} ben\r\n",
        f"{NBSP}{{ada}}{NBSP}ada{NBSP}laptop\n{{ben}} ben{NBSP}\n",
        "  \"{ada}\" 'ada'\n{ben} ben\n{ben} ben again\n",
    ):
        assert users_under(campus, text) == ["ada", "ben"], repr(text)


def test_a_doubtful_key_admits_nobody(lab):
    campus = Campus(lab)
    for line, cause in (
        ("{ben} # ben", "the key has no user's name"),
        ("{ben} #eve", "the key has no user's name"),
        ("{ben} ; ben", "the key has no user's name"),
        ("{ben}", "the key has no user's name"),
        ("{ben} // ben", "'//' is not a user's name"),
        ("{ben} - ben", "'-' is not a user's name"),
        ("{ben} = ben", "'=' is not a user's name"),
        ("{ben} ben\u200b", "'ben' is followed by the invisible character U+200B"),
        ("{ben} eve \u202eneb", "it has the control character U+202E"),
        ("{ben} " + "b" * 300, "a user's name has fewer than"),
        ("ben {ben}", "expected a key"),
        ("{ben} ben\n{ben} eve", "line 2 gives the same key to another user"),
    ):
        seen = len(campus.daemon.log())
        assert users_under(campus, "{ada} ada\n" + line) == ["ada", None], line
        assert f"line {2 + line.count(chr(10))}: {cause}" in campus.daemon.log()[seen:]
    for line in "#{ben} ben", "# {ben} ben", f"{NBSP};{{ben}} ben":
        assert users_under(campus, "{ada} ada\r" + line) == ["ada", None], line


def test_a_comment_makes_no_admin(lab):
    campus = Campus(lab, server={"admins": "ada  # ben left"})
    assert [campus.connect(name).hello()["admin"] for name in ("ada", "ben")] == [True, False]
