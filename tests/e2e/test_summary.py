"""What a search prints, and the report's picture of the remaining bytes."""

import re
from pathlib import Path

from daemons import run
from links import THUMB, alike, compiled
from programs import optswarm, size_of, small

SECTIONS = ["-ffunction-sections", "-fdata-sections"]


def test_it_fits_a_screen_and_the_report_accounts_for_every_byte():
    start = "int f_all(int), lent(int); int _start(int a) { return lent(f_all(a)); }"
    objects = [compiled("start.c", start, *THUMB), compiled("work.c", alike(30), *THUMB, *SECTIONS)]
    native = compiled("lent.c", "int lent(int a) { return a * a + 77 / a; }", *THUMB, lto="")
    run("llvm-ar-22", "rc", "liblent.a", native)
    # Every function's section is an orphan.
    script = small("app.ld", "SECTIONS { .bss : { *(.bss*) } }")
    link = ["clang-22", *THUMB, "-flto", "-fuse-ld=lld", "-nostdlib", f"-T{script}", *objects]
    link += ["liblent.a", "-o", "app"]
    run(*link)
    lines = optswarm("search", "--link", "--episodes", 2, "--", *link).stdout.splitlines()
    after = size_of("optswarm-out/programs/app/linked/app")
    assert len(lines) <= 30
    assert lines[-1].startswith(f"app: {size_of('app')} -> {after} bytes, ")
    assert any(re.match(r"\.text\.\* \(\d\d\)", line) for line in lines)

    report = Path("optswarm-out/report.html").read_text()
    boxes = {path: int(size) for path, size in re.findall(r"<title>(.*?): (\d+) bytes<", report)}
    assert sum(size for path, size in boxes.items() if " / " not in path) == after
    assert {"the program / work.c / f7", "liblent.a / lent.o / lent"} <= set(boxes)
