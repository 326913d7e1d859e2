"""Linker scripts for a generated link. The program prints whether each thing is in its place."""

from link_draft import Draft, Unit

# An attribute, and a pattern that selects the function `erase` when it has that attribute.
FUNCTION_PATTERNS = (
    ("", "*(.text.erase)"),
    ("", "*(.text*erase*)"),
    ("", "*(.t*.erase)"),
    ("", "*(.text.e[q-s]as?)"),
    ("", "KEEP(*(SORT_BY_NAME(.text.eras*)))"),
    ("__attribute__((hot))", "*(.text.hot .text.hot.*)"),
    ("__attribute__((cold))", "*(.text.unlikely.erase)"),
    ('__attribute__((section(".ramfunc")))', "*(.ramfunc)"),
)
VARIABLE_PATTERNS = (
    "*(.data.boots .sdata.boots .bss.boots .sbss.boots)",
    "*(.[bds]*.boots)",
    "*(.[bds]*boot[s]*)",
)


def region(draft: Draft, sections: list[str], name: str, pattern: str) -> str:
    """Adds an output section, and returns its bounds as two arguments in C."""
    start, end = f"{name}_start", f"{name}_end"
    sections.append(f".{name} : {{ HIDDEN({start} = .); {pattern} HIDDEN({end} = .); }}")
    draft.header.append(f"HIDDEN extern const char {start}[], {end}[];")
    return f"{start}, {end}"


def says_where_it_runs(name: str, bounds: str) -> str:
    # Taking the function's address would keep the search from changing how it is called.
    return f'show("placed: {name}", called_from({bounds}));'


def placed_function(draft: Draft) -> None:
    if not draft.sometimes("placed function", 0.35):
        return
    attribute, pattern = draft.chance.choice(FUNCTION_PATTERNS)
    bounds = region(draft, draft.placed_code, "ram_code", pattern)
    draft.function(draft.any_bitcode(), "erase", attribute, says_where_it_runs("erase", bounds))
    draft.call("erase")


def placed_unit(draft: Draft) -> None:
    """Only under ThinLTO does a bitcode file become an object of its own, named after it."""
    if draft.lto != "thin" or draft.gnu_ld or not draft.sometimes("placed unit", 0.4):
        return
    unit = Unit("urgent", bitcode=True)
    draft.others.append(unit)
    bounds = region(draft, draft.placed_code, "unit_code", "*urgent.o(.text .text.*)")
    for name in ("serve", "reply"):
        draft.function(unit, name, extra=says_where_it_runs(name, bounds))
        draft.call(name)


def placed_variable(draft: Draft) -> None:
    """It is used with its neighbours, so that merging them would pay."""
    if not draft.sometimes("placed variable", 0.3):
        return
    bounds = region(draft, draft.placed_data, "backup", draft.chance.choice(VARIABLE_PATTERNS))
    value = draft.chance.choice(["", " = 9"])
    names = ("starts", "boots", "errors", "mode")
    draft.header += [f"HIDDEN extern volatile unsigned {name};" for name in names]
    draft.work.lines += [f"volatile unsigned {name}{value};" for name in names]
    draft.steps.append("starts += {v}; errors ^= mode; {w} += boots++; mode = a;")
    draft.statements.append(f'show("placed: boots", inside((void *)&boots, {bounds}));')


def placed_strings(draft: Draft) -> None:
    if not draft.sometimes("placed strings", 0.3):
        return
    pattern = draft.chance.choice(["*(.rodata .rodata.*)", "*(.rodata.str* .rodata..L.str*)"])
    bounds = region(draft, draft.placed_code, "strings", pattern)
    sums = " + ".join(f'inside("word {i}", {bounds})' for i in range(4))
    draft.function(draft.any_bitcode(), "talk", extra=f'show("placed: strings", {sums});')
    draft.call("talk")


def start_up_first(draft: Draft) -> None:
    """No rule says so: `_start` is first because its object is the first native one."""
    if not draft.platform.bare or not draft.sometimes("start-up code first", 0.5):
        return
    draft.header.append("extern const char _start[], code_start[];")
    # On Thumb, a function's address is odd.
    draft.statements.append('show("placed: _start", inside(_start, code_start, code_start + 2));')


def script(draft: Draft) -> str:
    """A bare program's whole layout, or additions to the usual one. Empty if none is needed."""
    code, data = ("\n  ".join(sections) for sections in (draft.placed_code, draft.placed_data))
    if not draft.platform.bare:
        additions = ((code, "BEFORE .text"), (data, "BEFORE .bss"))
        return "".join(f"SECTIONS {{\n  {one}\n}} INSERT {at};\n" for one, at in additions if one)
    origin = draft.platform.origin
    if not (code or data or origin or "start-up code first" in draft.features):
        return ""
    arrays = "\n  ".join(
        f".{name} : {{ __{name}_start = .; KEEP(*(SORT_BY_INIT_PRIORITY(.{name}.*)))"
        f" KEEP(*(.{name})) __{name}_end = .; }} >RAM :ram"
        for name in ("init_array", "fini_array")
    )
    code, data = code.replace("}", "} >FLASH :flash"), data.replace("}", "} >RAM :ram")
    # One segment for each memory: two in one page would take away each other's permissions.
    return f"""MEMORY {{
  FLASH (rx) : ORIGIN = {origin + 0x100000:#x}, LENGTH = 64K
  RAM (rw) : ORIGIN = {origin + 0x200000:#x}, LENGTH = 64K
}}
PHDRS {{ flash PT_LOAD; ram PT_LOAD; }}
SECTIONS {{
  {code}
  .text : {{ code_start = .; *(.text*) }} >FLASH :flash
  .rodata : {{ *(.rodata* .srodata*) }} >FLASH :flash
  {arrays}
  {data}
  .data : {{ *(.data* .sdata*) }} >RAM :ram
  .bss : {{ *(.bss* .sbss*) }} >RAM :ram
  /DISCARD/ : {{ *(.ARM.exidx*) }}
}}
"""
