"""Features of a generated link that the linker decides: members, order, overrides and exports."""

from link_draft import Draft, Unit


def archives(draft: Draft) -> None:
    """`driver` and `helper` refer to each other. Nothing needs `spare`."""
    if not draft.sometimes("archives", 0.65):
        return
    driver, helper, spare = (
        Unit(name, bitcode=draft.chance.random() < 0.4) for name in ("driver", "helper", "spare")
    )
    draft.members += [driver, helper]
    draft.header += ["unsigned help(unsigned);", "extern unsigned driver_level;"]
    driver.lines.append("unsigned driver_level = 5;")
    draft.function(driver, "drive", extra="a += help(b);")
    helper.lines.append("unsigned help(unsigned a) { return a * 3 + driver_level++; }")
    if draft.sometimes("member of dead code", 0.5):
        draft.main.lines.append("static int debugging;\nvoid debug(void) { debugging = 0; }")
        draft.statements.append("if (debugging) x += drive(s, x, 1);")
    else:
        draft.call("drive")
    if draft.sometimes("member that nothing needs", 0.4):
        draft.members.append(spare)
        spare.lines.append("unsigned optional(void) { return 77; }")
        draft.main.lines.append("WEAK unsigned optional(void);")
        draft.statements.append('show("optional", optional ? optional() : 0);')
    name_members(draft)


def name_members(draft: Draft) -> None:
    objects = [member.object for member in draft.members]
    forms = [
        "archive",
        "thin archive",
        "whole archive",
        "group",
        *["start-lib"] * (not draft.gnu_ld),
    ]
    form = draft.one_of(*forms)
    # A linker's own --lto options begin as -ltools does.
    name = draft.chance.choice(["board", "drivers", "io", "tools"])
    words = draft.chance.choice([[f"lib{name}.a"], ["-L.", f"-l{name}"]])
    if form == "start-lib":
        draft.archives = ["-Wl,--start-lib", *objects, "-Wl,--end-lib"]
        return
    if form == "group":
        draft.commands.append(["llvm-ar-22", "rc", "libfirst.a", objects.pop(1)])
        words = ["-Wl,--start-group", "libfirst.a", *words, "-Wl,--end-group"]
    if form == "whole archive":
        words = ["-Wl,--whole-archive", *words, "-Wl,--no-whole-archive"]
    mode = "rcT" if form == "thin archive" else "rc"
    draft.commands.append(["llvm-ar-22", mode, f"lib{name}.a", *objects])
    draft.archives = words


def weak_symbols(draft: Draft) -> None:
    """The second definition is strong or weak too. In a member, it counts only if that comes in."""
    if not draft.sometimes("weak symbols", 0.6):
        return
    for name in ("handler", "fallback"):
        first = draft.any_unit()
        rivals = [unit for unit in (draft.main, draft.work, draft.runtime) if unit is not first]
        second = draft.chance.choice(rivals + draft.members * 2)
        strength = draft.chance.choice(["", "", "WEAK "])
        draft.header.append(f"void {name}(void);")
        for unit, prefix in ((first, "WEAK "), (second, strength)):
            unit.lines.append(f'{prefix}void {name}(void) {{ show("{name} of {unit.name}", 0); }}')
        draft.statements.append(f"{name}();")


def constructors(draft: Draft) -> None:
    if not draft.sometimes("constructors", 0.7):
        return
    for unit in draft.objects() + draft.members:
        for i in range(draft.chance.randrange(3)):
            kind = draft.chance.choice(["constructor"] * 3 + ["destructor"])
            ranked = draft.sometimes("priorities", 0.3)
            priority = f"({draft.chance.choice([101, 200, 1000])})" if ranked else ""
            unit.lines.append(
                f"__attribute__(({kind}{priority})) static void {unit.name}_{i}(void) {{"
                f' show("{kind} of {unit.name}", {i}); }}'
            )


def tables(draft: Draft) -> None:
    if not draft.sometimes("tables", 0.4):
        return
    draft.header += [
        "struct hook { const char *name; unsigned (*run)(unsigned); };",
        "HIDDEN extern struct hook __start_hooks[], __stop_hooks[];",
    ]
    for unit in draft.objects() + draft.members:
        for i in range(draft.chance.randrange(unit is draft.main, 3)):
            name = f"{unit.name}_hook{i}"
            unit.lines += [
                f"static unsigned {name}(unsigned a) {{ return a * 5 + {i}; }}",
                '__attribute__((used, retain, section("hooks")))',
                f'static struct hook {name}_entry = {{"{name}", {name}}};',
            ]
    draft.statements.append(
        "for (struct hook *h = __start_hooks; h < __stop_hooks; ++h) show(h->name, x = h->run(x));"
    )


