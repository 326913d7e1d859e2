"""A small disk to fill, in a mount namespace of its own."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from daemons import run


class Disk:
    """Only commands that begin with `prefix` see it, as their TMPDIR `path`."""

    def __init__(self, cluster, options):
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("it needs a mount namespace")
        self.path = Path("disk").absolute()
        self.path.mkdir()
        script = f"mount -t tmpfs -o {options} none disk && echo mounted && exec sleep 3600"
        holder = cluster.start("unshare", "-rm", "sh", "-c", script)
        assert holder.stdout.readline() == "mounted\n", holder.log()
        self.inside = Path(f"/proc/{holder.pid}/root{self.path}")
        self.prefix = [
            *("nsenter", "-t", holder.pid, "-U", "-m", "--preserve-credentials", "--wd"),
            *("env", f"TMPDIR={self.path}"),
        ]

    def remount(self, options):
        run(*self.prefix, "mount", "--options-mode=ignore", "-o", f"remount,{options}", self.path)

    def fill(self):
        with contextlib.suppress(OSError), (self.inside / "filler").open("wb", 0) as filler:
            for _ in range(256):
                filler.write(bytes(1 << 20))

    def clear(self):
        (self.inside / "filler").unlink()
