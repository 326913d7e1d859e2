"""What Rust's firmware needs of --cargo. bench/bare_rust.py has it on the chips themselves."""

import re
import shutil
from pathlib import Path

import pytest

from daemons import run
from programs import optswarm, search, size_of, small

MAIN = """#![no_std] #![no_main]
#[link(name = "c")] extern "C" { fn printf(format: *const u8, ...) -> i32; static LIMIT: u8; }
#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }
macro_rules! log { ($text:literal) => {{
    #[link_section = concat!(".log.", $text)] #[export_name = concat!("log: ", $text)]
    static MESSAGE: u8 = 0;
    unsafe { printf(b"log %d\\n\\0".as_ptr(), &raw const MESSAGE) } }} }
#[inline(never)] fn show<const N: i32>(n: i32) -> i32 {
    (0..n).map(|i| unsafe { printf(b"%d %d\\n\\0".as_ptr(), i, n * N) }).sum() }
#[no_mangle] extern "C" fn main(n: i32) -> i32 {
    log!("woke up"); log!("all is well");
    unsafe { printf(b"limit %d\\n\\0".as_ptr(), &raw const LIMIT) };
    (show::<2>(n) + show::<3>(n) + show::<4>(n) + show::<5>(n) + show::<6>(n) == 0) as i32 }
"""
# As flip-link does, it links again in a folder that has another memory.x, and removes that.
WRAPPER = """#!/bin/sh
set -e
cc "$@"
project=$PWD scratch=$(mktemp -d)
echo 'LIMIT = 222;' >"$scratch/memory.x"
cd "$scratch"
cc -L "$project" -L "$scratch" "$@"
rm -r "$scratch"
"""


@pytest.fixture(autouse=True)
def project(in_scratch):
    if not shutil.which("cargo") or "LLVM version: 22" not in run("rustc", "-vV").stdout:
        pytest.skip("no Rust on LLVM 22 is installed")
    profile = 'opt-level = "z"\nlto = true\ncodegen-units = 1\npanic = "abort"\n'
    small("Cargo.toml", f'[package]\nname = "app"\nedition = "2021"\n[profile.release]\n{profile}')
    small("src/main.rs", MAIN)
    small("memory.x", "LIMIT = 111;\n")
    log = "SECTIONS { .log 1 (INFO) : { *(.log.*) } } INSERT AFTER .comment;"
    small("link.x", f"INCLUDE memory.x\n{log}\n")
    Path(small("wrapper", WRAPPER)).chmod(0o755)
    flags = '["-Clink-arg=-Tlink.x", "-Crelocation-model=static"]'
    linker = f'linker = "{Path("wrapper").absolute()}"\nrustflags = {flags}'
    small(".cargo/config.toml", f"[target.'cfg(all())']\n{linker}\n")


def output(file):
    rows = re.findall(r"(?m)^(\w+) . log: (.*)$", run("llvm-nm-22", file).stdout)
    texts = {int(address, 16): text for address, text in rows}
    return re.sub(r"log (\d+)", lambda found: texts[int(found[1])], run(file).stdout)


def test_a_wrappers_own_script_and_a_log_in_symbols_survive():
    (program,) = search("--cargo", "--episodes", 2)["programs"]
    expected = output("target/release/app")
    assert expected.startswith("woke up\nall is well\nlimit 222\n")
    optswarm("cc", "--strict", "--recipes", "optswarm-out", "cargo", "build", "--release")
    assert size_of("target/release/app") == program["best"] < program["baseline"]
    assert output(program["linked"]) == output("target/release/app") == expected


def test_a_rustc_that_is_too_new_is_told_the_newest_that_works():
    optswarm("cc", "--recipes", "src", "cargo", "build", "--release")

    def bits(content, width):
        return "".join(f"{byte:0{width}b}"[::-1] for byte in content)

    def name(text):
        return bits((part for letter in text for part in (letter % 32 + 32, letter // 32)), 6)

    # Bitcode begins with its producer's name. A letter has two parts of six bits.
    for bitcode in Path("target/release/deps").glob("*.rcgu.bc"):
        content = bitcode.read_bytes()
        head = bits(content[:80], 8).replace(name(b"LLVM22"), name(b"LLVM23"))
        bitcode.write_bytes(int(head[::-1], 2).to_bytes(80, "little") + content[80:])
    refused = optswarm("search", "--cargo", "--episodes", 2, status=2).stderr
    assert "written by LLVM 23" in refused and "rustup override set 1.98" in refused
