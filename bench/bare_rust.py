"""Rust firmware through --cargo: no_std, with a script, a vector table and a linker wrapper."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import corpus
from daemons import OPTSWARM, ROOT, run
from harness import Json, geomean, object_size, on_each_core, report

PROGRAMS = ("settings", "packer", "updater")
# Debian's, which comes with the source of its standard library.
TOOLS = {"PATH": f"/usr/bin:{os.environ['PATH']}", "RUSTC": "/usr/bin/rustc"}


@dataclass(frozen=True)
class Chip:
    name: str
    triple: str
    flash: int
    ram: int
    qemu: str
    least: float | None


ARM = "qemu-system-arm -M mps2-an386"
RISCV = "qemu-system-riscv32 -M virt -bios none"
CHIPS = (
    Chip("m4", "thumbv7em-none-eabi", 0, 0x20000000, ARM, 1.12),
    Chip("rv32", "riscv32imc-unknown-none-elf", 0x80000000, 0x80400000, RISCV, 1.12),
    # QEMU's one Cortex-M0 has too little RAM for these.
    Chip("m0", "thumbv6m-none-eabi", 0, 0x20000000, ARM, None),
)


def sources(folder: object) -> str:
    return f'[source.crates-io]\nreplace-with = "own"\n[source.own]\ndirectory = "{folder}"\n'


def sysroot(chip: Chip) -> Path:
    """With core and alloc at -O3, as rustup has them. Debian packages none for these targets."""
    home = corpus.HOME / "rust-sysroot"
    libraries = home / "lib/rustlib" / chip.triple / "lib"
    if not libraries.exists():
        system = Path(run(TOOLS["RUSTC"], "--print", "sysroot").stdout.strip())
        vendor = system / "lib/rustlib/src/rust/library/vendor"
        name = f"rust-sysroot/{chip.name}"
        corpus.written(f"{name}/.cargo/config.toml", sources(vendor))
        corpus.written(f"{name}/Cargo.toml", '[package]\nname = "nothing"\nedition = "2021"\n')
        corpus.written(f"{name}/src/lib.rs", "#![no_std]\n")
        build = ("build", "--release", "--offline", "-Zbuild-std=core,alloc", "--target")
        settings = {**os.environ, **TOOLS, "RUSTC_BOOTSTRAP": "1"}
        settings["RUSTFLAGS"] = "-Cembed-bitcode=yes"
        run("cargo", *build, chip.triple, cwd=home / chip.name, env=settings, timeout=None)
        made = home / chip.name / "target" / chip.triple / "release/deps"
        shutil.copytree(made, libraries, ignore=shutil.ignore_patterns("*nothing*", "*.d"))
    return home


def project(chip: Chip) -> Path:
    name = f"bare-rust/{chip.name}"
    home = corpus.HOME / name
    shutil.copytree(ROOT / "bench/drivers/bare_rust", home, dirs_exist_ok=True)
    regions = (f"FLASH : ORIGIN = {chip.flash}", f"RAM : ORIGIN = {chip.ram}")
    lines = "".join(f"  {region}, LENGTH = 4M\n" for region in regions)
    corpus.written(f"{name}/memory.x", f"MEMORY {{\n{lines}}}\n")
    flags = [f"--sysroot={sysroot(chip)}", "-Clink-arg=-Tlink.x", "-Clink-arg=--icf=all"]
    corpus.written(
        f"{name}/.cargo/config.toml",
        f'{sources("/usr/share/cargo/registry")}[build]\ntarget = "{chip.triple}"\n'
        f'[target.{chip.triple}]\nlinker = "{home}/flip"\nrustflags = {json.dumps(flags)}\n',
    )
    return home


def output(chip: Chip, file: Path | str) -> str:
    """With each message of the log as the file's own symbols spell it."""
    rows = run("llvm-objdump-22", "-t", file).stdout
    texts: dict[int, str] = {
        int(at, 16): text for at, text in re.findall(r"(?m)^(\w+) .* O \.log\t\w+ (.*)$", rows)
    }
    words = (*chip.qemu.split(), "-display", "none", "-semihosting", "-kernel", file)
    done = run(*words, stdin=subprocess.DEVNULL, status=None, timeout=60)
    text = re.sub(r"(?m)^log (\d+)", lambda found: texts[int(found[1])], done.stderr)
    return f"{done.returncode} {text}"


def native_bytes(file: Path, searched: Path) -> int:
    """The functions that did not come from bitcode: those of compiler_builtins."""

    def functions(path: Path) -> dict[str, tuple[str, int]]:
        rows = run("llvm-nm-22", "-S", "--defined-only", path).stdout
        found = re.findall(r"(?m)^(\w+) (\w+) [tTW] (.*)$", rows)
        return {name: (at, int(size, 16)) for at, size, name in found}

    ours = {*functions(searched)}
    places = functions(file)
    taken = {places[name][0] for name in ours & places.keys()}
    return sum({at: size for at, size in places.values() if at not in taken}.values())


def measure(chip: Chip, program: str, seconds: int) -> dict[str, float]:
    home = corpus.HOME / "bare-rust" / chip.name
    options: Json = {"cwd": home, "env": {**os.environ, **TOOLS}, "timeout": None}
    flags = ("--release", "--offline", "--bin", program)
    file = home / "target" / chip.triple / "release" / program
    out = home / f"out-{program}"
    shutil.rmtree(out, ignore_errors=True)
    (home / "none").mkdir(exist_ok=True)
    run(OPTSWARM, "cc", "--recipes", "none", "cargo", "build", *flags, **options)
    expected = output(chip, file)
    if not expected.startswith('0 {"log": "traps taken"} 1'):
        raise SystemExit(f"the stock {program} goes wrong on {chip.name}: {expected}")
    words = ("--cargo", "--json", "--workers", "1", "--time", f"{seconds}s", "--out", out)
    won = json.loads(run(OPTSWARM, "search", *words, "--", *flags, **options).stdout)["programs"][0]
    native = native_bytes(Path(won["linked"]), Path(won["object"]))
    run(OPTSWARM, "cc", "--strict", "--recipes", out, "cargo", "build", *flags, **options)
    differs = any(output(chip, one) != expected for one in (won["linked"], file))
    gain = (won["baseline"] - native) / (won["best"] - native)
    print(
        f"{program}-{chip.name}: {won['baseline']} -> {won['best']} bytes, {native} of them native;"
        f" {gain:.3f}x; {won['proof']['share']:.2%} proved" + " WRONG" * differs,
        flush=True,
    )
    lost = object_size(file) != won["best"]
    return {"own": gain, "whole": won["ratio"], "differs": differs, "lost": lost}


def bare_rust(seconds: int = 120, *places: int) -> None:
    """`places` choose among the chips."""
    chips = [CHIPS[place] for place in places] or list(CHIPS)
    for chip in chips:
        project(chip)
    figures = on_each_core(lambda chip: [measure(chip, one, seconds) for one in PROGRAMS], chips)
    for chip, own in zip(chips, figures, strict=True):
        gain = geomean(one["own"] for one in own)
        report(f"Rust on {chip.name} in {seconds} s", gain, "x", least=chip.least)
        report("  the whole file", geomean(one["whole"] for one in own), "x")
    every = [one for own in figures for one in own]
    report("programs whose output differs", sum(one["differs"] for one in every), "", most=0)
    report("builds by recipe of another size", sum(one["lost"] for one in every), "", most=0)
