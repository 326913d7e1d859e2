"""How many faults in linked machine code `optswarm compare` finds, and its false alarms."""

import collections
import json
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import corpus
from daemons import OPTSWARM, run
from harness import Json, on_each_core, report
from linked_programs import Application, applications, platform

DISASSEMBLERS = {
    "m4": ("-triple=thumbv7em", "-mcpu=cortex-m4", "-mattr=-fpregs"),
    "rv32": ("-triple=riscv32", "-mattr=+m,+c"),
}
NOPS = {"m4": {2: "00bf", 4: "aff30080"}, "rv32": {2: "0100", 4: "13000000"}}
# One fault in so many leaves an instruction out. The others change one of its bits.
DROPPED = 5


@dataclass(frozen=True)
class Place:
    function: str
    offset: int
    size: int


class Pair:
    """A program linked at -O2 and at -Oz. Without LTO, its functions stay global."""

    def __init__(self, application: Application, target: str) -> None:
        self.name, self.target = f"{application.name}-{target}", target
        self.home = corpus.HOME / "machine_faults" / self.name
        self.fast, self.small = (self.link(application, level) for level in ("O2", "Oz"))
        self.places = self.instructions()

    def link(self, application: Application, level: str) -> Path:
        file = self.home / f"{level}.elf"
        if file.exists():
            return file
        self.home.mkdir(parents=True, exist_ok=True)
        board = platform(self.target)
        clang = ("clang-22", "-w", f"-{level}", *board.compile)
        lenient = ("-Wno-implicit-function-declaration", "-Wno-int-conversion")
        flags = (*lenient, "-ffunction-sections", "-fdata-sections", *application.flags)
        objects = [self.home / f"{level}-{i}.o" for i in range(len(application.sources))]
        for source, output in zip(application.sources, objects, strict=True):
            run(*clang, *flags, "-c", source, "-o", output)
        run(*clang, "-fuse-ld=lld", *objects, *board.link, "-Wl,--gc-sections", "-o", file)
        return file

    def instructions(self) -> list[Place]:
        """All of those in the -Oz file that come from the program's own sources."""
        symbols = run("llvm-nm-22", "--defined-only", *self.home.glob("Oz-*.o")).stdout
        own = set(re.findall(r" [tT] (\S+)", symbols))
        headers = run("llvm-readelf-22", "-SW", self.small).stdout
        text = re.search(r" \.text +PROGBITS +(\w+) (\w+)", headers)
        assert text
        shift = int(text[2], 16) - int(text[1], 16)
        places, function = [], ""
        for line in run("llvm-objdump-22", "-d", "-j.text", self.small).stdout.splitlines():
            if label := re.fullmatch(r"\w+ <([^.$].*)>:", line):
                function = label[1]
            elif (row := re.match(r" *(\w+): ([0-9a-f ]+)\t[a-z]", line)) and function in own:
                size = len(row[2].replace(" ", "")) // 2
                places.append(Place(function, int(row[1], 16) + shift, size))
        return places

    def is_instruction(self, code: bytes) -> bool:
        done = subprocess.run(
            ["llvm-mc-22", "--disassemble", *DISASSEMBLERS[self.target]],
            input=" ".join(map(hex, code)),
            capture_output=True,
            text=True,
        )
        return not done.stderr and len(re.findall(r"^\t[a-z]", done.stdout, re.MULTILINE)) == 1

    def with_fault(self, chance: random.Random) -> tuple[Place, bytes]:
        """Whether the fault can change what the program does is not asked."""
        content = self.small.read_bytes()
        place = chance.choice(self.places)
        old = content[place.offset : place.offset + place.size]
        new = bytes.fromhex(NOPS[self.target][place.size])
        if chance.randrange(DROPPED) != 0:
            number = int.from_bytes(old, "little")
            bits = chance.sample(range(8 * place.size), 8 * place.size)
            flipped = ((number ^ 1 << bit).to_bytes(place.size, "little") for bit in bits)
            new = next(filter(self.is_instruction, flipped), new)
        return place, content[: place.offset] + new + content[place.offset + place.size :]


def pairs() -> list[Pair]:
    wanted = [(one, t) for t in DISASSEMBLERS for one in applications() if t in one.targets]
    return on_each_core(lambda one: Pair(*one), wanted)


def compare(first: Path, second: Path, milliseconds: int) -> Json:
    done = run(
        OPTSWARM, "compare", "--json", f"--time={milliseconds}ms", first, second, status=None
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    result: Json = json.loads(done.stdout)
    return result


def differing(result: Json) -> list[Json]:
    return [function for function in result["functions"] if function["verdict"] == "differs"]


def false_alarms(pair: Pair, milliseconds: int) -> int:
    count = 0
    for first, second in ((pair.fast, pair.small), (pair.small, pair.fast)):
        result = compare(first, second, milliseconds)
        verdicts = collections.Counter(function["verdict"] for function in result["functions"])
        print(f"  {pair.name}, {first.stem} first: {dict(verdicts)}, {result['coverage']:.0%} run")
        for function in differing(result):
            print(f"    false alarm: {function}", flush=True)
            count += 1
    return count


def is_found(pair: Pair, number: int, original: Path, milliseconds: int) -> bool:
    _, content = pair.with_fault(random.Random(number))
    with tempfile.NamedTemporaryFile(suffix=".elf") as mutant:
        Path(mutant.name).write_bytes(content)
        return bool(differing(compare(original, Path(mutant.name), milliseconds)))


def machine_faults(faults: int = 300, milliseconds: int = 3000, across: int = 60) -> None:
    """`across` more faults are sought against the -O2 file, which is laid out differently."""
    programs = pairs()
    alarms = sum(on_each_core(lambda pair: false_alarms(pair, milliseconds), programs))
    report("false alarms between -O2 and -Oz", alarms, "", most=0)

    def found(number: int, against_fast: bool) -> bool:
        pair = programs[number % len(programs)]
        return is_found(pair, number, pair.fast if against_fast else pair.small, milliseconds)

    fates = on_each_core(lambda number: found(number, False), range(faults))
    for index, pair in enumerate(programs):
        own = fates[index :: len(programs)]
        print(f"  {pair.name}: {sum(own)} of {len(own)}")
    report(f"of {faults} faults, found", 100 * sum(fates) / faults, "%", least=85)
    if across:
        fates = on_each_core(lambda number: found(number, True), range(across))
        report(f"of {across} faults, found against -O2", 100 * sum(fates) / across, "%")
