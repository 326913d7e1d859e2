"""Mining rules, and the passes that share more: in links that then run."""

import json
import re
from pathlib import Path

import pytest

from daemons import run
from links import CLANG, alike, compiled
from programs import optswarm, search, size_of, small
from test_machine_code import firmware, searched

UNAIDED = ("--without", "builtins", "--workers", 1, "--no-compare")


def test_mined_rules_shorten_code_and_serve_the_next_search():
    link = firmware("qemu-riscv32", 4)
    run(*link)
    expected = run("qemu-riscv32", "app").stdout
    words = ("--link", *UNAIDED, "--memory", "memory", "--strategy", "mine", "--episodes", 8)
    (mined,) = search(*words, "--out", "mined", "--", *link)["programs"]
    assert run("qemu-riscv32", mined["linked"]).stdout == expected
    assert mined["proof"]["share"] == 1
    assert "% of the machine code" in optswarm("validate", "mined").stdout
    rules = Path("mined/rules.txt").read_text().splitlines()
    assert Path(mined["short_recipe"]).read_text().count("\nrules ") == len(rules) > 0

    recipe = json.loads(Path(mined["recipe"]).read_text())
    small("recipes/app.json", json.dumps(recipe | {"rules": [], "checked": ""}))
    optswarm("cc", "--strict", "--recipes", "recipes", *link)
    assert size_of("app") > mined["best"]

    Path("my rules.txt").write_text("\ufeff" + "\r\n\r\n".join(rules))
    given = searched(link, *UNAIDED, "--rules", "my rules.txt")
    assert json.loads(Path(given["recipe"]).read_text())["rules"] == recipe["rules"]


def test_a_wrong_rule_is_refused_by_its_line():
    rules = small("rules.txt", "\nthumb1: adds a, #x => nothing | a=r0 x=1 | dead flags\n")
    done = optswarm("search", "--link", "--rules", rules, "--", "clang-22", "a.o", status=2)
    assert (
        "rules.txt: line 2: the rule does not give shorter code that does the same" in done.stderr
    )


def test_functions_share_unwind_entries_and_exceptions_pass_through():
    text = "void hook(int);\n" + alike(24).replace("return port[1];", "hook(b); return port[1];")
    thrower = """#include <cstdio>
      extern "C" int f_all(int);
      static int left;
      extern "C" void hook(int) { if (--left == 0) throw 7; }
      int main() { int sum = 0;
        for (int i = 1; i < 73; ++i) try { left = i; f_all(i); } catch (int n) { sum += n; }
        std::printf("%d", sum); }"""
    objects = [compiled("f.c", text, "-fexceptions"), compiled("main.cc", thrower, lto="")]
    link = [*CLANG, *objects, "-lstdc++", "-o", "app"]

    def entries():
        return run("llvm-dwarfdump-22", "--eh-frame", "app").stdout.count(" FDE ")

    run(*link)
    before = entries()
    assert optswarm("cc", "--quick", "--strict", *link).stderr == ""
    assert entries() <= before - 20
    assert run("./app").stdout == str(72 * 7)


def callers(count, *flags):
    text = "void hook(void); volatile int v;\n" + "".join(
        f"__attribute__((noinline)) static int f{i}(int a) {{ hook(); return v * a + {i}; }}\n"
        for i in range(count)
    )
    text += f"int all(int a) {{ {''.join(f'a += f{i}(a);' for i in range(count))} return a; }}"
    start = "int all(int); void hook(void) {} void _start(void) { all(1); }"
    objects = [compiled("f.c", text, *flags), compiled("start.c", start, *flags, lto="")]
    return [*CLANG, *flags, "-nostdlib", "-static", *objects, "-o", "app"]


def test_joined_entries_leave_no_gap_that_would_end_the_table():
    script = small("app.ld", "SECTIONS { .text 4M : { *(.text*) } .rodata : { *(.eh_frame) } }")
    link = [*callers(10), "-fuse-ld=bfd", "-T", script, "-Wl,-Map=app.map"]
    optswarm("cc", "--quick", "--strict", *link)
    rows = Path("app.map").read_text()
    assert ".text.optswarm.joined" in rows
    assert [int(size, 16) % 8 for size in re.findall(r"\n \.eh_frame +\S+ +(\S+)", rows)] == [0, 0]


