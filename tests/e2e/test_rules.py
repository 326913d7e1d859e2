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


START = """__asm__(".globl _start\\n_start: .option push\\n.option norelax\\n{}\\n.option pop\\nj begin");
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
