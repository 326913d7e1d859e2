"""Our own passes on machine code, and the nudges, in links that then run."""

import json
import random
import re
from pathlib import Path

import pytest

from daemons import run
from programs import SYSTEM_CALL, optswarm, search, size_of, small, stock_size
from shuffles import add_nudges, shuffle_conventions

TARGETS = {
    "qemu-x86_64": ["-static", "-fasynchronous-unwind-tables"],
    "qemu-arm": ["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4"],
    "qemu-riscv32": ["--target=riscv32-unknown-elf", "-march=rv32imc"],
    "qemu-riscv64": ["--target=riscv64-unknown-elf", "-march=rv64imc"],
}
HEAD = """
#define OWN __attribute__((noinline)) static
#ifdef __x86_64__
typedef long double wide;
#else
typedef unsigned wide;
#endif
struct state { unsigned v[8], *top; wide x, y; };
OWN void mix(struct state *s, int a, unsigned b) { s->v[a & 7] = s->v[b & 7] * 33 + a + b; }
OWN unsigned get(struct state *s, int a) { return s->v[a & 7] ^ *s->top; }
OWN unsigned many(struct state *s, int a, int b, int c, int d, int e, int f, int g, int h, int i) {
  return s->v[1] += a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g + 17 * h + 19 * i;
}
"""
STEPS = (
    "mix(s, -{n}, {v});",
    "mix(s, 3, 70000);",
    "s->x = (wide){n} - s->y * (wide)(int)(a & 3); s->y = (int)(b & 7); mix(s, 1, s->x > 2);",
    "{v} += get(s, {n});",
    "s->v[2] = s->v[2] * 77 + (s->v[5] >> 3) + *s->top;",
    "{v} = {w} > s->v[{n}] ? {v} * 5 + {w} : {v} ^ s->v[3];",
    "if ({v} % 8 == {n}) return {w} + s->v[0];",
    "for (unsigned i = 0; i < ({w} & 3); ++i) {v} += s->v[i] * 9;",
    "switch ({v} & 7) {{ case 0: a += b; case 1: b ^= c; break; case 2: c *= 3; break;"
    " case 3: d -= a; break; case 5: a >>= 1; }}",
    "{{ volatile unsigned t[3] = {{a, b, c}}; s->v[4] += t[0] * 31 + t[2]; s->v[6] ^= t[1]; }}",
    "{v} += many(s, a, b, 1, 2, 3, c, 5, 6, d);",
)


def functions(seed, count=40, extra=""):
    """Much alike, as a real program's are. Every fourth calls nothing. `extra` defines `more`."""
    chance = random.Random(seed)
    text = HEAD + extra
    for i in range(count):
        steps = [step for step in STEPS if i % 4 or "(s," not in step]
        body = " ".join(
            chance.choice(steps).format(
                n=chance.randrange(8), v=chance.choice("abcd"), w=chance.choice("abcd")
            )
            for _ in range(chance.randrange(2, 12))
        )
        text += f"OWN unsigned f{i}(struct state *s, unsigned a, unsigned b) {{\n"
        text += f"  unsigned c = s->v[7], d = a * b; {body}\n  return a + b + c + d; }}\n"
    calls = " ".join(f"x = x * 3 + f{i}(s, x, x >> 7);" for i in range(count))
    calls += " x += more(s, x);" * bool(extra)
    # LLVM removes an argument that is always the same constant.
    state = "unknown" if extra else "&all"
    return text + (
        "static struct state all, *volatile unknown = &all;\n"
        f"unsigned work(unsigned x) {{ struct state *s = {state}; s->top = s->v + x % 8;\n"
        f"  {calls} return x; }}\n"
    )


def firmware(qemu, seed, *flags, extra=""):
    start = """unsigned work(unsigned);
void _start(void) {
  for (unsigned i = 0; i < 99; ++i) call(4, 1, (long)("0123456789abcdef" + work(i) % 16), 1);
  call(1, 0, 0, 0);
}"""
    clang = ["clang-22", "-w", "-Oz", "-ffreestanding", "-fno-pic", *TARGETS[qemu], *flags]
    run(*clang, "-c", small("start.c", SYSTEM_CALL + start))
    run(*clang, "-flto", "-c", small("work.c", functions(seed, extra=extra)))
    return [*clang, "-flto", "-fuse-ld=lld", "-nostdlib", "start.o", "work.o", "-o", "app"]


def searched(link, *options):
    return search("--link", "--episodes", 2, *options, "--", *link)["programs"][0]


