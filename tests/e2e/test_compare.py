"""The behaviour check: by itself, and in a search."""

import json
import os
import re
from pathlib import Path

import pytest

from daemons import OPTSWARM, ROOT, run
from programs import SAMPLE, optswarm, search, small

FAULTS = ROOT / "tests/faults"
# Each has a function `f`, with ONE in the first version and OTHER in the second.
PAIRS = {
    "boundary": ("int f(int x) { return x X 123456; }", "<", "<="),
    "deep pointer": ("int f(int ***p, int i) { return p[0][1][i & 3] + X; }", "0", "(i == 77)"),
    "function pointer": ("int f(int (*g)(int, int), int a) { return g(X) + 1; }", "a, 1", "1, a"),
    "global": ("int total; void f(int x) { if (x == 9) total X 2; }", "+=", "-="),
    "float": ("float f(float a, float b) { return X; }", "a / 10 + b", "a * .1f + b"),
    "vector": (
        "typedef int v __attribute__((vector_size(16)));"
        "v f(v a, v b) { return __builtin_shufflevector(a, b, 0, 5, 2, X); }",
        "7",
        "6",
    ),
    "variadic": ('int printf(const char*, ...); void f(int x) { printf("%d", X); }', "x", "x | 64"),
    "va_arg": (
        "int f(int n, ...) { __builtin_va_list l; __builtin_va_start(l, n);"
        " return __builtin_va_arg(l, int) X n; }",
        "+",
        "-",
    ),
    "volatile order": (
        "void f(volatile int *p) { X; }",
        "p[0] = 1; p[1] = 2",
        "p[1] = 2; p[0] = 1",
    ),
    "atomic": ("int f(int *p) { return __atomic_fetch_add(p, 1, X); }", "__ATOMIC_SEQ_CST", "0"),
    "local passed on": ("void g(int*); void f(int x) { int v[2] = {x, X}; g(v); }", "1", "2"),
    "store before a call": ("void g(void); void f(int *p) { X; g(); *p = 2; }", "*p = 1", "0"),
    "inlined callee": (
        "static int g(int x) { return x X 3; } int f(int x) { return g(x); }",
        "*",
        "+",
    ),
    "magic word": (
        "int strcmp(const char*, const char*);"
        'int f(char *s, int x) { return strcmp(s, "open sesame") ? 0 : x X 2; }',
        "+",
        "-",
    ),
    "after a long loop": (
        "int f(int x) { short t[3000]; for (int i = 0; i < 3000; ++i) t[i] = i ^ x;"
        " return t[x & 1023] X 1; }",
        "+",
        "-",
    ),
    "endless": ("void f(unsigned *p) { for (volatile int i = 0; i < 9; i += X) ++*p; }", "1", "0"),
}


def compiled(name, text, *flags):
    run("clang-22", "-w", "-c", "-emit-llvm", *flags, small(name, text), "-o", f"{name}.bc")
    return f"{name}.bc"


def compare(first, second, status):
    return json.loads(
        optswarm("compare", first, second, "--json", "--time", "1m", status=status).stdout
    )


@pytest.mark.parametrize(
    "target", ["x86_64-linux-gnu", "thumbv7em-none-eabi", "wasm32-wasi", "powerpc-none-eabi"]
)
@pytest.mark.parametrize("kind", PAIRS)
def test_it_tells_a_fault_from_stock_optimising(kind, target):
    if (kind, target) in (("atomic", "wasm32-wasi"),):
        flags = [f"--target={target}", "-matomics"]
    else:
        flags = [f"--target={target}"]
    text, one, other = PAIRS[kind]
    first = compiled(
        "a.c", text.replace("X", one), *flags, "-O2", "-Xclang", "-disable-llvm-passes"
    )
    same = compare(first, compiled("b.c", text.replace("X", one), *flags, "-O2"), 0)
    assert {function["verdict"] for function in same["functions"]} == {"same"}
    found = compare(first, compiled("c.c", text.replace("X", other), *flags, "-O2"), 1)
    (function,) = (function for function in found["functions"] if function["name"] == "f")
    assert function["verdict"] == "differs"
    assert function["first"] != function["second"]


def test_exceptions_take_their_own_ways():
    text = (
        "struct A {}; struct B {}; struct S { ~S(); }; void g();"
        "int f() { try { S s; g(); } catch (A&) { return 1; } catch (X&) { return 2; } return 0; }"
    )
    first = compiled("a.cc", text.replace("X", "B"), "-O2", "-Xclang", "-disable-llvm-passes")
    assert compare(first, compiled("b.cc", text.replace("X", "B"), "-O2"), 0)["coverage"] > 0.7
    compare(first, compiled("c.cc", text.replace("X", "int"), "-O2"), 1)


