import json
import os
import re
import shutil
from pathlib import Path

import pytest

from daemons import OPTSWARM, ROOT, run
from programs import SAMPLE, SMALL, SYSTEM_CALL, optswarm, search, size_of, small, stock_size

LIBRARY = SMALL.partition("int main")[0]
KERNEL = """
__attribute__((convergent)) void barrier(void);
KERNEL void scale(__attribute__((address_space(1))) float *v, int n) {
  for (int i = 0; i < n; ++i) v[i] = v[i] * 2 + (i & 1 ? 1 : 3);
  barrier();
}
"""


@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        ("aarch64-linux-gnu", ""),
        ("thumbv6m-none-eabi", "cortex-m0"),
        ("thumbv7em-none-eabi", "cortex-m4"),
        ("riscv32-unknown-elf", ""),
        ("wasm32-wasi", ""),
    ],
)
def test_stock_tools_confirm_each_target(target, cpu):
    flags = ["-march=rv32imc"] if "riscv" in target else []
    program = search(
        small(),
        "--target",
        target,
        *(["--cpu", cpu] if cpu else []),
        "--episodes",
        24,
        "--",
        *flags,
    )["programs"][0]
    run(
        "clang-22",
        f"--target={target}",
        *([f"-mcpu={cpu}"] if cpu else []),
        *flags,
        "-Oz",
        "-c",
        "small.c",
    )
    assert (
        stock_size(program["bitcode"], program.get("llc_flags", []))
        == program["best"]
        <= size_of("small.o")
    )
    optswarm("apply", program["recipe"], "small.c", "-o", "again.o")
    assert Path("again.o").read_bytes() == Path(program["object"]).read_bytes()


@pytest.mark.parametrize(
    ("target", "kernel", "convention"),
    [
        ("nvptx64-nvidia-cuda", "nvptx_kernel", "ptx_kernel"),
        ("amdgcn-amd-amdhsa", "amdgpu_kernel", "amdgpu_kernel"),
    ],
)
def test_gpu_kernels_keep_what_makes_them_kernels(target, kernel, convention):
    result = search(
        small(text=KERNEL),
        "--target",
        target,
        "--episodes",
        24,
        "--",
        "--cuda-path=no-toolkit",
        f"-DKERNEL=__attribute__(({kernel}))",
    )
    program = result["programs"][0]
    text = run("llvm-dis-22", program["bitcode"], "-o", "-").stdout
    assert re.search(rf"{convention} void @scale\(ptr addrspace\(1\)", text)
    assert "call void @barrier()" in text
    assert "convergent" in text
    assert result["crashes"] == 0
    assert result["unit"] == ("PTX instructions" if "nvptx" in target else "bytes")
    if "nvptx" in target and shutil.which("ptxas"):
        shutil.copy(program["object"], "best.ptx")
        run("ptxas", "--compile-only", "-arch=sm_75", "best.ptx")


def test_rust_bitcode_loads_or_is_refused_by_version():
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    small(
        "lib.rs",
        "#[no_mangle]\npub fn total(v: &[u32]) -> u32 { v.iter().filter(|x| **x > 3).sum() }\n",
    )
    run(
        "rustc",
        "--crate-type=lib",
        "-C",
        "opt-level=z",
        "-C",
        "no-prepopulate-passes",
        "--emit=llvm-bc",
        "lib.rs",
    )
    if int(re.search(r"LLVM version: (\d+)", run("rustc", "-vV").stdout)[1]) > 22:
        assert "reads up to LLVM 22" in optswarm("search", "lib.bc", status=2).stderr
    else:
        assert (
            "total"
            in run("llvm-nm-22", search("lib.bc", "--episodes", 8)["programs"][0]["object"]).stdout
        )


