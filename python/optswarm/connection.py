"""Requests to a service, over ZeroMQ."""

import os
import socket
from pathlib import Path
from typing import Any

import zmq

from . import errors
from .messages import PROTOCOL, Message, Request, Response

StrPath = str | os.PathLike[str]
_ERRORS: dict[int, type[errors.OptswarmError]] = {
    Response.INVALID: errors.BadRequestError,
    Response.NOT_FOUND: errors.NotFoundError,
    Response.OVER_LIMIT: errors.LimitError,
    Response.CRASHED: errors.CompilerCrashError,
}
_GREETING_SECONDS = 3.0


def _key(folder: StrPath, name: str) -> bytes:
    try:
        return Path(folder, name).read_text(encoding="utf-8-sig").split()[0].encode()
    except (OSError, IndexError) as error:
        raise errors.ServiceError(f"{Path(folder, name)}: cannot read the key: {error}") from error


class Connection:
    """One request at a time. `timeout` is the seconds that an answer may take."""

    def __init__(self, address: str, keys: StrPath | None = None, timeout: float = 300) -> None:
        self.address = address.removeprefix("tcp://")
        self.keys = keys
        self._timeout = timeout
        self._socket: Any = None
        self._waiting = False
        self.compiler = ""

    def _open(self) -> None:
        self._probe()
        self._socket = zmq.Context.instance().socket(zmq.REQ)
        self._socket.linger = 0
        self._socket.ipv6 = self.address.startswith("[")
        # Short, so that a service that has died is noticed long before the timeout.
        self._socket.rcvtimeo = self._socket.sndtimeo = 1000
        if self.keys is not None:
            secret = _key(self.keys, "client.secret")
            self._socket.curve_serverkey = _key(self.keys, "server.public")
            self._socket.curve_publickey = zmq.curve_public(secret)
            self._socket.curve_secretkey = secret
        self._socket.connect(f"tcp://{self.address}")
        self.send(Request(version={}))
        self.compiler = self.receive(_GREETING_SECONDS).compiler

    def _probe(self) -> None:
        """ZeroMQ would only be silent; a plain connection tells why."""
        host, _, port = self.address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), _GREETING_SECONDS).close()
        except (OSError, ValueError, OverflowError) as error:
            raise errors.ServiceError(f"cannot reach {self.address}: {error}") from error

    def send(self, request: Message) -> None:
        if self._waiting:  # The last answer was never read, as after Ctrl-C.
            self.close()
        if not self._socket:
            self._open()
        request.protocol = PROTOCOL
        self._waiting = True
        try:
            self._socket.send(request.SerializeToString())
        except zmq.Again as error:
            raise errors.ServiceError(f"{self.address} takes no requests") from error

    def receive(self, timeout: float | None = None) -> Message:
        waited = 0
        while True:
            try:
                response = Response.FromString(self._socket.recv())
                break
            except zmq.Again:
                waited += 1
                self._probe()
                if waited >= (timeout or self._timeout):
                    hint = "" if self.compiler else ": is it optswarm, and are the keys the same?"
                    raise errors.ServiceError(
                        f"{self.address} did not answer in {waited} s{hint}"
                    ) from None
        self._waiting = False
        if response.code:
            raise _ERRORS.get(response.code, errors.ServiceError)(response.error)
        return response

    def ask(self, request: Message) -> Message:
        self.send(request)
        return self.receive()

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket = None
        self._waiting = False
