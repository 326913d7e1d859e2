"""Gains on GCC's builds as they are, against the smaller of `gcc -Os` and `gcc -Os -flto`."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import corpus
from daemons import OPTSWARM, run
from harness import geomean, object_size, on_each_core, report
from linked_programs import Application, applications, platform

MAKEFILE = """\
CC = {compiler}
OBJECTS = {objects}
app.elf: $(OBJECTS)
\t$(CC) {flags} $(LTO) $(OBJECTS) -Wl,--gc-sections -Wl,-Map=app.map -lm -o $@
clean:
\trm -f *.o app.elf
"""
RULE = "{number}.o: {source}\n\t$(CC) {flags} $(LTO) -c $< -o $@\n"


@dataclass(frozen=True)
class Project:
    name: str
    home: Path
    file: str
    compiler: str
    #: What `make` needs to be told, in any build and for one with -flto.
    usual: tuple[str, ...] = ()
    with_lto: tuple[str, ...] = ("LTO=-flto",)
    #: The variables that name the compiler, with what follows it.
    variables: tuple[tuple[str, str], ...] = (("CC", ""),)
    run: tuple[str, ...] = ()

    def make(self, *words: str, launcher: str = "", clean: bool = True) -> float:
        """Returns the seconds that it took."""
        if clean:
            run("make", "clean", cwd=self.home)
        (self.home / self.file).unlink(missing_ok=True)
        named = [f"{name}={launcher} {self.compiler} {rest}" for name, rest in self.variables]
        start = time.monotonic()
        run("make", *self.usual, *named, *words, self.file, cwd=self.home)
        return time.monotonic() - start

    def size(self) -> int:
        return object_size(self.home / self.file)

    def output(self) -> str:
        if not self.run:
            return ""
        done = run(*self.run, self.home / self.file, stdin=subprocess.DEVNULL, status=None)
        return f"{done.returncode} {done.stdout}{done.stderr}"

    def library_bytes(self) -> int:
        """Of the last link: what came from the toolchain's libraries and start-up files."""
        text = next(self.home.glob("*.map")).read_text().partition("and memory map")[2]
        rows = re.findall(r"^ (\.\S+)\s+0x\w+ +0x(\w+) /usr/", text, re.MULTILINE)
        unstored = re.compile(r"\.([st]?bss|debug|comment|note|eh_frame|\w+\.attributes)")
        return sum(int(size, 16) for section, size in rows if not unstored.match(section))


def project_of(application: Application, target: str) -> Project:
    machine = platform(target)
    name = f"{application.name}-{target}"
    common = (*machine.gcc[1:], "-w", "-Os", "-ffunction-sections", "-fdata-sections")
    flags = shlex.join((*common, *application.flags))
    objects = " ".join(f"{i}.o" for i in range(len(application.sources)))
    text = MAKEFILE.format(compiler=machine.gcc[0], objects=objects, flags=flags)
    for number, source in enumerate(application.sources):
        text += RULE.format(number=number, source=source, flags=flags)
    home = corpus.written(f"gcc/{name}/Makefile", text).parent
    return Project(name, home, "app.elf", machine.gcc[0], run=machine.run)


def ubertooth() -> Project:
    """Its Makefile has the compiler link under the name LD. No emulator has its board."""
    archive = next(corpus.unpack("ubertooth-firmware-source").glob("usr/src/*.tar.gz"))
    headers = corpus.unpack("libubertooth-dev") / "usr/include"
    run("tar", "-xf", archive, "-C", corpus.HOME / "gcc")
    os.environ["CPATH"] = f"{headers}/ubertooth"
    return Project(
        "ubertooth-m3",
        corpus.HOME / "gcc/ubertooth-firmware-source/bluetooth_rxtx",
        "bluetooth_rxtx.elf",
        "arm-none-eabi-gcc",
        usual=("TIMESTAMP=-DTIMESTAMP='\"today\"'",),
        with_lto=("CPU_MODE=mthumb -flto -Os",),
        variables=(("CC", ""), ("LD", "-T")),
    )


def measure(project: Project, seconds: int) -> dict[str, float]:
    project.make(*project.with_lto)
    with_lto = project.size()
    plain_time = project.make()
    plain, expected, libraries = project.size(), project.output(), project.library_bytes()
    gccs_file = (project.home / project.file).read_bytes()
    links, out = project.home / "links", project.home / "out"
    for folder in (links, out):
        shutil.rmtree(folder, ignore_errors=True)
    launcher_time = project.make(launcher=f"{OPTSWARM} cc --lto --record {links}")
    untouched = (project.home / project.file).read_bytes() == gccs_file

    words = ("--json", "--workers", "1", "--time", f"{seconds}s", "--out", out)
    won = json.loads(run(OPTSWARM, "search", "--link", links, *words).stdout)["programs"][0]
    project.make(launcher=f"{OPTSWARM} cc --lto --strict --recipes {out}", clean=False)
    best, differs = project.size(), project.output() != expected
    own = (plain - libraries) / (best - project.library_bytes())
    project.make(launcher=f"{OPTSWARM} cc --quick", clean=False)
    quick, differs = project.size(), differs or project.output() != expected
    kept = json.loads(Path(won["recipe"]).read_text()).get("gcc_units", [])
    print(
        f"{project.name}: gcc -Os {plain}, with -flto {with_lto}, searched {best}, "
        f"--quick {quick}; {len(kept)} units stay GCC's; "
        f"the build takes {launcher_time / plain_time:.2f}x" + " WRONG" * differs,
        flush=True,
    )
    return {
        "whole": min(plain, with_lto) / best,
        "own": own,
        "quick": min(plain, with_lto) / quick,
        "differs": differs or not untouched,
        "time": launcher_time / plain_time,
    }


def gcc_builds(seconds: int = 120, *places: int) -> None:
    """`places` choose among the projects."""
    projects = [
        project_of(application, target)
        for application in applications()
        for target in ("m4", "rv32")
        if target in application.targets
    ]
    projects.append(ubertooth())
    chosen = [projects[place] for place in places] or projects
    figures = on_each_core(lambda project: measure(project, seconds), chosen)
    whole = geomean(f["whole"] for f in figures)
    report(f"the whole file in {seconds} s", whole, "x", least=1.10)
    report("  the project's own code, against gcc -Os", geomean(f["own"] for f in figures), "x")
    report("  the whole file with --quick", geomean(f["quick"] for f in figures), "x")
    report("builds that go wrong", sum(f["differs"] for f in figures), "", most=0)
    report("the slowest build through the launcher", max(f["time"] for f in figures), "x", most=2)
