"""Running optswarm and the stock tools as a user would."""

import json
import os
import shutil
from pathlib import Path

import pytest

from daemons import OPTSWARM, ROOT, run

SAMPLE = ROOT / "examples/lzpack.c"
SMALL = """\
int printf(const char *, ...);
static int gcd(int a, int b) { while (b) { int r = a % b; a = b; b = r; } return a; }
int sum(const int *v, int n) {
  int s = 0;
  for (int i = 0; i < n; ++i) s += gcd(v[i], 360);
  return s;
}
int main(void) {
  int v[6] = {12, 35, 48, 77, 90, 121};
  for (int n = 1; n <= 6; ++n) printf("%d %d %d %d\\n", n, 1, sum(v, n), gcd(n, 4));
  return 0;
}
"""


# Linux's exit is 1 and write is 4.
SYSTEM_CALL = """
static void call(long number, long a, long b, long c) {
#ifdef __riscv
  register long r0 __asm__("a0") = a, r1 __asm__("a1") = b, r2 __asm__("a2") = c;
  register long which __asm__("a7") = number == 1 ? 93 : 64;
  __asm__ volatile("ecall" : "+r"(r0) : "r"(r1), "r"(r2), "r"(which) : "memory");
#elif defined __x86_64__
  number = number == 1 ? 60 : 1;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#else
  register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  __asm__ volatile("push {r7}; mov r7, %3; svc 0; pop {r7}"
                   : "+r"(r0) : "r"(r1), "r"(r2), "r"(number) : "memory");
#endif
}
"""


def optswarm(*words, **options):
    return run(OPTSWARM, *words, **options)


def search(*words, **options):
    return json.loads(optswarm("search", "--json", *words, **options).stdout)


def small(name="small.c", text=SMALL):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def tool(name):
    """A program from scripts/tools, or else the test is skipped; in CI it must be there."""
    found = shutil.which(name, path=f"{ROOT}/build/tools/bin:{os.environ['PATH']}")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def size_of(path):
    text, data = run("llvm-size-22", path).stdout.split()[6:8]
    return int(text) + int(data)


def stock_size(bitcode, flags=()):
    pic = "PIC Level" in run("llvm-dis-22", bitcode, "-o", "-").stdout
    model = ["--relocation-model=pic"] if pic else []
    run("llc-22", "-O2", "-filetype=obj", *model, *flags, bitcode, "-o", "stock.o")
    return size_of("stock.o")


def winner(result):
    return (
        [Path(program["bitcode"]).read_bytes() for program in result["programs"]],
        result["episodes"],
        result["steps"],
    )
