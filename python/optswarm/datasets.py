"""Benchmarks: files, folders of them, and generator://csmith/SEED or generator://llvm-stress/SEED."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from .connection import StrPath
from .errors import BadRequestError

SOURCES = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
Dataset = StrPath | Iterable[StrPath]
_LARGEST = 64 << 20


def benchmarks(dataset: Dataset) -> list[str]:
    """The benchmarks that a name, a folder or a list of those stands for."""
    if not isinstance(dataset, str | os.PathLike):
        return [name for part in dataset for name in benchmarks(part)]
    name = os.fspath(dataset).removeprefix("file://")
    if not os.path.isdir(name):
        return [name]
    found = sorted(
        str(path)
        for path in Path(name).rglob("*")
        if path.suffix.lower() in (*SOURCES, ".ll", ".bc") and path.is_file()
    )
    if not found:
        raise BadRequestError(f"{name}: the folder has no C, C++, IR or bitcode files")
    return found


def content_of(benchmark: str, compiler: str, flags: Sequence[str]) -> bytes:
    """What to send for it. Source is compiled here, where its headers are."""
    if benchmark.startswith("generator://"):
        return b""
    path = Path(benchmark)
    try:
        if path.stat().st_size > _LARGEST:
            raise BadRequestError(f"{benchmark}: it is larger than the limit of 64 MiB")
        content = path.read_bytes()
    except OSError as error:
        raise BadRequestError(f"{benchmark}: {error.strerror}") from error
    if not content.strip():
        raise BadRequestError(f"{benchmark}: the file is empty")
    if path.suffix.lower() not in SOURCES and "-x" not in flags:
        return content
    clang = "clang-" + compiler.removeprefix("LLVM ").partition(".")[0]
    language = ["-x", SOURCES.get(path.suffix.lower(), "c")]
    unoptimised = [
        "-Oz",
        "-w",
        "-c",
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
        "-Xclang",
        "-emit-llvm-uselists",
    ]
    try:
        done = subprocess.run(
            [clang, *language, *flags, *unoptimised, "-o", "-", benchmark],
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise BadRequestError(f"{benchmark}: cannot run {clang}: {error.strerror}") from error
    if done.returncode != 0:
        raise BadRequestError(
            f"{benchmark}: it does not compile:\n{done.stderr.decode(errors='replace')}"
        )
    return done.stdout
