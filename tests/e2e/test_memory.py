"""The memory across searches, and several links in one job."""

import json
import re
from pathlib import Path

import pytest

from daemons import OPTSWARM, get, metric, run, until
from links import CLANG, THUMB, alike, compiled
from programs import SMALL, optswarm, search, small


def remembering(out, *words, episodes=1, source="small.c"):
    words = ("--episodes", episodes, "--workers", 1, "--out", out, *words)
    (program,) = search(source, *words, *["--memory", "memory"] * ("--memory" not in words))[
        "programs"
    ]
    return program


def memory(*words, folder="memory"):
    return json.loads(optswarm("memory", *words, "--memory", folder, "--json").stdout)


def test_a_search_starts_from_what_the_last_one_found():
    small()
    first = remembering("first", episodes=20)
    assert (first["memory"]["snapshot"], first["memory"]["started_from"]) == (0, None)
    assert remembering("cold", "--snapshot", 0)["best"] > first["best"]
    again = remembering("again")
    assert again["best"] <= first["best"]
    assert again["memory"]["started_from"] == "small"
    assert again["memory"]["missed"] == 0

    small("other.c", SMALL + "int more(int a) { return a * 7 + 1; }\n")
    edited = remembering("edited", source="other.c")
    assert (edited["memory"]["exact"], edited["memory"]["missed"]) == (again["memory"]["exact"], 1)
    optswarm("validate", "edited")

    later = remembering("later", "--seed", 3, episodes=8)
    repeated = remembering(
        "repeated", "--seed", 3, "--snapshot", later["memory"]["snapshot"], episodes=8
    )
    assert Path(repeated["bitcode"]).read_bytes() == Path(later["bitcode"]).read_bytes()


def test_it_is_exported_imported_and_cleared():
    small()
    best = remembering("first", episodes=20)["best"]
    count = memory("export", "team.memory")["exported"]
    assert memory("import", "team.memory", folder="other")["entries"] == count > 0
    assert remembering("second", "--memory", "other")["best"] <= best
    assert memory("clear")["entries"] == 0
    assert remembering("third")["memory"]["started_from"] is None


def test_searches_share_a_folder_at_once_and_outlive_damage(cluster):
    words = ("--episodes", 12, "--workers", 1, "--memory", "memory", "--json")
    sources = [small(f"s{i}.c", f"int f{i}(int a) {{ return a / {i + 3}; }}\n") for i in (0, 1)]
    sources.append(small())
    searches = [
        cluster.start(OPTSWARM, "search", one, "--out", one + ".out", *words) for one in sources
    ]
    for process in searches:
        process.communicate()
        assert (process.returncode, "warning" in process.log()) == (0, False)
    best = remembering("warm")
    assert best["memory"]["started_from"] == "small"

    (file,) = Path("memory").glob("*.db")
    file.write_bytes(b"damage" * 1000)
    done = optswarm("search", "small.c", "--out", "damaged", *words)
    assert "it is damaged, so the memory starts anew" in done.stderr
    assert remembering("mended")["best"] == best["best"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("search small.c --memory small.c", "small.c"),
        ("search small.c --snapshot 3", "need --memory"),
        ("search small.c --memory m --snapshot 3", "no snapshot 3"),
        ("search small.c --memory m --snapshot soon", "neither a whole number nor latest"),
        ("search small.c --memory m --memory-limit 1K", "at least 64K"),
        ("search small.c --memory m --coordinator 127.0.0.1:1", "has its own memory"),
        ("search small.c --budget-each 1K", "needs --link"),
        ("memory show --memory m", "m: there is no memory in it"),
        ("memory forget --memory m", "is not one of show"),
        ("memory import --memory m", "takes one file"),
        ("memory import none --memory m", "none: cannot read it"),
        ("memory import small.c --memory m", "small.c: it is not from"),
    ],
)
def test_bad_input_is_refused(words, complaint):
    small()
    done = optswarm(*words.split(), status=None)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_a_coordinator_remembers_across_a_kill(cluster):
    coordinator = cluster.coordinator()
    cluster.worker()
    first = cluster.ask("search", small(), "--episodes", 20, "--out", "first")
    coordinator.kill()
    coordinator.wait()
    cluster.coordinator()
    words = ("search", "small.c", "--episodes", 1)
    assert cluster.ask(*words, "--out", "cold")["best"] > first["best"]
    assert cluster.ask(*words, "--out", "warm", "--snapshot", "latest")["best"] <= first["best"]
    found = 'optswarm_memory_programs_total{match="found"} 1'
    until(lambda: found in get(cluster.metrics, "/metrics")[1])
    assert metric(cluster.metrics, "memory_stored_bytes") > 0
    assert memory("show", folder="state/memory")["entries"] > 0


def test_several_links_give_one_table_of_boards():
    code = compiled("code.c", alike() + "void _start(void) { f_all(port[3]); }\n", *THUMB)
    for name, length in (("roomy", "64K"), ("tight", "0x100")):
        Path(f"{name}.ld").write_text(
            f"MEMORY {{ flash : ORIGIN = 0x1000, LENGTH = {length}\n"
            "  ram : ORIGIN = 0x20000000, LENGTH = 1K }\n"
            "SECTIONS { .text : { *(.text*) } > flash .bss : { *(.bss*) } > ram\n"
            "  /DISCARD/ : { *(.ARM.exidx*) } }\n"
        )
        link = (*CLANG, *THUMB, "-nostdlib", f"-T{name}.ld", code, "-o", name)
        run(OPTSWARM, "cc", "--record", "links", *link, status=None)
    words = ("--link", "links", "--episodes", 2, "--workers", 1)
    table = optswarm("search", *words).stdout
    boards = {one["name"]: one for one in search(*words, "--budget-each", "32K")["programs"]}
    tight, roomy = boards["tight"], boards["roomy"]
    assert tight["headroom"] == {"region": "flash", "bytes": 0x100 - tight["best"]}
    assert roomy["headroom"] == {"region": "--budget-each", "bytes": 32768 - roomy["best"]}
    rows = re.findall(r"^(\w+) +(yes|no) +flash .* (-?\d+)$", table, re.M)
    assert rows == [
        ("tight", "no", str(0x100 - tight["best"])),
        ("roomy", "yes", str(65536 - roomy["best"])),
    ]


def test_many_small_programs_get_the_results_that_each_gets_alone():
    """All but the first few are checked in copies of one sandbox."""
    for i in range(8):
        small(f"units/unit{i}.c", SMALL.replace("360", str(360 + i)))
    words = ("--episodes", 12, "--workers", 1)
    programs = search("units", *words)["programs"]
    assert all(one["status"] == "improved" and one["comparison"] for one in programs)
    (alone,) = search("units/unit7.c", *words, "--out", "alone")["programs"]
    assert Path(programs[7]["object"]).read_bytes() == Path(alone["object"]).read_bytes()
