"""The programs that benchmarks run on. They come from Debian's packages and are never committed."""

import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from daemons import ROOT

HOME = ROOT / "build" / "corpus"
FRONT_END = ["clang-22", "-w", "-Oz", "-Xclang", "-disable-llvm-passes", "-emit-llvm"]


@dataclass(frozen=True)
class Program:
    name: str
    source: Path | str
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """`family` is the prefix of its options in LLVM."""

    family: str
    compile: tuple[str, ...]


NEWLIB = ("-isystem", "/usr/include/newlib")
TARGETS = {
    "m4": Target("arm", ("--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", *NEWLIB)),
    "rv32": Target("riscv", ("--target=riscv32-unknown-elf", "-march=rv32imc", *NEWLIB)),
    "x86": Target("x86", ()),
    "wasm": Target("wasm", ("--target=wasm32-wasi", "--sysroot=/usr")),
}


def unpack(package: str) -> Path:
    """The package's files. Slim images drop /usr/share/doc, so an installed copy will not do."""
    folder = HOME / package
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        fetched = subprocess.run(
            ["apt-get", "download", package], cwd=folder, capture_output=True, text=True
        )
        if fetched.returncode != 0:
            raise SystemExit(f"cannot download {package}: {fetched.stderr.strip()}")
        subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    return folder


def written(name: str, text: str) -> Path:
    path = HOME / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def zlib(*names: str) -> list[Program]:
    home = unpack("zlib1g-dev") / "usr"
    examples = home / "share/doc/zlib1g-dev/examples"
    return [Program(name, examples / f"{name}.c", (f"-I{home}/include",)) for name in names]


def stb(*names: str) -> list[Program]:
    home = unpack("libstb-dev") / "usr/include/stb"
    return [
        Program(name, home / f"stb_{name}.h", ("-x", "c", f"-DSTB_{name.upper()}_IMPLEMENTATION"))
        for name in names
    ]


def main() -> list[Program]:
    """The ten programs that the headline figures are for."""
    return zlib("fitblk", "enough", "gun", "gzjoin", "gzlog") + stb(
        "perlin", "rect_pack", "ds", "image_write", "sprintf"
    )


def training() -> list[Program]:
    """What learn.py learns from, and what the searcher's constants were chosen on."""
    lenient = ("-include", "string.h", "-Wno-incompatible-pointer-types")
    headers = stb("dxt", "c_lexer", "include", "hexwave", "herringbone_wang_tile")
    return zlib("zran", "gzappend", "gznorm", "minigzip", "example") + [
        replace(program, flags=(*program.flags, *lenient)) for program in headers
    ]


def code_generator_training() -> list[Program]:
    """What mine.py sweeps options on. No linked benchmark comes from these packages."""

    def library(package: str, header: str, *switches: str) -> Program:
        path = next(unpack(package).rglob(header))
        return Program(path.stem, path, ("-x", "c", "-include", "stdio.h", *switches))

    return [
        *zlib("zran"),
        library("libjsmn-dev", "jsmn.h", "-DJSMN_PARENT_LINKS"),
        *zlib("enough", "gznorm", "fitblk", "gzlog", "gzappend", "gzjoin"),
        library("libqoi-dev", "qoi.h", "-DQOI_IMPLEMENTATION"),
        library("libxxhash-dev", "xxhash.h", "-DXXH_IMPLEMENTATION", "-DXXH_STATIC_LINKING_ONLY"),
    ]


def development() -> list[Program]:
    """C and C++, with exceptions. Nothing is learned from them, but they informed the design."""

    def user_of(package: str, name: str, text: str) -> Program:
        include = f"-I{unpack(package)}/usr/include"
        return Program(Path(name).stem, written(name, text), (include,))

    png = unpack("libpng-dev") / "usr"
    return [
        user_of("libjsmn-dev", "jsmn.c", "#include <jsmn.h>\n"),
        Program(
            "pngtest",
            png / "share/doc/libpng-dev/examples/pngtest.c",
            (f"-I{png}/include/libpng16",),
        ),
        user_of(
            "librapidxml-dev",
            "rapidxml.cc",
            "#include <rapidxml/rapidxml.hpp>\n"
            "void parse(rapidxml::xml_document<>& d, char* t) { d.parse<0>(t); }\n",
        ),
        user_of(
            "picojson-dev",
            "picojson.cc",
            "#include <picojson.h>\n"
            "std::string dump(const picojson::value& v) { return v.serialize(true); }\n",
        ),
    ]


def large(copies: int) -> Program:
    """So many different builds of stb_image.h in one module."""
    image = stb("image")[0]
    parts = []
    for copy in range(copies):
        part = HOME / f"image{copy}.bc"
        flags = [*image.flags, f"-DSTBI_MAX_DIMENSIONS={(1 << 24) - copy}"]
        text = subprocess.check_output(
            [*FRONT_END, "-S", *flags, image.source, "-o", "-"], text=True
        )
        renamed = text.replace("@stbi_", f"@stbi{copy}_")
        subprocess.run(["llvm-as-22", "-o", part], input=renamed, text=True, check=True)
        parts.append(part)
    whole = HOME / f"image_x{copies}.bc"
    subprocess.run(["llvm-link-22", *parts, "-o", whole], check=True)
    return Program(whole.stem, whole)


def bitcode(program: Program) -> Path:
    """The program as IR that no pass has seen."""
    path = HOME / f"{program.name}.bc"
    subprocess.run([*FRONT_END, "-c", *program.flags, program.source, "-o", path], check=True)
    return path
