"""Features of a generated link that lie in its code. Each prints what would go wrong."""

from link_draft import Draft, Unit
from link_platforms import AARCH64, RISCV


def ordinary_code(draft: Draft) -> None:
    draft.work.lines += [
        "APART void mix(struct state *s, int a, unsigned b) {",
        "  s->v[a & 7] = s->v[b & 7] * 33 + a + b;\n}",
        "APART unsigned many(struct state *s, unsigned a, int b, int c, unsigned d, int e, int f,",
        "                    unsigned g) {",
        "  return s->v[1] += a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g;\n}",
    ]
    names = [f"f{i}" for i in range(draft.chance.randrange(4, 8))]
    for name in names:
        draft.function(draft.work, name, draft.chance.choice(["static", "static", "HIDDEN", ""]))
    calls = "".join(f"  x = x * 3 + {name}(s, x, x >> 7);\n" for name in names)
    draft.header.append("unsigned work(struct state *s, unsigned x);")
    draft.work.lines += ["unsigned work(struct state *s, unsigned x) {", calls + "  return x;\n}"]
    draft.statements.append('for (int i = 0; i < 9; ++i) show("work", x = work(s, x + i));')


# Each float holds a small whole number, so no rounding depends on the order of the operations.
FLOAT_STEPS = (
    "{{ float f = {v} & 255, g = {w} & 63; mix(s, {n}, a); d += scale(f, s, g) + f * g; }}",
    "{{ double f = {v} & 4095; mix(s, 1, b); c += (unsigned)(widen(s, f, {n}) + f); }}",
)
# Small cores call helpers for these, and keep their constants among the code.
WIDE_STEPS = (
    "{v} += {w} / (s->v[{n}] % 251 + 1) + (int)(a >> 1) % (int)((b & 63) + 1);",
    "{{ unsigned long long t = (unsigned long long){v} * 0x9e3779b1u << ({w} & 15);"
    " c ^= t >> 29; d += t / (b | 1); }}",
    "{v} = ({v} ^ 0x12345678) * 0x01000193 + ({w} & 0x00ff00f0) + 0x7654321{n};",
    "switch ({v} % 11) {{ case 0: mix(s, 0, a); break; case 1: b += 0x10203; case 2: c ^= d; break;"
    " case 3: mix(s, 3, c); break; case 4: a -= 99999; break; case 6: d *= 7; break;"
    " case 7: mix(s, 2, d); case 8: b >>= 2; break; case 9: return a ^ d; }}",
)
VECTOR_STEPS = (
    "for (unsigned i = 0, n = 17 + ({v} & 31); i < n; ++i) samples[i] += samples[i + 64] * 3 + b;",
    "for (unsigned i = 0, n = 9 + ({w} & 63); i < n; ++i) c += samples[i] * samples[i + 8];",
)


def arithmetic(draft: Draft) -> None:
    if not draft.platform.has_arithmetic:
        return
    if draft.sometimes("floats", 0.6):
        draft.header += [
            "unsigned scale(float f, struct state *s, float g);",
            "double widen(struct state *s, double f, int n);",
        ]
        draft.any_unit().lines += [
            "APART unsigned scale(float f, struct state *s, float g) {",
            "  mix(s, 2, f); return f * 3 + g;\n}",
            "APART double widen(struct state *s, double f, int n) {",
            "  mix(s, n, f); return f * n + (s->v[1] & 15);\n}",
        ]
        draft.steps += FLOAT_STEPS
    if draft.sometimes("wide arithmetic", 0.7):
        draft.steps += WIDE_STEPS
    if draft.sometimes("vectors", 0.4):
        draft.header.append("extern unsigned char samples[128];")
        draft.any_unit().lines.append("unsigned char samples[128] = {3, 1, 4, [64] = 1, 5, 9};")
        draft.steps += VECTOR_STEPS