def relink(link, program, change):
    recipe = json.loads(Path(program["recipe"]).read_text())
    change(recipe)
    small("recipes/app.json", json.dumps(recipe))
    optswarm("cc", "--strict", "--recipes", "recipes", *link)
    return size_of("app")


def test_a_hot_function_calls_no_stub_wherever_the_recipe_asks_for_stubs():
    link = firmware("qemu-x86_64", 1)
    program = searched(link)

    def stub_calls(hot, version=5):
        def change(recipe):
            recipe["pipeline"] += ",optswarm-share-frames,optswarm-outline"
            recipe |= {"hot": hot, "version": version}

        relink(link, program, change)
        return run("llvm-objdump-22", "--disassemble-symbols=f1", "app").stdout.count("OUTLINED")

    assert stub_calls([]) > 0
    assert stub_calls(["f1"]) == 0
    assert stub_calls(["f1"], version=4) > 0, "a released recipe no longer gives its checked code"


@pytest.mark.parametrize("qemu", TARGETS)
def test_each_pass_saves_bytes_and_keeps_the_output(qemu):
    link = firmware(qemu, 1, "-g")
    run(*link)
    expected = run(qemu, "app").stdout
    program = searched(link, *(f"--without={part}" for part in ("conventions", "likeness")))
    assert run(qemu, program["linked"]).stdout == expected
    assert len(set(expected)) > 8
    run("llvm-dwarfdump-22", "--verify", program["linked"])

    def without(name):
        def change(recipe):
            steps = recipe["final_pipeline"].split(",")
            recipe["final_pipeline"] = ",".join(step for step in steps if step != name)
            for function in recipe["functions"]:
                function["attributes"] = [one for one in function["attributes"] if one != name]

        return relink(link, program, change)

    # RISC-V's branches reach so far that these small functions have nothing to gain by their order.
    for name in ("outline", "choose-registers", *["order-blocks"] * ("riscv" not in qemu)):
        assert without(f"optswarm-{name}") > program["best"], name


@pytest.mark.parametrize("qemu", TARGETS)
def test_nudges_at_random_keep_the_output(qemu):
    link = firmware(qemu, 2)
    run(*link)
    expected = run(qemu, "app").stdout
    program = searched(link)
    assert run(qemu, program["linked"]).stdout == expected
    chance = random.Random(0)

    for _ in range(3):
        assert relink(link, program, lambda one: add_nudges(one, chance, 30)) != program["best"]
        assert run(qemu, "app").stdout == expected


# Each is a way to call that a convention has to follow, or to leave alone.
CALLS = """
#include <stdarg.h>
struct five { unsigned a, b, c, d, e; };
OWN unsigned hands_on(struct state *s, unsigned a) { return get(s, a); }
OWN unsigned swaps(unsigned a, struct state *s) { return hands_on(s, a + 1); }
OWN unsigned deep(struct state *s, unsigned n, unsigned a, unsigned b) {
  return n ? deep(s, n - 1, b, a + 1) * 3 + deep(s, n / 2, a, get(s, b)) : a - b; }
OWN unsigned listed(struct state *s, int n, ...) {
  va_list v; va_start(v, n); unsigned sum = 0;
  while (n--) sum = sum * 5 + get(s, va_arg(v, int));
  return va_end(v), sum; }
OWN struct five made(struct state *s, unsigned a) { return (struct five){a, get(s, a), 3, 4, 5}; }
OWN unsigned taken(unsigned a, struct five t) { return a * t.a + t.b + t.e; }
OWN unsigned long long longs(unsigned a, unsigned long long b, unsigned c) { return a + (b ^ c); }
OWN int narrow(_Bool a, signed char b, unsigned short c) { return a ? b + c : b - c; }
OWN struct state *same(struct state *s, unsigned a) { mix(s, a, 1); return s; }
OWN unsigned grows(struct state *s, unsigned n) {
  volatile unsigned v[n % 7 + 1]; v[0] = hands_on(s, n); return v[0] + swaps(n, s); }
OWN unsigned pointed(struct state *s, unsigned a) { return swaps(a, s) * 7; }
OWN unsigned more(struct state *s, unsigned x) {
  unsigned (*volatile pointer)(struct state *, unsigned) = pointed;
  x += pointer(s, x) + pointed(s, 2) + deep(s, x & 3, x, 9) + grows(s, x);
  x += listed(s, 2, x, 1) + listed(s, 5, 1, 2, x, 4, 5) + taken(x, made(s, x));
  x += longs(x, (unsigned long long)x << 20, x >> 3) >> 9;
  x += narrow(x & 1, x >> 2, x >> 5) + narrow(x & 2, x, x);
  return x + same(s, x)->v[1] + same(s, 3)->v[2] + same(s, 4)->v[3] + same(s, 5)->v[4]; }
"""


