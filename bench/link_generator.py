"""Whole links from a seed. The programs have no undefined behaviour and print no addresses.

What they print does depend on the linker's decisions, so it is compared with the stock link's.
"""

import functools
import random
import subprocess

import link_code
import link_platforms
import link_scripts
import link_symbols
from link_draft import HEADER, Draft
from link_runtime import runtime
from link_trial import Case

# The architectures take turns by seed. Linux is likelier than bare, having more features.
PLATFORMS = (
    (*[link_platforms.X86_LINUX] * 5, link_platforms.X86_BARE),
    (*[link_platforms.THUMB_LINUX] * 3, *[link_platforms.M4] * 2, link_platforms.M0),
    (*[link_platforms.RV64_LINUX] * 3, *[link_platforms.RV32] * 2, link_platforms.RV64),
)
# Further series of seeds. In each, the platforms take turns.
SERIES = {
    "m0": (link_platforms.THUMB_1[0], *link_platforms.THUMB_1),
    "aarch64": (link_platforms.AARCH64_LINUX, link_platforms.AARCH64_BARE),
    "chips": link_platforms.OTHER_CHIPS,
}
# Those that add steps come before those that write functions, and those that add units before
# those that add something to each unit.
FEATURES = (
    link_code.arithmetic,
    link_code.atomics,
    link_code.thread_locals,
    link_code.reserved_register,
    link_code.hardening,
    link_code.shadow_call_stack,
    link_scripts.placed_variable,
    link_code.ordinary_code,
    link_code.exceptions,
    link_scripts.placed_function,
    link_scripts.placed_unit,
    link_scripts.placed_strings,
    link_scripts.start_up_first,
    link_symbols.archives,
    link_symbols.weak_symbols,
    link_symbols.constructors,
    link_symbols.tables,
    link_symbols.wrap,
    link_symbols.dependency,
    link_symbols.exports,
    link_symbols.pruning,
)
LTO_FLAGS = {"full": ["-flto"], "thin": ["-flto=thin"], "fat": ["-flto", "-ffat-lto-objects"]}


def draft_of(seed: int, series: str = "") -> Draft:
    chance = random.Random(seed)
    if series:
        platform = SERIES[series][seed % len(SERIES[series])]
    else:
        platform = chance.choice(PLATFORMS[seed % len(PLATFORMS)])
    draft = Draft(
        chance,
        platform,
        lto=chance.choice(["full", "full", "full", "thin", "thin", "fat"]),
        gnu_ld=platform.has_gnu_ld and chance.random() < 0.25,
        shared=not platform.bare and chance.random() < 0.25,
    )
    draft.features |= {
        platform.architecture.name,
        "bare" if platform.bare else "Linux",
        f"{draft.lto} LTO",
        "GNU ld" if draft.gnu_ld else "lld",
        "library" if draft.shared else "program",
    }
    draft.flags.append(chance.choice(["-Oz", "-Oz", "-Os", "-O2"]))
    if draft.sometimes("sections", 0.6):
        draft.flags += ["-ffunction-sections", "-fdata-sections"]
    if draft.sometimes("debug information", 0.15):
        draft.flags.append("-g")
    if platform.bare:
        draft.flags += ["-ffreestanding", "-fno-pic"]
        draft.link_flags += ["-nostdlib", "-static"]
    elif draft.shared:
        draft.flags.append("-fPIC")
        draft.link_flags += ["-shared", "-Wl,-soname,libapp.so"]
    elif draft.sometimes("fixed address", 0.25):
        draft.flags.append("-fno-pic")
        draft.link_flags.append("-no-pie")
    draft.runtime.lines += runtime(platform)
    for feature in FEATURES:
        feature(draft)
    return draft


def sources(draft: Draft, status: int) -> dict[str, str]:
    statements = "\n  ".join(draft.opening + draft.statements + draft.closing)
    entry = f"""static struct state all, *volatile unknown = &all;
int {"run" if draft.shared else "main"}(void) {{
  struct state *s = unknown;
  unsigned x = s->v[0] + {draft.chance.randrange(1 << 16)};
  s->top = s->v + x % 8;
  {statements}
  for (int i = 0; i < 8; ++i) show("state", s->v[i]);
  return {status};
}}"""
    draft.main.lines.append(entry)
    files = {"app.h": HEADER + "\n".join(draft.header) + "\n", **draft.files}
    for unit in draft.objects() + draft.members:
        include = '#include "app.h"'
        head = include if unit.suffix == ".c" else f'extern "C" {{\n{include}\n}}'
        files[unit.source] = "\n".join([head, *unit.lines, ""])
    if draft.shared:
        host = [*draft.host, "int run(void);", "int main(void) { return run(); }", ""]
        files["host.c"] = "\n".join(host)
    return files


@functools.cache
def libgcc(gcc: tuple[str, ...]) -> str:
    return subprocess.check_output([*gcc, "-print-libgcc-file-name"], text=True).strip()


def inputs(draft: Draft) -> list[str]:
    """In any order that links: GNU ld looks only once at an archive."""
    groups = [[unit.object] for unit in draft.objects()]
    draft.chance.shuffle(groups)
    early = not draft.gnu_ld and "start-up code first" not in draft.features
    place = draft.chance.choice([0, 1, len(groups)]) if early else len(groups)
    groups.insert(place, draft.archives)
    helpers = [libgcc(draft.platform.gcc)] if draft.platform.gcc else []
    return [word for group in groups for word in group] + draft.libraries + helpers


def generate(seed: int, series: str = "") -> Case:
    draft = draft_of(seed, series)
    platform, chance = draft.platform, draft.chance
    status = chance.randrange(3)
    files = sources(draft, status)
    flags, lto = ["-w", *platform.flags, *draft.flags], LTO_FLAGS[draft.lto]
    compiles = [
        ["clang-22", *flags, *(lto if unit.bitcode else []), "-c", unit.source]
        for unit in draft.objects() + draft.members
    ]

    driver = "clang++-22" if "exceptions" in draft.features else "clang-22"
    # The driver would look for a sanitizer's library, which the shadow call stack does not need.
    link = [driver, *(flag for flag in flags if not flag.startswith("-fsanitize")), *lto]
    link += [*["-fuse-ld=lld"] * (not draft.gnu_ld), *draft.link_flags]
    if script := link_scripts.script(draft):
        files["app.ld"] = script
        link += ["-T", "app.ld"]
    output = "libapp.so" if draft.shared else "app"
    host = ["clang-22", *platform.flags, "-fuse-ld=lld", "host.c", output, "-Wl,-rpath,$ORIGIN"]
    return Case(
        name=f"seed {seed} ({platform.name}, {draft.lto} LTO)",
        family=platform.name if series else platform.architecture.name,
        files=files,
        before=compiles + draft.commands,
        link=[*link, *inputs(draft), "-o", output],
        output=output,
        after=[[*host, "-o", "app"]] * draft.shared,
        run=[
            *platform.emulator,
            "loader,cpu-num=0,file=$PWD/app" if platform.origin else "$PWD/app",
        ],
        status=status,
        options=["--seed", str(seed), "--episodes", str(chance.choice([2] * 7 + [8]))],
    )
