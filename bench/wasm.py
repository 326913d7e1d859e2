"""The steps on a linked WebAssembly module: are they right, and what does each gain?"""

import gzip
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import corpus
import generator
from daemons import OPTSWARM, ROOT, run
from harness import Json, on_each_core, report, with_error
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


def shipped_size(program: Linked, recipe: Json, packed: bool) -> int:
    folder = program.home / "edited"
    folder.mkdir(exist_ok=True)
    (folder / f"{program.application.name}.json").write_text(json.dumps(recipe))
    run(OPTSWARM, "cc", "--strict", "--recipes", folder, *program.command)
    if program.platform.ship:
        run(*program.platform.ship.replace("{}", str(program.stock)).split())
    content = program.stock.read_bytes()
    return len(gzip.compress(content) if packed else content)


def wasm_steps(episodes: int = 8) -> None:
    """Five seeds on the sample program. Each winner is linked again without each of its steps."""
    link = Linked(Application("lzpack", (ROOT / "examples/lzpack.c",), ()), "wasm")
    by_clang = Linked(link.application, "wasm", replace(link.platform, ship=""))
    by_clang.command = [word for word in link.command if word != "--no-wasm-opt"]
    arms = {"--ship": (link, ()), "--gzip": (link, ("--gzip",)), "clang's": (by_clang, ())}
    for name, (program, options) in arms.items():
        gains = defaultdict(list)
        for seed in range(5):
            words = ("--seed", str(seed), "--episodes", str(episodes), "--no-compare", *options)
            won = program.search(*words)["programs"][0]
            gains["the whole search"].append(won["baseline"] / won["best"])
            recipe = json.loads(Path(won["recipe"]).read_text())
            chosen = recipe.get("link_flags", [])
            best = shipped_size(program, recipe, bool(options))
            for step in chosen:
                recipe["link_flags"] = [other for other in chosen if other != step]
                gains[step].append(shipped_size(program, recipe, bool(options)) / best)
        for what, own in gains.items():
            print(f"{name}, {what}: {with_error(own) if len(own) > 1 else own}", flush=True)
