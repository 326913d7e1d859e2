import contextlib
import csv
import json
import os
import pty
import re
import signal
from pathlib import Path

import pytest

from daemons import OPTSWARM, children, free_address, is_alive, metric, run, until
from programs import SAMPLE, SMALL, optswarm, search, size_of, small, stock_size, winner

QUICK = ("--objective", "instructions")


def test_beats_clang_and_stock_tools_confirm_it():
    program = search(SAMPLE, "--episodes", 24)["programs"][0]
    run("clang-22", "-Oz", "-c", SAMPLE, "-o", "clang.o")
    assert program["best"] < program["baseline"] <= size_of("clang.o")
    assert program["pipeline"] is None
    assert stock_size(program["bitcode"], program.get("llc_flags", [])) == program["best"]
    assert Path("stock.o").read_bytes() == Path(program["object"]).read_bytes()
    assert 0.8 < sum(function["best"] for function in program["functions"]) / program["best"] <= 1
    run("clang-22", "clang.o", "-o", "before")
    run("clang-22", program["object"], "-o", "after")
    assert run("./after").stdout == run("./before").stdout
    assert ".eh_frame" in run("llvm-size-22", "-A", program["object"]).stdout


@pytest.mark.parametrize("strategy", ["auto", "random", "greedy"])
@pytest.mark.parametrize("objective", ["size", "instructions"])
def test_opt_gives_the_module_scope_winner(strategy, objective):
    options = [
        "--strategy",
        strategy,
        "--objective",
        objective,
        "--scope",
        "module",
        "--episodes",
        6,
    ]
    program = search(small(), *options)["programs"][0]
    pipeline = Path(program["input"]).with_name("pipeline.txt").read_text().strip()
    assert pipeline == program["pipeline"]
    run("opt-22", f"-passes={pipeline}", program["input"], "-o", "again.bc")
    if objective == "size":
        assert stock_size("again.bc", program.get("llc_flags", [])) == program["best"]
    else:
        text = run("llvm-dis-22", "again.bc", "-o", "-").stdout
        assert len(re.findall(r"^  [%a-z]", text, re.M)) == program["best"]
    assert program["best"] <= program["baseline"]


@pytest.mark.parametrize(
    ("options", "episodes"),
    [
        (("--strategy", "random", *QUICK), 20),
        (("--scope", "module", *QUICK), 20),
        ((), 20),
        (QUICK, 200),
    ],
)
def test_a_seed_gives_one_winner_on_any_number_of_workers(options, episodes):
    job = (small(), *options, "--episodes", episodes, "--seed", 5)
    one, three = (search(*job, "--workers", count, "--out", count) for count in (1, 3))
    assert winner(one) == winner(three)
    assert one["episodes"] == episodes


def test_a_program_large_enough_to_spread_has_one_winner_too():
    body = "".join(f"s += v[i] > {k} ? v[i] / (n + {k}) : s ^ i * K;" for k in range(1, 7))
    one = (
        f"int fK(int *v, int n) {{ int s = K; for (int i = 0; i < n; ++i) {{ {body} }} return s; }}"
    )
    small("large.c", "\n".join(one.replace("K", str(i)) for i in range(110)))
    results = []
    for workers in (1, 3):
        check = f"echo {{}} >>checks{workers}"
        job = ("large.c", "--episodes", 8, "--check", check, "--workers", workers, "--out", workers)
        results.append(search(*job))
        checked = Path(f"checks{workers}").read_text().splitlines()
        assert len(checked) == 2  # The baseline and the winner.
    assert winner(results[0]) == winner(results[1])
    alone, spread = (result["programs"][0] for result in results)
    assert spread["status"] == "improved"
    assert spread["comparison"] == alone["comparison"]


def test_every_action_is_valid_for_opt():
    actions = json.loads(optswarm("actions", "--json").stdout)
    run("clang-22", "-Oz", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", small())
    assert len(actions) > 80
    for action in actions:
        run("opt-22", f"-passes={action['pipeline']}", "small.bc", "-disable-output")


@pytest.mark.parametrize("strategy", ["auto", "random"])
@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("trigger-crash-module", "killed by SIG"),
        ("trigger-crash-function", "killed by SIG"),
        ("trigger-verifier-error", "fails the verifier"),
    ],
)
def test_a_crash_costs_an_episode_and_leaves_a_reproducer(strategy, action, cause):
    done = optswarm(
        "search",
        small(),
        *QUICK,
        "--strategy",
        strategy,
        "--episodes",
        12,
        "--extra-action",
        action,
        "--json",
    )
    result = json.loads(done.stdout)
    assert result["episodes"] == 12
    assert 0 < result["crashes"] <= 4
    assert result["programs"][0]["set_aside"] == [action]
    assert re.search(f"small: {action}.*{cause}", done.stderr)
    (script,) = Path("optswarm-out/crashes").glob("*/reproduce.sh")
    assert run(script, status=None).returncode not in (0, 127)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_to_the_same_winner(cluster, number):
    options = [small(), *QUICK, "--strategy", "random", "--episodes", 300]
    address = free_address()
    process = cluster.start(OPTSWARM, "search", *options, "--workers", 1, "--metrics", address)
    until(
        lambda: (
            metric(address, "episodes_total") > 0
            and metric(address, "store_duration_seconds_count") > 0
        )
    )
    boxes = children(process.pid)
    process.send_signal(signal.SIGSTOP)
    assert "another optswarm" in optswarm("search", *options, status=2).stderr
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
    assert Path("optswarm-out/programs/small/best.o").exists() == (number != signal.SIGKILL)
    until(lambda: not any(map(is_alive, boxes)))
    assert winner(search(*options)) == winner(search(*options, "--out", "whole"))


