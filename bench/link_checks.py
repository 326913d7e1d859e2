"""How much of a whole link the behaviour check runs, and how many faults it finds there.

It does the fixed amount of work that a search gives its winner, so the figures repeat.
"""

import collections
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import linked
from checks import Fault, plant, text_of
from daemons import BUILD, run
from harness import Json, on_each_core, report

# By LLVM's rules these change nothing, whatever the program. They count as faults all the same.
HARMLESS = re.compile(r"extension .*zext nneg|operator .*or disjoint|swapped .*@llvm\.[su]m(in|ax)")


@dataclass(frozen=True)
class Outcome:
    blocks_run: int
    blocks: int
    differences: str
    seconds: float


def check(first: Path | str, second: Path | str) -> Outcome:
    timed = ("bash", "-c", 'TIMEFORMAT="%U %S"; time "$@"', "-")
    done = run(*timed, BUILD / "bench/whole_check", first, second)
    rows = [line.split() for line in done.stdout.splitlines()]
    *differences, times = done.stderr.splitlines()
    return Outcome(
        sum(int(row[1]) for row in rows),
        sum(int(row[2]) for row in rows),
        "\n".join(differences),
        sum(map(float, times.split())),
    )


def is_found(winner: Json, fault: Fault) -> bool | None:
    """None if the fault leaves no valid module."""
    with tempfile.NamedTemporaryFile(suffix=".bc") as mutant:
        command = ["llvm-as-22", "-o", mutant.name]
        if subprocess.run(command, input=fault.text.encode(), capture_output=True).returncode != 0:
            return None
        return bool(check(winner["input"], mutant.name).differences)


def measure_coverage(winners: dict[str, Json]) -> bool:
    """Returns whether the check raised no alarm."""
    outcomes = on_each_core(lambda one: check(one["input"], one["bitcode"]), winners.values())
    for name, outcome in zip(winners, outcomes, strict=True):
        share = 100 * outcome.blocks_run / outcome.blocks
        print(f"  {name}: {share:.1f}% of {outcome.blocks} blocks in {outcome.seconds:.1f} s")
        if outcome.differences:
            print(outcome.differences)
    alarms = sum(bool(one.differences) for one in outcomes)
    share = sum(one.blocks_run for one in outcomes) / sum(one.blocks for one in outcomes)
    report(f"of all blocks in {len(winners)} links, run", 100 * share, "%", least=85)
    report("  in the worst link", 100 * min(one.blocks_run / one.blocks for one in outcomes), "%")
    report("false alarms", alarms, "", most=0)
    report("the longest check, in CPU time", max(one.seconds for one in outcomes), " s", most=10)
    return alarms == 0


def measure_faults(winners: dict[str, Json], faults: int) -> None:
    """Each link gets faults in proportion to its instructions, each in a copy of its own."""
    texts = {name: text_of(winner["bitcode"]) for name, winner in winners.items()}
    sizes = {name: text.count("\n  ") for name, text in texts.items()}
    names = [name for name in winners for _ in range(faults * sizes[name] // sum(sizes.values()))]

    def fate(number: int) -> tuple[str, bool, bool] | None:
        """The fault's kind, whether it is harmless, and whether it was found."""
        name = names[number]
        fault = plant(texts[name], number)
        found = is_found(winners[name], fault) if fault else None
        if fault is None or found is None:
            return None
        if not found:
            print(f"  missed in {name}, {fault.function}: {fault.kind} in {fault.line}", flush=True)
        return fault.kind, bool(HARMLESS.match(f"{fault.kind} {fault.line}")), found

    fates = [one for one in on_each_core(fate, range(len(names))) if one]
    for kind, count in sorted(collections.Counter(kind for kind, _, _ in fates).items()):
        print(f"  {kind}: {sum(found for one, _, found in fates if one == kind)} of {count}")
    caught = sum(found for _, _, found in fates)
    report(f"of {len(fates)} faults in links, found", 100 * caught / len(fates), "%", least=85)
    others = [found for _, harmless, found in fates if not harmless]
    report(f"  of the {len(others)} not harmless by rule", 100 * sum(others) / len(others), "%")


def link_checks(faults: int = 300, episodes: int = 2, *places: int) -> None:
    """`places` choose among the targets."""
    targets = [list(linked.TARGETS)[place] for place in places] or list(linked.TARGETS)
    programs = linked.programs(*targets)
    # Without the check, so that a false alarm cannot have changed the winner.
    options = ("--episodes", str(episodes), "--no-compare")
    results = on_each_core(lambda program: program.search(*options), programs)
    winners = {
        program.home.name: result["programs"][0]
        for program, result in zip(programs, results, strict=True)
    }
    if measure_coverage(winners) and faults > 0:
        measure_faults(winners, faults)
