"""Constant tables that shrink, and the touches to frames and joins, in links that then run."""

import random
import re

import pytest

from daemons import run
from programs import optswarm, size_of
from test_machine_code import firmware, relink, searched

TYPES = ("signed char", "unsigned short", "int", "unsigned", "long long")
RANGES = ((0, 255), (-128, 127), (-129, 127), (0, 256), (-1, 65535), (-32768, 32767), (0, 1 << 30))
ROWS = 32


def sizes_in(file):
    rows = re.findall(r"(?m)^\w+ (\w+) \w (\w+)(?:\.0)?$", run("llvm-nm-22", "-S", file).stdout)
    return {name: int(size, 16) for size, name in rows}


def numbers(chance, low, high):
    """With both ends of the range."""
    values = [low, high, *(chance.randint(low, high) for _ in range(ROWS - 2))]
    chance.shuffle(values)
    return values


def tables(seed, count=12):
    """Of structures, some of whose fields are read, from the row or from one beside it."""
    chance = random.Random(seed)
    text, terms = "", []
    for table in range(count):
        fields = [f"f{i}" for i in range(chance.randint(1, 4))]
        columns = [numbers(chance, *chance.choice(RANGES)) for _ in fields]
        members = "".join(f"{chance.choice(TYPES)} {field};" for field in fields)
        rows = ",".join(f"{{{','.join(map(str, row))}}}" for row in zip(*columns, strict=True))
        shape = chance.choice((f"[{ROWS}]", f"[4][{ROWS // 4}]"))
        if "[4]" in shape:
            rows = rows.replace("{", "").replace("}", "")
        text += f"static const struct {{ {members} }} t{table}{shape} = {{{rows}}};\n"
        near = ["[(x & 1) + 2][x >> 2 & 3]", "[x & 3][x >> 2 & 7]"]
        places = near if "[4]" in shape else ["[x & 31]", "[(x | 1) % 32 - 1]"]
        for field in chance.sample(fields, chance.randint(1, len(fields))):
            terms.append(f"t{table}{chance.choice(places)}.{field}")
    sums = "".join(f"sum = sum * 3 + {term}; sum ^= sum >> 32;" for term in terms)
    return f"""{text}
OWN unsigned more(struct state *s, unsigned y) {{ unsigned long long sum = 0;
  for (unsigned x = y; x != y + {ROWS}; ++x) {{ {sums} }}
  return sum ^ sum >> 16 ^ sum >> 8 ^ sum >> 4; }}
"""


def same_after_quick(qemu, link):
    run(*link)
    expected, before = run(qemu, "app").stdout, sizes_in("app")
    assert optswarm("cc", "--quick", "--strict", *link).stderr == ""
    assert run(qemu, "app").stdout == expected
    return before, sizes_in("app")


@pytest.mark.parametrize(
    ("qemu", "seed"), [("qemu-arm", 1), ("qemu-riscv32", 2), ("qemu-x86_64", 3)]
)
def test_tables_shrink_and_give_the_same_values(qemu, seed):
    before, after = same_after_quick(qemu, firmware(qemu, 0, "-g", extra=tables(seed)))
    assert sum(after[f"t{i}"] < before[f"t{i}"] for i in range(12)) >= 6


ENDING = ",".join(str(i * 7 % 100) for i in range(ROWS - 1)) + "}"
SEEN_OTHERWISE = f"""
static const int plain[] = {{0, {ENDING}, passed[] = {{1, {ENDING}, as_bytes[] = {{2, {ENDING};
static const volatile int patched[] = {{3, {ENDING};
static const int placed[] __attribute__((section(".rodata.own"))) = {{4, {ENDING};
static const int used[] __attribute__((used)) = {{5, {ENDING};
static const int aligned[] __attribute__((aligned(64))) = {{6, {ENDING};
const int spelled[] = {{7, {ENDING};
OWN int fourth(void) {{ int r;
  __asm__("movw %0, :lower16:spelled; movt %0, :upper16:spelled; ldr %0, [%0, #12]" : "=r"(r));
  return r; }}
static const struct {{ int code; const char *text; }} named[] = {{
  {{1, "never read"}}, {{5, "nor this"}}, {{9, "nor that"}}, {{2, "nor the last"}}}};
static const int *volatile escaped;
OWN unsigned more(struct state *s, unsigned x) {{
  escaped = passed;
  return plain[x & 31] + escaped[x & 31] + passed[x >> 1 & 31] + ((const char *)as_bytes)[x & 127] +
    as_bytes[x & 31] + patched[x & 31] + placed[x & 31] + used[x & 31] + named[x & 3].code +
    aligned[x & 31] + spelled[x & 31] + fourth(); }}
"""


def test_a_table_stays_if_anything_but_a_plain_load_can_see_it():
    before, after = same_after_quick("qemu-arm", firmware("qemu-arm", 0, extra=SEEN_OTHERWISE))
    assert (after["plain"], after["named"]) == (ROWS, 4)
    for name in ("passed", "as_bytes", "patched", "placed", "used", "aligned", "spelled"):
        assert after[name] == before[name], name
    # GDB would find it by that name, and show it with its old type.
    assert "plain" not in run("llvm-nm-22", "app").stdout.split()
    assert "never read" not in run("llvm-strings-22", "app").stdout


TOUCHED = """
OWN void fill(void *p, unsigned n, unsigned x) { while (n--) ((volatile char *)p)[n] = x += 77; }
OWN unsigned word(unsigned x) { unsigned char b[8]; fill(b, 8, x);
  return (b[0] | b[1] << 8 | b[2] << 16 | (unsigned)b[3] << 24) * (b[4] | b[5] << 8); }
OWN unsigned near(unsigned x) { unsigned a, b, c; char large[3000]; unsigned d, e;
  fill(&a, 4, x); fill(&b, 4, a); fill(large, 3000, b); fill(&c, 4, b); fill(&d, 4, c);
  fill(&e, 4, d); return a * b + c * d + e + large[x % 2048]; }
OWN int fails(struct state *s, unsigned x) {
  if (get(s, x) % 8 == 1) return -1000; if (get(s, x + 1) % 8 == 2) return -1000;
  unsigned a = get(s, 2), b = get(s, 3); if (a % 4 == 3) return -1000;
  if (get(s, a) % 8 == b) return -1000; return a + b; }
OWN unsigned more(struct state *s, unsigned x) { return word(x) + near(x) + fails(s, x); }
"""


def test_the_touches_save_bytes_and_pass_the_behaviour_check():
    link = firmware("qemu-riscv32", 0, extra=TOUCHED)
    run(*link)
    program = searched(link)
    assert run("qemu-riscv32", program["linked"]).stdout == run("qemu-riscv32", "app").stdout
    assert program["best"] < size_of("app")
    assert "bitcast i32 -1000" in run("llvm-dis-22", program["bitcode"], "-o", "-").stdout

    for touch in ("optswarm-order-frame", "optswarm-align-frame"):

        def without(recipe, touch=touch):
            for function in recipe["functions"]:
                function["attributes"] = [one for one in function["attributes"] if one != touch]

        assert relink(link, program, without) > program["best"], touch
