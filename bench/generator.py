"""C programs of kinds that Csmith does not write: function pointers, near-identical functions,
narrow indexes that wrap, recursion and attributes. They have no undefined behaviour."""

import random

HEAD = """\
#include <stdint.h>
#include <stdio.h>
typedef uint32_t (*step)(uint32_t, uint32_t);
static uint32_t state = 1, table[1024];
static step last;
__attribute__((noinline)) static void note(step who, uint32_t value) {
  state = state * 33 + value + (who == last);
  last = who;
}
"""
ATTRIBUTES = (
    *("", "", "", "static ", "static ", "__attribute__((noinline)) ", "__attribute__((weak)) "),
    *("__attribute__((cold)) ", '__attribute__((noinline, section(".text.own"))) '),
    *("__attribute__((aligned(32))) ", '__attribute__((target("sse4.2"))) '),
)


def expression(chance: random.Random, depth: int = 2) -> str:
    if depth == 0:
        return chance.choice(["a", "b", "state", f"{chance.randrange(300)}u"])
    x, y = (expression(chance, depth - 1) for _ in range(2))
    return chance.choice(
        [
            f"({x} {chance.choice('+-*^&|')} {y})",
            f"({x} < {y} ? a : b + 1)",
            f"({x} >> ({y} & 15))",
            f"({x} / ({y} | 1))",
            f"(table + 512)[(int8_t)({x} + {chance.randrange(256)})]",
            f"table[(uint8_t)({x} * 3 + {chance.randrange(256)})]",
        ]
    )


def statement(chance: random.Random, earlier: int) -> str:
    value, other = expression(chance), expression(chance, 1)
    callee = f"f{chance.randrange(earlier)}" if earlier else "SELF"
    return chance.choice(
        [
            f"a = {value};",
            f"if ({other} & 4) b += {value}; else note(0, a);",
            f"for (uint8_t i = a, n = b % 7; n-- > 0; i += 77) table[i] += {value};",
            "{ int8_t i = a, j = i + 85, k = i + 170; const uint32_t *c = table + 512;"
            " note(0, c[i] + 3 * c[j] + 5 * c[k]); }",
            f"switch (b % 5) {{ case 0: a = {value}; case 1: b ^= 9; break;"
            f" case 3: return {other}; }}",
            f"note(SELF, {other});",
            f"note({callee}, b);",
            f"if (depth < 3) {{ ++depth; a ^= {callee}(b, {other}); --depth; }}",
            f"if (depth < 3) {{ ++depth; b = (a & 1 ? SELF : {callee})({other}, a); --depth; }}",
            f"{{ char t[{chance.choice([16, 600])}];"
            ' a += snprintf(t, sizeof t, "%x", b); a += t[0]; }',
        ]
    )


def program(seed: int) -> str:
    chance = random.Random(seed)
    bodies: list[list[str]] = []
    text = HEAD + "static int depth;\n"
    for number in range(chance.randint(4, 7)):
        body = [statement(chance, number) for _ in range(chance.randint(2, 5))]
        if bodies and chance.random() < 0.5:
            twin = list(chance.choice(bodies))
            if chance.random() < 0.5:
                twin[chance.randrange(len(twin))] = body[0]
            body = twin
        bodies.append(body)
        lines = "\n  ".join([*body, "return a ^ b;"]).replace("SELF", f"f{number}")
        text += f"{chance.choice(ATTRIBUTES)}uint32_t f{number}(uint32_t a, uint32_t b) {{\n"
        text += f"  {lines}\n}}\n"
    steps = ", ".join(f"f{number}" for number in range(len(bodies)))
    return f"""{text}int main(void) {{
  static const volatile step steps[] = {{{steps}}};
  for (uint32_t i = 0; i < 1024; ++i) table[i] = i * 2654435761u;
  for (uint32_t i = 0; i < 400; ++i) {{
    const uint32_t result = steps[i % {len(bodies)}](i * 37, state >> 3);
    printf("%x %x\\n", result, state);
  }}
}}
"""
