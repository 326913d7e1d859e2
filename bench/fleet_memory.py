"""What the memory saves the next board and the next commit, and the time to a result."""

import itertools
import json
import re
import tempfile
import time
from pathlib import Path

import corpus
import linked
from daemons import BUILD, OPTSWARM, ROOT, Cluster, run, until
from engine import DAY, cpu_seconds_of, replayed
from harness import Json, on_each_core, report
from linked_programs import DRIVERS, Application, applications

# Lua's libraries that a board may do without. Two of them are about a tenth of the code.
OPTIONAL = ("coroutine", "table", "math", "debug", "bit32")
EDITED = ("luaB_print", "luaB_tonumber", "luaB_error", "luaB_setmetatable", "luaB_select")


def board(number: int, edited: bool = False) -> linked.Linked:
    """Lua for Cortex-M4, each time without another pair of libraries."""
    lua = applications()[0]
    left_out = list(itertools.combinations(OPTIONAL, 2))[number]
    name = f"board{number}" + "-edited" * edited
    opens = "".join(
        f'luaL_requiref(state, "{one}", luaopen_{one}, 1);'
        for one in ("base", "package", "io", "os", "string", *OPTIONAL)
        if one not in left_out
    )
    driver = (DRIVERS / "lua.c").read_text().replace("luaL_openlibs(state);", opens)
    sources = [corpus.written(f"boards/{name}.c", driver), *lua.sources[1:]]
    if edited:
        place = [source.name for source in sources].index("lbaselib.c")
        text, count = re.subn(
            rf"(static int ({'|'.join(EDITED)}) \(lua_State \*L\) {{)",
            r'\1 if (lua_gettop(L) > 90) luaL_error(L, "\2");',
            sources[place].read_text(),
        )
        assert count == len(EDITED)
        sources[place] = corpus.written("boards/lbaselib.c", text)
    # The units that are Lua's own are compiled once.
    shared = linked.Linked(lua, "m4").home
    home = shared.with_name(f"{name}-m4")
    home.mkdir(exist_ok=True)
    for place, source in enumerate(sources):
        if source == lua.sources[place] and not (home / f"{place}.o").exists():
            (home / f"{place}.o").hardlink_to(shared / f"{place}.o")
    return linked.Linked(Application(name, tuple(sources), (*lua.flags, f"-I{DRIVERS}")), "m4")


def saved(result: Json) -> int:
    return int(result["baseline"] - result["best"])


def alone(program: linked.Linked, seconds: int, *options: str) -> Json:
    result = program.search("--time", f"{seconds}s", *options)
    print(f"{program.home.name}: {saved(result)} bytes in {result['seconds']:.1f} s of {seconds}")
    return result


def with_cpu_seconds(program: linked.Linked, *options: str) -> tuple[Json, float]:
    results: list[Json] = []
    seconds = cpu_seconds_of(lambda: results.append(program.search(*options)))
    return results[0], seconds


