"""No choice of ours may make a file larger."""

from daemons import run
from programs import optswarm, search, size_of
from test_machine_code import CALLS, searched
from test_machine_code import firmware as alike_functions
from test_wrong_code import RV64, firmware, runs_as_stock, work

TINY = "OWN unsigned f0(unsigned x, unsigned y) { return x % 7 + y; }" + work(
    "f0(x, #) * f0(x >> 2, x)", count=3
)


def test_shared_prologues_are_left_out_where_their_library_costs_more():
    link = firmware(RV64, (TINY,))
    run(*link)
    program = searched(link)
    assert program["status"] == "improved"
    assert "__riscv_save" not in run("llvm-nm-22", program["linked"]).stdout
    runs_as_stock("qemu-riscv64", program["linked"])
    optswarm("cc", "--quick", *link)
    assert size_of("app") < program["baseline"]


def test_a_frame_that_conventions_make_too_large_costs_only_conventions():
    cpu = "-mcpu=cortex-m0"
    link = alike_functions("qemu-arm", 1, cpu, "--target=thumbv6m-none-eabi", extra=CALLS)
    link.insert(-2, run("arm-none-eabi-gcc", cpu, "-print-libgcc-file-name").stdout.strip())
    options = ("--episodes", 100, "--max-stack-growth", 0, "--no-compare")
    assert search("--link", *options, "--", *link)["programs"][0]["status"] == "improved"
