"""Measures the viewer on large traces: scripts/run python benchmarks/viewer/run.py

The traces are real recordings. Making them takes minutes, so --keep FOLDER reuses them.
"""

import argparse
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BUILD = Path(__file__).resolve().parents[2] / "build"
URR = BUILD / "bin/urr"
SIZES = (1_000_000, 10_000_000)
FILE_HEADER = 24
FRAME_HEADER = struct.Struct("<4sBBxxI20x")
BATCH, ZSTD = 1, 1


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def run(*command: str | Path, keeps_output: bool = True) -> Usage:
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        sink = output if keeps_output else subprocess.DEVNULL
        with subprocess.Popen(command, stdout=sink) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - start
        if status != 0:
            sys.exit(f"{command} failed")
        output.seek(0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Usage(seconds, cpu_seconds, usage.ru_maxrss * 1024 / 1e6, output.read())


def record(folder: Path, name: str, calls: int) -> Path:
    trace = folder / f"{name}-{calls}.urr"
    programs: dict[str, list[str | Path]] = {
        "launches": [BUILD / "benchmarks/costs/workloads", "launches", str(calls // 5)],
        "streams": [BUILD / "benchmarks/viewer/streams", str(calls)],
    }
    if not trace.exists():
        run(URR, "record", "-o", trace, "--", *programs[name])
    return trace


def copy_batches(trace: Path, packed: Path) -> None:
    """Joins the frames that hold calls, which are what opening unpacks, into one .zst file."""
    with trace.open("rb") as source, packed.open("wb") as target:
        source.seek(FILE_HEADER)
        while len(header := source.read(FRAME_HEADER.size)) == FRAME_HEADER.size:
            _, kind, codec, size = FRAME_HEADER.unpack(header)
            body = source.read(size)
            if (kind, codec) == (BATCH, ZSTD):
                target.write(body)


def measure(trace: Path, scratch: Path, rounds: int) -> dict[str, tuple[float, float]]:
    """Prints the figures. Returns those that have a target, each with its limit."""
    packed = scratch / "batches.zst"
    copy_batches(trace, packed)
    views, unpacks, sessions = [], [], []
    for _ in range(rounds):
        views.append(run(URR, "view", trace, "--screenshot", scratch / "picture.png"))
        unpacks.append(run("zstd", "-d", "-c", packed, keeps_output=False))
        sessions.append(run(BUILD / "benchmarks/viewer/viewer_frames", trace))
    opening = statistics.median(view.seconds for view in views)
    cpu = statistics.median(view.cpu_seconds for view in views)
    ratio = statistics.median(v.seconds / u.seconds for v, u in zip(views, unpacks, strict=True))
    peak = max(usage.megabytes for usage in views + sessions)
    print(f"{trace.name}, {trace.stat().st_size / 1e6:.0f} MB")
    print(f"  first picture: {opening:.2f} s ({cpu:.2f} s of CPU), {ratio:.1f} times zstd -d")
    print(f"  peak memory: {views[0].megabytes:.0f} MB to open, {peak:.0f} MB in the session")

    # Every round takes the same steps, so a step's median is free of the machine's hiccups.
    slowest_frame = 0.0
    for lines in zip(*(session.output.splitlines() for session in sessions), strict=True):
        name = lines[0].partition(":")[0]
        samples = [list(map(float, line.partition(":")[2].split())) for line in lines]
        steps = [statistics.median(step) for step in zip(*samples, strict=True)]
        print(
            f"  {name}: median {statistics.median(steps):.1f} ms, slowest of {len(steps)} steps"
            f" {max(steps):.1f} ms, slowest single {max(map(max, samples)):.1f} ms"
        )
        if name in ("zoom", "pan"):
            slowest_frame = max(slowest_frame, *steps)
    return {
        "seconds to the first picture": (opening, 2),
        "milliseconds of the slowest frame": (slowest_frame, 16),
        "megabytes at the peak": (peak, 600),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    misses = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in ("launches", "streams"):
            for calls in SIZES:
                judged = measure(record(folder, name, calls), Path(scratch), arguments.rounds)
                for label, (value, limit) in judged.items() if calls == max(SIZES) else ():
                    verdict = "met" if value < limit else "MISSED"
                    print(f"  target: {label} under {limit}: {verdict} ({value:.2f})")
                    misses += value >= limit
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