def atomics(draft: Draft) -> None:
    if not draft.platform.has_atomics or not draft.sometimes("atomics", 0.35):
        return
    kind = draft.chance.choice(["unsigned char", "unsigned short", "unsigned"])
    order = draft.chance.choice(["__ATOMIC_RELAXED", "__ATOMIC_ACQUIRE", "__ATOMIC_SEQ_CST"])
    operation = draft.chance.choice(["fetch_add", "fetch_nand", "fetch_or", "exchange_n"])
    draft.header.append(f"extern {kind} cells[8];")
    draft.any_unit().lines.append(f"{kind} cells[8];")
    draft.steps += [
        f"{{v}} += __atomic_{operation}(cells + {{n}}, {{w}}, {order});",
        f"{{{{ {kind} seen = cells[a & 1]; c += __atomic_compare_exchange_n(cells + (b & 1), &seen,"
        f" d, 0, {order}, {order}); d += seen; }}}}",
    ]


def thread_locals(draft: Draft) -> None:
    if draft.platform.bare or not draft.sometimes("thread-locals", 0.45):
        return
    model = draft.chance.choice(["global-dynamic", "initial-exec"])
    draft.header += [
        f'extern __thread unsigned mine __attribute__((tls_model("{model}")));',
        "int pthread_create(unsigned long *, const void *, void *(*)(void *), void *);",
        "int pthread_join(unsigned long, void **);",
    ]
    draft.any_unit().lines.append("__thread unsigned mine = 7;")
    draft.main.lines.append("""static __thread unsigned tallies[4];
static void *in_thread(void *none) {
  tallies[mine & 3] += mine;
  show("another thread's", mine += tallies[3] + tallies[0]);
  return none;
}""")
    draft.steps.append("mine = mine * 3 + {v}; {w} ^= mine;")
    draft.statements.append("""unsigned long thread;
  tallies[x & 3] = x;
  if (pthread_create(&thread, 0, in_thread, 0) == 0) pthread_join(thread, 0);
  show("this thread's", mine + tallies[3] + tallies[0]);""")


def reserved_register(draft: Draft) -> None:
    reserved = draft.platform.architecture.reserved
    if not reserved or not draft.sometimes("reserved register", 0.35):
        return
    flag, read, write = reserved
    draft.flags.append(flag)
    draft.header += [
        "static inline unsigned long ticks(void) {",
        f'  unsigned long value; __asm__ volatile("{read}" : "=r"(value)); return value;\n}}',
        "static inline void set_ticks(unsigned long value) {",
        f'  __asm__ volatile("{write}" : : "r"(value));\n}}',
        "void tick(void);",
    ]
    draft.any_bitcode().lines.append("APART void tick(void) { set_ticks(ticks() + 1); }")
    draft.steps += ["tick();", "set_ticks(ticks() + {n}); {v} += ticks();"]
    # The C library was built without the flag, and expects the register back.
    draft.opening.append("unsigned long borrowed = ticks(); set_ticks(0);")
    draft.closing.append('show("ticks", ticks()); set_ticks(borrowed);')


def hardening(draft: Draft) -> None:
    if not draft.sometimes("hardening", 0.4):
        return
    protector = draft.chance.choice(["-fstack-protector-strong", "-fstack-protector-all"])
    offered = [protector, "-fno-omit-frame-pointer", *draft.platform.hardening]
    draft.flags += draft.chance.sample(offered, 2)
    if not draft.platform.bare:
        draft.link_flags.append("-Wl,-z,relro,-z,now")
    elif protector in draft.flags:
        draft.flags.append("-mstack-protector-guard=global")
        draft.runtime.lines += [
            "unsigned long __stack_chk_guard = 0x5eed0a00;",
            "void __stack_chk_fail(void) { leave(65); }",
        ]