def test_a_difference_is_told_in_words():
    text, one, other = PAIRS["boundary"]
    versions = [compiled(f"{i}.c", text.replace("X", x), "-O2") for i, x in enumerate((one, other))]
    told = optswarm("compare", *versions, status=1).stdout
    assert "given:  argument 1 is 123456\n  before: it returns 0\n  after:  it returns 1" in told


@pytest.mark.parametrize(
    ("call", "one", "other"),
    [
        ('printf("%d: %s", n, X)', '"yes"', '"no"'),
        ('printf("%-8s|", X)', '"yes"', '"no"'),
        ('printf("%*d %.*s", n, n, 2, X)', '"yes"', '"yak"'),
        ('printf("%2$s %1$lld", 1ll, X)', '"yes"', '"no"'),
        ('printf("%% %5.2f %ls", 1.5, X)', 'L"yes"', 'L"yet"'),
        ('printf("%x %p", n, X)', "p", "p + 1"),
        ('sprintf(p, "%u%s", n, X)', '"yes"', '"no"'),
        ('sprintf(p, "%s", X)', '"5%"', '"6%"'),
    ],
)
def test_each_argument_of_a_format_counts(call, one, other):
    text = "int printf(const char *, ...), sprintf(char *, const char *, ...);"
    text += f"void f(int n, char *p) {{ {call}; }}"
    first = compiled("a.c", text.replace("X", one), "-O2", "-Xclang", "-disable-llvm-passes")
    (same,) = compare(first, compiled("b.c", text.replace("X", one), "-O2"), 0)["functions"]
    assert same["verdict"] == "same"
    compare(first, compiled("c.c", text.replace("X", other), "-O2"), 1)


def test_a_format_reads_no_further_than_its_precision():
    text = 'int printf(const char *, ...); void f(int n) { printf("%d %.2s", n, X); }'
    versions = [compiled(f"{x}.c", text.replace("X", f'"{x}"'), "-O2") for x in ("yes", "yet")]
    assert compare(*versions, 0)["coverage"] == 1


def test_assembly_is_unknown_and_no_call_leaves_the_check():
    text = 'void f(void) { __asm__("nop"); }'
    text += 'int system(const char*); void g(void) { system("touch ran"); }'
    first = compiled("a.c", text, "-O2")
    assert [f["verdict"] for f in compare(first, first, 0)["functions"]] == ["unknown", "same"]
    assert not Path("ran").exists()


def test_bad_input_is_no_difference():
    first = compiled("a.c", "int f(void) { return 1; }", "-O2")
    other = compiled("b.c", "int f(void) { return 1; }", "-O2", "--target=wasm32")
    assert "wasm32" in optswarm("compare", first, other, status=2).stderr
    assert "missing.bc" in optswarm("compare", first, "missing.bc", status=2).stderr


@pytest.mark.parametrize(
    ("name", "action", "right"),
    [
        ("wrapping_index", "slsr", "0,85,-86 100,-71,14 -100,-15,70"),
        ("own_address", "mergefunc", "left right armed"),
    ],
)
def test_the_check_alone_rejects_a_wrong_winner(name, action, right):
    rest = SAMPLE.read_text().replace("int main(", "int unused(")
    source = small(text=(FAULTS / f"{name}.c").read_text() + rest)
    options = ["--without", "guards", "--extra-action", action, "--episodes", 400, "--seed", 1]
    # On three slots the check is a task of its own.
    program = search(source, *options, "--workers", 3)["programs"][0]
    run("clang-22", program["object"], FAULTS / f"{name}_main.c")
    assert run("./a.out").stdout.strip() == right
    assert program["ratio"] > 1.08
    reports = [
        path
        for path in Path("optswarm-out/crashes").glob("*/report.txt")
        if "before: it" in path.read_text()
    ]
    assert action in reports[0].read_text()
    path = f"{OPTSWARM.parent}:{os.environ['PATH']}"
    assert (
        " differs:" in run(reports[0].parent / "reproduce.sh", status=1, env={"PATH": path}).stdout
    )


def test_the_check_rejects_newgvn_on_csmiths_seed_132():
    options = ["--extra-action", "newgvn", "--episodes", 60, "--seed", 1]
    program = search("generator://csmith/132", *options)["programs"][0]
    assert program["status"] == "improved"
    # The pass goes wrong only on code that no other has cleaned, which a search may not try.
    run("opt-22", "-passes=newgvn", program["input"], "-o", "wrong.bc")
    found = compare(program["input"], "wrong.bc", 1)["functions"]
    assert {one["name"] for one in found if one["verdict"] == "differs"} <= {"main", "func_1"}
    run("clang-22", "-w", program["input"], "-o", "before")
    run("clang-22", program["object"], "-o", "after")
    assert run("timeout", 60, "./after").stdout == run("./before").stdout


