"""What `cmake --install` gives. scripts/clean-roots tries the packages on bare systems."""

import re
from pathlib import Path

import pytest

from daemons import BUILD, ROOT, run
from programs import optswarm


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
