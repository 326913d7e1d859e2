"""Do GCC's execute and exception tests still pass, once their links are searched?"""

import re
import subprocess
import tempfile
from pathlib import Path

import corpus
from harness import on_each_core
from link_platforms import LINUX, Platform
from link_trial import Case, Outcome, Verdict, report_trials, trial

EXECUTE = "gcc.c-torture/execute"
EXCEPTIONS = ("g++.dg/eh", "g++.old-deja/g++.eh")
# Of a test's own options, those that change what it means and that clang has too.
MEANINGFUL = re.compile(
    r"(?<![\w-])-(?:std=[\w+]+|D\w+|fwrapv|fgnu89-inline|f(?:no-)?exceptions"
    r"|fno-strict-\w+|fno-builtin[\w-]*)"
)
# Most tests fold to nothing once LTO sees their arguments. Exporting the functions keeps their
# code. Not inlining keeps less, but leaves the search free to change how they are called.
KEEPING_CODE = (["-Wl,--export-dynamic"], ["-fno-inline"], ["-Wl,--export-dynamic", "-fno-inline"])


def suite() -> Path:
    home = corpus.HOME / "gcc-testsuite"
    if not home.exists():
        installed = list(Path("/usr/src/gcc-12").glob("gcc-*.tar.xz"))
        archive = (installed or list(corpus.unpack("gcc-12-source").rglob("gcc-*.tar.xz")))[0]
        # Renamed once it is whole, so that an interrupted run leaves no partial suite.
        partial = home.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        folders = [f"*/gcc/testsuite/{folder}" for folder in (EXECUTE, *EXCEPTIONS)]
        unpack = ["tar", "-xf", str(archive), "--strip-components=3", "--wildcards", *folders]
        subprocess.run(unpack, cwd=partial, check=True)
        partial.rename(home)
    return home


def text_of(test: Path) -> str:
    return test.read_text(errors="replace")


def execute_tests(home: Path) -> list[Path]:
    folders = (home / EXECUTE / name for name in (".", "ieee", "builtins"))
    tests = (test for folder in folders for test in sorted(folder.glob("*.c")))
    return [test for test in tests if not test.stem.endswith("-lib")]


def exception_tests(home: Path) -> list[Path]:
    tests = (test for folder in EXCEPTIONS for test in sorted((home / folder).glob("*.C")))
    return [test for test in tests if "dg-do run" in text_of(test)]


def case_of(test: Path, platform: Platform, number: int) -> Case:
    text = text_of(test)
    own = MEANINGFUL.findall(" ".join(re.findall(r"dg-(?:additional-)?options(.*)", text)))
    driver = ["clang-22", "-std=gnu17"] if test.suffix == ".c" else ["clang++-22", "-std=gnu++14"]
    # -w would leave the errors that clang makes of old C, such as implicit declarations.
    clang = [*driver, *platform.flags, "-Wno-everything", *own]
    stock = [*clang, "-Oz", "-flto", *KEEPING_CODE[number // len(LINUX) % len(KEEPING_CODE)]]
    more = re.findall(r'dg-additional-sources "(\S+)"', text)
    units = [(stock, source) for source in (test, *map(test.with_name, more))]
    if test.parent.name == "builtins":
        # Optimised, these would abort whenever a builtin is called and not folded.
        helpers = (test.with_name(f"{test.stem}-lib.c"), test.parent / "lib/main.c")
        units += [([*clang, "-O0"], helper) for helper in helpers]
    objects = [f"{i}.o" for i in range(len(units))]
    return Case(
        name=f"{test.parent.name}/{test.name} ({platform.name})",
        family=platform.architecture.name,
        before=[
            [*command, "-c", str(source), "-o", output]
            for (command, source), output in zip(units, objects, strict=True)
        ],
        link=[*stock, "-fuse-ld=lld", *objects, "-lm", "-o", "app"],
        output="app",
        run=[*platform.emulator, "$PWD/app"],
        options=["--seed", str(number), "--episodes", "2"],
    )


def try_case(case: Case) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        outcome = trial(case, Path(scratch))
    if outcome.verdict in (Verdict.FAILED, Verdict.DIFFERS):
        kept = corpus.written(
            f"gcc-failures/{re.sub(r'[^A-Za-z0-9]+', '-', case.name)}/trial.sh", ""
        )
        case.write(kept.parent)
        kept.write_text(case.script())
        print(
            f"  {case.name}: {outcome.verdict.value}: {outcome.detail}\n    sh {kept}", flush=True
        )
    return outcome


def gcc_tests(step: int = 1, shift: int = 0) -> None:
    """Every `step`-th test. Shifts of 0, 1 and 2 between them run each on every target."""
    home = suite()
    execute = [
        case_of(test, LINUX[(number + shift) % len(LINUX)], number)
        for number, test in enumerate(execute_tests(home)[::step])
    ]
    exceptions = [
        case_of(test, platform, number + shift * len(LINUX))
        for number, test in enumerate(exception_tests(home)[::step])
        for platform in LINUX
    ]
    for what, cases in (("execute tests", execute), ("exception tests", exceptions)):
        outcomes = on_each_core(try_case, cases)
        report_trials(what, outcomes, least_changed=1, most_without_stock=None)
