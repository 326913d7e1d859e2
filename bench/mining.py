"""Mines rules from programs outside the benchmark, and shows what they save on those inside."""

import json
import shutil
import tempfile
from pathlib import Path

import corpus
import linked
import small_chips
from daemons import OPTSWARM, ROOT, run
from engine import DAY, replayed
from harness import Json, geomean, object_size, report
from link_parts import link_of, search_link

# For each set of rules, its benchmark's target.
SETS = {"thumb2": "m4", "rv32": "rv32", "thumb1": "m0"}
FLAGS = {
    "m4": corpus.TARGETS["m4"].compile,
    "rv32": corpus.TARGETS["rv32"].compile,
    "m0": ("--target=thumbv6m-none-eabi", "-mcpu=cortex-m0", *corpus.NEWLIB),
}
NEWLIB = """posix/regcomp posix/regexec stdlib/strtodg stdlib/ecvtbuf search/hash search/hash_page
search/hash_bigkey search/hash_buf search/qsort search/tsearch stdlib/ldtoa stdlib/strtod
stdlib/mprec stdlib/dtoa stdlib/getopt stdlib/mbtowc_r stdlib/strtol stdlib/gdtoa-gethex
stdio/vfprintf stdio/vfscanf stdio/fmemopen stdio/fseeko stdio/fflush stdio/fvwrite stdio/fread
stdio/setvbuf stdio/open_memstream time/strftime time/strptime time/mktime time/tzset_r"""
HEADING = "# Mined by `bench built_in_rules`. docs/rules.md says how to read a line.\n"


def training_link(target: str) -> list[str]:
    """The training programs, and the larger files of newlib."""
    package = corpus.unpack("newlib-source")
    if not list(package.glob("*/newlib")):
        archive = next(package.rglob("*.tar.xz"))
        run("tar", "-C", package, "-xf", archive, "--wildcards", "*/newlib/libc/[ilpst]*")
    home = next(package.glob("*/newlib/libc"))
    flags = (*linked.LENIENT, "-D_MB_CAPABLE", "-D_WANT_IO_LONG_LONG", "-D_COMPILING_NEWLIB")
    programs = [corpus.Program(name, home / f"{name}.c", flags) for name in NEWLIB.split()]
    return link_of([*corpus.code_generator_training(), *programs], FLAGS[target], f"mine-{target}")


def mined(link: list[str], episodes: int, out: Path) -> Json:
    """Goes on with the search in `out`, on one core. Gives its rules and its core-seconds."""
    words = ("--strategy", "mine", "--without", "builtins", "--no-compare")
    won = search_link(link, str(out), *words, "--episodes", str(episodes))
    return {"rules": (out / "rules.txt").read_text().splitlines(), "seconds": won["work_seconds"]}


class Unseen:
    """A program of the benchmark under the presets, with no rules but those that it is given."""

    def __init__(self, program: linked.Linked) -> None:
        self.program, self.native = program, program.native_bytes()
        self.expected = program.output(program.stock)
        won = program.search("--episodes", "1", "--without", "builtins", "--no-compare")
        self.recipe = json.loads(Path(won["programs"][0]["recipe"]).read_text())
        self.plain = won["programs"][0]["best"]

    def gain(self, rules: list[str]) -> float:
        program = self.program
        recipe = self.recipe | {"rules": [{"text": rule} for rule in rules], "checked": ""}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, f"{program.application.name}.json").write_text(json.dumps(recipe))
            run(OPTSWARM, "cc", "--strict", "--recipes", folder, *program.command)
        if program.output(program.stock) != self.expected:
            raise SystemExit(f"{program.home.name} goes wrong")
        return float((self.plain - self.native) / (object_size(program.stock) - self.native))


def mined_in_steps(name: str, episodes: int) -> list[Json]:
    """After ever more episodes. What a run has mined stays for the next part."""
    home = corpus.HOME / f"mined-{name}-{episodes}"
    if not (home / "steps.json").exists():
        shutil.rmtree(home, ignore_errors=True)
        link = training_link(SETS[name])
        steps = [mined(link, episodes // part, home / "out") for part in (64, 16, 4, 1)]
        (home / "steps.json").write_text(json.dumps(steps))
    return list(json.loads((home / "steps.json").read_text()))


def rules_curve(episodes: int = 640, *places: int) -> None:
    """What rules save on unseen programs, against the time spent on mining them."""
    for name in [list(SETS)[place] for place in places] or SETS:
        target = SETS[name]
        chosen = small_chips.programs(target) if target == "m0" else linked.programs(target)
        programs = [Unseen(program) for program in chosen]
        for step in mined_in_steps(name, episodes):
            saved = 100 * (geomean(program.gain(step["rules"]) for program in programs) - 1)
            report(f"{name}, {len(step['rules'])} rules from {step['seconds']:.0f} s", saved, "%")


def built_in_rules(episodes: int = 640) -> None:
    """Writes rules/built_in.txt anew."""
    rules = [rule for name in SETS for rule in mined_in_steps(name, episodes)[-1]["rules"]]
    (ROOT / "rules/built_in.txt").write_text(HEADING + "".join(f"{rule}\n" for rule in rules))


def mining_fleet(core_seconds: int = 1200, workers: int = 256) -> None:
    """Lua's rules on a simulated fleet."""
    link = [*linked.programs("m4")[0].command, "-o", "app"]
    work, fleet, *_, share = replayed(link, workers, core_seconds, DAY, strategy="mine")
    report(f"{work:.0f} s of work take {workers} simulated workers", fleet, " s")
    report("  their efficiency", 100 * work / fleet / workers, "%", least=90)
    report("  from the first window to the last", 100 * share, "%", least=90)
