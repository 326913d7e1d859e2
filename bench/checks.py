"""How much the behaviour check finds, how much it runs, and what it costs."""

import collections
import json
import random
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import corpus
import linked
from daemons import OPTSWARM, run
from harness import Json, on_each_core, report, search
from targets import compiles

Mutation = Callable[[re.Match[str]], str]
PREDICATES = {"eq": "ne", "ne": "eq", "lt": "le", "le": "lt", "gt": "ge", "ge": "gt"}
OPERATORS = {"add": "sub", "sub": "add", "mul": "add", "and": "or", "or": "xor", "xor": "and"}
OPERATORS |= {"shl": "lshr", "lshr": "ashr", "ashr": "lshr", "udiv": "urem", "sdiv": "srem"}
FLAGS = r"(?: nuw| nsw| exact| disjoint| nneg)*"
FAULTS: dict[str, tuple[str, Mutation]] = {
    "predicate": (
        r"(icmp (?:samesign )?[us]?)(eq|ne|[lg][te]) ",
        lambda m: f"{m[1]}{PREDICATES[m[2]]} ",
    ),
    "operator": (rf"= ({'|'.join(OPERATORS)}){FLAGS} ", lambda m: f"= {OPERATORS[m[1]]} "),
    "constant": (r"(= \w+ [a-z ]*i\d\d? %[\w.]+, )(-?\d+)\n", lambda m: f"{m[1]}{int(m[2]) ^ 1}\n"),
    "dropped store": (r"  store .*\n", lambda m: ""),
    "extension": (rf"= ([sz])ext{FLAGS} ", lambda m: f"= {'z' if m[1] == 's' else 's'}ext "),
    "swapped arguments": (
        r"(call .*[( ])(i32|i64|ptr)([a-z ]*) (%[\w.]+), \2([a-z ]*) (?!\4[,)])(%[\w.]+)",
        lambda m: f"{m[1]}{m[2]}{m[3]} {m[6]}, {m[2]}{m[5]} {m[4]}",
    ),
}


def compare(first: Path | str, second: Path | str) -> Json | None:
    """None if an input is not valid."""
    done = run(OPTSWARM, "compare", "--json", first, second, status=None)
    return json.loads(done.stdout) if done.returncode != 2 else None


def winners(folder: Path, with_linked: bool) -> list[Json]:
    """Short searches of the corpus and of the linked programs."""
    targets = ("x86", "m4", "wasm")
    units = [
        replace(program, name=f"{program.name}-{target}", flags=(*program.flags, *flags))
        for target in targets
        for flags in [corpus.TARGETS[target].compile]
        for program in corpus.main()
    ]
    options = ("--workers", "1", "--time", "4s")
    results = on_each_core(
        lambda unit: search(unit, *options, out=folder / unit.name), filter(compiles, units)
    )
    if with_linked:
        results += on_each_core(
            lambda one: one.search("--episodes", "2"), linked.programs(*targets)
        )
    return [result["programs"][0] for result in results]


def alarms(winner: Json, folder: Path) -> int:
    count = 0
    for level in ("O2", "Oz"):
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".bc") as stock:
            run("opt-22", f"-passes=default<{level}>", winner["input"], "-o", stock.name)
            found = compare(winner["input"], stock.name)
        assert found
        for function in found["functions"]:
            if function["verdict"] == "differs":
                print(f"  false alarm at -{level} in {winner['input']}: {function}", flush=True)
                count += 1
    return count


@dataclass(frozen=True)
class Fault:
    kind: str
    function: str
    line: str
    text: str


def plant(text: str, number: int) -> Fault | None:
    """Puts one fault into a module's text, anywhere. None if it has no such instruction."""
    kind = list(FAULTS)[number % len(FAULTS)]
    places = list(re.finditer(FAULTS[kind][0], text))
    if not places:
        return None
    place = random.Random(number).choice(places)
    before, after = text[: place.start()], text[place.end() :]
    function = re.findall(r'^define .*?@"?([\w.$]+)', before, re.MULTILINE)[-1]
    line = text[before.rfind("\n") + 1 : text.index("\n", place.start())].strip()
    return Fault(kind, function, line, before + FAULTS[kind][1](place) + after)


def text_of(bitcode: Path | str) -> str:
    return subprocess.check_output(["llvm-dis-22", bitcode, "-o", "-"], text=True)


def fate_of_fault(winner: Json, number: int, folder: Path) -> tuple[str, str] | None:
    """Puts one fault into a winner. None if it has no such instruction, or is then not valid."""
    fault = plant(text_of(winner["bitcode"]), number)
    if not fault:
        return None
    kind, name = fault.kind, fault.function
    mutant = folder / f"{number}.ll"
    mutant.write_text(fault.text)
    found = compare(winner["input"], mutant)
    if not found:
        return None
    if any(function["verdict"] == "differs" for function in found["functions"]):
        return kind, "found"
    covered = any(f["name"] == name and f["coverage"] == 1 for f in found["functions"])
    return kind, "in a function that ran in full" if covered else "in one that did not"


def behaviour_check(faults: int = 300, with_linked: int = 1) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        won = winners(folder, bool(with_linked))
        false_alarms = sum(on_each_core(lambda winner: alarms(winner, folder), won))
        report(
            f"false alarms on the stock output for {len(won)} programs", false_alarms, "", most=0
        )
        compared = on_each_core(lambda winner: compare(winner["input"], winner["bitcode"]), won)
        shares = [function["coverage"] for one in compared if one for function in one["functions"]]
        report("blocks run, median over functions", 100 * statistics.median(shares), "%", least=90)
        tried = on_each_core(
            lambda number: fate_of_fault(random.Random(number).choice(won), number, folder),
            range(faults),
        )
    fates = collections.Counter(filter(None, tried))
    for (kind, fate), count in sorted(fates.items()):
        print(f"  {kind}, {fate}: {count}")
    caught = sum(count for (_, fate), count in fates.items() if fate == "found")
    report(f"of {fates.total()} faults, found", 100 * caught / fates.total(), "%", least=85)


def check_cost(episodes: int = 150) -> None:
    """The same episodes with the check, with untested passes trusted, and without it."""

    def saved_and_seconds(program: corpus.Program, *options: str) -> tuple[int, float]:
        result = search(program, "--workers", "1", "--episodes", str(episodes), *options)
        return result["programs"][0]["baseline"] - result["programs"][0]["best"], result["seconds"]

    def total(*options: str) -> list[float]:
        each = on_each_core(lambda program: saved_and_seconds(program, *options), corpus.main())
        return [sum(column) for column in zip(*each, strict=True)]

    checked, trusting, unchecked = total(), total("--trust-untested"), total("--no-compare")
    report("the check's share of the time", 100 * (1 - unchecked[1] / checked[1]), "%", most=15)
    report("saved bytes lost to unknowns", 100 * (1 - checked[0] / trusting[0]), "%", most=10)
