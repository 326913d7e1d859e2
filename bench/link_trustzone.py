"""Secure images for a Cortex-M33, searched, and run with a non-secure image under QEMU.

The non-secure image is linked once, against the stock link's import library, as one in the field
would be. It looks for the secure side's secrets in its registers, after each entry function and in
each call back.
"""

import random
import tempfile
from pathlib import Path

from harness import on_each_core
from link_draft import HEADER, Draft
from link_generator import libgcc
from link_platforms import HARD, exact_cortex
from link_trial import Case, Outcome, report_trials, trial

SECRET = 0x5EC20000
SHOW = """\
static void host(long service, const void *argument) {
  register long r0 __asm__("r0") = service, r1 __asm__("r1") = (long)argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
void show(const char *label, unsigned value) {
  char digits[] = " 00000000\\n";
  for (int i = 8; i > 0; --i, value >>= 4) digits[i] = "0123456789abcdef"[value & 15];
  host(4, label);
  host(4, digits);
}
void leave(long status) { host(0x20, (long[]){0x20026, status}); }
"""
# For QEMU's mps2-an505. It gives the upper half of the first memory to the non-secure side.
BOOT = """\
#define REGISTER(address) (*(volatile unsigned *)(address))
static void region(int number, unsigned first, unsigned last, unsigned callable) {
  REGISTER(0xE000EDD8) = number;
  REGISTER(0xE000EDDC) = first;
  REGISTER(0xE000EDE0) = (last & ~31) | callable << 1 | 1;
}
static void on_fault(void) { leave(70); }
void reset(void) {
  REGISTER(0xE000ED88) = REGISTER(0xE002ED88) = 0xF00000;
  REGISTER(0xE000ED8C) = 0xC00;
  unsigned words = REGISTER(0x58007010) + 1;
  for (unsigned word = words / 2; word < words; ++word) {
    REGISTER(0x58007018) = word;
    REGISTER(0x5800701C) = ~0u;
  }
  REGISTER(0x50080014) = 1;
  region(0, 0x200000, 0x3FFFFF, 0);
  region(1, 0x10100000, 0x10100FFF, 1);
  REGISTER(0xE000EDD0) = 1;
  __asm__ volatile("dsb; isb; msr msp_ns, %0" : : "r"(0x400000));
  ((void __attribute__((cmse_nonsecure_call)) (*)(void))0x200000)();
  leave(0);
}
__attribute__((used, section(".vectors"))) static void *const vectors[8] = {
    (void *)0x10200000, reset, on_fault, on_fault, on_fault, on_fault, on_fault, on_fault};
"""
SECURE_SCRIPT = """\
ENTRY(reset)
SECTIONS {
  .text 0x10000000 : { KEEP(*(.vectors)) *(.text* .rodata*) }
  .data : { *(.data* .bss*) }
  .gnu.sgstubs 0x10100000 : { *(.gnu.sgstubs*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
"""
OPEN_SCRIPT = "SECTIONS { .text 0x200000 : { *(.text.first) *(.text* .rodata*) } }\n"
# `probe(a, b, entry)` calls an entry function, and `back` is what that may call.
OPEN = """\
void count_secrets(const unsigned *registers) {
  for (int i = 0; i < 13; ++i)
    if (registers[i] >> 16 == SECRET >> 16) leave(71);
}
__attribute__((naked)) static unsigned probe(unsigned a, void *back, void *entry) {
  __asm__("push {r4, lr}; blx r2; push {r0-r12, lr}; mov r0, sp; bl count_secrets;"
          "pop {r0-r12, lr}; pop {r4, pc}");
}
__attribute__((naked)) static unsigned back(unsigned a) {
  __asm__("push {r0-r12, lr}; mov r0, sp; bl count_secrets; pop {r0-r12, lr};"
          "adds r0, #3; bx lr");
}
"""
# Without `used`, link-time optimisation drops an entry function, in the stock link too.
ENTRY = """\
__attribute__((used, cmse_nonsecure_entry)) unsigned {name}(unsigned a, callback *back) {{
  unsigned key = secret, other = secret + {number};
  a = {first}(&all, {third}(&all, a, a), 5) & 255;
  guard(key, a, other, key + 1);
  {call}
  {ending}
}}"""
CALLS = ("", "a += back(a);", "a = back(a) + (key & 1); guard(other, a, key, key + 1);")
ENDINGS = (
    "return ({second}(&all, a, other & 7) + (key & 3)) & 0xFFFF;",
    "return masked(a, key);",
    "guard(key, a, other, key + 1); return a;",
)


