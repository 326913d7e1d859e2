"""One client of the session service, which an environment shares with its forks."""

import os
import secrets
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress

from .connection import Connection, StrPath
from .datasets import content_of
from .errors import OptswarmError
from .messages import Message, Request
from .server import Server


def _keep_alive(connection: Connection, client: str, stop: threading.Event) -> None:
    pause = 0.0
    while not stop.wait(pause):
        pause = 5.0
        with suppress(OptswarmError):
            reply = connection.ask(Request(session={"client": client, "keep_alive": {}}))
            pause = reply.session.idle_timeout_ms / 4000
    connection.close()


class Service:
    """Without an address it starts a server, which ends when the last user has left.

    `client` changes when its sessions are out of reach: in a forked process, and on a new server.
    """

    def __init__(self, address: str | None, keys: StrPath | None, timeout: float) -> None:
        self.arguments = (address, keys, timeout)
        self._users = 0
        self._start()

    def _start(self) -> None:
        address, keys, _ = self.arguments
        self.server = Server() if address is None else None
        self.address = self.server.address if self.server else str(address)
        self.client = secrets.token_hex(8)
        self._pid = os.getpid()
        self._idle: list[Connection] = []
        self._programs: dict[object, str] = {}
        self._stop = threading.Event()
        weakref.finalize(self, self._stop.set)
        keeper = (Connection(self.address, keys, timeout=5), self.client, self._stop)
        threading.Thread(target=_keep_alive, args=keeper, daemon=True).start()

    def _end(self) -> None:
        # After os.fork(), the sockets, the thread and the server are the parent's.
        if self.is_inherited():
            return
        while self._idle:
            self._idle.pop().close()
        self._stop.set()
        if self.server:
            self.server.close()

    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def renew(self, *, dead_server: bool = False) -> None:
        """Starts anew in a forked process; with `dead_server`, also if its own server has ended."""
        if self.is_inherited() or (dead_server and self.server and not self.server.is_alive()):
            self._end()
            self._start()

    def join(self) -> None:
        self._users += 1

    def leave(self) -> None:
        self._users -= 1
        if self._users == 0:
            self._end()

    def borrow(self) -> Connection:
        """Environments share connections, so that only requests under way take a socket."""
        try:
            return self._idle.pop()
        except IndexError:
            return Connection(self.address, *self.arguments[1:])

    def give_back(self, connection: Connection) -> None:
        self._idle.append(connection)

    def ask(self, request: Message) -> Message:
        connection = self.borrow()
        try:
            return connection.ask(request)
        finally:
            self.give_back(connection)

    def request(self) -> Message:
        request = Request()
        request.session.client = self.client
        return request

    def program(self, benchmark: str, flags: Sequence[str], *, anew: bool = False) -> str:
        """The service's name for a benchmark. It is sent once, or again if its file has changed."""
        key = (
            benchmark,
            tuple(flags),
            os.path.getmtime(benchmark) if os.path.exists(benchmark) else 0,
        )
        if anew or key not in self._programs:
            compiler = self.ask(Request(version={})).compiler
            request = self.request()
            request.session.add_program.source.path = benchmark
            request.session.add_program.source.content = content_of(benchmark, compiler, flags)
            self._programs[key] = self.ask(request).session.program
        return self._programs[key]