def wrap(draft: Draft) -> None:
    if not draft.sometimes("wrap", 0.25):
        return
    draft.header.append("unsigned measure(unsigned), __real_measure(unsigned);")
    owner, wrapper = draft.chance.sample([draft.work, draft.runtime], 2)
    owner.lines.append("unsigned measure(unsigned a) { return a / 4 + 1; }")
    wrapper.lines.append(
        'unsigned __wrap_measure(unsigned a) { show("wrapped", a); return __real_measure(a) * 3; }'
    )
    draft.statements.append('show("measure", x += measure(x));')
    draft.link_flags.append("-Wl,--wrap=measure")


DEPENDENCY = """\
unsigned called_back(unsigned);
unsigned dependency_level = 3;
static unsigned started;
__attribute__((constructor)) static void start(void) { started = dependency_level++; }
__attribute__((weak)) unsigned preferred(void) { return 1; }
unsigned depend(unsigned a) { return called_back(a) + dependency_level + started + preferred(); }
"""


def dependency(draft: Draft) -> None:
    """A shared library that calls into the link, which therefore has to export what it calls."""
    if draft.platform.bare or not draft.sometimes("shared dependency", 0.3):
        return
    draft.files["dependency.c"] = DEPENDENCY
    build = ["clang-22", *draft.platform.flags, "-Oz", "-fPIC", "-shared", "-fuse-ld=lld"]
    build += ["dependency.c", "-o", "libdependency.so"]
    if draft.sometimes("needed by path", 0.4):
        draft.libraries.append("$PWD/libdependency.so")
    else:
        build.append("-Wl,-soname,libdependency.so")
        draft.libraries += ["-L.", "-ldependency", "-Wl,-rpath,$ORIGIN"]
    draft.commands.append(build)
    draft.header += ["unsigned depend(unsigned);", "extern unsigned dependency_level;"]
    draft.any_bitcode().lines += [
        "unsigned called_back(unsigned a) { return a ^ 0x55; }",
        "unsigned preferred(void) { return 2; }",
    ]
    draft.statements.append('dependency_level += x & 7; show("depend", x += depend(x));')


def exports(draft: Draft) -> None:
    """The program asks the dynamic linker which of its names it can see, and in which version."""
    if draft.platform.bare or not (draft.shared or draft.sometimes("export-dynamic", 0.15)):
        return
    if not draft.shared:
        draft.link_flags.append("-Wl,--export-dynamic")
    draft.function(draft.any_bitcode(), "offered")
    names = ["offered", "work", "mix", "show", "drive", "help", "optional", "f0", "f1"]
    draft.header.append("void *dlsym(void *, const char *);")
    draft.statements += [f'show("exports {name}", !!dlsym(0, "{name}"));' for name in names]
    if draft.members and draft.sometimes("exclude-libs", 0.5):
        draft.link_flags.append("-Wl,--exclude-libs,ALL")
    if not draft.shared:
        return
    draft.header.append("unsigned policy(void);")
    draft.any_bitcode().lines.append("WEAK unsigned policy(void) { return 1; }")
    draft.host.append("unsigned policy(void) { return 2; }")
    draft.statements.append('show("the host overrides", policy());')
    if draft.sometimes("version script", 0.6):
        draft.files["versions.map"] = (
            "FIRST { global: run; pol*; called_b*; prefer*; driv*; hel*; local: *; };\n"
            "SECOND { global: offered; } FIRST;\n"
        )
        draft.link_flags.append("-Wl,--version-script=versions.map")
        draft.header.append("void *dlvsym(void *, const char *, const char *);")
        draft.statements += [
            f'show("offered in {version}", !!dlvsym(0, "offered", "{version}"));'
            for version in ("FIRST", "SECOND")
        ]


def pruning(draft: Draft) -> None:
    if draft.sometimes("gc-sections", 0.5):
        draft.link_flags.append("-Wl,--gc-sections")
    if not draft.gnu_ld and draft.sometimes("icf", 0.3):
        draft.link_flags.append(f"-Wl,--icf={draft.chance.choice(['all', 'safe'])}")
