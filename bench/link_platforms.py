"""The machines that generated links and GCC's tests are built for, and how to run them here."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Architecture:
    """The texts are assembly, or C that holds some.

    `start` is the body of `_start`, and calls `boot`. `system_call` is the body of a function of
    `number, a, b, c`, and `exit` and `write` are Linux's numbers. `reserved` is a flag that
    reserves a register, with the instructions that read and write it.
    """

    name: str
    start: str
    system_call: str
    exit: int
    write: int
    reserved: tuple[str, str, str] | None = None


THUMB = Architecture(
    "Thumb",
    start="bl boot",
    system_call="""register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  __asm__ volatile("mov r12, r7; mov r7, %3; svc 0; mov r7, r12"
                   : "+r"(r0) : "r"(r1), "r"(r2), "r"(number) : "r12", "memory");""",
    exit=1,
    write=4,
    reserved=("-ffixed-r9", "mov %0, r9", "mov r9, %0"),
)
# On a board, the program finds its own stack, turns the FPU on, and prints by semihosting.
THUMB_BOARD = replace(
    THUMB,
    start="mov r0, #0x61000000; mov sp, r0; movw r0, #0xed88; movt r0, #0xe000; mov r1, #0xf00000;"
    " str r1, [r0]; isb; bl boot",
    system_call="""long ending[] = {0x20026, a};
  for (long i = 0; i < (number == EXIT ? 1 : c); ++i) {
    register long r0 __asm__("r0") = number;
    register long r1 __asm__("r1") = number == EXIT ? (long)ending : b + i;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  }""",
    exit=0x20,
    write=3,
)
RISCV = Architecture(
    "RISC-V",
    # gp points to the shadow call stack, where there is one. lld does not relax against it.
    start="lla gp, shadow_stack; call boot",
    system_call="""register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");""",
    exit=93,
    write=64,
    reserved=("-ffixed-x18", "mv %0, s2", "mv s2, %0"),
)
# It has no a7 and no s2. QEMU takes the number of a system call from t0.
RISCV_E = replace(
    RISCV,
    system_call=RISCV.system_call.replace("a7", "t0"),
    reserved=("-ffixed-x9", "mv %0, s1", "mv s1, %0"),
)
AARCH64 = Architecture(
    "AArch64",
    # x18 points to the shadow call stack, where there is one.
    start="adrp x18, shadow_stack; add x18, x18, :lo12:shadow_stack; bl boot",
    system_call="""register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register long x8 __asm__("x8") = number;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");""",
    exit=93,
    write=64,
    reserved=("-ffixed-x18", "mov %0, x18", "mov x18, %0"),
)
X86 = Architecture(
    "x86-64",
    start="call boot",
    system_call="""__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c)
                   : "rcx", "r11", "memory");""",
    exit=60,
    write=1,
)


@dataclass(frozen=True)
class Platform:
    """A bare one has no C library. `gcc` is the command whose libgcc it links.

    With `has_arithmetic`, its programs also use floats, wide integers, long switches and vectors.
    """

    name: str
    architecture: Architecture
    flags: tuple[str, ...]
    emulator: tuple[str, ...]
    hardening: tuple[str, ...] = ()
    bare: bool = False
    gcc: tuple[str, ...] = ()
    has_atomics: bool = True
    has_gnu_ld: bool = False
    has_arithmetic: bool = False
    # Where a board's memory begins. Its emulator takes the program as a device.
    origin: int = 0


X86_LINUX = Platform(
    "x86-linux",
    X86,
    flags=(),
    emulator=(),
    hardening=(
        "-fcf-protection=full",
        "-fstack-clash-protection",
        "-fzero-call-used-regs=used-gpr",
        "-mretpoline",
    ),
    has_gnu_ld=True,
)
THUMB_LINUX = Platform(
    "thumb-linux",
    THUMB,
    flags=("--target=arm-linux-gnueabihf", "-mthumb"),
    emulator=("qemu-arm", "-L", "/usr/arm-linux-gnueabihf"),
    hardening=("-mharden-sls=retbr",),
)
RV64_LINUX = Platform(
    "rv64-linux",
    RISCV,
    flags=("--target=riscv64-linux-gnu",),
    emulator=("qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"),
    hardening=("-fstack-clash-protection",),
)
LINUX = (X86_LINUX, THUMB_LINUX, RV64_LINUX)


