"""What replay and reading cost."""

import json
import re
from collections.abc import Callable

from benchmarks.costs.harness import MIB, PROGRAMS, URR, WORKLOADS, Bench, Command, Run, loop_ratios

MEMORY_WORKLOADS = PROGRAMS / "memory_workloads"


def replay(bench: Bench, *options: str, verdict: str = "match") -> Run:
    """Its loop is all from the first call to the last, less compiling."""
    # The shell passes on no status, since a trace with nothing to compare exits 3.
    command: Command = [URR, "replay", bench.trace, "--json", *options]
    run = bench.run(command if verdict == "match" else ["sh", "-c", '"$@"; true', "sh", *command])
    output = bench.log.read_text()
    report, _ = json.JSONDecoder().raw_decode(output[output.index("{") :])
    if report["verdict"] != verdict or report["stop"] is not None:
        raise SystemExit(f"the replay went wrong: {output}")
    return Run((report["wall_ns"] - report["compile_ns"]) / 1e9, run.whole, run.peak)


def reading_rate(bench: Bench, mode: str) -> float:
    run = bench.run([PROGRAMS / "reading", mode, bench.trace])
    return int(bench.log.read_text().split()[-1]) / run.loop


def replayed_launches(bench: Bench) -> None:
    count = 50_000 * bench.scale
    print(f"replay of {count} tiny launches, with checking")
    program: Command = [WORKLOADS, "launches", count]
    bench.record(program)
    runs = bench.interleave(
        {
            "native": lambda: bench.run(program),
            "urr replay": lambda: replay(bench),
            "with --no-timing": lambda: replay(bench, "--no-timing"),
        }
    )
    native = runs.pop("native")
    for name, replays in runs.items():
        bench.at_most(f"{name}: the loop, over native", loop_ratios(replays, native), 1)
        wholes = [run.whole / base.whole for run, base in zip(replays, native, strict=True)]
        bench.at_most(f"{name}: the whole command, over native", wholes, 1)


def reading(bench: Bench) -> None:
    count = 50_000 * bench.scale
    print(f"reading the trace of {count} launches")
    bench.record([WORKLOADS, "launches", count])
    rates = [reading_rate(bench, "calls") / 1e6 for _ in range(bench.rounds)]
    bench.at_least("million calls a second, verified, on one core", rates, 5, 1)


def info(bench: Bench) -> None:
    count = 16 * bench.scale
    print(f"urr info on a trace of {count // 16} GiB")
    bench.record([WORKLOADS, "new-uploads", count])

    def kibibytes_read(*arguments: str) -> float:
        bench.run(["sh", "-c", '"$@" && cat /proc/$$/io', "sh", URR, *arguments])
        return int(re.findall(r"rchar: (\d+)", bench.log.read_text())[-1]) / 1024

    command = ("info", str(bench.trace))
    read = kibibytes_read(*command) - kibibytes_read("--version")
    bench.at_most("KiB read, for each GiB", [read / bench.scale], 32, 1)
    bench.show("ms", [bench.run([URR, *command]).whole * 1e3 for _ in range(bench.rounds)], 1)
    verified = [bench.run([URR, *command, "--verify"]).whole for _ in range(bench.rounds)]
    bench.show("GB/s with --verify", [count * 64 * MIB / whole / 1e9 for whole in verified])


def replayed_uploads(bench: Bench) -> None:
    count = 32 * bench.scale
    print(f"replay of {count // 16} GiB of incompressible uploads")
    program: Command = [WORKLOADS, "new-uploads", count]
    bench.record(program)
    size = count * 64 * MIB
    rates = bench.interleave(
        {
            "the program's own copies": lambda: size / bench.run(program).loop,
            "unpacking on all cores": lambda: reading_rate(bench, "data"),
            "replay": lambda: size / replay(bench).loop,
        }
    )
    for name, values in rates.items():
        bench.show(f"GB/s of {name}", [rate / 1e9 for rate in values])
    staged = [reading_rate(bench, "staged") / 1e9 for _ in range(bench.rounds)]
    bench.show("GB/s of unpacking into 64 MiB", staged)
    # A CPU device copies on the cores that unpack, so there the two times add up.
    shares = [
        rate * (1 / copy + 1 / unpack) for copy, unpack, rate in zip(*rates.values(), strict=True)
    ]
    bench.show("replay's share of one after the other", shares)


def replayer_memory(bench: Bench) -> None:
    print("the replayer's peak memory beyond the program's, in MB")
    scale = bench.scale
    bench.record([WORKLOADS, "launches", 1])
    # A child's peak counts the pages that it shares with its parent, but not the parent's others.
    parent = bench.run([URR, "info", bench.trace]).peak
    programs: list[tuple[Command, str]] = [
        ([WORKLOADS, "launches", 50_000 * scale], "match"),
        ([WORKLOADS, "device-allocations", 100_000 * scale], "unchecked"),
        ([WORKLOADS, "shared-allocations", 100_000 * scale], "unchecked"),
        ([MEMORY_WORKLOADS, "dense", 2 * scale, 1024], "match"),
        ([MEMORY_WORKLOADS, "scattered", 2000 * scale, 1024], "match"),
        ([MEMORY_WORKLOADS, "queued-uploads", 8 * scale, 512], "match"),
        ([MEMORY_WORKLOADS, "queued-downloads", 4 * scale, 512], "match"),
        ([MEMORY_WORKLOADS, "downloads", 4 * scale, 512], "match"),
    ]
    for program, verdict in programs:
        native = bench.run(program)
        bench.record(program)
        beyond = replay(bench, verdict=verdict).peak + parent - native.peak
        bench.at_most(" ".join(str(word) for word in program[1:]), [beyond / 1e6], 256, 0)


ROWS: list[Callable[[Bench], None]] = [
    replayed_launches,
    reading,
    info,
    replayed_uploads,
    replayer_memory,
]
