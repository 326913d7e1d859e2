"""Choices at random in a link's recipe. Each must keep the program's behaviour."""

import random
from typing import Any

Recipe = dict[str, Any]


def add_nudges(recipe: Recipe, chance: random.Random, count: int) -> None:
    for function in recipe.get("functions", []):
        nudges = [f"optswarm-nudge<{chance.randrange(250)}>" for _ in range(count)]
        function["pipeline"] = ",".join(filter(None, [function.get("pipeline"), *nudges]))


def shuffle_attributes(recipe: Recipe, chance: random.Random) -> None:
    functions = recipe.get("functions", [])
    attributes = sorted({one for function in functions for one in function.get("attributes", [])})
    for function in functions:
        function["attributes"] = chance.sample(attributes, len(attributes) // 3)


def shuffle_conventions(recipe: Recipe, chance: random.Random) -> None:
    for call in recipe.get("calls", []):
        if count := len(call.get("convention", "")):
            call["convention"] = "".join(chance.sample("0123"[:count] + "ABC", count))
