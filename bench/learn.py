"""Writes compiler/choices/learned.txt from the training programs: bench/learn.py [SECONDS]."""

import subprocess
import sys

import corpus
from daemons import BUILD, ROOT
from harness import on_each_core

HEADER = """\
# Written by bench/learn.py, from programs outside the benchmarks' corpora.
#   seed OBJECTIVE RATIO PASSES    a function pipeline to start from; RATIO is what it and those
#                                  before it gave there, against the baseline's function passes
#   move OBJECTIVE WEIGHT PASSES   how often to try inserting these passes
"""


def main() -> None:
    seconds = sys.argv[1] if len(sys.argv) > 1 else "600"
    modules = [corpus.bitcode(program) for program in corpus.training()]
    lines = on_each_core(
        lambda objective: subprocess.check_output(
            [BUILD / "bench/learn", objective, seconds, *modules], text=True
        ),
        ["size", "instructions"],
    )
    (ROOT / "compiler/choices/learned.txt").write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()
