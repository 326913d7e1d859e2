"""./optswarm bench [PART[:NUMBER...]]...    such as `steps`, `gains:10` or `csmith:50`

Numbers are a part's own arguments. With no part, it runs the usual ones, in about 40 minutes.
"""

import sys
from collections.abc import Callable

import bare_rust
import checks
import cluster
import daily_use
import debugging
import engine
import flag_sweep
import fleet_memory
import gains
import gcc_builds
import gcc_tests
import generated_links
import harness
import link_checks
import link_parts
import link_trustzone
import linked
import machine_faults
import mining
import proof
import run_time
import sessions
import small_chips
import soak
import speed
import targets
import trust
import wasm

USUAL: list[Callable[..., None]] = [
    speed.steps,
    speed.scaling,
    gains.gains,
    cluster.remote,
    cluster.fleet,
    sessions.sessions,
]
LONG: list[Callable[..., None]] = [
    gcc_builds.gcc_builds,
    linked.linked,
    linked.presets,
    linked.quick,
    linked.rust,
    small_chips.small_chips,
    small_chips.small_chips_quick,
    small_chips.where_gcc_is_smaller,
    link_parts.curve,
    link_parts.link_parts,
    link_parts.ranking,
    mining.rules_curve,
    mining.built_in_rules,
    mining.mining_fleet,
    run_time.run_time,
    run_time.price_of_size,
    daily_use.price_in_firmware,
    daily_use.recipe_size,
    engine.usable_cores,
    engine.widening,
    engine.against_release,
    engine.large_module,
    engine.small_units,
    engine.edit,
    fleet_memory.boards,
    fleet_memory.warm_memory,
    fleet_memory.large_memory,
    fleet_memory.time_holds,
    fleet_memory.first_result,
    fleet_memory.time_to_result,
    sessions.released_client,
    speed.memory,
    gains.strategies,
    gains.parts,
    gains.growth,
    gains.without_unwind_tables,
    targets.targets,
    targets.project,
    checks.behaviour_check,
    checks.check_cost,
    proof.planted_in_passes,
    proof.cost_in_links,
    link_checks.link_checks,
    machine_faults.machine_faults,
    trust.round_trips,
    flag_sweep.flags,
    trust.csmith,
    trust.csmith_links,
    trust.generated,
    wasm.wasm_links,
    wasm.wasm_steps,
    generated_links.generated_links,
    generated_links.m0_links,
    generated_links.aarch64_links,
    generated_links.chip_links,
    link_trustzone.trustzone_links,
    bare_rust.bare_rust,
    debugging.debugging,
    gcc_tests.gcc_tests,
    trust.false_gains,
    cluster.scraping,
    soak.stress,
    soak.soak,
]


def main() -> None:
    parts = {part.__name__: part for part in USUAL + LONG}
    chosen = sys.argv[1:] or [part.__name__ for part in USUAL]
    for name, *numbers in (word.split(":") for word in (parts if chosen == ["all"] else chosen)):
        if name not in parts:
            sys.exit(f"{__doc__}\nThe parts: all, {', '.join(parts)}")
        print(f"\n== {name}", flush=True)
        parts[name](*map(int, numbers))
    sys.exit(f"\nMissed: {'; '.join(harness.missed)}" if harness.missed else 0)


if __name__ == "__main__":
    main()
