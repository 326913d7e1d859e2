"""A searched link is the user's program: the user's own linker decides all but the code."""

import json
import re
import shutil
from pathlib import Path

import pytest

from daemons import run
from links import CLANG, THUMB, alike, compiled, improved, main_object, places
from programs import optswarm, search, size_of, small

LINKERS = ["-fuse-ld=lld", "-fuse-ld=bfd", "-fuse-ld=gold"]
PUTS = "int puts(const char *);"
START = "void _start(void) { for (;;) f_all(port[3]); }"
MEMORY = """MEMORY { FLASH : ORIGIN = 0, LENGTH = 64K  RAM : ORIGIN = 0x20000000, LENGTH = 16K
  BACKUP : ORIGIN = 0x40024000, LENGTH = 4K }"""


def dynamic(file):
    return re.findall(r"\((?:NEEDED|SONAME)\).*", run("llvm-readelf-22", "-d", file).stdout)


def exports(file):
    return run("llvm-nm-22", "-D", "--defined-only", "-j", file).stdout.split()


def firmware(sections, *objects):
    script = f"{MEMORY} SECTIONS {{ {sections} .bss : {{ *(.bss*) }} >RAM"
    small("board.ld", script + " /DISCARD/ : { *(.ARM.exidx*) } }")
    return [*CLANG, *THUMB, "-nostdlib", "-T", "board.ld", *objects, "-o", "app"]


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
@pytest.mark.parametrize("linker", LINKERS)
def test_members_and_constructors_are_those_of_the_stock_link(linker, lto):
    early = PUTS + '__attribute__((constructor)) static void early(void) { puts("%s"); }\n'
    handler = 'void handler(void) { puts("%s handler"); }\n'
    driver = early % "driver" + handler % "real" + "void self_test(void) {}"
    compiled("driver.c", driver, lto="")
    compiled("weak.c", PUTS + "__attribute__((weak)) " + handler % "default", lto="")
    compiled("full.c", early % "full")
    run("llvm-ar-22", "rc", "libtools.a", "driver.o")
    head = early % "main" + "void self_test(void), handler(void); int never;"
    main_object(lto, head=head, body="if (never) self_test(); handler();")
    link = [*CLANG, linker, "weak.o", "main.o", "full.o", "-L.", "-ltools", "-o", "app"]
    linked = improved(link)["linked"]
    assert run(linked).stdout == run("./app").stdout
    assert {"driver", "main", "full"} <= set(run("./app").stdout.split())


def test_a_library_exports_and_needs_what_the_stock_one_does():
    run("clang-22", "-shared", compiled("dep.c", "int dep = 1;", "-fPIC", lto=""), "-o", "dep.so")
    compiled("lazy.c", "int lazy(int a) { return a * 3; }", "-fPIC")
    compiled("hidden.c", "int hidden(int a) { return a * 5; }", "-fPIC")
    run("llvm-ar-22", "rc", "libhidden.a", "hidden.o")
    api = "extern int dep, lazy(int), hidden(int); int api() { return lazy(hidden(dep)); }"
    compiled("api.c", alike() + api, "-fPIC")
    small("api.map", "API_1 { global: *; };")
    Path("lib").mkdir()
    link = [*CLANG, "-shared", "-Wl,--start-lib", "lazy.o", "-Wl,--end-lib", "api.o", "libhidden.a"]
    link += [Path("dep.so").absolute(), "-Wl,--exclude-libs,libhidden.a,--version-script=api.map"]
    linked = improved([*link, "-o", "lib/api.so"])["linked"]
    assert exports(linked) == exports("lib/api.so")
    assert {"api@@API_1", "lazy@@API_1"} < set(exports(linked))
    assert dynamic(linked) == dynamic("lib/api.so")
    assert "Name: lib/api.so" in run("llvm-readelf-22", "-V", linked).stdout


@pytest.mark.parametrize("native", [True, False])
def test_the_start_up_code_stays_first(native):
    start = "int f_all(int); void _start(void) { for (;;) f_all(*(volatile int *)8); }\n"
    if native:
        objects = compiled("f.c", alike(), *THUMB), compiled("start.c", start, *THUMB, lto="")
    else:
        objects = (compiled("f.c", start + alike(), *THUMB),)
    linked = improved(firmware(".text : { *(.text*) } >FLASH", *objects))["linked"]
    for file in ("app", linked):
        assert "00000000 T _start" in run("llvm-nm-22", file).stdout


