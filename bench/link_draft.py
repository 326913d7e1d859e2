"""A generated link while features are added to it: its units, flags and script rules."""

import random
from dataclasses import dataclass, field

from link_platforms import Platform

HEADER = """\
#define APART __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))
#define WEAK __attribute__((weak))
struct state { unsigned v[8], *top; };
void show(const char *label, unsigned value);
unsigned inside(const void *place, const void *start, const void *end);
unsigned called_from(const void *start, const void *end);
void mix(struct state *s, int a, unsigned b);
unsigned many(struct state *s, unsigned a, int b, int c, unsigned d, int e, int f, unsigned g);
"""
# In a step, `s` is the state, {v} and {w} are among the variables a to d, and {n} is below 8.
STEPS = (
    "mix(s, {n}, {v});",
    "mix(s, 3, 70000);",
    "s->v[2] = s->v[2] * 77 + (s->v[5] >> 3) + *s->top;",
    "{v} = {w} > s->v[{n}] ? {v} * 5 + {w} : {v} ^ s->v[3];",
    "if ({v} % 8 == {n}) return {w} + s->v[0];",
    "for (unsigned i = 0; i < ({w} & 3); ++i) {v} += s->v[i] * 9;",
    "switch ({v} & 7) {{ case 0: a += b; case 1: b ^= c; break; case 2: c *= 3; break;"
    " case 3: d -= a; break; case 5: a >>= 1; }}",
    "{{ volatile unsigned t[3]; t[0] = a; t[1] = b; t[2] = c; s->v[4] += t[{v} % 3] * 31; }}",
    "{v} += many(s, a, 1, 2, b, {n}, 6, d);",
)


@dataclass
class Unit:
    """One source file."""

    name: str
    bitcode: bool
    suffix: str = ".c"
    lines: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.name + self.suffix

    @property
    def object(self) -> str:
        return self.name + ".o"


@dataclass
class Draft:
    """`lto` is full, thin or fat. With `shared`, the link makes a library that a host loads.

    Each unit includes `header`. The program runs `opening`, `statements` and `closing`, which may
    use the state `s` and the running value `x`.
    """

    chance: random.Random
    platform: Platform
    lto: str
    gnu_ld: bool
    shared: bool
    features: set[str] = field(default_factory=set)
    main: Unit = field(default_factory=lambda: Unit("main", bitcode=True))
    work: Unit = field(default_factory=lambda: Unit("work", bitcode=True))
    runtime: Unit = field(default_factory=lambda: Unit("runtime", bitcode=False))
    # Further objects on the command line, and those that are linked only on demand.
    others: list[Unit] = field(default_factory=list)
    members: list[Unit] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    # Steps that features want run amid the ordinary code.
    steps: list[str] = field(default_factory=list)
    opening: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)
    host: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    link_flags: list[str] = field(default_factory=list)
    # The words that name `members` to the linker, and those that name shared libraries.
    archives: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    # They run once the units are compiled.
    commands: list[list[str]] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    # Output sections of the linker script.
    placed_code: list[str] = field(default_factory=list)
    placed_data: list[str] = field(default_factory=list)

    def sometimes(self, feature: str, share: float) -> bool:
        """Draws whether the link has this feature, and notes it if so."""
        drawn = self.chance.random() < share
        if drawn:
            self.features.add(feature)
        return drawn

    def one_of(self, *features: str) -> str:
        feature = self.chance.choice(features)
        self.features.add(feature)
        return feature

    def objects(self) -> list[Unit]:
        return [self.main, self.work, self.runtime, *self.others]

    def any_bitcode(self) -> Unit:
        return self.chance.choice([self.main, self.work])

    def any_unit(self) -> Unit:
        return self.chance.choice([self.main, self.work, self.runtime])

    def body(self, extra: str = "") -> str:
        """For a function of `s`, `a` and `b`. Bodies are much alike, so that sharing code pays."""
        chance = self.chance
        steps = chance.choices(STEPS, k=chance.randrange(2, 5))
        steps += chance.sample(self.steps, min(len(self.steps), 2))
        chance.shuffle(steps)
        filled = (
            step.format(n=chance.randrange(8), v=chance.choice("abcd"), w=chance.choice("abcd"))
            for step in steps
        )
        lines = ["unsigned c = s->v[7], d = a * b;", extra, *filled, "return a + b + c + d;"]
        return "{\n" + "".join(f"  {line}\n" for line in lines if line) + "}"

    def function(self, unit: Unit, name: str, prefix: str = "", extra: str = "") -> None:
        """Defines one. Unless it is static, every unit may call it."""
        signature = f"unsigned {name}(struct state *s, unsigned a, unsigned b)"
        if "static" not in prefix:
            self.header.append(f"{signature};")
        unit.lines.append(f"{prefix} APART {signature} {self.body(extra)}".lstrip())

    def call(self, name: str) -> None:
        self.statements.append(f'show("{name}", x += {name}(s, x, x >> 7));')
