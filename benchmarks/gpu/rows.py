"""What recording, replay and checking cost on a GPU."""

import csv
from collections.abc import Callable
from functools import partial

from benchmarks.costs.harness import BUILD, MIB, URR, WORKLOADS, Bench, Command, Run, loop_ratios

GPU_WORKLOADS = BUILD / "benchmarks/gpu/gpu_workloads"


def beside_native(bench: Bench, program: Command) -> tuple[list[Run], list[Run]]:
    runs = bench.interleave(
        {"native": lambda: bench.run(program), "recorded": lambda: bench.record(program)}
    )
    return runs["native"], runs["recorded"]


def replay(bench: Bench, skipped: int, fast_paths: str = "") -> Run:
    """Its loop is from the end of the first commands, which start the driver, to the last's end."""
    times = bench.folder / "times.csv"
    command: Command = [URR, "replay", bench.trace, "--strict", "--adapter", "builtin"]
    run = bench.run([*command, "--times", times, "--force"], {"URR_FAST_PATHS": fast_paths})
    with times.open() as file:
        ends = [int(row["end_ns"]) for row in csv.DictReader(file)]
    return Run((max(ends) - ends[skipped - 1]) / 1e9, run.whole, run.peak)


def rates(size: float, runs: list[Run]) -> list[float]:
    return [size / run.loop / 1e9 for run in runs]


def launches(bench: Bench) -> None:
    count = 50_000 * bench.scale
    print(f"{count} tiny launches")
    program: Command = [WORKLOADS, "launches", count]
    runs = bench.interleave(
        {
            "untimed": lambda: bench.record(program, "--no-timing"),
            "native": lambda: bench.run(program),
            "timed": lambda: bench.record(program),
        }
    )
    native = runs["native"]
    bench.show("us a native launch", [run.loop / count * 1e6 for run in native])
    bench.at_most("urr record, over native", loop_ratios(runs["timed"], native), 1.3)
    bench.at_most("with --no-timing", loop_ratios(runs["untimed"], native), 1.3)


def compute(bench: Bench) -> None:
    count = 100 * bench.scale
    print(f"{count} launches of a compute-bound kernel")
    native, recorded = beside_native(bench, [WORKLOADS, "compute", count, 256])
    bench.show("ms a native launch", [run.loop / count * 1e3 for run in native])
    bench.at_most("urr record, over native", loop_ratios(recorded, native), 1.05, 3)


def transfers(bench: Bench) -> None:
    for name, count, size in (
        ("same-uploads", 20, 64 * bench.scale),
        ("new-uploads", 32 * bench.scale, 64),
    ):
        print(f"{count} {name.replace('-', ' ')} of {size} MiB")
        native, recorded = beside_native(bench, [WORKLOADS, name, count, size])
        bench.show("GB/s natively", rates(count * size * MIB, native))
        bench.show("GB/s recorded", rates(count * size * MIB, recorded))
        bench.show("urr record, over native", loop_ratios(recorded, native))


def uploads(bench: Bench) -> None:
    count, size = 32 * bench.scale, 64
    total = count * size * MIB
    for program, name in ((WORKLOADS, "new-uploads"), (GPU_WORKLOADS, "float-uploads")):
        print(f"replay of {count} {name.replace('-', ' ')} of {size} MiB")
        # The first upload is not timed.
        bench.record([program, name, count + 1, size])
        variants: dict[str, Callable[[], Run]] = {
            "pinned copies": partial(bench.run, [GPU_WORKLOADS, "pinned-uploads", count, size]),
            "replay": partial(replay, bench, 2),
        }
        if name == "float-uploads":
            unpacking: Command = [GPU_WORKLOADS, "float-unpacking", count, size]
            variants["zstd on all cores"] = partial(bench.run, unpacking)
        runs = bench.interleave(variants)
        bench.show("the trace, over its data", [bench.trace.stat().st_size / (total + size * MIB)])
        for variant, each in runs.items():
            bench.show(f"GB/s of {variant}", rates(total, each))
        replays = runs.pop("replay")
        floors = [max(each, key=lambda run: run.loop) for each in zip(*runs.values(), strict=True)]
        bench.at_least("replay's share of the lower", loop_ratios(floors, replays), 0.8)


def all_outputs(bench: Bench, program: Command, count: int) -> None:
    def record(setting: str) -> Run:
        return bench.run(bench.recording(program, "--outputs", "all"), {"URR_FAST_PATHS": setting})

    on, off = "", "device-hash=off"
    runs = bench.interleave(
        {
            "native": lambda: bench.run(program),
            "recorded, reading back": lambda: record(off),
            "recorded, hashing": lambda: record(on),
            "checked, reading back": lambda: replay(bench, 3, off),
            "checked, hashing": lambda: replay(bench, 3, on),
        }
    )
    for name, each in runs.items():
        bench.show(f"ms a launch, {name}", [run.loop / count * 1e3 for run in each])
    for verb in ("recorded", "checked"):
        gain = loop_ratios(runs[f"{verb}, reading back"], runs[f"{verb}, hashing"])
        bench.show(f"{verb}: reading back, over hashing", gain)


def outputs(bench: Bench) -> None:
    for name, count, size, part in (("patches", 16, 256, "1/256"), ("rewrites", 4, 256, "all")):
        print(
            f"--outputs all: {count} launches that each change {part} of {size * bench.scale} MiB"
        )
        all_outputs(bench, [GPU_WORKLOADS, name, count, size * bench.scale], count)


ROWS: list[Callable[[Bench], None]] = [launches, compute, transfers, uploads, outputs]