@pytest.mark.parametrize("qemu", TARGETS)
def test_conventions_save_bytes_and_any_keep_the_output(qemu):
    link = firmware(qemu, 5, "-g", extra=CALLS)
    run(*link)
    expected = run(qemu, "app").stdout
    usual = searched(link, "--without", "conventions", "--out", "usual")
    program = searched(link)
    assert program["best"] < usual["best"]
    assert run(qemu, program["linked"]).stdout == expected
    run("llvm-dwarfdump-22", "--verify", program["linked"])
    calls = json.loads(Path(program["recipe"]).read_text())["calls"]
    named = {call["callee"] for call in calls if "convention" in call}
    assert {"deep", "listed", "made", "narrow", "same", "mix"} <= named
    assert not named & {"pointed", "work", "grows", "swaps"}
    chance = random.Random(0)
    for _ in range(6):
        assert relink(link, program, lambda one: shuffle_conventions(one, chance)) != usual["best"]
        assert run(qemu, "app").stdout == expected


def test_a_convention_that_no_longer_fits_is_passed_over_and_a_wrong_one_refused():
    link = firmware("qemu-arm", 5, extra=CALLS)
    program = searched(link)

    def give(callee, convention):
        return lambda one: one["calls"].append({"callee": callee, "convention": convention})

    for callee in ("pointed", "work", "gone"):
        assert relink(link, program, give(callee, "BA")) == program["best"]
    for wrong in ("AA", "1", "0123A", "x"):
        with pytest.raises(AssertionError, match="is not a way to pass arguments"):
            relink(link, program, give("mix", wrong))


# After every instruction, the unwinder has to find the caller, with its saved registers.
STEPPER = r"""
#include <signal.h>
#include <stdio.h>
#include <unwind.h>
unsigned stepped(void);
extern char after_work[];
static long steps, lost;
static _Unwind_Reason_Code look(struct _Unwind_Context *frame, void *found) {
  if (_Unwind_GetIP(frame) != (unsigned long)after_work) return _URC_NO_REASON;
  *(int *)found = 1;
  static const int saved[] = {3, 6, 12, 13, 14, 15};
  for (int i = 0; i < 6; ++i) *(int *)found &= _Unwind_GetGR(frame, saved[i]) == 100u + i;
  return _URC_END_OF_STACK;
}
static void on_step(int number) {
  int found = 0;
  _Unwind_Backtrace(look, &found);
  ++steps, lost += !found;
}
__asm__(".text\nstepped:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax\n"
        "mov $100, %ebx; mov $101, %ebp; mov $102, %r12d; mov $103, %r13d; mov $104, %r14d\n"
        "mov $105, %r15d; mov $7, %edi; pushf; orl $256, (%rsp); popf; call work\n"
        "after_work: pushf; andl $~256, (%rsp); popf\n"
        "pop %rcx; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
int main(void) { signal(SIGTRAP, on_step); stepped(); printf("%ld %ld\n", steps, lost); }
"""


def test_x86_unwinds_at_every_instruction():
    run("gcc", "-O1", "-c", small("stepper.c", STEPPER))
    run("clang-22", "-w", "-Oz", "-flto", "-c", small("work.c", functions(3)))
    link = ["clang-22", "-Oz", "-flto", "-fuse-ld=lld", "stepper.o", "work.o", "-o", "app"]
    linked = searched(link)["linked"]
    assert "popq\t%r11" in run("llvm-objdump-22", "-d", linked).stdout
    steps, lost = map(int, run(linked).stdout.split())
    # Those that are lost are the stepper's own, after the call.
    assert (steps > 2000, lost) == (True, 3)


def test_no_code_is_shared_where_the_user_forbids_it():
    link = firmware("qemu-arm", 1, "-mno-outline")
    assert "OUTLINED" not in run("llvm-nm-22", searched(link)["linked"]).stdout
    link = firmware("qemu-x86_64", 1)
    linked = searched(link, "--keep-function", "f1*")["linked"]
    for name, shares in (("f1,f10,f11,f13", False), ("f2,f21,f22,f23", True)):
        code = run("llvm-objdump-22", f"--disassemble-symbols={name}", linked).stdout
        assert ("OUTLINED" in code) == shares