def test_an_entry_remembers_no_state_as_each_takes_the_unwinders_stack():
    optswarm("cc", "--quick", "--strict", *callers(20, "--target=aarch64-linux-gnu"))
    table = run("llvm-dwarfdump-22", "--eh-frame", "app").stdout
    assert table.count(" FDE ") < 8
    assert "remember_state" not in table


def test_a_program_that_asks_the_unwinder_for_a_function_gets_that_function():
    text = "void hook(void); volatile int v;\n"
    text += "".join(f"static int f{i}(void) {{ hook(); return v + {i}; }}\n" for i in range(12))
    text += f"int (*volatile all[])(void) = {{ {', '.join(f'f{i}' for i in range(12))} }};"
    text += """void *back, *_Unwind_FindEnclosingFunction(void *);
      int main() { for (int i = 0; i < 12; ++i) {
        all[i](); if (_Unwind_FindEnclosingFunction(back) != all[i]) return 1; } }"""
    hook = "extern void *back; void hook(void) { back = __builtin_return_address(0); }"
    objects = [compiled("main.c", text), compiled("hook.c", hook, lto="")]
    optswarm("cc", "--quick", "--strict", *CLANG, *objects, "-o", "app")
    run("./app")


START = """__asm__(".globl _start\\n_start: .option push\\n.option norelax\\n"
"{}\\n.option pop\\nj begin");
void begin(void);"""


@pytest.mark.parametrize(
    ("start", "relaxes"),
    [
        ("la gp, __global_pointer$", True),
        ("nop", False),
        ("la gp, __global_pointer$\\nj begin\\nlw gp, 0(sp)", False),
    ],
)
def test_variables_are_reached_from_gp_only_if_the_start_up_code_sets_it(start, relaxes):
    flags = ("--target=riscv32-unknown-elf", "-march=rv32imc", "-ffreestanding")
    main = "__attribute__((used)) void begin(void) { port[3] = f_all(1); }"
    objects = [compiled("start.c", START.format(start), *flags, lto="")]
    objects.append(compiled("main.c", alike(3) + main, *flags))
    script = "SECTIONS { .text 1M : { *(.text*) } .bss : { __global_pointer$ = .; *(.*bss*) } }"
    link = [*CLANG, *flags, "-nostdlib", *objects, "-T", small("board.ld", script), "-o", "app"]
    optswarm("cc", "--quick", "--strict", *link)
    code = run("llvm-objdump-22", "-d", "app").stdout
    assert bool(re.search(r"\(gp\)|[as]\d, gp", code)) == relaxes


@pytest.mark.parametrize(("offset", "relaxes"), [(4084, True), (4092, False)])
def test_a_variable_at_the_end_of_gps_reach_is_read_whole(offset, relaxes):
    flags = ("--target=riscv32-unknown-elf", "-march=rv32imc", "-ffreestanding")
    start = START.format("la gp, __global_pointer$")
    start += "long long wide = 0x500000007; long long get(void) { return wide; }"
    main = """long long get(void); volatile int a, b;
      __attribute__((used)) void begin(void) { a = 1; b = a + b;
        register int status __asm__("a0") = (get() >> 32) - 5, exit __asm__("a7") = 93;
        __asm__ volatile("ecall" :: "r"(status), "r"(exit)); }"""
    objects = [compiled("start.c", start, *flags, lto=""), compiled("main.c", main, *flags)]
    script = f"""SECTIONS {{ .text 1M : {{ *(.text*) }} .data 2M : {{ . += 4; base = .;
      __global_pointer$ = . + 0x800; *(.*bss*) . = base + {offset}; *(.*data*) }} }}"""
    link = [*CLANG, *flags, "-nostdlib", *objects, "-T", small("board.ld", script), "-o", "app"]
    optswarm("cc", "--quick", "--strict", *link)
    run("qemu-riscv32", "app")
    assert ("(gp)" in run("llvm-objdump-22", "-d", "app").stdout) == relaxes
