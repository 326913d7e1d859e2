"""Small links on which two episodes gain, and their stock results."""

import shutil
from pathlib import Path

from daemons import run
from programs import optswarm, search, small

CLANG = ["clang-22", "-w", "-Oz", "-flto", "-fuse-ld=lld"]
THUMB = ["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", "-ffreestanding", "-Os"]


def alike(count=12):
    """Defines `int f_all(int)`, out of functions that can share much code."""
    text = """static volatile int port[4];
      __attribute__((noinline)) static int put(int a, int b) { port[a & 3] = b; return port[1]; }
    """
    for i in range(count):
        text += f"""__attribute__((noinline)) static int f{i}(int a, int b, int c) {{
          int r = put(1, a + {i}); r += put(2, b ^ r); r += put(3, c - r);
          return r * a + b * c + {i}; }}
        """
    calls = " ".join(f"a += f{i}(port[0], a & 255, port[2] & 255) & 255;" for i in range(count))
    return text + f"int f_all(int a) {{ {calls} return a; }}\n"


def compiled(name, text, *flags, lto="-flto"):
    run("clang-22", "-w", "-fwrapv", "-Oz", *[lto] * bool(lto), *flags, "-c", small(name, text))
    return Path(name).with_suffix(".o").name


def main_object(*flags, body="", head=""):
    text = f"int printf(const char *, ...);\n{head}\n{alike()}"
    text += f'int main(int n, char **v) {{ {body} printf("%d\\n", f_all(n)); }}\n'
    return compiled("main.c", text, *flags)


def improved(link, *options):
    """Searches a link that has to gain. `cc` and `validate` must agree. Leaves the stock file."""
    shutil.rmtree("optswarm-out", ignore_errors=True)
    (program,) = search("--link", "--episodes", 2, "--workers", 1, *options, "--", *link)[
        "programs"
    ]
    assert program["status"] == "improved"
    optswarm("validate", "optswarm-out")
    optswarm("cc", "--strict", "--recipes", "optswarm-out", *link, errors="replace")
    assert Path(link[-1]).read_bytes() == Path(program["linked"]).read_bytes()
    run(*link, errors="replace")
    return program


def places(file):
    """The output section of each symbol."""
    rows = (row.split("|") for row in run("llvm-nm-22", "-f", "sysv", file).stdout.splitlines())
    return {row[0].strip(): row[6].strip() for row in rows if len(row) == 7}
