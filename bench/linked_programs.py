"""Whole programs from Debian's packages, and how to build and run them on each target."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import corpus
from daemons import ROOT

DRIVERS = ROOT / "bench/drivers"
PICOLIBC = Path("/usr/lib/picolibc")
BINARYEN = ROOT / "build/binaryen/bin"


@dataclass(frozen=True)
class Application:
    name: str
    sources: tuple[Path, ...]
    flags: tuple[str, ...]
    targets: tuple[str, ...] = ("m4", "rv32", "x86", "wasm")

    @property
    def suffix(self) -> str:
        return "++" if self.sources[0].suffix == ".cc" else ""


@dataclass(frozen=True)
class Platform:
    compile: tuple[str, ...]
    link: tuple[str, ...]
    run: tuple[str, ...]
    gcc: tuple[str, ...] = ()
    ship: str = ""


def board(
    gcc: tuple[str, ...], clang: tuple[str, ...], flash: int, ram: int, qemu: str
) -> Platform:
    """A bare machine with picolibc, which prints through QEMU's semihosting."""
    home = PICOLIBC / gcc[0].removesuffix("-gcc")
    libgcc, variant = (
        subprocess.check_output([*gcc, question], text=True).strip()
        for question in ("-print-libgcc-file-name", "-print-multi-directory")
    )
    lib = home / "lib" / variant
    script = corpus.written(
        f"{gcc[0]}.ld",
        f"MEMORY {{ flash : ORIGIN = {flash}, LENGTH = 4M\n ram : ORIGIN = {ram}, LENGTH = 4M }}\n"
        + (DRIVERS / "board.ld").read_text(),
    )
    libraries = (f"{lib}/crt0-semihost.o", f"-L{lib}", "-lc", "-lsemihost", libgcc)
    semihosting = "-nographic -monitor none -serial none -semihosting -kernel"
    return Platform(
        (*clang, "-isystem", f"{home}/include"),
        ("-nostdlib", f"-T{script}", "-Wl,-z,norelro", *libraries),
        tuple(f"{qemu} {semihosting}".split()),
        (*gcc, "--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost", f"-T{script}"),
    )


def use_newer_binaryen() -> None:
    """For the baseline and the search alike, and on one core."""
    if not (BINARYEN / "wasm-opt").exists():
        raise SystemExit(f"{BINARYEN} has no wasm-opt; scripts/tools installs it with micromamba")
    if not os.environ["PATH"].startswith(f"{BINARYEN}:"):
        os.environ["PATH"] = f"{BINARYEN}:{os.environ['PATH']}"
    os.environ["BINARYEN_CORES"] = "1"


def platform(target: str) -> Platform:
    if target == "m4":
        return board(
            ("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"),
            ("--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", "-mfloat-abi=soft"),
            0,
            0x20000000,
            "qemu-system-arm -M mps2-an386",
        )
    if target == "rv32":
        return board(
            # Debian has no library for rv32imc, and would pick one without compressed instructions.
            ("riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32"),
            ("--target=riscv32-unknown-elf", "-march=rv32imc"),
            0x80000000,
            0x80400000,
            "qemu-system-riscv32 -M virt -bios none",
        )
    if target == "wasm":
        use_newer_binaryen()
        emulated = ("SIGNAL", "PROCESS_CLOCKS")
        # Those of clang. With all of them, wasm-opt writes types that node does not read.
        features = ["sign-ext", "mutable-globals", "bulk-memory", "nontrapping-float-to-int"]
        features += ["multivalue", "reference-types"]
        return Platform(
            ("--target=wasm32-wasi", "--sysroot=/usr", f"-I{DRIVERS}/wasi", "-DL_tmpnam=20")
            + tuple(f"-D_WASI_EMULATED_{part}" for part in emulated),
            ("--no-wasm-opt", "-s", "-Wl,-z,stack-size=1048576", "-lwasi-emulated-process-clocks"),
            ("node", "--experimental-wasi-unstable-preview1", "--no-warnings")
            + (str(ROOT / "examples/run_wasi.mjs"),),
            ship=f"wasm-opt -Oz {' '.join(f'--enable-{one}' for one in features)} {{}} -o {{}}",
        )
    return Platform((), ("-lm",), (), ("gcc",))


def applications() -> list[Application]:
    lua = next(corpus.unpack("librust-lua52-sys-dev").glob("usr/share/cargo/*/*/lua/src"))
    duktape = corpus.unpack("duktape-dev") / "usr/share/duktape"
    stb = corpus.unpack("libstb-dev") / "usr/include/stb"
    picojson = corpus.unpack("picojson-dev") / "usr/include"
    rapidxml = corpus.unpack("librapidxml-dev") / "usr/include"
    interpreter = sorted(path for path in lua.glob("*.c") if path.stem not in ("lua", "luac"))
    return [
        Application("lua", (DRIVERS / "lua.c", *interpreter), (f"-I{lua}",)),
        Application("duktape", (DRIVERS / "duktape.c", duktape / "duktape.c"), (f"-I{duktape}",)),
        Application("image", (DRIVERS / "image.c",), (f"-I{stb}",)),
        # Debian has no C++ library with exceptions for all of the other targets.
        Application(
            "documents", (DRIVERS / "documents.cc",), (f"-I{picojson}", f"-I{rapidxml}"), ("x86",)
        ),
    ]


def crate() -> Path:
    """A copy of the Rust program, which takes its crates from Debian's."""
    home = corpus.HOME / "tally"
    for name in ("Cargo.toml", "main.rs"):
        corpus.written(f"tally/{name}", (DRIVERS / "tally" / name).read_text())
    corpus.written(
        "tally/.cargo/config.toml",
        '[source.crates-io]\nreplace-with = "debian"\n'
        '[source.debian]\ndirectory = "/usr/share/cargo/registry"\n',
    )
    return home