def generate(seed: int) -> Case:
    chance = random.Random(seed)
    floats = (HARD, "-mfpu=fpv5-sp-d16") if seed % 2 else ()
    platform = exact_cortex("m33", "thumbv8m.main", "", *floats)
    draft = Draft(chance, platform, lto="full", gnu_ld=False, shared=False)
    functions = [f"f{i}" for i in range(21)]
    for name in functions:
        draft.function(draft.work, name, "static")
    names = [f"entry_{letter}" for letter in chance.sample("abcdefghijklm", 7)]
    secure = [
        HEADER,
        "typedef unsigned __attribute__((cmse_nonsecure_call)) callback(unsigned);",
        f"static volatile unsigned secret = {SECRET}, sink;",
        "static struct state all = {.top = all.v};",
        "APART void mix(struct state *s, int a, unsigned b) { s->v[a & 7] = s->v[b & 7] + a + b; }",
        "APART unsigned many(struct state *s, unsigned a, int b, int c, unsigned d, int e, int f,",
        "                    unsigned g) { return s->v[1] += a + b + c + d + e + f + g; }",
        "APART static void guard(unsigned a, unsigned b, unsigned c, unsigned d) {",
        "  sink = a; sink = b; sink = c; sink = d; }",
        "APART static unsigned masked(unsigned a, unsigned key) { sink = key; return a & 4095; }",
        *draft.work.lines,
    ]
    for number, name in enumerate(names):
        first, second, third = functions[3 * number : 3 * number + 3]
        ending = chance.choice(ENDINGS).format(second=second)
        parts = {"first": first, "third": third, "call": chance.choice(CALLS), "ending": ending}
        secure.append(ENTRY.format(name=name, number=number, **parts))
    calls = "".join(f'  show("{name}", x = probe(x, back, {name}));\n' for name in names * 2)
    opened = f"#define SECRET {SECRET}\n{SHOW}{OPEN}"
    opened += "".join(f"void {name}(void);\n" for name in names)
    opened += '__attribute__((section(".text.first"))) void _start(void) {\n'
    opened += f"  unsigned x = {seed};\n{calls}}}\n"
    clang = ["clang-22", "-w", *platform.flags, "-ffreestanding", chance.choice(["-Oz", "-Os"])]
    link = [*clang, "-fuse-ld=lld", "-nostdlib"]
    library = ["-Wl,--cmse-implib,--out-implib=entries.o", "-Wl,--gc-sections"]
    inputs = ["secure.o", "boot.o", libgcc(platform.gcc)]
    qemu = "qemu-system-arm -M mps2-an505 -display none -chardev stdio,id=out"
    qemu += " -semihosting-config enable=on,chardev=out -kernel $PWD/secure"
    return Case(
        name=f"seed {seed} ({platform.name})",
        family=platform.name,
        files={
            "secure.c": "\n".join(secure),
            "boot.c": SHOW + BOOT,
            "open.c": opened,
            "secure.ld": SECURE_SCRIPT,
            "open.ld": OPEN_SCRIPT,
        },
        before=[[*clang, "-mcmse", "-flto", "-ffunction-sections", "-c", "secure.c", "boot.c"]],
        link=[*link, "-flto", "-Tsecure.ld", *library, *inputs, "-o", "secure"],
        output="secure",
        after=[[*link, "-Topen.ld", "open.c", "entries.o", "-o", "open"]],
        run=[*qemu.split(), "-device", "loader,file=$PWD/open"],
        options=["--seed", str(seed), "--episodes", str(chance.choice([2, 2, 8]))],
    )


def trustzone_links(count: int = 40, first: int = 1) -> None:
    def try_seed(seed: int) -> Outcome:
        case = generate(seed)
        with tempfile.TemporaryDirectory() as scratch:
            outcome = trial(case, Path(scratch))
        if outcome.detail:
            print(f"  {case.name}: {outcome.verdict.value}: {outcome.detail}", flush=True)
        return outcome

    outcomes = on_each_core(try_seed, range(first, first + count))
    report_trials("secure images", outcomes, least_changed=count // 2, most_without_stock=0)
