"""No choice of ours may make a file larger."""

from daemons import run
from test_wrong_code import RV64, firmware, improved, runs_as_stock, work

TINY = "OWN unsigned f0(unsigned x, unsigned y) { return x % 7 + y; }" + work(
    "f0(x, #) * f0(x >> 2, x)", count=3
)


def test_shared_prologues_are_left_out_where_their_library_costs_more():
    link = firmware(RV64, (TINY,))
    program = improved(link)
    assert "__riscv_save" not in run("llvm-nm-22", program["linked"]).stdout
    runs_as_stock("qemu-riscv64", program["linked"])
