"""Search jobs on a coordinator."""

import json
import os
import subprocess
import time
import warnings
from collections.abc import Sequence
from typing import Any

from google.protobuf.json_format import MessageToDict

from .connection import Connection, StrPath
from .errors import BadRequestError, ServiceError
from .messages import Message, Request
from .server import find_binary


def _plain(message: Message) -> dict[str, Any]:
    """With every number as a number, and as 0 where it is unset."""
    plain: dict[str, Any] = MessageToDict(message, preserving_proto_field_name=True)
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, int | float | str):
            plain[field.name] = value
        elif field.name == "programs":
            plain["programs"] = [
                {"name": program.entry.name, **_plain(program)} for program in value
            ]
    return plain


class Jobs:
    """Loading programs and writing results are left to the `optswarm` program on this machine."""

    def __init__(self, address: str, keys: StrPath | None = None) -> None:
        self._connection = Connection(address, keys, timeout=30)

    def _run(self, words: Sequence[StrPath], flags: Sequence[str] = ()) -> dict[str, Any]:
        keys = ["--keys", self._connection.keys] if self._connection.keys else []
        command = [
            find_binary(),
            *words,
            "--json",
            "--coordinator",
            self._connection.address,
            *keys,
        ]
        done = subprocess.run([*command, "--", *flags], capture_output=True, text=True, check=False)
        if done.returncode not in (
            0,
            3,
        ):  # 3: only some programs failed, and the result says which.
            raise (BadRequestError if done.returncode == 2 else ServiceError)(done.stderr.strip())
        result: dict[str, Any] = json.loads(done.stdout)
        return result

    def submit(
        self, inputs: StrPath | Sequence[StrPath], flags: Sequence[str] = (), **options: object
    ) -> str:
        """Returns the job's id. Options are those of `optswarm search`, such as time="5m"."""
        words = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
        for name, given in options.items():
            values = given if isinstance(given, list | tuple) else [given]
            words += [f"--{name.replace('_', '-')}={value}" for value in values]
        return str(self._run(["search", *words, "--detach"], flags)["job"])

    def status(self, job: str) -> dict[str, Any]:
        """The fields of JobStatus in proto/api.proto."""
        return _plain(self._connection.ask(Request(get_job={"id": job})).jobs[0])

    def wait(self, job: str, timeout: float = float("inf")) -> dict[str, Any]:
        deadline = time.monotonic() + timeout
        while True:
            try:
                if (status := self.status(job))["state"] != "running":
                    return status
            except ServiceError as error:
                # The job goes on, and is saved once the coordinator's disk has room.
                if not str(error).startswith("the coordinator cannot save"):
                    raise
                warnings.warn(str(error), stacklevel=2)
            if time.monotonic() > deadline:
                raise TimeoutError(f"job {job} still runs after {timeout} s")
            time.sleep(0.2)

    def fetch(self, job: str, out: StrPath) -> dict[str, Any]:
        """Waits for the job, writes its folder, and returns what `search --json` prints."""
        return self._run(["fetch", job, "--out", out])

    def jobs(self) -> list[dict[str, Any]]:
        return [_plain(job) for job in self._connection.ask(Request(list_jobs={})).jobs]

    def workers(self) -> list[dict[str, Any]]:
        return [_plain(worker) for worker in self._connection.ask(Request(list_workers={})).workers]

    def cancel(self, job: str) -> None:
        self._connection.ask(Request(cancel=job))

    def delete(self, job: str) -> None:
        self._connection.ask(Request(delete_job=job))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> "Jobs":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