def test_thumb_functions_reach_each_other_by_short_jumps_or_run_on():
    link = firmware("qemu-arm", 5, "-g", extra=CALLS)
    run(*link)
    expected = run("qemu-arm", "app").stdout
    apart, packed = searched(link, "--without", "order", "--out", "apart"), searched(link)
    assert packed["best"] < apart["best"]
    assert run("qemu-arm", packed["linked"]).stdout == expected
    for program, is_packed in ((apart, False), (packed, True)):
        code = run("llvm-objdump-22", "-d", "--no-show-raw-insn", program["linked"]).stdout
        short_jump = re.search(r"\tb\t0x\w+ <\w+>", code)
        runs_on = re.search(r"\t(mov|movs|ldr|adds)\tr.*\n\n\w+ <(mix|get|many)>:", code)
        assert (bool(short_jump), bool(runs_on)) == (is_packed, is_packed)


@pytest.mark.parametrize("qemu", ["qemu-arm", "qemu-riscv32"])
def test_a_function_that_the_script_places_stays_there_and_shares_nothing(qemu):
    script = """SECTIONS { . = 0x10000; .fast : { *(.text.f21 .text.f1?) }
      .text : { *(.text .text.*) } . = ALIGN(0x1000); .data : { *(.data* .sdata*) } }"""
    link = [*firmware(qemu, 1), "-T", small("fast.ld", script.replace("\n", "\r\n"))]
    run(*link)
    linked = searched(link)["linked"]
    assert run(qemu, linked).stdout == run(qemu, "app").stdout
    fast, text = (run("llvm-objdump-22", "-dj", one, linked).stdout for one in (".fast", ".text"))
    assert set(re.findall(r"<(f\d+)>:", fast)) == {"f21", *(f"f1{i}" for i in range(10))}
    assert ("OUTLINED_CODE" in fast, "OUTLINED_CODE" in text) == (False, True)


def test_code_that_the_linker_drops_is_not_packed_with_the_rest():
    dead = """unsigned nowhere(unsigned);
OWN unsigned behind(unsigned a) { return nowhere(a) * nowhere(a + 1); }
__attribute__((used)) unsigned unused(unsigned a) { return behind(a) + behind(7); }
OWN unsigned more(struct state *s, unsigned x) { return get(s, x); }
"""
    link = [*firmware("qemu-arm", 1, extra=dead), "-Wl,--gc-sections"]
    program = searched(link)
    names = run("llvm-nm-22", program["linked"]).stdout
    assert ("OUTLINED_CODE" in names, "behind" in names) == (True, False)


def test_a_thumb_unit_has_short_strings_beside_its_code_unless_their_address_is_kept():
    flags = ["-ffreestanding", "-fno-pic", *TARGETS["qemu-arm"]]
    says = "".join(f'say("word {i}");' for i in range(9))
    text = f"""void say(const char *);
const char *last;
void talk(void) {{ {says} say("kept"); last = "kept"; }}"""
    program = search(small("talk.c", text), "--episodes", 2, "--", *flags)["programs"][0]
    assert "-arm-promote-constant" in program["llc_flags"]
    assert stock_size(program["bitcode"], program["llc_flags"]) == program["best"]
    optswarm(
        "cc", "--strict", "--recipes", "optswarm-out", "clang-22", "-Oz", *flags, "-c", "talk.c"
    )
    for file in (program["object"], "talk.o"):
        code = run("llvm-readelf-22", "-p", ".text", file).stdout
        assert ("word 3" in code, "kept" in code) == (True, False)
    whole = search("talk.c", "--scope", "module", "--episodes", 2, "--out", "whole", "--", *flags)
    assert "-arm-promote-constant" not in whole["programs"][0].get("llc_flags", [])


def test_a_link_repeats_on_any_number_of_workers():
    link = firmware("qemu-riscv32", 6)
    run(*link)
    expected = run("qemu-riscv32", "app").stdout

    def linked(out, *options):
        found = search("--link", "--episodes", 200, "--out", out, *options, "--", *link)
        return Path(found["programs"][0]["linked"])

    one = linked("one", "--workers", 1)
    assert run("qemu-riscv32", one).stdout == expected
    assert one.read_bytes() == linked("three", "--workers", 3).read_bytes()


def test_a_survey_that_is_spread_gives_what_one_worker_does():
    small("work.c", functions(4, count=130))
    alone, spread = (
        search("work.c", "--episodes", 2, "--workers", workers, "--out", workers, "--", "-w")
        for workers in (1, 3)
    )
    assert alone["steps"] == spread["steps"]
    results = [Path(one["programs"][0]["object"]).read_bytes() for one in (alone, spread)]
    assert results[0] == results[1]
