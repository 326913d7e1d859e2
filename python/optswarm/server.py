"""Starting `optswarm serve`."""

import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from .errors import ServiceError


def find_binary() -> str:
    """$OPTSWARM_BINARY, or the build of the checkout that this package is in, or the PATH's."""
    built = Path(__file__).resolve().parents[2] / "build" / "optswarm"
    found = (
        os.environ.get("OPTSWARM_BINARY")
        or (built.is_file() and str(built))
        or shutil.which("optswarm")
    )
    if not found:
        raise ServiceError("optswarm is not on the PATH; install it, or set OPTSWARM_BINARY")
    return found


def _stop(process: "subprocess.Popen[str]", log: IO[str], owner: int) -> None:
    if os.getpid() != owner:  # A forked copy of this process does not own the server.
        return
    process.terminate()
    try:
        process.communicate(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
    log.close()


class Server:
    """A session service on loopback. It ends when closed or collected, or with this process."""

    def __init__(self, flags: Sequence[str] = (), binary: str | None = None) -> None:
        command = [
            binary or find_binary(),
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--with-parent",
            *flags,
        ]
        log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - _stop closes it
        try:
            # A session of its own, so that Ctrl-C in a notebook leaves it alone.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        except OSError as error:
            log.close()
            raise ServiceError(f"cannot run {command[0]}: {error.strerror}") from error
        self._finalizer = weakref.finalize(self, _stop, process, log, os.getpid())
        self.pid = process.pid
        self._process = process
        greeting = process.stdout.readline() if process.stdout else ""
        if not greeting.startswith("listening on "):
            process.wait()
            log.seek(0)
            words = log.read().strip()
            self.close()
            raise ServiceError(f"{command[0]} did not start: {words}")
        self.address = greeting.split()[-1]

    def is_alive(self) -> bool:
        if self._process.poll() is not None:
            return False
        # One that was just killed has no program left, though its threads are still ending.
        return Path(f"/proc/{self.pid}/exe").exists()

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
