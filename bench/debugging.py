"""Single-steps searched links under gdb, beside their stock links.

A backtrace is right if it has the return addresses of the calls that really are under way. A
variable is right if it shows a value that it takes at some time, as a run on this machine has it.
"""

import bisect
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import link_platforms
from daemons import OPTSWARM, ROOT, run, until
from harness import Json, on_each_core, report
from link_generator import libgcc
from link_platforms import Platform
from link_runtime import runtime

# With the registers in which a call may leave its return address.
PLATFORMS = {
    "m4": (link_platforms.M4, "lr"),
    "rv32": (link_platforms.RV32, "ra t0"),
    "m0": (link_platforms.THUMB_1[0], "lr"),
    "aarch64": (link_platforms.AARCH64_BARE, "x30"),
    "x86": (link_platforms.X86_BARE, ""),
}
SHARED = ("OUTLINED_", "__riscv_save_", "__riscv_restore_")
CONDITIONAL_EXIT = re.compile(r"(v?pop|ldmia|bx?)(eq|ne|cs|cc|mi|pl|hi|ls|ge|lt|gt|le)\b")
HEAD = """\
#ifdef RECORD
int printf(const char *, ...);
#define SEE(name) printf("%s %s %u\\n", __func__, #name, name)
#else
#define SEE(name) (void)0
#endif
#define APART __attribute__((noinline))
struct state { unsigned v[8]; };
static struct state all, *volatile unknown = &all;
APART static unsigned mix(struct state *s, unsigned a, unsigned b) {
  SEE(a); SEE(b);
  return s->v[a & 7] = s->v[b & 7] * 33 + a + b;
}
APART static unsigned blend(struct state *s, unsigned a, unsigned b, unsigned c) {
  SEE(a); SEE(b); SEE(c);
  unsigned d = mix(s, b, c); SEE(d);
  return mix(s, d, a) + c;
}
static unsigned turn(unsigned a) { SEE(a); return a << 7 | a >> 25; }
"""
# {v} is a variable that it sets, {x} and {y} are earlier ones, and {f} is an earlier function.
STEPS = (
    "{v} = mix(s, {x}, 70000);",
    "{v} = blend(s, {x}, 3, {y});",
    "{v} = blend(s, {y}, 0x1234, 9) + {x};",
    "{v} = s->v[2] * 77 + (s->v[5] >> 3) + {x};",
    "{v} = turn({x}) ^ s->v[1];\n  s->v[3] += {v} * 5;",
    "{v} = {x};\n  for (unsigned i = 0; i < ({y} & 3); ++i) {{ SEE({v}); {v} += s->v[i] * 9; }}",
    "{v} = {x} > {y} ? {f}(s, {y}, 5) : {x} + 1;",
    "if ({x} % 4 == 1) return {f}(s, 7, {y});\n  {v} = {y} * 3;",
    "if ({x} & 4) return {y};\n  {v} = mix(s, {y}, {x});",
    "volatile unsigned t{v}[3] = {{{x}, 2, {y}}};\n  {v} = mix(s, t{v}[{x} % 3], 1);",
    "switch ({x} & 7) {{ case 0: {v} = mix(s, 1, 2); break; case 1: {v} = {y} ^ 99; break;\n"
    "  case 2: {v} = turn({y}); break; case 3: return 4; case 5: {v} = s->v[6]; break;\n"
    "  default: {v} = {x} * 11; }}",
)
ENDINGS = ("return mix(s, {x}, 1);", "return {x} + {y} + s->v[0];", "return {f}(s, {x}, 2);")


def source(seed: int, count: int) -> str:
    chance = random.Random(seed)
    text, functions = HEAD, ["mix"]
    for number in range(count):
        names, lines = ["a", "b"], ["SEE(a); SEE(b);"]

        def filled(form: str, names: list[str] = names, **more: str) -> str:
            earlier = {"x": chance.choice(names[-2:]), "y": chance.choice(names)}
            return form.format(f=chance.choice(functions), **earlier, **more)

        for name in "cdefg"[: chance.randrange(1, 6)]:
            lines += [f"unsigned {name};", filled(chance.choice(STEPS), v=name) + f" SEE({name});"]
            names.append(name)
        lines.append(filled(chance.choice(ENDINGS)))
        functions.append(f"f{number}")
        text += f"APART static unsigned f{number}(struct state *s, unsigned a, unsigned b) {{\n"
        text += "".join(f"  {line}\n" for line in lines) + "}\n"
    calls = "".join(f"  x = {name}(unknown, x, x >> 7) * 69069 + 1;\n" for name in functions)
    return text + f"int main(void) {{\n  unsigned x = {seed};\n{calls * 2}  return x & 127;\n}}\n"


