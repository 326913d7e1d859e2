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
    """A bare one has no C library. `gcc` is the command whose libgcc it links."""

    name: str
    architecture: Architecture
    flags: tuple[str, ...]
    emulator: tuple[str, ...]
    hardening: tuple[str, ...] = ()
    bare: bool = False
    gcc: tuple[str, ...] = ()
    has_atomics: bool = True
    has_gnu_ld: bool = False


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
