"""Do generated links run as their stock links do, once they are searched?

python3 bench/generated_links.py SEED FOLDER    writes one link's files, and trial.sh to try it
"""

import sys
import tempfile
from pathlib import Path

from harness import on_each_core
from link_generator import draft_of, generate
from link_trial import Outcome, Verdict, count_of, report_trials, trial

BATCH = 50


def try_seed(seed: int) -> Outcome:
    case = generate(seed)
    with tempfile.TemporaryDirectory() as scratch:
        outcome = trial(case, Path(scratch))
    if outcome.detail:
        print(f"  {case.name}: {outcome.verdict.value}: {outcome.detail}", flush=True)
    if outcome.dropped:
        print(f"  {case.name}: a check dropped {outcome.dropped} winners", flush=True)
    return outcome


def generated_links(count: int = 1000, first: int = 1) -> None:
    """Goes on until the search has changed `count` links."""
    outcomes: list[Outcome] = []
    changed = 0
    # The limit ends the run of a search that changes next to nothing.
    while changed < count and len(outcomes) < 5 * count:
        start = first + len(outcomes)
        size = min(BATCH - len(outcomes) % BATCH, count - changed)
        outcomes += on_each_core(try_seed, range(start, start + size))
        changed = sum(outcome.changed for outcome in outcomes)
        if len(outcomes) % BATCH == 0:
            wrong = count_of(outcomes, Verdict.DIFFERS)
            print(f"  {len(outcomes)} tried, {changed} changed, {wrong} differ", flush=True)
    report_trials("links", outcomes, least_changed=count, most_without_stock=0)


def main() -> None:
    if len(sys.argv) != 3 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    seed, folder = int(sys.argv[1]), Path(sys.argv[2])
    case = generate(seed)
    case.write(folder)
    (folder / "trial.sh").write_text(case.script())
    print(f"{case.name}: {', '.join(sorted(draft_of(seed).features))}\nsh {folder}/trial.sh")


if __name__ == "__main__":
    main()
