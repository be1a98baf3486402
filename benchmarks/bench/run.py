"""Measures how well "urr bench" tells a slowdown from noise.

    scripts/run python benchmarks/bench/run.py

Each run is judged against the one before it, so no two comparisons share a baseline.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
URR = BUILD / "bin/urr"
WORKLOADS = BUILD / "benchmarks/costs/workloads"
SLOWED = "Stir<3>"


def record(trace: Path, percent: int) -> Path:
    command: list[str | Path] = [
        URR,
        "record",
        "-o",
        trace,
        "--",
        WORKLOADS,
        "kernels",
        str(percent),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return trace


def bench(trace: Path, result: Path, baseline: Path | None = None) -> dict[str, tuple[float, bool]]:
    """Returns the ratio of each kernel and total, and whether it is called a regression."""
    options: list[str | Path] = ["--baseline", baseline] if baseline else []
    command: list[str | Path] = [URR, "bench", trace, "--json", *options]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    result.write_text(done.stdout)
    report = json.loads(done.stdout)
    rows = {kernel["name"]: kernel for kernel in report["kernels"]} | report["totals"]
    return {name: (row["ratio"], row["regression"]) for name, row in rows.items() if "ratio" in row}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--slowed", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usual, slowed = record(folder / "usual.urr", 100), record(folder / "slowed.urr", 130)
        results = [folder / f"{number}.json" for number in range(arguments.comparisons + 1)]
        bench(usual, results[0])
        alarms, found, ratios, slow_ratios = 0, 0, [], []
        for number, result in enumerate(results[1:]):
            rows = bench(usual, result, results[number])
            ratios += [ratio for row, (ratio, _) in rows.items() if "Stir" in row]
            if flagged := {row: ratio for row, (ratio, flag) in rows.items() if flag}:
                alarms += 1
                print(f"false alarm: {flagged}")
            if number < arguments.slowed:
                rows = bench(slowed, folder / "slowed.json", result)
                slow_ratios += [ratio for row, (ratio, _) in rows.items() if SLOWED in row]
                found += [SLOWED in row for row, (_, flag) in rows.items() if flag] == [True]
    print(f"a trace against itself: {alarms} of {arguments.comparisons} report a regression")
    print(f"  kernels' ratios: {min(ratios):.2f} to {max(ratios):.2f}")
    print(f"one kernel with 30% more work: {found} of {len(slow_ratios)} name it and nothing else")
    print(f"  its ratios: {min(slow_ratios):.2f} to {max(slow_ratios):.2f}")
    return 0 if alarms == 0 and found == len(slow_ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
