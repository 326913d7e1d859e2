"""The user's compiler flags hold for the result, or are refused by name."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

import flag_sweep
from daemons import ROOT, run
from programs import SAMPLE, optswarm, search, small

FAULTS = ROOT / "tests/faults"
SOURCE = FAULTS / "back_end_options.c"
THUMB = "--target=thumbv7em-none-eabi -mcpu=cortex-m4"
CC = ["cc", "--recipes", "optswarm-out"]


def outline(path):
    """All of an object but its code: header flags, build attributes, sections, relocation kinds."""
    text = run("llvm-readobj-22", "-h", "-S", "-r", "-A", path).stdout
    sections = set(re.findall(r"Name: (\.\S+)", text))
    attributes = re.findall(r"TagName: \w+\n\s*(?:Description|Value): .*", text)
    return sections, set(re.findall(r"R_\w+", text)), attributes, re.findall(r"EF_\w+", text)


def baseline_object(flags):
    """With every function fenced off, nothing but the flags can set it apart from clang's."""
    shutil.rmtree("optswarm-out", ignore_errors=True)
    words = [SOURCE, "--episodes", 1, "--keep-function", "*", "--json", "--", *flags]
    done = optswarm("search", *words, status=None)
    if done.returncode != 0:
        return done.stderr
    program = json.loads(done.stdout)["programs"][0]
    pic = "PIC Level" in run("llvm-dis-22", program["bitcode"], "-o", "-").stdout
    stock = ["llc-22", "-O2", "-filetype=obj", *["--relocation-model=pic"] * pic]
    run(*stock, *program.get("llc_flags", []), program["bitcode"], "-o", "stock.o")
    return Path(program["object"])


@pytest.mark.parametrize(
    "flags",
    [
        "-fno-zero-initialized-in-bss",
        "-fno-use-init-array",
        "-mcmodel=medium",
        "-mtls-dialect=gnu2 -fPIC",
        "-fstack-size-section",
        f"{THUMB} -meabi gnu",
        f"{THUMB} -mno-outline",
        f"{THUMB} -mfloat-abi=soft",
        f"{THUMB} -mno-unaligned-access",
        "--target=avr -mmcu=atmega328p -DNOTLS",
        "--target=loongarch64-unknown-elf -mabi=lp64s",
    ],
)
def test_the_object_is_what_clang_would_write(flags):
    path = baseline_object(flags.split())
    run("clang-22", "-Oz", "-w", "-c", SOURCE, *flags.split())
    assert outline(path) == outline("stock.o") == outline("back_end_options.o")


@pytest.mark.parametrize(
    "target",
    [
        "--target=x86_64-linux-gnu",
        "--target=aarch64-linux-gnu",
        THUMB,
        "--target=riscv32-unknown-elf",
        "--target=wasm32-wasi",
    ],
)
def test_clangs_own_table_of_flags_loses_none(target):
    """A seeded sample of the flags that change clang's object. `bench flags` takes them all."""
    flags = flag_sweep.effective(
        SOURCE, target.split(), random.Random(0).sample(flag_sweep.table(), 200)
    )
    assert len(flags) > 2
    for flag in flags[:8]:
        assert flag_sweep.fate(SOURCE, [*target.split(), flag]) != "lost", flag


def test_an_explicit_choice_is_not_searched():
    flags = ["-fomit-frame-pointer", "-mtune=skylake"]
    program = search(SAMPLE, "--episodes", 40, "--", *flags)["programs"][0]
    text = run("llvm-dis-22", program["bitcode"], "-o", "-").stdout
    assert program["status"] == "improved"
    assert '"frame-pointer"="all"' not in text
    assert set(re.findall(r'"tune-cpu"="(\w+)"', text)) == {"skylake"}


def test_flags_act_on_bitcode_or_are_refused():
    run("clang-22", "-Oz", "-c", "-emit-llvm", small())
    program = search("small.bc", "--episodes", 2, "--", "-ffunction-sections")["programs"][0]
    assert ".text.main" in outline(program["object"])[0]
    assert (
        "-fshort-enums cannot act on IR"
        in optswarm("search", "small.bc", "--", "-fshort-enums", status=2).stderr
    )


@pytest.mark.parametrize("flag", ["-fsanitize=address", "--coverage", "-fprofile-generate"])
def test_instrumentation_that_would_be_lost_is_refused(flag):
    assert "instrument" in optswarm("search", small(), "--", flag, status=2).stderr


def database(*command):
    entry = {"directory": ".", "file": str(command[-1]), "arguments": list(map(str, command))}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    return search("compile_commands.json", "--episodes", 4)["programs"][0]


@pytest.mark.parametrize(
    "compiler",
    [
        "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb -Os -include stdlib.h",
        "clang-22 --target=thumbv7m-none-eabi -resource-dir X -fshort-enums",
    ],
)
def test_a_database_entry_keeps_its_short_enums(compiler):
    program = database(*compiler.split(), "-c", FAULTS / "enum_layout.c")
    assert "[r0, #0x1]" in run("llvm-objdump-22", "-d", program["object"]).stdout


def test_gcc_is_asked_for_its_target():
    assert database("avr-gcc", "-mmcu=atmega328p", "-Os", "-c", small())["target"].startswith("avr")


@pytest.mark.parametrize("kind", ["MinSizeRel", "Release"])
def test_precompiled_headers_are_searched(kind):
    settings = [f"-DCMAKE_BUILD_TYPE={kind}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    run("cmake", "-S", FAULTS / "pch", "-B", "build", "-DCMAKE_C_COMPILER=clang-22", *settings)
    run("cmake", "--build", "build")
    (program,) = search("build/compile_commands.json", "--episodes", 20)["programs"]
    assert program["status"] == "improved"


def test_a_wrapper_scripts_flags_hold():
    source = small(text=(FAULTS / "enum_layout.c").read_text() + SAMPLE.read_text())
    search(source, "--episodes", 20)
    Path(small("wrapper", '#!/bin/sh\nexec clang-22 -fshort-enums "$@"\n')).chmod(0o755)
    optswarm(*CC, "./wrapper", "-Oz", "-c", source)
    assert "0x1(%rdi)" in run("llvm-objdump-22", "--disassemble-symbols=level", "small.o").stdout


def test_the_launcher_tells_the_truth():
    search(SAMPLE, "--episodes", 30)
    for level in ("-O0", "-Og"):
        assert "debug build" in optswarm(*CC, "clang-22", level, "-c", SAMPLE).stderr
        run("clang-22", level, "-c", SAMPLE, "-o", "plain.o")
        assert Path("lzpack.o").read_bytes() == Path("plain.o").read_bytes()
    assert (
        "asks for -O3, and gets its recipe for size"
        in optswarm(*CC, "clang-22", "-O3", "-c", SAMPLE).stderr
    )

    flags = ["-Oz", "-fstack-usage", "-fstack-size-section", "-c", SAMPLE]
    done = optswarm(*CC, "-v", "--log-format", "json", "clang-22", *flags)
    assert "bytes" in json.loads(done.stderr)["message"]
    usage = re.findall(r":(\w+)\t(\d+)", Path("lzpack.su").read_text())
    sizes = run("llvm-readelf-22", "--stack-sizes", "lzpack.o").stdout
    assert set(usage) == {(name, size) for size, name in re.findall(r"(\d+) +(\w+)\n", sizes)}
