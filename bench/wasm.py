"""The steps on a linked WebAssembly module: are they right, and what does each gain?"""

import json
from pathlib import Path

import corpus
import generator
from daemons import ROOT, run
from harness import on_each_core, report, with_error
from linked import Linked
from linked_programs import Application
from trust import behaviour, csmith_program


def wasm_links(count: int = 150, first: int = 1) -> None:
    """Csmith's programs and our own take turns under node. No check sees wasm-opt's passes."""

    def has_stubs_and_differs(seed: int) -> tuple[bool, bool]:
        if seed % 2:
            program = csmith_program(seed, functions=8)
        else:
            source = corpus.written(f"generated/own{seed}.c", generator.program(seed))
            program = corpus.Program(str(seed), source)
        if behaviour([program.source, *program.flags], seconds=0.05) is None:
            return False, False
        flags = (*program.flags, *["-fno-inline-functions"] * (seed // 2 % 2))
        link = Linked(Application(f"generated{seed}", (Path(program.source),), flags), "wasm")
        run(*link.command)
        won = link.search("--episodes", "2", "--no-compare")["programs"][0]
        steps = json.loads(Path(won["recipe"]).read_text()).get("link_flags", [])
        wrong = link.output(won["linked"]) != link.output(link.stock)
        if wrong or won["crashes"]:
            print(f"  {link.home} {'differs' if wrong else 'crashed'}", flush=True)
        else:
            run("rm", "-r", link.home)
        return "optswarm-outline-wasm" in steps, wrong

    found = on_each_core(has_stubs_and_differs, range(first, first + count))
    with_stubs, wrong = map(sum, zip(*found, strict=True))
    report(f"of {with_stubs} modules that got stubs, behave otherwise", wrong, "", most=0)


def wasm_steps(episodes: int = 8) -> None:
    """Five seeds on the sample program, with every step and without each."""
    link = Linked(Application("lzpack", (ROOT / "examples/lzpack.c",), ()), "wasm")
    without = [("--without", part) for part in ("sharing", "order", "flags")]
    for arm in ((), *without, ("--gzip",), ("--gzip", "--without", "flags")):
        options = ("--episodes", str(episodes), "--no-compare", *arm)
        results = [link.search("--seed", str(seed), *options)["programs"][0] for seed in range(5)]
        gains = [won["baseline"] / won["best"] for won in results]
        print(f"{' '.join(arm) or 'every step'}: {with_error(gains)}", flush=True)