@pytest.mark.parametrize(
    ("attribute", "pattern", "lto"),
    [
        ("", "*(.text*erase*)", "-flto"),
        ("", "*(*.erase)", "-flto=thin"),
        ("hot", "*(.text.hot .text.hot.*)", "-flto"),
        ("cold", "*(.text.unlikely.erase)", "-flto"),
        ("", "*flash.o(.text*)", "-flto=thin"),
    ],
)
def test_a_function_stays_where_any_pattern_puts_it(attribute, pattern, lto):
    body = (
        "port[0] = 0x45670123; port[1] = a * 77 + 5; port[2] = port[1] ^ port[0]; return port[2];"
    )
    erase = f"__attribute__((noinline, {attribute})) int erase(int a) {{ {body} }}"
    compiled("flash.c", "static volatile int port[4];" + erase, *THUMB, lto=lto)
    start = "int erase(int); void _start(void) { for (;;) f_all(erase(port[3])); }"
    compiled("main.c", alike() + start, *THUMB, lto=lto)
    sections = f".fast : {{ {pattern} }} >RAM AT>FLASH .text : {{ *(.text*) }} >FLASH"
    linked = improved(firmware(sections, "main.o", "flash.o"))["linked"]
    assert places("app")["erase"] == places(linked)["erase"] == ".fast"
    assert "OUTLINED" not in run("llvm-objdump-22", "-dj", ".fast", linked).stdout
    why = "picks it" if "flash.o" in pattern else "the link puts it in .fast"
    assert why in Path("optswarm-out/report.html").read_text()


def test_variables_and_strings_stay_where_the_script_puts_them():
    text = """static volatile int boot_count, ticks, errors; void say(const char *);
      void _start(void) { say("one"); say("two words"); ticks = f_all(++boot_count + errors++); }"""
    compiled("main.c", alike() + text, *THUMB)
    compiled("say.c", "void say(const char *s) { *(const char *volatile *)8 = s; }", *THUMB, lto="")
    sections = """.backup (NOLOAD) : { *(.bss.boot_count) } >BACKUP .text : { *(.text*) } >FLASH
      .data : { *(.rodata* .data*) } >RAM AT>FLASH"""
    linked = improved(firmware(sections, "main.o", "say.o"))["linked"]
    for file in ("app", linked):
        assert places(file)["boot_count"] == ".backup"
        assert "two words" in run("llvm-readelf-22", "-p", ".data", file).stdout


def test_the_launcher_audits_a_link_whose_script_has_changed():
    compiled("main.c", alike() + START, *THUMB)
    text = ".text : { LONG(0) *(.text*) } >FLASH"
    link = firmware(text, "main.o")
    improved(link)
    firmware(".fast : { *(.text.f3) } >RAM AT>FLASH " + text)
    run(*link)
    stock = size_of("app")
    optswarm("cc", "--recipes", "optswarm-out", *link)
    assert places("app")["f3"] == ".fast"
    assert "OUTLINED_CODE" not in run("llvm-objdump-22", "-dj", ".fast", "app").stdout
    assert size_of("app") < stock


def test_what_only_the_audit_finds_is_fenced_and_the_rest_gains():
    # At its smallest, `tenth` calls a helper of libgcc's, which needs libgcc_s.so.
    flags = ["--target=arm-linux-gnueabihf", "-mthumb", "-O2"]
    tenth = "__attribute__((noinline)) unsigned tenth(unsigned a) { return a / 10; }"
    main_object(*flags, head=tenth, body="n += tenth(n * 77);")
    program = improved([*CLANG, *flags, "-Wl,--gc-sections", "main.o", "-o", "app"])
    assert dynamic(program["linked"]) == dynamic("app")
    qemu = ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"]
    assert run(*qemu, program["linked"]).stdout == run(*qemu, "app").stdout
    (placed,) = json.loads(Path(program["recipe"]).read_text())["placed"]
    assert placed["symbol"] == "tenth"
    assert "tenth now needs __aeabi_uidiv" in Path("optswarm-out/report.html").read_text()


def addresses(file, *names):
    rows = (row.split() for row in run("llvm-nm-22", file).stdout.splitlines())
    return {row[2]: row[0] for row in rows if row[-1] in names}