def shadow_call_stack(draft: Draft) -> None:
    """`spoil` stands for an overflow: it overwrites the stack's copy of a return address."""
    machine = draft.platform.architecture
    # On AArch64 it takes the register that is otherwise reserved.
    usable = machine is RISCV or (machine is AARCH64 and "reserved register" not in draft.features)
    if not (usable and draft.platform.bare and draft.sometimes("shadow call stack", 0.3)):
        return
    draft.flags += ["-fsanitize=shadow-call-stack", *["-ffixed-x18"] * (machine is AARCH64)]
    read = "mv %0, gp; mv %1, sp" if machine is RISCV else "mov %0, x18; mov %1, sp"
    draft.header.append("void spoil(void);")
    draft.runtime.lines.append(f"""static void astray(void) {{ leave(66); }}
__attribute__((no_stack_protector, no_sanitize("shadow-call-stack"))) void spoil(void) {{
  void **shadow, *volatile *stack;
  __asm__ volatile("{read}" : "=r"(shadow), "=r"(stack));
  for (int i = 0; i < 32; ++i)
    if (stack[i] == shadow[-1]) stack[i] = (void *)astray;
}}""")
    draft.steps.append("spoil();")


EXCEPTIONS = """\
struct Fault { unsigned code; Fault(unsigned c) : code(c) {} virtual ~Fault() {} };
struct Overrun : Fault { using Fault::Fault; ~Overrun() { show("overrun ends", code); } };
struct Lock { unsigned n; ~Lock() { show("unlock", n); } };
static Lock global{(show("global object", 1), 1u)};
static volatile unsigned fuse;
APART static void need(unsigned v, int low, int high, int code) {
  if (fuse-- != 0) return;
  if (v & 1) throw code + high - low;
  throw Overrun(v + code);
}
APART static void step(unsigned v) { if (fuse-- == 0) throw Fault(v); }"""
# Calls that throw lie before, within and between the ranges that have a clean-up.
THROWING = (
    "{ Lock k{a}; step(a); } need(fuse, 70001, 70000, 12345); Lock l{b}; step(b);",
    "need(fuse, 70001, 70000, 12345); Lock k{a}; need(fuse, 70001, 70000, 12345);",
    "try { step(a); } catch (Fault &f) { c += f.code; if (c & 2) throw; }"
    " need(fuse, 70001, 70000, 12345);",
)


def exceptions(draft: Draft) -> None:
    """The fuse makes each call that can throw do so in turn."""
    if draft.platform.bare or not draft.sometimes("exceptions", 0.4):
        return
    unit = Unit("throws", bitcode=True, suffix=".cc", lines=[EXCEPTIONS])
    draft.others.append(unit)
    names = [f"t{i}" for i in range(draft.chance.randrange(4, 7))]
    for name in names:
        extra = draft.chance.choice(THROWING)
        unit.lines.append(
            f"APART static unsigned {name}(state *s, unsigned a, unsigned b) {{\n"
            f"  unsigned c = s->v[7]; {extra}\n  return a + b + c;\n}}"
        )
    draft.flags.append("-fexceptions")
    draft.header += [
        "unsigned relay(struct state *s, unsigned x, unsigned (*to)(struct state *, unsigned));",
        "unsigned catches(struct state *s, unsigned x);",
    ]
    draft.any_unit().lines.append("""\
static void relayed(unsigned *x) { show("clean-up in C", *x); }
unsigned relay(struct state *s, unsigned x, unsigned (*to)(struct state *, unsigned)) {
  unsigned held __attribute__((cleanup(relayed))) = x;
  return to(s, x) + 1;
}""")
    calls = " ".join(f"x += {name}(s, x, x >> 3);" for name in names)
    unit.lines.append(f"""static unsigned attempt(state *s, unsigned x) {{ {calls} return x; }}
unsigned catches(state *s, unsigned x) {{
  for (unsigned i = 0; i <= {3 * len(names)}; ++i) {{
    fuse = i;
    try {{ x = relay(s, x, attempt); }}
    catch (int code) {{ show("caught a number", x += code); }}
    catch (const Fault &fault) {{ show("caught a fault", x ^= fault.code); }}
  }}
  return x;
}}""")
    draft.statements.append('show("catches", x = catches(s, x));')
