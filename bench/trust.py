"""Does searched code behave as before, and are declared speed-ups real?"""

import gzip
import json
import random
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import corpus
import generator
from daemons import BUILD, ROOT, run
from harness import on_each_core, report, search
from linked import Linked, output_by_chance
from linked_programs import Application

# Users of the corpus's libraries that print all that they compute.
DRIVERS = {
    "gzlog": """gzlog *log = gzlog_open("log");
        for (int i = 0; i < 999; ++i) {
          char line[20];
          gzlog_write(log, line, sprintf(line, "%d\\n", i * i));
          if (i % 300 == 0) gzlog_compress(log);
        }
        gzlog_close(log);
        return system("gzip -dc log.gz") != 0;""",
    "perlin": 'for (int i = 0; i < 99; ++i) printf("%a %a\\n", stb_perlin_noise3(i '
    "* .37f, 1.5f, i * .11f, 0, 0, 0),"
    " stb_perlin_ridge_noise3(i * .2f, .3f, .4f, 2, .5f, 1, 4));",
    "rect_pack": "stbrp_context c; stbrp_node n[64]; stbrp_rect r[60] = {0}; "
    "stbrp_init_target(&c, 64, 64, n, 64);"
    " for (int i = 0; i < 60; ++i) r[i].w = 1 + i * 7 % 13, r[i].h = 1 + "
    "i * 5 % 11; stbrp_pack_rects(&c, r, 60);"
    ' for (int i = 0; i < 60; ++i) printf("%d %d %d\\n", r[i].x, r[i].y, r[i].was_packed);',
    "ds": "struct { int key, value; } *m = 0; for (int i = 0; i < 999; ++i) { "
    "int k = i * 31 % 257; hmput(m, k, i);"
    " if (i % 3 == 0) { k = i % 257; hmdel(m, k); } } for (int i = 0; i "
    '< hmlen(m); ++i) printf("%d %d\\n", m[i].key, m[i].value);',
    "image_write": "static unsigned char p[3072]; for (int i = 0; i < 3072; ++i) p[i] = i * i >> 5;"
    " stbi_write_png_to_func(put, 0, 32, 32, 3, p, 96); "
    "stbi_write_jpg_to_func(put, 0, 32, 32, 3, p, 80);"
    " stbi_write_tga_to_func(put, 0, 32, 32, 3, p); stbi_write_bmp_to_func(put, 0, 32, 32, 3, p);",
    "sprintf": 'char b[200]; for (int i = -50; i < 50; ++i) { stbsp_sprintf(b, "%5d '
    "%x %-9s %.4f %e %g %'lld\","
    ' i * 977, i, "ab", i / 7., i * 1e9, i / 3e7, i * 1234567LL); puts(b); }',
}


def driver(program: corpus.Program) -> Path:
    put = (
        "static void put(void *c, void *d, int n) { for (int i = 0; i < n; "
        '++i) printf("%02x", ((unsigned char *)d)[i]); }'
    )
    text = (
        "#include <stdio.h>\n#include <stdlib.h>\n"
        f'#include "{Path(program.source).with_suffix(".h")}"\n{put}\n'
        f"int main(void) {{ {DRIVERS[program.name]} return 0; }}\n"
    )
    return corpus.written(f"use_{program.name}.c", text)


