"""Gains on firmware and WebAssembly targets, and in a real project's build."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import corpus
from daemons import OPTSWARM
from harness import Json, compiled_size, geomean, object_size, on_each_core, report, search

LUA_SCRIPT = """
local t = {}
for i = 1, 5000 do t[i] = string.format("%05d:%s", i * 7919 % 10007, ("ab"):rep(i % 5)) end
table.sort(t)
local count = coroutine.wrap(function()
  for _, s in ipairs(t) do coroutine.yield(#s:gsub("%d", "")) end
end)
local sum = 0
for i = 1, #t do sum = bit32.bxor(sum * 31 % 65521, count()) + math.floor(math.sqrt(i)) end
collectgarbage()
print(sum, t[1], t[#t], pcall(error, "x"))
print(load("return 6 * 7")(), load(string.dump(function() return 1 end))())
"""


def compiles(program: corpus.Program) -> bool:
    command = ["clang-22", "-w", "-fsyntax-only", *program.flags, str(program.source)]
    return subprocess.run(command, capture_output=True).returncode == 0


def targets(seconds: int = 30) -> None:
    """The corpus's programs that compile with the target's C library."""
    for name in ("m4", "rv32", "wasm"):
        flags = corpus.TARGETS[name].compile
        programs = [
            p for p in (replace(p, flags=(*p.flags, *flags)) for p in corpus.main()) if compiles(p)
        ]
        results: list[Json] = on_each_core(
            lambda p: search(p, "--workers", "1", "--time", f"{seconds}s"), programs
        )
        ratios = {
            p.name: compiled_size(p, "clang-22", "-Oz") / r["programs"][0]["best"]
            for p, r in zip(programs, results, strict=True)
        }
        print(*(f"{program} {value:.3f}" for program, value in ratios.items()), sep=", ")
        report(
            f"{name} in {seconds} s, {len(programs)} programs",
            geomean(ratios.values()),
            "x",
            least=1.05,
        )


def project(seconds: int = 60) -> None:
    """Lua 5.2 by its own Makefile: plain, then searched and built again through `optswarm cc`."""
    source = next(corpus.unpack("librust-lua52-sys-dev").glob("usr/share/cargo/*/*/lua/src"))
    script = corpus.written("exercise.lua", LUA_SCRIPT)
    flags = ["-Oz", "-DLUA_USE_POSIX"]
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(shutil.copytree(source, f"{scratch}/src"))

        def build(compiler: str) -> tuple[float, int, bytes]:
            start = time.monotonic()
            subprocess.run(
                [
                    "make",
                    "-sB",
                    "lua",
                    f"CC={compiler}",
                    f"CFLAGS={' '.join(flags)}",
                    "MYLDFLAGS=-s",
                ],
                cwd=home,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            return (
                time.monotonic() - start,
                object_size(home / "lua"),
                subprocess.check_output([home / "lua", script]),
            )

        before = build("clang-22")
        units = [
            {
                "directory": str(home),
                "file": unit.with_suffix(".c").name,
                "arguments": ["clang-22", *flags, "-c", unit.with_suffix(".c").name],
            }
            for unit in home.glob("*.o")
        ]
        (home / "compile_commands.json").write_text(json.dumps(units))
        search(
            corpus.Program("lua", home / "compile_commands.json"),
            "--time",
            f"{seconds}s",
            out=home / "recipes",
        )
        after = build(f"{OPTSWARM} cc --recipes recipes clang-22")
    print(
        f"Lua, {len(units)} units, linked and stripped: {before[1]} bytes "
        f"before, {after[1]} after {seconds} s on {os.cpu_count()} cores"
    )
    report("its output differs", before[2] != after[2], "", most=0)
    report("a build through optswarm cc, against a plain one", after[0] / before[0], "x", most=3)
