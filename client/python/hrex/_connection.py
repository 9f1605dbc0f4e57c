"""Requests and replies over one ZeroMQ socket."""

import contextlib
import copy
import itertools
import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgpack
import numpy as np
import zmq
from zmq.utils.monitor import recv_monitor_message

from hrex import errors
from hrex._inputs import Fields, FilePath

T = TypeVar("T")

STANDARD_ADDRESS = "ipc:///run/hrexd/socket"
_CHUNK_BYTES = 4 << 20
_BIN_32 = b"\xc6"  # MessagePack's mark
_POLL_MS = 100  # Ctrl-C is heard this soon, even if another thread got the signal
_BAD_NEWS = (
    zmq.EVENT_CONNECT_RETRIED
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
)


def user_folder(variable: str, fallback: str) -> Path:
    """One of the user's XDG folders."""
    return Path(os.environ.get(variable) or Path.home() / fallback)


def _read_key(path: FilePath, remedy: str) -> bytes:
    try:
        key = Path(path).read_bytes().strip()[:41].strip()
        zmq.curve_public(key)  # refuses what is not 40 characters of Z85
    except (OSError, ValueError, zmq.ZMQError) as error:
        raise errors.BadInput(f"{path} holds no key ({error}): {remedy}") from error
    return key


def _to_wire(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value, value.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
    return value.item() if isinstance(value, np.generic) else value


def _pack(fields: Fields) -> bytes:
    """Copies each array once, where msgpack alone would do so twice."""
    packer = msgpack.Packer(default=_to_wire)
    pieces = [packer.pack_map_header(len(fields))]
    for name, value in fields.items():
        pieces.append(packer.pack(name))
        is_array = isinstance(value, memoryview) and value.contiguous
        pieces += [_BIN_32 + value.nbytes.to_bytes(4, "big"), value] if is_array else [packer.pack(value)]
    return b"".join(pieces)


def join_pages(fetch: Callable[..., Fields], start: int = 0, stop: int | None = None) -> Fields:
    """Calls `fetch(start=, count=)` for all pages from `start` to `stop`, and joins their arrays."""
    pages = []
    while True:
        pages.append(page := fetch(start=start, count=None if stop is None else stop - start))
        start += page["count"]
        stop = page["total"] if stop is None else min(stop, page["total"])
        if start >= stop or page["count"] == 0:
            break
    joined = {name: b"".join(each[name] for each in pages) for name in page if isinstance(page[name], bytes)}
    series = {name: b"".join(each["series"][name] for each in pages) for name in page.get("series", ())}
    return {**page, **joined, "series": series, "count": sum(each["count"] for each in pages)}


class Pending(Generic[T]):
    """A request that the server is working on."""

    def __init__(self, connection: "Connection", read: Callable[[Fields], T]) -> None:
        self._connection = connection
        self._read = read
        self._outcome: Fields | errors.HrexError | None = None

    def result(self) -> T:
        """Waits for the reply."""
        self._connection.receive_until(self)
        assert self._outcome is not None
        if isinstance(self._outcome, errors.HrexError):
            raise copy.copy(self._outcome)  # a cycle through the traceback would keep all the callers' objects alive
        return self._read(self._outcome)


class Connection:
    """A connection that breaks is dropped with all that was queued on it, so that ZeroMQ never sends a request to a
    restarted server behind the caller's back. The next request makes a new one."""

    def __init__(self, address: str, server_key: FilePath | None, timeout: float) -> None:
        if not address.startswith(("ipc://", "tcp://")):
            raise errors.BadInput(f"{address!r} is not an address: write ipc://PATH or tcp://HOST:PORT")
        self.address = address
        self.server_key = server_key or os.environ.get("HREX_SERVER_KEY")
        self.hello: Fields = {}
        self._timeout = timeout
        self._lock = threading.RLock()
        self._ids = itertools.count()
        self._waiting: weakref.WeakValueDictionary[int, Pending[Any]] = weakref.WeakValueDictionary()
        self._sockets: list[zmq.Socket[bytes]] = []  # the socket and its monitor, while connected
        self._poller = zmq.Poller()
        self.closed = False
        self._connect()

    def _use_keys(self, socket: "zmq.Socket[bytes]") -> None:
        folder = user_folder("XDG_CONFIG_HOME", ".config") / "hrex"
        secret = _read_key(folder / "secret.key", "run hrex keygen")
        socket.curve_secretkey, socket.curve_publickey = secret, zmq.curve_public(secret)
        socket.curve_serverkey = _read_key(self.server_key or folder / "server.pub", "ask the admin for server.pub")
        socket.ipv6 = "[" in self.address
        # Heartbeats notice a host that lost power, which closes no connection.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 10
        socket.tcp_maxrt = 60_000

    def _connect(self) -> None:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        socket.linger, socket.reconnect_ivl, socket.sndhwm, socket.rcvhwm = 0, 1 << 30, 0, 0
        self._sockets = [socket, socket.get_monitor_socket(_BAD_NEWS, f"inproc://hrex-{os.urandom(8).hex()}")]
        self._poller = zmq.Poller()
        for each in self._sockets:
            self._poller.register(each, zmq.POLLIN)
        self.hello = {}
        try:
            if self.address.startswith("tcp://"):
                self._use_keys(socket)
            socket.connect(self.address)
            hello = self._send("hello", {}, dict)
            self.receive_until(hello, time.monotonic() + self._timeout)
            self.hello = hello.result()
        except zmq.ZMQError as error:
            raise errors.BadInput(f"{self.address!r} is not an address: {error}") from error
        finally:
            if not self.hello:
                self._hang_up(errors.Unreachable(f"cannot connect to {self.address}"))

    def _hang_up(self, cause: errors.HrexError) -> None:
        if self._sockets:
            self._sockets[0].disable_monitor()
        for socket in self._sockets:
            socket.close()
        self._sockets = []
        for pending in list(self._waiting.values()):
            pending._outcome = cause
        self._waiting.clear()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._hang_up(errors.Unreachable("the client was closed"))

    def _explain(self, event: int) -> errors.HrexError:
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            return errors.Forbidden(f"{self.address} does not know your key: ask its admin to authorise it")
        if event == zmq.EVENT_CONNECT_RETRIED:
            return errors.Unreachable(f"no hrexd accepts connections at {self.address}")
        if not self.hello and self.address.startswith("tcp://"):
            return errors.Unreachable(f"{self.address} broke off the handshake: is the server key right?")
        return errors.Unreachable(f"the connection to {self.address} broke")

    def _receive(self, milliseconds: int) -> bool:
        """Takes in one reply, or the end of the connection. False if neither came."""
        ready = dict(self._poller.poll(milliseconds))
        socket, monitor = self._sockets
        if socket in ready:
            reply = msgpack.unpackb(socket.recv(copy=False).buffer)
            request, ok = reply.pop("id", None), reply.pop("ok", False)
            if request is None and not ok:  # the server could not read a request: any waiting one may be it
                self._hang_up(errors.from_reply(reply["error"]))
            elif pending := self._waiting.pop(request, None):
                pending._outcome = reply if ok else errors.from_reply(reply["error"])
        elif monitor in ready:
            self._hang_up(self._explain(recv_monitor_message(monitor)["event"]))
        return bool(ready)

    def receive_until(self, pending: Pending[Any], deadline: float = math.inf) -> None:
        while pending._outcome is None:
            with self._lock:
                if pending._outcome is None and not self._receive(_POLL_MS) and time.monotonic() > deadline:
                    self._hang_up(errors.Unreachable(f"{self.address} did not answer within {self._timeout:g} s"))

    @property
    def message_bytes(self) -> int:
        return int(self.hello.get("limits", {}).get("message_bytes", 1 << 62))

    def _send(self, op: str, fields: Fields, read: Callable[[Fields], T]) -> Pending[T]:
        request = next(self._ids)
        try:
            message = _pack({"op": op, "id": request, **fields})
        except (TypeError, ValueError, OverflowError) as error:
            raise errors.BadRequest(f"{op}: a field cannot be sent: {error}") from error
        if len(message) > self.message_bytes:
            raise errors.LimitExceeded(f"{op} has {len(message)} bytes; limits.message_bytes is {self.message_bytes}")
        pending = self._waiting[request] = Pending(self, read)
        with contextlib.suppress(zmq.Again):  # the connection has just broken, and the monitor is about to say how
            self._sockets[0].send(message, zmq.NOBLOCK, copy=False)
        return pending

    def _upload(self, content: bytes | memoryview, chunk: int) -> Fields:
        view = memoryview(content)
        upload = self._send("upload", {"size": len(content), "data": view[:chunk]}, dict).result()["upload"]
        for offset in range(chunk, len(content), chunk):
            piece = {"upload": upload, "offset": offset, "data": view[offset : offset + chunk]}
            self._send("upload", piece, dict).result()
        return {"upload": upload}

    def start(self, op: str, fields: Fields, read: Callable[[Fields], T], room: int = _CHUNK_BYTES) -> Pending[T]:
        """Sends a request, after uploading the fields that do not fit in `room` bytes."""
        with self._lock:
            if self.closed:
                raise errors.Unreachable("the client was closed")
            while self._sockets and self._receive(0):
                pass
            if not self._sockets:
                self._connect()
            room, chunk = (min(size, self.message_bytes // 2) for size in (room, _CHUNK_BYTES))
            sent = {name: _to_wire(value) for name, value in fields.items() if value is not None}
            for name, value in sent.items():
                if isinstance(value, bytes | memoryview) and len(value) > room:
                    sent[name] = self._upload(value, chunk)
                elif isinstance(value, bytes | memoryview):
                    room -= len(value)
            return self._send(op, sent, read)

    def call(self, op: str, **fields: Any) -> Fields:
        return self.start(op, fields, dict).result()
