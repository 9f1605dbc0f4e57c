"""A daemon with several users. They connect to a port of the test's own daemon on the loopback interface."""

import contextlib
import os
import re
import signal

import zmq
from zmq.utils.monitor import recv_monitor_message

from harness import wait_until


class Campus:
    """A daemon on tcp, with keys for ada, ben and the admin eve."""

    def __init__(self, lab, **options):
        self.lab = lab
        options["server"] = {"admins": "eve"} | options.get("server", {})
        self.daemon = lab.prepare("--listen", "tcp://127.0.0.1:*", **options)
        self.keys = {name: zmq.curve_keypair() for name in ("ada", "ben", "eve", "newcomer")}
        self.daemon.data.mkdir()
        self.authorize("ada", "ben", "eve")
        self.daemon.start()
        self.address = wait_until(lambda: re.search(r"listening on (tcp:\S+)", self.daemon.log()), "the port")[1]

    def authorize(self, *names):
        lines = ["# the lab", "", "not a key"] + [f"{self.keys[name][0].decode()} {name} laptop" for name in names]
        (self.daemon.data / "authorized_keys").write_text("\r\n".join(lines))

    def reload(self, *names):
        self.authorize(*names)
        self.reread_keys()

    def reread_keys(self):
        loads = self.daemon.log().count("authorised keys")
        # ThreadSanitizer defers signals, and seems to lose a rare one. Every other build must act on the first.
        signals = 2 if "TSAN_OPTIONS" in os.environ else 1
        for left in reversed(range(signals)):
            self.daemon.process.send_signal(signal.SIGHUP)
            with contextlib.suppress(AssertionError) if left else contextlib.nullcontext():
                wait_until(lambda: self.daemon.log().count("authorised keys") > loads, "the keys to be read")
                return

    def curve_options(self, name):
        public, secret = self.keys[name]
        server = (self.daemon.data / "server.pub").read_bytes().strip()
        return {"curve_serverkey": server, "curve_publickey": public, "curve_secretkey": secret}

    def connect(self, name):
        return self.lab.connect(self.address, **self.curve_options(name))

    def handshake(self, **options):
        """How a connection's first handshake ends."""
        with zmq.Context.instance().socket(zmq.DEALER) as socket:
            socket.linger = 0
            for name, value in options.items():
                setattr(socket, name, value)
            ends = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(ends) as monitor:
                socket.connect(self.address)
                assert monitor.poll(60000)
                event = recv_monitor_message(monitor)["event"]
                socket.disable_monitor()
        return event
