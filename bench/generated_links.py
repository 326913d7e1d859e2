"""Do generated links run as their stock links do, once they are searched?

python3 bench/generated_links.py SEED FOLDER [m0|aarch64|chips]
writes one link's files, and trial.sh to try it.
"""

import functools
import sys
import tempfile
from pathlib import Path

from harness import on_each_core
from link_generator import SERIES, draft_of, generate
from link_trial import Outcome, Verdict, count_of, report_trials, trial

BATCH = 50


def try_seed(series: str, seed: int) -> Outcome:
    case = generate(seed, series)
    with tempfile.TemporaryDirectory() as scratch:
        outcome = trial(case, Path(scratch))
    if outcome.detail:
        print(f"  {case.name}: {outcome.verdict.value}: {outcome.detail}", flush=True)
    if outcome.dropped:
        print(f"  {case.name}: a check dropped {outcome.dropped} winners", flush=True)
    return outcome


def try_series(series: str, count: int, first: int) -> None:
    """Goes on until the search has changed `count` links."""
    outcomes: list[Outcome] = []
    changed = 0
    # The limit ends the run of a search that changes next to nothing.
    while changed < count and len(outcomes) < 5 * count:
        start = first + len(outcomes)
        size = min(BATCH - len(outcomes) % BATCH, count - changed)
        outcomes += on_each_core(functools.partial(try_seed, series), range(start, start + size))
        changed = sum(outcome.changed for outcome in outcomes)
        if len(outcomes) % BATCH == 0:
            wrong = count_of(outcomes, Verdict.DIFFERS)
            print(f"  {len(outcomes)} tried, {changed} changed, {wrong} differ", flush=True)
    report_trials(f"{series} links".lstrip(), outcomes, least_changed=count, most_without_stock=0)


def generated_links(count: int = 1000, first: int = 1) -> None:
    """x86-64, Thumb and RISC-V."""
    try_series("", count, first)


def m0_links(count: int = 300, first: int = 1) -> None:
    """Cortex-M0, M0+ and M23."""
    try_series("m0", count, first)


def aarch64_links(count: int = 300, first: int = 1) -> None:
    """Bare and on Linux."""
    try_series("aarch64", count, first)


def chip_links(count: int = 140, first: int = 1) -> None:
    """Hard float on Cortex-M4, M7, M33 and M55, RV32E, and RV32 and RV64 with floats."""
    try_series("chips", count, first)


def main() -> None:
    series = " ".join(sys.argv[3:])
    if len(sys.argv) < 3 or not sys.argv[1].isdigit() or series not in ("", *SERIES):
        sys.exit(__doc__)
    seed, folder = int(sys.argv[1]), Path(sys.argv[2])
    case = generate(seed, series)
    case.write(folder)
    (folder / "trial.sh").write_text(case.script())
    features = ", ".join(sorted(draft_of(seed, series).features))
    print(f"{case.name}: {features}\nsh {folder}/trial.sh")


if __name__ == "__main__":
    main()
