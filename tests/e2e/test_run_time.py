"""Searching for speed, and the price of size. No result here depends on the machine's speed."""

import json
from pathlib import Path

from daemons import run
from programs import SAMPLE, optswarm, search, size_of, small

# -O3 finds `mix` too long to inline, though the program does little else than call it.
STEPS = "".join(f"  x = (x ^ x >> {3 + i % 11}) * {2 * i + 3}u + y;\n" for i in range(40))
HOT_CALL = f"""\
int printf(const char *, ...), atoi(const char *);
static unsigned mix(unsigned x, unsigned y) {{
{STEPS}  return x;
}}
__attribute__((noinline)) int cold(int n) {{ return n * 3; }}
int main(int count, char **words) {{
  unsigned x = 1, n = atoi(words[1]);
  for (unsigned i = 0; i < n; ++i) x = mix(mix(x, i), n);
  printf("%u %d\\n", x, cold(count));
  return 0;
}}
"""
SPEED = ["--objective", "runtime"]
# An emulator counts the jumps in those two functions.
JUMPS = (
    "qemu-x86_64 -d exec,nochain -D {}.log {} 500 && echo jumps $(grep -cE ' (main|mix)$' {}.log)"
)
BY_JUMPS = [*SPEED, "--run", JUMPS, "--figure", "jumps", "--episodes", 8]
HAS_MIX = "llvm-nm-22 {} | grep -q ' mix$'"
LINK = ["clang-22", "-O3", "-flto", "-fuse-ld=lld", "hot.o", "-o", "app"]


def only(*words):
    (program,) = search(*words)["programs"]
    return program


def recipe_of(program):
    return json.loads(Path(program["recipe"]).read_text())


def compiled(text):
    run("clang-22", "-O3", "-flto", "-c", small("hot.c", text))


def test_a_large_gain_in_time_is_found():
    timed = "{} 500 && if grep -qa mix {}; then sleep 0.1; fi"
    program = only(small("hot.c", HOT_CALL), *SPEED, "--run", timed, "--episodes", 8)
    assert program["status"] == "improved"
    assert program["speedup"]["low"] > 1
    assert program["comparison"]["coverage"] > 0
    optswarm("validate", "optswarm-out")


def test_a_gain_in_a_figure_goes_into_the_link_and_survives_an_edit():
    compiled(HOT_CALL)
    program = only("--link", *BY_JUMPS, "--", *LINK)
    assert program["ratio"] > 2
    assert recipe_of(program)["profile"]
    run(*LINK)
    right = run("./app", 77).stdout
    run("sh", "-c", HAS_MIX.format("app"))
    optswarm("cc", "--strict", "--recipes", "optswarm-out", *LINK)
    assert Path("app").read_bytes() == Path(program["linked"]).read_bytes()
    assert run("./app", 77).stdout == right

    compiled(HOT_CALL.replace("n * 3", "n * 5"))
    optswarm("cc", "--strict", "--recipes", "optswarm-out", *LINK)
    assert run("./app", 77).stdout == right.replace(" 6\n", " 10\n")
    run("sh", "-c", HAS_MIX.format("app"), status=1)


def test_a_unit_gets_its_speed_through_the_launcher():
    assert only(small("hot.c", HOT_CALL), *BY_JUMPS)["ratio"] > 2
    optswarm("cc", "--strict", "--recipes", "optswarm-out", "clang-22", "-O3", "-c", "hot.c")
    run("sh", "-c", HAS_MIX.format("hot.o"), status=1)


def test_the_last_run_has_the_last_word():
    unseen = f"{{}} 9 && if {HAS_MIX}; then echo jumps 10; else echo jumps 11; fi"
    program = only(small("hot.c", HOT_CALL), *BY_JUMPS, "--run", unseen)
    assert program["status"] == "no_gain"
    assert not Path("optswarm-out/programs/hot/best.o").exists()


def test_a_program_that_writes_no_profile_is_searched_without():
    source = small("hot.c", "void _exit(int);\n" + HOT_CALL.replace("return 0", "_exit(0)"))
    done = optswarm("search", source, *BY_JUMPS)
    assert "searched without a profile: it wrote no counts" in done.stderr


def test_a_size_search_says_and_bounds_what_it_costs_in_time():
    # The smaller the file, the higher the figure.
    run("clang-22", "-Oz", SAMPLE, "-o", "plain")
    size = "$(llvm-size-22 {} | awk 'NR == 2 { print $1 + $2 }')"
    cost = f"{{}} && echo cost $(({size_of('plain') + 1000} - {size}))"
    options = [SAMPLE, "--run", cost, "--figure", "cost", "--episodes", 30]
    free = only(*options)
    assert free["speedup"]["mean"] < 1 / 1.1
    bound = only(*options, "--max-slowdown", "5%", "--out", "bound")
    assert bound.get("speedup", {"mean": 1})["mean"] >= 1 / 1.05
    assert free["best"] < bound["best"] <= bound["baseline"]


def test_a_run_that_fails_is_reported_with_its_output():
    failing = "{}; echo oops >&2; false"
    done = optswarm("search", small(), *SPEED, "--run", failing, "--episodes", 2, status=1)
    assert "exited with status 1\noops" in done.stderr