def test_a_cmake_project_gets_its_gain_and_keeps_it_after_an_edit():
    small("app/a/util.c", LIBRARY + "int first(void) { return 1; }\n")
    small("app/b/util.c", SAMPLE.read_text())
    small("app/start.S", '.section .note.GNU-stack,"",@progbits\n')
    small(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(app C ASM)\n"
        "add_executable(app a/util.c b/util.c start.S)\n",
    )

    def build(folder, *settings):
        run(
            "cmake",
            "-S",
            "app",
            "-B",
            folder,
            "-DCMAKE_C_COMPILER=clang-22",
            "-DCMAKE_C_FLAGS=-Oz -g -Wall -ffunction-sections",
            *settings,
        )
        return run("cmake", "--build", folder)

    build("plain", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert (
        "start.S: skipped"
        in optswarm("search", "plain/compile_commands.json", "--episodes", 16).stderr
    )
    launcher = (
        f"-DCMAKE_C_COMPILER_LAUNCHER={OPTSWARM};cc;--recipes;{Path('optswarm-out').absolute()}"
    )
    assert "optswarm" not in build("small", launcher).stderr
    assert size_of("small/app") < size_of("plain/app")
    assert run("small/app").stdout == run("plain/app").stdout
    unit = "CMakeFiles/app.dir/b/util.c.o"
    plain, listed = (
        set(Path(home, unit + ".d").read_text().split()) for home in ("plain", "small")
    )
    recipe = str(Path("optswarm-out/programs/b_util/recipe.json").absolute())
    assert listed == plain | {recipe, recipe + ":"}
    assert ".text.lz_pack" in run("llvm-size-22", "-A", f"small/{unit}").stdout
    assert "lz_unpack" in run("llvm-dwarfdump-22", "--name=lz_unpack", f"small/{unit}").stdout
    run("llvm-dwarfdump-22", "--verify", f"small/{unit}")

    before = run("llvm-size-22", "-A", f"small/{unit}").stdout
    small(
        "app/b/util.c",
        "\n\n" + SAMPLE.read_text().replace("  if (size < 4)", "  int unused;\n  if (size < 5)"),
    )
    errors = build("small").stderr
    assert errors.count("unused variable") == 1
    assert "compiled as usual: lz_unpack\n" in errors
    assert (
        re.search(r"\.text\.lz_pack +\d+", before)[0].split()
        == re.search(r"\.text\.lz_pack +\d+", run("llvm-size-22", "-A", f"small/{unit}").stdout)[
            0
        ].split()
    )


def test_the_launcher_passes_on_what_it_cannot_improve():
    search(small(), "--episodes", 4)
    cc = ["cc", "--recipes", "optswarm-out"]
    assert "recipes need clang-22" in optswarm(*cc, "gcc", "-c", "small.c").stderr
    assert "int gcd" in optswarm(*cc, "clang-22", "-E", "small.c").stdout
    small(text="int broken(")
    assert (
        optswarm(*cc, "clang-22", "-c", "small.c", status=1).stderr
        == run("clang-22", "-c", "small.c", status=1).stderr
    )


def test_flags_that_only_gcc_knows_are_dropped_and_named():
    entry = {
        "directory": ".",
        "file": small(),
        "command": "ccache gcc -O2 -fconserve-stack -fno-tree-ch -c small.c",
    }
    Path("compile_commands.json").write_text(json.dumps([entry]))
    assert "-fconserve-stack" in optswarm("search", "compile_commands.json", "--episodes", 2).stderr


@pytest.mark.parametrize("seed", [1, 2, 3, 132])
def test_csmith_programs_behave_as_before(seed):
    program = search(f"generator://csmith/{seed}", "--episodes", 16)["programs"][0]
    run("clang-22", "-O0", program["input"], "-o", "before")
    run("clang-22", program["object"], "-o", "after")
    assert run("timeout", 20, "./after").stdout == run("timeout", 20, "./before").stdout


@pytest.mark.parametrize("title", ["Firmware", "WebAssembly", "Single files", "Run time"])
def test_the_walk_throughs_work_as_written(title):
    commands = re.search(
        rf"## {title}\n.*?```sh\n(.*?)```", (ROOT / "docs/builds.md").read_text(), re.S
    )[1]
    shutil.copytree(ROOT / "examples", "examples")
    commands = re.sub(
        r"--time \w+", "--episodes 300" if title == "Firmware" else "--episodes 3", commands
    )
    run(
        "bash",
        "-euc",
        commands,
        env={**os.environ, "PATH": f"{OPTSWARM.parent}:{os.environ['PATH']}"},
    )


# Just enough of a C library for the sample's own functions, and a caller that prints their work.
BARE = (
    r"""
typedef __SIZE_TYPE__ size_t;
size_t lz_pack(const unsigned char *, size_t, unsigned char *, size_t);
long lz_unpack(const unsigned char *, size_t, unsigned char *, size_t);
void *memset(void *p, int c, size_t n) { while (n--) ((char *)p)[n] = c; return p; }
void __aeabi_memclr4(void *p, size_t n) { memset(p, 0, n); }
"""
    + SYSTEM_CALL
    + """
unsigned char text[3000], packed[4000], back[3000];
void _start(void) {
  for (int i = 0; i < 3000; ++i) text[i] = 'a' + i * i % 251 % 7;
  size_t size = lz_pack(text, 3000, packed, 4000);
  for (size_t i = 0; i < size; ++i) call(4, 1, (long)("0123456789abcdef" + packed[i] % 16), 1);
  call(1, lz_unpack(packed, size, back, 3000) != 3000, 0, 0);
}
"""
)


@pytest.mark.parametrize(
    ("qemu", "flags"),
    [
        ("qemu-arm", ["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4"]),
        ("qemu-riscv32", ["--target=riscv32-unknown-elf", "-march=rv32imc"]),
    ],
)
def test_smaller_firmware_gives_the_same_output(qemu, flags):
    flags = [*flags, "-isystem", "/usr/include/newlib", "-ffunction-sections"]
    program = search(SAMPLE, "--episodes", 40, "--", *flags)["programs"][0]
    assert program["status"] == "improved"
    run("clang-22", *flags, "-Oz", "-c", SAMPLE, "-o", "plain.o")
    run("clang-22", *flags, "-ffreestanding", "-c", small("bare.c", BARE))
    outputs = []
    for unit in ("plain.o", program["object"]):
        run("ld.lld-22", "--gc-sections", "bare.o", unit, "-o", "firmware")
        outputs.append(run(qemu, "firmware").stdout)
    assert outputs[0] == outputs[1] != ""


def test_cxx_still_throws_and_unwinds():
    source = r"""
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
struct Scope { int n; ~Scope() { std::printf("leave %d\n", n); } };
static int find(const std::map<std::string, int>& table, int n) {
  Scope scope{n};
  if (n == 2) throw std::runtime_error("two");
  return table.at(std::to_string(n));
}
int main() {
  const std::map<std::string, int> table{{"0", 10}, {"3", 13}};
  for (int n = 0; n < 4; ++n) {
    try { std::printf("%d\n", find(table, n)); }
    catch (const std::exception& error) { std::puts(error.what()); }
  }
}
"""
    program = search(small("throws.cc", source), "--episodes", 60)["programs"][0]
    assert program["status"] == "improved"
    run("clang++-22", "throws.cc", "-o", "before")
    run("clang++-22", program["object"], "-o", "after")
    assert run("./after").stdout == run("./before").stdout