def true_values(folder: Path) -> dict[tuple[str, str], set[int]]:
    run("clang-22", "-DRECORD", "app.c", "-o", "recorder", cwd=folder)
    values: dict[tuple[str, str], set[int]] = {}
    for line in run(folder / "recorder", status=None).stdout.splitlines():
        function, name, value = line.split()
        values.setdefault((function, name), set()).add(int(value))
    return values


class Symbols:
    def __init__(self, file: Path) -> None:
        rows = re.findall(r"(?m)^(\w+) [tTW] ([^$.].*)$", run("llvm-nm-22", "-n", file).stdout)
        self.starts = [int(start, 16) for start, _ in rows]
        self.names = [name for _, name in rows]

    def at(self, address: int) -> tuple[str, int]:
        place = bisect.bisect_right(self.starts, address) - 1
        return self.names[place], address - self.starts[place]


def steps_of(file: Path, target: str) -> list[Json]:
    platform, links = PLATFORMS[target]
    socket = file.with_name("gdb.socket")
    socket.unlink(missing_ok=True)
    program, *options = platform.emulator or ["qemu-x86_64"]
    with subprocess.Popen(
        [program, "-g", socket, *options, file], stderr=subprocess.DEVNULL
    ) as qemu:
        try:
            until(socket.exists)
            settings = {**os.environ, "STEPPER_LINKS": links, "STEPPER_SOCKET": str(socket)}
            words = ("-nx", "-batch", "-x", ROOT / "bench/drivers/stepper.py", file)
            run("gdb-multiarch", *words, cwd=file.parent, env=settings)
        finally:
            qemu.kill()
    steps: list[Json] = json.loads(file.with_name("steps.json").read_text())
    return steps


@dataclass
class Stepped:
    """`astray` has the function and offset of each step whose backtrace is wrong.

    Some of those are `in_conditional_exit`: there the frame depends on Thumb's flags.
    """

    counts: Counter[str]
    astray: list[tuple[str, int]]
    in_conditional_exit: list[tuple[str, int]]
    wrong_values: list[str]


def step(file: Path, target: str, values: dict[tuple[str, str], set[int]]) -> Stepped:
    steps, symbols = steps_of(file, target), Symbols(file)
    result = Stepped(Counter(steps=len(steps)), [], [], [])
    stack = json.loads(run(OPTSWARM, "stack", "--json", "--function", "main", file).stdout)
    result.counts["bound"] = stack["stack"][0]["bytes"]
    result.counts["reached"] = steps[0]["sp"] - min(one["sp"] for one in steps)
    result.counts["too deep"] = result.counts["reached"] > result.counts["bound"]
    for one in steps:
        if one["frames"] != one["calls"]:
            result.astray.append(symbols.at(one["pc"]))
            if CONDITIONAL_EXIT.match(one["text"]):
                result.in_conditional_exit.append(result.astray[-1])
        for function, name, value in one["variables"]:
            if (function, name) not in values:
                continue
            result.counts["variables"] += 1
            result.counts["shown"] += value is not None
            if value is not None and value not in values[function, name]:
                result.wrong_values.append(f"{name} of {function} at {symbols.at(one['pc'])}")
    shared = [one for one in steps if symbols.at(one["pc"])[0].startswith(SHARED)]
    faults = "".join(f"{one['pc']:x} {one['calls'][0]:x}\n" for one in shared)
    if not shared:
        return result
    found = json.loads(run(OPTSWARM, "locate", "--json", file, input=faults).stdout)["faults"]
    for one, fault in zip(shared, found, strict=True):
        callers = (symbols.at(pc)[0] for pc in reversed(one["before"]))
        running = next((name for name in callers if not name.startswith(SHARED)), None)
        named = [place[-1]["function"] for place in fault["places"]]
        result.counts["shared"] += 1
        result.counts["not named"] += running not in named
        result.counts["one line"] += named == [running] and bool(fault["places"][0][0]["line"])
    return result


def link_command(folder: Path, platform: Platform, *flags: str) -> list[str]:
    """Compiles, and returns the command that links `app`."""
    clang = ["clang-22", *platform.flags, "-w", "-Oz", "-ffreestanding", "-fno-pic", *flags]
    # On AArch64, clang's own code differs with -g.
    run(*clang, *["-g"] * ("aarch64" in platform.name), "-c", "runtime.c", cwd=folder)
    run(*clang, "-flto", "-ffunction-sections", "-c", "app.c", cwd=folder)
    helpers = [libgcc(platform.gcc)] if platform.gcc else []
    inputs = ["runtime.o", "app.o", *helpers]
    return [*clang, "-flto", "-fuse-ld=lld", "-nostdlib", "-static", *inputs, "-o", "app"]


