"""Does a searched link run as the stock link does? One trial, and the figures for many."""

import enum
import json
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from daemons import OPTSWARM
from harness import report

Command = Sequence[str]
# Each of these ends within a few seconds on an idle core.
RUN_SECONDS = 30
BUILD_SECONDS = 600


@dataclass(frozen=True)
class Case:
    """A link and the way to run it. `$PWD` in a command is the folder that holds `files`.

    `link` writes `output` and is searched. `after` builds the program that loads it, if it is a
    library. `run` has to end with `status`.
    """

    name: str
    family: str
    before: Sequence[Command]
    link: Command
    output: str
    run: Command
    options: Command
    after: Sequence[Command] = ()
    files: dict[str, str] = field(default_factory=dict)
    status: int = 0

    def search(self) -> Command:
        head = [str(OPTSWARM), "search", "--link", "--workers", "1", "--json", "--out", "out"]
        return [*head, *self.options, "--", *self.link]

    def write(self, folder: Path) -> None:
        (folder / "elsewhere").mkdir(parents=True, exist_ok=True)
        for name, text in self.files.items():
            (folder / name).write_text(text)

    def script(self) -> str:
        """The trial's commands, for a shell in the folder."""

        def line(command: Command) -> str:
            return shlex.join(command).replace("$PWD", "'\"$here\"'")

        def run(log: str) -> str:
            return f"(cd elsewhere; timeout {RUN_SECONDS} {line(self.run)}; echo $?) >{log} 2>&1"

        lines = [
            'cd "$(dirname "$0")" && here=$PWD',
            *map(line, [*self.before, self.link, *self.after]),
            run("stock.txt"),
            f"cp {self.output} {self.output}.stock",
            "rm -rf out",
            f"{line(self.search())} >search.json",
            f"cp out/programs/*/linked/{self.output} .",
            run("searched.txt"),
            "diff stock.txt searched.txt",
        ]
        return "\n".join(lines) + "\n"


class Verdict(enum.Enum):
    NO_STOCK = "the stock link did not build or run"
    FAILED = "refused or failed"
    UNCHANGED = "unchanged"
    SAME = "runs the same"
    DIFFERS = "differs"


@dataclass(frozen=True)
class Outcome:
    """`dropped` counts the winners that one of the search's own checks threw out."""

    family: str
    verdict: Verdict
    detail: str = ""
    dropped: int = 0

    @property
    def changed(self) -> bool:
        return self.verdict in (Verdict.SAME, Verdict.DIFFERS)


@dataclass(frozen=True)
class Ending:
    """`status` is None if the command ran out of time."""

    status: int | None
    output: str
    errors: str

    def __str__(self) -> str:
        how = "timed out" if self.status is None else f"status {self.status}"
        return f"{how} {self.errors.strip()[-400:]}".strip()


def execute(command: Command, folder: Path, seconds: int, within: str = ".") -> Ending:
    try:
        done = subprocess.run(
            [word.replace("$PWD", str(folder)) for word in command],
            cwd=folder / within,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="backslashreplace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return Ending(None, "", "")
    return Ending(done.returncode, done.stdout, done.stderr)


def run_program(case: Case, folder: Path) -> Ending:
    # From another folder, a library that is needed by a relative path is not found.
    return execute(case.run, folder, RUN_SECONDS, within="elsewhere")


def difference(stock: Ending, searched: Ending) -> str:
    """Empty if there is none."""
    if stock.status != searched.status:
        return f"{stock} became {searched}"
    if stock.output == searched.output:
        return ""
    before, after = ([*one.output.split("\n"), "the end"] for one in (stock, searched))
    return next(f"{a!r} became {b!r}" for a, b in zip(before, after, strict=False) if a != b)


def trial(case: Case, folder: Path) -> Outcome:
    """Works in `folder`, which is absolute and empty."""
    case.write(folder)
    for command in (*case.before, case.link, *case.after):
        if (built := execute(command, folder, BUILD_SECONDS)).status != 0:
            return Outcome(case.family, Verdict.NO_STOCK, f"{shlex.join(command)}: {built}")
    if (stock := run_program(case, folder)).status != case.status:
        return Outcome(case.family, Verdict.NO_STOCK, str(stock))
    stock_bytes = (folder / case.output).read_bytes()

    if (search := execute(case.search(), folder, BUILD_SECONDS)).status != 0:
        return Outcome(case.family, Verdict.FAILED, str(search))
    program = json.loads(search.output)["programs"][0]
    dropped = sum(entry.is_dir() for entry in folder.glob("out/crashes/*"))
    if program["status"] not in ("improved", "no_gain"):
        return Outcome(case.family, Verdict.FAILED, f"{program['status']}: {search}", dropped)
    if program["status"] == "no_gain" or Path(program["linked"]).read_bytes() == stock_bytes:
        return Outcome(case.family, Verdict.UNCHANGED, dropped=dropped)

    # In the stock file's place, it finds its libraries, or is found, in the same way.
    shutil.copyfile(program["linked"], folder / case.output)
    searched = run_program(case, folder)
    detail = difference(stock, searched)
    if detail and stock.status == searched.status:
        # A program that prints an address differs even from itself, so only its status can count.
        (folder / case.output).write_bytes(stock_bytes)
        if run_program(case, folder).output != stock.output:
            detail = ""
    return Outcome(case.family, Verdict.DIFFERS if detail else Verdict.SAME, detail, dropped)


def count_of(outcomes: Sequence[Outcome], verdict: Verdict) -> int:
    return sum(outcome.verdict is verdict for outcome in outcomes)


def report_trials(
    what: str, outcomes: Sequence[Outcome], *, least_changed: int, most_without_stock: int | None
) -> None:
    changed = Counter(outcome.family for outcome in outcomes if outcome.changed)
    report(f"{what} tried", len(outcomes), "")
    no_stock = count_of(outcomes, Verdict.NO_STOCK)
    report(f"{what} whose stock link did not build or run", no_stock, "", most=most_without_stock)
    report(f"{what} that the search changed", changed.total(), "", least=least_changed)
    for family in sorted({outcome.family for outcome in outcomes}):
        report(f"  on {family}", changed[family], "")
    report(f"{what} refused or failed", count_of(outcomes, Verdict.FAILED), "", most=0)
    report(f"{what} that behave otherwise", count_of(outcomes, Verdict.DIFFERS), "", most=0)
    report("winners that a check dropped", sum(outcome.dropped for outcome in outcomes), "")