def boards(seconds: int = 120, count: int = 10, compared: int = 10, percent: int = 200) -> None:
    """One job of `count` boards on one core, with `percent` of the time that one has alone.

    The last `compared` of them are also searched alone.
    """
    programs = [board(number) for number in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        for program in programs:
            run(OPTSWARM, "cc", "--record", f"{folder}/links", *program.command)
        words = ("--link", "links", "--workers", 1, "--time", f"{seconds * percent // 100}s")
        job = json.loads(run(OPTSWARM, "search", "--json", *words, cwd=folder, timeout=None).stdout)
    together = {one["name"]: saved(one) for one in job["programs"]}
    print(f"together: {together}")
    report(f"{count} boards, against the time of one", job["seconds"] / seconds, "x", most=2.1)
    shares = [
        100 * together[program.application.name] / saved(alone(program, seconds))
        for program in programs[count - compared :]
    ]
    if shares:
        report("  the least share of what one saves alone", min(shares), "%", least=100)


def warm_memory(seconds: int = 120) -> None:
    """A commit and a new board, each with one episode from what one search has left."""
    with tempfile.TemporaryDirectory() as memory:
        first = alone(board(0), seconds, "--memory", memory)
        snapshot = json.loads(run(OPTSWARM, "memory", "show", "--json", "--memory", memory).stdout)
        warm = ("--episodes", "1", "--memory", memory, "--snapshot", str(snapshot["snapshot"]))
        for what, program, lone in (
            ("a commit that changes five functions", board(0, edited=True), first),
            ("a new board", board(9), alone(board(9), seconds)),
        ):
            result, cpu = with_cpu_seconds(program, *warm)
            print(f"{program.home.name}: {saved(result)} bytes in {cpu:.1f} s of CPU time")
            report(f"{what}: its saved bytes", 100 * saved(result) / saved(lone), "%", least=97)
            report("  in this share of the time", 100 * result["seconds"] / seconds, "%", most=10)


def large_memory(functions: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        run(BUILD / "bench/fill_memory", f"{folder}/state/memory", functions, timeout=None)
        print(run(OPTSWARM, "memory", "show", "--memory", f"{folder}/state/memory").stdout, end="")
        start = time.monotonic()
        coordinator = farm.coordinator()
        report("the coordinator starts in", time.monotonic() - start, " s", most=2)
        farm.worker()
        until(lambda: bool(farm.ask("workers")))
        words = ("search", ROOT / "examples/lzpack.c", "--snapshot", "latest")
        farm.ask(*words, "--episodes", 30, "--out", f"{folder}/first")
        result = farm.ask(*words, "--episodes", 1, "--out", f"{folder}/second")
        assert result["programs"][0]["memory"]["started_from"]
        report("a job has loaded, started from it and ended in", result["seconds"], " s", most=2)
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{coordinator.pid}/status").read_text())
        report("the coordinator's peak", int(peak[0]) / 1024, " MiB", most=1024)


def time_holds(seconds: int = 120, units: int = 1000, *places: int) -> None:
    """Links on one core, and small units with 45 ms each on two. `places` choose the links."""

    def hold(what: str, result: Json, budget: float) -> None:
        report(f"{what} takes", result["seconds"], " s")
        miss = abs(result["seconds"] - budget)
        report(f"  which misses {budget:g} s by", miss, " s", most=max(2, budget / 20))

    programs = linked.programs("m4", "x86")
    for program in [programs[place] for place in places] or programs:
        hold(program.home.name, alone(program, seconds), seconds)
    if units == 0:
        return
    text = "int f{0}(int *v, int n) {{\n  int s = {0};\n"
    text += "  for (int i = 0; i < n; ++i) s += v[i] % (i + {0}) ? v[i] : -s;\n  return s;\n}}\n"
    files = [corpus.written(f"units{units}/unit{i}.c", text.format(i)) for i in range(units)]
    with tempfile.TemporaryDirectory() as out:
        words = (files[0].parent, "--workers", 2, "--time", f"{45 * units}ms", "--out", out)
        result = json.loads(run(OPTSWARM, "search", "--json", *words).stdout)
    hold(f"{units} small units", result, 0.045 * units)
    report("  those that gain", sum(saved(one) > 0 for one in result["programs"]), "")


def first_result(*places: int) -> None:
    """The CPU time of a link's first checked result. `places` choose among the Cortex-M4 links."""
    programs = linked.programs("m4")

    def measure(program: linked.Linked) -> None:
        plain = cpu_seconds_of(lambda: run(*program.command))
        result, first = with_cpu_seconds(program, "--episodes", "1")
        print(f"{program.home.name}: {saved(result)} bytes in {first:.1f} s")
        assert saved(result) > 0, "without a gain, nothing was checked"
        report(f"{program.home.name}, against a plain link", first / plain, "x", most=3)

    for program in [programs[place] for place in places] or programs:
        measure(program)


def time_to_result(
    seconds: int = 900, workers: int = 256, sooner: int = 40, count: int = 2
) -> None:
    """What a simulated fleet saves of Lua and Duktape, in a part of the time of one core."""

    def replay(one: tuple[tuple[int, int], linked.Linked]) -> list[float]:
        (slots, budget), program = one
        return replayed([*program.command, "-o", "app"], slots, DAY, budget)

    programs = linked.programs("m4")[:count]
    # The fleets take longest to replay, so they start first.
    searches = ((workers, seconds // sooner), (1, seconds))
    results = on_each_core(replay, itertools.product(searches, programs))
    for program, fleet, lone in zip(programs, results[:count], results[count:], strict=True):
        one, (work, taken, _, many, *_) = lone[3], fleet
        print(
            f"{program.home.name}: {one:.4f}x; {many:.4f}x by {work:.0f} s of work in {taken:.1f} s"
        )
        share = 100 * (1 - 1 / many) / (1 - 1 / one)
        report(f"{program.home.name}: of one core's saved bytes", share, "%", least=100)
        report("  sooner by", seconds / taken, "x", least=sooner)
