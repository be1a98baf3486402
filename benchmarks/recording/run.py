"""Measures what recording costs: scripts/run python benchmarks/recording/run.py

Each round runs every variant once, and each ratio is to that round's native run.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
URR = str(BUILD / "bin/urr")
WORKLOADS = str(BUILD / "benchmarks/recording/workloads")
LAUNCHES = 50_000
SPARSE_LAUNCHES = 2_000
MIB = 1 << 20


class Bench:
    def __init__(self, folder: Path) -> None:
        self.trace = folder / "run.urr"
        self.log = folder / "output"
        self.misses: list[str] = []

    def record(self, *options: str) -> list[str]:
        return [URR, "record", "--force", "-o", str(self.trace), *options, "--"]

    def run(
        self, command: list[str], variables: dict[str, str] | None = None
    ) -> tuple[float, float]:
        """Returns the seconds of the workload's loop, and of the whole command."""
        start = time.monotonic()
        with self.log.open("wb") as log:
            environment = os.environ | (variables or {})
            subprocess.run(command, stdout=log, stderr=log, env=environment, check=True)
        whole = time.monotonic() - start
        loop = re.search(rb"seconds (\d+\.\d+)", self.log.read_bytes())
        return float(loop[1]) if loop else whole, whole

    def judge(self, label: str, value: float, limit: float) -> None:
        met = value <= limit
        print(f"  target: {label} at most {limit:g}: {'met' if met else 'MISSED'} ({value:.2f})")
        if not met:
            self.misses.append(label)

    def launch_loop(self, rounds: int) -> None:
        program = [WORKLOADS, "launches", str(LAUNCHES)]
        variants: dict[str, tuple[list[str], dict[str, str]]] = {
            "native": ([], {}),
            "urr record --no-timing": (self.record("--no-timing"), {}),
            "urr record": (self.record(), {}),
            "sycl-trace --ur.call": (["sycl-trace", "--ur.call"], {}),
            "SYCL_UR_TRACE=2": ([], {"SYCL_UR_TRACE": "2"}),
        }
        runs = [
            {name: self.run(prefix + program, env) for name, (prefix, env) in variants.items()}
            for _ in range(rounds)
        ]
        each = statistics.median(run["native"][0] for run in runs) / LAUNCHES * 1e6
        print(f"{LAUNCHES} tiny launches on device USM, {each:.1f} us each natively")
        print(f"  {'ratio to native':26}{'the loop (range)':24}whole process")
        medians = {}
        for name in list(variants)[1:]:
            loop, whole = ([run[name][i] / run["native"][i] for run in runs] for i in (0, 1))
            medians[name] = statistics.median(loop)
            spread = f"{medians[name]:.2f} ({min(loop):.2f} to {max(loop):.2f})"
            print(f"  {name:26}{spread:24}{statistics.median(whole):.2f}")
        print(f"  trace: {self.trace.stat().st_size / LAUNCHES:.1f} bytes a launch")
        self.judge("recorded loop over native", medians["urr record"], 1.6)

    def collector_peak(self, launches: int) -> float:
        """In MiB. The program's own memory would be counted by getrusage, so /proc is polled."""
        command = [*self.record(), WORKLOADS, "launches", str(launches)]
        peak = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as urr:
            while urr.poll() is None:
                status = Path(f"/proc/{urr.pid}/status").read_text()
                if found := re.search(r"VmHWM:\s+(\d+)", status):
                    peak = int(found[1])
                time.sleep(0.01)
        if urr.returncode != 0:
            sys.exit(f"{command} failed")
        return peak / 1024

    def collector_memory(self) -> None:
        short, long = self.collector_peak(LAUNCHES), self.collector_peak(10 * LAUNCHES)
        print(f"collector's peak memory: {short:.1f} MiB, and {long:.1f} MiB at ten times the run")
        self.judge("memory at ten times the length", long / short, 1.1)

    def sparse_writes(self, rounds: int) -> None:
        command = [*self.record(), WORKLOADS, "sparse", str(SPARSE_LAUNCHES)]
        each = statistics.median(self.run(command)[0] for _ in range(rounds)) / SPARSE_LAUNCHES
        replay = self.run([URR, "replay", str(self.trace), "--strict"])[1]
        print(f"{SPARSE_LAUNCHES} launches, each after one host write into 1 GiB of shared USM")
        print(f"  replays as match in {replay:.1f} s")
        self.judge("milliseconds a recorded launch", each * 1e3, 3)
        self.judge("MiB of trace", self.trace.stat().st_size / MIB, 16)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        bench.launch_loop(rounds)
        bench.collector_memory()
        bench.sparse_writes(min(rounds, 3))
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