def test_the_same_folder_keeps_what_is_finished_and_notices_changes():
    options = [small(), small("other.c", "int broken("), *QUICK, "--episodes", 6]
    assert [
        program["status"] == "failed" for program in search(*options, status=3)["programs"]
    ] == [False, True]
    kept = Path("optswarm-out/programs/small/best.bc").stat()
    small("other.c")
    assert "small: already finished" in optswarm("search", *options).stderr
    assert Path("optswarm-out/programs/small/best.bc").stat().st_mtime_ns == kept.st_mtime_ns
    assert search(*options, "--episodes", 9)["episodes"] == 18
    small("other.c", SMALL.replace("360", "720"))
    assert "other: the input changed" in optswarm("search", *options).stderr
    assert "small: the options changed" in optswarm("search", *options, "--seed", 1).stderr


def test_apply_rebuilds_the_winner_and_names_what_changed():
    program = search(small(), "--episodes", 12)["programs"][0]
    for source in (program["input"], "small.c"):
        assert optswarm("apply", program["recipe"], source, "-o", "again.bc").stderr == ""
        assert Path("again.bc").read_bytes() == Path(program["bitcode"]).read_bytes()
    small(text="\n\nint added(int x) { return x * x; }\n" + SMALL.replace("s = 0", "s = 1"))
    assert optswarm("apply", program["recipe"], "small.c", "-o", "edited.o").stderr.endswith(
        "baseline: added, sum\n"
    )


def test_validate_confirms_figures_and_notices_tampering():
    program = search(small(), "--episodes", 4)["programs"][0]
    optswarm("validate", "optswarm-out")
    table = Path("optswarm-out/winners.csv")
    honest = table.read_text()
    table.write_text(honest.replace(f",{program['best']},", f",{program['best'] - 1},"))
    assert "figures differ" in optswarm("validate", "optswarm-out", status=1).stderr
    table.write_text(honest)
    Path(program["object"]).write_bytes(b"other")
    assert "best.o is not" in optswarm("validate", "optswarm-out", status=1).stderr


def test_a_candidate_that_fails_the_check_gives_way_to_the_next():
    free = search(SAMPLE, "--episodes", 30, "--out", "free")["programs"][0]
    check = f"test $(llvm-size-22 {{}} | awk 'NR == 2 {{ print $1 + $2 }}') -gt {free['best']}"
    program = search(SAMPLE, "--episodes", 30, "--check", check)["programs"][0]
    assert free["best"] < program["best"] < program["baseline"]
    (script,) = Path("optswarm-out/crashes").glob("*check*/reproduce.sh")
    run(script, status=1)
    assert (
        "baseline itself fails"
        in search(small(), "--check", "false {}", "--out", "never", status=1)["programs"][0][
            "error"
        ]
    )


def test_a_terminal_gets_a_live_bar(cluster):
    ours, theirs = pty.openpty()
    script = f"exec {OPTSWARM} search {small()} --time 2s 2>&0"
    process = cluster.start("sh", "-c", script, stdin=theirs)
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    assert re.search(rb"\r\x1b\[K\[#* *\] +\d+%", screen)
    assert "-Oz bytes" in process.communicate()[0]


def test_names_stay_text_in_the_report_and_the_table():
    source = (
        "struct A { int f(); };\nint A::f() { return 1; }\nint g() "
        '__asm__("<script>x</script>");\nint g() { return 2; }\n'
    )
    search(small("=1+1.cc", source), small("<script>.c"), "--episodes", 2)
    with open("optswarm-out/winners.csv") as table:
        assert [row["program"] for row in csv.DictReader(table)] == ["'=1+1", "<script>"]
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=browser",
    ]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    page = run(
        "chromium",
        "--headless",
        *quiet,
        *as_root,
        "--dump-dom",
        Path("optswarm-out/report.html").absolute().as_uri(),
    ).stdout
    for text in (
        "<h2>=1+1</h2>",
        "<h2>&lt;script&gt;</h2>",
        "<td>A::f()</td>",
        "&lt;script&gt;x",
        "llc-22 -O2",
        "<svg",
    ):
        assert text in page
    assert "<script" not in page


def test_a_budget_flag_overrules_the_other_ones_variable(monkeypatch):
    monkeypatch.setenv("OPTSWARM_TIME", "1h")
    assert search(small(), "--episodes", 2)["episodes"] == 2
    monkeypatch.setenv("OPTSWARM_EPISODES", "2")
    assert "not both" in optswarm("search", "small.c", status=2).stderr


def test_a_resumed_run_loads_only_what_has_changed():
    small("late/step.h", "#define STEP 3\n")
    small("a.c", '#include "step.h"\nint f(int x) { return x * STEP; }\n')
    Path("early").mkdir()

    def loads(*flags):
        """Whether it compiled the file, and the factor in the result."""
        before = [file.stat().st_mtime_ns for file in Path("optswarm-out").glob("loaded/*")]
        result = search("a.c", "--episodes", 1, "--", "-Iearly", "-Ilate", *flags)
        text = run("llvm-dis-22", result["programs"][0]["bitcode"], "-o", "-").stdout
        after = [file.stat().st_mtime_ns for file in Path("optswarm-out").glob("loaded/*")]
        return before != after, int(re.search(r"mul .*, (\d+)", text)[1])

    assert loads() == (True, 3)
    assert loads() == (False, 3)
    small("late/step.h", "#define STEP 5\n")
    assert loads() == (True, 5)
    small("early/step.h", "#ifndef STEP\n#define STEP 7\n#endif\n")
    assert loads() == (True, 7)
    assert loads("-DSTEP=9") == (True, 9)
    (kept,) = Path("optswarm-out").glob("loaded/*")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert loads("-DSTEP=9") == (True, 9)