def cortex(core: str, triple: str, *hardening: str) -> Platform:
    return Platform(
        core,
        THUMB,
        flags=(f"--target={triple}-none-eabi", f"-mcpu=cortex-{core}"),
        emulator=("qemu-arm",),
        hardening=hardening,
        bare=True,
        gcc=("arm-none-eabi-gcc", "-mthumb", f"-mcpu=cortex-{core}"),
    )


def bare_riscv(bits: int, abi: str) -> Platform:
    machine = (f"-march=rv{bits}imac", f"-mabi={abi}")
    return Platform(
        f"rv{bits}",
        RISCV,
        flags=(f"--target=riscv{bits}-unknown-elf", *machine),
        emulator=(f"qemu-riscv{bits}",),
        bare=True,
        gcc=("riscv64-unknown-elf-gcc", *machine),
    )


M0 = replace(cortex("m0", "thumbv6m"), has_atomics=False)
M4 = cortex("m4", "thumbv7em", "-mexecute-only")
RV32 = bare_riscv(32, "ilp32")
RV64 = bare_riscv(64, "lp64")
X86_BARE = replace(X86_LINUX, name="x86", bare=True, has_gnu_ld=False)

# QEMU's `max` enforces BTI and pointer authentication.
AARCH64_LINUX = Platform(
    "aarch64-linux",
    AARCH64,
    flags=("--target=aarch64-linux-gnu",),
    emulator=("qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"),
    hardening=(
        "-mbranch-protection=standard",
        "-mbranch-protection=bti",
        # With +leaf, the stock link of a program that throws can crash.
        "-mbranch-protection=pac-ret+b-key",
        "-mharden-sls=all",
        "-fstack-clash-protection",
    ),
    has_arithmetic=True,
)
AARCH64_BARE = replace(
    AARCH64_LINUX, name="aarch64", flags=("--target=aarch64-none-elf",), bare=True
)


def exact_cortex(core: str, triple: str, model: str, *floats: str) -> Platform:
    """It runs on QEMU's `model`. Debian's qemu-arm starts no Cortex-M, so that is another core."""
    usual = cortex(core, triple, "-mexecute-only")
    return replace(
        usual,
        name=core + "-hard" * ("-mfloat-abi=hard" in floats),
        flags=(*usual.flags, *(floats or ["-mfloat-abi=soft"])),
        emulator=("qemu-arm", "-cpu", model),
        gcc=(*usual.gcc, *floats),
        has_atomics=triple != "thumbv6m",
        has_arithmetic=True,
    )


def exact_riscv(machine: str, abi: str) -> Platform:
    bits = machine[2:4]
    flags = (f"-march={machine}", f"-mabi={abi}")
    return Platform(
        machine,
        RISCV_E if abi == "ilp32e" else RISCV,
        flags=(f"--target=riscv{bits}-unknown-elf", *flags),
        emulator=(f"qemu-riscv{bits}",),
        bare=True,
        gcc=("riscv64-unknown-elf-gcc", *flags),
        has_atomics="a" in machine,
        has_arithmetic=True,
    )


HARD = "-mfloat-abi=hard"
# Only a whole board has its loop and vector instructions.
M55 = replace(
    exact_cortex("m55", "thumbv8.1m.main", "", HARD),
    architecture=THUMB_BOARD,
    emulator=(
        *("qemu-system-arm", "-M", "mps3-an547", "-display", "none", "-chardev", "stdio,id=out"),
        *("-semihosting-config", "enable=on,chardev=out", "-device"),
    ),
    origin=0x60000000,
)
# ARM1176 lacks Thumb-2 as they do, so a wide instruction ends the run. It also lacks the `mrs` with
# which execute-only code saves the flags.
THUMB_1 = (
    replace(exact_cortex("m0", "thumbv6m", "arm1176"), hardening=()),
    exact_cortex("m0plus", "thumbv6m", "max"),
    exact_cortex("m23", "thumbv8m.base", "max"),
)
OTHER_CHIPS = (
    exact_cortex("m4", "thumbv7em", "max", HARD, "-mfpu=fpv4-sp-d16"),
    exact_cortex("m7", "thumbv7em", "max", HARD, "-mfpu=fpv5-d16"),
    exact_cortex("m33", "thumbv8m.main", "max", HARD, "-mfpu=fpv5-sp-d16"),
    M55,
    exact_riscv("rv32ec", "ilp32e"),
    exact_riscv("rv32imafc", "ilp32f"),
    exact_riscv("rv64imafdc", "lp64d"),
)
