"""What recording costs."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.costs.harness import MIB, PROGRAMS, WORKLOADS, Bench, Command, Run, loop_ratios


def beside_native(bench: Bench, program: Command) -> tuple[list[Run], list[Run]]:
    runs = bench.interleave(
        {"native": lambda: bench.run(program), "recorded": lambda: bench.record(program)}
    )
    return runs["native"], runs["recorded"]


def launches(bench: Bench) -> None:
    count = 50_000 * bench.scale
    print(f"{count} tiny launches on device USM")
    program: Command = [WORKLOADS, "launches", count]
    runs = bench.interleave(
        {
            "sycl-trace --ur.call": lambda: bench.run(["sycl-trace", "--ur.call", *program]),
            "SYCL_UR_TRACE=2": lambda: bench.run(program, {"SYCL_UR_TRACE": "2"}),
            "untimed": lambda: bench.record(program, "--no-timing"),
            "native": lambda: bench.run(program),
            "timed": lambda: bench.record(program),
        }
    )
    native = runs.pop("native")
    bench.show("us a native launch", [run.loop / count * 1e6 for run in native])
    bench.at_most("urr record, over native", loop_ratios(runs.pop("timed"), native), 1.3)
    bench.at_most("with --no-timing", loop_ratios(runs.pop("untimed"), native), 1.1)
    for peer, traced in runs.items():
        bench.show(peer, loop_ratios(traced, native))
    bench.at_most("bytes a launch", [bench.trace.stat().st_size / count], 40, 1)


def calls(bench: Bench) -> None:
    count = 4_000_000 * bench.scale
    print(f"{count} calls of urDeviceGetInfo")
    for threads in (1, 8):
        native, recorded = beside_native(bench, [PROGRAMS / "calls", count, threads])
        added = [(run.loop - base.loop) / count for run, base in zip(recorded, native, strict=True)]
        bench.at_most(f"ns added to a call, from {threads}", [s * 1e9 for s in added], 150, 0)


def compute(bench: Bench) -> None:
    count = 300 * bench.scale
    print(f"{count} launches of a compute-bound kernel")
    native, recorded = beside_native(bench, [WORKLOADS, "compute", count])
    bench.show("ms a native launch", [run.loop / count * 1e3 for run in native])
    bench.at_most("urr record, over native", loop_ratios(recorded, native), 1.03, 3)


def same_uploads(bench: Bench) -> None:
    size = 64 * bench.scale
    print(f"the same {size} MiB uploaded 20 times")
    native, recorded = beside_native(bench, [WORKLOADS, "same-uploads", 20, size])
    bench.at_most("urr record, over native", loop_ratios(recorded, native), 2.5)
    bench.at_most("times stored", [bench.trace.stat().st_size / MIB / size], 1.01)


def new_uploads(bench: Bench) -> None:
    count = 32 * bench.scale
    print(f"{count // 16} GiB of new incompressible data")

    def then_remove(run: Run) -> Run:
        bench.trace.unlink()
        return run

    bench.trace.unlink(missing_ok=True)
    write: Command = [PROGRAMS / "floors", "writes", count, 64, bench.trace]
    runs = bench.interleave(
        {
            "written": lambda: then_remove(bench.run(write)),
            "recorded": lambda: then_remove(bench.record([WORKLOADS, "new-uploads", count])),
        }
    )
    bench.show(
        "GB/s of plain writes", [count * 64 * MIB / run.loop / 1e9 for run in runs["written"]]
    )
    bench.at_least("recording's share of that", loop_ratios(runs["written"], runs["recorded"]), 0.7)


def sparse(bench: Bench) -> None:
    count, size = 500, 1024 * bench.scale
    print(f"{count} launches, each after one host write into {size // 1024} GiB of shared USM")
    runs = bench.interleave(
        {
            "scans": lambda: bench.run([PROGRAMS / "floors", "scans", count, size]),
            "recorded": lambda: bench.record([WORKLOADS, "sparse", count, size]),
        }
    )
    bench.show("ms for two PAGEMAP_SCANs", [run.loop / count * 1e3 for run in runs["scans"]])
    bench.at_most("a recorded launch, over that", loop_ratios(runs["recorded"], runs["scans"]), 2)


def allocations(bench: Bench) -> None:
    count = 100_000 * bench.scale
    print(f"{count} allocations of 64 bytes")
    for kind in ("device", "shared"):
        native, recorded = beside_native(bench, [WORKLOADS, f"{kind}-allocations", count])
        bench.at_most(f"{kind} USM: urr record, over native", loop_ratios(recorded, native), 4)
        added = [(run.peak - base.peak) / count for run, base in zip(recorded, native, strict=True)]
        bench.at_most(f"{kind} USM: KiB added to each", [size / 1024 for size in added], 6)


def collector_peak(bench: Bench, program: Command) -> float:
    """In MB. getrusage would count the program's own memory, so /proc is polled."""
    command = [str(word) for word in bench.recording(program)]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as urr:
        while urr.poll() is None:
            status = Path(f"/proc/{urr.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s+(\d+)", status):
                peak = int(found[1])
            time.sleep(0.01)
    if urr.returncode != 0:
        sys.exit(f"{command} failed")
    return peak * 1024 / 1e6


def collector(bench: Bench) -> None:
    print("the collector's peak memory")
    for name, count in (("launches", 50_000), ("new-uploads", 32), ("device-allocations", 100_000)):
        peak = collector_peak(bench, [WORKLOADS, name, count * bench.scale])
        bench.at_most(f"MB for {count * bench.scale} {name}", [peak], 256, 0)


ROWS: list[Callable[[Bench], None]] = [
    launches,
    calls,
    compute,
    same_uploads,
    new_uploads,
    sparse,
    allocations,
    collector,
]
