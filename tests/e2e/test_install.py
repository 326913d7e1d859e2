"""What `cmake --install` gives. scripts/clean-roots tries the packages on bare systems."""

import json
import re
from pathlib import Path

import pytest

from daemons import BUILD, ROOT, run
from programs import optswarm, search, small


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def test_a_backend_builds_against_the_installed_package(prefix):
    configure = ["cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"]
    run(*configure, "-S", ROOT / "examples/backend", "-B", "rpn")
    run("cmake", "--build", "rpn")
    assert "commute" in run("rpn/rpn", "actions").stdout


# What a program for release 4cf665b could name, and optswarm itself no longer does.
RELEASED_NAMES = """
void use(optswarm::WorkGraph& graph, optswarm::Spread& spread, llvm::MachineFunction& function) {
  graph.take(graph.next());
  graph.finish(0, graph.ready() + graph.left());
  spread.give_back(spread.next());
  spread.finish(spread.take(spread.ready()).count(), {});
  using namespace optswarm::machine;
  if (isa_of(function) == Isa::kX86) (void)Ruler(function).bytes(function.front().front());
  (void)Freedoms(function.getTarget()).of(function.getFunction());
}
"""


def test_every_installed_header_compiles_and_so_does_every_released_path(prefix):
    folder = prefix / "include/optswarm"
    installed = {str(path.relative_to(folder)) for path in folder.rglob("*.*")}
    assert set((ROOT / "tests/stored/headers.txt").read_text().split()) - installed == set()
    includes = "".join(f'#include "{name}"\n' for name in sorted(installed) if name.endswith(".h"))
    # Other libraries' headers are where this build found them.
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    own = (one for one in commands if one["file"].endswith(("machine/stubs.cc", "cli/search.cc")))
    flags = re.findall(r" (-isystem \S+|-D\w+)", " ".join(one["command"] for one in own))
    source = small("all.cc", includes + RELEASED_NAMES)
    run("clang++-22", "-std=c++20", "-fsyntax-only", "-I", folder, *" ".join(flags).split(), source)


def test_no_header_in_the_tree_only_forwards():
    folders = [one for one in ROOT.iterdir() if not one.name.startswith(("build", "."))]
    headers = [header for folder in folders for header in folder.glob("**/*.h")]
    assert ROOT / "machine/stubs.h" in headers
    forwards = re.compile(r"(\n|//.*\n|#pragma once\n|#include .*\n)*")
    assert [header for header in headers if forwards.fullmatch(header.read_text())] == []


def test_parts_that_no_longer_exist_are_not_listed_but_accepted():
    gone = ["bandit", "crossover", "detours", "estimate", "leaps"]
    text = optswarm("search", "--help").stdout
    listed = (
        re.search(r"(?s)Leave a part of auto out:(.*?)\n  --", text)[1].replace(",", " ").split()
    )
    assert "conventions" in listed
    assert not set(gone) & set(listed)
    without = [word for part in gone for word in ("--without", part)]
    plain, other = (
        search(small(), "--episodes", 2, "--out", out, *more)["programs"][0]
        for out, more in (("plain", []), ("other", without))
    )
    assert Path(other["object"]).read_bytes() == Path(plain["object"]).read_bytes()


def test_the_deb_names_only_packages_of_the_list():
    settings = (BUILD / "CPackConfig.cmake").read_text()
    fields = dict(re.findall(r'CPACK_DEBIAN_PACKAGE_(DEPENDS|SUGGESTS) "(.*)"', settings))
    assert "clang-22" in fields["DEPENDS"].split(", ")
    assert set(fields["SUGGESTS"].split(", ")) < set((ROOT / "packages.txt").read_text().split())


def test_the_man_page_has_every_command_with_its_flags_and_examples(prefix):
    page = prefix / "share/man/man1/optswarm.1"
    done = run("groff", "-man", "-Tascii", "-ww", "-rHY=0", "-rLL=200n", "-P-cbu", page)
    assert done.stderr == ""
    sections = dict(re.findall(r"(?ms)^   (\w+)\n(.*?)(?=^ {0,3}\w)", done.stdout))
    commands = re.findall(r"(?m)^  ([a-z]+)  ", optswarm("--help").stdout)
    assert list(sections) == commands
    assert "search" in commands
    for command in commands:
        flags, examples = optswarm(command, "--help").stdout.split("Examples:\n")
        for text in re.findall(r"(?m)^  (--[a-z-]+)", flags) + examples.strip().splitlines():
            assert text.strip() in sections[command]


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        ("man", "man/man1/optswarm.1"),
        ("bash", "bash-completion/completions/optswarm"),
        ("zsh", "zsh/vendor-completions/_optswarm"),
    ],
)
def test_the_program_prints_what_is_installed(prefix, kind, file):
    assert optswarm("manual", kind).stdout == (prefix / "share" / file).read_text()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("se", "search serve"),
        ("search --obj", "--objective"),
        ("search a.c --strategy r", "random"),
        ("worker --j", "--join"),
        ("search a", ""),
    ],
)
def test_bash_completes(prefix, typed, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _optswarm optswarm "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/optswarm"
    assert run("bash", "-c", script, file, "optswarm", *typed.split()).stdout.strip() == offered


def test_zsh_completes(prefix):
    Path(".zshrc").write_text(
        f"fpath=({prefix}/share/zsh/vendor-completions $fpath); autoload compinit; compinit -u\n"
        'optswarm() { print -r "$@" >typed; exit }\n'
    )
    script = r"""zmodload zsh/zpty; zpty shell env ZDOTDIR=$PWD zsh -di
        zpty -w shell $'optswarm sea\t--obj\tins\t'; zpty -r shell"""
    run("zsh", "-fc", script, status=None)
    assert Path("typed").read_text() == "search --objective instructions\n"
