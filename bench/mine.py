"""Sweeps the code generator's options: python3 bench/mine.py [TARGET...]

For each option that changes the training programs' code, it prints the bytes saved with the option
on for the whole module, and on only for the functions that gain. compiler/choices/targets.cc offers
those that pay and that keep the meaning and the ABI.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import corpus

Sizes = dict[str, int]
GROUP = 12
# Options of other targets and tools, and those that print, draw or check.
FOREIGN = re.compile(
    r"^(aarch64|amdgpu|hexagon|ppc|mips|nvptx|systemz|loongarch|bpf|sparc|ve-|r600|m68k|avr|msp430"
    r"|lanai|xcore|xtensa|spv|spirv|polly|\w*san|openmp|attributor|memprof|pgo|sample|ctx|coro"
    r"|instcombine|slp|simplifycfg|licm|gvn|inline|unroll|vector|pipeliner|objc|wholeprogram|icp)"
    r"|print|view|dump|debug|verif|stat|time|trace|help|version|file|dot|remark|bisect|dwarf"
    r"|thinlto|profile|model|global-isel|new-pm|stop-|start-|fp-math|abi"
)


def module_of(programs: Sequence[corpus.Program], flags: Sequence[str], path: Path) -> Path:
    """The programs after clang's -Oz, side by side in one module."""
    parts = []
    for number, program in enumerate(programs):
        part = path.with_suffix(f".{number}.bc")
        command = ["clang-22", "-w", "-Oz", "-c", "-emit-llvm", *flags]
        own = [f"-Dmain=main{number}", *program.flags, str(program.source)]
        subprocess.run([*command, *own, "-o", part], check=True)
        parts.append(part)
    rivals = [f"--override={part}" for part in parts[1:]]
    subprocess.run(["llvm-link-22", parts[0], *rivals, "-o", path], check=True)
    return path


def sizes(module: Path, options: Sequence[str]) -> Sizes | None:
    """Each function's bytes, and under "" the whole object's; None if llc fails."""
    command = ["llc-22", "-O2", "-filetype=obj", "-function-sections", *options, module.name]
    try:
        subprocess.run(command, cwd=module.parent, capture_output=True, timeout=20, check=True)
        output = module.with_suffix(".o")
        table = subprocess.check_output(["llvm-nm-22", "-S", "--defined-only", output], text=True)
        total = subprocess.check_output(["llvm-size-22", output], text=True).split()[6:8]
    except subprocess.SubprocessError:
        return None
    rows = [row for row in map(str.split, table.splitlines()) if len(row) == 4 and row[2] in "tT"]
    return {"": sum(map(int, total))} | {row[3]: int(row[1], 16) for row in rows}


def settings(module: Path, own: str) -> Iterator[list[str]]:
    """Lists of settings that can be given together."""
    text = subprocess.check_output(["llc-22", "--help-list-hidden"], text=True)
    others = {"x86", "arm", "riscv", "wasm"} - {own}
    options = [
        (name, kind)
        for name, kind in re.findall(r"^  --([\w-]+)(?:=<(\w+)>)? ", text, re.MULTILINE)
        if not FOREIGN.search(name) and name.split("-")[0] not in others
    ]
    for value in ("true", "false"):
        yield [f"-{name}={value}" for name, kind in options if not kind]
    for value in ("0", "2", "200"):
        yield [f"-{name}={value}" for name, kind in options if kind in ("int", "uint", "ulong")]
    run = ["llc-22", "-O2", "-opt-bisect-limit=-1", str(module), "-o", "/dev/null"]
    trace = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    yield [f"-opt-disable={name}" for name in sorted(set(re.findall(r"\d\) (.+) on func", trace)))]


def effective(module: Path, before: Sizes | None, options: Sequence[str]) -> list[str]:
    """Those of the options that change a size, found by halving."""
    after = sizes(module, options)
    if after == before:
        return []
    if len(options) == 1:
        return list(options) if after else []
    half = len(options) // 2
    return effective(module, before, options[:half]) + effective(module, before, options[half:])


def mine(name: str, folder: Path) -> None:
    target = corpus.TARGETS[name]
    programs = corpus.code_generator_training()
    small = module_of(programs[:2], target.compile, folder / "small.bc")
    large = module_of(programs, target.compile, folder / "large.bc")
    plain, before = sizes(small, []), sizes(large, [])
    assert before
    rows = []
    for options in settings(small, target.family):
        for first in range(0, len(options), GROUP):
            for option in effective(small, plain, options[first : first + GROUP]):
                after = sizes(large, [option]) or before
                own = (f for f in before if f and not f.startswith("OUTLINED"))
                chosen = sum(max(0, before[f] - after.get(f, before[f])) for f in own)
                rows.append((chosen, before[""] - after[""], option))
    print(f"{name}: {before['']} bytes\n  by function  whole module")
    for chosen, whole, option in sorted(rows, reverse=True):
        if chosen > 0 or whole > 0:
            print(f"  {chosen:11} {whole:13}  {option}", flush=True)


if __name__ == "__main__":
    for chosen_target in sys.argv[1:] or corpus.TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            mine(chosen_target, Path(scratch))