def behaviour(
    parts: Sequence[str | Path],
    arguments: Sequence[str] = (),
    given: bytes = b"",
    seconds: float = 20,
) -> tuple[int, bytes] | None:
    """Its status and output; None if it does not end."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            ["clang-22", "-w", "-std=gnu11", *parts, "-lz", "-lm", "-o", f"{scratch}/program"],
            check=True,
        )
        try:
            done = subprocess.run(
                [f"{scratch}/program", *arguments],
                input=given,
                cwd=scratch,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return None
        return done.returncode, done.stdout


def round_trips(seconds: int = 5) -> None:
    text = b" ".join(random.Random(0).choices([b"pass", b"loop", b"size", b"swarm"], k=40_000))
    packed = corpus.written("words.gz", "")
    packed.write_bytes(gzip.compress(text))
    runs: dict[str, tuple[list[str], bytes]] = {
        "fitblk": (["2000"], text),
        "enough": (["40", "6", "9"], b""),
        "gun": ([], packed.read_bytes()),
        "gzjoin": ([str(packed)] * 2, b""),
    }

    def differs(program: corpus.Program) -> bool:
        with tempfile.TemporaryDirectory() as out:
            winner = search(program, "--workers", "1", "--time", f"{seconds}s", out=Path(out))[
                "programs"
            ][0]
            user = [driver(program)] if program.name in DRIVERS else []
            before, after = (
                behaviour([winner[key], *user], *runs.get(program.name, ([], b"")))
                for key in ("input", "object")
            )
        return before is None or before[0] != 0 or not before[1] or before != after

    programs = corpus.main()
    report(
        f"of {len(programs)} corpus programs, behave otherwise",
        sum(on_each_core(differs, programs)),
        "",
        most=0,
    )


def changed_and_wrong(program: corpus.Program, seed: int, episodes: int) -> tuple[bool, bool]:
    """Whether a search changed the program, and whether it then behaves otherwise."""
    with tempfile.TemporaryDirectory() as out:
        unoptimised = f"{out}/input.bc"
        subprocess.run(
            [*corpus.FRONT_END, "-c", *program.flags, program.source, "-o", unoptimised], check=True
        )
        before = behaviour([unoptimised], seconds=0.2)
        if before is None:
            return False, False
        options = ("--workers", "1", "--seed", str(seed), "--episodes", str(episodes))
        result = search(program, *options, out=Path(out, "out"))
        winner = result["programs"][0]
        changed = winner["status"] == "improved"
        wrong = changed and before != behaviour([winner["object"]])
        for report_file in Path(out, "out/crashes").glob("*/report.txt"):
            print(f"  seed {seed}: {report_file.read_text()[:600]}", flush=True)
    if wrong:
        print(f"  differs: optswarm search {program.source}", *options, flush=True)
    return changed, wrong


def trial_of_programs(
    kind: str, make: Callable[[int], corpus.Program], seeds: range, episodes: int
) -> None:
    found = on_each_core(lambda seed: changed_and_wrong(make(seed), seed, episodes), seeds)
    changed, wrong = map(sum, zip(*found, strict=True))
    report(f"of {changed} {kind} that the search changed, behave otherwise", wrong, "", most=0)


def csmith_program(seed: int, functions: int = 3) -> corpus.Program:
    with tempfile.TemporaryDirectory() as scratch:
        options = ("--seed", seed, "--max-funcs", functions, "--max-block-depth", 3)
        text = run("csmith", *options, cwd=scratch).stdout
    source = corpus.written(f"generated/csmith{seed}.c", text)
    return corpus.Program(str(seed), source, ("-I/usr/include/csmith",))


def csmith(count: int = 300, first: int = 1, episodes: int = 30) -> None:
    trial_of_programs("Csmith programs", csmith_program, range(first, first + count), episodes)


def csmith_links(count: int = 150, first: int = 1) -> None:
    """For the passes on machine code, which the behaviour check cannot see. The targets take turns,
    and each result also runs with choices at random."""

    def changed_and_differs(seed: int) -> tuple[bool, bool]:
        program = csmith_program(seed, functions=8)
        if behaviour([program.source, *program.flags], seconds=0.05) is None:
            return False, False
        # With little inlining, there are more functions to share code.
        flags = (*program.flags, *["-fno-inline-functions"] * (seed % 2))
        application = Application(f"csmith{seed}", (Path(program.source),), flags)
        link = Linked(application, ("m4", "rv32", "x86")[seed % 3])
        run(*link.command)
        expected = link.output(link.stock)
        won = link.search("--episodes", "2", "--no-compare")["programs"][0]
        changed = won["status"] == "improved"
        recipe = json.loads(Path(won["recipe"]).read_text())
        wrong = changed and {link.output(won["linked"]), output_by_chance(link, recipe)} != {
            expected
        }
        if wrong or won["crashes"]:
            print(f"  {link.home} {'differs' if wrong else 'crashed'}", flush=True)
        else:
            run("rm", "-r", link.home)
        return changed, wrong

    found = on_each_core(changed_and_differs, range(first, first + count))
    changed, wrong = map(sum, zip(*found, strict=True))
    report(f"of {changed} linked programs that were changed, behave otherwise", wrong, "", most=0)


def generated(count: int = 300, first: int = 1, episodes: int = 30) -> None:
    def make(seed: int) -> corpus.Program:
        return corpus.Program(
            str(seed), corpus.written(f"generated/own{seed}.c", generator.program(seed))
        )

    trial_of_programs("generated programs", make, range(first, first + count), episodes)


def false_gains(trials: int = 200) -> None:
    """An A/A test: the sample program against a copy of itself."""
    with tempfile.TemporaryDirectory() as scratch:
        copies = [f"{scratch}/a", f"{scratch}/b"]
        for copy in copies:
            subprocess.run(["clang-22", "-O3", ROOT / "examples/lzpack.c", "-o", copy], check=True)
        declared = int(subprocess.check_output([BUILD / "bench/false_gains", str(trials), *copies]))
    report(f"false gains in {trials} comparisons", 100 * declared / trials, "%", most=5)
