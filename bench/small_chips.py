"""Gains in the linked file on Cortex-M0 and AArch64, with each result run under QEMU."""

import re
from dataclasses import replace

import corpus
from daemons import OPTSWARM, run
from harness import geomean, object_size, on_each_core, report
from linked import Linked, least_gain, measure
from linked_programs import Platform, applications, board

TARGETS = {"m0": 1.16, "aarch64": 1.15, "m23": None, "aarch64-bare": None}


def platform(target: str) -> Platform:
    if target in ("m0", "m23"):
        triple = {"m0": "thumbv6m", "m23": "thumbv8m.base"}[target]
        cpu = f"-mcpu=cortex-{target}"
        # QEMU's only Cortex-M0 has 16 KiB of RAM, so larger cores run the same instructions.
        flash, ram, machine = {"m0": (0, 0x20000000, 385), "m23": (1 << 28, 0x38000000, 505)}[
            target
        ]
        return board(
            ("arm-none-eabi-gcc", cpu, "-mthumb"),
            (f"--target={triple}-none-eabi", cpu),
            flash,
            ram,
            f"qemu-system-arm -M mps2-an{machine}",
        )
    if target == "aarch64":
        qemu = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
        return Platform(("--target=aarch64-linux-gnu",), ("-lm",), qemu, ("aarch64-linux-gnu-gcc",))
    bare = board(
        ("aarch64-linux-gnu-gcc",),
        ("--target=aarch64-none-elf", "-fno-unwind-tables"),
        0x40000000,
        0x40400000,
        "qemu-system-aarch64 -M virt -cpu cortex-a53 -nic none",
    )
    # Debian's only GCC for it is made for Linux.
    return replace(bare, link=(*bare.link, "-Wl,--defsym=__arm64_tls_tcb_offset=16"), gcc=())


def programs(target: str) -> list[Linked]:
    """The programs in C: the others need a C++ library, and Linked builds them for the host."""
    chosen = platform(target)
    return on_each_core(
        lambda one: Linked(one, target, chosen), [one for one in applications() if not one.suffix]
    )


def small_chips(seconds: int = 120, *places: int) -> None:
    """`places` choose among the targets."""
    for target in [list(TARGETS)[place] for place in places or (0, 1)]:
        figures = on_each_core(lambda one: measure(one, seconds), programs(target))
        gain = geomean(one["own"] for one in figures)
        report(
            f"{target} in {seconds} s",
            gain,
            "x",
            least=least_gain(target, seconds, TARGETS[target]),
        )
        report("  the whole file", geomean(one["whole"] for one in figures), "x")
        for what, key in (
            ("programs whose output differs", "differs"),
            ("the same with choices at random", "shuffled"),
            ("programs that GCC makes smaller", "beaten"),
        ):
            report(f"  {what}", sum(one[key] for one in figures), "", most=0)
        proved = sum(one["proved"] for one in figures) / sum(one["compiled"] for one in figures)
        report("  bytes that we compiled, proved", 100 * proved, "%", least=99.5)


def small_chips_quick(*places: int) -> None:
    """`cc --quick`, against the plain link."""

    def gain(program: Linked) -> float:
        native = program.native_bytes()
        before, expected = object_size(program.stock), program.output(program.stock)
        run(OPTSWARM, "cc", "--quick", "--strict", *program.command)
        if program.output(program.stock) != expected:
            raise SystemExit(f"{program.home.name} goes wrong")
        return (before - native) / (object_size(program.stock) - native)

    for target in [list(TARGETS)[place] for place in places] or TARGETS:
        report(f"{target} with --quick", geomean(on_each_core(gain, programs(target))), "x")


def function_sizes(program: corpus.Program, name: str, *compiler: str) -> dict[str, int]:
    output = corpus.HOME / f"{program.name}-{name}.o"
    apart = ("-w", "-fno-inline", "-ffunction-sections", "-mcpu=cortex-m0", *corpus.NEWLIB)
    run(*compiler, *apart, *program.flags, "-c", program.source, "-o", output)
    rows = re.findall(r"(?m)^\w+ (\w+) [tT] ([^.\n]+)", run("llvm-nm-22", "-S", output).stdout)
    return {f"{program.name}: {symbol}": int(size, 16) for size, symbol in rows}


def where_gcc_is_smaller(count: int = 20) -> None:
    """On Cortex-M0, stock clang against GCC, without inlining, on the training programs."""
    ours: dict[str, int] = {}
    gccs: dict[str, int] = {}
    clang = ("clang-22", "--target=thumbv6m-none-eabi", "-Oz", "-mno-outline", "-fshort-enums")
    for program in corpus.code_generator_training():
        ours |= function_sizes(program, "clang", *clang)
        gccs |= function_sizes(program, "gcc", "arm-none-eabi-gcc", "-mthumb", "-Os")
    both = sorted(ours.keys() & gccs.keys(), key=lambda name: (gccs[name] - ours[name], name))
    for name in both[:count]:
        print(f"{name}: {ours[name]} bytes, and {gccs[name]} with GCC")
    smaller = sum(gccs[name] < ours[name] for name in both)
    report(f"of {len(both)} functions, those that GCC makes smaller", smaller, "")
