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
    """Without an address it starts a server, which ends when the last user has left."""

    def __init__(self, address: str | None, keys: StrPath | None, timeout: float) -> None:
        self.server = Server() if address is None else None
        self.address = self.server.address if self.server else str(address)
        self.client = secrets.token_hex(8)
        self._keys = keys
        self._timeout = timeout
        self._users = 0
        self._idle: list[Connection] = []
        self._programs: dict[object, str] = {}
        self._stop = threading.Event()
        weakref.finalize(self, self._stop.set)
        keeper = (Connection(self.address, keys, timeout=5), self.client, self._stop)
        threading.Thread(target=_keep_alive, args=keeper, daemon=True).start()

    def join(self) -> Connection:
        """Connections are used again, since a new one costs more than a fork."""
        self._users += 1
        return (
            self._idle.pop() if self._idle else Connection(self.address, self._keys, self._timeout)
        )

    def leave(self, connection: Connection) -> None:
        self._idle.append(connection)
        self._users -= 1
        if self._users == 0:
            while self._idle:
                self._idle.pop().close()
            self._stop.set()
            if self.server:
                self.server.close()

    def request(self) -> Message:
        request = Request()
        request.session.client = self.client
        return request

    def program(
        self, connection: Connection, benchmark: str, flags: Sequence[str], *, anew: bool = False
    ) -> str:
        """The service's name for a benchmark. It is sent once, or again if its file has changed."""
        key = (
            benchmark,
            tuple(flags),
            os.path.getmtime(benchmark) if os.path.exists(benchmark) else 0,
        )
        if anew or key not in self._programs:
            compiler = connection.ask(Request(version={})).compiler
            request = self.request()
            request.session.add_program.source.path = benchmark
            request.session.add_program.source.content = content_of(benchmark, compiler, flags)
            self._programs[key] = connection.ask(request).session.program
        return self._programs[key]
