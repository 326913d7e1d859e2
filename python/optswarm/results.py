"""CompilerGym's result files, which `optswarm validate` reads."""

import csv
from collections.abc import Iterable
from typing import NamedTuple

from .connection import StrPath


class EpisodeResult(NamedTuple):
    benchmark: str
    reward: float
    walltime: float
    commandline: str


def write_results(path: StrPath, results: Iterable[EpisodeResult]) -> None:
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(EpisodeResult._fields)
        for result in results:
            # A spreadsheet would take such a name for a formula.
            guard = "'" if result.benchmark.startswith(("=", "+", "-", "@")) else ""
            writer.writerow(result._replace(benchmark=guard + result.benchmark))
