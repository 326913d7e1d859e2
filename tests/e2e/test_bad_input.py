import subprocess
from pathlib import Path

import pytest

from daemons import OPTSWARM, run
from programs import SMALL, optswarm, search, small

FEW = ("--episodes", 2)


def bitcode():
    run("clang-22", "-Oz", "-c", "-emit-llvm", small())
    return Path("small.bc").read_bytes()


def from_a_newer_llvm():
    """The producer's name is in 6-bit characters, in which a 2 is 54 and a 9 is 61."""
    whole = bitcode()
    number = int.from_bytes(whole, "little")
    name = sum(code << 6 * i for i, code in enumerate([37, 37, 47, 38, 54]))
    at = next(bit for bit in range(400) if number >> bit & (2**30 - 1) == name)
    return (number ^ (54 ^ 61) << at + 24).to_bytes(len(whole), "little")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.c", None, "No such file"),
        ("empty.c", lambda: b"", "empty"),
        ("cut.bc", lambda: bitcode()[:900], "truncated"),
        ("text.bc", lambda: b"hello", "not LLVM bitcode"),
        ("text.ll", lambda: b"hello", "not valid LLVM IR"),
        ("newer.bc", from_a_newer_llvm, "written by LLVM 92.1"),
        ("wrong.c", lambda: b"int f() { return x; }", "undeclared identifier 'x'"),
        ("broken.ll", lambda: b"define i32 @f() {\n%x = add i32 %x, 1\nret i32 %x\n}", "verifier"),
        ("notes.txt", lambda: b"hello", "not C, C++"),
        ("compile_commands.json", lambda: b"[{", "not a compilation database"),
    ],
)
def test_an_input_that_cannot_be_loaded(name, content, cause):
    if content:
        Path(name).write_bytes(content())
    errors = optswarm("search", name, status=2).stderr
    assert f"error: {name}: " in errors
    assert cause in errors
    assert not Path("optswarm-out").exists()


def test_an_input_past_the_limit():
    with open("huge.ll", "wb") as file:
        file.truncate(65 << 20)
    assert "limit of 64 MiB" in optswarm("search", "huge.ll", status=2).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "pdp11"], "valid architectures"),
        (["--target", "thumbv7em-none-eabi", "--cpu", "cortex-z9"], "cortex-m4"),
        (["--extra-action", "no-such-pass"], "no-such-pass"),
        (["--time", "soon"], "not a duration"),
        (["--episodes", "0"], "whole number"),
        (["--strategy", "random", "--scope", "function"], "no function scope"),
        (["--objective", "runtime"], "--run"),
        (["--max-slowdown", "5%"], "--run"),
        (["--figure", "cycles"], "--run"),
        (["--run", "{}", "--max-slowdown", "a little"], "no percentage"),
        (["--", "-fsanitize=address"], "instrumentation"),
    ],
)
def test_a_bad_option(options, cause):
    assert cause in optswarm("search", small(), *options, status=2).stderr


def test_files_as_people_save_them():
    clean = search(small(), *FEW)["programs"][0]["best"]
    Path("my files").mkdir()
    Path("my files/bom crlf.c").write_bytes(
        b"\xef\xbb\xbf" + SMALL.replace("\n", "\r\n\r\n").encode()
    )
    Path("my files/UPPER.C").write_text(SMALL)
    Path("my files/wide.c").write_text(SMALL, encoding="utf-16")
    text = run(
        "clang-22",
        "-Oz",
        "-Xclang",
        "-disable-llvm-passes",
        "-S",
        "-emit-llvm",
        "small.c",
        "-o",
        "-",
    ).stdout
    Path("my files/ir.LL").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert [program["best"] for program in search("my files", *FEW, "--out", "o")["programs"]] == [
        clean
    ] * 4


def test_ir_from_o0_is_searched():
    run("clang-22", "-S", "-emit-llvm", small())
    assert "-O0" in optswarm("search", "small.ll", *FEW).stderr
    assert (
        "alloca i32"
        not in run("llvm-dis-22", "optswarm-out/programs/small/best.bc", "-o", "-").stdout
    )


def test_a_full_disk_is_named_and_loses_nothing():
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("mount namespaces are not permitted here")
    script = f"""
        mount -t tmpfs -o size=4m none disk || exit
        {OPTSWARM} search small.c --episodes 4 --out disk/out || exit
        cat /dev/zero >disk/filler
        {OPTSWARM} search small.c --episodes 8 --out disk/out 2>full.log; echo $? >status
        rm disk/filler; {OPTSWARM} search small.c --episodes 4 --out disk/out"""
    Path("disk").mkdir()
    small()
    assert "already finished" in run("unshare", "-rm", "sh", "-c", script).stderr
    assert Path("status").read_text() == "1\n"
    assert "disk/out/run.db" in Path("full.log").read_text()
    assert "No space left" in Path("full.log").read_text()


def test_too_little_memory_names_its_flag():
    errors = optswarm(
        "search", "generator://csmith/1", "--sandbox-memory", "8M", status=None
    ).stderr
    assert "--sandbox-memory" in errors
    assert "damaged" not in errors
