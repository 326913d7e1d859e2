"""Passes that reshape loops, which a search for speed may turn on, get only the loops that ran."""

import json
import re
from pathlib import Path

import pytest

from daemons import run
from programs import optswarm, search, small

# Each nest walks its columns first, and would be faster the other way round. Without an argument,
# `used` runs only its nest, `half_used` only its other loop, and `unused` not at all.
NESTS = """int printf(const char *, ...);
#define OWN __attribute__((noinline))
#define EACH for (int x = 0; x < 512; ++x) for (int y = 2; y < 512; ++y)
#define NEST(t) EACH t[y][x] = t[y - 2][x] * 5 + b[y][x] + k
unsigned a[512][512], b[512][512], c[512][512];
volatile int pause;
OWN void used(unsigned k) { NEST(a); while (k > 9 && pause) --pause; }
OWN void half_used(unsigned k) { for (pause = 9; pause; --pause); if (k > 1) NEST(c); }
OWN void unused(unsigned k) { NEST(c); }
OWN int last_match(unsigned k) {
  int at = 0;
  EACH { at = b[y][x] == k ? x + 1 : at; c[y][x] = c[y - 2][x] + b[y][x]; }
  return at;
}
int main(int count, char **words) {
  b[5][80] = b[90][11] = 9;
  used(count);
  half_used(count);
  int at = last_match(b[5][80]);
  if (count > 1) unused(count), printf("%u %d ", c[95][80], at);
  printf("%u\\n", a[95][80]);
}
"""
# Any file but the baseline, which is the first to run, counts as faster.
RUN = "{} && (test -e first || cp {} first; cmp -s {} first && echo cost 20 || echo cost 10)"
LINK = ["clang-22", "-O3", "-flto", "-fuse-ld=lld", "nests.o", "-o", "app"]
FUNCTIONS = ("used", "half_used", "unused", "last_match")


def build(is_link, recipe, text=NESTS):
    """Makes `app` by a recipe, and returns each function's instructions without their operands."""
    small("nests.c", text)
    small(f"recipes/{'app' if is_link else 'nests'}.json", json.dumps(recipe))
    launcher = ["cc", "--strict", "--recipes", "recipes"]
    if is_link:
        run("clang-22", "-O3", "-flto", "-c", "nests.c")
        optswarm(*launcher, *LINK)
    else:
        optswarm(*launcher, "clang-22", "-O3", "-c", "nests.c")
        run("clang-22", "nests.o", "-o", "app")
    dump = ["llvm-objdump-22", "--no-show-raw-insn", "app"]
    return {
        name: re.findall(
            r"\t(?!nop|int3)([a-z]\w+)", run(*dump, f"--disassemble-symbols={name}").stdout
        )
        for name in FUNCTIONS
    }


@pytest.mark.parametrize("is_link", [False, True], ids=["source", "link"])
def test_loops_are_reshaped_only_where_they_ran(is_link):
    run("clang-22", "-O3", "-flto", "-c", small("nests.c", NESTS))
    run(*LINK)
    expected = run("./app", "all").stdout
    options = ["--objective", "runtime", "--run", RUN, "--figure", "cost", "--episodes", 4]
    inputs = ["--link", "--", *LINK] if is_link else ["nests.c"]
    (program,) = search(*options, *inputs)["programs"]
    found = json.loads(Path(program["recipe"]).read_text())

    def changed_by(choice, passes="", text=NESTS, **fields):
        plain = {
            **found,
            "tweaks": [{"choice": "-pgso=false"}],
            "pipeline": "default<O3>",
            **fields,
        }
        before = build(is_link, plain, text)
        tweaks = [*plain["tweaks"], {"choice": choice}]
        after = build(
            is_link, {**plain, "tweaks": tweaks, "pipeline": passes + "default<O3>"}, text
        )
        assert text != NESTS or run("./app", "all").stdout == expected
        return {name for name in FUNCTIONS if before[name] != after[name]}

    interchange = "-enable-loopinterchange=true"
    assert changed_by(interchange) == {"used"}
    assert changed_by("-polly") - {"last_match"} == {"used"}
    assert changed_by("run-loops-only", "function(loop(loop-rotate,loop-interchange)),") == {"used"}
    # Earlier releases wrote no notes into a profile, and need not have kept one.
    assert changed_by(interchange, profile=re.sub(r"# ran .*\n", "", found["profile"])) == {"used"}
    assert changed_by(interchange, profile="") == set()
    assert changed_by(interchange, text=NESTS.replace("* 5", "* 7")) == set()
