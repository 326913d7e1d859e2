"""A few of the generated links that `bench generated_links` tries by the thousand."""

import os
import sys

import pytest

from daemons import ROOT, run
from link_generator import draft_of, generate
from link_trial import Verdict, trial

SEEDS = (2, 9, 10, 14, 27, 29, 87, 104, 232, 304)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_link_is_changed_and_runs_as_its_stock_link(seed, tmp_path):
    outcome = trial(generate(seed), tmp_path)
    assert outcome.verdict is Verdict.SAME, outcome.detail
    for check in ("proof", "machine-code"):
        assert not list(tmp_path.glob(f"out/crashes/*-{check}-*"))


def test_the_seeds_have_every_feature_between_them():
    def features(seeds):
        return set().union(*(draft_of(seed).features for seed in seeds))

    assert features(SEEDS) == features(range(500))


def test_a_seed_always_gives_the_same_files(tmp_path):
    def written(seed, hash_seed):
        folder = tmp_path / f"{seed}-{hash_seed}"
        # The order of a set differs only between processes.
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        run(sys.executable, ROOT / "bench/generated_links.py", seed, folder, env=environment)
        return {file.name: file.read_text() for file in folder.glob("*.*")}

    first, second = SEEDS[:2]
    assert written(first, "1") == written(first, "2")
    assert written(first, "1")["work.c"] != written(second, "1")["work.c"]
