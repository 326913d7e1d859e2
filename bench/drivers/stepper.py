"""Runs within gdb. Steps through main, and writes what the debugger saw to steps.json.

The true chain of calls is not the debugger's: it comes from watching each call and return. Frames
are looked at once for each pair of instruction and return address.
"""

import json
import os
from pathlib import Path
from typing import Any

import gdb  # type: ignore[import]

LINKS = os.environ["STEPPER_LINKS"].split()
MOST_STEPS = 200_000


def number(value: Any) -> int:
    return int(value) & (1 << 8 * int(value.type.sizeof)) - 1


def variables(frame: Any) -> list[tuple[str, str, int | None]]:
    """Each value is None if it is optimized out."""
    found: list[tuple[str, str, int | None]] = []
    try:
        block = frame.block()
    except RuntimeError:
        return found
    while block is not None and not block.is_static:
        for symbol in filter(lambda one: one.is_variable or one.is_argument, block):
            try:
                value = symbol.value(frame)
                shown = None if value.is_optimized_out else number(value)
            except gdb.error:
                shown = None
            found.append((frame.name(), symbol.name, shown))
        block = None if block.function else block.superblock
    return found


def look(end: int) -> dict[str, Any]:
    frame, seen = gdb.newest_frame(), []
    physical: list[int] = []
    try:
        while frame is not None and len(physical) < 64 and end not in physical:
            if frame.type() == gdb.NORMAL_FRAME:
                physical.append(frame.pc())
            seen += variables(frame)
            frame = frame.older()
    except gdb.error:
        pass
    top = number(gdb.newest_frame().read_register("sp"))
    return {"frames": physical[1:], "variables": seen, "sp": top}


def left_return_address(frame: Any, after: int) -> bool:
    if LINKS:
        return any(number(frame.read_register(name)) & ~1 == after & ~1 for name in LINKS)
    return number(gdb.parse_and_eval("*(unsigned long *)$sp")) == after


def step_through() -> list[dict[str, Any]]:
    gdb.execute("tbreak *main\ncontinue", to_string=True)
    frame = gdb.newest_frame()
    gdb.execute("set backtrace past-main on")
    while frame.type() != gdb.NORMAL_FRAME:
        frame = frame.older()
    end = frame.older().pc()
    # A call is [return address, whether it has returned]. Thumb-1's far jump never does.
    calls = [[end, 1]]
    steps: list[dict[str, Any]] = []
    visited = set()
    code: dict[int, Any] = {}
    pc = frame.pc()
    before: list[int] = []
    for _ in range(MOST_STEPS):
        if pc == end:
            break
        if pc not in code:
            (code[pc],) = gdb.newest_frame().architecture().disassemble(pc)
        text = code[pc]["asm"]
        if (key := (pc, calls[-1][0])) not in visited:
            visited.add(key)
            truth = {"pc": pc, "text": text, "calls": calls[::-1], "before": before[-40:]}
            steps.append({**truth, **look(end)})
        after, may_call = pc + code[pc]["length"], text.startswith(("bl", "jal", "call"))
        before.append(pc)
        gdb.execute("stepi", to_string=True)
        pc = gdb.newest_frame().pc()
        if may_call and left_return_address(gdb.newest_frame(), after):
            calls.append([after, 0])
            continue
        for depth in reversed(range(max(1, len(calls) - 2), len(calls))):
            if calls[depth][0] == pc:
                calls[depth][1] = 1
                del calls[depth:]
                break
    for step in steps:
        step["calls"] = [back for back, has_returned in step["calls"] if has_returned]
    return steps


gdb.execute("set suppress-cli-notifications on\nset trust-readonly-sections on")
gdb.execute(f"target remote {os.environ['STEPPER_SOCKET']}")
Path("steps.json").write_text(json.dumps(step_through()))
gdb.execute("kill")
