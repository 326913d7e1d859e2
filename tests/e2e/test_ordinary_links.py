"""Links and Makefiles as people have them, and what is said of those that cannot be taken."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from daemons import OPTSWARM, run
from links import CLANG, THUMB, alike, compiled, improved, main_object
from programs import optswarm, search, size_of, small

APP = ["main.o", "-o", "app"]


def refusal(*link, **options):
    return optswarm("search", "--link", "--episodes", 1, "--", *link, status=2, **options).stderr


@pytest.mark.parametrize(
    ("flags", "by_product"),
    [
        (["-g", "-gsplit-dwarf"], "*dwo/*.dwo"),
        (["-fsave-optimization-record"], "*opt.ld.yaml"),
        (["-ffat-lto-objects"], "app"),
        (["-fprofile-use=app.profdata"], "app"),
        (["-flto=thin", "-Wl,--thinlto-cache-dir=cache,--dependency-file=app.d"], "app.d"),
    ],
)
def test_ordinary_flags_are_taken(flags, by_product):
    if "profile" in flags[0]:
        main_object("-fprofile-generate=raw")
        run(*CLANG, "-fprofile-generate=raw", *APP)
        run("./app")
        run("llvm-profdata-22", "merge", "raw", "-o", "app.profdata")
    main_object(*flags)
    link = [*CLANG, *flags, *APP]
    program = improved(link)
    assert run(program["linked"]).stdout == run("./app").stdout
    for file in Path().glob(by_product):
        file.unlink()
    optswarm("cc", "--strict", "--recipes", "optswarm-out", *link)
    assert list(Path().glob(by_product))


def test_a_bare_linker_is_recorded_searched_and_launched():
    compiled("main.c", alike() + "void _start(void) { for (;;) f_all(port[3]); }", *THUMB)
    link = ["ld.lld-22", "main.o", "--gc-sections", "-o", "app"]
    optswarm("cc", "--lto", "--record", "links", *link)
    (program,) = search("--link", "links", "--episodes", 2)["programs"]
    assert program["baseline"] == size_of("app")
    optswarm("cc", "--lto", "--strict", "--recipes", "optswarm-out", *link)
    assert size_of("app") == program["best"] < program["baseline"]


@pytest.mark.parametrize("more", ["-Wl,--oformat=binary", "-Wl,-b,binary,main.c", "short.o"])
def test_raw_images_raw_inputs_and_other_enums_are_taken(more):
    start = "int other(void); void _start(void) { for (;;) f_all(other()); }"
    other = "__attribute__((noinline)) int other(void) { return *(volatile int *)8; }"
    compiled("short.c", other, *THUMB, "-fshort-enums", lto="-flto=thin")
    own = start if more == "short.o" else start + other
    compiled("main.c", alike() + own, *THUMB, lto="-flto=thin")
    script = "SECTIONS { .text : { LONG(0) *(.text*) } /DISCARD/ : { *(.ARM.exidx*) } }"
    improved(
        [*CLANG, *THUMB, "-nostdlib", "-T", small("a.ld", script), "main.o", more, "-o", "app"]
    )


def test_thin_units_may_share_a_macro_and_disagree_on_wchar_t():
    macro = '__asm__(".macro pause_twice\\n pause\\n pause\\n .endm");'
    other = '__attribute__((noinline)) int other(int a) { __asm__("pause_twice"); return a + 1; }'
    compiled("other.c", macro + other, "-fshort-wchar", lto="-flto=thin")
    main_object("-flto=thin", head=macro + "int other(int);", body="n = other(n);")
    linked = improved([*CLANG, "other.o", *APP])["linked"]
    assert run(linked).stdout == run("./app").stdout


def test_a_split_thin_unit_is_refused_with_its_cause():
    text = "struct A { virtual int f(); }; int A::f() { return 1; } int g(A* a) { return a->f(); }"
    compiled("split.cc", text, "-fwhole-program-vtables", "-fno-rtti", lto="-flto=thin")
    assert "split.o: it is split in two" in refusal(
        *CLANG, "split.o", main_object("-flto=thin", "-fsplit-lto-unit"), "-o", "app"
    )


def test_gnu_ld_finds_the_libraries_that_libraries_need():
    shared = ["clang-22", "-shared", "-fPIC"]
    run(*shared, small("inner.c", "int inner = 7;"), "-o", "libinner.so")
    outer = small("outer.c", "extern int inner; int outer(void) { return inner; }")
    run(*shared, outer, "-L.", "-linner", "-o", "libouter.so")
    main_object(head="int outer(void);", body="n += outer();")
    libraries = ["-L.", "-louter", f"-Wl,-rpath,{Path.cwd()}"]
    program = improved([*CLANG, "-fuse-ld=bfd", "main.o", *libraries, "-o", "app"])
    environment = {"LD_LIBRARY_PATH": "."}
    assert run(program["linked"], env=environment).stdout == run("./app", env=environment).stdout


def test_a_symlinked_folder_and_any_bytes_in_names_are_taken():
    odd = os.fsdecode(b'caf\xe9 "$x"\\\n\xef\x9e\x80')
    Path("real", odd).mkdir(parents=True)
    Path(main_object()).rename(f"real/{odd}.o")
    Path("build").symlink_to(Path("real", odd))
    recipes, links = Path("out").absolute(), Path("links").absolute()
    link = [*CLANG, f"../{odd}.o", "-o", f"../{odd}"[:-2] + "app"]
    optswarm("cc", "--record", links, *link, cwd="build")
    stock = Path("build", link[-1])
    expected = run(stock).stdout
    (program,) = search("--link", links, "--episodes", 2, "--out", recipes)["programs"]
    optswarm("cc", "--strict", "--recipes", recipes, *link, cwd="build")
    assert size_of(shutil.copy(stock, "copy")) == program["best"] < program["baseline"]
    assert run(stock).stdout == expected


def blob(size):
    small("blob.s", f'.section .rodata.blob,"a"\n.zero {size}\n.section .note.GNU-stack,""\n')
    run("clang-22", "-c", "blob.s")
    return "blob.o"


def test_a_large_output_is_searched():
    link = [*CLANG, main_object(), blob(70_000_000), "-o", "app"]
    (program,) = search("--link", "--episodes", 2, "--workers", 1, "--", *link)["programs"]
    assert 70_000_000 < program["best"] < program["baseline"]


def test_a_limit_is_met_before_the_stock_link_runs():
    # The stock link would fail only once it has compiled everything.
    main_object(head="void nowhere(void);", body="nowhere();")
    assert "fails by itself" in refusal(*CLANG, *APP)
    assert "limit of 160 MiB" in refusal(*CLANG, blob(170 << 20), *APP)
    stores = "store volatile i8 0, ptr null\n" * 2_000_001
    run(
        "llvm-as-22", small("large.ll", f"{target_lines()}define void @f() {{\n{stores}ret void }}")
    )
    assert "limit is 2000000" in refusal(*CLANG, "-Wl,-u,f", "-Wl,large.bc", *APP)


def target_lines():
    text = run("llvm-dis-22", "main.o", "-o", "-").stdout
    return "".join(re.findall("^target .*\n", text, re.MULTILINE))


def test_errors_name_the_option_that_was_typed():
    main_object("-ffat-lto-objects")
    assert "add -flto -ffat-lto-objects" in refusal(*CLANG, *APP)
    main_object()
    assert "option -fcs-profile-generate;" in refusal(*CLANG, "-fcs-profile-generate", *APP)
    assert "option -Wl,--lto-emit-asm;" in refusal(*CLANG, "-Wl,--lto-emit-asm", *APP)
    Path(small("ld.other", '#!/bin/sh\nexec ld.lld-22 "$@"\n')).chmod(0o755)
    assert "cannot follow" in refusal(*CLANG, "--ld-path=./ld.other", *APP)
    gone = optswarm("search", "--link", "--ship", "gzip {}", "--", *CLANG, *APP, status=1)
    assert "--ship has removed its file" in gone.stderr


def test_errors_name_the_line_of_a_recipe():
    link = [*CLANG, main_object(), "-o", "app"]
    text = Path(improved(link)["recipe"]).read_text()
    recipe = json.loads(text)

    def complaint(wrong, part):
        small("recipes/app.json", wrong)
        done = optswarm("cc", "--strict", "--recipes", "recipes", *link, status=None)
        line = wrong[: wrong.index(part)].count("\n") + 1
        assert done.returncode != 0
        assert f"(line {line})" in done.stderr
        return done.stderr

    assert "not a recipe" in complaint(text.replace(' "scope"', '<<<<<<< HEAD\n "scope"'), "<<<")
    assert "not a recipe" in complaint(text.replace('"final_pipeline"', '"last"'), '"last"')
    wrong = json.dumps({**recipe, "link_flags": ["-Wl,--other"]}, indent=1)
    assert "not a linker flag" in complaint(wrong, "--other")
    assert "not an attribute" in complaint(text.replace('"minsize"', '"tiny"', 1), '"tiny"')


@pytest.mark.parametrize("flags", ["-MD", "-MMD -MP"])
def test_a_makefile_settles_and_follows_its_recipes(flags):
    main_object()
    rules = f"main.o: main.c main.d\n\t$(CC) -w -Oz {flags} -c main.c\nmain.d:\n-include main.d\n"
    small("Makefile", "app: main.o\n\t$(CC) -Oz main.o -o app\n" + rules)
    run("clang-22", "-w", *flags.split(), "-MF", "plain.d", "-c", "main.c")
    Path("main.o").unlink()
    Path("recipes").mkdir()
    make = ["make", f"CC={OPTSWARM} cc --lto --record links --recipes recipes clang-22"]

    def size_after_make():
        run(*make)
        run(*make, "--question")
        # So that the next change is later, however coarse the file system's clock is.
        time.sleep(0.02)
        return size_of("app")

    stock = size_after_make()
    (program,) = search("--link", "links", "--episodes", 2)["programs"]
    shutil.copy(program["recipe"], "recipes/app.json")
    assert size_after_make() == program["best"] < stock
    if "-MP" not in flags:
        assert Path("main.d").read_text().count(":") == Path("plain.d").read_text().count(":")
    recipe = json.loads(Path(program["recipe"]).read_text())
    small("recipes/app.json", json.dumps({**recipe, "compilers_own": True}))
    assert size_after_make() == stock
    Path("recipes/app.json").unlink()
    assert size_after_make() == stock