def loaded_bytes(file: Path) -> bytes:
    image = file.with_suffix(".bin")
    run("llvm-objcopy-22", "-O", "binary", "-R", ".note*", file, image)
    return image.read_bytes()


def build(folder: Path, target: str, seed: int, count: int, *flags: str) -> bool:
    """Leaves `stock` and `app`, with -g. Returns whether the code is the same without it."""
    platform = PLATFORMS[target][0]
    (folder / "app.c").write_text(source(seed, count))
    (folder / "runtime.c").write_text("\n".join(runtime(platform)))
    link = link_command(folder, platform, *flags)
    # Half of the seeds are searched, without -g.
    how = ("--quick",) if seed % 2 else ("--recipes", "optswarm-out")
    if "--recipes" in how:
        search = ("search", "--link", "--workers", "1", "--episodes", "12", "--no-compare")
        run(OPTSWARM, *search, "--", *link, cwd=folder)
    run(OPTSWARM, "cc", "--strict", *how, *link, cwd=folder)
    plain = loaded_bytes(folder / "app")
    link = link_command(folder, platform, "-g", *flags)
    run(*link, cwd=folder)
    shutil.move(folder / "app", folder / "stock")
    run(OPTSWARM, "cc", "--strict", *how, *link, cwd=folder)
    return loaded_bytes(folder / "app") == plain


def trial(folder: Path, target: str, seed: int, count: int = 40) -> Counter[str]:
    flags = ["-fno-omit-frame-pointer"] * (seed % 3 == 0)
    is_same = build(folder, target, seed, count, *flags)
    values = true_values(folder)
    stock, ours = (step(folder / name, target, values) for name in ("stock", "app"))
    # The helpers of libgcc are the same in both, and so are their rules.
    astray = [one for one in ours.astray if not (one[0].startswith("__") and one in stock.astray)]
    for what, items in (("backtraces", list(map(str, astray))), ("variables", ours.wrong_values)):
        if items:
            print(f"  {target}, seed {seed}: {len(items)} wrong {what}: {items[:4]}", flush=True)
    counts = Counter({f"stock {name}": count for name, count in stock.counts.items()})
    counts.update(ours.counts)
    counts.update(astray=len(astray), wrong=len(ours.wrong_values), differs=not is_same)
    counts.update(conditional=len(ours.in_conditional_exit))
    counts.update({"stock astray": len(stock.astray), "stock wrong": len(stock.wrong_values)})
    return counts


def debugging(seeds: int = 3, *places: int) -> None:
    """`places` choose among the targets."""

    def in_scratch(case: tuple[str, int]) -> Counter[str]:
        with tempfile.TemporaryDirectory() as scratch:
            return trial(Path(scratch), *case)

    for target in [list(PLATFORMS)[place] for place in places] or list(PLATFORMS):
        cases = [(target, seed) for seed in range(1, seeds + 1)]
        counts = sum(on_each_core(in_scratch, cases), Counter[str]())

        def percent(part: str, whole: str, counts: Counter[str] = counts) -> float:
            return 100 * counts[part] / max(1, counts[whole])

        report(f"{target}: steps", counts["steps"], "")
        report("  with a right backtrace", 100 - percent("astray", "steps"), "%", least=100)
        report("    in the stock link", 100 - percent("stock astray", "stock steps"), "%")
        report("  wrong backtraces", counts["astray"], "")
        report("    within a conditional epilogue", counts["conditional"], "")
        report("  variables that show a value", percent("shown", "variables"), "%")
        report("    in the stock link", percent("stock shown", "stock variables"), "%")
        report("  variables that show a wrong one", counts["wrong"], "", most=0)
        report("    in the stock link", counts["stock wrong"], "")
        report("  steps in shared code", counts["shared"], "")
        report("    whose function `locate` does not name", counts["not named"], "", most=0)
        report("    for which it gives just one line", percent("one line", "shared"), "%")
        report("  the stack that the runs reach, of its bound", percent("reached", "bound"), "%")
        too_deep = counts["too deep"] + counts["stock too deep"]
        report("    runs that go beyond it", too_deep, "", most=0)
        report("  links whose code differs with -g", counts["differs"], "", most=0)
