"""NAME.recipe, and the record of the code that was checked."""

import json
import re
import shutil
from pathlib import Path

import pytest

from daemons import run
from links import CLANG, main_object
from programs import optswarm, search, small


def with_other_checked_code(recipe):
    """As if an earlier release had made other code of it."""
    text = re.sub(r'(checked "\w+-)\w+', r"\g<1>0", recipe.read_text())
    recipe.write_text(re.sub(r"passes_version \d+\n", "", text))


@pytest.fixture
def committed():
    link = [*CLANG, main_object(), "-o", "app"]
    (program,) = search("--link", "--episodes", 2, "--workers", 1, "--", *link)["programs"]
    Path("recipes").mkdir()
    return link, program, Path(shutil.copy(program["short_recipe"], "recipes"))


def test_the_short_form_gives_the_same_link_and_starts_a_search(committed):
    link, program, recipe = committed
    functions = json.loads(Path(program["recipe"]).read_text())["functions"]
    lines = recipe.read_text().split("[functions]\n")[1].splitlines()
    assert [line.split()[0] for line in lines] == [function["name"] for function in functions]
    assert optswarm("cc", "--strict", "--recipes", "recipes", *link).stderr == ""
    assert Path("app").read_bytes() == Path(program["linked"]).read_bytes()
    # A folder of results has both forms, and neither is left over.
    status = optswarm("status", "--recipes", "optswarm-out", "--link", "--", *link).stdout
    assert "unmatched" not in status

    # Neither an older recipe of this program nor the recipe.json of another hides it.
    older = {**json.loads(Path(program["recipe"]).read_text()), "pipeline": "no-such-pass"}
    others = [small(f"recipes/{name}.json", json.dumps(older)) for name in ("app", "recipe")]
    assert optswarm("cc", "--strict", "--recipes", "recipes", *link).stderr == ""
    for other in others:
        Path(other).unlink()

    main_object(body='printf("new");')
    said = optswarm("cc", "--strict", "--recipes", "recipes", *link).stderr
    assert said.endswith("so compiled as usual: main\n")
    options = ["--episodes", 1, "--workers", 1, "--from", "recipes", "--out", "again"]
    (again,) = search("--link", *options, "--", *link)["programs"]
    now = Path(again["short_recipe"]).read_text().splitlines()
    new = {line.split()[0] for line in set(now) - set(recipe.read_text().splitlines())}
    assert new == {"main", "input_digest", "audited_digest", "checked"}


def test_a_link_that_no_longer_gives_the_checked_code_is_said_so(committed):
    link, _, recipe = committed
    with_other_checked_code(recipe)
    said = optswarm("cc", "--recipes", "recipes", *link).stderr
    assert "no longer gives the code that was checked: it was searched with version 0" in said
    run("./app")
    said = optswarm("cc", "--strict", "--recipes", "recipes", *link, status=1).stderr
    assert "--strict: the program is unchanged" in said
    assert not Path("app").exists()


def test_so_is_a_unit():
    (program,) = search(small(), "--episodes", 8, "--workers", 1)["programs"]
    Path("recipes").mkdir()
    recipe = Path(shutil.copy(program["short_recipe"], "recipes"))
    command = ["cc", "--strict", "--recipes", "recipes", "clang-22", "-Oz", "-c", "small.c"]
    assert optswarm(*command).stderr == ""
    with_other_checked_code(recipe)
    assert "no longer gives the code" in optswarm(*command, status=1).stderr
    assert "no longer gives the code" in optswarm("apply", recipe, "small.c", "-o", "a.o").stderr