def test_a_failing_check_costs_only_the_choice_at_fault():
    frameless = "! llvm-objdump-22 --disassemble-symbols=lz_pack {} | grep -q 'movq.%rsp, %rbp'"
    plain = search(SAMPLE, "--episodes", 30)["programs"][0]
    done = optswarm("search", SAMPLE, "--episodes", 30, "--json", "--check", frameless)
    program = json.loads(done.stdout)["programs"][0]
    assert "frame-pointer=all on lz_pack is at fault" in done.stderr
    assert program["episodes"] == 30
    assert plain["best"] < program["best"] < plain["best"] + 100


def test_what_was_checked_is_said():
    checked = search(small(), "--episodes", 20)
    assert checked["programs"][0]["comparison"]["coverage"] == 1
    assert "3 same, 0 different, 0 unknown" in checked["checks"]
    assert "3 same" in optswarm("validate", "optswarm-out").stdout
    unchecked = search("small.c", "--episodes", 20, "--no-compare", "--out", "other")
    assert unchecked["programs"][0]["comparison"] is None
    assert "it was never run" in unchecked["checks"]


def test_no_behaviour_is_claimed_for_code_that_never_ran():
    steps = "".join(f"if (v[{i}] > x) x = x * 3 + v[{i + 1}];" for i in range(9))
    source = small(text=f'int f(int *v, int x) {{ __asm__ volatile("nop"); {steps} return x; }}')
    result = search(source, "--episodes", 20)
    assert result["programs"][0]["status"] == "improved"
    for said in (result["checks"], optswarm("validate", "optswarm-out").stdout):
        checked, unchecked = said.split("Not checked:")
        assert ("behav" in checked, "could be run and compared" in unchecked) == (False, True)


def test_a_promoted_argument_of_the_same_type_is_no_difference():
    inner = """
define ptr @inner(ptr %holder) noinline {
  %inner = load ptr, ptr %holder
  ret ptr %inner
}
"""
    before = """
define internal i32 @read(ptr %holder) noinline {
  %inner = call ptr @inner(ptr %holder)
  %value = load i32, ptr %inner
  ret i32 %value
}
define i32 @f(ptr %holder) {
  %value = call i32 @read(ptr %holder)
  ret i32 %value
}
"""
    after = """
define internal i32 @read(ptr %holder.0.val) noinline {
  %value = load i32, ptr %holder.0.val
  ret i32 %value
}
define i32 @f(ptr %holder) {
  %inner = load ptr, ptr %holder
  %value = call i32 @read(ptr %inner)
  ret i32 %value
}
"""
    optswarm("compare", small("before.ll", inner + before), small("after.ll", inner + after))
    wrong = small("wrong.ll", inner + after.replace("(ptr %inner)", "(ptr %holder)"))
    assert "f differs" in optswarm("compare", "before.ll", wrong, status=1).stdout


def test_the_check_sees_inside_a_link():
    """Nothing gets through `settle`, and the link drops an argument and inlines `classify`."""
    library = """
    int puts(const char *);
    __attribute__((noinline)) void settle(void) { for (volatile long i = 0; i < 1L << 40; ++i) {} }
    int classify(int code) {
      if ((code >> 8 & 0xfff) == 0xabc) { puts("rare"); return 1234; }
      return code & 3;
    }
    __attribute__((noinline)) int report(int scale, int code) {
      settle();
      return puts("report") > 0 ? scale * classify(code) : 0;
    }
    """
    main = "int report(int, int), rand(void), rest(int, char **);"
    main += "int main(int n, char **v) { return n > 9 ? report(1, rand()) : rest(n, v); }"
    rest = SAMPLE.read_text().replace("int main(", "int rest(")
    sources = [small("library.c", library), small("main.c", main), small("rest.c", rest)]
    run("clang-22", "-Oz", "-flto", "-c", *sources)
    objects = ("library.o", "main.o", "rest.o")
    link = ("clang-22", "-Oz", "-flto", "-fuse-ld=lld", *objects, "-o", "program")
    done = optswarm("search", "--link", "--json", "--episodes", 2, "--", *link)
    program = json.loads(done.stdout)["programs"][0]
    coverage = {one["name"]: one["coverage"] for one in program["comparison"]["functions"]}
    assert (coverage["classify"], coverage["report"]) == (1, 1)
    winner = run("llvm-dis-22", program["bitcode"], "-o", "-").stdout
    assert "@classify" not in winner
    assert re.search(r"define .*@report\([^,]*\) ", winner)
    wrong = small("wrong.ll", winner.replace("1234", "1235"))
    assert "report differs" in optswarm("compare", program["input"], wrong, status=1).stdout


def test_a_value_that_no_code_stores_in_a_variable_is_no_input():
    text = "static int level; void set(int x) { level = x X; } long f(void) { return level; }"

    def with_unsigned_level(how, status):
        first = compiled("a.c", text.replace("X", how), "-O2", "-Xclang", "-disable-llvm-passes")
        second = text.replace("X", how).replace("return level", "return (unsigned)level")
        compare(first, compiled("b.c", second, "-O2"), status)

    with_unsigned_level("& 7", 0)
    with_unsigned_level("& -7", 1)
