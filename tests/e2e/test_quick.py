"""`cc --quick`: a smaller link with no search."""

from pathlib import Path

import pytest

from daemons import run
from links import CLANG, alike
from programs import optswarm, small
from test_wrong_code import ATOMICS, EXCEPTIONS, RV32, THUMB, code_of, firmware, output


def text_bytes(file):
    return int(run("llvm-size-22", file).stdout.splitlines()[1].split()[0])


@pytest.mark.parametrize(("qemu", "target"), [("qemu-arm", THUMB), ("qemu-riscv32", RV32)])
def test_it_is_smaller_runs_the_same_and_repeats(qemu, target):
    link = [*firmware(target, (ATOMICS,)), "-Wl,-Map=app.map"]
    run(*link)
    stock = Path("app").rename("stock")
    assert optswarm("cc", "--quick", "--strict", *link).stderr == ""
    assert text_bytes("app") < text_bytes(stock)
    assert output(qemu, "app") == output(qemu, stock)
    assert "OUTLINED_CODE" in code_of("app")
    assert "OUTLINED_CODE" in Path("app.map").read_text()
    first = Path("app").read_bytes()
    optswarm("cc", "--quick", *link)
    assert Path("app").read_bytes() == first


def test_the_plain_link_stands_where_nothing_is_gained():
    link = ["clang-22", "-Oz", "-flto", "-fuse-ld=lld", small("one.c", "int main(void) {}")]
    run(*link, "-o", "stock")
    optswarm("cc", "--quick", *link, "-o", "app")
    assert text_bytes("app") <= text_bytes("stock")


def test_a_link_without_bitcode_says_why_it_gains_nothing():
    optswarm("cc", "--quick", "clang-22", "-c", small("one.c", "int main(void) {}"))
    link = ["clang-22", "-fuse-ld=lld", "one.o", "-o", "app"]
    assert "-flto" in optswarm("cc", "--quick", *link).stderr
    run("./app")
    optswarm("cc", "--quick", "--strict", *link, status=1)
    assert not Path("app").exists()


def test_only_a_function_whose_frame_would_grow_gives_its_presets_up():
    def with_frame_pointer(*flags):
        source = small("main.c", alike() + "int main(int n, char **v) { return f_all(n); }")
        run("clang-22", "-Oz", "-flto", *flags, "-c", source)
        optswarm("cc", "--quick", "--strict", *CLANG, "main.o", "-o", "app")
        return "%rsp, %rbp" in code_of("app", "--disassemble-symbols=put")

    assert with_frame_pointer()
    assert not with_frame_pointer("-Wframe-larger-than=1")
    assert "OUTLINED_CODE" in code_of("app")


@pytest.mark.parametrize("flags", [["-Os", "-g", "-flto"], ["-Oz", "-flto=thin"]])
def test_it_keeps_exceptions_whether_or_not_the_stock_link_tells_the_baseline(flags):
    run("clang++-22", "-w", *flags, "-c", small("main.cc", EXCEPTIONS))
    link = ["clang++-22", *flags, "-fuse-ld=lld", "main.o"]
    run(*link, "-o", "stock")
    assert optswarm("cc", "--quick", "--strict", *link, "-o", "app").stderr == ""
    assert text_bytes("app") < text_bytes("stock")
    assert run("./app").stdout == run("./stock").stdout