def test_what_a_script_lists_by_name_keeps_its_turn():
    text = """static volatile int ticks, reason, magic, errors;
      void _start(void) { ticks = f_all(magic++ + reason++ + errors++); }"""
    compiled("main.c", alike() + text, *THUMB)
    sections = """.text : { LONG(0) *(.text.f5) *(.text*) } >FLASH
      .kept : { LONG(0) *(.bss.magic) . = ALIGN(256); *(.bss.reason) *(.bss*) } >RAM"""
    linked = improved(firmware(sections, "main.o", "-Wl,--icf=all"))["linked"]
    names = "f5", "magic", "reason"
    assert addresses(linked, *names) == addresses("app", *names)
    assert addresses("app", "f5", "reason") == {"f5": "00000004", "reason": "20000100"}


def test_an_ordering_file_holds():
    compiled("main.c", alike() + START, *THUMB)
    order = "-Wl,--symbol-ordering-file=" + small("order.txt", "f7\nf3\n")
    linked = improved(firmware(".text : { LONG(0) *(.text*) } >FLASH", "main.o", order))["linked"]
    for file in ("app", linked):
        assert run("llvm-nm-22", "-nj", file).stdout.split()[:2] == ["f7", "f3"]


def test_assembly_in_thin_units_keeps_its_own_statics():
    for name, value in (("one", 1), ("two", 2)):
        text = f"""__attribute__((used)) static int handler(void) {{ return {value}; }}
          __attribute__((naked)) int {name}(void) {{ __asm__("jmp handler"); }}"""
        compiled(f"{name}.c", text, lto="-flto=thin")
    main_object(
        "-flto=thin", head="int one(void), two(void);", body='printf("%d%d", one(), two());'
    )
    program = improved([*CLANG, "one.o", "two.o", "main.o", "-o", "app"])
    assert program["proof"]["taken_back"] == []
    assert run(program["linked"]).stdout == run("./app").stdout
    assert run("./app").stdout.startswith("12")


def test_cargo_runs_the_linker_that_the_project_configures():
    if not shutil.which("cargo") or "LLVM version: 22" not in run("rustc", "-vV").stdout:
        pytest.skip("no Rust on LLVM 22 is installed")
    profile = 'opt-level = "z"\nlto = true\ncodegen-units = 1\npanic = "abort"\n'
    small("Cargo.toml", f'[package]\nname = "app"\nedition = "2021"\n[profile.release]\n{profile}')
    calls = " + ".join(f"show::<{i}>(n)" for i in range(2, 9))
    small(
        "src/main.rs",
        f"""#![no_std] #![no_main]
        #[link(name = "c")] extern "C" {{ fn printf(format: *const u8, ...) -> i32; }}
        #[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! {{ loop {{}} }}
        #[inline(never)] fn show<const N: i32>(n: i32) -> i32 {{
            (0..n).map(|i| unsafe {{ printf(b"%d %d\\n\\0".as_ptr(), i, n * N) }}).sum() }}
        #[no_mangle] extern "C" fn main(n: i32) -> i32 {{ ({calls} == 0) as i32 }}""",
    )
    wrapper = Path(small("wrapper", '#!/bin/sh\ncc "$@" -Wl,-z,stack-size=0x2000000\n'))
    wrapper.chmod(0o755)
    small(".cargo/config.toml", f"[target.'cfg(all())']\nlinker = \"{wrapper.absolute()}\"\n")
    run("cargo", "build", "--release", "--offline")
    expected = run("target/release/app").stdout
    (program,) = search("--cargo", "--episodes", 2)["programs"]
    optswarm("cc", "--strict", "--recipes", "optswarm-out", "cargo", "build", "--release")
    assert size_of("target/release/app") == program["best"] < program["baseline"]
    for file in (program["linked"], "target/release/app"):
        assert re.search("GNU_STACK.* 0x2000000 ", run("llvm-readelf-22", "-l", file).stdout)
        assert run(file).stdout == expected

    signs = 'while [ "$1" != -o ]; do shift; done; echo signature >>"$2"\n'
    wrapper.write_text(wrapper.read_text() + signs)
    refused = optswarm("search", "--cargo", "--episodes", 2, "--out", "signed", status=2)
    assert "wrapper does more than to run" in refused.stderr
