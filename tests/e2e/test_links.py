"""Searching the linked program, and putting its recipe into the link."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from daemons import OPTSWARM, ROOT, is_alive, run, until
from programs import SAMPLE, optswarm, search, size_of, small

CLANG = ["clang-22", "-Oz", "-flto", "-fuse-ld=lld"]
CC = ["cc", "--recipes", "optswarm-out"]
WASM = ["--target=wasm32-wasi", "--sysroot=/usr"]
NODE = ["node", "--experimental-wasi-unstable-preview1", ROOT / "examples/run_wasi.mjs"]
RIGHT = "16341 bytes packed into 5030"


def sample_link(*flags):
    run(*CLANG, *flags, "-w", "-c", SAMPLE)
    return [*CLANG, *flags, "lzpack.o", "-o", "app"]


def searched(link, *options, episodes=40):
    (program,) = search("--link", "--episodes", episodes, *options, "--", *link)["programs"]
    return program


def test_objects_of_every_kind_make_one_program():
    run("clang-22", "-Oz", "-flto=thin", "-Dmain=sample", "-c", SAMPLE)
    run("clang-14", "-Os", "-flto", "-c", small("old.c", "int old(int x) { return 3 * x; }"))
    run(*CLANG, "-c", small("seen.c", "int from_assembly(void) { return 7; }"))
    run("gcc", "-c", small("native.c", "int old(int); int native(void) { return old(2); }"))
    run("llvm-ar-22", "rc", "libmixed.a", "old.o", "native.o")
    run("llvm-ar-22", "rcT", "a thin.a", "lzpack.o")
    small("jump.s", '.globl jump\njump: jmp from_assembly\n.section .note.GNU-stack,""\n')
    small(
        "main.c",
        "int native(void), jump(void), sample(int, char **);\n"
        "int main(int n, char **v) { return sample(n, v) + native() + jump() - 13; }\n",
    )
    link = [*CLANG, "main.c", "jump.s", "seen.o", "a thin.a", "-L.", "-lmixed", "-o", "app"]
    program = searched(link)
    assert not Path("app").exists()
    run(*link)
    assert program["baseline"] == size_of("app") > size_of(program["linked"]) == program["best"]
    assert RIGHT in run(program["linked"]).stdout
    assert "already finished" in optswarm("search", "--link", "--episodes", 40, "--", *link).stderr
    optswarm("validate", "optswarm-out")
    optswarm(*CC, "--strict", *link)
    assert Path("app").read_bytes() == Path(program["linked"]).read_bytes()


def test_a_resumed_link_is_loaded_again_only_if_it_has_changed():
    def compile_value(value):
        run(*CLANG, "-c", small("value.c", f"int value(void) {{ return {value}; }}"))

    def library(folder, value):
        run("gcc", "-c", small("other.c", f"int other(void) {{ return {value}; }}"))
        run("llvm-ar-22", "rc", f"{folder}/libother.a", "other.o")

    def loads():
        """Whether it loaded the link, and what the result prints."""
        before = [file.stat().st_mtime_ns for file in Path("optswarm-out").glob("loaded/*")]
        linked = searched([*CLANG, "@files", "-lother", "-o", "app"], episodes=1)["linked"]
        after = [file.stat().st_mtime_ns for file in Path("optswarm-out").glob("loaded/*")]
        return before != after, run(linked).stdout

    text = "int printf(const char *, ...), value(void), other(void);\n"
    run(*CLANG, "-c", small("main.c", text + 'int main() { printf("%d%d", value(), other()); }'))
    for folder in ("early", "late", "earliest"):
        Path(folder).mkdir()
    compile_value(1)
    library("late", 1)
    library("earliest", 3)
    small("files", "main.o value.o -Learly -Llate")
    assert loads() == (True, "11")
    assert loads() == (False, "11")
    compile_value(2)
    assert loads() == (True, "21")
    library("early", 2)
    assert loads() == (True, "22")
    small("files", "main.o value.o -Learliest")
    assert loads() == (True, "23")


def test_a_shared_library_exports_what_the_linker_says():
    small("api.map", "{ global: lz_*; local: *; };")
    link = sample_link("-fPIC", "-shared", "-Wl,--version-script=api.map,-rpath,/opt/own")
    linked = searched(link)["linked"]
    exported = run("llvm-nm-22", "-D", "--defined-only", "-j", linked).stdout.split()
    assert exported == ["lz_error", "lz_pack", "lz_unpack"]
    assert "[/opt/own]" in run("llvm-readelf-22", "-d", linked).stdout


def test_what_cannot_be_searched_says_what_to_do():
    run("clang-22", "-c", small())
    assert "add -flto" in optswarm("search", "--link", "--", *CLANG, "small.o", status=2).stderr
    assert "gone.o" in optswarm("search", "--link", "--", *CLANG, "gone.o", status=2).stderr
    entry = {"directory": ".", "file": "small.c", "command": "clang-22 -flto -c small.c"}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    assert "--link" in optswarm("search", "compile_commands.json", "--episodes", 1).stderr


def test_a_worker_needs_none_of_the_links_files(cluster):
    cluster.coordinator()
    link = sample_link()
    remotely = ["--coordinator", cluster.clients, "--detach"]
    job = search("--link", "--episodes", 20, *remotely, "--", *link)["job"]
    local = searched(link, "--out", "local", episodes=20)
    Path("lzpack.o").unlink()
    cluster.worker()
    remote = cluster.ask("fetch", job)["programs"][0]
    assert Path(remote["linked"]).read_bytes() == Path(local["linked"]).read_bytes()


def test_webassembly_is_scored_as_it_ships():
    link = sample_link(*WASM, "--no-wasm-opt", "-s")
    shipped = searched(link, "--ship", "wasm-opt -Oz -all {} -o {}", "--no-compare", episodes=4)
    run(*link)
    run("wasm-opt", "-Oz", "-all", "app", "-o", "app")
    assert shipped["baseline"] == Path("app").stat().st_size
    assert shipped["best"] == Path(shipped["linked"]).stat().st_size <= shipped["baseline"]
    assert RIGHT in run(*NODE, shipped["linked"]).stdout
    assert shipped["ratio"] > 1.05 and "wasm-opt" in shipped["proof"]["unproved"]
    optswarm(*CC, "--strict", *link)
    run("wasm-opt", "-Oz", "-all", "app", "-o", "app")
    assert Path("app").read_bytes() == Path(shipped["linked"]).read_bytes()
    packed = searched(link, "--gzip", "--no-compare", "--out", "packed", episodes=4)
    run("gzip", "-9kn", packed["linked"])
    assert packed["best"] == pytest.approx(Path(packed["linked"] + ".gz").stat().st_size, rel=0.01)
    zeroes = search(small(text="char zeroes[50000];"), "--episodes", 1, "--", *WASM)
    assert zeroes["programs"][0]["baseline"] < 100


def test_a_module_is_rewritten_after_clangs_wasm_opt_where_that_does_no_harm():
    lines = "".join(f"  v[{i}] = v[v[{i}] & 15] * 100003 + v[17] / 77777 + n;\n" for i in range(16))
    small(text=f"int v[18];\nint mix(int n) {{\n{lines}  return v[3];\n}}\n")
    link = [*CLANG, "--target=wasm32", "-nostdlib", "-Wl,--no-entry,--export=mix", "small.c"]
    link += ["-o", "app"]
    won = searched(link, episodes=1)
    assert "optswarm-outline-wasm" in Path(won["recipe"]).read_text()
    said = optswarm("validate", "optswarm-out").stdout
    assert "Proved: that our stubs" in said and "wasm-opt (its result is only validated" in said
    optswarm(*CC, "--strict", *link)
    assert Path("app").read_bytes() == Path(won["linked"]).read_bytes()
    script = "console.log(new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync('app')))"
    result = run("node", "-e", script + ".exports.mix(9))").stdout
    run(*link)
    assert run("node", "-e", script + ".exports.mix(9))").stdout == result
    assert "it ships with debug information" in optswarm(*CC, *link, "-g").stderr
    fenced = optswarm(
        "search", "--link", "--episodes", 1, "--out", "f", "--keep-function", "mix", "--", *link
    )
    assert "functions that have to stay as they are" in fenced.stderr


def test_a_check_gets_the_linked_file_and_may_come_later():
    link = sample_link()
    first = searched(link)
    noisy = f'test "$OPTSWARM_PROGRAM" = app && {{}} | grep -q "{RIGHT}" && head -c 300M /dev/zero'
    again = searched(link, "--check", noisy + " && echo >>checks")
    assert (again["episodes"], again["best"]) == (first["episodes"], first["best"])
    assert Path("checks").read_text() == "\n\n"


def test_no_check_outlives_a_killed_search(cluster):
    hanging = "sleep 600 & echo $! >pid.new; mv pid.new pid; wait; : {}"
    process = cluster.start(OPTSWARM, "search", small(), "--episodes", 1, "--check", hanging)
    until(Path("pid").exists)
    process.send_signal(signal.SIGKILL)
    until(lambda: not is_alive(int(Path("pid").read_text())))


def test_a_make_build_is_recorded_searched_and_gated():
    shutil.copy(SAMPLE, "lzpack.c")
    small(
        "Makefile",
        "CFLAGS = -Oz -g -MD\nLDFLAGS = -Oz -fstack-usage -Wl,-Map=app.map\n"
        "app: lzpack.o\n\t$(CC) $(LDFLAGS) $^ -o $@\n-include lzpack.d\n",
    )
    Path("recipes").mkdir()
    make = ["make", f"CC={OPTSWARM} cc --lto --record links --recipes recipes clang-22"]
    strict = [make[0], make[1].replace("--lto", "--lto --strict")]
    assert "recipes has none" in run(*strict, status=2).stderr
    assert not Path("app").exists()
    program = search("--link", "links", "--episodes", 40)["programs"][0]
    run(*make)
    assert size_of("app") == program["baseline"]

    shutil.copy(program["recipe"], "recipes/app.json")
    run(*strict)
    assert size_of("app") == program["best"] < program["baseline"]
    run("llvm-dwarfdump-22", "--verify", "app")
    address, size = re.search(r"(\w+) (\w+) T main", run("llvm-nm-22", "-S", "app").stdout).groups()
    assert re.search(
        rf"{int(address, 16):x} +{int(size, 16):x} +\d+ +main\n", Path("app.map").read_text()
    )
    assert re.search(r"lzpack.c:\d+:main\t\d+\tstatic", Path("app.su").read_text())
    status = ["status", "--recipes", "recipes", "--link", "links"]
    assert "applied" in optswarm(*status, "--strict", "--budget", program["best"]).stdout
    assert "over the budget" in optswarm(*status, "--budget", program["best"] - 1, status=1).stderr
    optswarm("validate", "recipes", "--link", "links")

    small("lzpack.c", SAMPLE.read_text().replace("(size < 4)", "(size < 5)"))
    assert "compiled as usual: lz_unpack\n" in run(*make).stderr
    assert size_of("app") < program["baseline"]
    assert "stale" in optswarm(*status, "--strict", status=1).stdout
    again = search("--link", "links", "--episodes", 1)["programs"][0]
    assert again["best"] < program["best"] + 30


def test_committed_recipes_of_units_are_validated():
    Path("recipes").mkdir()
    shutil.copy(
        search(small("src/small.c"), "--episodes", 8)["programs"][0]["recipe"], "recipes/small.json"
    )
    assert "confirmed" in optswarm("validate", "recipes").stdout
    Path("src/small.c").rename("src/moved.c")
    assert "unmatched" in optswarm("validate", "recipes", status=1).stderr
    strict = ["cc", "--strict", "--recipes", "recipes", "clang-22", "-Oz", "-c", "src/moved.c"]
    assert "--strict" in optswarm(*strict, status=1).stderr


def test_a_meson_build_takes_the_launcher_as_its_compiler():
    small("app/meson.build", "project('app', 'c')\nexecutable('app', 'lzpack.c')\n")
    shutil.copy(SAMPLE, "app")
    Path("recipes").mkdir()
    here = Path.cwd()
    launcher = f"{OPTSWARM} cc --lto --record {here}/links --recipes {here}/recipes clang-22"
    run("meson", "setup", "--buildtype=minsize", "build", "app", env={**os.environ, "CC": launcher})
    run("ninja", "-C", "build")
    (program,) = search("--link", "links", "--episodes", 40)["programs"]
    shutil.copy(program["recipe"], "recipes/app.json")
    run("ninja", "-C", "build")
    assert size_of("build/app") == program["best"] < program["baseline"]


def test_a_cargo_binary_is_searched_and_built():
    if not shutil.which("cargo") or "LLVM version: 22" not in run("rustc", "-vV").stdout:
        pytest.skip("no Rust on LLVM 22 is installed")
    profile = 'opt-level = "z"\nlto = true\ncodegen-units = 1\npanic = "abort"\n'
    small(
        "Cargo.toml", f'[package]\nname = "hello"\nedition = "2021"\n[profile.release]\n{profile}'
    )
    small("src/main.rs", 'fn main() { println!("{:?}", std::env::args().nth(1)); }\n')
    run("cargo", "build", "--release", "--offline")
    plain = size_of("target/release/hello")
    (program,) = search("--cargo", "--episodes", 12)["programs"]
    assert program["baseline"] == pytest.approx(plain, abs=64)
    optswarm(*CC, "--strict", "cargo", "build", "--release")
    assert size_of("target/release/hello") == program["best"] < plain
    assert run("target/release/hello", "x").stdout == 'Some("x")\n'
